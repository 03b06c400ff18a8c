"""Laplace inversion, discrete measures, branch and bound, and the result cache."""
