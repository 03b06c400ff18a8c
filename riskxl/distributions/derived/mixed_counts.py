"""Mixed counts, whose rate or retention probability is itself drawn once for all events."""

from dataclasses import dataclass
from functools import cached_property
from math import ceil, hypot, inf, log2, sqrt

import numpy as np
from numpy import fft
from scipy.special import gammaln, xlogy

from riskxl.distributions.base import Distribution
from riskxl.distributions.counting import (
    compute_count_pmf,
    compute_pgf_complement,
    sum_pgf_series,
    tabulate_count_sf,
)
from riskxl.distributions.derived.product import (
    build_mixing_rule,
    clip_distribution,
    multiply_factors,
)
from riskxl.distributions.families.counts import EVENTS, ONE, NegBin, Poisson, estimate_count_spread
from riskxl.distributions.families.gamma import Gamma
from riskxl.distributions.gauss_rule import build_gauss_rule
from riskxl.distributions.hashing import get_cached_hash
from riskxl.distributions.transform import TransformDistribution
from riskxl.numerics.batching import Task
from riskxl.numerics.cache import memoize
from riskxl.numerics.discrete_measure import Array, ComplexArray, DiscreteMeasure, Reals
from riskxl.numerics.exponential_sum import (
    BLOCK_SIZE,
    integrate_laplace_complement,
    require_product_limit,
)
from riskxl.numerics.laplace_grid import TILT, LaplaceGrid
from riskxl.numerics.lattice import MAX_PMF_LENGTH, require_short_pmf
from riskxl.numerics.power_series import pad_coefficients

_MAX_LISTED_COUNTS = 2**15  # Tuned.
_MAX_GAUSS_POINTS = 100  # Tuned: above it, composite quadrature is used.
_MAX_SERIES_MEAN = 100  # Tuned: a power series' rounding error grows with the mean count.
_NEGLIGIBLE_TAIL = 1e-14  # Tuned, relative to P(N > 0): a power series ends there.
_MAX_SERIES_RATE = 1400  # Derived: exp(rate / 2) stays finite.


def _build_breakpoints(max_rate: float, complement: ComplexArray) -> Array:
    """Rates up to `max_rate`, between which exp(-rate x c) is smooth for each c in `complement`.

    The angular frequency is at most |c|. Where it exceeds the reciprocal of a Poisson count's
    standard deviation, the integrand has already decayed.
    """
    width = 16 / max(np.abs(complement).max(), 1e-300)
    uniform_limit = min((width / 4) ** 2, max_rate) if width < 1e100 else max_rate
    roots = np.arange(sqrt(uniform_limit), sqrt(max_rate), 2.0)
    return np.concatenate([np.arange(0, uniform_limit, width), roots**2, [max_rate]])


