# Students' dropout and academic success (Realinho et al. 2021; UCI): 4,424 rows, 36 features, 3 classes.
source: table
name: student
path: ../../data/student-dropout.csv
label: Target
test_size: 0.2
