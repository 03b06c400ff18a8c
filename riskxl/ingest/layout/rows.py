"""Classifies the rows under a header as records, comments or totals."""

import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import pairwise
from math import isclose

from riskxl.diagnostics import get_column_letter
from riskxl.errors import InputError
from riskxl.ingest.diagnostics import DiagnosticCollector
from riskxl.ingest.grid import (
    Cell,
    format_list,
    get_cell_error,
    get_cell_text,
)
from riskxl.ingest.layout.headings import normalize_header, read_heading
from riskxl.ingest.layout.tables import Column, Table
from riskxl.notation import parse_number

BLANK_MARKERS = frozenset((None, "-", "--", "–", "—", "n/a", "N/A", "N/a", "NA", "na", "n.a."))

_COMMENT = re.compile(r"//|#(?! ?\d)")
_HASH_NUMBER = re.compile(r"# ?\d")
_DOUBLE_HASH = re.compile(r"# ?#|//")
_HEADING = re.compile(
    r".*(:|\.$|\b([Rr]isks|[Ee]nd|[Nn]otes?)\b|\d[-/.]\d)|\W|(\S+ ){6}|[^a-z]{6,}$"
)
_TOTAL = re.compile(
    r"((grand|overall|portfolio|register) )?((sub ?)?totals?|sum|portfolio|summe|gesamt|totaa?le?)"
    r"(( of| for)?( all| \d+)?( open)? risks| \d{4})?|all risks"
)
_MAY_BE_TOTAL = re.compile(r"^(sub ?)?totals?\b|\b(sub ?)?totals?$|^(sum of|portfolio)\b")
_COMMENTS = "Left out of {} as comments or headings"
_TOTALS = "Left out of {} as totals"
_POSSIBLE_TOTALS = "rows of {} that may be totals are read as risks"
_MAX_SUM_CHECKS = 20  # Tuned: each check scans the rows above it.
_WORD = re.compile(r"[\w@=+]+")
_NUMERIC_START = re.compile(r"\W{0,2}([A-Z]{3} ?)?\d|\w*\(.*\d")
_LEADING = re.compile(r"\D{0,4}[1-9]\d{0,2}")
_THOUSANDS = re.compile(r"\d{3}")
_CODE = re.compile(r"\S*\d\S*")


@dataclass(slots=True)
class Row:
    """A non-empty row of a table."""

    number: int  # From 0.
    cells: list[Cell]  # One for each column; text is normalized, and a blank is None.

    def get_text(self, column: Column | None) -> str:
        cell = self.cells[column.index] if column else None
        return cell if isinstance(cell, str) else get_cell_text(cell)


def is_numeric(cell: Cell) -> bool:
    """Whether `cell` is a number, or text that starts like a number or a distribution."""
    return (
        bool(_NUMERIC_START.match(cell)) if isinstance(cell, str) else isinstance(cell, int | float)
    )


def get_filled_rows(table: Table) -> list[Row]:
    """The non-empty rows of `table`. A vertically merged cell is repeated in each of its rows."""
    sheet, width, start = table.sheet, len(table.columns), table.header_rows.stop
    rows = {}
    for number in range(start, len(sheet.rows)):
        given = sheet.rows[number][:width]
        if given.count(None) + given.count("") < len(given):
            cells = [
                get_cell_text(cell) or None if isinstance(cell, str) else cell for cell in given
            ]
            if cells.count(None) < len(cells):
                rows[number] = Row(number, cells + [None] * (width - len(cells)))
    for (top, left), (bottom, _) in sheet.merged:
        if top in rows and left < width:
            for number in range(top + 1, min(bottom + 1, len(sheet.rows))):
                if number in rows:
                    rows[number].cells[left] = rows[top].cells[left]
    return list(rows.values())


