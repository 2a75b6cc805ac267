# Worked example 10, for Kaggle's edition of the data (see data/README.md):
#   lrcli fit path/to/kaggle/Housing.csv -c configs/housing.yaml
target: price/1000
ordinal:
  furnishingstatus: [unfurnished, semi-furnished, furnished]
test-size: 0.3
seed: 100
scale: minmax
alpha: 0.01
iterations: 10000
init: ones
