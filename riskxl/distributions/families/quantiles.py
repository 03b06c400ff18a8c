"""A smooth distribution through stated quantiles.

The transformed value (its log, or its logit for a probability) is a monotone C1 function of the
normal score: a rational quadratic spline (the Gregory-Delbourgo form), which has a closed-form
inverse, extrapolated linearly. Quantiles of a lognormal therefore give that lognormal.
"""

from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from math import inf, pi, sqrt
from typing import Any, ClassVar

import numpy as np
from scipy.special import expit, logit, ndtr, ndtri

from riskxl.distributions.affine import apply_affine, apply_scale
from riskxl.distributions.base import Distribution
from riskxl.distributions.continuous import Continuous
from riskxl.distributions.domains import OPEN_PROBABILITY, POSITIVE, Domain
from riskxl.errors import InputError, format_number
from riskxl.numerics.discrete_measure import Array, Reals

_MAX_QUANTILE_COUNT = 100  # Tuned.
_MIN_SLOPE, _MAX_SLOPE = 1e-9, 15  # Derived: the domain of a lognormal's sigma.
_MAX_SCORE = 9.0  # Derived: the normal mass beyond this is below rounding error.
# Tuned. Panels shrink towards each knot, where unequal slopes concentrate the curvature.
_HALVINGS = 0.5 ** np.arange(1, 10)
_PANEL_FRACTIONS = np.unique([0, *_HALVINGS, *(1 - _HALVINGS), 1])


@dataclass(frozen=True, eq=False)
class _MonotoneSpline:
    """An increasing function through the knots (x, y), linear outside them."""

    x: Array
    y: Array

    @cached_property
    def secants(self) -> Array:
        return np.diff(self.y) / np.diff(self.x)

    @cached_property
    def _knot_slopes(self) -> Array:
        """The harmonic mean of the adjacent secants."""
        padded = np.pad(self.secants, 1, mode="edge")
        return 2 / (1 / padded[:-1] + 1 / padded[1:])

    def _locate_segments(self, knots: Array, points: Reals) -> tuple[Any, ...]:
        """Each point's segment index, its fraction of that segment, and the segment's secant,
        left slope and right slope."""
        index = np.clip(knots.searchsorted(points) - 1, 0, len(knots) - 2)
        fraction = np.clip((points - knots[index]) / np.diff(knots)[index], 0, 1)
        slopes = self._knot_slopes
        return index, fraction, self.secants[index], slopes[index], slopes[index + 1]

    def evaluate(self, x: Reals) -> Array:
        index, t, secant, left, right = self._locate_segments(self.x, x)
        denominator = secant + (left + right - 2 * secant) * t * (1 - t)
        rise = (secant * t**2 + left * t * (1 - t)) / denominator
        outside = x - np.clip(x, self.x[0], self.x[-1])
        return self.y[index] + np.diff(self.y)[index] * rise + secant * outside

    def differentiate(self, x: Reals) -> Array:
        _, t, secant, left, right = self._locate_segments(self.x, x)
        denominator = secant + (left + right - 2 * secant) * t * (1 - t)
        numerator = right * t**2 + 2 * secant * t * (1 - t) + left * (1 - t) ** 2
        return numerator * (secant / denominator) ** 2

    def invert(self, y: Reals) -> Array:
        index, rise, secant, left, right = self._locate_segments(self.y, y)
        # The odds t / (1 - t) solve a quadratic; each branch is its root without cancellation.
        linear = left * (1 - rise) - right * rise
        root = np.abs(linear) + np.sqrt(linear**2 + 4 * secant**2 * rise * (1 - rise))
        t = np.where(
            linear > 0,
            2 * secant * rise / (2 * secant * rise + root),
            root / (root + 2 * secant * (1 - rise)),
        )
        outside = y - np.clip(y, self.y[0], self.y[-1])
        return self.x[index] + np.diff(self.x)[index] * t + outside / secant