def select_records(
    table: Table,
    rows: Sequence[Row],
    numeric_columns: Sequence[Column],
    diagnostics: DiagnosticCollector,
) -> list[Row]:
    """Return the records among `rows`, and report the comments and totals that are skipped."""
    names = [
        table.named[name] for name in ("ID", "Risk", "Control", "Policy") if name in table.named
    ]
    used = [*numeric_columns, *table.named.values()]
    hashed_ids = bool(names) and all(row.get_text(names[0]).startswith("#") for row in rows)
    continued = _find_merged_cells(table)
    kept: list[Row] = []
    left_out: dict[str, list[str]] = {_COMMENTS: [], _TOTALS: [], _POSSIBLE_TOTALS: []}
    for row in rows:
        cells = row.cells
        stated = [column for column in numeric_columns if cells[column.index] not in BLANK_MARKERS]
        start = next(index for index, cell in enumerate(cells) if cell is not None)
        first = row.get_text(table.columns[start])
        if continued and _is_continuation(row, used, continued):
            continue
        is_hashed_id = hashed_ids and stated and not _DOUBLE_HASH.match(first)
        if _COMMENT.match(first) and not get_cell_error(first) and not is_hashed_id:
            kind = _COMMENTS
        else:
            kind = _classify_total(table, row, first, stated, names) or _classify_comment(
                table, row, start, stated, names
            )
        if (
            kind == _POSSIBLE_TOTALS
            and len(left_out[kind]) < _MAX_SUM_CHECKS
            and _is_column_sum(row, kept, stated)
        ):
            diagnostics.add_error(
                table.sheet.get_address(row.number, start),
                f'"{first}" holds the sum of the rows above it, so it would count them twice.',
                'Call it just "Total", or give it an ID and a name if it is a risk.',
            )
        if kind and (first.strip("#/ ") or stated):
            text = first if len(first) <= 40 else first[:37] + "..."
            left_out[kind].append(f'{get_column_letter(start)}{row.number + 1} "{text}"')
        if kind in ("", _POSSIBLE_TOTALS) and (
            any(is_numeric(cells[column.index]) for column in stated)
            or not _is_header(table, row, diagnostics)
        ):
            kept.append(row)
    for kind, found in left_out.items():
        message = f"{kind.format(table.sheet.name)}: {format_list(found, 30)}."
        if found and kind == _POSSIBLE_TOTALS:
            diagnostics.add_warning(None, message, 'If one is a total, call it just "Total".')
        elif found:
            diagnostics.add_info(message)
    _reject_hash_numbers(table, kept, diagnostics)
    if hidden := [str(row.number + 1) for row in kept if row.number in table.sheet.hidden_rows]:
        diagnostics.add_warning(
            None,
            f"hidden or filtered rows of {table.sheet.name} are read like any other: row "
            f"{format_list(hidden)}.",
            "To leave a row out, start it with #.",
        )
    if table.sheet.delimited and table.header_rows:
        _reject_overflow(table, kept, diagnostics)
        _reject_split_numbers(table, kept, numeric_columns, diagnostics)
    return kept


def _reject_hash_numbers(
    table: Table, rows: Sequence[Row], diagnostics: DiagnosticCollector
) -> None:
    """Among rows without a #, "#2" is either a label or row 2 commented out."""
    hashed = []
    for row in rows:
        start = next(index for index, cell in enumerate(row.cells) if cell is not None)
        if _HASH_NUMBER.match(text := row.get_text(table.columns[start])):
            hashed.append((table.sheet.get_address(row.number, start), text))
    for address, text in hashed if len(hashed) < len(rows) else ():
        diagnostics.add_error(
            address,
            f'"{text}" is ambiguous: the # could be part of it, or could comment the row out.',
            "Remove the # to count the row, or start it with ## to leave it out.",
        )


def _is_column_sum(row: Row, above: Sequence[Row], columns: Sequence[Column]) -> bool:
    """Whether, in one of `columns`, `row` holds the sum of two or more rows `above`."""
    for column in columns:
        with suppress(InputError):
            terms = [parse_number(text) for other in above if (text := other.get_text(column))]
            if len(terms) > 1 and isclose(parse_number(row.get_text(column)), sum(terms)):
                return True
    return False


def _find_merged_cells(table: Table) -> set[tuple[int, int]]:
    return {
        (number, left)
        for (top, left), (bottom, _) in table.sheet.merged
        for number in range(top + 1, min(bottom + 1, len(table.sheet.rows)))
    }


def _is_continuation(row: Row, used: list[Column], continued: set[tuple[int, int]]) -> bool:
    """Whether every filled cell of `row` in `used` is merged from the row above."""
    filled = [(row.number, c.index) for c in used if row.cells[c.index] is not None]
    return bool(filled) and continued.issuperset(filled)


def _classify_comment(
    table: Table, row: Row, start: int, stated: list[Column], names: list[Column]
) -> str:
    """Return `_COMMENTS` for a comment or a heading, and "" for a possibly incomplete risk."""
    first = row.get_text(table.columns[start])
    is_alone = row.cells.count(None) == len(row.cells) - 1
    if stated:
        is_comment = is_alone and not is_numeric(row.cells[start]) and not get_cell_error(first)
    elif first.endswith(":") or not any(row.get_text(column) for column in names):
        is_comment = True
    elif len(names) > 1:
        is_comment = is_alone or row.get_text(names[0]).count(" ") > 1  # No ID has three words.
    else:
        is_banner = any(corner == (row.number, start) for corner, _ in table.sheet.merged)
        is_comment = is_alone and (
            is_banner or (bool(_HEADING.match(first)) and not _CODE.fullmatch(first))
        )
    return _COMMENTS if is_comment else ""


