"""The Risk map section: every risk by its frequency and its loss for each event."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import product
from math import ceil, floor, fsum, inf, log10

from riskxl.distributions import Constant, Distribution, Mixture, Product
from riskxl.losses.event_loss import ONE
from riskxl.losses.measures import MEAN
from riskxl.register.analysis import RegisterAnalysis
from riskxl.register.model import ExpertModel, Factor, Risk
from riskxl.reports import style
from riskxl.reports.content import (
    Amount,
    Axis,
    Cell,
    Label,
    LineChart,
    Number,
    Section,
    Series,
    Side,
    Table,
    Text,
    format_tick,
    pluralize,
)
from riskxl.reports.unavailable import guard_section

type Point = tuple[float, float]

_RANGE_LEVELS = (0.05, 0.95)
# All tuned for legibility. Sizes are fractions of the plot area.
_MAX_LABELLED_RISKS = 10
# Other IDs are replaced by ranks: they are long, or XlsxWriter could read one as a formula.
_SHORT_ID = re.compile(r"[\w .-]{1,8}")
_MAX_RANGE_RATIO = 30  # A range extends an axis by at most this factor beyond its point.
_MAX_CONTOURS = 6
_CHARACTER_WIDTH, _LABEL_HEIGHT, _LABEL_GAP = 0.012, 0.04, 0.012


@dataclass(frozen=True)
class RiskPosition:
    """A residual risk with an expected annual loss of `mean`, as frequency times severity."""

    risk: Risk
    mean: float

    @cached_property
    def point(self) -> Point:
        """The expected number of loss events a year, and the mean loss in one."""
        rate = fsum(model.weight * _compute_event_rate(model) for model in self.risk.models)
        return rate, self.mean / rate if rate else 0.0

    @cached_property
    def rate_range(self) -> Point:
        parts = ((model.weight, _build_event_rate(model)) for model in self.risk.models)
        return _compute_range(Mixture.from_weighted_parts(parts))

    @cached_property
    def loss_range(self) -> Point:
        """A model's share of the events is its weight times its rate."""
        weights = [model.weight * _compute_event_rate(model) for model in self.risk.models]
        parts = (
            (weight / self.point[0], replace(model.event_loss, vulnerability=ONE).marginal)
            for weight, model in zip(weights, self.risk.models, strict=True)
            if weight
        )
        return _compute_range(Mixture.from_weighted_parts(parts))


def _compute_event_rate(model: ExpertModel) -> float:
    vulnerability = model.estimates.get(Factor.VULNERABILITY, ONE)
    return model.estimates[model.occurrence_factor].mean * vulnerability.mean


def _build_event_rate(model: ExpertModel) -> Distribution:
    """The uncertain rate of loss events. A count stands at its mean, as its spread is chance."""
    occurrence = model.estimates[model.occurrence_factor]
    rate = Constant(occurrence.mean) if occurrence.is_count else occurrence
    return Product.from_factors(rate, model.estimates.get(Factor.VULNERABILITY, ONE))


def _compute_range(distribution: Distribution) -> Point:
    low, high = map(distribution.quantile, _RANGE_LEVELS)
    return low, high


@guard_section("Risk map")
def build_risk_map_section(analysis: RegisterAnalysis) -> Section:
    """Build the plot of every risk, with ranges, labels and a table for the largest."""
    ranked = [RiskPosition(each.risk, each.mean) for each in analysis.annual_assessment.ranked]
    positions = [each for each in ranked if all(0 < value < inf for value in each.point)]
    if not positions:
        return Section("Risk map", [Text("No risk has a positive, finite expected loss to plot.")])
    top = positions[:_MAX_LABELLED_RISKS]
    has_short_ids = all(_SHORT_ID.fullmatch(each.risk.id) for each in top)
    labels = [each.risk.id if has_short_ids else str(rank) for rank, each in enumerate(top, 1)]
    note = (
        "Each dot is a risk today, at its average frequency and average loss. Risks on one "
        "diagonal have the same expected loss a year. Bars run from the 5th to the 95th "
        "percentile: across, for how sure the frequency is (one given as a count is taken at its "
        "average); up, for how much events differ."
    )
    if omitted_count := len(ranked) - len(positions):
        note += f" Left out: {pluralize(omitted_count, 'risk')} with a zero or infinite average."
    chart = _build_chart(positions, labels, analysis.currency)
    table = _build_table(top, () if has_short_ids else labels, analysis.currency)
    return Section("Risk map", [chart, Text(note, "note"), table])


