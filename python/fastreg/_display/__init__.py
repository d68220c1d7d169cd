"""Summaries and reports. They format, and never compute a statistic."""
