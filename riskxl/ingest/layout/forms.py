"""The column layouts of an estimate: one cell, low and high, three points, or percentiles."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

lazy from scipy.optimize import brentq

from riskxl.diagnostics import Option, get_column_letter
from riskxl.distributions import (
    Beta,
    Constant,
    Distribution,
    Lognormal,
    Pert,
    ProbabilityQuantiles,
    Quantiles,
    Triangular,
    Uniform,
)
from riskxl.errors import InputError, format_number
from riskxl.ingest.diagnostics import DiagnosticCollector
from riskxl.ingest.layout.headings import Heading, Part
from riskxl.ingest.layout.rows import Row
from riskxl.ingest.layout.tables import Column, Table
from riskxl.numerics.cache import memoize

DEFAULT_GAMMA = 4.0
_ZERO = re.compile(r"\D{0,4}0[0.,]*\D{0,4}")


@dataclass(frozen=True)
class EstimateForm:
    """Columns that together state one estimate, from the lowest to the highest."""

    columns: tuple[Column, ...]
    # One a column, and None for a most likely value. None if the ends are hard bounds.
    percentiles: tuple[float | None, ...] | None = None

    @cached_property
    def has_median(self) -> bool:
        return any(_get_heading(column).percentile == 0.5 for column in self.columns)

    @cached_property
    def has_stated_ends(self) -> bool:
        """Whether the header of an end names a percentile or a confidence level."""
        headings = map(_get_heading, (self.columns[0], self.columns[-1]))
        return any(heading.percentile or heading.coverage for heading in headings)

    def describe(self, is_probability: bool) -> str:
        headers = ", ".join(
            get_column_letter(column.index) + f' "{column.header}"' * bool(column.header)
            for column in self.columns
        )
        units = (_get_heading(column).units for column in self.columns)
        for times in sorted({(unit.multiple or 1) * (unit.per_year or 1) for unit in units} - {1}):
            headers += f", times {times:,.10g}"
        if len(self.columns) == 1:
            return headers
        if self.percentiles is None:
            shape = "PERT" if len(self.columns) == 3 else "uniform"
            return f"{headers}: a {shape} between hard bounds"
        *lower, high = (f"p{100 * level:g}" for level in self.percentiles if level)
        family = (
            "smooth distribution" if len(lower) > 1 else "beta" if is_probability else "lognormal"
        )
        return f"{headers}: {', '.join(lower)} and {high} of a {family}"


def find_forms(
    table: Table,
    columns: Sequence[Column],
    ends: str | None,
    diagnostics: DiagnosticCollector,
    rows: Sequence[Row] = (),
) -> list[EstimateForm]:
    """Group one factor's `columns` into forms. Each row fills one form."""
    stated = _select_percentile_columns(columns)
    parts = {
        part: [c for c in columns if _get_heading(c).part is part and c not in stated]
        for part in Part
    }
    forms = [EstimateForm((column,)) for column in parts[Part.ENTIRE]]
    for column in parts[Part.ENTIRE]:
        if _get_heading(column).coverage not in (None, 0.9):
            diagnostics.add_error(
                table.get_header_address(column),
                f'a range in one cell is a 90% interval, which "{column.label}" contradicts.',
                "Put its ends in two columns, each with its percentile in its header.",
            )
    lows, highs = (
        sorted(parts[part], key=lambda column: _get_heading(column).end != "min")
        for part in (Part.LOW, Part.HIGH)
    )
    modes = parts[Part.MODE]
    if stated:
        inner = [] if lows else modes
        in_order = (stated[0], *inner, *stated[1:])
        forms.append(
            EstimateForm(in_order, tuple(_get_heading(column).percentile for column in in_order))
        )
        modes = modes if lows else []
    if not lows and not highs:
        return forms + [EstimateForm((column,)) for column in modes]
    if len(modes) > 1:
        diagnostics.add_error(
            table.get_header_address(modes[1]),
            f'"{modes[0].label}" and "{modes[1].label}" cannot both be fitted.',
            t"Leave one out, as with {modes[0].ignore_option}.",
        )
        modes = modes[:1]
    if len(lows) != len(highs):
        unpaired = max(lows, highs, key=len)[-1]
        other = "high" if unpaired in lows else "low"
        end_name = _get_heading(unpaired).end_name
        other_name = {"min": "max", "max": "min"}.get(end_name, other)
        # An end is never offered as the whole estimate: a maximum would overstate it.
        alternative = t", or leave this one out with {unpaired.ignore_option}" if forms else t""
        diagnostics.add_error(
            table.get_header_address(unpaired),
            f'"{unpaired.label}" is one end of a range, and no column is its {other} end.',
            t"Add that column, or name it with "
            t"{Option('maps', f'Its header={unpaired.name} {other_name}')}{alternative}.",
        )
    for low, high in zip(lows, highs, strict=False):
        try:
            outer = _resolve_percentiles(low, bool(modes), high, ends)
            is_unstated = not (_get_heading(low).percentile or _get_heading(low).coverage)
            if ends == "bounds" and is_unstated and _has_zero_low(low, high, rows):
                outer = None  # 0 is no percentile of a lognormal or a beta.
            middle = (_get_heading(column).percentile for column in modes)
            forms.append(EstimateForm((low, *modes, high), outer and (outer[0], *middle, outer[1])))
        except InputError as error:
            diagnostics.add_exception(table.get_header_address(low), error)
            forms.append(EstimateForm((low, *modes, high)))  # Keep the form to validate its cells.
        modes = []
    return forms


