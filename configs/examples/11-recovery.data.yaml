# lrcli simulate: a hundred noisy points on a line.
truth: 1 + 2*x
noise: 1
rows: 100
range: [0, 2]
