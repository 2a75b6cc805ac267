# lrcli simulate: ten noisy points on a line.
truth: 4 + 6*x
noise: 1
rows: 10
seed: 1968
