"""The steps between two versions of a risk's inputs, and the inputs after any subset of them."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace
from enum import StrEnum
from functools import cached_property
from math import isclose

from riskxl.distributions import Distribution, scale_distribution
from riskxl.register.model import OCCURRENCE_FACTORS, ExchangeRate, ExpertModel, Factor, Incident
from riskxl.register.risk_inputs import RiskInputs

_CONVERSION_TOLERANCE = 1e-9  # Tuned: above the rounding of an amount that is converted twice.


class Cause(StrEnum):
    NEW = "new"
    RETIRED = "retired"
    REESTIMATED = "re-estimated"
    EVIDENCE = "evidence"
    INCIDENTS = "incidents"
    CONTROLS = "controls"
    EXCHANGE_RATE = "exchange rate"


# Cause.REESTIMATED is a change of the experts, their weights, or the shared event's other rows.
type Step = Factor | Cause

_CAUSE_FIELDS = {
    Cause.EVIDENCE: ("evidence", "discounting"),
    Cause.INCIDENTS: ("incidents", "log"),
    Cause.CONTROLS: ("multipliers",),
}


@dataclass(frozen=True)
class InputChange:
    """One risk's `old` and `new` inputs. `rates` are each changed currency's old and new rate."""

    old: RiskInputs
    new: RiskInputs
    rates: Mapping[str, tuple[float, float]]

    @cached_property
    def expert_pairs(self) -> list[tuple[ExpertModel, ExpertModel]]:
        """Each expert's old and new row, or an empty list if the experts are not the same."""
        old_rows, new_rows = (
            sorted(each.risk.experts, key=lambda row: row.expert.casefold())
            for each in (self.old, self.new)
        )
        names = [[row.expert.casefold() for row in rows] for rows in (old_rows, new_rows)]
        is_comparable = names[0] == names[1] or len(old_rows) == len(new_rows) == 1
        return list(zip(old_rows, new_rows, strict=True)) if is_comparable else []

    @cached_property
    def steps(self) -> list[Step]:
        """The inputs that differ."""
        old, new, pairs = self.old, self.new, self.expert_pairs
        differs: dict[Step, bool] = {
            factor: bool(self.list_reestimates(factor))
            for factor in Factor
            if factor is new.occurrence_factor or factor not in OCCURRENCE_FACTORS
        }
        differs[Cause.REESTIMATED] = (
            not pairs
            or any(a.weight != b.weight for a, b in pairs)
            or [each.risk for each in old.siblings] != [each.risk for each in new.siblings]
        )
        for cause, names in _CAUSE_FIELDS.items():
            differs[cause] = any(getattr(old, name) != getattr(new, name) for name in names)
        differs[Cause.EXCHANGE_RATE] = bool(self.rates) and any(
            rate and rate.currency in self.rates
            for inputs in (old, new)
            for rate in (
                *(rate for row in inputs.risk.experts for rate in row.exchange_rates.values()),
                *(incident.exchange_rate for incident in inputs.incidents),
            )
        )
        inherited = {step for sibling in self._siblings or () for step in sibling.steps}
        return [
            step
            for step in differs
            if differs[step] or (step in inherited and isinstance(step, Cause))
        ]

    def list_reestimates(self, factor: Factor) -> list[tuple[ExpertModel, ExpertModel]]:
        """The pairs of rows whose `factor` differs by more than its exchange rate."""
        return [pair for pair in self.expert_pairs if not self._is_same_estimate(*pair, factor)]

    def apply_steps(self, steps: Collection[Step]) -> RiskInputs:
        """`old`, with the inputs that `steps` name taken from `new`."""
        old, new = self.old, self.new
        fields = {
            name: getattr(new if cause in steps else old, name)
            for cause, names in _CAUSE_FIELDS.items()
            for name in names
        }
        rates = {code: pair[Cause.EXCHANGE_RATE in steps] for code, pair in self.rates.items()}
        if rates:
            fields["incidents"] = tuple(_convert_incident(x, rates) for x in fields["incidents"])
        base = new if Cause.REESTIMATED in steps else old
        rows = [_combine_rows(*pair, steps) for pair in self.expert_pairs] or base.risk.experts
        risk = replace(base.risk, experts=tuple(_convert_row(row, rates) for row in rows))
        if self._siblings is None:
            return replace(base, risk=risk, **fields)
        # The occurrence is one estimate for all rows. Their other estimates change together.
        sibling_steps = [s for s in steps if isinstance(s, Cause) or s in OCCURRENCE_FACTORS]
        if Cause.REESTIMATED in steps:
            sibling_steps += (factor for factor in Factor if factor not in OCCURRENCE_FACTORS)
        siblings = tuple(each.apply_steps(sibling_steps) for each in self._siblings)
        return replace(base, risk=risk, siblings=siblings, **fields)

    @cached_property
    def _siblings(self) -> list[InputChange] | None:
        """The changes of the shared event's other rows, or None if those are not the same rows."""
        old, new = self.old.siblings, self.new.siblings
        if [each.risk.id for each in old] != [each.risk.id for each in new]:
            return None
        return [InputChange(*pair, self.rates) for pair in zip(old, new, strict=True)]

    def _is_same_estimate(self, old: ExpertModel, new: ExpertModel, factor: Factor) -> bool:
        rate = old.exchange_rates.get(factor)
        if not (rate and rate.currency in self.rates and factor in new.estimates):
            return select_estimates(old, factor) == select_estimates(new, factor)
        new_rate = self.rates[rate.currency][1]
        converted = scale_distribution(old.estimates[factor], new_rate / rate.rate)
        return all(
            isclose(a, b, rel_tol=_CONVERSION_TOLERANCE)
            for a, b in zip(*map(_summarize, (converted, new.estimates[factor])), strict=True)
        )


