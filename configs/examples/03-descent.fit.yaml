# lrcli fit: example 1's line, by a hundred steps of descent.
alpha: 1
iterations: 100
init: ones
