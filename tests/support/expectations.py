import pytest


def approximate(expected):
    """Match text exactly, and numbers to the six digits of the catalogue's examples."""
    if isinstance(expected, list):
        return list(map(approximate, expected))
    return expected if isinstance(expected, str) else pytest.approx(expected, rel=1e-5)
