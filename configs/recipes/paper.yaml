# The paper's recipe: SGD with momentum on a ReLU MLP.
epochs: 100
batch_size: 32
momentum: 0.9
precision: auto
