# The paper's recipe, cut short.
epochs: 40
batch_size: 32
momentum: 0.9
precision: auto
