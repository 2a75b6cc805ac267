# lrcli simulate: twenty evenly spaced noisy points on a sinc.
truth: sinc(2*pi*5*(x - 0.234))
noise: 0.1
rows: 20
sampling: grid
endpoint: true
