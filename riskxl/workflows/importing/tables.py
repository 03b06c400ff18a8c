"""Copies the input tables and the Settings of a `Book` to rows that the template can hold."""

import datetime
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from decimal import Decimal
from typing import Any

from riskxl.diagnostics import get_column_letter
from riskxl.ingest.grid import PLAIN_FORMAT, Book, Cell, Sheet, get_cell_key, get_cell_text
from riskxl.ingest.layout.headings import Part
from riskxl.ingest.layout.rows import get_filled_rows
from riskxl.ingest.layout.tables import Column, Table
from riskxl.ingest.options import ReadOptions
from riskxl.ingest.sheets.settings import OPTION_SETTINGS, Setting
from riskxl.ingest.sources import TableRows
from riskxl.templates.register_columns import INPUT_TABLES, SETTING_ROWS
from riskxl.templates.register_sheets import MarkedCell, RegisterContents

SHEET_HEADER = "Sheet"  # Of the column that names each row's source, if there are several.
TEMPLATE_HEADERS = {table.name: [c.name for c in table.columns] for table in INPUT_TABLES}
_DATE_NAMES = ("Date", "Start date", "As of", "Incident log start")  # Cells formatted as dates.
_SETTING_NAMES = {name.casefold(): name for name in SETTING_ROWS}
_MARK_NAMES = {".": "point", ",": "comma"}


@dataclass
class CopiedTable:
    """Rows keyed by header. `letter_maps` has the source letter of each column mapped by letter."""

    headers: list[str] = field(default_factory=list)
    rows: list[dict[str, Any]] = field(default_factory=list)
    letter_maps: dict[str, str] = field(default_factory=dict)

    def add_headers(self, headers: Iterable[str]) -> None:
        self.headers = list(dict.fromkeys([*self.headers, *headers]))


@dataclass
class Draft:
    """The input sheets of the workbook to be written."""

    tables: dict[str, CopiedTable]
    settings: list[tuple[Any, Any]]

    def to_book(self) -> Book:
        """The cell values, as a reader sees them. Settings' row numbers are not the final ones."""
        grids: dict[str, list[Any]] = {
            name: [table.headers, *([row.get(h) for h in table.headers] for row in table.rows)]
            for name, table in self.tables.items()
        }
        grids["Settings"] = self.settings
        return Book(list(grids), lambda name: Sheet(name, list(map(_get_row_values, grids[name]))))

    def to_contents(self) -> RegisterContents:
        own_layouts = {
            name: table.headers
            for name, table in self.tables.items()
            if table.headers[: len(TEMPLATE_HEADERS[name])] != TEMPLATE_HEADERS[name]
        }
        rows = {name: table.rows for name, table in self.tables.items()}
        return RegisterContents(rows, self.settings, own_layouts)


def _get_row_values(row: Iterable[Any]) -> list[Cell]:
    return [cell.value if isinstance(cell, MarkedCell) else cell for cell in row]


def copy_table(name: str, sources: Sequence[TableRows], decimal_mark: str) -> CopiedTable:
    """Concatenate `sources` as the template's sheet `name`, matching their columns by header.

    The template's own columns are added only where they cannot compete with a source column.
    """
    copied = CopiedTable()
    is_standard = len(sources) == 1
    for table, records in sources:
        rows, record_numbers = get_filled_rows(table), {row.number for row in records}
        columns = [c for c in table.columns if c.header or any(r.get_text(c) for r in rows)]
        # The first column is the source of the Risk ID lists, and the first two are frozen.
        leading = [table.named.get(role) for role in ("ID", "Risk") if name == "Risks"]
        columns = list(dict.fromkeys([*filter(None, leading), *columns]))
        headers = dict(zip(columns, _iter_unique_headers(columns, name), strict=True))
        is_standard &= not table.missing_columns and all(
            (header in TEMPLATE_HEADERS[name]) == bool(column.heading)
            and not (column.mapped or column.is_other_stage or header.endswith(" "))
            for column, header in headers.items()
        )
        is_standard &= name != "Risks" or "ID" in table.named
        copied.add_headers(headers.values())
        for column, header in headers.items():
            letter = get_column_letter(column.index)
            if column.mapped and column.mapped.source_header.upper() == letter:
                copied.letter_maps[header] = letter
        for row in rows:
            values = {
                header: _copy_record_cell(table, row.number, row.cells, column, decimal_mark)
                for column, header in headers.items()
            }
            if row.number not in record_numbers:  # A total, a heading or a comment.
                first = TEMPLATE_HEADERS[name][0] if is_standard else copied.headers[0]
                if len(texts := [cell for cell in values.values() if cell is not None]) == 1:
                    values = {first: texts[0]}
                values[first] = f"## {get_cell_text(values.get(first)).lstrip('# ')}".strip()
            if len(sources) > 1:
                values[SHEET_HEADER] = table.sheet.name
            copied.rows.append(values)
    if len(sources) > 1:
        copied.add_headers([SHEET_HEADER])
    if is_standard:
        copied.headers = list(dict.fromkeys([*TEMPLATE_HEADERS[name], *copied.headers]))
    return copied


