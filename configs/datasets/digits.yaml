# 1,797 handwritten digits of 8 x 8 pixels (Alpaydin and Kaynak 1998). They ship with scikit-learn.
source: digits
test_size: 0.2
