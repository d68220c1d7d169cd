"""Summaries. They format, and never compute a statistic."""
