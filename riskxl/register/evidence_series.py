"""The counts about one estimate, as observations adjusted for controls, threshold and age."""

import datetime
from collections import defaultdict
from collections.abc import Hashable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from math import fsum, inf, prod

import numpy as np

from riskxl.diagnostics import Diagnostic, RemedyText, Severity
from riskxl.distributions import Distribution
from riskxl.errors import format_number
from riskxl.inference.drift import (
    choose_half_life,
    compute_discount_weights,
    compute_homogeneity_p_value,
)
from riskxl.inference.joint import Term, Values
from riskxl.inference.updating import EventsInTrials, EventsInYears, Observation
from riskxl.numerics.discrete_measure import Array
from riskxl.register.incidents import LogPeriod, compute_logged_fraction
from riskxl.register.model import OCCURRENCE_FACTORS, EventKind, Evidence, Factor
from riskxl.register.multipliers import Multiplier, MultiplierKey, split_window, to_years
from riskxl.register.risk_inputs import RiskInputs, list_risk_inputs

__all__ = ["EvidenceSeries", "RiskInputs", "list_risk_inputs", "list_series"]

_MAX_LISTED_CELLS = 2  # Tuned for readability. They follow the first row's address.
# Tuned: undated rows that agree are refused one time in a thousand.
_HETEROGENEITY_LEVEL = 0.001
_DAYS_PER_YEAR = 365.25
DATE_REMEDY = "In a Date column, give the last day of the count."


@dataclass(frozen=True)
class Polynomial:
    """A sum of `monomials`: each a coefficient times the unknowns that its keys name."""

    monomials: tuple[tuple[float, tuple[Hashable, ...]], ...]

    def __call__(self, values: Values) -> Array | float:
        return sum(
            prod((values[key] for key in keys), start=coefficient)
            for coefficient, keys in self.monomials
        )

    @property
    def keys(self) -> set[Hashable]:
        return {key for _, keys in self.monomials for key in keys}

    def multiply(self, *factors: Hashable) -> Polynomial:
        return Polynomial(tuple((each, (*factors, *keys)) for each, keys in self.monomials))


def list_series(inputs: RiskInputs) -> list[EvidenceSeries]:
    """A series for each estimate that has counts, in the order in which they apply.

    Loss events come last. They make frequency and vulnerability dependent, but the annual loss
    depends only on their product, which then replaces both.
    """
    groups = defaultdict(list)
    for row in (*inputs.evidence, *inputs.log_rows):
        of_product = _is_loss_event_count(row) and Factor.VULNERABILITY in inputs.risk.estimates
        groups[of_product, row.factor].append(row)
    return [
        EvidenceSeries(inputs, factor, of_product, tuple(sorted(rows, key=_get_sort_date)))
        for (of_product, factor), rows in sorted(groups.items())
    ]


def _get_sort_date(row: Evidence) -> datetime.date:
    return row.date or datetime.date.min


