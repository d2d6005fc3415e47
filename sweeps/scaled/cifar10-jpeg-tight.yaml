# yaml-language-server: $schema=../../schemas/sweep.json
# Cohorts that leak little, so that a calibration sees both sides of a limit.
name: tight-cifar10-jpeg
dataset: ../../configs/datasets/cifar10-jpeg.yaml
train: ../../configs/recipes/scaled.yaml
shadows: 32
crosscheck: false
grid:
  model: [mlp-1x256, mlp-2x64, mlp-3x128]
  weight_decay: [5e-3, 0.03]
  epochs: [3, 10]
