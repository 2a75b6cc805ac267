"""What a fit is worth: covariances, statistics, cross-validation and tests on other rows."""
