# lrcli fit: descent until it converges.
alpha: 0.1
