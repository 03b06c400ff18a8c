"""Finds the sheet that holds the risks, and filters its rows."""

import re
from collections.abc import Sequence

from riskxl.diagnostics import Option, get_column_letter
from riskxl.errors import InputError
from riskxl.ingest.diagnostics import DiagnosticCollector, join_alternatives
from riskxl.ingest.grid import (
    Book,
    Sheet,
    SizeLimitError,
    format_list,
    get_cell_error,
    get_cell_key,
    get_cell_text,
)
from riskxl.ingest.layout.column_maps import ColumnMap
from riskxl.ingest.layout.headings import normalize_header, read_heading
from riskxl.ingest.layout.other_files import reject_other_file
from riskxl.ingest.layout.rows import Row, is_numeric
from riskxl.ingest.layout.tables import Column, Table, find_table, map_by_letter
from riskxl.ingest.layout.vocabulary import RISKS, VOCABULARIES

_WRITTEN_BY_UPDATE = ("riskxl Results", "riskxl History")  # Prefixes of those sheets' titles.
_TITLE_SEARCH_ROWS = 50  # Tuned: users insert rows above the title.
_UNHEADED = ("ID", "Risk", "Frequency", "Loss low", "Loss high")
_MAX_SCORE_PRODUCT = 25  # Derived: the largest score in a 5 by 5 risk matrix.
_EXAMPLE_SEARCH_ROWS = 20  # Tuned: an error quotes the fullest of these first rows.
_CONDITION = re.compile(r"(.+?)(! ?=|<>|≠|==?)(.*)", re.DOTALL)
_OPERATOR_CHARACTERS = frozenset("!<>~^*/¬-")


def find_sheet_name(book: Book, name: str) -> str | None:
    return next((found for found in book if get_cell_key(found) == get_cell_key(name)), None)


def find_input_sheet(book: Book, title: str) -> str | None:
    """The name of the sheet that matches `title`, in the singular or the plural."""
    stem = title.removesuffix("s")
    names = (title, stem, f"{stem}s", f"Risk {title}")
    return next(filter(None, (find_sheet_name(book, name) for name in names)), None)


def find_risks(
    book: Book, chosen: str | None, maps: Sequence[ColumnMap], diagnostics: DiagnosticCollector
) -> Table:
    """The table of risks: on the sheet `chosen`, on Risks, or on the only candidate sheet."""
    if chosen and not book.is_text:
        if not (name := find_sheet_name(book, chosen)):
            raise InputError(
                f'No sheet is called "{chosen}".', f"Choose from {format_list(book, 30)}."
            )
        return _find_table_on_sheet(book[name], maps)
    if len(book) == 1:
        return _find_table_on_sheet(book[next(iter(book))], maps)
    name = find_sheet_name(book, "Risks")
    others = {
        find_input_sheet(book, title) for title in (*VOCABULARIES, "Settings") if title != "Risks"
    }
    candidates = [name] if name else [each for each in book if each not in others]
    if len(candidates) == 1 and any(map(_is_single_letter, maps)):
        return _find_table_on_sheet(book[candidates[0]], maps)  # It may have no header.
    named_table = find_table(book[name], RISKS, maps) if name else None
    if named_table and any(role in RISKS.ranged for role, _ in named_table.roles):
        return named_table
    tables, sheets = [], []
    for name in book:
        if name in others:
            continue
        try:
            sheet = book[name]
        except SizeLimitError as error:
            for cause in error.diagnostics:
                message = f"a sheet was skipped. {cause.message}"
                diagnostics.add_warning(cause.address, message, cause.remedy)
            continue
        sheets.append(sheet)
        if not _is_written_by_update(sheet) and (table := find_table(sheet, RISKS, maps)):
            tables.append(table)
    ranks = [(table.required_column_count, table.sheet.name not in book.hidden) for table in tables]
    best = [table for table, rank in zip(tables, ranks, strict=True) if rank == max(ranks)]
    if len(best) == 1:
        candidates = [
            t.sheet.name for t in tables if t is not best[0] and t.required_column_count > 1
        ]
        if candidates:
            diagnostics.add_warning(
                None, f"sheets not read, which may hold risks: {format_list(candidates)}."
            )
        return _find_table_on_sheet(best[0].sheet, maps) if maps else best[0]
    if best and not best[0].missing_columns:
        names = [table.sheet.name for table in best]
        choices = join_alternatives(Option("sheet", name) for name in names)
        raise InputError(
            f"Several sheets could hold the risks: {format_list(names, 30)}.",
            t"Use {choices}, or copy their rows into one table to assess them together.",
        )
    if not best or best[0].required_column_count < 2:
        reject_other_file(sheets)
    raise InputError(
        f"None of the sheets ({format_list(book, 30)}) has a header with an ID or a name, a "
        "frequency or a probability, and a loss.",
        t"Choose the sheet with {Option('sheet')}, and name its columns with "
        t"{Option('maps', 'Their header=Our column')}.",
    )


def _is_single_letter(entry: ColumnMap) -> bool:
    return entry.vocabulary is RISKS and len(entry.source_header) == 1


def _is_written_by_update(sheet: Sheet) -> bool:
    return any(
        get_cell_text(cell).startswith(_WRITTEN_BY_UPDATE)
        for row in sheet.rows[:_TITLE_SEARCH_ROWS]
        for cell in row
    )


