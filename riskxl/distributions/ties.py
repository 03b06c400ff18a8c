"""Quantiles where the survival function is flat at the tail probability: at a tie or in a gap.

Conditioning on the largest discrete choices splits X into a lower and an upper part, such that
P(upper) equals the tail probability. Then

    P(X > x) - tail = P(lower) P(X > x | lower) - P(upper) P(X <= x | upper),

and nothing cancels in either term. If the parts' supports are disjoint, the quantile is the lower
part's maximum. Otherwise it is where the two far tails balance.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import product
from math import fsum, inf, prod

import numpy as np

from riskxl.distributions.base import Distribution
from riskxl.distributions.decomposition import discretize, list_branches, list_summands
from riskxl.distributions.derived.mixture import Mixture
from riskxl.distributions.derived.sum import Sum
from riskxl.distributions.discrete import Constant
from riskxl.distributions.transform import find_splits
from riskxl.numerics.cache import memoize
from riskxl.numerics.discrete_measure import FULL_MASS, DiscreteMeasure, find_common_unit
from riskxl.numerics.lattice import MIN_MASS, Lattice

type Scenario = tuple[float, tuple[Distribution, ...]]  # A probability, and independent summands.

_MAX_SCENARIOS = 2**12  # Tuned.
_ROUNDING_ERROR = 1e-15  # Derived: the error of 1 - p, and of a sum of products of probabilities.
_NEAR_TIE = 1e-6  # Relative to the tail probability. Tuned: transform inversion resolves the rest.
_MAX_OVERLAP = 1e-2  # Relative to the tail probability. Tuned: above it, the terms cancel.
_CELL_COUNTS = (2**10, 2**10, 2**10, 2**11, 2**12, 2**13, 2**14, 2**15)  # Tuned.
_TOLERANCE = 3e-5  # Tuned: the relative change of the root between two lattices.
_MIN_STEP_RATIO = 1.8  # Tuned: lattices that differ less do not show the order of convergence.
_MAX_CORRECTION = 1e-3  # Tuned: the largest relative change that extrapolation may make.


@dataclass(frozen=True)
class Split:
    """A distribution as a two-part mixture. `excess` is P(upper) less the tail probability."""

    lower: Distribution
    upper: Distribution
    upper_probability: float
    excess: float

    @property
    def lower_bound(self) -> float:
        """A value below which P(X > x) exceeds the tail probability."""
        if self.excess < 0:
            return self.lower.support[0]
        return min(self.lower.support[1], self.upper.support[0])

    @property
    def is_gap(self) -> bool:
        """Whether `lower_bound` is the quantile."""
        return not self.excess and self.lower.support[1] <= self.upper.support[0] * (1 + 1e-13)

    def solve_quantile(self) -> float | None:
        """Refine lattices until the root converges; None if it does not, or is ill-conditioned."""
        minimum, maximum = self.upper.support[0], self.lower.support[1]
        limits = self.lower_bound, self.upper.estimate_upper_quantile(0.5)
        if not self.excess:
            limits = limits[0], min(limits[1], maximum)
        (low, high), previous = limits, inf
        history: list[tuple[float, float]] = []
        for iteration, cell_count in enumerate(_CELL_COUNTS):
            root, overlap, step = self._find_root(low, high, cell_count)
            if overlap > _MAX_OVERLAP * self.upper_probability:
                return None
            bound = min(minimum, maximum, key=lambda bound: abs(root - bound))
            is_bracketed = low < root < high or root in limits
            if iteration > 1 and is_bracketed and abs(root - previous) <= _TOLERANCE * root:
                if abs(root - bound) <= _TOLERANCE * root / 10:
                    return bound
                return root if overlap > 1e10 * MIN_MASS or self.excess else None
            history = [*history, (step, root)] if low < root < high else []
            limit = _extrapolate_root(history) if overlap > 1e10 * MIN_MASS else None
            if limit is not None and abs(limit - bound) > _MAX_CORRECTION * root:
                return limit
            margin = abs(root - bound) / 4 + 16 * step + 1e-9 * root
            low, high = max(root - margin, limits[0]), min(root + margin, limits[1])
            previous = root
        return None

    @cached_property
    def _lower_unit(self) -> float:
        """The lattice span of a discrete lower part, or 0."""
        atoms = self.lower.atoms
        distances = atoms.values[atoms.values > self.lower.support[0]] - self.lower.support[0]
        return find_common_unit(distances) if atoms.mass >= FULL_MASS else 0.0

    def _find_root(self, low: float, high: float, cell_count: int) -> tuple[float, float, float]:
        """The quantile clipped to `low` and `high`, the tail mass there, and its resolution."""
        lower_minimum, lower_maximum = self.lower.support
        min_span = 1e-9 * high
        upper_step = max(high - self.upper.support[0], min_span) / (cell_count - 3)
        lower_step = max(min(high - lower_minimum, lower_maximum - low), min_span) / (
            cell_count - 3
        )
        if is_exact := self._lower_unit >= lower_step:
            lower_step = self._lower_unit
        direction = -1 if lower_maximum - low < high - lower_minimum else 1
        upper_cdf = _tabulate_tail(self.upper, Lattice(upper_step, cell_count), is_cdf=True)
        lower_lattice = Lattice(direction * lower_step, cell_count)
        lower_sf = _tabulate_tail(self.lower, lower_lattice, is_cdf=False, is_exact=is_exact)

        def compute_terms(x: float) -> tuple[float, float]:
            above = (1 - self.upper_probability) * lower_sf(x) if x < lower_maximum else 0.0
            below = self.upper_probability * upper_cdf(x) if x >= self.upper.support[0] else 0.0
            return above, below

        def is_exceeded(x: float) -> bool:
            above, below = compute_terms(x)
            return above + self.excess > below

        if not is_exceeded(low):
            high = low
        while low < (middle := (low + high) / 2) < high:
            low, high = (middle, high) if is_exceeded(middle) else (low, middle)
        above, below = compute_terms(high)
        overlap = max(above, min(below, compute_terms(low)[0]))
        return high, overlap, max(upper_step, 0 if is_exact else lower_step)


def _extrapolate_root(history: list[tuple[float, float]]) -> float | None:
    """Richardson extrapolation of (step, root) pairs, if the last three converge as step^2."""
    if len(history) < 3:
        return None
    steps, roots = np.array(history[-3:]).T
    if (steps[:-1] < _MIN_STEP_RATIO * steps[1:]).any():
        return None
    coarse, fine = roots[1:] - np.diff(roots) / np.diff(steps**2) * steps[1:] ** 2
    correction = abs(fine - roots[-1])
    # Agreement well within the correction is evidence of the order of convergence.
    is_converged = abs(fine - coarse) <= min(_TOLERANCE * fine, correction / 2)
    return float(fine) if is_converged and correction <= _MAX_CORRECTION * fine else None


def _tabulate_tail(
    distribution: Distribution, lattice: Lattice, is_cdf: bool, is_exact: bool = False
) -> Callable[[float], float]:
    """The cdf or the survival function. `is_exact` says that all mass lies on lattice points."""
    masses = discretize(distribution, lattice)
    values = lattice.get_origin(distribution.support) + lattice.step * np.arange(len(masses))
    if lattice.step < 0:
        values, masses = values[::-1], masses[::-1]
    points = DiscreteMeasure(values, masses)
    if is_exact:
        return lambda x: float(points.sf(x))
    midpoints = (values[:-1] + values[1:]) / 2
    tail = np.cumsum(masses)[:-1] if is_cdf else points.tail_weights[1:-1]
    log_tail = np.log(np.maximum(tail, MIN_MASS * (1 if is_cdf else 1e-10)))
    return lambda x: float(np.exp(np.interp(x, midpoints, log_tail)))


@find_splits.register(Distribution)
@memoize
def _list_splits(distribution: Distribution, tail: float) -> tuple[Split, ...]:
    """The distinct splits with P(upper) at or near `tail`, any gap first."""
    splits: dict[tuple[float, float, float], Split] = {}
    for scenarios, medians, rest in _condition_stepwise(distribution):
        order = np.argsort(-medians, kind="stable")
        cumulative = np.cumsum([scenarios[index][0] for index in order])
        count = int(np.abs(cumulative - tail).argmin()) + 1
        if count == len(order) or abs(cumulative[count - 1] - tail) > _NEAR_TIE * tail:
            continue
        upper, lower = ([scenarios[i] for i in part] for part in (order[:count], order[count:]))
        probability = fsum(weight for weight, _ in upper)
        excess = probability - tail if abs(probability - tail) > _ROUNDING_ERROR else 0.0
        split = Split(_mix_scenarios(lower, rest), _mix_scenarios(upper, rest), probability, excess)
        if split.is_gap:
            return (split,)
        key = split.lower.support[1], split.upper.support[0], float(f"{split.upper.mean:.9g}")
        splits.setdefault(key, split)
    return tuple(splits.values())


def _condition_stepwise(
    distribution: Distribution,
) -> Iterator[tuple[list[Scenario], np.ndarray, list[Distribution]]]:
    """Condition on one more summand at each step, widest first.

    Yields the scenarios, their approximate medians, and the summands not yet conditioned on.
    """
    expanded = []
    for summand in list_summands(distribution):
        options = _list_scenarios(summand)
        centres = np.array(
            [fsum(term.estimate_upper_quantile(0.5) for term in terms) for _, terms in options]
        )
        expanded.append((summand, options, centres))
    expanded.sort(key=lambda entry: -np.ptp(entry[2]))
    scenarios: list[Scenario] = [(1.0, ())]
    medians = np.zeros(1)
    for index, (_, options, centres) in enumerate(expanded):
        if len(options) == 1 or len(scenarios) * len(options) > _MAX_SCENARIOS:
            return
        scenarios = _combine_scenarios([scenarios, options])
        medians = np.add.outer(medians, centres).ravel()
        yield scenarios, medians, [summand for summand, _, _ in expanded[index + 1 :]]


def _list_scenarios(distribution: Distribution) -> list[Scenario]:
    """Expand every discrete choice in `distribution`, unless that exceeds _MAX_SCENARIOS."""
    if len(summands := list_summands(distribution)) > 1:
        factors = [_list_scenarios(summand) for summand in summands]
        if prod(map(len, factors)) <= _MAX_SCENARIOS:
            return _combine_scenarios(factors)
    elif 0 < len(branches := list_branches(summands[0])) <= _MAX_SCENARIOS:
        return [
            (weight * inner_weight, terms)
            for weight, branch in branches
            for inner_weight, terms in _list_scenarios(branch)
        ]
    return [(1.0, summands)]


def _combine_scenarios(factors: list[list[Scenario]]) -> list[Scenario]:
    return [
        (prod(weight for weight, _ in choice), tuple(t for _, terms in choice for t in terms))
        for choice in product(*factors)
    ]


def _mix_scenarios(scenarios: list[Scenario], rest: list[Distribution]) -> Distribution:
    def add_terms(terms: tuple[Distribution, ...]) -> Distribution:
        return Sum(tuple(term for term in terms if term.support != (0, 0)) or (Constant(0.0),))

    return Sum(
        (
            Mixture.from_weighted_parts((weight, add_terms(terms)) for weight, terms in scenarios),
            *rest,
        )
    )
