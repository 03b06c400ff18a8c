"""The posterior of a shared event's occurrence and of its rows' hit probabilities.

A count of losses makes the occurrence and an uncertain vulnerability dependent, but the portfolio
needs them apart. They are replaced by independent distributions that keep the posterior mean and
variance of every row's rate of loss events and, as nearly as they can, the rates' covariance.
"""

from collections.abc import Collection, Hashable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import permutations
from math import fsum, inf, sqrt
from typing import NamedTuple

import numpy as np

from riskxl.distributions import Beta, Constant, Distribution, Mixture, apply_affine
from riskxl.errors import AccuracyError
from riskxl.inference.joint import JointPosterior
from riskxl.numerics.discrete_measure import Array
from riskxl.register.model import Factor

# Tuned: the relative error allowed in the variance of a row's yearly count of loss events.
_MAX_VARIANCE_ERROR = 0.1
_MIN_RELATIVE_VARIANCE = 1e-7  # Tuned: above the error of a quadrature.


class Case(NamedTuple):
    """One choice of expert for every row: the index of its variant, for each."""

    weight: float
    variants: tuple[int, ...]
    joint: JointPosterior


def compute_moment(cases: Sequence[Case], keys: Collection[Hashable], power: int = 1) -> float:
    """Not normalised by the total weight of `cases`."""
    return fsum(case.weight * case.joint.compute_mean(keys, power) for case in cases)


def _mix_cases(cases: Sequence[Case], keys: Collection[Hashable]) -> Distribution:
    return Mixture.from_weighted_parts((c.weight, c.joint.build_product(keys)) for c in cases)


@dataclass(frozen=True, eq=False)
class SharedPosterior:
    """`cases` have weights that sum to 1.

    The occurrence is the product of the unknowns `occurrence_keys`, the first of which is its
    factor. Each row's hit probability is the product of its `hit_keys`.
    """

    cases: tuple[Case, ...]
    occurrence_keys: tuple[Hashable, ...]
    hit_keys: tuple[tuple[Hashable, ...], ...]
    _occurrences: dict[tuple[Hashable, ...], Distribution] = field(default_factory=dict)

    def build_occurrence(self, keys: tuple[Hashable, ...]) -> Distribution:
        """The product of `keys`, narrowed to the relative spread that the rows' rates share."""
        if keys not in self._occurrences:
            marginal = _mix_cases(self.cases, keys)
            own = self._compute_spread(keys)
            least = min(self._compute_spread((*keys, *hits)) or own for hits in self.hit_keys)
            # A row with a fixed hit probability has no other source of variance.
            if all(self._compute_spread(h) > 1 + _MIN_RELATIVE_VARIANCE for h in self.hit_keys):
                least = min(least, self._compute_cross_spread(keys))
            if own - 1 > _MIN_RELATIVE_VARIANCE and least < own * (1 - _MIN_RELATIVE_VARIANCE):
                scale = sqrt(max(least - 1, _MIN_RELATIVE_VARIANCE) / (own - 1))
                marginal = apply_affine(marginal, scale, (1 - scale) * marginal.mean)
            self._occurrences[keys] = marginal
        return self._occurrences[keys]

    def _compute_cross_spread(self, keys: Collection[Hashable]) -> float:
        """Over pairs of rows, the mean product of their rates over the product of their means."""
        rates = [(*keys, *hits) for hits in self.hit_keys]
        total_square = fsum(
            case.weight * case.joint.compute_sum_square(rates) for case in self.cases
        )
        products = total_square - fsum(compute_moment(self.cases, each, 2) for each in rates)
        means = [compute_moment(self.cases, each) for each in rates]
        independent = fsum(first * second for first, second in permutations(means, 2))
        return products / independent if independent else inf

    def _compute_spread(self, keys: Collection[Hashable]) -> float:
        """The mean square over the squared mean; 0 if the mean is."""
        mean = compute_moment(self.cases, keys)
        return compute_moment(self.cases, keys, 2) / mean**2 if mean else 0.0


@dataclass(frozen=True, eq=False)
class SharedRow:
    """One model's view of `shared`. `names` maps its own keys to those of the shared unknowns."""

    shared: SharedPosterior
    cases: tuple[Case, ...]  # Those in which this model's variant holds.
    names: Mapping[Hashable, Hashable]
    factor: Factor

    @property
    def keys(self) -> Collection[Hashable]:
        return self.names.keys()

    @cached_property
    def weight(self) -> float:
        """The variant's share of the occurrences, by which means over experts are exact."""
        total = compute_moment(self.shared.cases, [self.factor])
        if not total:
            return fsum(case.weight for case in self.cases)
        return compute_moment(self.cases, [self.factor]) / total

    def build_product(self, keys: Collection[Hashable]) -> Distribution:
        return _mix_cases(self.cases, [self.names[key] for key in keys])

    def build_estimates(self, active: Collection[Hashable]) -> Mapping[Factor, Distribution | None]:
        names = [
            name for key, name in self.names.items() if isinstance(key, Factor) or key in active
        ]
        common = tuple(key for key in self.shared.occurrence_keys if key in names)
        hits = [name for name in names if name not in common]
        occurrence = self.shared.build_occurrence(common)
        if not (hits and occurrence.mean):
            return {self.factor: occurrence}
        return {
            self.factor: occurrence,
            Factor.VULNERABILITY: self._build_hit(occurrence, common, hits),
        }

    def _build_hit(
        self, occurrence: Distribution, common: Sequence[Hashable], hits: Sequence[Hashable]
    ) -> Distribution:
        marginal = _mix_cases(self.cases, hits)
        if marginal.support[0] == marginal.support[1]:
            return marginal
        rate, square = self._compute_moments([*common, *hits])
        mean = min(rate / occurrence.mean, 1.0)
        variance = square / (occurrence.variance + occurrence.mean**2) - mean**2
        variance = min(variance, 0.99 * mean * (1 - mean))
        if variance <= _MIN_RELATIVE_VARIANCE * mean**2:
            return Constant(mean)
        scale = sqrt(variance / marginal.variance)
        matched = apply_affine(marginal, scale, mean - scale * marginal.mean)
        if matched.support[0] >= 0 and matched.support[1] <= 1:
            return matched
        strength = mean * (1 - mean) / variance - 1
        return Beta(mean * strength, (1 - mean) * strength)

    def _compute_moments(self, names: Collection[Hashable]) -> list[float]:
        """The mean and the mean square of the product of `names`."""
        return [compute_moment(self.cases, names, power) / self.weight for power in (1, 2)]

    def require_matched_variance(self) -> None:
        """Raise if the independent estimates misstate the variance of the yearly count."""
        parts = [each for each in self.build_estimates(self.names).values() if each]
        rate, square = self._compute_moments(self.names.values())
        matched = np.prod([each.variance + each.mean**2 for each in parts])
        if abs(matched - square) * self.weight > _MAX_VARIANCE_ERROR * (rate + square - rate**2):
            raise AccuracyError(
                "the counts tie the shared event's frequency to one row's uncertain vulnerability "
                "too closely to keep them apart.",
                "Give that Vulnerability as one number, or a narrower range.",
            )

    def sample(self, rng: np.random.Generator, size: int) -> Mapping[Hashable, Array]:
        weights = np.array([case.weight for case in self.cases])
        counts = rng.multinomial(size, weights / weights.sum()).tolist()
        draws = [case.joint.sample(rng, n) for case, n in zip(self.cases, counts, strict=True)]
        order = rng.permutation(size)
        return {
            key: np.concatenate([each[name] for each in draws])[order]
            for key, name in self.names.items()
        }
