# yaml-language-server: $schema=../../schemas/sweep.json
# DP-SGD, from clipping alone to much noise.
name: study-dp
dataset: ../../configs/datasets/study.yaml
shadows: 24
design: folds
crosscheck: false
sample: 5
train: {init: pytorch, batch_size: 128}
grid:
  train_fraction: [0.25, 0.5, 1, 1]
  model: [mlp-1x32, mlp-1x128, mlp-2x64, mlp-64-32, mlp-128-64]
  dp: [{noise_multiplier: 0}, {noise_multiplier: 0.3}, {noise_multiplier: 0.6}, {noise_multiplier: 1}, {noise_multiplier: 2}]
  learning_rate: [0.02, 0.05]
  epochs: [5, 10, 20, 40]
