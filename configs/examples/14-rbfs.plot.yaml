# lrcli plot: a narrow and a wide radial basis function.
kind: basis
formula: 0 + rbf(x, centers=[5, -2], width=[1, 2])
range: [-10, 10]