def _iter_unique_headers(columns: Iterable[Column], name: str) -> Iterator[str]:
    """A spreadsheet table needs distinct headers. The reader ignores the spaces appended here."""
    standard = {header.casefold(): header for header in TEMPLATE_HEADERS[name]}
    taken = set()
    for column in columns:
        header = standard.get(column.header.casefold(), column.header)
        if not header and (heading := column.heading) and not column.mapped:
            header = f"{column.name} {heading.end_name * (heading.part is not Part.ENTIRE)}".strip()
        header = header or f"Column {get_column_letter(column.index)}"
        while header.casefold() in taken:
            header += " "
        taken.add(header.casefold())
        yield header


def _copy_record_cell(
    table: Table, number: int, cells: Sequence[Cell], column: Column, decimal_mark: str
) -> Cell:
    cell = cells[column.index]
    stored = table.sheet.rows[number][column.index : column.index + 1]
    if isinstance(cell, str) and stored and isinstance(stored[0], str) and "\n" in stored[0]:
        return stored[0]
    symbol = table.sheet.formats.get((number, column.index), PLAIN_FORMAT).symbol
    is_date = column.header in _DATE_NAMES and column.name == column.header
    return _convert_cell(cell, symbol, is_date, decimal_mark)


def _convert_cell(cell: Cell, symbol: str, is_date: bool, decimal_mark: str) -> Cell:
    """Move the `symbol` of a number format into the text, since formulas cannot see formats."""
    if symbol and type(cell) in (int, float):
        number = Decimal(repr(cell)).scaleb(2 if symbol == "%" else 0).normalize()
        return f"{number:f}".replace(".", decimal_mark) + " " * (symbol != "%") + symbol
    if isinstance(cell, str | int | float | None) or (is_date and isinstance(cell, datetime.date)):
        return cell
    return get_cell_text(cell)


def copy_settings(
    sheet: Sheet, settings: Iterable[Setting], decimal_mark: str
) -> Iterator[tuple[str, Cell]]:
    """Yield the name and value of each of `settings` that is not a reading option."""
    option_keys = set(map(str.casefold, OPTION_SETTINGS.values()))
    for setting in settings:
        if setting.key not in option_keys:
            text = get_cell_text(sheet.rows[setting.row][setting.column - 1])
            name = _SETTING_NAMES.get(get_cell_key(text), text)
            symbol = setting.number_format.symbol
            yield name, _convert_cell(setting.cell, symbol, name in _DATE_NAMES, decimal_mark)


def iter_option_rows(options: ReadOptions, risks: CopiedTable) -> Iterator[tuple[str, str]]:
    """Yield `options` as rows of Settings, with column letters changed to those of `risks`."""
    letters = {
        old: get_column_letter(risks.headers.index(header))
        for header, old in risks.letter_maps.items()
    }
    lines = (line.strip() for text in options.maps for line in text.splitlines())
    parts = (line.rpartition("=") for line in lines if "=" in line)
    maps = [f"{letters.get(source.strip().upper(), source)}={rest}" for source, _, rest in parts]
    options = replace(options, sheet=None, maps=maps)
    for field_name, key in OPTION_SETTINGS.items():
        value = getattr(options, field_name) or ()
        for text in (value,) if isinstance(value, str) else value:
            yield key, _MARK_NAMES.get(text, text)
