"""What follows from an `Estimate`, whichever estimator made it."""
