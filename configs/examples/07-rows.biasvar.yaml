# lrcli biasvar: the variance of degree 8 falls as the data grows.
truth: 10*(x - 0.5)^2 - x
noise: 0.5
rows: [10, 20, 50, 200]
sampling: grid
degree: 8
datasets: 200
