"""The results of a back-test: by period, by risk and by expert, and the verdict on them all."""

import datetime
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from math import copysign, fsum, inf, sqrt

from scipy.special import xlogy

from riskxl.errors import error_context
from riskxl.inference.calibration import (
    Calibration,
    Outcome,
    Quantity,
    Verdict,
    assess_calibration,
)
from riskxl.notation.formatting import format_compact
from riskxl.progress import track_progress
from riskxl.register.assessment import build_portfolio_model
from riskxl.register.backtest.outcomes import RiskWindow, iter_outcomes
from riskxl.register.backtest.windows import ONE_DAY, Forecast, Window, list_windows, sum_losses
from riskxl.register.model import OCCURRENCE_FACTORS, ExpertModel, Incident, Register, Risk
from riskxl.register.multipliers import combine_multipliers

INTERVAL = (0.05, 0.95)

_TIE_TOLERANCE = 1e-9  # Tuned: the relative distance within which a total equals an atom.
_MIN_NOTABLE_DEVIATION = 1.645  # Derived: the end of a 90% interval, in standard deviations.
_MAX_NAMED = 3  # Tuned for readability.
_FINDINGS = {
    (Verdict.LOW, Quantity.EVENT_COUNT): "runs low: there were more events than forecast",
    (Verdict.HIGH, Quantity.EVENT_COUNT): "runs high: there were fewer events than forecast",
    (Verdict.LOW, Quantity.LOSS_LEVEL): "runs low: events cost more than forecast",
    (Verdict.HIGH, Quantity.LOSS_LEVEL): "runs high: events cost less than forecast",
    (Verdict.TOO_NARROW, Quantity.EVENT_COUNT): "is too narrow: counts varied more than forecast",
    (Verdict.TOO_WIDE, Quantity.EVENT_COUNT): "is too wide: counts varied less than forecast",
    (Verdict.TOO_NARROW, Quantity.LOSS_SPREAD): "is too narrow: losses varied more than forecast",
    (Verdict.TOO_WIDE, Quantity.LOSS_SPREAD): "is too wide: losses varied less than forecast",
    (Verdict.CONSISTENT, None): "is consistent with the incidents that followed",
}


@dataclass(frozen=True)
class WindowScore:
    """The total loss that the period `label` forecast from `start` to `end`, and the actual one.

    `low` and `high` are the forecast's 90% interval. `percentile`, from 0 to 1, counts half of any
    probability of exactly `actual`. `actual` omits `unmatched`, the incidents of no forecast risk,
    and is a lower bound if `unknown_count` incidents have no amount.
    """

    label: str
    start: datetime.date
    end: datetime.date
    years: float
    expected: float
    low: float
    high: float
    actual: float
    percentile: float
    percentile_error: float | None  # The standard error, if the total is simulated.
    unmatched: tuple[Incident, ...]
    unknown_count: int

    @property
    def unmatched_loss(self) -> float:
        return sum_losses(self.unmatched)

    @property
    def is_outside(self) -> bool:
        """Whether the actual loss is known to lie outside the 90% interval."""
        is_below = self.actual < self.low * (1 - _TIE_TOLERANCE) and not self.unknown_count
        return is_below or self.actual > self.high * (1 + _TIE_TOLERANCE)


@dataclass(frozen=True)
class RiskScore:
    """One risk over all windows. `deviation` is a normal score: positive if it was forecast low."""

    id: str
    name: str
    expected_events: float
    events: int
    expected_loss: float
    loss: float
    deviation: float


@dataclass(frozen=True)
class ExpertScore:
    """One expert's own estimates, before evidence, over all their risks and windows.

    `deviation` ranks the experts: the root mean Poisson deviance of their risks' counts, positive
    if they expected fewer events than there were.
    """

    name: str
    expected_events: float
    events: int
    expected_loss: float
    loss: float
    deviation: float


