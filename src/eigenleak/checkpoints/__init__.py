"""A model file becomes tensors or an estimator, with none of its code run."""
