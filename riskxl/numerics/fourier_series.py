"""Fourier-series inversion of a Laplace transform on a grid, with error estimates.

The series is Durbin's, as the NAG Library's document for routine C06LAF states it. A spectral
filter replaces that routine's epsilon algorithm. The leading axis of every array is the model,
and the grids of one call have the same number of terms.
"""

from collections.abc import Sequence
from math import exp, log, pi
from typing import NamedTuple

import numpy as np
from numpy import fft
from scipy.special import ndtr

from riskxl.numerics.cache import memoize
from riskxl.numerics.discrete_measure import Array, ComplexArray, DiscreteMeasure
from riskxl.numerics.laplace_grid import TILT, USABLE_FRACTION, LaplaceGrid, build_unit_abscissas

_ALIASING_FACTOR = exp(-TILT)  # Derived: the damping of mass that wraps around the period.
_ROUNDING_ERROR = 3e-13  # Tuned: relative to the transform's first term.
# Tuned: truncating a quarter earlier changes the sum by at least 1/6 of its error, even at a jump.
SAFETY_FACTOR = 6.0
_MAX_PHASES = 2**20  # Tuned: bounds the size of the partial sums.
_RUN = 16  # Tuned: consecutive terms that share one exponential.
_FILTER_CENTRE, _FILTER_STEEPNESS = 0.53, 14  # Tuned: in fractions of the term count.


class SeriesEstimate(NamedTuple):
    sf: Array
    sf_error: Array
    density: Array
    limited_expected_value: Array  # Excludes the listed atoms.
    limited_expected_value_error: Array


@memoize
def build_spectral_filters(terms: int) -> Array:
    """A smooth low-pass filter, which localises Gibbs oscillation, and its error filter."""
    k = np.arange(terms) / terms
    low_pass, earlier = (ndtr((_FILTER_CENTRE - f) * _FILTER_STEEPNESS) for f in (k, k / 0.75))
    low_pass[0] = earlier[0] = 0.5  # The other terms each stand for their conjugate too.
    return np.array([low_pass, SAFETY_FACTOR * (low_pass - earlier)])


@memoize
def _build_sum_filters(terms: int) -> ComplexArray:
    """The weights that give the cdf, the density, the cdf's integral and the truncation error."""
    (low_pass, error_filter), s = build_spectral_filters(terms), build_unit_abscissas(terms)
    return np.array([low_pass, low_pass * s, low_pass / s, error_filter])


@memoize
def _build_untilting_factors(terms: int) -> Array:
    cell_count = 2 * terms
    return terms * np.exp(TILT / cell_count * np.arange(int(USABLE_FRACTION * cell_count)))


class FourierSeries(NamedTuple):
    """The Fourier series of the exponentially tilted cdf. `atoms` are summed separately."""

    grid: LaplaceGrid
    atoms: DiscreteMeasure
    cdf_terms: ComplexArray
    mass: float
    lattice_error: float
    rounding_error: float

    @property
    def nbytes(self) -> int:
        return self.cdf_terms.nbytes


def build_series(
    grids: Sequence[LaplaceGrid], complements: ComplexArray, atoms: Sequence[DiscreteMeasure]
) -> list[FourierSeries]:
    """The series of each row of `complements`, less that model's `atoms`."""
    masses, terms = [1 - each.mass for each in atoms], grids[0].terms
    transforms = np.array(masses)[:, None] - complements
    for row, points in enumerate(atoms):
        if points.has_positive_point:
            transforms[row] += grids[row].transform_atoms(points)
    # Narrow peaks form a near-lattice whose first harmonic may lie beyond the last term.
    unresolved = transforms[:, -1].real - 4 * np.abs(transforms[:, grids[0].top_band]).max(axis=1)
    cdf_terms = transforms[:, :-1] * (2 / build_unit_abscissas(terms))
    columns = masses, unresolved.tolist(), transforms[:, 0].real.tolist()
    return [
        FourierSeries(
            grid,
            points,
            row.copy(),  # A view would keep the whole batch in the cache.
            mass,
            min(max(excess - 1e-13, 0) / max(first, 1e-13), 1) * grid.period / terms,
            _ROUNDING_ERROR * abs(first) + 1e-15 * min(mass + 1e-3, 1),
        )
        for grid, points, row, mass, excess, first in zip(
            grids, atoms, cdf_terms, *columns, strict=True
        )
    ]


