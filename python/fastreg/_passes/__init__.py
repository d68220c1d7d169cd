"""Reading rows: one form of pass, one way to run it, and the sums."""
