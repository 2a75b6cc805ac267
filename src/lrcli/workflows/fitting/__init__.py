"""The steps of fit, from the summary on. fit.py runs them in order."""
