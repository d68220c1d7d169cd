"""Numbers, tables and documents as text and HTML."""
