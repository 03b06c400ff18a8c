"""Checks that a distribution can serve as an amount or as a probability."""

from math import inf

from riskxl.distributions.base import MAX_OUT_OF_RANGE_PROBABILITY, Distribution
from riskxl.errors import InputError, format_number


def require_amount[D: Distribution](distribution: D) -> D:
    """Return `distribution`, or raise `InputError` if it can be negative."""
    low, high = distribution.support
    if low == high < 0:
        raise InputError(f"{format_number(low)} is negative.", "Give a number that is 0 or more.")
    tolerance = MAX_OUT_OF_RANGE_PROBABILITY if low == -inf else 0
    if low < 0 and (probability := float(distribution.cdf(-1e-300))) > tolerance:
        raise InputError(
            f"This can be negative (a probability of {probability:.2g}).",
            "Give a distribution that stays at or above 0, such as a lognormal or a PERT.",
        )
    return distribution


def require_probability[D: Distribution](distribution: D) -> D:
    """Return `distribution`, or raise `InputError` if it can lie outside 0 to 1."""
    low, high = require_amount(distribution).support
    if low == high > 1:
        number = format_number(low)
        remedy = f"For {number}%, type {number}% or {format_number(low / 100)}."
        raise InputError(
            f"{number} is above 1, so it is not a probability.",
            remedy if low <= 100 else "Give a probability from 0 to 1.",
        )
    tolerance = MAX_OUT_OF_RANGE_PROBABILITY if high == inf else 0
    if high > 1 and (probability := float(distribution.sf(1))) > tolerance:
        raise InputError(
            f"This can be above 1 (a probability of {probability:.2g}), "
            "so it is not a probability.",
            "Keep it within 0 to 1: 20% is 0.2.",
        )
    return distribution
