# Volkert: 58,310 rows, 180 features, 10 classes. Downloaded into openml's cache if it isn't there.
source: openml
id: 41166
test_size: 0.2
