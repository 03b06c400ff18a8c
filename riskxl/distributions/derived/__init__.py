"""Distributions derived from others: sums, products, mixtures and posteriors."""
