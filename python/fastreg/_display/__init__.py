"""Views of results: tables, summaries and reports. Nothing here computes a statistic."""