def _find_table_on_sheet(sheet: Sheet, maps: Sequence[ColumnMap]) -> Table:
    if _is_written_by_update(sheet):
        raise InputError(
            f"{sheet.name}: holds riskxl's results.", "Read the register it came from."
        )
    table = find_table(sheet, RISKS, maps)
    # A row that holds numbers is data, even if its risk is named "Damage" or "Threat".
    if not maps and (table is None or table.missing_columns):
        reject_other_file([sheet])
    if table:
        lettered = [
            c
            for c in table.columns
            if c.mapped and c.mapped.source_header.upper() == get_column_letter(c.index)
        ]
        if not any(
            is_numeric(c.header) for c in (table.columns if table.missing_columns else lettered)
        ):
            return table
    lines = [(number, row) for number, row in enumerate(sheet.rows) if any(map(get_cell_text, row))]
    if not lines:
        raise InputError(f"{sheet.name}: is empty.", "Start from `riskxl new risk_register`.")
    width = max(i + 1 for _, row in lines for i, cell in enumerate(row) if get_cell_text(cell))
    unheaded = Table(sheet, RISKS, range(0), [Column(index, "") for index in range(width)])
    if width == len(_UNHEADED) and _has_usual_order([row for _, row in lines]):
        for column, name in zip(unheaded.columns, _UNHEADED, strict=True):
            column.heading = read_heading(name, RISKS)
    map_by_letter(unheaded, [entry for entry in maps if entry.vocabulary is RISKS])
    if not unheaded.missing_columns:
        return unheaded
    if table and (table.required_column_count > 1 or table.header_rows.start == lines[0][0]):
        return table
    number, row = max(
        lines[:_EXAMPLE_SEARCH_ROWS],
        key=lambda line: sum(bool(get_cell_text(cell)) for cell in line[1]),
    )
    texts = [repr(text) for cell in row if (text := get_cell_text(cell))]
    raise InputError(
        "no header names the columns of a register: an ID or a name, a frequency or a "
        f"probability, and a loss. This row has {format_list(texts)}.",
        t"Name the columns with {Option('maps', 'Their header=Our column')}, or by letter, as "
        t"with {Option('maps', 'A=ID')}, if there is no header.",
        sheet.get_address(number, 0),
    )


def _has_usual_order(rows: list[Sequence[object]]) -> bool:
    """Whether headerless `rows` look like ID, name, rate, low and high, and not like scores."""
    full = [row for row in rows if len(row) >= len(_UNHEADED) and get_cell_text(row[3])]
    if not full or is_numeric(full[0][1]) or not all(map(is_numeric, full[0][2:5])):
        return False
    highs = (get_cell_text(row[4]) for row in full)
    return not all(high.isdecimal() and float(high) <= _MAX_SCORE_PRODUCT for high in highs)


def filter_rows(
    table: Table, rows: list[Row], where: Sequence[str], diagnostics: DiagnosticCollector
) -> list[Row]:
    """The rows that have, in each column named, one of its `=` values and none of its `!=`."""
    included: dict[Column, set[str]] = {}
    excluded: dict[Column, set[str]] = {}
    for condition in where:
        column, is_negated, value = _parse_condition(condition, table)
        held = dict.fromkeys(row.get_text(column) for row in rows)
        if get_cell_key(value) not in map(get_cell_key, held):
            raise InputError(
                f'No row matches the filter "{condition}".',
                f"Choose from {format_list(map(repr, held))}.",
            )
        (excluded if is_negated else included).setdefault(column, set()).add(get_cell_key(value))
        for row in rows:
            if cell_error := get_cell_error(row.get_text(column)):
                diagnostics.add_exception(
                    table.sheet.get_address(row.number, column.index), cell_error
                )
    kept = [
        row
        for row in rows
        if all(row.get_text(column).casefold() in values for column, values in included.items())
        and not any(
            row.get_text(column).casefold() in values for column, values in excluded.items()
        )
    ]
    if where:
        diagnostics.add_info(f"Selected {len(kept):,} of {len(rows):,} rows: {', '.join(where)}.")
    return kept


def _parse_condition(condition: str, table: Table) -> tuple[Column, bool, str]:
    """The column, whether the condition is negated, and the value."""
    if found := _CONDITION.fullmatch(condition):
        name, operator, value = found.groups()
        by_header = (
            c
            for c in table.columns
            if c.header and normalize_header(c.header) == normalize_header(name)
        )
        by_role = (
            c
            for c in table.columns
            if get_cell_key(name) in (get_cell_key(c.name), get_column_letter(c.index).lower())
        )
        column = next(by_header, next(by_role, None))
        # normalize_header drops punctuation, which would turn "Loss>=5" into "Loss=5".
        ends = {name.strip()[:1], name.strip()[-1:]} & _OPERATOR_CHARACTERS
        if (
            column
            and name.strip()
            and (not ends or get_cell_key(name) == get_cell_key(column.header))
        ):
            return column, not operator.startswith("="), value
    headers = format_list((column.label for column in table.columns), 30)
    raise InputError(
        f'The filter "{condition}" is not valid.',
        f'Write "Column=value" or "Column!=value", with one of {headers}. There are no other '
        "operators.",
    )
