# CIFAR-10 (Krizhevsky 2009) with its own 50,000 / 10,000 split. Downloaded into `path` if it isn't there.
source: cifar10
path: ../../data
