"""From sums to estimates."""