def _has_zero_low(low: Column, high: Column, rows: Sequence[Row]) -> bool:
    return any(
        _ZERO.fullmatch(row.get_text(low)) and not _ZERO.fullmatch(row.get_text(high))
        for row in rows
    )


def _select_percentile_columns(columns: Sequence[Column]) -> list[Column]:
    """The columns that name distinct percentiles, ascending, if they make a form on their own."""
    stated = [c for c in columns if _get_heading(c).percentile and not _get_heading(c).coverage]
    stated.sort(key=lambda column: _get_heading(column).percentile or 0)
    positions = [list(Part).index(_get_heading(column).part) for column in stated]
    other_parts = [_get_heading(column).part for column in columns if column not in stated]
    is_form = (
        len({_get_heading(column).percentile for column in stated}) == len(stated) > 1
        and positions == sorted(positions)
        and other_parts.count(Part.LOW) == other_parts.count(Part.HIGH)
    )
    return stated if is_form else []


def _get_heading(column: Column) -> Heading:
    assert column.heading
    return column.heading


def _resolve_percentiles(
    low_column: Column, has_mode: bool, high_column: Column, ends: str | None
) -> tuple[float, float] | None:
    low, high = _get_heading(low_column), _get_heading(high_column)
    both = f'"{low_column.label}" and "{high_column.label}"'
    coverage = low.coverage or high.coverage
    if low.percentile and low.percentile == high.percentile:  # "Low (90%)" and "High (90%)".
        coverage = low.percentile
    if coverage:
        return (1 - coverage) / 2, (1 + coverage) / 2
    if low.percentile or high.percentile:
        if not (low.percentile and high.percentile and low.percentile < high.percentile):
            raise InputError(
                f"{both} do not name a lower and a higher percentile.",
                'Put one in each header, as in "Low (5%)" and "High (95%)".',
            )
        return low.percentile, high.percentile
    wording = {low.end, high.end}
    if wording == {"min"} and has_mode:
        return None
    if wording == {"low"} and not has_mode:
        return 0.05, 0.95
    if ends is None:
        raise InputError(
            f"nothing says whether {both} are hard bounds or the 5th and 95th percentiles, and "
            "the results differ widely.",
            t"Use {Option('ends', 'bounds')} or {Option('ends', 'percentiles')}.",
        )
    return None if ends == "bounds" else (0.05, 0.95)


@memoize
def build_estimate(
    numbers: tuple[float, ...],
    percentiles: tuple[float, ...] | None,
    is_probability: bool,
    has_median: bool,
    is_triangular: bool = False,
    gamma: float = DEFAULT_GAMMA,
) -> Distribution:
    """Fit a distribution to `numbers`: quantiles at `percentiles`, or hard bounds if None."""
    if percentiles and len(numbers) > 2 and len(set(numbers)) > 1:
        return (ProbabilityQuantiles if is_probability else Quantiles)(percentiles, numbers)
    low, high = numbers[0], numbers[-1]
    if low > high:
        raise InputError(
            f"low ({format_number(low)}) is above high ({format_number(high)}).", "Swap them."
        )
    if not low <= numbers[1] <= high:
        raise InputError(
            f"most likely ({format_number(numbers[1])}) is not between low "
            f"({format_number(low)}) and high ({format_number(high)}).",
            "Correct one of the three.",
        )
    if low == high:
        return Constant(low)
    if percentiles is None and has_median:
        return _fit_pert_to_median(low, numbers[1], high, gamma)
    if percentiles is None:
        if len(numbers) == 2:
            return Uniform(low, high)
        return Triangular(*numbers) if is_triangular else Pert(low, numbers[1], high, gamma)
    if is_probability:
        if low == 0 or high == 1:
            raise InputError(
                "no beta has a percentile of 0% or 100%.",
                "Type ends just inside those, or give min, most likely and max columns.",
            )
        return Beta.from_quantiles(low, percentiles[0], high, percentiles[1])
    if low == 0:
        raise InputError(
            "low is 0, and no lognormal has a percentile of 0.",
            t"Type the smallest value that would not surprise you. If the ends are hard bounds, "
            t"with no percentile in their headers, use "
            t"{Option('ends', 'bounds')}.",
        )
    return Lognormal.from_quantiles(low, percentiles[0], high, percentiles[1])


def _fit_pert_to_median(low: float, median: float, high: float, gamma: float) -> Distribution:
    def compute_residual(mode: float) -> float:
        return float(Pert(low, mode, high, gamma).cdf(median)) - 0.5

    if compute_residual(low) < 0 or compute_residual(high) > 0:
        raise InputError(
            f"no PERT from {format_number(low)} to {format_number(high)} has a median of "
            f"{format_number(median)}.",
            "Give a most likely value, or state the ends as percentiles.",
        )
    return Pert(low, brentq(compute_residual, low, high, xtol=1e-14 * high), high, gamma)
