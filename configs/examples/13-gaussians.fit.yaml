# lrcli fit: three Gaussians through three points.
data: ../../data/three-points.csv
formula: y ~ 0 + gaussian(x, centers=[1, 2, 3], width=1)
