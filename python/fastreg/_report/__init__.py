"""A whole analysis as one file: a page or a workbook."""
