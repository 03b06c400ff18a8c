"""The Top risks section: a half-page sheet for each of the largest risks, for its owner."""

from collections.abc import Iterator
from functools import partial

import numpy as np

from riskxl.errors import AccuracyError
from riskxl.losses.measures import P95, P99
from riskxl.notation import write_distribution
from riskxl.register.analysis import RegisterAnalysis
from riskxl.register.assessment import AssessedRisk
from riskxl.register.model import ExpertModel, Factor, Risk
from riskxl.reports import style
from riskxl.reports.content import (
    Amount,
    Axis,
    LineChart,
    Panel,
    Section,
    Series,
    Text,
    build_percentage,
    format_list,
    format_risk_label,
    truncate_label,
)
from riskxl.reports.sections.basis import format_reduction
from riskxl.reports.sections.results import HEADLINES
from riskxl.reports.unavailable import describe_unavailable, describe_update, guard_section

# All tuned for half a page.
SHEET_COUNT = 6
_MAX_LINES = 6
_MAX_LINE_LENGTH = 600
_CURVE_POINT_COUNT = 41
_CURVE_END_FRACTION = 0.0103  # Of the probability of any loss.


@guard_section("Top risks")
def build_top_risks_section(analysis: RegisterAnalysis) -> Section:
    top = analysis.annual_assessment.ranked[:SHEET_COUNT]
    return Section("Top risks", [_build_panel(analysis, each) for each in top])


def _build_panel(analysis: RegisterAnalysis, assessed: AssessedRisk) -> Panel:
    to_amount = partial(Amount, currency=analysis.currency)
    share = build_percentage(assessed.mean, analysis.annual_assessment.portfolio.mean)
    summary = (
        f"Expected loss is {to_amount(assessed.mean)} a year"
        f"{f', {share} of the total' if share else ''}. A {HEADLINES[P95]} costs "
        f"{to_amount(assessed.p95)}, and a {HEADLINES[P99]} {to_amount(assessed.p99)}."
    )
    risk = analysis.updated.updated_risks[assessed.id].inputs.risk
    fields = [(name, _join_lines(lines)) for name, lines in _iter_fields(analysis, risk) if lines]
    try:
        chart = _build_curve(assessed, analysis.currency)
    except AccuracyError as error:
        chart, summary = None, f"{summary} {describe_unavailable('Its curve', error)}"
    return Panel(format_risk_label(risk), Text(summary), fields, chart)


def _join_lines(lines: list[str]) -> str:
    if len(lines) > _MAX_LINES:
        lines = [*lines[: _MAX_LINES - 1], f"and {len(lines) - _MAX_LINES + 1:,} more"]
    return "\n".join(truncate_label(line, _MAX_LINE_LENGTH) for line in lines)


def _iter_fields(analysis: RegisterAnalysis, risk: Risk) -> Iterator[tuple[str, list[str]]]:
    """Yield each field's name and lines, for `risk` as it is in the register."""
    for name, text in (
        ("Owner", risk.owner),
        ("Business unit", risk.business_unit),
        ("Category", risk.category),
        ("Shared event", risk.shared_event),
    ):
        yield name, [text] if text else []

    def format_prefix(row: ExpertModel) -> str:
        return f"{row.expert}: " if row.expert and risk.experts[1:] else ""

    for factor in Factor:
        rows = (row for row in risk.experts if factor in row.estimates)
        yield str(factor), [format_prefix(row) + _format_input(row, factor) for row in rows]
    if len({row.weight for row in risk.experts}) > 1:
        yield "Weights", [format_list([f"{format_prefix(r)}{r.weight:g}" for r in risk.experts])]
    yield "Rationale", [format_prefix(row) + row.rationale for row in risk.experts if row.rationale]
    yield "Evidence", list(_describe_evidence(analysis, risk)) or ["None"]
    yield "Controls", list(_describe_controls(analysis, risk)) or ["None"]


def _format_input(row: ExpertModel, factor: Factor) -> str:
    """The cell as typed, with its exchange rate; else the estimate in riskxl's notation."""
    if not (text := row.typed.get(factor)):
        return write_distribution(row.estimates[factor])
    rate = row.exchange_rates.get(factor)
    return f"{text} ({rate.currency} at {rate.rate:g})" if rate else text


def _describe_evidence(analysis: RegisterAnalysis, risk: Risk) -> Iterator[str]:
    for update in analysis.updated.updated_risks[risk.id].updates:
        before, after = describe_update(update)
        yield f"{update.subject}: {update.observation_text}. Was {before}; now {after}."


def _describe_controls(analysis: RegisterAnalysis, risk: Risk) -> Iterator[str]:
    for control in analysis.register.controls:
        status = "in place" if control.in_place else "proposed"
        for effect in (each for each in control.effects if each.risk_id == risk.id):
            reduction = format_reduction(effect.reduction)
            name = " ".join(dict.fromkeys((control.id, control.name)))
            yield f"{name} ({status}): estimated to cut {effect.factor} by {reduction}."


def _build_curve(assessed: AssessedRisk, currency: str) -> LineChart | None:
    """Build the risk's loss exceedance curve, or return None if it cannot cause a loss."""
    if not (probability := float(assessed.result.sf(0.0))):
        return None
    end = assessed.result.quantile(1 - _CURVE_END_FRACTION * probability)
    x = Axis.build_linear("Loss in a year", 0, end, currency, max_interval_count=4)
    y = Axis.build_linear("Chance of worse", 0, min(probability, 1), None, max_interval_count=5)
    losses = x.end * np.linspace(0, 1, _CURVE_POINT_COUNT) ** 2  # Denser where it is steepest.
    points = zip(losses.tolist(), assessed.result.sf(losses).clip(0, y.end).tolist(), strict=True)
    return LineChart("How likely is a worse year?", x, y, [Series("Today", [*points], style.NAVY)])
