# lrcli simulate: a noisy wave. Its first rows make the smaller samples.
truth: sin(2*pi*x)
noise: 0.3
rows: 25
seed: 9
