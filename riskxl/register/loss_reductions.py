"""Updates the uncertain reductions of a risk's losses from the amounts of its incidents."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from math import inf

import numpy as np

from riskxl.distributions import Distribution
from riskxl.distributions.derived.complement import build_complement
from riskxl.register.amount_update import AmountSeries, list_amount_series
from riskxl.register.multipliers import Multiplier
from riskxl.register.posterior import ModelPosterior, mix_products
from riskxl.register.risk_inputs import RiskInputs
from riskxl.register.updates import ReductionUpdate
lazy from riskxl.inference.loss_multipliers import LossObservations, MultiplierPosterior


@dataclass(frozen=True, eq=False)
class LossReductionUpdate(ReductionUpdate):
    """A reduction of a loss, with the `multiplier_posterior` that the amounts give."""

    multiplier_posterior: MultiplierPosterior

    @cached_property
    def posterior(self) -> Distribution:
        return build_complement(self.multiplier_posterior.marginal)

    @cached_property
    def effective_reduction(self) -> Distribution:
        """The reduction to apply to the updated loss."""
        return build_complement(self.multiplier_posterior.conditional)

    @property
    def observation_text(self) -> str:
        return "the amounts since the control started"


def iter_loss_reductions(
    inputs: RiskInputs, priors: Sequence[ModelPosterior]
) -> Iterator[LossReductionUpdate]:
    """An update for each uncertain reduction that applied to an amount of an uncertain loss."""
    if not any(each.is_uncertain for each in inputs.multipliers):
        return
    for series in list_amount_series(inputs):
        latest = series.incidents[-1].date
        observed = [
            each
            for each in series.multipliers
            if each.is_uncertain and each.start_date and each.start_date <= latest
        ]
        if not observed:
            continue
        loss = mix_products(priors, [series.factor])
        if loss.support[0] == loss.support[1]:
            continue
        posteriors = _build_observations(series, loss, observed).update_multipliers()
        for each, posterior in zip(observed, posteriors, strict=True):
            yield LossReductionUpdate(inputs.risk, each.factor, (), (), (each,), inf, posterior)


def _build_observations(
    series: AmountSeries, loss: Distribution, observed: Sequence[Multiplier]
) -> LossObservations:
    """The amounts of `series`, corrected for every multiplier but those in `observed`."""
    starts = [each.start_date.toordinal() for each in observed if each.start_date]
    is_active = np.greater_equal.outer([each.date.toordinal() for each in series.incidents], starts)
    scales = np.where(is_active, [each.value for each in observed], 1.0).prod(axis=1)
    return LossObservations(
        loss,
        series.inputs.log.estimate_weight,
        [each.distribution for each in observed],
        series.uncontrolled_amounts * scales,
        series.uncontrolled_thresholds * scales,
        is_active,
    )


def replace_reductions(
    multipliers: Iterable[Multiplier], updates: Iterable[LossReductionUpdate]
) -> tuple[Multiplier, ...]:
    """`multipliers`, with the effective reduction of each that is in `updates`."""
    reductions = {(each.multipliers[0].key, each.prior): each for each in updates}
    return tuple(
        replace(each, reduction=update.effective_reduction)
        if reductions and (update := reductions.get((each.key, each.reduction)))
        else each
        for each in multipliers
    )
