"""Worksheet functions over History: the trend, the change since a period, and the back-test."""

import datetime
from itertools import takewhile
from typing import Annotated

from riskxl.errors import InputError, error_context
from riskxl.functions.catalogue import Example, worksheet_function
from riskxl.functions.cells import Cell, Rows
from riskxl.functions.kinds import make_choice_kind
from riskxl.functions.messages import format_diagnostic
from riskxl.functions.register_arguments import (
    CATEGORY,
    Controls,
    Evidence,
    History,
    Incidents,
    Insurance,
    Risks,
    Scales,
    Settings,
    Text,
    Tolerance,
    build_example_arguments,
    build_table,
)
from riskxl.functions.register_evaluation import (
    Evaluation,
    Tables,
    evaluate_ranges,
)
from riskxl.losses.measures import MEAN, P95, P99
from riskxl.notation.formatting import format_compact
from riskxl.numerics.cache import memoize_total
lazy from riskxl.ingest.grid import Sheet
lazy from riskxl.ingest.history.forecasts import backtest_periods
lazy from riskxl.ingest.history.period import Period
lazy from riskxl.ingest.history.sheet import find_period, parse_history
lazy from riskxl.register.attribution import attribute_change, is_same_currency
lazy from riskxl.register.evidence import UpdatedRegister, apply_evidence

_SERIAL_EPOCH = datetime.date(1899, 12, 30)
_BYTES_PER_ROW = 4_000  # Tuned: a line's cells, and its part of a decoded register.
_BYTES_PER_RISK = 8_000  # Tuned: its models and posterior.

_EXAMPLE_HEADER = (
    "Period,Line,Record,ID,Name,Value,Expected loss,p50,p95,p99,tvar99,Category,Owner,Status,Group,"
    "Frequency,Probability,Vulnerability,Loss,Secondary chance,Secondary loss,Risk ID,Factor,Date,"
    "Events,Trials,Years,Counts,Annual cost"
)
_EXAMPLE_COLUMNS = _EXAMPLE_HEADER.split(",")
_EXAMPLE_RESULTS = {"Expected loss": 100, "p50": 0, "p95": 1000, "p99": 1000, "tvar99": 1000}
_EXAMPLE_LINES: list[dict[str, Cell]] = [
    {"Record": "Total", **_EXAMPLE_RESULTS},
    {"Record": "About", "Name": "Order", "Value": 1},
    {"Record": "About", "Name": "Lines", "Value": 6},
    {
        "Record": "Risk",
        "ID": "A",
        "Name": "A",
        "Probability": 0.1,
        "Loss": 1000,
        **_EXAMPLE_RESULTS,
    },
    {"Record": "Setting", "Name": "Currency"},
    {"Record": "Setting", "Name": "Seed", "Value": 1},
]
# In format 1, which has no digests: at the end of 2025, A had a 10% chance of a loss of 1,000.
_EXAMPLE_HISTORY = [
    _EXAMPLE_COLUMNS,
    *(
        ["2025-Q4", number, *(line.get(column, "") for column in _EXAMPLE_COLUMNS[2:])]
        for number, line in enumerate(_EXAMPLE_LINES, 1)
    ),
]
_EXAMPLE_RISK = [["ID", "Probability", "Loss"], ["A", 0.3, 1000]]
_EXAMPLE_SETTINGS = [["Incident log start", "2026-01-01"], ["As of", "2026-12-31"]]
_EXAMPLE_INCIDENTS = [["Date", "Risk ID", "Loss"], ["2026-03-01", "A", 1000]]


def _parse_periods(tables: Tables) -> tuple[Period, ...]:
    rows = tables.by_sheet.get("History", [])
    if len(rows) <= 2 and not any("Record" in row for row in rows):
        return ()  # Only a title and a note: nothing is recorded yet.
    with error_context("history"):
        if (parsed := parse_history([Sheet("History", rows)])) is None:
            raise InputError(
                "the range has no History header.", "Give the whole History sheet, from A1."
            )
        return parsed.periods


_get_cached_periods = memoize_total(
    _parse_periods, get_size=lambda periods: _BYTES_PER_ROW * sum(len(p.rows) for p in periods)
)


def _read_history(history: Rows | None) -> Tables:
    return Tables.from_ranges([history], ["History"])


def _get_periods(tables: Tables) -> tuple[Period, ...]:
    """The periods, oldest first. A range that ends within the last is refused."""
    periods = _get_cached_periods(tables)
    if periods:
        with error_context("history"):
            max(periods, key=lambda period: max(period.row_numbers)).verify()
    return periods


@worksheet_function("REGISTER_TREND", CATEGORY, Example((_EXAMPLE_HISTORY,), 100, (2, 3)))
def register_trend(history: History = None) -> Rows:
    """The portfolio's results in each recorded period, oldest first.

    The columns are the period, its date as a serial number, mean, p95, p99 and the currency.
    Periods before a change of currency are left out. With no periods, it gives an empty row.
    """
    periods = _get_periods(_read_history(history))
    currency = next((period.currency for period in reversed(periods) if period.currency), "")
    recent = takewhile(lambda each: is_same_currency(each.currency, currency), reversed(periods))
    rows = (
        [
            *(each.label, each.date and (each.date - _SERIAL_EPOCH).days),
            *(each.portfolio.mean, each.portfolio.p95, each.portfolio.p99, each.currency),
        ]
        for each in reversed(list(recent))
    )
    labels = (measure.long_label for measure in (MEAN, P95, P99))
    return build_table(("Period", "Date", *labels, "Currency"), rows)


