"""Results and inference, computed from the sums."""
