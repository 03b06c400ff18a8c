"""Recorded forecasts against the losses that followed: the back-test's chart and table."""

from collections.abc import Iterator, Sequence
from functools import partial
from math import isfinite

from riskxl.register.backtest import Backtest, WindowScore
from riskxl.reports import style
from riskxl.reports.content import (
    Amount,
    Axis,
    Block,
    Cell,
    LineChart,
    Series,
    Table,
    Text,
    truncate_period_label,
)

_MAX_CHART_PERIODS = 8  # Tuned for legible labels.


def iter_forecast_blocks(backtest: Backtest | None) -> Iterator[Block]:
    """Yield the chart of forecast against actual loss, the back-test's sentence and its table."""
    if backtest is None:
        return
    settings = backtest.register.settings
    to_amount = partial(Amount, currency=settings.currency)
    yield _build_chart(backtest.periods[-_MAX_CHART_PERIODS:], settings.currency)
    yield Text(
        f"{backtest.summary} The 90% range held in {backtest.held_count:,} of "
        f"{len(backtest.periods):,}."
    )
    rows: list[list[Cell]] = [
        [
            score.label,
            f"{score.start} to {score.end}",
            *map(to_amount, (score.expected, score.low, score.high, score.actual)),
            Text("Outside", "bad") if score.is_outside else "Within",
        ]
        for score in backtest.periods
    ]
    header = ("Period", "Forecast for", "Expected", "p5", "p95", "Actual", "Outcome")
    yield Table("Forecasts and outcomes", header, rows, 2)
    notes = ["Each forecast is for the time until the next, and for the risks listed then."]
    if settings.incident_threshold:
        notes.append(f"Only losses above {to_amount(settings.incident_threshold)} are counted.")
    if any(score.unknown_count for score in backtest.periods):
        notes.append("Some incidents have no amount, so the actual losses are too low.")
    yield Text(" ".join(notes), "note")


def describe_last_year(backtest: Backtest | None) -> Iterator[Text]:
    """Yield a warning if the last twelve months fell outside their forecast."""
    if backtest and (score := backtest.last_year) and score.is_outside:
        to_amount = partial(Amount, currency=backtest.register.settings.currency)
        yield Text(
            f"The last twelve months cost {to_amount(score.actual)}, "
            f"{'above' if score.actual > score.high else 'below'} the 90% range of "
            f"{to_amount(score.low)} to {to_amount(score.high)} forecast in {score.label}.",
            "bad",
        )


def _build_chart(scores: Sequence[WindowScore], currency: str) -> LineChart:
    def list_points(values: Iterator[float]) -> list[tuple[float, float]]:
        return [(index, value) for index, value in enumerate(values) if isfinite(value)]

    highs, lows = list_points(s.high for s in scores), list_points(s.low for s in scores)
    series = [
        Series("90% range", highs, style.MUTED, "dashed", "dot"),
        Series("Low end", lows, style.MUTED, "dashed", "dot", in_legend=False),
        Series("Expected", list_points(s.expected for s in scores), style.NAVY, "solid", "circle"),
        Series("Actual", list_points(s.actual for s in scores), style.AMBER, "none", "diamond"),
    ]
    y_max = max(value for each in series for _, value in each.points)
    labels = [truncate_period_label(score.label) for score in scores]
    y = Axis.build_linear("Loss in the period", 0, y_max, currency)
    return LineChart("Forecast against actual", labels, y, series, "small")
