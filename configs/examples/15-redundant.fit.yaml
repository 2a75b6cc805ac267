# lrcli fit: five shifted squares span no more than 1, x and x².
formula: y ~ I((x - 0.1)^2) + I((x - 0.3)^2) + I((x - 0.5)^2) + I((x - 0.7)^2) + I((x - 0.9)^2)
