"""The product of independent amounts or probabilities."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property, partial, reduce
from math import exp, hypot, inf, log, prod, sqrt
from typing import Any

import numpy as np

from riskxl.distributions.affine import apply_scale, scale_distribution, shift_distribution
from riskxl.distributions.base import Distribution
from riskxl.distributions.continuous import TINY, Continuous
from riskxl.distributions.counting import combines_to_count
from riskxl.distributions.delegating import DelegatingDistribution
from riskxl.distributions.derived.mixture import assemble_distribution
from riskxl.distributions.derived.tabulated import Tabulated
from riskxl.distributions.discrete import Constant
from riskxl.distributions.families.lognormal import Lognormal
from riskxl.distributions.gauss_rule import build_gauss_rule
from riskxl.distributions.truncation import truncate
from riskxl.distributions.validation import require_amount
from riskxl.errors import AccuracyError, InputError, error_context
from riskxl.numerics.batching import Task, wrap_result
from riskxl.numerics.cache import memoize
from riskxl.numerics.discrete_measure import MAX_ATOMS, Array, DiscreteMeasure, Reals
from riskxl.numerics.roots import find_root

_MAX_COMPONENTS = 4000  # Tuned: bounds the mixture that a product expands to.
_MIN_DIRECT_TAIL = 1e-5  # Tuned: further out, a quantile is read from the tabulated product.
_MAX_UNREDUCED_NODES = 300  # Tuned: up to here, Lanczos iteration costs more than it saves.


def multiply_factors(factors: Iterable[float]) -> float:
    """The product of `factors`, with 0 x infinity defined as 0."""
    factors = list(factors)
    return prod(factors) if all(factors) else 0.0


def clip_distribution(distribution: Distribution, high: float = inf) -> Distribution:
    """Truncate the negligible mass that `distribution` has below 0 or above `high`."""
    minimum, maximum = distribution.support
    if minimum >= 0 and maximum <= high:
        return distribution
    return shift_distribution(truncate(distribution, -TINY, high), TINY if minimum < 0 else 0)


@dataclass(frozen=True)
class Product(DelegatingDistribution):
    """The product of independent variables, with P(XY > x) = E[P(Y > x / X)].

    Parameters
    ----------
    parts : tuple of Distribution
        At least one non-negative factor.
    """

    parts: tuple[Distribution, ...]

    family = "product"

    def __post_init__(self) -> None:
        if not self.parts:
            raise InputError(
                "A product has nothing to multiply.", "Give it at least one distribution."
            )
        for number, part in enumerate(self.parts, 1):
            if part.support[0] < 0:
                with error_context(f"Factor {number} of the product"):
                    require_amount(part)

    @classmethod
    def from_factors(cls, *parts: Distribution) -> Distribution:
        """The product of `parts`, with constant factors applied as a scale."""
        scale = prod(part.mean for part in parts if part.support[0] == part.support[1])
        varying = tuple(part for part in parts if part.support[0] != part.support[1])
        if not varying:
            return Constant(scale)
        return scale_distribution(cls(varying) if len(varying) > 1 else varying[0], scale)

    @classmethod
    def from_arguments(cls, *arguments: Any) -> Distribution:
        return cls(arguments)

    @property
    def arguments(self) -> tuple[tuple[str, float | Distribution], ...]:
        return tuple(("", part) for part in self.parts)

    @cached_property
    def delegate(self) -> Distribution:
        return reduce(_multiply_distributions, map(clip_distribution, self.parts))

    @cached_property
    def support(self) -> tuple[float, float]:
        lows, highs = zip(*(part.support for part in self.parts), strict=True)
        return multiply_factors(max(low, 0.0) for low in lows), multiply_factors(highs)

    @cached_property
    def mean(self) -> float:
        return multiply_factors(part.mean for part in self.parts)

    @cached_property
    def variance(self) -> float:
        mean, variance = 1.0, 0.0
        for part in self.parts:
            variance = multiply_factors(
                [variance, _compute_second_moment(part)]
            ) + multiply_factors([mean, mean, part.variance])
            mean = multiply_factors([mean, part.mean])
        return variance

    @property
    def is_count(self) -> bool:
        return combines_to_count(self.parts)

    @property
    def variates_per_sample(self) -> float:
        return sum(part.variates_per_sample for part in self.parts)

    def _solve_quantile(self, p: float) -> Task[float]:
        """For two densities, the root of one integral, which is quicker than tabulating it."""
        if len(self.parts) == 2 and min(p, 1 - p) >= _MIN_DIRECT_TAIL:
            left, right = (_get_sole_density(clip_distribution(part)) for part in self.parts)
            if left and right and (amount := _find_product_quantile(left, right, p)):
                return wrap_result(amount)
        return super()._solve_quantile(p)

    def estimate_upper_quantile(self, tail: float) -> float:
        """A lognormal approximation; for `tail` below 1e-6, the product of the quantiles."""
        quantiles = [part.estimate_upper_quantile(tail) for part in self.parts]
        if tail < 1e-6 or not 0 < self.mean < inf or min(quantiles) <= 0:
            return multiply_factors(quantiles)
        ratios = [
            max(quantile / part.mean, 1)
            for quantile, part in zip(quantiles, self.parts, strict=True)
        ]
        return min(multiply_factors(quantiles), self.mean * exp(min(hypot(*map(log, ratios)), 700)))

    def sample(self, rng: np.random.Generator, size: int) -> Array:
        return reduce(
            np.multiply, (clip_distribution(part).sample(rng, size) for part in self.parts)
        )


def _compute_second_moment(distribution: Distribution) -> float:
    return distribution.variance + distribution.mean * distribution.mean


def _get_sole_density(distribution: Distribution) -> Continuous | None:
    while isinstance(distribution, DelegatingDistribution):
        distribution = distribution.delegate
    return distribution if isinstance(distribution, Continuous) else None


def _integrate_product_sf(
    left: Continuous, right: Continuous, amounts: Reals, breakpoints: Array
) -> Array:
    """P(`left` x `right` > amount) = E[P(`right` > amount / `left`)]."""
    rule = left.build_quadrature(breakpoints[breakpoints < left.panel_edges[-1]])
    with np.errstate(over="ignore"):
        return right.sf(np.divide.outer(amounts, np.maximum(rule.values, TINY))) @ rule.weights


@memoize
def _find_product_quantile(left: Continuous, right: Continuous, p: float) -> float | None:
    """The quantile of `left` x `right`; None if it has a closed form, or is near underflow."""
    # P(XY <= xy) >= P(X <= x) P(Y <= y), and likewise above, which brackets the root.
    low, high = (left.quantile(q) * right.quantile(q) for q in (1 - sqrt(1 - p), sqrt(p)))
    if isinstance(left, Lognormal) and isinstance(right, Lognormal):
        return None
    if not 1e-100 < low < high < 1e100:
        return None
    edges = right.panel_edges[right.panel_edges > 0]

    def compute_residual(log_amount: float) -> float:
        with np.errstate(over="ignore"):
            breakpoints = exp(log_amount) / edges
        return float(_integrate_product_sf(left, right, exp(log_amount), breakpoints)) - (1 - p)

    return exp(find_root(compute_residual, log(low), log(high), 1e-11))


def _multiply_distributions(left: Distribution, right: Distribution) -> Distribution:
    """Multiply each atom and continuous component of `left` by each of `right`."""
    for fixed, other in ((left, right), (right, left)):
        if fixed.support[0] == fixed.support[1]:
            return scale_distribution(other, fixed.mean)
    left_atoms, right_atoms = left.atoms, right.atoms
    count = len(left_atoms) * len(right.continuous_components) + len(right_atoms) * len(
        left.continuous_components
    )
    if count > _MAX_COMPONENTS or len(left_atoms) * len(right_atoms) > MAX_ATOMS:
        raise AccuracyError(
            f"This product has too many separate values ({len(left_atoms):,} x "
            f"{len(right_atoms):,} atoms).",
            "Give a rate, not a count.",
        )
    components = [
        (v * w, _multiply_continuous(a, b))
        for v, a in left.continuous_components
        for w, b in right.continuous_components
    ]
    for atoms, other in ((left_atoms, right), (right_atoms, left)):
        for value, mass in zip(atoms.values.tolist(), atoms.weights.tolist(), strict=True):
            components += [
                (mass * weight, scale_distribution(component, value))
                for weight, component in other.continuous_components
            ]
    return assemble_distribution(left_atoms.combine_pairwise(right_atoms, np.multiply), components)


@memoize
def _multiply_continuous(left: Continuous, right: Continuous) -> Distribution:
    if isinstance(left, Lognormal) and isinstance(right, Lognormal):
        return Lognormal(left.mu + right.mu, hypot(left.sigma, right.sigma))
    if isinstance(left, Lognormal):
        left, right = right, left
    edges = right.panel_edges[right.panel_edges > 0]

    integrate_sf = partial(_integrate_product_sf, left, right)

    def compute_sf(amounts: Array) -> Array:
        if isinstance(right, Lognormal) and right.sigma > 0.2:  # Smooth: one rule serves all.
            return integrate_sf(
                amounts, left.panel_edges[-1] * np.exp(-np.arange(0, 45, 4 * right.sigma))
            )
        with np.errstate(over="ignore"):
            return np.array([integrate_sf(amount, amount / edges) for amount in amounts])

    low, high = (
        left.panel_edges[0] * right.panel_edges[0],
        min(left.panel_edges[-1] * right.panel_edges[-1], 1e250),
    )
    first_width = left.quantile(1e-3) * right.quantile(1e-3) - low
    moments = left.mean * right.mean, _compute_second_moment(left) * _compute_second_moment(right)
    return Tabulated.from_survival(compute_sf, low, high, first_width, 1e-10, moments)


def build_mixing_rule(distribution: Distribution, count: int) -> DiscreteMeasure:
    """A rule as exact as the Gauss rule of `count` nodes. A product's may have more nodes."""
    if not isinstance(distribution, Product):
        return build_gauss_rule(distribution, count)
    rule = _multiply_gauss_rules(distribution, count)
    if len(rule) > _MAX_UNREDUCED_NODES:
        return rule.reduce_to_gauss_rule(count)
    return rule.select(rule.values.argsort())


def _multiply_gauss_rules(distribution: Product, count: int) -> DiscreteMeasure:
    rules = (build_gauss_rule(clip_distribution(part), count) for part in distribution.parts)
    return reduce(
        lambda left, right: left.reduce_to_gauss_rule(count).combine_pairwise(right, np.multiply),
        rules,
    )


@build_gauss_rule.register(Product)
def _build_product_gauss_rule(distribution: Product, count: int) -> DiscreteMeasure:
    return _multiply_gauss_rules(distribution, count).reduce_to_gauss_rule(count)


@apply_scale.register(Product)
def _apply_scale_to_product(distribution: Product, factor: float) -> Distribution:
    # A count or a probability would lose its family, so another factor takes the scale if it can.
    parts = list(distribution.parts)
    lows, highs = zip(*(part.support for part in parts), strict=True)
    index = min(range(len(parts)), key=lambda i: (parts[i].is_count, lows[i] < highs[i] <= 1))
    parts[index] = scale_distribution(parts[index], factor)
    return Product(tuple(parts))
