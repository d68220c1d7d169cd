"""Choosing predictors from the sums alone."""
