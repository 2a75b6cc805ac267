# lrcli simulate: ten noisy points on a plane.
truth: 4 + 6*x1 - x2
noise: 0.5
rows: 10
seed: 1969
