# yaml-language-server: $schema=../../schemas/sweep.json
# The paper's 44 configurations with their widths divided by 16.
name: scaled-cifar10-jpeg
dataset: ../../configs/datasets/cifar10-jpeg.yaml
train: ../../configs/recipes/scaled.yaml
shadows: 32
crosscheck: false
grid:
  model: [mlp-1x256, mlp-2x64, mlp-2x128, mlp-3x32, mlp-3x64, mlp-3x128,
          mlp-4x64, mlp-4x128, mlp-4x256, mlp-8x32, mlp-8x64]
  learning_rate: [0.001, 0.01]
  weight_decay: [0, 5e-4]
