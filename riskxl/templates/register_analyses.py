"""The register template's sheets of analyses, each of which lists one or two functions' results."""

from collections.abc import Sequence
from typing import NamedTuple

from xlsxwriter.utility import xl_col_to_name

from riskxl.ingest.history.schema import COLUMNS
from riskxl.ingest.history.sheet import TITLE
from riskxl.reports import style
from riskxl.templates.builder import MIXED_OR_BLANK, SheetBuilder, WorkbookBuilder
from riskxl.templates.inputs import ValidationRule, build_choice_rule
from riskxl.templates.register_columns import build_open_list_rule
from riskxl.templates.register_sheets import ZOOM_PERCENT
from riskxl.templates.register_workings import TABLES, Workings

HISTORY_SHEET = "riskxl History"
_HISTORY_HEADER_ROW = 3
_CHARTED_PERIODS = 12
_MAX_LISTED_PERIODS = 60
_MAX_PERIODS = 240  # Twenty years of months.
_IS_UNAVAILABLE = 'OR(Risk_entries=0,Problem<>"")'
_MAX_LIVE_INSURED_RISKS = 25  # Tuned: simulating two policies takes about 18 ms a risk.
_AUTOMATIC = f"Up to {_MAX_LIVE_INSURED_RISKS} risks"
_IS_INSURANCE_PAUSED = (
    f'IF(Insurance_mode="{_AUTOMATIC}",SUM(Open_risks)>{_MAX_LIVE_INSURED_RISKS},'
    'Insurance_mode="Never")'
)
_AMOUNT = "signed_integer right"
_TEXT = "indent wrap"


class _ListColumn(NamedTuple):
    header: str
    width: float
    style: str = _TEXT


class _ResultList(NamedTuple):
    """The first `row_count` rows of the result of `call`, whose array is named `name`."""

    name: str
    title: str
    call: str
    row_count: int
    columns: Sequence[_ListColumn]
    hint_formula: str  # Displayed while the list is empty.
    skip_if: str = _IS_UNAVAILABLE
    currency_suffix: str = "In_currency"


def _build_amount_column(header: str, width: float = 13) -> _ListColumn:
    return _ListColumn(header, width, _AMOUNT)


def _build_percent_column(header: str) -> _ListColumn:
    return _ListColumn(header, 12, "precise_percent right")


_PLAN = _ResultList(
    "Plan",
    "The best set of proposed controls",
    f"REGISTER_PLAN({TABLES},Budget)",
    150,
    (
        _ListColumn("ID", 10),
        _ListColumn("Control", 50),
        _build_amount_column("First-year cost"),
        _build_amount_column("Loss avoided a year"),
    ),
    '"Type a budget above, and give each proposed control a cost."',
    f'OR({_IS_UNAVAILABLE},Budget="")',
)
_INFORMATION = _ResultList(
    "Information",
    "What to measure next, before choosing controls",
    f"REGISTER_INFORMATION({TABLES})",
    30,
    (
        _ListColumn("Risk ID", 9),
        _ListColumn("Factor", 36),
        _build_amount_column("Value of knowing, a year", 16),
        _ListColumn("Note", 14),
    ),
    '"No measurement would change the choice among the proposed controls."',
)
_QUOTES = _ResultList(
    "Policies",
    "Policies and quotes compared",
    f"REGISTER_INSURANCE({TABLES})",
    40,
    (
        _ListColumn("Policy", 32),
        _ListColumn("Status", 15),
        _build_amount_column("Premium"),
        _build_amount_column("Expected recovery"),
        _build_percent_column("Chance of a claim"),
        _build_percent_column("Chance of exhaustion"),
        _build_amount_column("Retained 1-in-100 year", 17),
        _ListColumn("Note", 46),
    ),
    f'IF({_IS_INSURANCE_PAUSED},"Paused, because insurance is simulated after every edit. Choose '
    'Always above to value it.","List policies and quotes on the Insurance sheet.")',
    f"OR({_IS_UNAVAILABLE},{_IS_INSURANCE_PAUSED})",
)
_SUBTOTALS = _ResultList(
    "Subtotal_results",
    "Subtotals, each from its own distribution",
    f"REGISTER_SUBTOTALS({TABLES},Subtotal_column)",
    60,
    (
        _ListColumn("Name", 26),
        _ListColumn("Risks", 16, "integer right"),
        _build_amount_column("Expected loss"),
        _build_amount_column("1-in-20 year"),
        _build_amount_column("1-in-100 year"),
    ),
    '"Choose a column of Risks above."',
    f'OR({_IS_UNAVAILABLE},Subtotal_column="")',
)
_MATERIALITY = _ResultList(
    "Materiality",
    "Materiality",
    f"REGISTER_MATERIALITY({TABLES})",
    30,
    (_ListColumn("ID", 9), _ListColumn("Risk", 52), _build_percent_column("Chance in a year")),
    '"Type a Materiality threshold in Settings."',
)
_UPDATES = _ResultList(
    "Update_results",
    "Each estimate as its mean (5th to 95th percentile)",
    f"REGISTER_EVIDENCE({TABLES})",
    300,
    (
        _ListColumn("Risk ID", 9),
        _ListColumn("Estimate", 26),
        _ListColumn("Observed", 32),
        _ListColumn("Before", 31),
        _ListColumn("After", 31),
        _ListColumn("Note", 35),
    ),
    '"Add observations to the Evidence or the Incidents sheet."',
)
_NO_PERIODS = f"History_rows<={_HISTORY_HEADER_ROW}"
_TREND = _ResultList(
    "Period_results",
    "Recorded periods",
    "REGISTER_TREND(History_table)",
    _MAX_LISTED_PERIODS,
    (
        _ListColumn("Period", 12),
        _ListColumn("Date", 12, "date right"),
        _build_amount_column("Expected loss", 12),
        _build_amount_column("1-in-20 year", 12),
        _build_amount_column("1-in-100 year", 12),
    ),
    '"Record a period to start the trend."',
    _NO_PERIODS,
    "In_trend_currency",  # That of the recorded periods, which Settings may no longer have.
)
_BACKTEST = _ResultList(
    "Backtest",
    "Back-test: each period's forecast against the incidents that followed",
    f"REGISTER_BACKTEST({TABLES},History_table)",
    _MAX_LISTED_PERIODS,
    (
        _ListColumn("Period", 12),
        _ListColumn("Years", 8, "significant right"),
        _build_amount_column("Expected loss"),
        _build_amount_column("5th percentile", 15),
        _build_amount_column("95th percentile", 15),
        _build_amount_column("Actual loss"),
        _ListColumn("Percentile of the actual loss", 16, "percent right"),
    ),
    '"This needs Incident log start in Settings, and a period recorded before As of."',
    f"OR({_IS_UNAVAILABLE},{_NO_PERIODS})",
)


