# Location check-ins (Shokri et al. 2017, from Yang, Zhang and Qu 2016): 5,010 rows, 446 features, 30 classes.
source: table
name: location
path: ../../data/location30.csv.xz
label: 0   # no header; the label comes first
test_size: 0.2
