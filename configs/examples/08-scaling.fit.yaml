# lrcli fit: the second feature is five times the size of the first.
formula: y ~ x1 + I(5*x2)
alpha: auto
tolerance: 1e-6
