# yaml-language-server: $schema=../../schemas/sweep.json
# Everyday MLPs under SGD with momentum, started as in the paper or as PyTorch starts them.
name: study-sgd
dataset: ../../configs/datasets/study.yaml
shadows: 24
design: folds
crosscheck: false
sample: 16
train: {precision: bf16}
grid:
  train_fraction: [0.25, 0.5, 1, 1]
  dropout: [0, 0, 0, 0.1, 0.2, 0.3, 0.5]
  batch_norm: [false, false, true]
  model: [mlp-1x32, mlp-1x64, mlp-1x128, mlp-1x256, mlp-2x32, mlp-2x64, mlp-2x128, mlp-3x64, mlp-4x32,
          mlp-64-32, mlp-128-64, mlp-128-64-32, mlp-64-32-16, mlp-256-64]
  init: [kaiming, pytorch]
  learning_rate: [0.003, 0.01, 0.01, 0.03]
  weight_decay: [0, 0, 1e-4, 5e-4, 5e-3]
  schedule: [none, none, cosine]
  epochs: [5, 10, 20, 30, 50, 100]
  batch_size: [32, 32, 64, 128]
