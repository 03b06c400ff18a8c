"""Parses cells as numbers, dates, statuses and estimates."""
