"""Recognizes a History sheet, and groups its rows by period."""

import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from riskxl.diagnostics import CellAddress
from riskxl.errors import InputError
from riskxl.ingest.grid import Position, Sheet, format_list, get_cell_key, get_cell_text
from riskxl.ingest.history.period import Period
from riskxl.ingest.history.schema import (
    COLUMNS,
    DIGEST_COLUMN,
    FORMAT,
    FORMAT_1_COLUMNS,
    FORMAT_2_COLUMNS,
)

TITLE = f"riskxl History, format {FORMAT}"

TITLE_PREFIX = "riskxl History, format "
_TITLE = re.compile(rf"{TITLE_PREFIX}(\d+)")
_QUALIFIER = "riskxl "  # Before the header of a column whose plain name the analyst has taken.


@dataclass(frozen=True)
class History:
    """A parsed History sheet. The defaults describe a workbook that has none."""

    name: str = ""
    header: Sequence[str] = COLUMNS  # Blank for each of the analyst's columns.
    periods: tuple[Period, ...] = ()  # Oldest first.
    row_numbers: dict[str, list[int]] = field(default_factory=dict)  # By a period's label.
    last_row: int = 0
    upgrade_cells: dict[Position, str] = field(default_factory=dict)  # To write before a period.


def find_period(periods: Sequence[Period], label: str) -> Period:
    """Return the period named `label`, ignoring case and spacing, or raise InputError."""
    for period in periods:
        if get_cell_key(period.label) == get_cell_key(label):
            return period
    labels = format_list(period.label for period in reversed(periods))
    remedy = f"Its periods are {labels}." if periods else "It has none: riskxl update records one."
    raise InputError(f'has no period "{label}".', remedy)


def parse_history(sheets: Iterable[Sheet]) -> History | None:
    """Parse the History among `sheets`, which its title or header identifies; None if absent."""
    layouts = [layout for sheet in sheets if (layout := _find_layout(sheet))]
    if not layouts:
        return None
    # Format 1's writer began a second sheet when the title of the first had left A1.
    return _parse_layout(max(layouts, key=lambda each: (each.format, (0, 0) in each.titles)))


class _Layout(NamedTuple):
    sheet: Sheet
    header_index: int | None
    titles: dict[Position, int]  # The format that each title states.

    @property
    def format(self) -> int:
        return max(self.titles.values(), default=0)


def _find_layout(sheet: Sheet) -> _Layout | None:
    header_index = next(
        (index for index, row in enumerate(sheet.rows) if "Record" in row and "Line" in row), None
    )
    titles = {
        (row_index, column_index): int(title[1])
        for row_index, row in enumerate(sheet.rows[: (header_index or 0) + 1])
        for column_index, cell in enumerate(row)
        if (title := _TITLE.fullmatch(get_cell_text(cell)))
    }
    has_header = header_index is not None and set(FORMAT_1_COLUMNS) <= set(sheet.rows[header_index])
    return _Layout(sheet, header_index, titles) if titles or has_header else None


def _parse_layout(layout: _Layout) -> History:
    sheet, header_index = layout.sheet, layout.header_index or 0
    if layout.format > FORMAT:
        raise InputError(
            f"this History is in format {layout.format}, from a newer riskxl. This one reads "
            f"formats up to {FORMAT}.",
            "Upgrade riskxl.",
            CellAddress(sheet.name, *next(iter(layout.titles))),
        )
    header, upgrade_cells = _resolve_header(sheet, header_index)
    upgrade_cells |= {cell: TITLE for cell, number in layout.titles.items() if number < FORMAT}
    if header_index and not any(sheet.rows[0][:1]):
        upgrade_cells[0, 0] = TITLE  # Format 1's reader looks nowhere else for a newer format.
    label_index, line_index = header.index("Period"), header.index("Line")
    numbers = defaultdict(list)
    for number, row in enumerate(sheet.rows[header_index + 1 :], header_index + 2):
        # A row with no line number is the analyst's own note.
        if len(row) > max(label_index, line_index) and isinstance(row[line_index], int | float):
            numbers[get_cell_text(row[label_index])].append(number)
    periods = []
    for label, row_numbers in numbers.items():
        row_numbers.sort(key=lambda number: sheet.rows[number - 1][line_index])
        periods.append(
            Period(label, header, [sheet.rows[n - 1] for n in row_numbers], sheet.name, row_numbers)
        )
    periods.sort(key=lambda period: period.order)
    return History(sheet.name, header, tuple(periods), numbers, len(sheet.rows), upgrade_cells)


def _resolve_header(sheet: Sheet, row_index: int) -> tuple[list[str], dict[Position, str]]:
    """Return each column's schema name, with absent ones appended, and their new header cells."""
    texts = list(map(get_cell_text, sheet.rows[row_index]))
    header = [""] * max(map(len, sheet.rows))
    is_upgraded = DIGEST_COLUMN in texts
    new_cells, invalid = {}, []
    for column in COLUMNS:
        is_added = column in FORMAT_2_COLUMNS
        qualified = _QUALIFIER + column
        use_qualified = is_added and (qualified in texts or (column in texts and not is_upgraded))
        text = qualified if use_qualified else column
        if texts.count(text) == 1:
            header[texts.index(text)] = column
        elif is_added and text not in texts:
            new_cells[row_index, len(header)] = text
            header.append(column)
        else:
            invalid.append(text)
    if invalid:
        raise InputError(
            f"{sheet.name}: needs one column each of {format_list(invalid)}.",
            "Rename any of yours that has such a header, or restore the sheet from a backup.",
        )
    return header, new_cells
