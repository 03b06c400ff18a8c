"""The Tolerance section, and the chart of loss exceedance curves against the tolerance line."""

from collections.abc import Sequence
from math import ceil, log, log10

import numpy as np

from riskxl.errors import AccuracyError
from riskxl.register.analysis import ControlState, RegisterAnalysis
from riskxl.register.controls import get_proposed_controls
from riskxl.register.tolerance import ToleranceCheck, sample_tolerance_line
from riskxl.register.verdict import classify_check, describe_locations
from riskxl.reports import style
from riskxl.reports.content import (
    Amount,
    Axis,
    Block,
    Cell,
    LineChart,
    Percentage,
    Section,
    Series,
    Stroke,
    Table,
    Text,
)
from riskxl.reports.sections.results import MEASURE_LABELS, build_measures_row
from riskxl.reports.unavailable import build_blocks, describe_unavailable, guard_section

_CURVE_POINT_COUNT = 121  # Tuned: enough for a smooth curve.
_NEGLIGIBLE_PROBABILITY = 1e-9  # Tuned: a lower probability does not extend the y-axis.
_MIN_FLAT_FRACTION = 0.8  # Tuned: a smaller fall in probability looks flat on a log axis.
_MIN_LINEAR_FRACTION = 1 / 30  # Tuned: the smallest legible fraction of a linear axis.
# The strokes differ too, so that the curves can be told apart in greyscale.
_STYLES: dict[ControlState, tuple[str, Stroke]] = {
    ControlState.BEFORE: (style.MUTED, "dotted"),
    ControlState.TODAY: (style.NAVY, "solid"),
    ControlState.PROPOSED: (style.TEAL, "dashed"),
}
_MIN_PROBABILITY = 0.001  # The y-axis minimum, unless the tolerance or the curve is lower.


@guard_section("Tolerance")
def build_tolerance_section(analysis: RegisterAnalysis) -> Section:
    """Build the verdict, and the total's measures for each state of the controls."""
    blocks: list[Block] = [build_verdict_text(analysis, with_proposed=True)]
    totals = analysis.totals
    if analysis.tolerance_points or any(unit.checks for unit in analysis.unit_tolerances):
        blocks += build_blocks(
            "Chances against tolerance", lambda: [_build_probability_table(analysis)]
        )
    rows = [build_measures_row(analysis, total.measures, state) for state, total in totals.items()]
    blocks.append(Table("The year's total loss", ("Portfolio", *MEASURE_LABELS), rows))
    if errors := [
        build_measures_row(analysis, total.standard_errors, state)
        for state, total in totals.items()
        if total.standard_errors
    ]:
        blocks.append(
            Table("Standard errors of those figures", ("Portfolio", *MEASURE_LABELS), errors)
        )
    if analysis.register.settings.insurance or analysis.register.policies:
        blocks.append(Text("All of these are before insurance.", "note"))
    return Section("Tolerance", blocks)


def build_verdict_text(analysis: RegisterAnalysis, with_proposed: bool = False) -> Text:
    """Build the verdict. `with_proposed` adds that with all proposed controls to a breach."""
    try:
        checks, text = analysis.check_tolerance(), analysis.describe_verdict()
    except AccuracyError as error:
        return Text(describe_unavailable("The tolerance verdict", error), "bad")
    if analysis.years > 1 and analysis.register.tolerance:
        text = f"Tolerance is for one year. {text}"
    all_checks = [*checks, *(check for unit in analysis.unit_tolerances for check in unit.checks)]
    if not any(check.breached for check in all_checks):
        return Text(text, "good" if all_checks else "plain")
    is_breached = any(check.breached for check in checks)
    if with_proposed and is_breached and get_proposed_controls(analysis.register):
        text += " " + _describe_proposed_verdict(analysis)
    return Text(text, "bad")


def _describe_proposed_verdict(analysis: RegisterAnalysis) -> str:
    try:
        checks = analysis.check_tolerance(ControlState.PROPOSED)
    except AccuracyError as error:
        return describe_unavailable("The verdict with proposed controls", error)
    subject = "the portfolio's tolerance" if analysis.unit_tolerances else "tolerance"
    still = "still " * any(check.breached for check in checks)
    outcome = describe_outcome(checks, analysis.currency)
    return f"With all proposed controls, {subject} would {still}be {outcome}."


def describe_outcome(checks: Sequence[ToleranceCheck], currency: str) -> str:
    """The predicate for a tolerance line: "met", or "breached at 1.00M"."""
    if breaches := [check for check in checks if check.breached]:
        return f"breached {describe_locations(breaches, currency)}"
    is_inconclusive = any(check.is_inconclusive for check in checks)
    return "met, by less than the simulation's error" if is_inconclusive else "met"


