"""Applies sheet edits to the open workbook through its host, and reverts them."""

import itertools
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import Any, NamedTuple

from riskxl.diagnostics import CellAddress, get_column_letter
from riskxl.hosts.menu.host import CellFormat, Host, HostError, Value
from riskxl.ingest.grid import Book
from riskxl.io.sheet_edits import CellStyle, SheetEdit
from riskxl.io.xlsx.styles import STYLE_SPECS

_MAX_ROWS_PER_REQUEST = 1000  # Tuned, to bound the size of a message.
_NUMBER_FORMATS = {0: "General", 3: "#,##0", 4: "#,##0.00"}  # By built-in ID: ECMA-376, 18.8.30.


class _Block(NamedTuple):
    origin: CellAddress
    new_rows: list[list[Value]]
    old_rows: list[list[Value]]


class SheetWriter:
    """Writes `edits` to the workbook whose present values are `book`.

    Values and formats are separate steps, so that reverting needs only the values in `book`.
    """

    def __init__(self, host: Host, book: Book, edits: Sequence[SheetEdit]) -> None:
        self._host, self._book, self._edits = host, book, edits
        self._added_sheets: list[str] = []
        self._written_blocks: list[_Block] = []

    def write_values(self) -> None:
        for edit in self._edits:
            name = edit.sheet_name
            if name not in self._book:
                self._host.add_sheet(name, edit.frozen_row_count, edit.column_widths)
                self._added_sheets.append(name)
            for block in _iter_blocks(edit, self._get_old_rows(name)):
                self._written_blocks.append(block)  # First, since a write may fail partway.
                self._host.write_cells(block.origin, block.new_rows)

    def revert_values(self) -> None:
        """Undo as much of `write_values` as the host allows. The caller checks the result."""
        for block in reversed(self._written_blocks):
            if block.origin.sheet not in self._added_sheets:
                with suppress(HostError):
                    self._host.write_cells(block.origin, block.old_rows)
        for name in self._added_sheets:
            with suppress(HostError):
                self._host.delete_sheet(name)

    def write_formats(self) -> None:
        for edit in self._edits:
            name, old_rows = edit.sheet_name, self._get_old_rows(edit.sheet_name)
            if replaced_rows := old_rows[edit.first_row - 1 :]:
                last_column = get_column_letter(max(1, *map(len, replaced_rows)) - 1)
                area = f"A{edit.first_row}:{last_column}{len(old_rows)}"
                self._host.format_cells(name, _get_format(CellStyle.NUMBER), [area])
            for style, ranges in _group_ranges_by_style(edit).items():
                self._host.format_cells(name, _get_format(style), ranges)
            if edit.filter_column_count:
                self._host.extend_filter(name, edit.filter_column_count)

    def _get_old_rows(self, name: str) -> Sequence[Sequence[Any]]:
        return self._book[name].rows if name in self._book else ()


def _iter_blocks(edit: SheetEdit, old_rows: Sequence[Sequence[Any]]) -> Iterator[_Block]:
    """Yield the rectangles to write. They cover each old value that `edit` replaces or clears."""

    def get_old_row(index: int) -> Sequence[Any]:
        return old_rows[index] if index < len(old_rows) else ()

    for (row, column), cell in edit.header_cells.items():
        old_cells = _pad_row(get_old_row(row)[column : column + 1], 1)
        yield _Block(CellAddress(edit.sheet_name, row, column), [[cell.value]], [old_cells])
    start = edit.first_row - 1
    new_rows: dict[int, list[Value]] = {number - 1: [] for number in edit.cleared_rows}
    new_rows |= {index: [] for index in range(start, len(old_rows))}
    new_rows |= {index: [cell.value for cell in row] for index, row in enumerate(edit.rows, start)}
    runs = itertools.groupby(enumerate(sorted(new_rows)), lambda pair: pair[1] - pair[0])
    for _, run in runs:
        run_indices = (index for _, index in run)
        for indices in itertools.batched(run_indices, _MAX_ROWS_PER_REQUEST, strict=False):
            new, old = [new_rows[index] for index in indices], list(map(get_old_row, indices))
            width = max(1, *map(len, new), *map(len, old))
            yield _Block(
                CellAddress(edit.sheet_name, indices[0], 0),
                [_pad_row(row, width) for row in new],
                [_pad_row(row, width) for row in old],
            )


def _pad_row(cells: Sequence[Any], width: int) -> list[Value]:
    padded = [*cells, *[None] * (width - len(cells))]
    return [cell if isinstance(cell, int | float) else str(cell or "") for cell in padded]


def _group_ranges_by_style(edit: SheetEdit) -> dict[CellStyle, list[str]]:
    """Return each column's runs of one style. A blank text cell takes any style."""
    cells = dict(edit.header_cells) | {
        (row_index, column): cell
        for row_index, row in enumerate(edit.rows, edit.first_row - 1)
        for column, cell in enumerate(row)
        if cell.value != "" or cell.style is not CellStyle.TEXT
    }
    ranges: dict[CellStyle, list[str]] = defaultdict(list)
    positions = sorted(cells, key=lambda position: position[::-1])
    for (column, style), run in itertools.groupby(positions, lambda p: (p[1], cells[p].style)):
        letter, numbers = get_column_letter(column), [row + 1 for row, _ in run]
        if STYLE_SPECS[style].bold:  # Headings and totals do not extend over blanks.
            ranges[style] += [f"{letter}{number}" for number in numbers]
        else:
            ranges[style].append(f"{letter}{numbers[0]}:{letter}{numbers[-1]}")
    return ranges


def _get_format(style: CellStyle) -> CellFormat:
    spec = STYLE_SPECS[style]
    number_format = _NUMBER_FORMATS[spec.number_format]
    return CellFormat(spec.bold, spec.large, spec.shaded, spec.right, number_format, spec.quoted)
