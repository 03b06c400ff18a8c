"""A forecast restricted to what the incident log could record in a window of time."""

import datetime
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from math import ceil, fsum, inf, prod

from riskxl.distributions import Constant, DiscreteMeasure, scale_distribution, truncate
from riskxl.distributions.gauss_rule import build_gauss_rule
from riskxl.register.evidence import UpdatedRegister, apply_evidence
from riskxl.register.incidents import IncidentLog, compute_logged_fraction
from riskxl.register.matching import match_risks, to_match_key
from riskxl.register.model import (
    OCCURRENCE_FACTORS,
    SECONDARY_FACTORS,
    ExpertModel,
    Factor,
    Incident,
    Register,
    Risk,
)
from riskxl.register.multipliers import to_years

ONE_DAY = datetime.timedelta(days=1)

_MULTIPLIER_NODE_COUNT = 16  # Tuned, for an uncertain reduction of a loss.
_BELOW = 1 - 1e-11  # Derived: a loss equal to the threshold is logged.
_MIN_LOGGED_FRACTION = 1e-12  # Tuned: below it, no loss exceeds the threshold.


@dataclass(frozen=True)
class Forecast:
    """A `register` as it was recorded in the period `label`, whose last day is `date`."""

    label: str
    date: datetime.date
    register: Register

    @cached_property
    def updated(self) -> UpdatedRegister:
        """`register` after the evidence and incidents up to `date`, and none that are later."""
        register, date = self.register, self.date
        settings, start = register.settings, register.settings.incident_log_start
        known = replace(
            register,
            evidence=tuple(row for row in register.evidence if (row.date or date) <= date),
            incidents=tuple(each for each in register.incidents if each.date <= date),
            settings=replace(
                settings,
                as_of=settings.as_of and min(settings.as_of, date),
                incident_log_start=start if start and start <= date else None,
            ),
        )
        return apply_evidence(known)


@dataclass(frozen=True)
class Window:
    """The days from `start` to `end`, inclusive, with `forecast` and the log in `current`."""

    forecast: Forecast
    current: Register
    start: datetime.date
    end: datetime.date

    @property
    def years(self) -> float:
        return to_years(self.end, day_fraction=1.0) - to_years(self.start)

    @property
    def year_count(self) -> int:
        """The window is this many whole years, each thinned to `years` / `year_count`."""
        return ceil(round(self.years, 9))

    @cached_property
    def risks(self) -> dict[str, Risk]:
        """By ID, each residual risk with only the events that the log would record."""
        residual_risks = self.forecast.updated.residual_risks
        return {risk_id: self.restrict_risk(risk) for risk_id, risk in residual_risks.items()}

    def restrict_risk(self, risk: Risk) -> Risk:
        """Thin the occurrences to the window, and the loss events to those above the threshold."""
        fraction = min(self.years / self.year_count, 1.0)
        thinned = risk.apply_multipliers({Factor.FREQUENCY: fraction}, [("\0window", fraction)])
        threshold = self.current.settings.incident_threshold
        models = (
            _apply_threshold(each, threshold)
            for model in thinned.models
            for each in (expand_loss_multiplier(model, threshold) if threshold else [model])
        )
        return replace(
            thinned,
            experts=tuple(models if self._has_secondary_losses else map(_drop_secondary, models)),
        )

    def compute_expected_events(self, risk: Risk) -> float:
        """The mean number of logged events of one of `risks`."""
        return self.year_count * fsum(m.weight * compute_event_rate(m) for m in risk.models)

    def compute_expected_loss(self, risk: Risk) -> float:
        return self.year_count * risk.annual_loss.mean

    @cached_property
    def current_ids(self) -> dict[str, str]:
        """By its ID in the forecast, the present ID of each risk that is still open."""
        pairs = match_risks(self.forecast.register.risks, self.current.risks)
        return {old.id: new.id for old, new in pairs if old and new}

    @cached_property
    def incidents(self) -> defaultdict[str | None, list[Incident]]:
        """The incidents by the forecast's risk ID, or by None if the forecast had no such risk."""
        forecast_ids = {new_id: old_id for old_id, new_id in self.current_ids.items()}
        retired_ids = {
            to_match_key(text): risk.id
            for risk in self.forecast.register.risks
            if risk.id not in self.current_ids
            for text in (risk.name, risk.id)
            if text
        }
        log, groups = IncidentLog.from_register(self.current), defaultdict(list)
        for each in self.current.incidents:
            if self.start <= each.date <= self.end and log.is_logged(each):
                risk_id = (
                    forecast_ids.get(each.risk_id)
                    if each.risk_id
                    else retired_ids.get(to_match_key(each.risk_reference))
                )
                groups[risk_id].append(each)
        return groups

    @cached_property
    def _has_secondary_losses(self) -> bool:
        incidents = self.current.incidents
        return not incidents or any(each.secondary_loss is not None for each in incidents)