def build_exceedance_chart(analysis: RegisterAnalysis) -> LineChart:
    """Build a loss exceedance curve for each state of the controls, and the tolerance line."""
    totals, points = analysis.totals, analysis.tolerance_points
    low, high = analysis.annual_assessment.get_curve_range(list(totals.values()))
    x = _build_loss_axis(analysis, low, high)
    span = x.ticks[0], x.end, _CURVE_POINT_COUNT
    losses = np.geomspace(*span) if x.is_log else np.linspace(*span)
    probabilities = {state: total.sf(losses) for state, total in totals.items()}
    low_probabilities = [
        probabilities[ControlState.TODAY][0] / 10,
        *(point.probability for point in points),
    ]
    y = Axis.build_logarithmic(
        "Chance of a worse year",
        min(
            _MIN_PROBABILITY,
            *(each for each in low_probabilities if each > _NEGLIGIBLE_PROBABILITY),
            1,
        ),
        1,
        None,
    )
    series = [
        Series(state, _clip_curve(y.ticks[0], losses.tolist(), curve.tolist()), *_STYLES[state])
        for state, curve in probabilities.items()
    ]
    if points:
        # The stated points alone give the line only if log-log axes can show them all.
        is_straight = len(points) == 1 or (
            x.is_log and all(point.loss and point.probability >= y.ticks[0] for point in points)
        )
        line = (
            sorted((p.loss, p.probability) for p in points)
            if is_straight
            else sample_tolerance_line(points)
        )
        visible = [
            (max(loss, x.ticks[0]), max(probability, y.ticks[0])) for loss, probability in line
        ]
        name = "Tolerance, set at the marks" if is_straight else "Tolerance"
        series.append(
            Series(name, visible, style.RED, "dash_dot", "diamond" if is_straight else None)
        )
    return LineChart("How likely is a year worse than each amount?", x, y, series)


def _clip_curve(
    y_min: float, losses: list[float], probabilities: list[float]
) -> list[tuple[float, float]]:
    """Return the curve's points down to `y_min`, since a logarithmic axis cannot show zero."""
    points: list[tuple[float, float]] = []
    for loss, probability in zip(losses, probabilities, strict=True):
        if probability <= y_min:
            if points and probability > 0:  # Interpolate the crossing of y_min.
                previous_loss, previous_probability = points[-1]
                loss = previous_loss + (loss - previous_loss) * log(
                    previous_probability / y_min
                ) / log(previous_probability / probability)
            return [*points, (loss, y_min)]
        points.append((loss, probability))
    return points


def _format_outcome(check: ToleranceCheck) -> Cell:
    outcome = classify_check(check)
    if check.segment:
        outcome += " between points"
    return Text(outcome, "bad") if check.breached or check.is_inconclusive else outcome


def _build_loss_axis(analysis: RegisterAnalysis, low: float, high: float) -> Axis:
    """Use a linear axis unless it would bend the tolerance line or compress losses near 0."""
    total, title = analysis.annual_assessment.total, "Loss in a year"
    min_legible_loss = high * _MIN_LINEAR_FRACTION
    is_median_illegible = total.sf(min_legible_loss) < total.sf(0.0) / 2
    losses = [point.loss for point in analysis.tolerance_points if point.loss]
    if is_median_illegible or len(losses) > 1 or any(loss < min_legible_loss for loss in losses):
        low = _skip_flat_decade(analysis, low, min([high / 10, *losses]))
        return Axis.build_logarithmic(title, low, high, analysis.currency)
    return Axis.build_linear(title, low, high, analysis.currency)


def _skip_flat_decade(analysis: RegisterAnalysis, low: float, limit: float) -> float:
    """Round `low` up to a power of ten below `limit`, if every curve is nearly flat up to it."""
    start = 10.0 ** ceil(log10(low))
    is_flat = start < limit and all(
        total.sf(start) >= _MIN_FLAT_FRACTION * total.sf(0.0) for total in analysis.totals.values()
    )
    return start if is_flat else low


def _build_probability_table(analysis: RegisterAnalysis) -> Table:
    checks: list[tuple[str, ToleranceCheck]] = [
        (state, check) for state in analysis.totals for check in analysis.check_tolerance(state)
    ]
    for unit in analysis.unit_tolerances:
        checks += [(f"{unit.name}, today", check) for check in unit.checks]
    is_simulated = any(check.error is not None for _, check in checks)
    rows: list[list[Cell]] = [
        [
            label,
            Amount(check.loss, analysis.currency),
            *map(Percentage, (check.acceptable, check.probability)),
            *["" if check.error is None else Percentage(float(f"{check.error:.2g}"))]
            * is_simulated,
            _format_outcome(check),
        ]
        for label, check in checks
    ]
    header = ["Portfolio", "A year worse than", "Tolerance", "Chance"]
    header += ["Standard error"] * is_simulated
    return Table("Chances against tolerance", [*header, "Verdict"], rows)
