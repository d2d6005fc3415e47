# yaml-language-server: $schema=../../schemas/sweep.json
# Do spectra rank the leakage of ResNets? 30 small configurations on each of two datasets, with three blocks of folds.
name: resnet
dataset:
  - {source: images, name: CIFAR-10 (JPEG copy), path: ../../data/cifar10-jpeg, size: 8, rows: 1500, test_size: 0.2}
  - ../../configs/datasets/digits.yaml
shadows: 14
design: folds
crosscheck: false
train: {optimizer: adamw, batch_size: 128}
grid:
  model: [resnet-1x8, resnet-1x16, resnet-2x16, resnet-3x16, resnet-3x24]
  learning_rate: [0.002, 0.006]
  epochs: [8, 20, 50]
