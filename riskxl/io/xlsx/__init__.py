"""Writes Results and History into the analyst's workbook, leaving the rest of it as it is."""
