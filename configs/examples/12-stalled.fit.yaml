# lrcli fit: degree 10 by descent, which stalls far from the exact fit.
degree: 10
alpha: auto
iterations: 100000
