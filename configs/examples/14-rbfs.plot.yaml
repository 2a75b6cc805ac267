# lrcli plot: the constant, and a narrow and a wide radial basis function.
kind: basis
formula: rbf(x, centers=[5, -2], width=[1, 2])
range: [-10, 10]
