# lrcli simulate: a noisy wave, with rows enough to hold most of them out.
truth: sin(2*pi*x)
noise: 0.3
rows: 100
