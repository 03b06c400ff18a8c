"""Parametric families of distributions."""
