"""The content model of a report, which the HTML, workbook and terminal renderers share."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from math import ceil, floor, isfinite, isnan, log10
from typing import Literal

from riskxl.notation.formatting import format_compact, format_percent
from riskxl.register.model import Risk
from riskxl.reports import style

Tone = Literal["plain", "note", "good", "bad"]
Stroke = Literal["solid", "dashed", "dotted", "dash_dot", "thin", "none"]
Marker = Literal["circle", "square", "diamond", "dot"]
Side = Literal["right", "left", "above", "below"]
ChartSize = Literal["small", "medium", "large"]

MAX_BAR_LABEL_LENGTH = 96  # Tuned: two lines. A table gives each name in full.

_MIN_PERCENTAGE = 1e-5  # A smaller positive value is shown as "under 0.001%".
_MAX_SUBDIVIDED_DECADES = 3  # Tuned: up to this, a log axis of amounts has ticks at 2 and 5.
_MAX_TICK_INTERVALS = 6  # Tuned: for a legible linear axis.


@dataclass(frozen=True)
class Amount:
    """Money, shown to three significant digits."""

    value: float
    currency: str
    signed: bool = False

    def __str__(self) -> str:
        if isnan(self.value):
            return "n/a"
        return "+" * (self.signed and self.value > 0) + format_compact(self.value, self.currency)


@dataclass(frozen=True)
class Number:
    """A number with no unit, shown to three significant digits."""

    value: float

    def __str__(self) -> str:
        return format_compact(self.value)


@dataclass(frozen=True)
class Percentage:
    """A probability or a proportion, as a percentage with at most three significant digits."""

    value: float
    padded: bool = False  # With its trailing zeros: 14.0%.

    @property
    def decimals(self) -> int:
        return len(str(self).rstrip("%").partition(".")[2])

    @property
    def is_number(self) -> bool:
        return isfinite(self.value) and not 0 < self.value < _MIN_PERCENTAGE

    def __str__(self) -> str:
        if 0 < self.value < _MIN_PERCENTAGE:
            return "under 0.001%"
        if self.padded and abs(self.value) < 1:
            return f"{format_compact(100 * self.value)}%"
        return format_percent(self.value)


@dataclass(frozen=True)
class Text:
    """A paragraph, or a highlighted table cell."""

    text: str
    tone: Tone = "plain"

    def __str__(self) -> str:
        return self.text

    @property
    def unbroken(self) -> str:
        """The text with a no-break space between each currency code and its amount."""
        return re.sub(r"\b([A-Z]{3}) (?=\d)", "\\1\N{NO-BREAK SPACE}", self.text)


Cell = str | Amount | Number | Percentage | Text  # Text in a cell is a warning.


@dataclass(frozen=True)
class Tile:
    """A headline amount on the summary page."""

    label: str
    amount: Amount
    caption: str


@dataclass(frozen=True)
class Tiles:
    tiles: Sequence[Tile]


@dataclass(frozen=True)
class Table:
    """A table whose first `text_columns` columns are text, and the rest numeric."""

    title: str
    header: Sequence[str]
    rows: Sequence[Sequence[Cell]]
    text_columns: int = 1
    total: Sequence[Cell] = ()

    @classmethod
    def from_risk_rows(
        cls,
        title: str,
        header: Sequence[str],
        rows: Sequence[Sequence[Cell]],
        text_columns: int,
        total: Sequence[Cell] = (),
    ) -> Table:
        """Build a table of rows that start with an ID and a name. Omit IDs that equal the names."""
        start = int(all(row[0] == row[1] for row in rows))
        trimmed_rows = [row[start:] for row in rows]
        return cls(title, header[start:], trimmed_rows, text_columns - start, total[start:])

    @property
    def has_ids(self) -> bool:
        return self.header[0] == "ID"


@dataclass(frozen=True)
class Axis:
    """An axis of amounts or, if `currency` is None, of probabilities or rates (`is_rate`)."""

    title: str
    ticks: Sequence[float]  # The axis starts at the first.
    end: float
    currency: str | None
    is_log: bool = False
    is_rate: bool = False

    @classmethod
    def build_linear(
        cls,
        title: str,
        low: float,
        high: float,
        currency: str | None,
        max_interval_count: int = _MAX_TICK_INTERVALS,
    ) -> Axis:
        high = high if high > low else low + 1
        power = 10.0 ** floor(log10((high - low) / max_interval_count))
        step = next(
            n * power for n in (1, 2, 5, 10) if max_interval_count * n * power >= high - low
        )
        steps = range(floor(low / step), ceil(high / step) + 1)
        return cls(title, [n * step for n in steps], steps[-1] * step, currency)

    @classmethod
    def build_logarithmic(cls, title: str, low: float, high: float, currency: str | None) -> Axis:
        powers = range(floor(log10(low)), floor(log10(high)) + 1)
        is_narrow = currency is not None and len(powers) <= _MAX_SUBDIVIDED_DECADES
        multiples = (1, 2, 5) if is_narrow else (1,)
        ticks = [multiple * 10.0**power for power in powers for multiple in multiples]
        return cls(title, [tick for tick in ticks if tick <= high], high, currency, is_log=True)

    def to_cell(self, value: float) -> Amount | Number | Percentage:
        if self.currency is not None:
            return Amount(value, self.currency)
        return Number(value) if self.is_rate else Percentage(value)

    def to_fraction(self, value: float) -> float:
        """The position of `value`, from 0 at the start of the axis to 1 at its end."""
        low, high = self.ticks[0], self.end
        if self.is_log:
            low, high, value = log10(low), log10(high), log10(value)
        return (value - low) / (high - low)

    def clip(self, value: float) -> float:
        return min(max(value, self.ticks[0]), self.end)


@dataclass(frozen=True)
class Label:
    """Text on one `side` of the point at `index` in a series."""

    text: str
    side: Side
    index: int = 0


@dataclass(frozen=True)
class Series:
    name: str
    points: Sequence[tuple[float, float]]
    colour: str
    stroke: Stroke = "solid"
    marker: Marker | None = None
    label: Label | None = None
    in_legend: bool = True


@dataclass(frozen=True)
class LineChart:
    """A line chart. Where `x` is a list of labels, a point's first value is an index into it."""

    title: str
    x: Axis | Sequence[str]
    y: Axis
    series: Sequence[Series]
    size: ChartSize = "medium"