@dataclass(frozen=True)
class Quantiles(Continuous):
    """A positive amount or rate with P(X <= values[i]) = probabilities[i].

    f(x) = phi(z) / (x g'(z)), for x > 0, where g is the spline and g(z) = log(x).

    Parameters
    ----------
    probabilities : tuple of float
        From 2 to 100 distinct probabilities, above 0 and below 1.
    values : tuple of float
        Above 0, and increasing with the probability.
    """

    probabilities: tuple[float, ...]
    values: tuple[float, ...]

    family = "quantiles"
    _value_domain: ClassVar = Domain(
        POSITIVE.low, POSITIVE.high, "Give a value above 0, or use a pert that starts at 0."
    )
    _transform: ClassVar[np.ufunc] = np.log
    _inverse_transform: ClassVar[np.ufunc] = np.exp

    def __post_init__(self) -> None:
        count = len(self.values)
        if len(self.probabilities) != count or not 2 <= count <= _MAX_QUANTILE_COUNT:
            raise InputError(
                f"{self.family} takes 2 to {_MAX_QUANTILE_COUNT} pairs of a probability and a "
                "value.",
                f"Write {self.family}(5%, low, 50%, median, 95%, high).",
            )
        pairs = sorted(
            (
                OPEN_PROBABILITY.check("A quantile's probability", p),
                self._value_domain.check(_format_percentile(p), value),
            )
            for p, value in zip(self.probabilities, self.values, strict=True)
        )
        for lower, upper in pairwise(pairs):
            self._validate_segment(*lower, *upper)
        self.__dict__["probabilities"], self.__dict__["values"] = zip(*pairs, strict=True)

    def _validate_segment(self, p1: float, x1: float, p2: float, x2: float) -> None:
        lower, upper = (
            f"{_format_percentile(p)} ({format_number(x)})" for p, x in ((p1, x1), (p2, x2))
        )
        if ndtri(p1) == ndtri(p2):
            raise InputError(f"{lower} and {upper} are the same percentile.", "Give it once.")
        slope = (self._transform(x2) - self._transform(x1)) / (ndtri(p2) - ndtri(p1))
        if slope < _MIN_SLOPE:
            raise InputError(
                f"{upper} is not above {lower}.", "Give each higher percentile a higher value."
            )
        if slope > _MAX_SLOPE:
            raise InputError(
                f"{upper} is too far above {lower} for percentiles this close.",
                "Check both values, or use a mixture for two separate outcomes.",
            )

    @classmethod
    def from_arguments(cls, *arguments: Any) -> Distribution:
        if any(argument.support[0] != argument.support[1] for argument in arguments):
            raise InputError(f"{cls.family} takes numbers only.", "Replace each range by a number.")
        numbers = tuple(argument.mean for argument in arguments)
        return cls(numbers[::2], numbers[1::2])

    @property
    def arguments(self) -> tuple[tuple[str, float | Distribution], ...]:
        pairs = zip(self.probabilities, self.values, strict=True)
        return tuple(("", number) for pair in pairs for number in pair)

    @cached_property
    def _spline(self) -> _MonotoneSpline:
        return _MonotoneSpline(ndtri(self.probabilities), self._transform(self.values))

    def _differentiate_transform(self, x: Array) -> Array:
        return 1 / x

    def _convert_to_value(self, scores: Reals) -> Array:
        return self._inverse_transform(self._spline.evaluate(scores))

    def _convert_to_score(self, x: Array) -> Array:
        return self._spline.invert(self._transform(x))

    @cached_property
    def support(self) -> tuple[float, float]:
        return 0.0, float(self._inverse_transform(inf))

    @cached_property
    def _panel_scores(self) -> Array:
        knots = self._spline.x
        inner = knots[:-1, None] + np.diff(knots)[:, None] * _PANEL_FRACTIONS[:-1]
        return np.append(inner, knots[-1])

    @cached_property
    def panel_edges(self) -> Array:
        return np.union1d(super().panel_edges, self._convert_to_value(self._panel_scores))

    @cached_property
    def _moment_rule(self) -> tuple[Array, Array]:
        """Values and the square roots of their weights, which would underflow. The rule is in
        the score, and extends past 2 x slope, where the variance's integrand peaks."""
        upper = _MAX_SCORE + 2 * self._spline.secants[-1]
        edges = np.union1d(np.arange(-_MAX_SCORE, upper, 0.5), self._panel_scores)
        nodes, weights = np.polynomial.legendre.leggauss(16)
        half_widths = np.diff(edges)[:, None] / 2
        scores = edges[:-1, None] + half_widths * (nodes + 1)
        roots = np.sqrt(half_widths * weights / sqrt(2 * pi)) * np.exp(-(scores**2) / 4)
        return self._convert_to_value(scores), roots

    @cached_property
    def mean(self) -> float:
        values, roots = self._moment_rule
        return float((values * roots * roots).sum())

    @cached_property
    def variance(self) -> float:
        values, roots = self._moment_rule
        return float((((values - self.mean) * roots) ** 2).sum())

    def _sf(self, x: Array) -> Array:
        return ndtr(-self._convert_to_score(x))

    def _cdf(self, x: Array) -> Array:
        return ndtr(self._convert_to_score(x))

    def _pdf(self, x: Array) -> Array:
        scores = self._convert_to_score(x)
        jacobian = self._differentiate_transform(x) / self._spline.differentiate(scores)
        return np.exp(-(scores**2) / 2) / sqrt(2 * pi) * jacobian

    def isf(self, tail: Reals) -> Array:
        return self._convert_to_value(-ndtri(tail))

    def ppf(self, p: Reals) -> Array:
        return self._convert_to_value(ndtri(p))

    def sample(self, rng: np.random.Generator, size: int) -> Array:
        return self._convert_to_value(rng.standard_normal(size))


@dataclass(frozen=True)
class ProbabilityQuantiles(Quantiles):
    """A probability with P(X <= values[i]) = probabilities[i].

    f(x) = phi(z) / (x (1 - x) g'(z)), for 0 < x < 1, where g is the spline and g(z) = logit(x).

    Parameters
    ----------
    probabilities, values : tuple of float
        As for `Quantiles`, with `values` below 1.
    """

    family = "probability_quantiles"
    _value_domain: ClassVar = Domain(1e-12, 1 - 1e-12, "Give a probability above 0 and below 1.")
    _transform: ClassVar[np.ufunc] = logit
    _inverse_transform: ClassVar[np.ufunc] = expit

    def _differentiate_transform(self, x: Array) -> Array:
        return 1 / (x * (1 - x))


def _format_percentile(probability: float) -> str:
    return f"P{100 * probability:.10g}"


@apply_scale.register(Quantiles)
def _apply_scale_to_quantiles(distribution: Quantiles, factor: float) -> Distribution:
    return Quantiles(
        distribution.probabilities, tuple(factor * value for value in distribution.values)
    )


@apply_scale.register(ProbabilityQuantiles)
def _apply_scale_to_probability_quantiles(
    distribution: ProbabilityQuantiles, factor: float
) -> Distribution:
    return apply_affine(distribution, factor, 0.0)
