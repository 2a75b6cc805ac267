# lrcli fit: the plane, by a thousand steps of descent.
alpha: 0.1
iterations: 1000
init: ones
