"""The probability mass function (pmf) and generating function (pgf) of a count N."""

from collections.abc import Sequence
from functools import singledispatch

import numpy as np
from scipy.special import log1p

from riskxl.distributions.base import Distribution
from riskxl.numerics.batching import group_indices, iter_blocks
from riskxl.numerics.discrete_measure import Array, ComplexArray
from riskxl.numerics.exponential_sum import integrate_laplace_complement
from riskxl.numerics.lattice import require_short_pmf
from riskxl.numerics.power_series import evaluate_power_series

_MAX_EXPONENT = 1e3  # Derived: exp(-x) underflows to 0 here, and 0 x infinity is avoided.


@singledispatch
def compute_count_pmf(count: Distribution) -> Array:
    """P(N = n) from n = 0 to the largest atom of `count`."""
    require_short_pmf(count.estimate_upper_quantile(1e-13))
    return np.bincount(np.rint(count.atoms.values).astype(np.intp), count.atoms.weights)


@singledispatch
def compute_pgf_complement(count: Distribution, complement: ComplexArray) -> ComplexArray:
    """1 - E[(1 - `complement`)^N]: the Laplace complement of a sum of N independent terms."""
    exponents = -log1p(-complement)
    return integrate_laplace_complement(
        count.build_quadrature().merge_ties(),
        np.minimum(exponents.real, _MAX_EXPONENT) + 1j * exponents.imag,
    )


@singledispatch
def tabulate_count_sf(count: Distribution) -> Array | None:
    """P(N > n) from n = 0, if a power series is the quickest form of the generating function.

    Its length is one that `pad_coefficients` gives.
    """
    return None


def compute_pgf_complements(
    counts: Sequence[Distribution], complements: ComplexArray
) -> ComplexArray:
    """`compute_pgf_complement` of each of `counts`, at its own row of `complements`."""
    results = np.empty_like(complements)
    tables = [tabulate_count_sf(count) for count in counts]
    for length, rows in group_indices(0 if each is None else len(each) for each in tables).items():
        if not length:
            for row in rows:
                results[row] = compute_pgf_complement(counts[row], complements[row])
            continue
        for block in iter_blocks(rows, 4 * complements.shape[1]):
            sf_tables = np.array([tables[row] for row in block])
            results[block] = sum_pgf_series(sf_tables, complements[block])
    return results


def sum_pgf_series(sf_tables: Array, complements: ComplexArray) -> ComplexArray:
    """1 - E[z^N] = (1 - z) sum(P(N > n) z^n), which keeps the precision of a small 1 - z."""
    return complements * evaluate_power_series(sf_tables, 1 - complements)


def combines_to_count(parts: Sequence[Distribution]) -> bool:
    """Whether a sum or a product of `parts` is a count: of counts, and of whole numbers."""
    others = [part.support for part in parts if not part.is_count]
    return len(others) < len(parts) and all(
        0 <= low == high and float(low).is_integer() for low, high in others
    )
