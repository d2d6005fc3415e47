# Those of the study's datasets that have over 12,000 rows.
- {name: adult, source: table, path: ../../data/study/adult.parquet, label: target, rows: 20000}
- {name: cifar10-jpeg, source: arrays, path: ../../data/study/cifar10-jpeg.npz, rows: 20000}
- {name: fashion-mnist, source: arrays, path: ../../data/study/fashion-mnist.npz, rows: 20000}
- {name: krkopt, source: table, path: ../../data/study/krkopt.parquet, label: target, rows: 20000}
- {name: letter, source: table, path: ../../data/study/letter.parquet, label: target, rows: 20000}
- {name: nursery, source: table, path: ../../data/study/nursery.parquet, label: target, rows: 20000}
