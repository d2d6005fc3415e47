# yaml-language-server: $schema=../../schemas/sweep.json
# Up to 16,000 training rows.
name: study-large
dataset: ../../configs/datasets/study-large.yaml
shadows: 24
design: folds
crosscheck: false
sample: 5
train: {init: pytorch, optimizer: adamw, batch_size: 128, precision: bf16}
grid:
  train_fraction: [0.5, 1]
  dropout: [0, 0, 0, 0.1, 0.2, 0.3, 0.5]
  batch_norm: [false, false, true]
  model: [mlp-1x64, mlp-1x256, mlp-2x64, mlp-128-64, mlp-2x128]
  learning_rate: [0.001, 0.003]
  epochs: [5, 10, 20, 40]
