"""Laplace complements of a quadrature rule at arbitrary complex arguments, by direct summation."""

import numpy as np

from riskxl.errors import AccuracyError
from riskxl.numerics.discrete_measure import ComplexArray, DiscreteMeasure

BLOCK_SIZE = 2**15  # Tuned: the temporary arrays stay in the processor's cache.
_MAX_PRODUCTS = 2e9  # Tuned: bounds the running time.
_DECAYED_EXPONENT = 40  # Derived: exp(-40) is below the rounding error of 1.


def integrate_laplace_complement(rule: DiscreteMeasure, exponents: ComplexArray) -> ComplexArray:
    """The weighted sum of 1 - exp(-value x exponent) over a sorted `rule`, in real arithmetic."""
    require_product_limit(len(rule) * len(exponents))
    result, step = np.empty_like(exponents), max(BLOCK_SIZE // len(rule), 1)
    for start in range(0, len(exponents), step):
        block = exponents[start : start + step]
        stop = rule.values.searchsorted(_DECAYED_EXPONENT / max(block.real.min(), 1e-200))
        values, weights = rule.values[:stop], rule.weights[:stop]
        decayed_mass = rule.weights[stop:].sum()
        decay = np.expm1(np.multiply.outer(-block.real, values))
        half_tangent = np.tan(np.multiply.outer(block.imag / 2, values))
        sine = (decay + 1) * half_tangent / (0.5 + 0.5 * half_tangent**2)
        result.real[start : start + step] = (sine * half_tangent - decay) @ weights + decayed_mass
        result.imag[start : start + step] = sine @ weights
    return result


def require_product_limit(product_count: int) -> None:
    if product_count > _MAX_PRODUCTS:
        raise AccuracyError(
            "This statistic cannot be computed to four digits: so many events of a near-fixed "
            f"size need {product_count:.2g} operations, above the limit of {_MAX_PRODUCTS:.2g}.",
            "Give the loss a range, or the frequency as a number.",
        )
