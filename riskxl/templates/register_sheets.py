"""The input sheets of the register template: each is one table, with results beside the inputs.

No array formula crosses a table. Each result cell looks up its own row number in an array on
Workings, and has no relative reference, so rows can be inserted, deleted, sorted, cut and pasted.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import groupby
from typing import Any, NamedTuple

from xlsxwriter.utility import xl_col_to_name

from riskxl.ingest.layout.tables import END_OF_INPUTS
from riskxl.register.model import Factor
from riskxl.reports import style
from riskxl.templates import inputs
from riskxl.templates.builder import MIXED, SheetBuilder, WorkbookBuilder
from riskxl.templates.inputs import ValidationRule
from riskxl.templates.register_columns import (
    INPUT_TABLES,
    RISKS,
    SCALES,
    SETTING_ROWS,
    SETTINGS,
    Column,
    InputTable,
    build_open_list_rule,
    build_prose_rule,
    get_labels_name,
)

Row = Mapping[str, Any]

ZOOM_PERCENT = 90  # Tuned: at this zoom, a 1366-pixel window shows 168 characters of columns.
_MIN_SPARE_ROWS = 15
_ROWS_BELOW_TABLE = 20  # In the named range too, for a table that Excel extends as it is typed in.
_MAX_ROW = 100_000  # The last row searched for entries below the named range.
_PRINTED_ROWS = 40
_MAX_LIST_LENGTH = 255  # Excel's limit on the comma-separated source of a drop-down list.
_MISSING_FORMULA_HINT = "Calculated. If these cells are empty, select them and press Ctrl+D."


class MarkedCell(NamedTuple):
    """An input that is highlighted, with `note` as its comment and `choices` as its list."""

    value: Any
    note: str
    choices: tuple[str, ...] = ()


class RegisterContents(NamedTuple):
    """The rows of each input sheet, keyed by header, and the values of Settings.

    A header that the template lacks becomes a further input column. A sheet in `headers` has
    exactly those input columns, none of them collapsed.
    """

    tables: Mapping[str, Sequence[Row]] = {}
    settings: Mapping[str, Any] | Sequence[tuple[str, Any]] = ()
    headers: Mapping[str, Sequence[str]] = {}


class InputSheet(NamedTuple):
    """A written input sheet, whose named range has `range_row_count` rows with its header."""

    table: InputTable
    range_row_count: int
    overflow_address: str  # The input cells below the named range.

    @property
    def result_row_count(self) -> int:
        return self.range_row_count + self.table.row_count  # Room for inserted rows.


class _CalculatedColumn(NamedTuple):
    name: str
    width: float
    style: str
    formula: str


def _list_setting_rows(contents: RegisterContents) -> list[Row]:
    """The standard rows of Settings, followed by any other and any repeated ones."""
    settings = contents.settings
    standard: dict[str, Any] = dict.fromkeys(SETTING_ROWS)
    others = []
    for name, value in settings.items() if isinstance(settings, Mapping) else settings:
        if name in standard and standard[name] is None:
            standard[name] = value
        else:
            others.append((name, value))
    return [{"Setting": name, "Value": value} for name, value in (*standard.items(), *others)]


def _list_input_columns(
    table: InputTable, rows: Sequence[Row], headers: Sequence[str]
) -> list[Column]:
    if headers:
        own = {column.name: column._replace(outline_level=0) for column in table.columns}
        rule = replace(build_prose_rule("An imported column."), style="text wrap")
        return [own.get(name) or Column(name, 16, rule) for name in headers]
    names = {column.name for column in table.columns}
    extra_names = dict.fromkeys(name for row in rows for name in row if name not in names)
    rule, level = build_prose_rule("A column of your own."), table.columns[-1].outline_level
    return [*table.columns, *(Column(name, 20, rule, level) for name in extra_names)]


def _get_row_index(table: InputTable) -> str:
    """A formula for the current row's index in the table's range, whose header is 1."""
    return f"ROW()-ROW({table.name}_header)+1"


def _iter_calculated_columns(table: InputTable) -> Iterator[_CalculatedColumn]:
    index = _get_row_index(table)

    def build_lookup(column_index: int) -> str:
        return f"INDEX({table.results_name},{index},{column_index})"

    is_blank = f"COUNTA(INDEX({table.range_name},{index},0))=0"
    if table is RISKS:  # A collapsed column must not affect a result unnoticed.
        count = f"COUNTA(INDEX(Risk_details,{index},0))"
        formula = f'IFERROR(IF({count}=0,"","+"&{count}),"")'
        yield _CalculatedColumn("More inputs", 8, "muted centre", formula)
    for result in table.results:
        formula = MIXED.format(cell=build_lookup(result.source_index))
        if result.style.startswith("integer"):  # Sorting largest first puts "" before numbers.
            formula = f"IF({is_blank},0,{formula})"
        yield _CalculatedColumn(result.name, result.width, result.style, f'IFERROR({formula},"")')
    if any(result.style.startswith("integer") for result in table.results):
        formula = f'IFERROR(IF(ISNUMBER({build_lookup(2)}),Currency,""),"")'
        yield _CalculatedColumn("In", 5, "muted centre", formula)
    formula = f'IFERROR({build_lookup(1)}&"","")'
    yield _CalculatedColumn("Check", table.check_width, "check", formula)


def _list_rules(
    sheet_name: str, column: Column, rows: Sequence[Row], scales: Sequence[Row]
) -> list[ValidationRule]:
    """The validation of `column` in its first rows, and then the one for every further row.

    A cell with a drop-down list asks to confirm any other entry. So only the cells that hold a
    label get the list of labels, and the spare rows if most of `rows` do.
    """
    if sheet_name == SETTINGS.name and column.name == "Value":
        return [*(rule for rule, _ in SETTING_ROWS.values()), column.rule]
    if sheet_name != RISKS.name or column.name not in Factor:
        return [column.rule]
    labels = [row.get("Label") for row in scales if row.get("Factor") == column.name]
    source = f"={get_labels_name(Factor(column.name))}"
    label_rule = build_open_list_rule("Choose a label from Scales.", source, column.rule.style)
    uses_label = [column.name in row and row[column.name] in labels for row in rows]
    uses_label.append(2 * sum(uses_label) > len(rows))
    return [label_rule if each else column.rule for each in uses_label]


def _get_cell_rule(value: Any, default: ValidationRule) -> ValidationRule:
    """A drop-down list of the choices of a marked `value`, if a list can hold them."""
    choices = value.choices if isinstance(value, MarkedCell) else ()
    is_listable = not any("," in choice or '"' in choice for choice in choices)
    if not (choices and is_listable and len(",".join(choices)) <= _MAX_LIST_LENGTH):
        return default
    return build_open_list_rule("Choose from the list.", list(choices), default.style)


def _write_inputs(
    sheet: SheetBuilder,
    columns: Sequence[Column],
    rows: Sequence[Row],
    scales: Sequence[Row],
    last_row: int,
) -> None:
    for index, column in enumerate(columns):
        letter, first_row = xl_col_to_name(index), 2
        *rules, spare_rule = _list_rules(sheet.name, column, rows, scales)
        rules += [spare_rule] * (last_row - 1 - len(rules))
        for offset, values in enumerate(rows):
            rules[offset] = _get_cell_rule(values.get(column.name), rules[offset])
        for rule, run in groupby(rules):
            end_row = first_row + len(list(run))
            rule.apply(sheet, f"{letter}{first_row}:{letter}{end_row - 1}", column.name)
            first_row = end_row
        if level := column.outline_level:
            options = {"level": level, "hidden": True}
            sheet.worksheet.set_column(index, index, column.width, None, options)
        for row, values in enumerate(rows, 2):
            value = values.get(column.name)
            if isinstance(value, MarkedCell):
                sheet.add_style(f"{letter}{row}", "marked")
                sheet.worksheet.write_comment(f"{letter}{row}", value.note, {"x_scale": 2})
                value = value.value
            sheet.write_table(f"{letter}{row}", [[value]])


def _add_highlights(sheet: SheetBuilder, table: InputTable, ends: Sequence[str], last: int) -> None:
    """Add conditional formats. `ends` has the last input, first result and Check columns."""
    last_input, first_result, check = ends
    index = _get_row_index(table)
    # These read the array, so they also mark an inserted row that has no formulas yet.
    message = f'IFERROR(INDEX({table.results_name},{index},1)&"","")'
    is_warning = f'OR(LEFT({message},7)="Warning",LEFT({message},9)="No result")'
    inputs.highlight_invalid(
        sheet, f"A2:{last_input}{last}", f'AND({message}<>"",NOT({is_warning}))'
    )
    sheet.highlight(f"{check}2:{check}{last}", is_warning, font_color=style.AMBER)
    if table.results:
        results = f"{first_result}2:{xl_col_to_name(sheet.column_count - 2)}{last}"
        is_blank = f"COUNTA(INDEX({table.range_name},{index},0))=0"
        sheet.highlight(results, is_blank, num_format=";;;")
        sheet.highlight(results, f'LEFT({first_result}2,8)="Breached"', font_color=style.RED)


def _add_input_sheet(
    book: WorkbookBuilder, table: InputTable, contents: RegisterContents
) -> InputSheet:
    rows, scales = (contents.tables.get(each.name, ()) for each in (table, SCALES))
    columns = _list_input_columns(table, rows, contents.headers.get(table.name, ()))
    calculated = list(_iter_calculated_columns(table))
    taken = {column.name.casefold() for column in columns}
    headers = [(column.name, column.width) for column in columns] + [(END_OF_INPUTS, 3)]
    headers += [(c.name + " (riskxl)" * (c.name.casefold() in taken), c.width) for c in calculated]
    if table is SETTINGS:
        headers.append(("Description", 60))
    sheet = book.add_sheet(table.name, [width for _, width in headers], has_fixed_rows=False)
    letters = [xl_col_to_name(index) for index in range(len(headers))]
    last_input, arrow, *calculated_letters = letters[len(columns) - 1 :][: len(calculated) + 2]
    last_row = 1 + max(table.row_count, len(rows) + _MIN_SPARE_ROWS)
    range_end = last_row + _ROWS_BELOW_TABLE

    table_columns: list[dict[str, Any]] = [{"header": name} for name, _ in headers]
    for options, column in zip(table_columns, columns, strict=False):
        options["format"] = book.format(f"input {column.rule.style}")
    for options, letter, each in zip(
        table_columns[len(columns) + 1 :], calculated_letters, calculated, strict=False
    ):
        options |= {"formula": each.formula, "format": book.format(f"row {each.style}")}
        sheet.fill_down(f"{letter}2:{letter}{last_row}", each.formula, f"row {each.style}")
    sheet.worksheet.add_table(
        f"A1:{letters[-1]}{last_row}", {"name": table.name, "columns": table_columns, "style": None}
    )
    for index, (name, _) in enumerate(headers):
        header_style = "header" if index < len(columns) else "subheader"
        sheet.set_value(f"{letters[index]}1", name, f"{header_style} centre top")
    _write_inputs(sheet, columns, rows, scales, last_row)
    if table is SETTINGS:
        descriptions = [[description] for _, description in SETTING_ROWS.values()]
        sheet.write_table(f"{letters[-1]}2", descriptions, "row muted")
    sheet.worksheet.data_validation(
        f"{calculated_letters[0]}2:{calculated_letters[-1]}{last_row}",
        {"validate": "any", "input_message": _MISSING_FORMULA_HINT},
    )

    sheet.define_name(table.range_name, f"A1:{arrow}{range_end}")
    sheet.define_name(f"{table.name}_header", f"{arrow}1")
    if grouped := [letters[index] for index, each in enumerate(columns) if each.outline_level]:
        sheet.worksheet.set_column(len(columns), len(columns), 3, None, {"collapsed": True})
        if table is RISKS:
            sheet.define_name("Risk_details", f"{grouped[0]}1:{arrow}{range_end}")
    elif table is RISKS:  # No input is collapsed, and the column under the arrow is empty.
        sheet.define_name("Risk_details", f"{arrow}1:{arrow}{range_end}")
    ends = last_input, calculated_letters[0], calculated_letters[-1]
    _add_highlights(sheet, table, ends, last_row)
    sheet.worksheet.ignore_errors({"number_stored_as_text": f"A2:{last_input}{_MAX_ROW}"})
    sheet.set_row_height(1, 48)
    sheet.worksheet.set_zoom(ZOOM_PERCENT)
    sheet.worksheet.freeze_panes(1, 2 if grouped or table is RISKS else 0)
    sheet.worksheet.set_tab_color(style.AMBER)
    sheet.set_print_area(f"A1:{letters[-1]}{min(last_row, max(len(rows), _PRINTED_ROWS) + 1)}")
    sheet.worksheet.fit_to_pages(1, 1 if len(rows) <= _PRINTED_ROWS else 0)
    sheet.worksheet.repeat_rows(0)
    overflow = sheet.get_reference(f"A{range_end + 1}:{last_input}{range_end + _MAX_ROW}")
    return InputSheet(table, range_end, overflow)


def add_input_sheets(book: WorkbookBuilder, contents: RegisterContents) -> list[InputSheet]:
    """Add every input sheet to `book`, filled with `contents`."""
    rows_by_table = {**contents.tables, SETTINGS.name: _list_setting_rows(contents)}
    if unknown := rows_by_table.keys() - {table.name for table in INPUT_TABLES}:
        raise ValueError(f"contents.tables: {sorted(unknown)} are not input sheets")
    contents = contents._replace(tables=rows_by_table)
    return [_add_input_sheet(book, table, contents) for table in INPUT_TABLES]
