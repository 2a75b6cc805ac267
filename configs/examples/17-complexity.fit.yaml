# lrcli fit: ten degrees on 25 rows, tested on the other 75.
degree: 0..9
test-size: 0.75
