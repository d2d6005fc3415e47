# yaml-language-server: $schema=../../schemas/sweep.json
# The widest MLPs, one for each dataset.
name: study-widest
dataset: ../../configs/datasets/study.yaml
shadows: 24
design: folds
crosscheck: false
sample: 1
train: {init: pytorch, optimizer: adamw, learning_rate: 0.001, batch_size: 128, precision: bf16}
grid:
  train_fraction: [0.25, 0.5, 1]
  dropout: [0, 0, 0, 0.1, 0.2, 0.3, 0.5]
  batch_norm: [false, false, true]
  model: [mlp-1024-256, mlp-1024-256-64, mlp-1024-512-128, mlp-3x512]
  epochs: [3, 10, 20]
