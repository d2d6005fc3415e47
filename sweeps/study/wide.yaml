# yaml-language-server: $schema=../../schemas/sweep.json
# Wider MLPs.
name: study-wide
dataset: ../../configs/datasets/study.yaml
shadows: 24
design: folds
crosscheck: false
sample: 4
train: {init: pytorch, optimizer: adamw, precision: bf16}
grid:
  train_fraction: [0.25, 0.5, 1, 1]
  dropout: [0, 0, 0, 0.1, 0.2, 0.3, 0.5]
  batch_norm: [false, false, true]
  model: [mlp-1x512, mlp-1x1024, mlp-256-128, mlp-256-128-64, mlp-2x256, mlp-512-128, mlp-512-256-64]
  learning_rate: [0.0003, 0.001, 0.003]
  weight_decay: [0, 0.01]
  epochs: [3, 10, 20, 40]
  batch_size: [64, 128]
