# yaml-language-server: $schema=../schemas/search.json
# The most accurate model whose mean leakage, with its interval, stays under a limit.
name: quickstart   # the search starts from this experiment's cohorts, so the data and recipe are quickstart.yaml's
dataset: ../configs/datasets/digits.yaml
train: ../configs/recipes/quick.yaml
shadows: 16
seed: 0
label_noise: 0.1
crosscheck: false
search:
  aim: constrained
  trials: 20
  confirm: true
  policy: {fpr: 0.01, limit: 0.05, illustration: true}
  space:
    depth: {low: 1, high: 3}
    width: {low: 16, high: 256, log: true}
    learning_rate: {low: 0.001, high: 0.05, log: true}
    weight_decay: [0, 5e-4, 5e-3, 0.02, 0.05]
    batch_size: [16, 32, 64, 128]
    epochs: {low: 3, high: 60, log: true}
