# lrcli plot: 5 + 10x - x² as a weighted sum of powers.
kind: basis
formula: poly(x, 2)
coefficients: [5, 10, -1]
range: [-10, 10]
