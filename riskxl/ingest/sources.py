"""Finds the input tables of a `Book`, and the records in each."""

from collections.abc import Iterator
from contextlib import suppress

from riskxl.errors import InputError
from riskxl.ingest.diagnostics import DiagnosticCollector
from riskxl.ingest.grid import MAX_INCIDENTS, Book, SizeLimitError, format_list
from riskxl.ingest.layout import columns
from riskxl.ingest.layout.column_maps import ColumnMap, read_maps
from riskxl.ingest.layout.locating import find_input_sheet, find_risks
from riskxl.ingest.layout.rows import Row, get_filled_rows, is_numeric, select_records
from riskxl.ingest.layout.stages import select_stage
from riskxl.ingest.layout.tables import Column, Table, find_table
from riskxl.ingest.layout.vocabulary import (
    INCIDENTS,
    RISKS,
    SCALES,
    VOCABULARIES,
)
from riskxl.ingest.options import ReadOptions
from riskxl.ingest.sheets.entries import KINDS
from riskxl.ingest.sheets.settings import (
    list_settings,
    read_saved_options,
)

TableRows = tuple[Table, list[Row]]


def locate_risks(book: Book, options: ReadOptions) -> TableRows:
    """The table of risks and its records, even if a stage or a required column is unsettled."""
    diagnostics = DiagnosticCollector()
    name = find_input_sheet(book, "Settings")
    settings = list_settings(book[name] if name else None, diagnostics)
    options = options.merge_defaults(read_saved_options(settings, diagnostics))
    table = find_risks(book, options.sheet, read_maps(options.maps), diagnostics)
    rows = get_filled_rows(table)
    with suppress(InputError):
        select_stage(table, rows, options.stage, diagnostics)
    columns.resolve_columns(table, rows, diagnostics)
    unread = [column for column in table.columns if not column.heading and table.missing_columns]
    return table, select_records(table, rows, get_numeric_columns(table) + unread, diagnostics)


def get_numeric_columns(table: Table) -> list[Column]:
    return [c for c in table.columns if c.name in table.vocabulary.ranged or c.name in KINDS]


def read_records(
    table: Table, diagnostics: DiagnosticCollector, stage: str | None = None
) -> list[Row]:
    rows = get_filled_rows(table)
    if table.vocabulary is INCIDENTS and len(rows) > MAX_INCIDENTS:
        raise SizeLimitError(
            f"{table.sheet.name}: has {len(rows):,} rows, and riskxl reads at most "
            f"{MAX_INCIDENTS:,} incidents.",
            "Keep the recent or the larger ones, and set Incident log start or Incident threshold "
            "to match.",
        )
    if table.vocabulary is RISKS:
        select_stage(table, rows, stage, diagnostics)
    columns.resolve_columns(table, rows, diagnostics)
    if table.missing_columns:
        return []
    names = ("Risk ID", "Date") if table.vocabulary is INCIDENTS else ("Risk ID",)
    reference_columns = [table.named[name] for name in names if name in table.named]
    return select_records(table, rows, get_numeric_columns(table) + reference_columns, diagnostics)


def find_optional_tables(
    book: Book,
    risks: Table,
    scales_book: Book | None,
    maps: list[ColumnMap],
    diagnostics: DiagnosticCollector,
) -> Iterator[tuple[str, TableRows]]:
    """Yield each optional sheet's table. An unrelated sheet of the same name is skipped."""
    for title, vocabulary in VOCABULARIES.items():
        name = find_input_sheet(book, title)
        if title == "Scales" and scales_book:
            sheet = scales_book[find_input_sheet(scales_book, title) or next(iter(scales_book))]
        elif name and title != "Risks" and name != risks.sheet.name:
            sheet = book[name]
        else:
            continue
        table = find_table(sheet, vocabulary, maps)
        is_legend = vocabulary is SCALES and not scales_book
        if table and (not table.missing_columns or (_is_input_table(table) and not is_legend)):
            rows = read_records(table, diagnostics)
            if rows:
                diagnostics.add_info(_summarize_table(table, len(rows)))
            yield title, (table, rows)
        elif any(map(any, sheet.rows)):
            needed = ", ".join(" or ".join(alternatives) for alternatives in vocabulary.required)
            diagnostics.add_warning(
                None, f"{sheet.name} is not read: it needs the columns {needed}."
            )


def _summarize_table(table: Table, count: int) -> str:
    gammas = [each.column for each in table.confidence_columns if each.is_gamma]
    unused = [f'"{c.header}"' for c in table.columns if c.header and not (c.heading or c in gammas)]
    summary = f"Read {count:,} row{'s' * (count > 1)} of {table.sheet.name}"
    renamed = [
        f'"{column.label}" as {name}'
        for name, column in table.named.items()
        if column.header.casefold() != name.casefold() and table.vocabulary is INCIDENTS
    ]
    summary += f", with {format_list(renamed)}" * bool(renamed)
    return summary + f"; not used: {format_list(unused)}" * bool(unused) + "."


def _is_input_table(table: Table) -> bool:
    """Whether `table`, which lacks a required column, has data under a riskxl-specific header."""
    distinctive_columns = get_numeric_columns(table) + [
        c for c in table.columns if c.name == "Factor"
    ]
    distinctive_columns = [
        column
        for column in distinctive_columns
        if column.name not in ("Annual cost", "One-off cost", "Premium")
    ]
    return any(
        column.name == "Factor" or is_numeric(row.cells[column.index])
        for row in get_filled_rows(table)
        for column in distinctive_columns
    )


def check_unused_maps(
    tables: list[Table], maps: list[ColumnMap], diagnostics: DiagnosticCollector
) -> None:
    applied = {
        c.mapped.source_header.casefold() for table in tables for c in table.columns if c.mapped
    }
    for entry in maps:
        if entry.target_column and entry.source_header.casefold() not in applied:
            table = next((t for t in tables if t.vocabulary is entry.vocabulary), tables[0])
            headers = format_list((repr(column.label) for column in table.columns), 30)
            diagnostics.add_error(
                table.get_header_address(),
                f'a column map names "{entry.source_header}", and no column has that header.',
                f"Choose from {headers}.",
            )
