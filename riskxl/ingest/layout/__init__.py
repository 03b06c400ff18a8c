"""Finds the tables on a sheet, and classifies their rows and columns."""