@dataclass(frozen=True)
class Backtest:
    """The forecasts in `windows`, held against the incident log of `register`. Evaluated lazily."""

    register: Register
    forecasts: tuple[Forecast, ...]
    windows: tuple[Window, ...]

    @cached_property
    def periods(self) -> tuple[WindowScore, ...]:
        """Oldest first."""
        return tuple(map(_score_window, track_progress(self.windows, "Scoring periods")))

    @property
    def held_count(self) -> int:
        """The number of `periods` whose 90% interval held."""
        return sum(not period.is_outside for period in self.periods)

    @cached_property
    def last_year(self) -> WindowScore | None:
        """The twelve months to `As of`, as the last period before them forecast them."""
        end = self.windows[-1].end
        following = end + ONE_DAY
        start = following.replace(year=following.year - 1, day=1) + (following.day - 1) * ONE_DAY
        earlier = [each for each in self.forecasts if each.date < start]
        if not earlier or start < self.windows[0].start:
            return None
        forecast = max(reversed(earlier), key=lambda each: each.date)
        return _score_window(Window(forecast, self.register, start, end))

    @property
    def calibration(self) -> Calibration:
        return self._evaluation[0]

    @cached_property
    def risks(self) -> tuple[RiskScore, ...]:
        """The furthest off first."""
        scores = (
            RiskScore(
                pairs[-1][0].current_ids.get(pairs[-1][1].id, pairs[-1][1].id),
                pairs[-1][1].name,
                *_sum_windows(pairs),
                self._evaluation[1][key],
            )
            for key, pairs in self._risk_windows.items()
        )
        return tuple(sorted(scores, key=lambda each: (-abs(each.deviation), each.id)))

    @cached_property
    def experts(self) -> tuple[ExpertScore, ...]:
        """Each named expert, the furthest off first."""
        by_expert: defaultdict[str, defaultdict[str, list[RiskWindow]]] = defaultdict(
            lambda: defaultdict(list)
        )
        for key, pairs in self._risk_windows.items():
            for window, risk in pairs:
                for name, own_risk in _iter_expert_risks(window, risk.id):
                    by_expert[name][key].append((window, own_risk))
        scores = (_score_expert(name, list(each.values())) for name, each in by_expert.items())
        return tuple(sorted(scores, key=lambda each: (-abs(each.deviation), each.name)))

    @cached_property
    def summary(self) -> str:
        """One sentence: the verdict, and the risks and experts that were furthest off."""
        finding = _FINDINGS.get((self.calibration.verdict, self.calibration.quantity))
        clauses = [
            f"The register {finding}"
            if finding
            else "There is too little data to tell whether the register runs high or low"
        ]
        for subject, deviations in (
            ("risks", [(each.id, each.deviation) for each in self.risks]),
            ("experts", [(each.name, each.deviation) for each in self.experts]),
        ):
            names = [
                f"{name} ({Verdict.LOW if deviation > 0 else Verdict.HIGH})"
                for name, deviation in deviations[:_MAX_NAMED]
                if abs(deviation) > _MIN_NOTABLE_DEVIATION
            ]
            if names:
                clauses.append(f"{subject} furthest off: {', '.join(names)}")
        if unmatched := [each for window in self.windows for each in window.incidents[None]]:
            total = format_compact(sum_losses(unmatched), self.register.settings.currency)
            clauses.append(f"it had no risk for {len(unmatched):,} of the incidents ({total})")
        return f"{'; '.join(clauses)}."

    @cached_property
    def _risk_windows(self) -> dict[str, list[RiskWindow]]:
        """The windows of each risk, by a key that follows it through a renumbering."""
        groups = defaultdict(list)
        for window in self.windows:
            for risk in window.risks.values():
                groups[window.current_ids.get(risk.id, f"{risk.id}\0retired")].append(
                    (window, risk)
                )
        return dict(sorted(groups.items()))

    @cached_property
    def _evaluation(self) -> tuple[Calibration, dict[str, float]]:
        """The calibration, and the deviation of each risk's counts or losses, if that is larger."""
        scores: defaultdict[str, defaultdict[Quantity, list[float]]] = defaultdict(
            lambda: defaultdict(list)
        )

        def iter_independent_outcomes() -> Iterator[Outcome]:
            seed = self.register.settings.seed
            for key, (outcome, is_duplicate) in iter_outcomes(
                self._risk_windows, self.windows, seed
            ):
                if outcome.quantity is not Quantity.LOSS_SPREAD:
                    scores[key][outcome.quantity].append(outcome.score)
                if not is_duplicate:
                    yield outcome

        calibration = assess_calibration(iter_independent_outcomes())
        return calibration, {
            key: max((fsum(each) / sqrt(len(each)) for each in by_quantity.values()), key=abs)
            for key, by_quantity in scores.items()
        }