@dataclass(frozen=True)
class EvidenceSeries:
    """`rows` about `factor`; with `of_loss_events`, about `factor` times the vulnerability.

    `loss` is the uncontrolled loss, which gives the fraction of events that the log holds.
    """

    inputs: RiskInputs
    factor: Factor
    of_loss_events: bool
    rows: tuple[Evidence, ...]
    loss: Distribution | None = None
    fitted_multipliers: tuple[tuple[Hashable, float], ...] = ()  # They replace the prior means.

    @property
    def factors(self) -> tuple[Factor, ...]:
        return (self.factor, Factor.VULNERABILITY) if self.of_loss_events else (self.factor,)

    @cached_property
    def log_row_count(self) -> int:
        return sum(isinstance(row, LogPeriod) for row in self.rows)

    @property
    def is_log_only(self) -> bool:
        return self.log_row_count == len(self.rows)

    @cached_property
    def scales(self) -> list[Polynomial]:
        """For each row, what it observes over the uncontrolled value, in uncertain multipliers."""
        return [self.build_scale(row, self.select_multipliers(row)) for row in self.rows]

    def build_scale(self, row: Evidence, multipliers: list[Multiplier]) -> Polynomial:
        """The average over the window of `row`, with only `multipliers` applied."""
        coefficients: defaultdict[tuple[Hashable, ...], float] = defaultdict(float)
        for fraction, started in split_window(multipliers, row.date, row.years):
            direct = [each for each in started if each.factor is not Factor.LOSS]
            coefficient = fraction * prod(each.value for each in direct if not each.is_uncertain)
            if isinstance(row, LogPeriod) and self.factor is not Factor.SECONDARY_CHANCE:
                remaining = prod(each.value for each in started if each.factor is Factor.LOSS)
                coefficient *= row.coverage * self._get_logged_fraction(remaining)
            coefficients[tuple(each.key for each in direct if each.is_uncertain)] += coefficient
        return Polynomial(tuple((value, keys) for keys, value in coefficients.items()))

    def _get_logged_fraction(self, loss_multiplier: float) -> float:
        if self.loss is None or not loss_multiplier:
            return float(self.loss is None)
        threshold = self.inputs.log.threshold / loss_multiplier
        if threshold not in self._logged_fractions:
            self._logged_fractions[threshold] = compute_logged_fraction(self.loss, threshold)
        return self._logged_fractions[threshold]

    @cached_property
    def _logged_fractions(self) -> dict[float, float]:
        return {}

    @cached_property
    def uncertain_multipliers(self) -> dict[MultiplierKey, Multiplier]:
        """Those that are in effect in some row."""
        keys = set().union(*(scale.keys for scale in self.scales))
        return {each.key: each for each in self.inputs.multipliers if each.key in keys}

    @property
    def multiplier_means(self) -> Values:
        means = [(key, each.value) for key, each in self.uncertain_multipliers.items()]
        return {key: np.array(mean) for key, mean in (*means, *self.fitted_multipliers)}

    @cached_property
    def observations(self) -> list[Observation]:
        """Of the uncontrolled value, one for each row, with each multiplier at its mean.

        For a probability, a year is a trial. A period of the log in which the loss estimate
        allows no logged event is empty: the amounts report that conflict.
        """
        kind = EventsInTrials if self.factor.is_probability else EventsInYears
        means = self.multiplier_means
        observations: list[Observation] = []
        for row, scale in zip(self.rows, self.scales, strict=True):
            observation = kind(row.events, row.trials or row.years or 0.0, float(scale(means)))
            is_void = isinstance(row, LogPeriod) and not observation.multiplier
            if is_void and all(each.value for each in self.select_multipliers(row)):
                observation = observation.discount(0.0)
            observations.append(observation)
        return observations

    def pool_by_scale(self, half_life: float) -> dict[Polynomial, Observation]:
        """The discounted total of the rows that have each scale, with a multiplier of 1."""
        groups = defaultdict(list)
        for scale, each in zip(self.scales, self.discount_observations(half_life), strict=True):
            if each.exposure:
                groups[scale].append(each)
        return {s: replace(group[0].pool(group), multiplier=1.0) for s, group in groups.items()}

    def build_terms(self, half_life: float, factors: tuple[Factor, ...]) -> tuple[Term, ...]:
        """The likelihood, in `factors` and the uncertain multipliers."""
        pooled = self.pool_by_scale(half_life)
        return tuple(Term(each, scale.multiply(*factors)) for scale, each in pooled.items())

    @property
    def total(self) -> Observation:
        return self.observations[0].pool(self.observations)

    def select_rows(self, index: slice) -> EvidenceSeries:
        return replace(self, rows=self.rows[index])

    def choose_half_life(self, prior: Distribution) -> float:
        """The `Evidence half-life` setting, or else the one that best predicts the rows."""
        if len(self._times) < len(self.rows):
            return inf
        if (half_life := self.inputs.discounting.half_life) is not None:
            return half_life
        return choose_half_life(prior, self.observations, self._times)

    def compute_weights(self, half_life: float) -> list[float]:
        if half_life == inf:
            return [1.0] * len(self.rows)
        as_of = self.inputs.discounting.as_of
        now = max(to_years(as_of), *self._times) if as_of else None
        return list(compute_discount_weights(self._times, half_life, now).tolist())

    def discount_observations(self, half_life: float) -> list[Observation]:
        if half_life == inf:
            return self.observations
        weights = self.compute_weights(half_life)
        return [each.discount(w) for each, w in zip(self.observations, weights, strict=True)]

    @cached_property
    def _times(self) -> list[float]:
        return [to_years(row.date) for row in self.rows if row.date]

    def select_multipliers(self, row: Evidence) -> list[Multiplier]:
        factors = {*OCCURRENCE_FACTORS} if self.factor in OCCURRENCE_FACTORS else {self.factor}
        if _is_loss_event_count(row):
            factors.add(Factor.VULNERABILITY)
        is_censored = isinstance(row, LogPeriod) and self.inputs.log.threshold
        if is_censored and self.factor is not Factor.SECONDARY_CHANCE:
            factors.add(Factor.LOSS)
        return [m for m in self.inputs.multipliers if m.factor in factors and m.value != 1]

    @property
    def multipliers(self) -> list[Multiplier]:
        """Today's multipliers of the value that the rows are about."""
        factors = {
            *self.factors,
            *(OCCURRENCE_FACTORS if self.factor in OCCURRENCE_FACTORS else ()),
        }
        return [each for each in self.inputs.multipliers if each.factor in factors]

    def iter_ambiguities(self) -> Iterator[Diagnostic]:
        """An error for each blank cell on which the result would depend."""
        risk = self.inputs.risk
        for row in self.rows:
            if row.counted is None and self.has_two_event_types(row):
                yield create_row_error(
                    row,
                    "Counts",
                    f"evidence {row.id} could count threat events or loss events, as risk "
                    f"{risk.id} has a vulnerability.",
                    f"In a Counts column, write {EventKind.THREAT_EVENTS} (attempts, successful "
                    f"or not) or {EventKind.LOSS_EVENTS} (those that caused a loss).",
                )
            for multiplier in self.select_multipliers(row):
                source = "the incident log" if isinstance(row, LogPeriod) else f"evidence {row.id}"
                if multiplier.start_date is None:
                    yield create_start_date_error(multiplier, source, risk.id)
                if row.date is None and multiplier.start_date != datetime.date.min:
                    cause = _describe_unknown_order(multiplier, source, risk.id)
                    yield create_row_error(row, "Date", cause, DATE_REMEDY)
        yield from self._iter_unknown_ages()

    def _iter_unknown_ages(self) -> Iterator[Diagnostic]:
        undated = [row for row in self.rows if row.date is None]
        half_life = self.inputs.discounting.half_life
        if not undated or half_life == inf:
            return
        if half_life is not None:
            cause = "Evidence half-life is set"
        elif compute_homogeneity_p_value(self.observations) < _HETEROGENEITY_LEVEL:
            cause = (
                f"the rows about the {self.factor} of risk {self.inputs.risk.id} differ by more "
                "than sampling explains"
            )
        else:
            return
        for row in undated:
            message = f"{cause}, so older rows count less, and this row's age is unknown."
            yield create_row_error(row, "Date", message, DATE_REMEDY)

    def has_two_event_types(self, row: Evidence) -> bool:
        """Whether threat events and loss events could differ in the window of `row`."""
        if self.factor not in OCCURRENCE_FACTORS:
            return False
        vulnerability = self.inputs.risk.estimates.get(Factor.VULNERABILITY)
        if vulnerability and vulnerability.support != (1, 1):
            return True
        end_date = row.date or datetime.date.max
        return any(
            multiplier.factor is Factor.VULNERABILITY
            and multiplier.value != 1
            and (multiplier.start_date or datetime.date.min) <= end_date
            for multiplier in self.inputs.multipliers
        )

    def format_total(self) -> str:
        """The undiscounted total, as in "6 loss events in 2 years"."""
        event = "event"
        if self.factor in OCCURRENCE_FACTORS and Factor.VULNERABILITY in self.inputs.risk.estimates:
            event = "loss event" if self.of_loss_events else "threat event"
        unit = "year" if self.factor in OCCURRENCE_FACTORS else "trial"
        events, exposure = fsum(row.events for row in self.rows), self.total.exposure
        if self.log_row_count and self.factor in OCCURRENCE_FACTORS:
            exposure = float(f"{fsum(row.years or 0.0 for row in self.rows):.3g}")
            event = "incident" if self.is_log_only else event
        elif self.is_log_only and self.factor is Factor.SECONDARY_CHANCE:
            return f"{format_number(events)} of {format_count(exposure, 'incident')}"
        return f"{format_count(events, event)} in {format_count(exposure, unit)}"

    def create_diagnostic(
        self, severity: Severity, predicate: str, remedy: RemedyText
    ) -> Diagnostic:
        """A diagnostic at the first row's count, which says `predicate` of the rows' total."""
        first, *others = self.rows
        subject = self.format_total()
        others = [row for row in others if not isinstance(row, LogPeriod)]
        if others:
            cells = [str(row.cells.get("Events", row.id)) for row in others[:_MAX_LISTED_CELLS]]
            more = f" and {len(others) - len(cells)} more" if len(others) > len(cells) else ""
            subject += f" (with {', '.join(cells)}{more})"
        error = create_row_error(first, "Events", f"{subject} {predicate}", remedy)
        return replace(error, severity=severity)


