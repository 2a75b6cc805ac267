# lrcli fit: four learning rates on example 8's unscaled problem.
formula: y ~ x1 + I(5*x2)
alpha: [0.001, 0.01, 0.1, 1]
iterations: 100
