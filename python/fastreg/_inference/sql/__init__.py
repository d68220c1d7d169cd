"""A fitted model's prediction as one SQL expression."""
