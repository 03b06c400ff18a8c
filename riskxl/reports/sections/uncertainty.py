"""The Uncertainty section: the tornado, event variability, and the value of information."""

from collections.abc import Iterator, Sequence
from functools import partial
from math import isfinite

from riskxl.errors import InputError
from riskxl.notation.formatting import format_compact
from riskxl.register.analysis import RegisterAnalysis
from riskxl.register.controls import get_proposed_controls
from riskxl.register.model import Factor
from riskxl.register.sensitivity import Swing, SwingKind
from riskxl.reports import style
from riskxl.reports.content import (
    MAX_BAR_LABEL_LENGTH,
    Amount,
    Bar,
    BarChart,
    Block,
    Cell,
    Percentage,
    Section,
    Table,
    Text,
    format_risk_label,
    truncate_label,
)
from riskxl.reports.unavailable import build_blocks, guard_section

_MAX_PARAMETERS, _MAX_VARIABLES = 10, 5  # Tuned: the section fits one page.
_MIN_VALUE_FRACTION = 1e-6  # Tuned: of expected loss. A smaller value is not worth listing.


@guard_section("Uncertainty")
def build_uncertainty_section(analysis: RegisterAnalysis) -> Section:
    """Build the tornado of uncertain parameters, and a separate table of event variability."""
    parameters, variables = (
        [swing for swing in analysis.swings if swing.kind is kind]
        for kind in (SwingKind.PARAMETER, SwingKind.VARIABILITY)
    )
    blocks = list(_iter_tornado_blocks(analysis, parameters[:_MAX_PARAMETERS]))
    if variables:
        blocks += [
            _build_swing_table(analysis, "What varies by chance", variables[:_MAX_VARIABLES]),
            Text(
                "Losses differ from event to event, and counts from year to year, however well "
                "they are measured. The change is that in a year's expected loss if every one "
                "were at that percentile.",
                "note",
            ),
        ]
    if not isfinite(analysis.assessment.portfolio.mean):
        blocks.append(Text("Risks with an infinite expected loss are left out.", "note"))
    return Section("Uncertainty", blocks)


def _iter_tornado_blocks(analysis: RegisterAnalysis, swings: Sequence[Swing]) -> Iterator[Block]:
    if not swings:
        yield Text("No uncertain rate, probability or reduction moves a finite expected loss.")
        return
    yield Text(
        "How a year's expected loss would change if one uncertain rate, probability or reduction "
        "turned out to be at its 5th or its 95th percentile, with the rest as they are. "
        "Measurement can narrow these."
    )
    bars = []
    for swing in swings:
        low, high = sorted((swing.change_at_low, swing.change_at_high))
        caption = " to ".join(str(Amount(end, analysis.currency, True)) for end in (low, high))
        label = truncate_label(_format_swing_label(swing), MAX_BAR_LABEL_LENGTH)
        bars.append(Bar(label, low, high, style.AMBER, caption))
    yield BarChart("Change in expected loss", bars, analysis.currency)
    yield _build_swing_table(analysis, "The inputs that matter most", swings)


def _format_swing_label(swing: Swing) -> str:
    """The subject of a shared occurrence already names its event, which spans several risks."""
    event = swing.risk.shared_event
    is_shared = event and not swing.control_id and swing.subject.endswith(f" of {event}")
    return swing.subject if is_shared else f"{swing.subject}: {format_risk_label(swing.risk)}"


def _build_swing_table(analysis: RegisterAnalysis, title: str, swings: Sequence[Swing]) -> Table:
    to_change = partial(Amount, currency=analysis.currency, signed=True)
    rows = [
        [
            swing.risk.id,
            swing.risk.name,
            swing.subject,
            *(_format_input(analysis, swing, value) for value in (swing.low, swing.high)),
            to_change(swing.change_at_low),
            to_change(swing.change_at_high),
        ]
        for swing in swings
    ]
    header = ("ID", "Risk", "Input", "Its p5", "Its p95", "Change at p5", "Change at p95")
    return Table.from_risk_rows(title, header, rows, 3)


def _format_input(analysis: RegisterAnalysis, swing: Swing, value: float) -> Cell:
    if swing.is_fraction:
        return Percentage(value)
    if swing.factor is Factor.FREQUENCY:
        return f"{format_compact(value)} a year"
    return Amount(value, analysis.currency)


def build_information_blocks(analysis: RegisterAnalysis) -> list[Block]:
    """Build "What to measure next": the ranked expected values of perfect information."""
    return build_blocks("What to measure next", partial(_iter_information_blocks, analysis))


def _iter_information_blocks(analysis: RegisterAnalysis) -> Iterator[Block]:
    if not get_proposed_controls(analysis.register):
        yield Text("No control is proposed, so there is no choice for a measurement to change.")
        return
    mean = analysis.annual_assessment.portfolio.mean
    min_value = _MIN_VALUE_FRACTION * mean if isfinite(mean) else 0
    try:
        values = [each for each in analysis.information_values if each.value > min_value]
    except InputError as error:
        yield Text(f"What to measure next: not available. {error}")
        return
    if not values:
        yield Text("No single measurement is likely to change which controls are worth buying.")
        return
    names = {risk.id: risk.name for risk in analysis.register.risks}
    rows: list[list[Cell]] = [
        [
            each.parameter.risk_id,
            each.parameter.shared_event or names[each.parameter.risk_id],
            each.parameter.subject + " (approximate)" * (not each.is_exact),
            Amount(each.value, analysis.currency),
        ]
        for each in values[:_MAX_PARAMETERS]
    ]
    yield Table.from_risk_rows(
        "What to measure next", ("ID", "Risk", "Input", "Worth a year"), rows, 3
    )
    yield Text(
        "The expected gain from knowing an input exactly before choosing among the proposed "
        "controls. It is the most that measuring that input alone is worth.",
        "note",
    )
