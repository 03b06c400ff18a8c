"""Reports: format-independent content, rendered as HTML or as a workbook."""