def _classify_total(
    table: Table, row: Row, first: str, stated: list[Column], names: list[Column]
) -> str:
    """Return `_TOTALS`, `_POSSIBLE_TOTALS` or "". A risk named "Total loss" has an ID or a rate."""
    texts = [row.get_text(column) for column in names]
    labels = [" ".join(_WORD.findall(text.casefold())) for text in texts if text] or [
        normalize_header(first)
    ]
    if any(map(_TOTAL.fullmatch, labels)):
        return _TOTALS
    if len(labels) > 1 or not _MAY_BE_TOTAL.search(labels[0]):
        return ""
    if labels[0].startswith("sub") or all(
        column.name in table.vocabulary.amounts for column in stated
    ):
        return _TOTALS
    return _POSSIBLE_TOTALS


def _is_header(table: Table, row: Row, diagnostics: DiagnosticCollector) -> bool:
    """Whether a row repeats the header. One that starts another table is refused."""
    headings = [
        read_heading(cell, table.vocabulary)
        if isinstance(cell, str) and not _CODE.fullmatch(cell)
        else None
        for cell in row.cells
    ]
    for number in table.header_rows:
        header = [
            get_cell_text(cell) or None for cell in table.sheet.rows[number][: len(row.cells)]
        ]
        if row.cells == header + [None] * (len(row.cells) - len(header)):
            return True
    other = Table(table.sheet, table.vocabulary, range(0), [])
    other.columns = [Column(i, "", heading) for i, heading in enumerate(headings)]
    if other.missing_columns:
        return False
    diagnostics.add_error(
        table.sheet.get_address(row.number, 0),
        "a second table starts here, with other headers.",
        "Give both tables the same columns, or move one to a sheet of its own.",
    )
    return True


def _reject_overflow(table: Table, rows: list[Row], diagnostics: DiagnosticCollector) -> None:
    """Report `rows` wider than the header: an unquoted 250,000 in a CSV is two cells."""
    lines = table.sheet.rows
    width = max(len(lines[number]) for number in table.header_rows)
    headed = max(column.index for column in table.columns if column.header) + 1
    shortest = min((len(lines[row.number]) for row in rows), default=0)
    for row in rows:
        line = lines[row.number]
        overflows = any(map(str.strip, line[width:])) or any(map(str.isdigit, line[headed:][:1]))
        if overflows or len(line) > max(width, shortest):
            diagnostics.add_error(
                table.sheet.get_address(row.number, headed),
                "the row has more cells than the header.",
                "Put quotation marks around any value that holds the separator, as in "
                '"250,000", or give the extra column a header.',
            )


def _reject_split_numbers(
    table: Table,
    rows: list[Row],
    numeric_columns: Sequence[Column],
    diagnostics: DiagnosticCollector,
) -> None:
    """Report an unquoted 250,000 that is split over two columns in a row of valid width."""
    for column, after in pairwise(table.columns):
        if column not in numeric_columns:
            continue
        split = [
            row
            for row in rows
            if _THOUSANDS.fullmatch(row.get_text(after))
            and _LEADING.fullmatch(row.get_text(column))
        ]
        is_numeric_column = split and all(is_numeric(row.cells[after.index]) for row in rows)
        if is_numeric_column or after in numeric_columns or after.mapped:
            split = [row for row in split if row.get_text(after) == "000"]
        for row in split:
            diagnostics.add_error(
                table.sheet.get_address(row.number, column.index),
                f"{row.get_text(column)} and the {row.get_text(after)} after it seem to be one "
                "number.",
                t"Put quotation marks around it, or use {after.ignore_option} if they are two.",
            )


def report_rows_above(table: Table, diagnostics: DiagnosticCollector) -> None:
    """Warn of numeric rows above the header, which may be risks under an unrecognised header."""
    above = table.sheet.rows[: table.header_rows.start]
    if numbers := [str(n) for n, row in enumerate(above, 1) if sum(map(is_numeric, row)) > 1]:
        diagnostics.add_warning(
            table.get_header_address(),
            f"above the header, and not read: row {format_list(numbers)}.",
        )