def _add_list(
    sheet: SheetBuilder, workings: Workings, each: _ResultList, left: int, top: int
) -> None:
    """Add a title in row `top`, then a status line, a header and the rows of `each`."""
    # One row more than is displayed shows whether the list is complete.
    first_cell = workings.add_array(
        each.name, each.call, each.row_count + 2, len(each.columns), each.skip_if
    )
    letters = [xl_col_to_name(left + index) for index in range(len(each.columns))]

    def get_span(row: int) -> str:
        return f"{letters[0]}{row}:{letters[-1]}{row}"

    def build_is_filled(index: int) -> str:
        return f'IFERROR(INDEX({each.name},{index},1)&INDEX({each.name},{index},2)<>"",FALSE)'

    status = (
        f'IF({build_is_filled(each.row_count + 2)},"Only the first {each.row_count} rows are '
        f'shown.",IF({build_is_filled(2)},"",IF(Problem="",{each.hint_formula},'
        '"Not calculated while the register is incomplete: see Overview.")))'
    )
    failure = f'"Not calculated. "&RISKXL_WHY({first_cell})'
    status = f'IFERROR(IF(ISERROR({first_cell}),{failure},{status}),"")'
    sheet.set_value(get_span(top), each.title, "heading")
    sheet.set_formula(get_span(top + 1), status, "warning")
    for row, height in enumerate((26, 28, 33), top):
        sheet.set_row_height(row, height)
    last_row = top + 2 + each.row_count
    for index, (letter, column) in enumerate(zip(letters, each.columns, strict=True), 1):
        header_style = f"header {'indent' if column.style == _TEXT else 'right'}"
        if column.style == _AMOUNT:
            sheet.set_formula(
                f"{letter}{top + 2}", f'"{column.header}"&{each.currency_suffix}', header_style
            )
        else:
            sheet.set_value(f"{letter}{top + 2}", column.header, header_style)
        formula = MIXED_OR_BLANK.format(cell=f"INDEX({each.name},{{n}}+2,{index})")
        sheet.fill_down(f"{letter}{top + 3}:{letter}{last_row}", formula, column.style)
    body, first = f"{letters[0]}{top + 3}:{letters[-1]}{last_row}", f"${letters[0]}{top + 3}"
    if each in (_PLAN, _MATERIALITY):  # Their first row is the total.
        sheet.highlight(get_span(top + 3), f'{first}<>""', bold=True, bg_color=style.PANEL)
    sheet.highlight(body, f'{first}<>""', bottom=1, bottom_color=style.RULE)


def _add_list_sheet(
    workings: Workings, name: str, title: str, lists: Sequence[_ResultList], top: int
) -> SheetBuilder:
    """Add a sheet with `lists` side by side from row `top`."""
    widths = [width for each in lists for width in (1.5, *(c.width for c in each.columns))]
    sheet = workings.sheet.book.add_sheet(name, widths, has_fixed_rows=False)
    sheet.worksheet.set_tab_color(style.NAVY)
    sheet.worksheet.set_zoom(ZOOM_PERCENT)
    sheet.set_row_height(1, 36)
    sheet.set_value("B1", title, "title")
    left = 1
    for each in lists:
        _add_list(sheet, workings, each, left, top)
        left += len(each.columns) + 1
    last_row = top + 2 + max(each.row_count for each in lists)
    sheet.set_print_area(f"A1:{xl_col_to_name(len(widths) - 1)}{last_row}")
    sheet.worksheet.fit_to_pages(1, 0)
    return sheet


