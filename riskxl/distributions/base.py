"""The base class of all distributions.

A distribution is a set of atoms plus weighted continuous components. The default methods work from
those two, and a subclass overrides each method for which it has a closed form. Operations that
build new distributions, such as `truncate` and `thin_count`, are functions in their own modules.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable, Mapping, Sequence
from functools import cached_property
from math import inf, sqrt
from typing import Any, ClassVar, overload

import numpy as np

from riskxl.distributions.domains import OPEN_PROBABILITY, Domain
from riskxl.errors import AccuracyError, format_number
from riskxl.numerics.batching import Task, group_indices, iter_blocks, run_task, wrap_result
from riskxl.numerics.discrete_measure import (
    EMPTY_MEASURE,
    Array,
    ComplexArray,
    DiscreteMeasure,
    Reals,
    Vector,
)
from riskxl.numerics.laplace_grid import LaplaceGrid
from riskxl.numerics.singular import SingularTerm, has_density_jump

# Pairs of a weight and an instance of the subclass `Continuous`.
type ContinuousComponents = tuple[tuple[float, Any], ...]
type Rows = ComplexArray | Sequence[ComplexArray]
type Branches = tuple[tuple[float, Distribution], ...]

# Tuned: an unbounded distribution with at most this mass outside a range counts as inside it.
MAX_OUT_OF_RANGE_PROBABILITY = 1e-6
NARROW_PEAK_RATIO = 0.3  # Tuned: the coefficient of variation below which a peak acts as an atom.
_MIN_TVAR_TAIL = 0.999e-6  # Derived: admits p = 0.999999 after rounding.
_MAX_LIMIT = 1e300  # Derived: stands for infinity, and leaves quadrature sums finite.


class Distribution(ABC):
    """An immutable, hashable probability distribution of a real random variable X.

    Attributes
    ----------
    mean, variance, sd : float
        The moments of X, which may be infinite.
    support : tuple of float
        The infimum and the supremum of X.
    """

    family: ClassVar[str] = ""  # The name in the notation; empty if it has none.
    domains: ClassVar[Mapping[str, Domain]] = {}  # The domain of each numeric parameter.

    def __post_init__(self) -> None:
        for name, domain in self.domains.items():
            value = self.__dict__[name]
            if not domain.low <= value <= domain.high:
                domain.check(f"{self.family} {name}".strip(), value)
            self.__dict__[name] = float(value)

    @property
    def arguments(self) -> tuple[tuple[str, float | Distribution], ...]:
        """The notation's arguments as (keyword, value) pairs; a positional one has keyword ""."""
        return tuple(self.parameters.items())

    @property
    def parameters(self) -> dict[str, float]:
        """The numeric parameters, by the keywords in `domains`."""
        return {name: getattr(self, name) for name in self.domains}

    # Statistics.

    @cached_property
    @abstractmethod
    def support(self) -> tuple[float, float]: ...

    @cached_property
    def mean(self) -> float:
        return self.build_quadrature().first_moment

    @cached_property
    def variance(self) -> float:
        rule = self.build_quadrature()
        return float((rule.weights * (rule.values - self.mean) ** 2).sum())

    @cached_property
    def sd(self) -> float:
        return sqrt(self.variance)

    @abstractmethod
    def sf(self, x: Reals) -> Array:
        """The survival function (exceedance probability) P(X > x), of a number or an array."""

    def cdf(self, x: Reals) -> Array:
        """The cumulative distribution function P(X <= x), of a number or an array."""
        return 1 - self.sf(x)

    def pdf(self, x: Reals) -> Array:
        """The density of the continuous components at `x`. Atoms are excluded."""
        return sum(
            (weight * component.pdf(x) for weight, component in self.continuous_components),
            np.zeros(np.shape(x)),
        )

    @overload
    def quantile(self, p: float) -> float: ...
    @overload
    def quantile(self, p: Vector) -> Array: ...
    def quantile(self, p: Reals) -> float | Array:
        """The quantile, or value at risk (VaR): the least x with P(X <= x) >= `p`.

        Parameters
        ----------
        p : float or array_like
            Probabilities from 0 to 1.

        Returns
        -------
        float or ndarray
            With the shape of `p`.
        """
        return _map_probabilities(self.solve_quantile, p)

    @abstractmethod
    def _quantile(self, p: float) -> float: ...

    @overload
    def tvar(self, p: float) -> float: ...
    @overload
    def tvar(self, p: Vector) -> Array: ...
    def tvar(self, p: Reals) -> float | Array:
        """The tail value at risk (TVaR, expected shortfall): the mean quantile above `p`.

        Parameters
        ----------
        p : float or array_like
            Probabilities from 0 to 0.999999.

        Returns
        -------
        float or ndarray
            With the shape of `p`.
        """
        return _map_probabilities(self.solve_tvar, p)

    def _tvar(self, p: float) -> float:
        threshold = self.quantile(p)
        stop_loss = max(self.mean - float(self.limited_expected_value(threshold)), 0)
        return threshold + stop_loss / (1 - p)

    def limited_expected_value(self, x: Reals) -> Array:
        """E[min(X, x)], of a number or an array."""
        limits = np.minimum(x, _MAX_LIMIT)
        rule = self.build_quadrature(limits.ravel()).merge_ties()
        return np.where(limits == _MAX_LIMIT, self.mean, rule.limited_expected_value(limits))

    # The same statistics as tasks, which `run_tasks` computes for many distributions at once.

    def solve_sf(self, x: Reals) -> Task[Array]:
        yield from ()
        return self.sf(x)

    def solve_quantile(self, p: float) -> Task[float]:
        if p in (0, 1):
            return self.support[int(p)]
        return float((yield from self._solve_quantile(OPEN_PROBABILITY.check("the percentile", p))))

    def solve_tvar(self, p: float) -> Task[float]:
        if p == 0 or self.mean == inf:
            return self.mean
        if 1 - OPEN_PROBABILITY.check("the percentile", p) < _MIN_TVAR_TAIL:
            raise AccuracyError(
                f"tvar{format_number(100 * p)} is above the limit, tvar99.9999.",
                "Ask for a lower level.",
            )
        return float((yield from self._solve_tvar(p)))

    def _solve_quantile(self, p: float) -> Task[float]:
        return wrap_result(self._quantile(p))

    def _solve_tvar(self, p: float) -> Task[float]:
        return wrap_result(self._tvar(p))

    # Sampling.

    @abstractmethod
    def sample(self, rng: np.random.Generator, size: int) -> Array:
        """Draw `size` independent values with `rng`."""

    @property
    def variates_per_sample(self) -> float:
        """The mean number of random variates that one sampled value consumes."""
        return 1.0

    # Representation.

    @property
    def atoms(self) -> DiscreteMeasure:
        """The point masses in ascending order; only the heaviest, if there are over MAX_ATOMS."""
        return EMPTY_MEASURE

    @property
    def continuous_components(self) -> ContinuousComponents:
        return ()

    @property
    def is_count(self) -> bool:
        """Whether X is a number of events, as opposed to a rate or an amount."""
        return False

    @property
    def has_closed_form(self) -> bool:
        """Whether `sf` is exact to rounding, with no transform inversion."""
        return True

    def build_quadrature(self, breakpoints: Reals = ()) -> DiscreteMeasure:
        """A rule with sum(weights * f(values)) = E[f(X)], for f smooth between `breakpoints`."""
        rules = [
            (weight, component.build_quadrature(breakpoints))
            for weight, component in self.continuous_components
        ]
        return DiscreteMeasure.from_weighted_parts([(1.0, self.atoms), *rules])

    # What Laplace inversion needs of each term: see `riskxl.numerics.protocols.Invertible`.

    # A subclass overrides `transform_batch`, or else `compute_laplace_complement`.

    def compute_laplace_complement(self, grid: LaplaceGrid) -> ComplexArray:
        """1 - E[exp(-sX)] at the abscissas s of `grid`."""
        return self.transform_batch([self], [grid])[0]

    @classmethod
    def transform_batch(cls, models: Sequence[Any], grids: Sequence[LaplaceGrid]) -> Rows:
        """`compute_laplace_complement` of `models`, which have this type and one `batch_key`."""
        return list(map(cls.compute_laplace_complement, models, grids, strict=True))

    @property
    def batch_key(self) -> Hashable:
        """Equal for distributions whose structure lets them share array operations."""
        return type(self)

    @staticmethod
    def transform_models(models: Sequence[Any], grids: Sequence[LaplaceGrid]) -> ComplexArray:
        return compute_laplace_complements(models, grids)

    def estimate_upper_quantile(self, tail: float) -> float:
        """A cheap approximation to the value that is exceeded with probability `tail`."""
        return self.quantile(1 - tail)

    @property
    def effective_minimum(self) -> float:
        """The lowest value with non-negligible mass below 0; otherwise 0."""
        return min(0.0, self.support[0])

    @property
    def lattice_span(self) -> float:
        """Upper bound on the lattice span: the largest atom or narrow density peak."""
        return self.estimate_upper_quantile(1e-9)

    @property
    def singular_terms(self) -> tuple[SingularTerm, ...]:
        """The closed-form terms that contain the density's jumps."""
        return tuple(
            SingularTerm(DiscreteMeasure.from_point(0.0, weight), component)
            for weight, component in (self.continuous_components if self.has_closed_form else ())
            if has_density_jump(component)
        )


def compute_laplace_complements(
    distributions: Sequence[Distribution], grids: Sequence[LaplaceGrid]
) -> ComplexArray:
    """A row with the Laplace complement of each of `distributions`, on its own one of `grids`.

    The grids must have the same number of terms.
    """
    if len(distributions) == 1:
        return np.array(distributions[0].transform_batch(distributions, grids))
    complements = np.empty((len(distributions), grids[0].terms + 1), dtype=complex)
    for rows in group_indices(each.batch_key for each in distributions).values():
        for block in iter_blocks(rows, grids[0].terms // 2):
            models = [distributions[row] for row in block]
            complements[block] = models[0].transform_batch(models, [grids[row] for row in block])
    return complements


def _map_probabilities(solve: Callable[[float], Task[float]], p: Any) -> float | Array:
    if isinstance(p, float | int) or np.ndim(p) == 0:
        return run_task(solve(float(p)))
    return np.reshape([run_task(solve(float(each))) for each in np.ravel(p)], np.shape(p))
