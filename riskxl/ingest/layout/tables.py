"""Finds a table on a sheet by its header, which has one or two rows and may follow a title."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import islice, takewhile, zip_longest
from typing import NamedTuple

from riskxl.diagnostics import CellAddress, Option, get_column_letter
from riskxl.ingest.grid import Sheet, get_cell_text
from riskxl.ingest.layout.column_maps import IGNORE, ColumnMap
from riskxl.ingest.layout.headings import (
    Heading,
    Part,
    normalize_header,
    read_heading,
    read_qualifiers,
)
from riskxl.ingest.layout.vocabulary import Vocabulary

END_OF_INPUTS = "→"  # Nothing is read from the column with this header rightwards.
_SEARCHED_ROWS = 100  # Tuned: the non-empty rows in which a header is sought.


@dataclass(eq=False)
class Column:
    """A column of a table. It is read only if it has a `heading`."""

    index: int
    header: str
    heading: Heading | None = None
    mapped: ColumnMap | None = None
    map_prefix: str = ""
    is_other_stage: bool = False  # Whether it belongs to a stage that is not read.
    is_reported: bool = False  # Whether another message accounts for it.

    @property
    def name(self) -> str:
        return self.heading.name if self.heading else ""

    @property
    def label(self) -> str:
        """The header, or the column's letter if it has none."""
        return self.header or get_column_letter(self.index)

    @property
    def ignore_option(self) -> Option:
        return self.build_map_option(IGNORE)

    def build_map_option(self, target: str) -> Option:
        """The option that reads this column as the register column `target`."""
        return Option("maps", f"{self.map_prefix}{self.label}={target}")

    def build_factor_option(self, name: str, units: str = "") -> Option:
        """The option that reads this column as the same end or percentile of the column `name`."""
        end_name = (self.heading or read_qualifiers(self.header)[0]).end_name
        return self.build_map_option(
            " ".join(filter(None, (name, end_name, units and f"({units})")))
        )


class ConfidenceColumn(NamedTuple):
    """A column of confidence levels or ratings, or of PERT gammas if `is_gamma`."""

    column: Column
    factor: str  # Empty if it applies to every factor.
    is_gamma: bool


@dataclass
class Table:
    """The header of a table on `sheet`, interpreted with `vocabulary`."""

    sheet: Sheet
    vocabulary: Vocabulary
    header_rows: range  # Empty if there is no header.
    columns: list[Column]
    named: dict[str, Column] = field(default_factory=dict)  # The single-valued columns read.
    confidence_columns: list[ConfidenceColumn] = field(default_factory=list)

    @property
    def roles(self) -> set[tuple[str, Part]]:
        return {column.heading.role for column in self.columns if column.heading}

    @property
    def missing_columns(self) -> list[Sequence[str]]:
        """The required columns that are absent. A bare "Low" or "Max" satisfies the last one."""
        names = {name for name, _ in self.roles}
        if "" in names:
            names.update(self.vocabulary.required[-1])
        return [
            alternatives
            for alternatives in self.vocabulary.required
            if names.isdisjoint(alternatives)
        ]

    @property
    def required_column_count(self) -> int:
        return len(self.vocabulary.required) - len(self.missing_columns)

    def get_header_address(self, column: Column | None = None) -> CellAddress:
        return self.sheet.get_address(
            max(self.header_rows, default=0), column.index if column else 0
        )


def find_table(sheet: Sheet, vocabulary: Vocabulary, maps: Sequence[ColumnMap]) -> Table | None:
    """The first table on `sheet` with the most required columns, or None if no row has any."""
    maps = [entry for entry in maps if entry.vocabulary is vocabulary]
    best: Table | None = None
    for table in _iter_candidates(sheet, vocabulary, maps):
        overlaps = best is not None and table.header_rows.start < best.header_rows.stop
        if best and not overlaps and _rank_table(best) == (len(vocabulary.required), True):
            break
        if best is None or _rank_table(table) > _rank_table(best):
            best = table
        elif overlaps and _rank_table(table) == _rank_table(best):
            best = max(best, table, key=lambda rival: (len(rival.roles), len(rival.header_rows)))
    if best is None or not best.required_column_count:
        return None
    map_by_letter(best, maps)
    for column in best.columns:
        column.map_prefix = vocabulary.map_prefix
    return best


