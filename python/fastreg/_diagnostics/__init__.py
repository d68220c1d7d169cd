"""Residuals, tests of the assumptions, and the checks with their thresholds."""
