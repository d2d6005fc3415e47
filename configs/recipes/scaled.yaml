# The paper's recipe in float32, so that every machine repeats the scaled study in one precision.
epochs: 100
batch_size: 32
momentum: 0.9
precision: float32