class _MixedCount(TransformDistribution):
    @property
    def is_count(self) -> bool:
        return True

    @property
    def lattice_span(self) -> float:
        return 1.0

    def bound_lattice_error(self, grid: LaplaceGrid) -> float:
        """0: the survival function is evaluated midway between integers, where it is flat."""
        return 0.0

    def solve_sf(self, x: Reals) -> Task[Array]:
        return super().solve_sf(np.floor(x) + 0.5)

    def _solve_quantile(self, p: float) -> Task[float]:
        return ceil((yield from super()._solve_quantile(p)) - 0.5)

    def compute_laplace_complement(self, grid: LaplaceGrid) -> ComplexArray:
        return compute_pgf_complement(self, ONE.compute_laplace_complement(grid))

    @property
    @memoize
    def atoms(self) -> DiscreteMeasure:
        """The pmf of the lowest counts, by FFT of the generating function on a circle."""
        size = (
            2 ** ceil(log2(min(2 * self.estimate_upper_quantile(1e-13) + 16, _MAX_LISTED_COUNTS)))
            * 2
        )
        if compute_pgf_complement(self, np.array([TILT / size + 0j]))[0].real > 1 - 1e-13:
            return DiscreteMeasure.from_point(0.0, 0.0)
        complement = -np.expm1(-LaplaceGrid(size, size // 2 + 1).s)
        counts = np.arange(size // 2, dtype=float)
        pmf = fft.irfft(-compute_pgf_complement(self, complement))[: size // 2] * np.exp(
            TILT / size * counts
        )
        pmf[0] += 1
        return DiscreteMeasure(counts, pmf).select(pmf > 1e-16 * np.exp(TILT / size * counts))


@dataclass(frozen=True)
class MixedPoisson(_MixedCount):
    """A Poisson count whose mean is drawn from `rate`."""

    rate: Distribution

    __hash__ = get_cached_hash

    @staticmethod
    def from_rate(rate: Distribution) -> Distribution:
        if rate.support[0] == rate.support[1]:
            return Poisson(EVENTS.check("The frequency", rate.mean))
        if isinstance(rate, Gamma):
            return NegBin(rate.mean, rate.shape)
        return MixedPoisson(rate)

    @cached_property
    def support(self) -> tuple[float, float]:
        return 0.0, inf

    @cached_property
    def mean(self) -> float:
        return self.rate.mean

    @cached_property
    def variance(self) -> float:
        return self.rate.mean + self.rate.variance

    @property
    def variates_per_sample(self) -> float:
        return 1 + self.rate.variates_per_sample

    @memoize
    def estimate_upper_quantile(self, tail: float) -> float:
        rate = self.rate.estimate_upper_quantile(tail)
        centre = min(self.mean, rate)
        return centre + hypot(rate - centre, estimate_count_spread(rate, rate, tail))

    def sample(self, rng: np.random.Generator, size: int) -> Array:
        return rng.poisson(np.minimum(self.rate.sample(rng, size), 1e18)).astype(float)

    @cached_property
    def _max_rate(self) -> float:
        bound = self.rate.support[1]
        return bound if bound < 50 else self.rate.estimate_upper_quantile(1e-11)

    @cached_property
    def _sf_table(self) -> Array | None:
        """Kept here, as a large register's total needs it again after the cache has evicted it."""
        return _tabulate_mixed_poisson_sf(self)

    @memoize
    def _build_shared_gauss_rule(self) -> DiscreteMeasure | None:
        """One Gauss rule for all arguments; its node count grows with the range of sqrt(rate)."""
        count = ceil(2.6 * (sqrt(self._max_rate) - sqrt(self.rate.support[0]))) + 5
        if count > _MAX_GAUSS_POINTS:
            return None
        build_rule = build_mixing_rule if self.mean <= _MAX_SERIES_MEAN else build_gauss_rule
        return build_rule(self.rate, count)


@dataclass(frozen=True)
class ThinnedCount(_MixedCount):
    """The number of `count` events that are retained, each with the same `probability`."""

    count: Distribution
    probability: Distribution

    @cached_property
    def support(self) -> tuple[float, float]:
        return 0.0, multiply_factors(
            [self.count.support[1], float(self.probability.support[1] > 0)]
        )

    @cached_property
    def mean(self) -> float:
        return self.count.mean * self.probability.mean

    @cached_property
    def variance(self) -> float:
        count, probability = self.count, self.probability
        second_moment = probability.variance + probability.mean**2
        within = count.mean * (probability.mean - second_moment) + count.variance * second_moment
        return within + count.mean**2 * probability.variance

    def estimate_upper_quantile(self, tail: float) -> float:
        rate = self.count.estimate_upper_quantile(tail) * self.probability.estimate_upper_quantile(
            tail
        )
        return min(rate + estimate_count_spread(rate, rate, tail), self.support[1])

    def sample(self, rng: np.random.Generator, size: int) -> Array:
        counts = self.count.sample(rng, size).astype(np.int64)
        return rng.binomial(
            counts, clip_distribution(self.probability, 1).sample(rng, size)
        ).astype(float)


@tabulate_count_sf.register(MixedPoisson)
def _get_mixed_poisson_sf_table(distribution: MixedPoisson) -> Array | None:
    return distribution._sf_table


@memoize
def _tabulate_mixed_poisson_sf(distribution: MixedPoisson) -> Array | None:
    rule = distribution._build_shared_gauss_rule()
    if rule is None or distribution.mean > _MAX_SERIES_MEAN:
        return None
    if (max_rate := float(rule.values.max())) > _MAX_SERIES_RATE:
        return None
    length = ceil(max_rate + 8 * sqrt(max(max_rate, 0))) + 12
    # The Poisson recurrence, with exp(-rate) applied in two halves so that nothing underflows.
    ratios = rule.values / np.maximum(np.arange(length), 1.0)[:, None]
    ratios[0] = half = np.exp(-0.5 * rule.values)
    pmf = np.vecdot(np.multiply.accumulate(ratios), half * rule.weights)
    tails = np.add.accumulate(pmf[::-1])[::-1]
    sf = tails[1:] / tails[0]
    return pad_coefficients(sf[: np.count_nonzero(sf > _NEGLIGIBLE_TAIL * sf[0]) + 1])


@compute_pgf_complement.register(MixedPoisson)
def _compute_mixed_poisson_pgf_complement(
    distribution: MixedPoisson, complement: ComplexArray
) -> ComplexArray:
    if (table := tabulate_count_sf(distribution)) is not None:
        return sum_pgf_series(table[None], complement[None])[0]
    rule = distribution._build_shared_gauss_rule()
    if rule is None:
        decayed_rate = 30 / max(complement.real.min(), 1e-200)
        rule = distribution.rate.build_quadrature(
            _build_breakpoints(min(distribution._max_rate, decayed_rate), complement)
        )
        rule = DiscreteMeasure(np.minimum(rule.values, decayed_rate), rule.weights).merge_ties()
    return integrate_laplace_complement(rule, complement)


@compute_count_pmf.register(MixedPoisson)
def _compute_mixed_poisson_count_pmf(distribution: MixedPoisson) -> Array:
    require_short_pmf(distribution.estimate_upper_quantile(1e-9))
    length = min(ceil(2 * distribution.estimate_upper_quantile(1e-13)) + 100, MAX_PMF_LENGTH)
    rule = distribution.rate.build_quadrature(np.arange(sqrt(length)) ** 2)
    n = np.arange(length)[:, None]
    return np.exp(xlogy(n, rule.values) - rule.values - gammaln(n + 1)) @ rule.weights


@compute_pgf_complement.register(ThinnedCount)
def _compute_thinned_count_pgf_complement(
    distribution: ThinnedCount, complement: ComplexArray
) -> ComplexArray:
    max_count = max(distribution.count.estimate_upper_quantile(1e-11), 1)
    # A binomial's variance vanishes at p = 0 and 1, so breakpoints are graded towards both.
    breakpoints = _build_breakpoints(max_count / 2, complement) / max_count
    rule = distribution.probability.build_quadrature(np.append(breakpoints, 1 - breakpoints))
    rule = rule.select(rule.weights > 1e-17)
    require_product_limit(8 * len(rule) * len(complement))
    result, step = np.empty_like(complement), max(BLOCK_SIZE // len(rule), 1)
    for start in range(0, len(complement), step):
        thinned = np.multiply.outer(complement[start : start + step], rule.values)
        complements = compute_pgf_complement(distribution.count, thinned.ravel()).reshape(
            thinned.shape
        )
        result[start : start + step] = complements @ rule.weights
    return result
