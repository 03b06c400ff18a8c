"""Bounded three-point and two-point estimates: PERT, triangular and uniform."""

from dataclasses import dataclass
from functools import cached_property

from riskxl.distributions.affine import apply_scale
from riskxl.distributions.base import Distribution
from riskxl.distributions.continuous import Affine
from riskxl.distributions.delegating import DelegatingDistribution
from riskxl.distributions.derived.mixture import Mixture
from riskxl.distributions.discrete import Constant
from riskxl.distributions.domains import ANY, Domain, require_order
from riskxl.distributions.families.beta import Beta
from riskxl.distributions.mode import find_mode
from riskxl.errors import InputError, format_number


def _build_scaled_beta(a: float, b: float, low: float, high: float) -> Distribution:
    return Affine(Beta(a, b), high - low, low) if high > low else Constant(low)


def _require_mode_between(low: float, mode: float, high: float) -> None:
    require_order("min", low, "max", high)
    if not low <= mode <= high:
        raise InputError(
            f"The most likely value ({format_number(mode)}) is outside min ({format_number(low)}) "
            f"to max ({format_number(high)}).",
            "Give min, most likely and max in that order.",
        )


@dataclass(frozen=True)
class Pert(DelegatingDistribution):
    """The modified PERT distribution: a beta, scaled to the interval from `min` to `max`.

    f(x) is proportional to (x - min)^(a - 1) (max - x)^(b - 1), for min <= x <= max, where
    a = 1 + gamma (mode - min) / (max - min) and b = 1 + gamma (max - mode) / (max - min).

    Parameters
    ----------
    min, mode, max : float
        In non-decreasing order.
    gamma : float, default 4
        The weight of the mode, from 0 to 1e6.
    """

    min: float
    mode: float
    max: float
    gamma: float = 4.0

    family = "pert"
    domains = {
        "min": ANY,
        "mode": ANY,
        "max": ANY,
        "gamma": Domain(0, 1e6, "Give a weight from 0 to 1e6; 4 is usual."),
    }

    def __post_init__(self) -> None:
        super().__post_init__()
        _require_mode_between(self.min, self.mode, self.max)

    @cached_property
    def support(self) -> tuple[float, float]:
        return self.min, self.max

    @cached_property
    def delegate(self) -> Distribution:
        span = self.max - self.min or 1.0
        a = 1 + self.gamma * (self.mode - self.min) / span
        b = 1 + self.gamma * (self.max - self.mode) / span
        return _build_scaled_beta(a, b, self.min, self.max)


@dataclass(frozen=True)
class Triangular(DelegatingDistribution):
    """The triangular distribution.

    f(x) is linear from 0 at `min` to 2 / (max - min) at `mode`, and from there to 0 at `max`.

    Parameters
    ----------
    min, mode, max : float
        In non-decreasing order.
    """

    min: float
    mode: float
    max: float

    family = "triangular"
    domains = {"min": ANY, "mode": ANY, "max": ANY}

    def __post_init__(self) -> None:
        super().__post_init__()
        _require_mode_between(self.min, self.mode, self.max)

    @cached_property
    def delegate(self) -> Distribution:
        if self.min == self.max:
            return Constant(self.min)
        rising = self.mode - self.min, _build_scaled_beta(2, 1, self.min, self.mode)
        falling = self.max - self.mode, _build_scaled_beta(1, 2, self.mode, self.max)
        return Mixture.from_weighted_parts([rising, falling])


@dataclass(frozen=True)
class Uniform(DelegatingDistribution):
    """The continuous uniform distribution.

    f(x) = 1 / (max - min), for min <= x <= max.

    Parameters
    ----------
    min, max : float
        In non-decreasing order.
    """

    min: float
    max: float

    family = "uniform"
    domains = {"min": ANY, "max": ANY}

    def __post_init__(self) -> None:
        super().__post_init__()
        require_order("min", self.min, "max", self.max)

    @cached_property
    def delegate(self) -> Distribution:
        return _build_scaled_beta(1, 1, self.min, self.max)


@find_mode.register(Pert)
@find_mode.register(Triangular)
def _get_stated_mode(distribution: Pert | Triangular) -> float:
    return distribution.mode


@apply_scale.register(Pert)
def _apply_scale_to_pert(distribution: Pert, factor: float) -> Distribution:
    return Pert(
        distribution.min * factor,
        distribution.mode * factor,
        distribution.max * factor,
        distribution.gamma,
    )


@apply_scale.register(Triangular)
def _apply_scale_to_triangular(distribution: Triangular, factor: float) -> Distribution:
    return Triangular(
        distribution.min * factor, distribution.mode * factor, distribution.max * factor
    )


@apply_scale.register(Uniform)
def _apply_scale_to_uniform(distribution: Uniform, factor: float) -> Distribution:
    return Uniform(distribution.min * factor, distribution.max * factor)
