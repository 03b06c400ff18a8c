"""A distribution with a cap, a floor or truncation bounds: `min`, `max` and `truncate`."""

from dataclasses import dataclass
from functools import cached_property
from math import inf
from typing import Any

import numpy as np

from riskxl.distributions.affine import apply_scale, scale_distribution
from riskxl.distributions.base import Distribution
from riskxl.distributions.delegating import DelegatingDistribution
from riskxl.distributions.derived.mixture import assemble_distribution
from riskxl.distributions.domains import ANY, Domain, require_order
from riskxl.distributions.truncation import truncate
from riskxl.errors import InputError, format_number
from riskxl.numerics.discrete_measure import Array, DiscreteMeasure

_ROUNDING = 1e-13  # Derived: the relative tolerance of `DiscreteMeasure.sf` for a tie.
# Tuned: the least interval probability that leaves four digits after conditioning.
_MIN_EXACT_MASS, _MIN_INVERTED_MASS = 1e-6, 1e-3


def censor(distribution: Distribution, low: float, high: float) -> Distribution:
    """The distribution of X clipped to [`low`, `high`], with an atom at each bound."""
    if low <= distribution.support[0] and distribution.support[1] <= high:
        return distribution
    atoms = distribution.atoms
    values, weights = [atoms.values.clip(low, high)], [atoms.weights]
    interior = []
    for weight, component in distribution.continuous_components:
        if (probability := component.compute_interval_probability(low, high)) > 1e-15:
            interior.append((weight * probability, truncate(component, low, high)))
        if low > -inf:
            values.append(np.array([low]))
            weights.append(weight * component.cdf([low]))
        if high < inf:
            values.append(np.array([high]))
            weights.append(weight * component.sf([high]))
    clipped = DiscreteMeasure(np.concatenate(values), np.concatenate(weights))
    return assemble_distribution(clipped.merge_ties(), interior)


@dataclass(frozen=True)
class _Censored(DelegatingDistribution):
    dist: Distribution
    amount: float

    @classmethod
    def from_arguments(cls, *arguments: Any, **named: Any) -> Distribution:
        """From a distribution and a constant, in either order."""
        dist, amount = sorted(arguments, key=lambda each: each.support[0] == each.support[1])
        if amount.support[0] != amount.support[1]:
            raise InputError(
                f"{cls.family} has two uncertain arguments.",
                f"Make one a fixed number, as in {cls.family}(50k to 2M, 1M).",
            )
        return cls(dist, amount.mean)

    @property
    def arguments(self) -> tuple[tuple[str, float | Distribution], ...]:
        return ("dist", self.dist), ("amount", self.amount)

    @property
    def is_count(self) -> bool:
        return self.dist.is_count and self.amount.is_integer()

    @property
    def variates_per_sample(self) -> float:
        return self.dist.variates_per_sample


@dataclass(frozen=True)
class Capped(_Censored):
    """min(X, `amount`)."""

    family = "min"
    domains = {"amount": Domain(0, ANY.high, "Give a cap of 0 or more.")}

    @cached_property
    def delegate(self) -> Distribution:
        return censor(self.dist, -inf, self.amount)

    @cached_property
    def support(self) -> tuple[float, float]:
        low, high = self.dist.support
        return min(low, self.amount), min(high, self.amount)

    def sample(self, rng: np.random.Generator, size: int) -> Array:
        return np.minimum(self.dist.sample(rng, size), self.amount)


@dataclass(frozen=True)
class Floored(_Censored):
    """max(X, `amount`)."""

    family = "max"
    domains = {"amount": ANY}

    @cached_property
    def delegate(self) -> Distribution:
        return censor(self.dist, self.amount, inf)

    @cached_property
    def support(self) -> tuple[float, float]:
        low, high = self.dist.support
        return max(low, self.amount), max(high, self.amount)

    def sample(self, rng: np.random.Generator, size: int) -> Array:
        return np.maximum(self.dist.sample(rng, size), self.amount)


@dataclass(frozen=True)
class Between(DelegatingDistribution):
    """X conditional on `low` <= X <= `high`."""

    dist: Distribution
    low: float
    high: float

    family = "truncate"
    domains = {"low": ANY, "high": ANY}

    def __post_init__(self) -> None:
        super().__post_init__()
        require_order("truncate low", self.low, "high", self.high)
        mass = float(self.dist.sf(self._exclusive_low) - self.dist.sf(self.high))
        if mass < (_MIN_EXACT_MASS if self.dist.has_closed_form else _MIN_INVERTED_MASS):
            raise InputError(
                f"truncate has a probability of only {max(mass, 0):.2g} between low "
                f"({format_number(self.low)}) and high ({format_number(self.high)}).",
                "Widen the bounds, or check their units.",
            )

    @cached_property
    def _exclusive_low(self) -> float:
        """`low`, or a value just below it if it is an atom."""
        below = self.low - max(10 * _ROUNDING * abs(self.low), 1e-300)
        return below if self.dist.atoms.sf(below) > self.dist.atoms.sf(self.low) else self.low

    @property
    def arguments(self) -> tuple[tuple[str, float | Distribution], ...]:
        return ("dist", self.dist), ("low", self.low), ("high", self.high)

    @property
    def is_count(self) -> bool:
        return self.dist.is_count

    @cached_property
    def delegate(self) -> Distribution:
        values = self.dist.atoms.values
        high = self.high + _ROUNDING * abs(self.high)
        has_tie = np.any((self.high < values) & (values <= high))
        return truncate(self.dist, self._exclusive_low, high if has_tie else self.high)


@apply_scale.register(_Censored)
def _apply_scale_to_censored(distribution: _Censored, factor: float) -> Distribution:
    scaled = scale_distribution(distribution.dist, factor)
    return type(distribution)(scaled, distribution.amount * factor)


@apply_scale.register(Between)
def _apply_scale_to_between(distribution: Between, factor: float) -> Distribution:
    low, high = np.clip([distribution.low * factor, distribution.high * factor], ANY.low, ANY.high)
    return Between(scale_distribution(distribution.dist, factor), low, high)