def list_windows(current: Register, forecasts: Sequence[Forecast]) -> list[Window]:
    """A window from each forecast to the next or to `As of`, where the log is complete."""
    log_start, as_of = current.settings.incident_log_start, current.as_of
    if not (log_start and as_of and forecasts):
        return []
    ordered = sorted(forecasts, key=lambda each: each.date)
    ends = [*(min(each.date, as_of) for each in ordered[1:]), as_of]
    return [
        Window(forecast, current, max(forecast.date + ONE_DAY, log_start), end)
        for forecast, end in zip(ordered, ends, strict=True)
        if forecast.date < end and log_start <= end
    ]


def sum_losses(incidents: Sequence[Incident]) -> float:
    """The total primary and secondary loss, of the amounts that are known."""
    return fsum((each.loss or 0.0) + (each.secondary_loss or 0.0) for each in incidents)


def compute_event_rate(model: ExpertModel) -> float:
    """The mean number of loss events in one year of `model`."""
    factors = (*OCCURRENCE_FACTORS, Factor.VULNERABILITY)
    return prod(model.estimates[factor].mean for factor in factors if factor in model.estimates)


def expand_loss_multiplier(model: ExpertModel, threshold: float = 0.0) -> Iterator[ExpertModel]:
    """Yield a model for each quadrature node of the uncertain multiplier of the primary loss.

    The multipliers that take a fixed loss above and below `threshold` have separate rules.
    """
    others = dict(model.loss_multipliers)
    multiplier = others.pop(Factor.LOSS, None)
    if multiplier is None:
        yield model
        return
    low, high = model.estimates[Factor.LOSS].support
    boundary = threshold * _BELOW / low if low == high > 0 else 0.0
    above = float(multiplier.sf(boundary))
    parts = [(1.0, multiplier)]
    if _MIN_LOGGED_FRACTION < above < 1 - _MIN_LOGGED_FRACTION:
        parts = [
            (1 - above, truncate(multiplier, -inf, boundary)),
            (above, truncate(multiplier, boundary, inf)),
        ]
    rule = DiscreteMeasure.from_weighted_parts(
        [(weight, build_gauss_rule(part, _MULTIPLIER_NODE_COUNT)) for weight, part in parts]
    )
    for value, weight in zip(rule.values.tolist(), rule.weights.tolist(), strict=True):
        node = replace(model, weight=model.weight * weight, loss_multipliers=others)
        yield node.apply_multipliers({Factor.LOSS: value})


def _apply_threshold(model: ExpertModel, threshold: float) -> ExpertModel:
    loss = model.estimates[Factor.LOSS]
    logged_fraction = compute_logged_fraction(loss, threshold)
    # It is always stated, because a blank one would be taken from the risk's other models.
    vulnerability = model.estimates.get(Factor.VULNERABILITY, Constant(1.0))
    if logged_fraction > 1 - _MIN_LOGGED_FRACTION:
        return replace(model, estimates={**model.estimates, Factor.VULNERABILITY: vulnerability})
    is_logged = logged_fraction > _MIN_LOGGED_FRACTION
    restricted = {
        Factor.VULNERABILITY: scale_distribution(vulnerability, logged_fraction * is_logged),
        Factor.LOSS: truncate(loss, threshold * _BELOW, inf) if is_logged else loss,
    }
    return replace(model, estimates={**model.estimates, **restricted})


def _drop_secondary(model: ExpertModel) -> ExpertModel:
    return replace(
        model,
        estimates={f: each for f, each in model.estimates.items() if f not in SECONDARY_FACTORS},
        loss_multipliers={f: m for f, m in model.loss_multipliers.items() if f is Factor.LOSS},
    )