def select_estimates(row: ExpertModel, factor: Factor) -> dict[Factor, Distribution]:
    """A frequency and a probability count as one factor."""
    factors = OCCURRENCE_FACTORS if factor in OCCURRENCE_FACTORS else (factor,)
    return {each: row.estimates[each] for each in factors if each in row.estimates}


def _summarize(estimate: Distribution) -> tuple[float, ...]:
    return estimate.mean, estimate.sd, *estimate.support


def _combine_rows(old: ExpertModel, new: ExpertModel, steps: Collection[Step]) -> ExpertModel:
    is_occurrence_new = any(factor in steps for factor in OCCURRENCE_FACTORS)
    sources = {
        f: new if f in steps or (is_occurrence_new and f in OCCURRENCE_FACTORS) else old
        for f in Factor
    }
    return ExpertModel(
        {f: row.estimates[f] for f, row in sources.items() if f in row.estimates},
        old.expert,
        (new if Cause.REESTIMATED in steps else old).weight,
        exchange_rates={
            f: row.exchange_rates[f] for f, row in sources.items() if f in row.exchange_rates
        },
    )


def _compute_conversion(used: ExchangeRate | None, rates: Mapping[str, float]) -> float:
    """The multiplier that takes an amount from the rate `used` to that in `rates`."""
    return rates.get(used.currency, used.rate) / used.rate if used else 1.0


def _convert_row(row: ExpertModel, rates: Mapping[str, float]) -> ExpertModel:
    converted = {
        factor: scale_distribution(row.estimates[factor], multiplier)
        for factor, used in row.exchange_rates.items()
        if (multiplier := _compute_conversion(used, rates)) != 1
    }
    return replace(row, estimates={**row.estimates, **converted})


def _convert_incident(incident: Incident, rates: Mapping[str, float]) -> Incident:
    multiplier = _compute_conversion(incident.exchange_rate, rates)
    if multiplier == 1:
        return incident
    return replace(
        incident,
        loss=incident.loss and incident.loss * multiplier,
        secondary_loss=incident.secondary_loss and incident.secondary_loss * multiplier,
    )
