"""Terms and batches as the columns to sum, each with a role."""
