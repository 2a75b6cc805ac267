"""The ways to turn moments into a fit, a file for each."""
