# yaml-language-server: $schema=../../schemas/sweep.json
# Do spectra rank the leakage of transformers? 30 small configurations on images and on texts, with three blocks of folds.
name: transformer
dataset:
  - {source: images, name: CIFAR-10 (JPEG copy), path: ../../data/cifar10-jpeg, size: 8, rows: 1500, test_size: 0.2}
  # Casanueva et al. 2020, CC BY 4.0
  - {source: table, name: banking77, path: ../../data/banking77.csv.xz, text: text, label: category, rows: 1500, test_size: 0.2}
shadows: 14
design: folds
crosscheck: false
train: {optimizer: adamw, batch_size: 128}
grid:
  model: [transformer-1x16, transformer-1x32, transformer-1x48, transformer-2x16, transformer-2x32]
  learning_rate: [0.002, 0.006]
  epochs: [8, 20, 50]
