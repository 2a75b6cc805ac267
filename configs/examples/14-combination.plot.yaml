# lrcli plot: twice one radial basis function, less another.
kind: basis
formula: 0 + rbf(x, centers=[-5, 5], width=1)
coefficients: [2, -1]
range: [-10, 10]
