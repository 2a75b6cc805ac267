# lrcli biasvar: four degrees, each fitted to ten data sets like example 6's.
truth: 10*(x - 0.5)^2 - x
noise: 0.5
rows: 10
sampling: grid
degree: [1, 2, 4, 8]
datasets: 10
