# lrcli biasvar: a line fitted to each of ten samples of the same truth.
truth: 4 + 6*x
noise: 1
rows: 10
datasets: 10
degree: 1
seed: 1968
