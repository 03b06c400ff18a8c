"""Closed-form event counts: Poisson, negative binomial, binomial, Bernoulli and zero-inflated."""

from abc import abstractmethod
from bisect import bisect_left
from dataclasses import dataclass, field
from functools import cached_property
from math import ceil, comb, e, floor, inf, log, sqrt

import numpy as np
from scipy.special import betainc, gammainc, log1p

from riskxl.distributions.base import Branches, ContinuousComponents, Distribution
from riskxl.distributions.counting import compute_count_pmf, compute_pgf_complement
from riskxl.distributions.decomposition import list_branches
from riskxl.distributions.delegating import DelegatingDistribution
from riskxl.distributions.derived.mixture import Mixture
from riskxl.distributions.discrete import Constant
from riskxl.distributions.domains import PROBABILITY, Domain
from riskxl.distributions.families.gamma import SHAPE
from riskxl.errors import AccuracyError, InputError, format_number
from riskxl.numerics.cache import memoize
from riskxl.numerics.discrete_measure import (
    MAX_ATOMS,
    TIE_TOLERANCE,
    Array,
    ComplexArray,
    DiscreteMeasure,
    Reals,
)
from riskxl.numerics.laplace_grid import LaplaceGrid
from riskxl.numerics.lattice import require_short_pmf

ONE = Constant(1.0)
_MAX_BRANCHED_TRIALS = 16  # Tuned.
EVENTS = Domain(0, 1e12, "Give a number of events from 0 to 1e12.")


class Count(Distribution):
    """A count N. A subclass defines P(N > n) and the ratio P(N = n + 1) / P(N = n)."""

    @abstractmethod
    def _compute_integer_sf(self, n: Array) -> Array: ...

    @abstractmethod
    def _compute_pmf_ratio(self, n: Array) -> Array: ...

    @property
    def is_count(self) -> bool:
        return True

    @cached_property
    def support(self) -> tuple[float, float]:
        return 0.0, inf if self.mean else 0.0

    @cached_property
    def _range(self) -> range:
        """The counts that hold all but 1e-17 of the probability."""
        low, high = self.support
        spread = 9 * self.sd + 45 * max(self.variance / (self.mean or 1), 1)
        return range(floor(max(self.mean - spread, low)), ceil(min(self.mean + spread, high)) + 1)

    @property
    @memoize
    def atoms(self) -> DiscreteMeasure:
        if len(self._range) > MAX_ATOMS:
            return DiscreteMeasure.from_point(0.0, float(self.cdf(0)))
        n = np.arange(self._range.start, self._range.stop, dtype=float)
        logs = np.append(0, np.cumsum(np.log(np.maximum(self._compute_pmf_ratio(n[:-1]), 1e-300))))
        weights = np.exp(logs - logs.max())
        return DiscreteMeasure(n, weights / weights.sum()).merge_ties()

    @property
    def continuous_components(self) -> ContinuousComponents:
        if len(self._range) > MAX_ATOMS:
            raise AccuracyError(
                f"This count has too many values to list (over {MAX_ATOMS:,}).",
                "Use a gamma instead.",
            )
        return ()

    @property
    def lattice_span(self) -> float:
        return 1.0

    def sf(self, x: Reals) -> Array:
        low, high = self.support
        n = np.floor(np.clip(x, -1, 1e18))
        inside = (n >= low) & (n < high)
        probabilities = np.array(n < low, dtype=float)
        probabilities[inside] = self._compute_integer_sf(n[inside])
        return probabilities[()]

    def _quantile(self, p: float) -> float:
        counts = self._range
        return counts[
            bisect_left(counts, True, key=lambda n: float(self.sf(n)) <= (1 - p) * TIE_TOLERANCE)
        ]

    def estimate_upper_quantile(self, tail: float) -> float:
        return min(
            self.mean + estimate_count_spread(self.mean, self.variance, tail), self.support[1]
        )

    def compute_laplace_complement(self, grid: LaplaceGrid) -> ComplexArray:
        return compute_pgf_complement(self, ONE.compute_laplace_complement(grid))


def estimate_count_spread(mean: float, variance: float, tail: float) -> float:
    """Approximate the count's upper `tail` quantile less its mean, from Bernstein's inequality."""
    log_tail = max(-log(tail) - 2, 0) if tail > 0 else inf
    skew_factor = 1 / log(e + log_tail / mean) if mean else 0
    return sqrt(2 * log_tail * variance) + log_tail * skew_factor * variance / (mean or 1) / 1.5


@dataclass(frozen=True)
class Poisson(Count):
    """The Poisson distribution.

    P(N = n) = exp(-mean) mean^n / n!, for n = 0, 1, 2, ...

    Parameters
    ----------
    mean : float
        From 0 to 1e12.
    """

    mean: float = field()

    family = "poisson"
    domains = {"mean": EVENTS}

    @cached_property
    def variance(self) -> float:
        return self.mean

    def _compute_integer_sf(self, n: Array) -> Array:
        return gammainc(n + 1, self.mean)

    def _compute_pmf_ratio(self, n: Array) -> Array:
        return self.mean / (n + 1)

    def sample(self, rng: np.random.Generator, size: int) -> Array:
        return rng.poisson(self.mean, size).astype(float)


