"""Laplace transforms of discrete measures, by non-uniform FFT.

Transforms are represented by their complement, 1 - E[exp(-sX)]. It keeps its relative precision
when an event is rare or a loss is small relative to the period, where the transform rounds to 1.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy import fft

from riskxl.numerics.cache import memoize
from riskxl.numerics.discrete_measure import Array, ComplexArray, DiscreteMeasure, MeasureBatch

# Tuned: exponential tilting damps aliasing by exp(-TILT), and amplifies rounding error.
TILT = 20.0
# Tuned, as fractions of the period: the range in which the series is evaluated, and the range that
# quadrature must cover for it.
USABLE_FRACTION = 0.56
COVERED_FRACTION = 0.75
_WAVES_PER_PANEL = 8  # Tuned: the oscillations that one 16-point Gauss-Legendre panel spans.
_TAYLOR_TERMS = 14  # Tuned: for offsets of up to half a cell.


class LaplaceGrid(NamedTuple):
    """The abscissas s = (TILT + 2 pi i k) / period, for k below `terms`.

    A complement on a grid has one more entry: 1 less the transform's modulus at the highest
    effective frequencies. It bounds the lattice oscillation that the grid cannot resolve.
    """

    period: float
    terms: int

    @property
    def s(self) -> ComplexArray:
        return build_unit_abscissas(self.terms) / self.period

    @property
    def top_band(self) -> slice:
        return slice(3 * self.terms // 8, self.terms // 2)

    def transform_atoms(self, atoms: DiscreteMeasure) -> ComplexArray:
        """The Laplace complement of `atoms`, whose transform need not decay with frequency."""
        if len(atoms) == 1:
            exponent = np.append(self.s, TILT / self.period) * min(atoms.values[0], 2 * self.period)
            return -atoms.mass * np.expm1(-exponent)
        points = MeasureBatch(atoms.values, atoms.weights, np.zeros(len(atoms), dtype=np.intp))
        (complement,) = _transform_points(points, np.array([self.period]), self.terms)
        complement[-1] = complement[0]
        return complement


def build_breakpoints(periods: Array, terms: int, minimum: Array, maximum: Array) -> Array:
    """Panel edges at which Gauss-Legendre quadrature resolves the highest frequency.

    Each row keeps those between its `minimum` and `maximum`, and has `minimum` for the others.
    """
    widths = periods * (_WAVES_PER_PANEL / terms)
    first = min(int((minimum / widths).min()), 0)
    last = min(COVERED_FRACTION * terms / _WAVES_PER_PANEL, (maximum / widths).max())
    breakpoints = np.arange(first, max(last, 0) + 1)[:, None] * widths
    return np.where((breakpoints > minimum) & (breakpoints < maximum), breakpoints, minimum).T


def transform_quadratures(rules: MeasureBatch, grids: Sequence[LaplaceGrid]) -> ComplexArray:
    """The Laplace complements of smooth densities, whose transforms decay with frequency."""
    periods = np.array([grid.period for grid in grids])
    complements = _transform_points(rules, periods, grids[0].terms)
    band = complements[:, grids[0].top_band]
    # 1 - |1 - complement|, without cancellation.
    gaps = (band.real * (2 - band.real) - band.imag**2) / (1 + np.abs(1 - band))
    complements[:, -1] = gaps.min(axis=1)
    return complements


def _transform_points(points: MeasureBatch, periods: Array, terms: int) -> ComplexArray:
    """Bin each point to its nearest cell, and correct by a Taylor series in its offset."""
    row_count, cell_count = len(periods), 2 * terms
    starts = points.rows.searchsorted(np.arange(row_count + 1))
    period = periods.repeat(starts[1:] - starts[:-1])
    position = np.minimum(points.values, 2 * period) * (cell_count / period)
    exponent = position * (-TILT / cell_count)
    nearest = np.rint(position)
    offset = position - nearest
    cell = (nearest.astype(np.intp) & (cell_count - 1)) + points.rows * cell_count
    term = points.weights * np.exp(exponent)
    moments = np.empty((_TAYLOR_TERMS, row_count * cell_count))
    for row, factor in zip(moments[::-1], _INVERSE_FACTORIALS, strict=True):
        np.multiply(np.bincount(cell, term, len(row)), factor, out=row)
        term *= offset
    by_row = moments.reshape(_TAYLOR_TERMS, row_count, cell_count)
    by_row[-1, :, 0] = 0  # This term cancels exactly, and would cost the complement its precision.
    spectra = iter(fft.rfft(by_row) if cell_count <= 2**14 else map(fft.rfft, by_row))
    step, total = _compute_phase_step(terms), next(spectra)
    for spectrum in spectra:
        total *= step
        total += spectrum
    # `reduceat` sums pairwise, which keeps more digits than `bincount`.
    decayed = points.weights * np.expm1(exponent)
    decays = np.add.reduceat(decayed, starts[:-1])[:, None] if len(decayed) else 0.0
    return (total[:, :1].real - total) - decays


_INVERSE_FACTORIALS = (1 / np.cumprod([1.0, *range(1, _TAYLOR_TERMS)])).tolist()


@memoize
def build_unit_abscissas(terms: int) -> ComplexArray:
    return np.asarray(TILT + 2j * np.pi * np.arange(terms), dtype=complex)


@memoize
def _compute_phase_step(terms: int) -> ComplexArray:
    return np.asarray(-1j * np.pi / terms * np.arange(terms + 1), dtype=complex)


def convolve_transforms(first: ComplexArray, second: ComplexArray) -> ComplexArray:
    """The Laplace complement of an independent sum: 1 - (1 - `first`)(1 - `second`)."""
    return first + second * (1 - first)