def _add_input(
    sheet: SheetBuilder, label: str, name: str, rule: ValidationRule, value: str
) -> None:
    sheet.set_value("B2", label, "bold")
    sheet.set_value("C2", value or None, name=name)
    sheet.set_row_height(2, 21)
    rule.apply(sheet, "C2", label)


def _add_trend_sheet(workings: Workings) -> None:
    sheet = _add_list_sheet(workings, "Trend", "Trend and back-test", (_TREND, _BACKTEST), 15)
    hint = "After riskxl update on the command line, press Ctrl+Shift+F9 in LibreOffice."
    sheet.set_value("B2", hint, "muted")
    for row in range(3, 15):
        sheet.set_row_height(row, 18)
    # The array is longer than the list, so that the chart always ends at the latest period.
    workings.add_array("All_periods", _TREND.call, _MAX_PERIODS + 1, 6, _NO_PERIODS)
    workings.add_step("Earlier_periods", f"MAX(COUNT(INDEX(All_periods,0,3))-{_CHARTED_PERIODS},0)")
    currency = 'IFERROR(INDEX(All_periods,2,6)&"","")'
    workings.add_step("In_trend_currency", f'IF({currency}="",""," ("&{currency}&")")')
    workings.add_step("Trend_axis", '"Loss in a year"&In_trend_currency')
    labels, *values = (
        workings.add_chart_column("All_periods", index, _CHARTED_PERIODS, "Earlier_periods")
        for index in (1, 3, 4, 5)
    )
    series = [
        workings.sheet.build_series(column.header, labels, address, style.build_bar_options(colour))
        for column, address, colour in zip(_TREND.columns[2:], values, style.SERIES, strict=False)
    ]
    loss_axis = f"={sheet.book.names['Trend_axis']}"
    sheet.add_chart(
        "B3:N14",
        "column",
        f"The latest {_CHARTED_PERIODS} recorded periods",
        series,
        style.build_axis_options("Period"),
        style.build_axis_options(loss_axis, style.build_axis_format(), grid=True, min=0),
    )


def _add_history_sheet(book: WorkbookBuilder) -> None:
    """Add a History with no periods, since a formula cannot refer to an absent sheet."""
    sheet = book.add_sheet(HISTORY_SHEET, [15] * len(COLUMNS), has_fixed_rows=False)
    sheet.worksheet.set_tab_color(style.GREY)
    sheet.set_value("A1", TITLE, "bold")
    sheet.set_value("A2", "Each recorded period's inputs and results. Do not edit them.", "muted")
    sheet.write_table(f"A{_HISTORY_HEADER_ROW}", [COLUMNS], "header")
    sheet.worksheet.freeze_panes(_HISTORY_HEADER_ROW, 0)
    sheet.worksheet.autofilter(
        _HISTORY_HEADER_ROW - 1, 0, _HISTORY_HEADER_ROW - 1, len(COLUMNS) - 1
    )
    style.fit_page(sheet.worksheet, pages_tall=0)
    # Whole columns, so that the range follows the sheet as it grows.
    columns = f"'{HISTORY_SHEET}'!$A:${xl_col_to_name(len(COLUMNS) + 10)}"
    last_line = f"IFERROR(MATCH(1E+300,'{HISTORY_SHEET}'!$B:$B),0)"
    last_row = f"MAX({last_line},COUNTA('{HISTORY_SHEET}'!$A:$A))"
    book.define_formula("History_rows", last_row, _HISTORY_HEADER_ROW)
    book.workbook.define_name(
        "History_table", f"=INDEX({columns},1,1):INDEX({columns},History_rows,COLUMNS({columns}))"
    )


def add_analysis_sheets(workings: Workings, budget: str) -> None:
    """Add the sheets of analyses, with `budget` typed in, and an empty History."""
    sheet = _add_list_sheet(workings, "Budget", "Which controls to buy", (_PLAN, _INFORMATION), 3)
    hint = (
        "The first year's outlay, such as 150k. Or type tolerance, for the cheapest set within it."
    )
    _add_input(
        sheet, "Budget", "Budget", ValidationRule(hint, "text left", {"validate": "any"}), budget
    )
    sheet = _add_list_sheet(workings, "Quotes", "What insurance is worth", (_QUOTES,), 3)
    rule = build_choice_rule(_AUTOMATIC, "Always", "Never")
    _add_input(sheet, "Recalculate insurance", "Insurance_mode", rule, _AUTOMATIC)
    title = "Subtotals and materiality"
    sheet = _add_list_sheet(workings, "Subtotals", title, (_SUBTOTALS, _MATERIALITY), 3)
    choices = ["Category", "Owner", "Business unit", "Group", "Shared event"]
    rule = build_open_list_rule("Choose or type any column of Risks.", choices, "left")
    _add_input(sheet, "Subtotal by", "Subtotal_column", rule, choices[0])
    _add_list_sheet(workings, "Updates", "Estimates before and after evidence", (_UPDATES,), 2)
    _add_trend_sheet(workings)
    _add_history_sheet(workings.sheet.book)
