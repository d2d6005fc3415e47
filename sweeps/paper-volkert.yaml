# yaml-language-server: $schema=../schemas/sweep.json
# The paper's 44 configurations with 64 shadows each: 2,860 models. See what it costs with --dry-run.
name: paper-volkert
dataset: ../configs/datasets/volkert.yaml
train: ../configs/recipes/paper.yaml
shadows: 64
seed: 0
grid:
  model: [mlp-1x4096, mlp-2x1024, mlp-2x2048, mlp-3x512, mlp-3x1024, mlp-3x2048,
          mlp-4x1024, mlp-4x2048, mlp-4x4096, mlp-8x512, mlp-8x1024]
  learning_rate: [0.001, 0.01]
  weight_decay: [0, 5e-4]
