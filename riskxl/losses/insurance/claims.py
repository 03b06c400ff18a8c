"""The claims on one policy, as if it were the only one."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from math import fsum, inf, prod

from riskxl.distributions import Constant, Distribution, Sum
from riskxl.distributions.derived.product import multiply_factors
from riskxl.losses.events import (
    can_fold_events,
    compute_event_exceedance,
    compute_weighted_sum,
    fold_events,
    map_severities,
)
from riskxl.losses.insurance.terms import Layer, PolicyTerms
from riskxl.losses.portfolio_model import PortfolioModel
from riskxl.losses.result import LossResult
from riskxl.losses.scenarios import ScenarioMixture
from riskxl.progress import track_progress

EXHAUSTION_RATIO = 1 - 1e-9  # Just below 1, so that reaching a limit exactly exhausts it.
_CLAIM_RATIO = 1 + 1e-9  # Just above 1, so that reaching a retention exactly is no claim.


def compute_layer_mean(loss: Distribution, layer: Layer) -> float:
    """The expected annual sum of the parts of the events of `loss` that lie in `layer`."""

    def sum_severities(mixture: ScenarioMixture) -> float:
        return fsum(
            multiply_factors([rate, layer.compute_ceded_mean(severity)])
            for rate, severity in zip(mixture.event_rates, mixture.severities, strict=True)
        )

    return fold_events(loss, sum_severities, fsum, compute_weighted_sum)


@dataclass(frozen=True)
class PolicyClaims:
    """The claims under `terms` on the risks of `model`. Statistics are evaluated lazily.

    `simulate` gives the annual claims and the probability of exhausting the event limit. It is
    called only if `is_simulated`.
    """

    model: PortfolioModel
    terms: PolicyTerms
    simulate: Callable[[], tuple[LossResult, float]]

    @cached_property
    def has_marginals(self) -> bool:
        """Whether each member's annual claims can be computed."""
        losses = self.model.portfolio.annual_losses.values()
        return self.terms.per_event.pays_all or all(map(can_fold_events, losses))

    @property
    def is_simulated(self) -> bool:
        return bool(self.model.groups) or not self.has_marginals

    @cached_property
    def total(self) -> LossResult:
        """The year's sum of the payments under the event terms."""
        return self.simulate()[0] if self.is_simulated else LossResult(self.independent_total)

    @cached_property
    def independent_total(self) -> Distribution:
        """`total` if the members were independent. It requires `has_marginals`."""
        layer, losses = self.terms.per_event, list(self.model.portfolio.annual_losses.values())
        if not layer.pays_all:
            losses = [
                map_severities(loss, lambda severity: layer.split_loss(severity)[1])
                for loss in track_progress(losses, "Applying the policy")
            ]
        return Sum(tuple(losses)) if losses else Constant(0.0)

    @cached_property
    def recovery(self) -> float:
        """The insurer's expected annual payment."""
        return self.terms.per_year.compute_ceded_mean(self._get_total_for_mean())

    @property
    def recovery_error(self) -> float | None:
        """The standard error of `recovery`, if simulated. It requires `has_marginals`."""
        return self.total.estimate_standard_error(self.terms.per_year.compute_ceded_mean)

    @property
    def unpaid_mean(self) -> float:
        """The expected claims that the annual terms leave unpaid."""
        return self.terms.per_year.compute_retained_mean(self._get_total_for_mean())

    def _get_total_for_mean(self) -> LossResult:
        if self.terms.per_year.pays_all and self.has_marginals:
            return LossResult(self.independent_total)
        return self.total

    @cached_property
    def claim_probability(self) -> float:
        """The probability that the policy pays anything in a year."""
        return float(self.total.sf(self.terms.annual_retention * _CLAIM_RATIO))

    @cached_property
    def annual_exhaustion(self) -> float | None:
        """The probability that a year's claims reach the annual limit; None if unlimited."""
        point = self.terms.per_year.exhaustion_point
        return float(self.total.sf(point * EXHAUSTION_RATIO)) if point < inf else None

    @cached_property
    def event_exhaustion(self) -> float | None:
        """The probability that some event in a year reaches the event limit; None if unlimited."""
        point = self.terms.per_event.exhaustion_point
        if point == inf:
            return None
        if self.is_simulated:
            return self.simulate()[1]
        probabilities = (
            compute_event_exceedance(loss, point * EXHAUSTION_RATIO)
            for loss in self.model.portfolio.annual_losses.values()
        )
        return float(1 - prod(1 - probability for probability in probabilities))

    @property
    def exhaustion(self) -> float | None:
        """`annual_exhaustion`, or `event_exhaustion` if there is no annual limit."""
        return self.event_exhaustion if self.annual_exhaustion is None else self.annual_exhaustion

    def estimate_probability_error(self, probability: float | None) -> float | None:
        """The standard error of one of the probabilities above, if it is simulated."""
        return None if probability is None else self.total.estimate_probability_error(probability)
