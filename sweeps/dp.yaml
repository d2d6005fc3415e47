# yaml-language-server: $schema=../schemas/sweep.json
# Do spectra track leakage under DP-SGD? The same small grid with no DP, with clipping alone, and at three noises.
# Two of the noisiest cohorts diverge, so the sweep ends with status 1.
name: dp
dataset: {source: table, name: gesture, path: ../data/gesture-phase.csv.xz, label: Phase, rows: 2500}
shadows: 14
design: folds
crosscheck: false
train: {learning_rate: 0.02, precision: float32}
grid:
  dp: [none, {noise_multiplier: 0}, {noise_multiplier: 0.5}, {noise_multiplier: 1}, {noise_multiplier: 3}]
  model: [mlp-1x64, mlp-2x32, mlp-2x96]
  epochs: [5, 20, 60]
