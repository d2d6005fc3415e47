# Gesture phase segmentation (Madeo, Wagner and Peres 2014; UCI): 32 features, 5 classes.
source: table
name: gesture
path: ../../data/gesture-phase.csv.xz
label: Phase
rows: 5000
test_size: 0.2
