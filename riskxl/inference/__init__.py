"""Bayesian updating, maximum-likelihood fitting and goodness-of-fit tests."""
