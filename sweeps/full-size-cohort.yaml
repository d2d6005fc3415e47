# yaml-language-server: $schema=../schemas/sweep.json
# One of the paper's configurations at its true size, with two blocks of folds.
name: full-size-cohort
dataset:
  source: images
  name: CIFAR-10 (JPEG copy)
  path: ../data/cifar10-jpeg
train: ../configs/recipes/paper.yaml
shadows: 11
design: folds
grid:
  model: [mlp-3x512]
