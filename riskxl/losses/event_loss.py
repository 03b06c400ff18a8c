"""The loss of one row of a register in one occurrence of an event."""

from dataclasses import dataclass, replace
from functools import cached_property
from math import fsum, inf, prod

import numpy as np

from riskxl.distributions import Constant, Distribution, Mixture, Product, Sum, scale_distribution
from riskxl.distributions.derived.product import clip_distribution, multiply_factors
from riskxl.numerics.discrete_measure import Array

ZERO, ONE = Constant(0.0), Constant(1.0)


def is_constant(distribution: Distribution) -> bool:
    return distribution.support[0] == distribution.support[1]


@dataclass(frozen=True)
class EventLoss:
    """One model of a row's loss in an occurrence, with the factors of `AnnualLoss`.

    `loss` and `secondary_loss` are drawn for each event. The other factors, and which of a row's
    models holds (by `weight`), are drawn once for all events.
    """

    loss: Distribution
    vulnerability: Distribution = ONE
    secondary_chance: Distribution = ZERO
    secondary_loss: Distribution = ZERO
    loss_multiplier: Distribution = ONE
    secondary_multiplier: Distribution = ONE
    weight: float = 1.0

    def __post_init__(self) -> None:
        for name in ("loss", "secondary_loss"):
            self.__dict__[name] = clip_distribution(self.__dict__[name])
        for name in ("vulnerability", "secondary_chance"):
            self.__dict__[name] = clip_distribution(self.__dict__[name], 1)

    @property
    def has_secondary(self) -> bool:
        return bool(self.secondary_chance.mean)

    @property
    def has_uncertain_multiplier(self) -> bool:
        return not (is_constant(self.loss_multiplier) and is_constant(self.secondary_multiplier))

    @property
    def _primary_factors(self) -> tuple[Distribution, ...]:
        return self.vulnerability, self.loss_multiplier, self.loss

    @property
    def _secondary_factors(self) -> tuple[Distribution, ...]:
        probability, multiplier = self.secondary_chance, self.secondary_multiplier
        return self.vulnerability, probability, multiplier, self.secondary_loss

    @cached_property
    def mean(self) -> float:
        terms = self._primary_factors, self._secondary_factors
        return fsum(multiply_factors(factor.mean for factor in factors) for factors in terms)

    def compute_product_moments(self) -> tuple[float, float]:
        """E[X^2] of one occurrence's loss X, and E[XY] with the loss Y of another occurrence."""
        v, m, loss = self._primary_factors
        _, q, m2, secondary = self._secondary_factors
        if inf in (loss.variance, secondary.variance):
            return inf, 0.0

        def compute_second_moment(*factors: Distribution) -> float:
            return prod(factor.variance + factor.mean**2 for factor in factors)

        cross = 2 * prod(factor.mean for factor in (m, loss, q, m2, secondary))
        within = (
            compute_second_moment(m, loss) + cross + q.mean * compute_second_moment(m2, secondary)
        )
        between = (
            compute_second_moment(m) * loss.mean**2
            + cross
            + compute_second_moment(q, m2) * secondary.mean**2
        )
        return v.mean * within, compute_second_moment(v) * between

    @cached_property
    def marginal(self) -> Distribution:
        """The loss in a single occurrence."""
        hit = Product.from_factors(self.loss_multiplier, self.loss)
        if self.has_secondary:
            secondary = Product.from_factors(self.secondary_multiplier, self.secondary_loss)
            hit = Sum((hit, _mix_with_zero(secondary, self.secondary_chance.mean)))
        return _mix_with_zero(hit, self.vulnerability.mean)

    def substitute_multipliers(self, primary: float, secondary: float) -> EventLoss:
        """This model, given the values of its two multipliers."""
        return replace(
            self,
            loss=scale_distribution(self.loss, primary),
            secondary_loss=scale_distribution(self.secondary_loss, secondary),
            loss_multiplier=ONE,
            secondary_multiplier=ONE,
        )

    def sample(self, rng: np.random.Generator, counts: np.ndarray) -> Array:
        """The loss in each of the occurrences of consecutive years that have these `counts`."""

        def draw_parameter(factor: Distribution) -> Array:
            return np.repeat(factor.sample(rng, len(counts)), counts)

        amounts = np.zeros(counts.sum())
        is_hit = np.ones(len(amounts), dtype=bool)
        for probability, multiplier, loss in (self._primary_factors, self._secondary_factors[1:]):
            if not probability.mean:
                break
            is_hit &= rng.random(len(amounts)) < draw_parameter(probability)
            amounts[is_hit] += draw_parameter(multiplier)[is_hit] * loss.sample(
                rng, int(is_hit.sum())
            )
        return amounts


type Row = tuple[EventLoss, ...]  # Alternative models, whose weights sum to 1.


def build_marginal_severity(rows: tuple[Row, ...]) -> Distribution:
    """The sum of the losses of `rows` in a single occurrence."""
    return add_losses(
        *(Mixture.from_weighted_parts((m.weight, m.marginal) for m in row) for row in rows)
    )


def add_losses(*losses: Distribution) -> Distribution:
    parts = tuple(loss for loss in losses if loss.support != (0, 0)) or (ZERO,)
    if all(map(is_constant, parts)):
        return Constant(fsum(part.mean for part in parts))
    return Sum(parts) if len(parts) > 1 else parts[0]


def _mix_with_zero(loss: Distribution, probability: float) -> Distribution:
    return Mixture.from_weighted_parts([(probability, loss), (1 - probability, ZERO)])