def map_by_letter(table: Table, maps: Sequence[ColumnMap]) -> None:
    taken = {column.mapped for column in table.columns}
    by_letter = {entry.source_header.upper(): entry for entry in maps if entry not in taken}
    for column in table.columns:
        if entry := by_letter.get(get_column_letter(column.index)):
            column.heading, column.mapped = entry.build_heading(column.header), entry


def _rank_table(table: Table) -> tuple[int, bool]:
    """Rank by required columns, then by having an ID, which a legend of the factors lacks."""
    identities = (c for c in table.columns if c.name in table.vocabulary.required[0])
    return table.required_column_count, any(
        normalize_header(c.header) not in ("description", "label") for c in identities
    )


def _iter_candidates(
    sheet: Sheet, vocabulary: Vocabulary, maps: list[ColumnMap]
) -> Iterator[Table]:
    by_header = {_strip_header(entry.source_header): entry for entry in maps}

    def build_column(index: int, header: str) -> Column:
        if header and (entry := by_header.get(_strip_header(header))):
            return Column(index, header, entry.build_heading(header), entry)
        return Column(index, header, read_heading(header, vocabulary) if header else None)

    def build_table(rows: range, columns: list[Column]) -> Table:
        return Table(sheet, vocabulary, rows, columns)

    filled = (number for number, row in enumerate(sheet.rows) if any(row))
    above: Table | None = None
    for number in islice(filled, _SEARCHED_ROWS):
        headers = takewhile(
            lambda text: text != END_OF_INPUTS, map(get_cell_text, sheet.rows[number])
        )
        single = build_table(
            range(number, number + 1), [build_column(*pair) for pair in enumerate(headers)]
        )
        if above and above.header_rows.stop == number:
            joined = []
            for index, (group, own_header) in enumerate(_merge_header_rows(above, single)):
                both = build_column(index, f"{group} {own_header}".strip())
                standalone = build_column(index, own_header)
                stands_alone = not (both.heading or both.mapped) and (
                    standalone.name or standalone.mapped
                )
                joined.append(standalone if stands_alone else both)
            double = build_table(range(number - 1, number + 1), joined)
            if _is_one_header(above, single, double):
                yield double
        yield single
        above = single


def _strip_header(header: str) -> str:
    return normalize_header(header).replace(" ", "") or header


def _merge_header_rows(upper: Table, lower: Table) -> Iterator[tuple[str, str]]:
    """Each column's two headers, a group's name repeated over all of its columns."""
    row = upper.header_rows.start
    spanned = {
        index
        for (top, left), (_, right) in upper.sheet.merged
        if top == row
        for index in range(left + 1, min(right + 1, len(lower.columns)))
    }
    group = Column(0, "")
    pairs = zip_longest(upper.columns, lower.columns, fillvalue=Column(0, ""))
    for index, (over, under) in enumerate(pairs):
        # A CSV keeps a merged cell's text in its first column only.
        is_end = under.heading is not None and not under.name
        qualifies = under.name and normalize_header(group.header).startswith(
            ("second", "inher", "resid")
        )
        if over.header or not (index in spanned or is_end or qualifies):
            group = over
        yield group.header, under.header


def _is_one_header(upper: Table, lower: Table, both: Table) -> bool:
    """Whether `upper` and `lower` both contribute to `both`, and `lower` is not a data row."""
    headings = [[c.heading for c in table.columns if c.heading] for table in (upper, lower, both)]
    kept = all(
        joined.heading or joined.mapped or not normalize_header(lower.columns[joined.index].header)
        for over, joined in zip(upper.columns[: len(lower.columns)], both.columns, strict=False)
        if over.name
    )
    return headings[2] not in headings[:2] and (kept or not lower.missing_columns)
