# yaml-language-server: $schema=../schemas/sweep.json
# A small study that needs no network: 12 configurations with 16 shadows each.
name: quickstart
dataset: ../configs/datasets/digits.yaml
train: ../configs/recipes/quick.yaml
shadows: 16
seed: 0
label_noise: 0.1   # digits are easy; a tenth of wrong labels gives the models something to memorise
grid:
  model: [mlp-1x64, mlp-2x64, mlp-3x128]
  learning_rate: [0.001, 0.01]
  weight_decay: [0, 5e-3]
