"""Linear regression in one pass."""
