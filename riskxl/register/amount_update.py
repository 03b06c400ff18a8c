"""Updates a risk's loss and secondary loss from the amounts of its incidents."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from math import inf

import numpy as np
from scipy.special import gammaincc

from riskxl.diagnostics import Diagnostic, Severity
from riskxl.distributions import Distribution
from riskxl.inference.severity_update import (
    compute_lower_tail_probabilities,
    compute_tail_probabilities,
    update_severity,
)
from riskxl.notation.formatting import format_compact
from riskxl.numerics.discrete_measure import Array
from riskxl.register.count_update import FIXED_NOTE
from riskxl.register.evidence_series import create_start_date_error, format_count
from riskxl.register.model import LOSS_FACTORS, Factor, Incident
from riskxl.register.multipliers import Multiplier
from riskxl.register.posterior import ModelPosterior, drop_negligible, mix_products
from riskxl.register.risk_inputs import RiskInputs
from riskxl.register.updates import CONFLICT_LEVEL, EvidenceUpdate, format_odds

_MAX_RELATED_CELLS = 20  # Tuned for readability.


@dataclass(frozen=True, eq=False)
class AmountSeries:
    """The `amounts` of `factor` in `incidents`, as logged."""

    inputs: RiskInputs
    factor: Factor
    incidents: tuple[Incident, ...]
    amounts: Array

    @property
    def multipliers(self) -> tuple[Multiplier, ...]:
        return tuple(m for m in self.inputs.multipliers if m.factor is self.factor and m.value != 1)

    @cached_property
    def _scales(self) -> Array:
        """The mean multiplier of each amount, from the controls then in effect."""
        days = np.array([incident.date.toordinal() for incident in self.incidents])
        scales = np.ones(len(days))
        for each in self.multipliers:
            if each.start_date and each.value:  # `iter_errors` reports the others.
                scales[days >= each.start_date.toordinal()] *= each.value
        return scales

    @property
    def uncontrolled_amounts(self) -> Array:
        return self.amounts / self._scales

    @property
    def uncontrolled_thresholds(self) -> Array:
        return self.inputs.log.threshold * (self.factor is Factor.LOSS) / self._scales

    def iter_errors(self) -> Iterator[Diagnostic]:
        risk_id, latest = self.inputs.risk.id, self.incidents[-1]
        for each in self.multipliers:
            if each.start_date is None:
                yield create_start_date_error(each, "the incident log", risk_id)
            elif not each.value and each.start_date <= latest.date:
                yield Diagnostic.create(
                    Severity.ERROR,
                    latest.address,
                    f"control {each.control.id} removes all the {self.factor} of risk {risk_id}, "
                    f"but an incident on {latest.date} has one.",
                    "Correct the incident or the Reduction.",
                )


def list_amount_series(inputs: RiskInputs) -> list[AmountSeries]:
    """A risk with no secondary estimate has the whole cost of an incident as its loss."""
    if not inputs.incidents:
        return []
    has_secondary = Factor.SECONDARY_LOSS in inputs.risk.estimates
    primary = [
        (each, each.loss + (0.0 if has_secondary else each.secondary_loss or 0.0))
        for each in inputs.logged_incidents
        if each.loss is not None
    ]
    secondary = [(each, each.secondary_loss or 0.0) for each in inputs.incidents if has_secondary]
    series = []
    for factor, pairs in zip(LOSS_FACTORS, (primary, secondary), strict=True):
        if positive := [pair for pair in pairs if pair[1] > 0]:
            incidents, amounts = zip(*positive, strict=True)
            series.append(AmountSeries(inputs, factor, incidents, np.array(amounts)))
    return series


@dataclass(frozen=True, eq=False)
class AmountUpdate(EvidenceUpdate):
    """A loss for each event, from `series`. `prior_series` has the reductions as estimated."""

    series: AmountSeries
    prior_series: AmountSeries

    @cached_property
    def before(self) -> Distribution:
        return mix_products(self.priors, self.factors, self.prior_series.multipliers)

    def format_value(self, value: float) -> str:
        return format_compact(value, self.series.inputs.currency)

    @property
    def observation_text(self) -> str:
        amounts = self.series.amounts
        verb, mean = "averaging" if len(amounts) > 1 else "of", float(amounts.mean())
        text = f"{format_count(len(amounts), 'incident')} {verb} {self.format_value(mean)}"
        low, high = self.prior.support
        return f"{text} ({FIXED_NOTE})" if low == high else text

    @cached_property
    def prior_data_conflict(self) -> Diagnostic | None:
        """One warning, for the most extreme amount or for all together (Fisher's method).

        An amount is judged as the most extreme of so many, so a long log raises no more alarms.
        """
        series, count = self.series, len(self.series.amounts)
        arguments = self.prior, series.uncontrolled_amounts, series.uncontrolled_thresholds
        for direction, compute_tails in (
            ("high", compute_tail_probabilities),
            ("low", compute_lower_tail_probabilities),
        ):
            tails = compute_tails(*arguments).clip(1e-300, 1)
            order = np.lexsort((series.amounts * (-1 if direction == "high" else 1), tails))
            incident, amount = series.incidents[order[0]], float(series.amounts[order[0]])
            subject = f"the {self.factor} of {self.format_value(amount)} on {incident.date} is so"
            if (p_value := count * tails[order[0]]) >= CONFLICT_LEVEL:
                subject = f"the amounts of {self.observation_text} are so"
                p_value = gammaincc(count, -np.log(tails).sum())
            if p_value < CONFLICT_LEVEL:
                warning = Diagnostic.create(
                    Severity.WARNING,
                    incident.address,
                    f"{subject} {direction} as to be very unlikely ({format_odds(p_value)}) given "
                    f"the estimate of {self.factor} for risk {self.risk.id}, "
                    f"{self.describe_estimate(self.before)}.",
                    "Check the amount, then the estimate.",
                )
                others = (
                    i for i in order[1:_MAX_RELATED_CELLS] if count * tails[i] < CONFLICT_LEVEL
                )
                addresses = filter(None, (series.incidents[index].address for index in others))
                return replace(warning, related_addresses=tuple(addresses))
        return None


def apply_amounts(
    priors: tuple[ModelPosterior, ...], series: AmountSeries, prior_inputs: RiskInputs
) -> AmountUpdate:
    """Update each model's loss, and multiply its weight by its marginal likelihood."""
    factor, weight = series.factor, series.inputs.log.estimate_weight
    amounts, thresholds = series.uncontrolled_amounts, series.uncontrolled_thresholds
    estimates = {each.model.estimates[factor] for each in priors}
    results = {each: update_severity(each, amounts, weight, thresholds) for each in estimates}
    posteriors = []
    for each in priors:
        posterior, log_marginal = results[each.model.estimates[factor]]
        updated = each.replace_estimates({factor: posterior})
        posteriors.append(replace(updated, log_weight=each.log_weight + log_marginal))
    risk = series.inputs.risk
    kept = drop_negligible(posteriors)
    prior_series = replace(series, inputs=prior_inputs)
    return AmountUpdate(risk, factor, priors, kept, series.multipliers, inf, series, prior_series)
