# lrcli fit: nine Gaussians, with a prior on their weights.
formula: y ~ gaussian(x, centers=[0, 0.125, 0.25, 0.375, 0.5, 0.625, 0.75, 0.875, 1])
bayes: true
