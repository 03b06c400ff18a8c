"""Seeded Monte Carlo simulation, and its standard errors."""
