"""A risk's annual loss: the FAIR model, as a compound of frequency and severity."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

from riskxl.distributions import Constant, Distribution, Mixture, Sum
from riskxl.distributions.affine import apply_scale, scale_distribution
from riskxl.distributions.delegating import DelegatingDistribution
from riskxl.distributions.derived.product import clip_distribution, multiply_factors
from riskxl.distributions.validation import require_amount, require_probability
from riskxl.errors import InputError, error_context
from riskxl.losses.occurrence import count_hits
from riskxl.losses.probability_nodes import build_probability_nodes
from riskxl.losses.scenarios import ScenarioMixture
from riskxl.numerics.cache import memoize

_CERTAIN = Constant(1.0)
_ZERO_LOSS = Constant(0.0)


@dataclass(frozen=True)
class AnnualLoss(DelegatingDistribution):
    """The sum of the losses of one year's events; ``fair(...)`` in the notation.

    An uncertain rate or probability is drawn once for the year, and a loss once for each event.

    Parameters
    ----------
    frequency : Distribution
        A Poisson rate of threat events per year, or a distribution of their count.
    loss : Distribution
        The primary loss of one loss event (its severity), which is at least 0.
    vulnerability : Distribution, optional
        The probability that a threat event becomes a loss event. The default is 1.
    secondary_chance : Distribution, optional
        The probability that a loss event also has a secondary loss.
    secondary_loss : Distribution, optional
        That loss. It must be given with `secondary_chance`.
    """

    frequency: Distribution
    loss: Distribution
    vulnerability: Distribution | None = None
    secondary_chance: Distribution | None = None
    secondary_loss: Distribution | None = None

    family = "fair"
    probability_factors = ("vulnerability", "secondary_chance")

    def __post_init__(self) -> None:
        if (self.secondary_chance is None) != (self.secondary_loss is None):
            given, missing = "secondary_chance", "secondary_loss"
            if self.secondary_chance is None:
                given, missing = missing, given
            raise InputError(f"{given} is given without {missing}.", "Give both, or neither.")
        for name, factor in self.arguments:
            low, high = factor.support
            if low < 0 or (high > 1 and name in self.probability_factors):
                with error_context(name):
                    is_probability = name in self.probability_factors
                    require_probability(factor) if is_probability else require_amount(factor)

    @classmethod
    def from_factors(cls, *factors: Any, **named: Any) -> AnnualLoss:
        return cls(*factors, **named)

    @property
    def arguments(self) -> tuple[tuple[str, Distribution], ...]:
        factors = (
            ("frequency", self.frequency),
            ("loss", self.loss),
            ("vulnerability", self.vulnerability),
            ("secondary_chance", self.secondary_chance),
            ("secondary_loss", self.secondary_loss),
        )
        return tuple((name, factor) for name, factor in factors if factor is not None)

    @cached_property
    def loss_event_count(self) -> Distribution:
        """The count of loss events in a year."""
        return _count_loss_events(self.frequency, self.vulnerability or _CERTAIN)

    @cached_property
    def loss_per_event(self) -> Distribution:
        """The marginal loss of one event. Those of one year share their secondary probability."""
        if self.secondary_chance is None or self.secondary_loss is None:
            return clip_distribution(self.loss)
        secondary = _build_secondary_loss(self.secondary_chance.mean, self.secondary_loss)
        return Sum((clip_distribution(self.loss), secondary))

    @cached_property
    def scenario_mixture(self) -> ScenarioMixture:
        """The year's events, with a scenario for each node of the secondary probability."""
        chance = self.secondary_chance
        if chance and self.secondary_loss and chance.support[0] < chance.support[1]:
            nodes = build_probability_nodes(clip_distribution(chance, 1), self.loss_event_count)
            if len(nodes) > 1:
                primary = clip_distribution(self.loss)
                severities = primary, Sum((primary, clip_distribution(self.secondary_loss)))
                shares = tuple((1 - q, q) for q in nodes.values.tolist())
                weights = tuple(nodes.weights.tolist())
                return ScenarioMixture(self.loss_event_count, severities, weights, shares)
        return ScenarioMixture(self.loss_event_count, (self.loss_per_event,))

    @cached_property
    def delegate(self) -> Distribution:
        return self.scenario_mixture.simplify()

    @cached_property
    def mean(self) -> float:
        secondary = multiply_factors(
            f.mean if f else 0 for f in (self.secondary_chance, self.secondary_loss)
        )
        probability = (self.vulnerability or _CERTAIN).mean
        return multiply_factors([self.frequency.mean, probability, self.loss.mean + secondary])


# Cached, so that models with equal factors share one object, and what has been computed of it.


@memoize
def _count_loss_events(frequency: Distribution, vulnerability: Distribution) -> Distribution:
    return count_hits(clip_distribution(frequency), clip_distribution(vulnerability, 1))


@memoize
def _build_secondary_loss(probability: float, loss: Distribution) -> Distribution:
    return Mixture.from_weighted_parts(
        [(probability, clip_distribution(loss)), (1 - probability, _ZERO_LOSS)]
    )


@apply_scale.register(AnnualLoss)
def _apply_scale_to_annual_loss(distribution: AnnualLoss, factor: float) -> Distribution:
    secondary_loss = distribution.secondary_loss and scale_distribution(
        distribution.secondary_loss, factor
    )
    return replace(
        distribution,
        loss=scale_distribution(distribution.loss, factor),
        secondary_loss=secondary_loss,
    )
