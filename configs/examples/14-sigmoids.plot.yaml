# lrcli plot: sigmoids of several slopes and offsets.
kind: basis
formula: sigmoid(x) + sigmoid(3*x) + sigmoid(x - 5) + sigmoid(-0.5*x - 2)
range: [-10, 10]
