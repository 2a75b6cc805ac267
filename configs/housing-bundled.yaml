# The recipe of housing.yaml on the bundled data, which has no furnishing column.
data: ../data/Housing.csv
target: price/1000
test-size: 0.3
seed: 100
scale: minmax
alpha: 0.01
iterations: 10000
init: ones