@dataclass(frozen=True)
class NegBin(Count):
    """The negative binomial distribution: a Poisson count with a gamma rate of shape `k`.

    P(N = n) = C(n + k - 1, n) (1 - q)^k q^n, for n = 0, 1, 2, ..., where q = mean / (mean + k).

    Parameters
    ----------
    mean : float
        From 0 to 1e12.
    k : float
        From 1e-6 to 1e12. The variance is mean + mean^2 / k.
    """

    mean: float = field()
    k: float = field()

    family = "negbin"
    domains = {"mean": EVENTS, "k": SHAPE}

    @cached_property
    def variance(self) -> float:
        return self.mean + self.mean**2 / self.k

    def _compute_integer_sf(self, n: Array) -> Array:
        return betainc(n + 1, self.k, self.mean / (self.mean + self.k))

    def _compute_pmf_ratio(self, n: Array) -> Array:
        return (n + self.k) / (n + 1) * (self.mean / (self.mean + self.k))

    def sample(self, rng: np.random.Generator, size: int) -> Array:
        return rng.poisson(rng.gamma(self.k, self.mean / self.k, size)).astype(float)


@dataclass(frozen=True)
class Binomial(Count):
    """The binomial distribution.

    P(N = k) = C(n, k) p^k (1 - p)^(n - k), for k = 0, 1, ..., n.

    Parameters
    ----------
    n : float
        An integer from 0 to 1e12.
    p : float
        From 0 to 1.
    """

    n: float
    p: float

    family = "binomial"
    domains = {"n": EVENTS, "p": PROBABILITY}

    def __post_init__(self) -> None:
        super().__post_init__()
        if not self.n.is_integer():
            raise InputError(
                f"binomial n is {format_number(self.n)}.", "Give a whole number of trials."
            )

    @cached_property
    def support(self) -> tuple[float, float]:
        return self.n * (self.p == 1), self.n * (self.p > 0)

    @cached_property
    def mean(self) -> float:
        return self.n * self.p

    @cached_property
    def variance(self) -> float:
        return self.n * self.p * (1 - self.p)

    def _compute_integer_sf(self, n: Array) -> Array:
        return betainc(n + 1, self.n - n, self.p)

    def _compute_pmf_ratio(self, n: Array) -> Array:
        return (self.n - n) / (n + 1) * self.p / (1 - self.p or 1)

    def sample(self, rng: np.random.Generator, size: int) -> Array:
        return rng.binomial(int(self.n), self.p, size).astype(float)


@dataclass(frozen=True)
class Bernoulli(DelegatingDistribution):
    """The Bernoulli distribution.

    P(N = 1) = p and P(N = 0) = 1 - p.

    Parameters
    ----------
    p : float
        From 0 to 1.
    """

    p: float

    family = "bernoulli"
    domains = {"p": PROBABILITY}

    @cached_property
    def delegate(self) -> Distribution:
        return Binomial(1, self.p)

    @property
    def is_count(self) -> bool:
        return True


@dataclass(frozen=True)
class ZeroInflated(DelegatingDistribution):
    """A zero-inflated count.

    P(N = n) = (1 - p0) P(count = n), plus p0 for n = 0.

    Parameters
    ----------
    p0 : float
        From 0 to 1.
    count : Distribution
        A count distribution.
    """

    p0: float
    count: Distribution

    family = "zero_inflated"
    domains = {"p0": PROBABILITY}

    def __post_init__(self) -> None:
        super().__post_init__()
        if not self.count.is_count:
            raise InputError("zero_inflated takes a count.", "Give one such as poisson(2.5).")

    @property
    def arguments(self) -> tuple[tuple[str, float | Distribution], ...]:
        return ("p0", self.p0), ("count", self.count)

    @property
    def parameters(self) -> dict[str, float]:
        return {"p0": self.p0} | self.count.parameters

    @cached_property
    def delegate(self) -> Distribution:
        return Mixture.from_weighted_parts([(self.p0, Poisson(0)), (1 - self.p0, self.count)])

    @property
    def is_count(self) -> bool:
        return True


@compute_count_pmf.register(Count)
def _compute_count_count_pmf(distribution: Count) -> Array:
    require_short_pmf(distribution._range.stop)
    n = np.arange(
        distribution.support[0], min(2 * distribution._range.stop + 100, distribution.support[1])
    )
    logs = np.append(0, np.cumsum(np.log(np.maximum(distribution._compute_pmf_ratio(n), 1e-300))))
    weights = np.exp(logs - logs.max())
    return np.pad(weights / weights.sum(), (int(distribution.support[0]), 0))


@compute_pgf_complement.register(Poisson)
def _compute_poisson_pgf_complement(
    distribution: Poisson, complement: ComplexArray
) -> ComplexArray:
    return -np.expm1(-distribution.mean * complement)


@compute_pgf_complement.register(NegBin)
def _compute_neg_bin_pgf_complement(distribution: NegBin, complement: ComplexArray) -> ComplexArray:
    return -np.expm1(-distribution.k * log1p(distribution.mean / distribution.k * complement))


@list_branches.register(Binomial)
def _list_binomial_branches(distribution: Binomial) -> Branches:
    if distribution.n > _MAX_BRANCHED_TRIALS:
        return ()
    n, p = int(distribution.n), distribution.p
    weights = (comb(n, k) * p**k * (1 - p) ** (n - k) for k in range(n + 1))
    return tuple((weight, Constant(k)) for k, weight in enumerate(weights) if weight)


@compute_pgf_complement.register(Binomial)
def _compute_binomial_pgf_complement(
    distribution: Binomial, complement: ComplexArray
) -> ComplexArray:
    if distribution.n <= 1:
        return distribution.mean * complement
    logs = log1p(-distribution.p * complement)
    return -np.expm1(distribution.n * np.maximum(logs.real, -1e3) + 1j * distribution.n * logs.imag)
