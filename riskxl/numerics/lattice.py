"""Distributions on an evenly spaced lattice, with relative precision in both tails.

Every operation adds and multiplies non-negative masses, so a mass of 1e-100 keeps its digits,
which an FFT would lose. A convolution costs the square of the cell count.
"""

from collections.abc import Iterable
from math import isqrt
from typing import NamedTuple

import numpy as np

from riskxl.errors import AccuracyError
from riskxl.numerics.discrete_measure import Array, DiscreteMeasure

MAX_PMF_LENGTH = 2**13  # Tuned: compounding takes twice its square root in convolutions.
MIN_MASS = 1e-280  # Derived: smaller masses are dropped, before they become subnormal.
_SCALE = 1e140  # Derived: scaled products of masses stay normal floats, which are fast.
_BLOCK_LENGTH = 2**9  # Tuned: each dot product fits the L1 cache, and BLAS runs it in one thread.


def require_short_pmf(length: float) -> None:
    if length > MAX_PMF_LENGTH:
        raise AccuracyError(
            f"The percentile lies in a gap, where it depends on years of {length:,.0f} events, "
            f"above the limit of {MAX_PMF_LENGTH:,}.",
            "Read the tail mean, or another percentile.",
        )


class Lattice(NamedTuple):
    """Cell k holds the mass at k x `step` from a bound of the support, and the last cell the rest.

    The bound is the lower one for a positive `step`, and the upper one for a negative `step`.
    """

    step: float
    cell_count: int

    def get_origin(self, support: tuple[float, float]) -> float:
        return support[self.step < 0]

    def bin_points(self, points: DiscreteMeasure, origin: float) -> Array:
        """Divide each point between its two neighbouring cells, preserving the mean."""
        position = np.clip((points.values - origin) / self.step, 0, self.cell_count - 1)
        index = position.astype(np.intp)
        upper_mass = points.weights * (position - index)
        masses = np.bincount(index, points.weights - upper_mass, self.cell_count)
        masses[1:] += np.bincount(index, upper_mass, self.cell_count)[:-1]
        return masses

    def shift_masses(self, masses: Array, offset: float) -> Array:
        values = self.step * np.arange(self.cell_count)
        return self.bin_points(DiscreteMeasure(values, masses), -offset) if offset else masses

    def convolve_masses(self, terms: Iterable[Array]) -> Array:
        """The masses of the sum of independent `terms`."""
        total = np.ones(1)
        for term in terms:
            total = _convolve_clipped(total, term, self.cell_count - 1)
        return np.pad(total, (0, self.cell_count - len(total)))

    def compound_masses(self, count_pmf: Array, severity: Array) -> Array:
        """The sum over n of count_pmf[n] x severity^n (the Paterson-Stockmeyer method)."""
        block_size = isqrt(len(count_pmf)) + 1
        powers = [self.convolve_masses([])]
        for _ in range(block_size):
            powers.append(self.convolve_masses([powers[-1], severity]))
        blocks = np.pad(count_pmf, (0, -len(count_pmf) % block_size)).reshape(-1, block_size)
        *lower_terms, total = np.einsum("bn,nk->bk", blocks, np.array(powers[:-1]))
        for term in reversed(lower_terms):
            total = term + self.convolve_masses([total, powers[-1]])
        return total


def _convolve_clipped(first: Array, second: Array, last_index: int) -> Array:
    """Convolve directly, with all mass at or past `last_index` accumulated there."""
    short, long = sorted(
        (
            np.trim_zeros(np.where(masses > MIN_MASS, masses * _SCALE, 0), "b")
            for masses in (first, second)
        ),
        key=len,
    )
    total = np.zeros(last_index + 1)
    if not len(short):
        return total
    offset = int(np.argmax(long > 0))
    for start in range(0, min(len(short), last_index - offset), _BLOCK_LENGTH):
        block, low = short[start : start + _BLOCK_LENGTH], start + offset
        if block.any():
            products = np.convolve(long[offset : last_index - start], block)[: last_index - low]
            total[low : low + len(products)] += products
    tail_masses = np.append(np.cumsum(long[::-1])[::-1], 0)
    indices = np.clip(last_index - np.arange(len(short)), 0, len(long))
    total[-1] = (short * tail_masses[indices]).sum()
    return total / _SCALE**2
