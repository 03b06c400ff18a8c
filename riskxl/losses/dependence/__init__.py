"""Models of the dependence between a portfolio's members, one in each module."""
