# lrcli simulate: ten evenly spaced noisy points on a parabola.
truth: 10*(x - 0.5)^2 - x
noise: 0.5
rows: 10
sampling: grid
