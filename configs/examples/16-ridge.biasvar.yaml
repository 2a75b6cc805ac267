# lrcli biasvar: 24 Gaussians on 25 rows, held in by more and more ridge.
truth: sin(2*pi*x)
noise: 0.3
rows: 25
sampling: grid
basis: gaussian
centers: 24
ridge: [0.001, 0.01, 0.1, 1, 10]
datasets: 100