@dataclass(frozen=True)
class Bar:
    """A bar from `start` to `end`. Its negative part has a different colour."""

    label: str
    start: float
    end: float
    colour: str
    caption: str

    @property
    def segments(self) -> tuple[tuple[float, float, str], ...]:
        """The start, end and colour of the negative part, then of the positive part."""
        below = (min(self.start, 0), min(self.end, 0), style.TEAL)
        return below, (max(self.start, 0), max(self.end, 0), self.colour)


@dataclass(frozen=True)
class BarChart:
    title: str
    bars: Sequence[Bar]
    currency: str

    @property
    def axis(self) -> Axis:
        low, high = min(0, *(b.start for b in self.bars)), max(0, *(b.end for b in self.bars))
        return Axis.build_linear("", low, high, self.currency)


@dataclass(frozen=True)
class SideBySide:
    charts: tuple[LineChart | BarChart, LineChart | BarChart]


@dataclass(frozen=True)
class Panel:
    """A titled list of `fields`, each a name and its text, beside a chart. It prints unsplit."""

    title: str
    summary: Text
    fields: Sequence[tuple[str, str]]
    chart: LineChart | None


Block = Text | Tiles | Table | LineChart | BarChart | SideBySide | Panel


@dataclass(frozen=True)
class Section:
    """One part of the HTML report, or one sheet of the workbook."""

    name: str
    blocks: Sequence[Block]


@dataclass(frozen=True)
class Report:
    title: str
    subtitle: str
    sections: Sequence[Section]


def build_percentage(part: float, total: float) -> Cell:
    """Return `part` as a percentage of `total`, or a blank if `total` is zero or not finite."""
    return Percentage(part / total, padded=True) if total and isfinite(total) else ""


def pluralize(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def format_list(items: Sequence[str], max_count: int = 4) -> str:
    """Join `items` as "a, b and c", with a count in place of those beyond `max_count`."""
    if len(items) > max_count:
        items = [*items[: max_count - 1], f"{len(items) - max_count + 1:,} others"]
    return " and ".join(filter(None, (", ".join(items[:-1]), items[-1])))


def format_tick(value: float, axis: Axis) -> str:
    """Format a tick without trailing zeros: 1M, not 1.00M."""
    return re.sub(r"(\.\d*[1-9])0+(?!\d)|\.0+(?!\d)", r"\1", str(axis.to_cell(value)))


def truncate_period_label(label: str) -> str:
    """Truncate the middle of `label`, since labels may differ only at either end."""
    return label if len(label) <= 12 else f"{label[:5]}…{label[-6:]}"


def format_risk_label(risk: Risk) -> str:
    """Prefix the name with the ID, since truncated names may be identical."""
    return " ".join(dict.fromkeys((risk.id, risk.name)))


def truncate_label(text: str, length: int) -> str:
    """Collapse whitespace in `text`, and truncate it to `length` characters with an ellipsis."""
    text = " ".join(text.split())
    return text if len(text) <= length else text[: length - 1].rstrip() + "…"
