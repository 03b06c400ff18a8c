"""Applies a row's confidence cell to an estimate: the level of an interval, or a PERT's gamma."""

from collections.abc import Sequence
from math import isclose

from riskxl.errors import InputError
from riskxl.ingest.cells.values import ValueParser
from riskxl.ingest.layout.forms import DEFAULT_GAMMA, EstimateForm
from riskxl.ingest.layout.rows import BLANK_MARKERS, Row, is_numeric
from riskxl.ingest.layout.tables import ConfidenceColumn, Table
from riskxl.ingest.layout.vocabulary import GAMMA

_DEFAULT_LEVEL = 0.9
_MIN_LEVEL = 0.5  # Tuned: a smaller number, or one from 1 to 50, is more likely a score.


class ConfidenceReader:
    """Reads the confidence column of `table` that applies to the columns named `name`."""

    def __init__(self, table: Table, name: str, values: ValueParser, rows: Sequence[Row]) -> None:
        self._values = values
        self._sources = sorted(
            (each for each in table.confidence_columns if each.factor in (name, "")),
            key=lambda each: not each.factor,
        )
        self._numeric_sources = {
            each
            for each in self._sources
            if any(is_numeric(row.cells[each.column.index]) for row in rows)
        }
        self.used_labels: dict[str, None] = {}

    def _find_source(self, row: Row, allow_gamma: bool) -> ConfidenceColumn | None:
        for source in self._sources:
            is_filled = row.cells[source.column.index] not in BLANK_MARKERS
            if is_filled and (allow_gamma or not source.is_gamma):
                return source
        return None

    def _mark_used(self, source: ConfidenceColumn) -> None:
        source.column.is_reported = True
        self.used_labels[source.column.label] = None

    def _read_level(self, row: Row) -> tuple[ConfidenceColumn, float] | None:
        """The row's confidence level. None in a column of labels, which is reported as unused."""
        source = self._find_source(row, allow_gamma=False)
        if source is None or source not in self._numeric_sources:
            return None
        self._mark_used(source)
        cell = row.cells[source.column.index]
        number = self._values.read_number(cell) if is_numeric(cell) else 0
        level = number / 100 if number > 1 else number
        if not _MIN_LEVEL <= level < 1:
            raise InputError(
                f'"{source.column.label}" is not a confidence level from 50% to below 100%.',
                t"Type a level such as 80%. If the column is a rating, and the intervals are as "
                t"their headers say or else 90%, use {source.column.ignore_option}.",
            )
        return source, level

    def read_percentiles(
        self, row: Row, form: EstimateForm, percentiles: tuple[float, ...]
    ) -> tuple[float, ...]:
        """`percentiles`, with the outer two at the row's confidence level."""
        if (found := self._read_level(row)) is None:
            return percentiles
        source, level = found
        if isclose(percentiles[-1] - percentiles[0], level):
            return percentiles
        if form.has_stated_ends:
            raise InputError(
                f'"{source.column.label}" contradicts the percentiles of '
                f'"{form.columns[0].label}" and "{form.columns[-1].label}".',
                t"Take the percentiles out of those headers. If the headers are right, use "
                t"{source.column.ignore_option}.",
            )
        return (1 - level) / 2, *percentiles[1:-1], (1 + level) / 2

    def require_default_level(self, row: Row) -> None:
        """Raise if the row states a level other than that of a range in one cell."""
        if (found := self._read_level(row)) and not isclose(found[1], _DEFAULT_LEVEL):
            raise InputError(
                f'a range in one cell is a 90% interval, which "{found[0].column.label}" '
                "contradicts.",
                "Put its ends in a low and a high column.",
            )

    def require_gamma(self, row: Row, gamma: float) -> None:
        """Raise if the row's confidence cell disagrees with a PERT in one cell that has `gamma`."""
        source = self._find_source(row, allow_gamma=True)
        if source and source.is_gamma and self.read_gamma(row, is_pert=True) != gamma:
            raise InputError(
                f'the PERT has a gamma of {gamma:g}, which "{source.column.label}" contradicts.',
                "State it in the cell, as in pert(1k, 2k, 9k, gamma=8).",
            )

    def read_gamma(self, row: Row, is_pert: bool) -> float:
        """The gamma of an estimate between hard bounds."""
        source = self._find_source(row, allow_gamma=is_pert)
        if source is None:
            return DEFAULT_GAMMA
        column = source.column
        cell = row.cells[column.index]
        if not (is_pert or is_numeric(cell)):
            return DEFAULT_GAMMA
        self._mark_used(source)
        if source.is_gamma:
            return self._values.read_number(cell)
        if not is_pert:
            raise InputError(
                f'"{column.label}" states a confidence level, and hard bounds have none.',
                t"If the ends are an interval, head them low and high, and do not read them as "
                t"bounds. If they are hard bounds, use {column.ignore_option}.",
            )
        remedy = t"Head the column Gamma, and type each PERT's gamma: a larger one is narrower."
        if is_numeric(cell):
            number = self._values.read_number(cell)
            if number == DEFAULT_GAMMA:
                return DEFAULT_GAMMA
            if 1 <= number < 100 * _MIN_LEVEL:
                remedy = t"If it is the PERT's gamma, use {column.build_map_option(GAMMA)}."
            elif not source.factor:
                remedy += t' If it is the level of an interval, name its factor: "Loss confidence".'
        raise InputError(
            f'"{column.label}" does not say how narrow the PERT is.',
            t"{remedy} For the standard gamma of 4 in every row, use {column.ignore_option}.",
        )
