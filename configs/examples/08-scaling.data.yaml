# lrcli simulate: two inputs, which the formula makes unlike in size.
truth: 3*x1 + 4*x2
noise: 0.2
rows: 100
range: [-1, 1]
seed: 8