@worksheet_function(
    "REGISTER_CHANGE",
    CATEGORY,
    Example(build_example_arguments(_EXAMPLE_HISTORY, risks=_EXAMPLE_RISK), 200, (2, 4)),
)
def register_change(
    risks: Risks,
    evidence: Evidence = None,
    controls: Controls = None,
    scales: Scales = None,
    settings: Settings = None,
    incidents: Incidents = None,
    insurance: Insurance = None,
    tolerance: Tolerance = None,
    history: History = None,
    period: Annotated[
        str | None, Text, "The period to compare with. The default is the latest."
    ] = None,
) -> Rows:
    """Why expected loss has moved since a recorded period, as `riskxl compare` gives it.

    The columns are ID, name, cause, amount, and a re-estimate's old value, new value and rationale.
    The first row, All, is the total, to which the others sum. With no periods, it gives an empty
    row.
    """
    ranges = risks, evidence, controls, scales, settings, incidents, insurance, tolerance
    return evaluate_ranges(*ranges).get_table(_build_change, _read_history(history), period)


def _update_period(history: Tables, label: str) -> UpdatedRegister:
    return apply_evidence(find_period(_get_periods(history), label).register)


_get_updated_register = memoize_total(
    _update_period, get_size=lambda updated: _BYTES_PER_RISK * len(updated.updated_risks)
)


def _build_change(evaluation: Evaluation, history: Tables, label: str | None) -> Rows:
    header = "ID", "Risk", "Cause", "Change", "Old", "New", "Rationale"
    if not (periods := _get_periods(history)):
        return build_table(header, ())
    analysis = evaluation.analysis
    with error_context("period"):
        label = find_period(periods, label).label if label else periods[-1].label
    attribution = attribute_change(_get_updated_register(history, label), analysis.updated)
    before, after = attribution.before, attribution.after
    amounts = (format_compact(amount, analysis.currency) for amount in (before, after))
    summary = "Expected loss was {1} in {0}, and is {2} now.".format(label, *amounts)
    note = " ".join(map(format_diagnostic, attribution.warnings))
    rows = (
        [c.id, c.name, c.label.capitalize(), c.amount, c.old_value, c.new_value, c.rationale]
        for c in attribution.changes
    )
    return build_table(header, [["All", summary, note, after - before], *rows])


@worksheet_function(
    "REGISTER_BACKTEST",
    CATEGORY,
    Example(
        build_example_arguments(
            _EXAMPLE_HISTORY,
            risks=_EXAMPLE_RISK,
            settings=_EXAMPLE_SETTINGS,
            incidents=_EXAMPLE_INCIDENTS,
        ),
        0.95,  # P(less) + P(equal) / 2 = 0.9 + 0.1 / 2.
        (2, 7),
    ),
)
def register_backtest(
    risks: Risks,
    evidence: Evidence = None,
    controls: Controls = None,
    scales: Scales = None,
    settings: Settings = None,
    incidents: Incidents = None,
    insurance: Insurance = None,
    tolerance: Tolerance = None,
    history: History = None,
    output: Annotated[
        str,
        make_choice_kind("periods", "risks", "experts", "summary"),
        "periods (the default), risks or experts for a table, or summary for the verdict.",
    ] = "periods",
) -> Rows:
    """Each recorded forecast against the incidents that followed, as `riskxl backtest` gives it.

    `periods` gives the period, its length in years, the expected loss, the ends of its 90%
    interval, the actual loss, its percentile from 0 to 1, and the loss of unmatched incidents.
    `risks` and `experts` give the expected and actual events and losses. It gives an empty row
    until a dated period is followed by a complete incident log.
    """
    ranges = risks, evidence, controls, scales, settings, incidents, insurance, tolerance
    return evaluate_ranges(*ranges).get_table(_build_backtest, _read_history(history), output)


def _build_backtest(evaluation: Evaluation, history: Tables, output: str) -> Rows:
    periods = _get_periods(history)
    backtest = backtest_periods(evaluation.analysis.register, periods) if periods else None
    if output == "summary":
        return build_table(["Verdict"], [[backtest.summary]] if backtest else ())
    if output == "periods":
        return build_table(
            ("Period", "Years", "Expected", "Low", "High", "Actual", "Percentile", "Unmatched"),
            (
                [
                    s.label,
                    s.years,
                    s.expected,
                    s.low,
                    s.high,
                    s.actual,
                    s.percentile,
                    s.unmatched_loss,
                ]
                for s in (backtest.periods if backtest else ())
            ),
        )
    scores = getattr(backtest, output, ())
    return build_table(
        ("Name", "Expected events", "Events", "Expected loss", "Loss"),
        ([s.name, s.expected_events, s.events, s.expected_loss, s.loss] for s in scores),
    )