def format_count(number: float, noun: str) -> str:
    return f"{format_number(number)} {noun}{'' if number == 1 else 's'}"


def _describe_unknown_order(multiplier: Multiplier, source: str, risk_id: str) -> str:
    return (
        f"control {multiplier.control.id} and {source} both bear on the {multiplier.factor} of "
        f"risk {risk_id}, and their order is unknown."
    )


def create_start_date_error(multiplier: Multiplier, source: str, risk_id: str) -> Diagnostic:
    control = multiplier.control
    return Diagnostic.create(
        Severity.ERROR,
        control.start_date_cell or control.address,
        _describe_unknown_order(multiplier, source, risk_id),
        "In a Start date column, give the day it took effect.",
    )


def format_half_life(years: float) -> str:
    if years >= 1:
        return f"{years:.3g} year{'s' * (f'{years:.3g}' != '1')}"
    return f"{years * _DAYS_PER_YEAR:.3g} days"


def _is_loss_event_count(row: Evidence) -> bool:
    return row.counted is EventKind.LOSS_EVENTS and row.factor in OCCURRENCE_FACTORS


def create_row_error(row: Evidence, column: str, message: str, remedy: RemedyText) -> Diagnostic:
    """An error at `column` of `row`. A row that has no address is named by its ID."""
    error = Diagnostic.create(Severity.ERROR, row.cells.get(column), message, remedy)
    name = "The incident log" if isinstance(row, LogPeriod) else f"Evidence {row.id}"
    return error if error.address else replace(error, context=(name,))
