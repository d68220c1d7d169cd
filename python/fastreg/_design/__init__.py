"""From a formula and a batch to the columns that the core sums."""