def _build_chart(
    positions: Sequence[RiskPosition], labels: Sequence[str], currency: str
) -> LineChart:
    top, others = positions[: len(labels)], positions[len(labels) :]
    points = [each.point for each in positions]
    rates, losses = zip(*points, strict=True)
    x_span = _compute_span(rates, [each.rate_range for each in top])
    y_span = _compute_span(losses, [each.loss_range for each in top])
    x = replace(Axis.build_logarithmic("Loss events a year", *x_span, None), is_rate=True)
    y = Axis.build_logarithmic("Loss for each event", *y_span, currency)
    series = list(_iter_contours(x, y))
    if others:
        name = f"The other {pluralize(len(others), 'risk')}"
        series.append(Series(name, points[len(top) :], style.GREY, "none", "dot"))
    for each in top:
        rate, loss = each.point
        path = [(end, loss) for end in each.rate_range] + [each.point]
        path += [(rate, end) for end in each.loss_range]
        clipped = [(x.clip(a), y.clip(b)) for a, b in path]
        is_first = each is top[0]
        series.append(Series("90% ranges", clipped, style.BLUE, "thin", in_legend=is_first))
    fractions = [(x.to_fraction(rate), y.to_fraction(loss)) for rate, loss in points[: len(top)]]
    sides = choose_label_sides(fractions, labels)
    name = f"The {len(top)} largest risks" if others else "Risks"
    for each, label in zip(top, map(Label, labels, sides, strict=True), strict=True):
        series.append(
            Series(name, [each.point], style.NAVY, "none", "circle", label, each is top[0])
        )
    return LineChart("How often, and how much each time?", x, y, series, "large")


def _compute_span(values: Sequence[float], ranges: Sequence[Point]) -> Point:
    """The powers of ten around `values`, and around the `ranges` of the first of them."""
    ends = [
        min(max(end, value / _MAX_RANGE_RATIO), value * _MAX_RANGE_RATIO)
        for value, interval in zip(values, ranges, strict=False)
        for end in interval
    ]
    low, high = min(*ends, min(values) / 1.2), max(*ends, max(values) * 1.2)
    return 10.0 ** floor(log10(low)), 10.0 ** ceil(log10(high))


def _iter_contours(x: Axis, y: Axis) -> Iterator[Series]:
    """Yield lines of equal expected loss, at powers of ten, each labelled near its upper end."""
    left, right, bottom, top = (round(log10(v)) for v in (x.ticks[0], x.end, y.ticks[0], y.end))
    powers = range(left + bottom + 1, right + top)
    for power in powers[:: ceil(len(powers) / _MAX_CONTOURS)]:
        start, end = max(left, power - top), min(right, power - bottom)
        inset = 0.035 * max(right - left, top - bottom)
        points = [(10.0**each, 10.0 ** (power - each)) for each in (start, start + inset, end)]
        label = Label(format_tick(10.0**power, y), "right", 1)
        is_first = power == powers[0]
        yield Series("Equal expected loss", points, style.MUTED, "dotted", None, label, is_first)


def choose_label_sides(points: Sequence[Point], labels: Sequence[str]) -> list[Side]:
    """For each label in turn, choose the side with least overlap of points and earlier labels."""
    half_height = _LABEL_HEIGHT / 2
    boxes = [(x, y, _LABEL_GAP / 2, _LABEL_GAP) for x, y in points]  # Centres and half sizes.
    sides: list[Side] = []
    for (x, y), label in zip(points, labels, strict=True):
        half_width = _CHARACTER_WIDTH * len(label) / 2
        dx, dy = half_width + _LABEL_GAP, half_height + _LABEL_GAP
        centres: dict[Side, Point] = {
            "right": (x + dx, y),
            "left": (x - dx, y),
            "above": (x, y + dy),
            "below": (x, y - dy),
        }
        overlaps = dict.fromkeys(centres, 0.0)
        for (side, (a, b)), (c, d, width, height) in product(centres.items(), boxes):
            horizontal = max(half_width + width - abs(a - c), 0)
            overlaps[side] += horizontal * max(half_height + height - abs(b - d), 0)
        sides.append(min(overlaps, key=overlaps.__getitem__))
        boxes.append((*centres[sides[-1]], half_width, half_height))
    return sides


def _build_table(top: Sequence[RiskPosition], ranks: Sequence[str], currency: str) -> Table:
    def format_range(low: Cell, high: Cell) -> str:
        return "" if str(low) == str(high) else f"{low} to {high}"

    rows: list[list[Cell]] = [
        [
            ranks[index] if ranks else each.risk.id,
            each.risk.name,
            Number(each.point[0]),
            format_range(*map(Number, each.rate_range)),
            Amount(each.point[1], currency),
            format_range(*(Amount(end, currency) for end in each.loss_range)),
            Amount(each.mean, currency),
        ]
        for index, each in enumerate(top)
    ]
    header = ("ID", "Risk", "Events a year", "Range", "Loss for each", "Range", MEAN.label)
    return Table.from_risk_rows("The labelled risks", header, rows, 2)