def tabulate_sf(series: Sequence[FourierSeries]) -> Array:
    """Each survival function over the usable range, in steps of period / (2 x terms) from 0."""
    terms = series[0].grid.terms
    tilted = np.array([each.cdf_terms for each in series]) * build_spectral_filters(terms)[0]
    tilted[:, 0] *= 2
    factors = _build_untilting_factors(terms)
    masses = np.array([[each.mass * (1 + _ALIASING_FACTOR)] for each in series])
    tables = masses - fft.irfft(tilted, 2 * terms)[:, : len(factors)] * factors
    for row, each in enumerate(series):
        if each.atoms.has_positive_point:
            tables[row] += each.atoms.sf(np.arange(len(factors)) / (2 * terms) * each.grid.period)
    return tables


def evaluate_series(series: Sequence[FourierSeries], x: Array) -> Array:
    """The fields of `SeriesEstimate` at positive `x[model, point]`: [model, field, point]."""
    terms = series[0].grid.terms
    scalars = np.array([(each.grid.period, each.mass, each.rounding_error) for each in series])
    period, mass, rounding_error = scalars.T.repeat(x.shape[1], axis=1)
    rows = np.array([each.cdf_terms for each in series])[:, None] * _build_sum_filters(terms)
    fraction, step = x / scalars[:, :1], max(_MAX_PHASES // (terms * len(series)), 3)
    parts = [_sum_terms(rows, fraction[:, i : i + step]) for i in range(0, x.shape[1], step)]
    sums = (parts[0] if len(parts) == 1 else np.hstack(parts)).reshape(-1, 4)
    fraction, truncation_error = fraction.ravel(), np.abs(sums[:, 3])
    smooth_sf = mass * (1 + _ALIASING_FACTOR) - sums.real[:, 0]
    limited_mean = period * (
        mass * (fraction + _ALIASING_FACTOR * (fraction + 1)) - sums.real[:, 2]
    )
    noise = rounding_error * np.exp(TILT * fraction - log(TILT))
    fields = (
        smooth_sf,
        truncation_error + noise + _ALIASING_FACTOR * np.abs(smooth_sf),
        sums.real[:, 1] / period,
        limited_mean,
        (truncation_error / (0.5 * pi * terms) + noise / TILT) * period
        + 2 * _ALIASING_FACTOR * np.abs(limited_mean),
    )
    estimates = np.array(fields).reshape(len(fields), *x.shape).swapaxes(0, 1)
    for row, each in enumerate(series):
        if each.atoms.has_positive_point:
            estimates[row, 0] += each.atoms.sf(x[row])
    return estimates


def _sum_terms(rows: ComplexArray, fraction: Array) -> ComplexArray:
    """The sums over k of `rows[model, row, k]` exp(`fraction[model, point]` s[k]).

    As s is evenly spaced, each exponential is a coarse one times a fine one. The matrices are too
    small for BLAS to start threads. The result's axes are model, point and row.
    """
    model_count, row_count, terms = rows.shape
    phases = np.exp(fraction[:, :, None, None] * _build_phase_exponents(terms))
    runs = np.matvec(rows.reshape(model_count, 1, -1, row_count * _RUN, _RUN), phases[..., :_RUN])
    return np.vecdot(phases[..., _RUN:], runs.reshape(*fraction.shape, row_count, -1))


@memoize
def _build_phase_exponents(terms: int) -> ComplexArray:
    """The fine exponents, and then the coarse ones, conjugated for `np.vecdot`."""
    s = build_unit_abscissas(terms)
    return np.append(s[:_RUN] - TILT, s[::_RUN].conj())