def backtest_forecasts(register: Register, forecasts: Sequence[Forecast]) -> Backtest | None:
    """Hold `forecasts` against the incident log of `register`.

    Parameters
    ----------
    register : Register
        Today's register, for its incidents, their settings and its risks' IDs.
    forecasts : sequence of Forecast
        In the order of recording, and in the currency of `register`.

    Returns
    -------
    Backtest or None
        None if no forecast is followed by a day on which the log is complete.
    """
    windows = list_windows(register, forecasts)
    return Backtest(register, tuple(forecasts), tuple(windows)) if windows else None


def _score_window(window: Window) -> WindowScore:
    matched = [each for risk_id in window.risks for each in window.incidents[risk_id]]
    actual, settings = sum_losses(matched), window.forecast.register.settings
    with error_context(f"Period {window.forecast.label}"):
        total = build_portfolio_model(
            list(window.risks.values()), settings, window.year_count
        ).total
        at_least = float(total.sf(actual * (1 - _TIE_TOLERANCE))) if actual else 1.0
        percentile = 1 - (at_least + float(total.sf(actual * (1 + _TIE_TOLERANCE)))) / 2
        low, high = map(total.quantile, INTERVAL)
    return WindowScore(
        label=window.forecast.label,
        start=window.start,
        end=window.end,
        years=window.years,
        expected=fsum(map(window.compute_expected_loss, window.risks.values())),
        low=low,
        high=high,
        actual=actual,
        percentile=percentile,
        percentile_error=total.estimate_probability_error(percentile),
        unmatched=tuple(window.incidents[None]),
        unknown_count=sum(each.loss is None for each in matched),
    )


def _sum_windows(pairs: Sequence[RiskWindow]) -> tuple[float, int, float, float]:
    """The expected and actual number of events, and the expected and actual loss."""
    incidents = [each for window, risk in pairs for each in window.incidents[risk.id]]
    return (
        fsum(window.compute_expected_events(risk) for window, risk in pairs),
        len(incidents),
        fsum(window.compute_expected_loss(risk) for window, risk in pairs),
        sum_losses(incidents),
    )


def _iter_expert_risks(window: Window, risk_id: str) -> Iterator[tuple[str, Risk]]:
    """Yield each named expert's own model with the controls in place. Blanks are pooled."""
    inputs = window.forecast.updated.updated_risks[risk_id].inputs
    for row in inputs.risk.experts:
        if row.expert:
            has_occurrence = any(factor in row.estimates for factor in OCCURRENCE_FACTORS)
            pooled = {
                factor: estimate
                for factor, estimate in inputs.risk.estimates.items()
                if not (has_occurrence and factor in OCCURRENCE_FACTORS)
            }
            model = ExpertModel({**pooled, **row.estimates})
            controlled = model.apply_multipliers(combine_multipliers(inputs.multipliers))
            own_risk = replace(inputs.risk, experts=(controlled,), shared_event="")
            yield row.expert, window.restrict_risk(own_risk)


def _score_expert(name: str, risks: Sequence[Sequence[RiskWindow]]) -> ExpertScore:
    deviances = [
        2 * (xlogy(events, events / expected) - events + expected)
        if expected
        else (inf if events else 0.0)
        for expected, events, _, _ in map(_sum_windows, risks)
    ]
    totals = _sum_windows([pair for pairs in risks for pair in pairs])
    deviation = copysign(sqrt(max(fsum(deviances), 0.0) / len(deviances)), totals[1] - totals[0])
    return ExpertScore(name, *totals, deviation)
