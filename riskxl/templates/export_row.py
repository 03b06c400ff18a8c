"""The Export sheet: a calculator's model as one row of the register's Risks sheet."""

from collections.abc import Mapping

from xlsxwriter.utility import xl_col_to_name

from riskxl.reports import style
from riskxl.templates import inputs, page
from riskxl.templates.builder import WorkbookBuilder
from riskxl.templates.register_columns import RISKS


def add_export_sheet(
    book: WorkbookBuilder,
    risk_id: str,
    risk_name: str,
    formulas: Mapping[str, str],
    problem: str = "Problem",
) -> None:
    """Add a row of `formulas`, keyed by header, which are #N/A while `problem` is non-empty."""
    headers = [column.name for column in RISKS.columns]
    headers = headers[: max(map(headers.index, formulas)) + 1]
    sheet = book.add_sheet("Export", [8, 30, *[20 if h in formulas else 11 for h in headers[2:]]])
    last_column = xl_col_to_name(len(headers) - 1)
    for row, height in {1: 36, 2: 48, 4: 48, 5: 63}.items():
        sheet.set_row_height(row, height)
    sheet.set_value("A1:F1", "The row for your register", "title")
    instructions = (
        f"Type an ID and a name. Copy A5:{last_column}5, select column A of an empty row of the "
        "register's Risks sheet, and use Paste Special to paste values only."
    )
    message = f'IF({problem}="","{instructions}","The row is incomplete. "&{problem})'
    sheet.set_formula("A2:F2", message, "wrap")
    sheet.highlight("A2:F2", 'LEFT($A2,4)<>"Type"', font_color=style.RED)
    sheet.write_table("A4", [headers], "header centre")
    sheet.set_style(f"A5:{last_column}5", "row")
    for address, title, value in (("A5", "ID", risk_id), ("B5", "Risk", risk_name)):
        rule = inputs.build_text_rule("It must differ from those in the register.")
        page.add_input_cell(sheet, address, title, rule, value)
    for header, formula in formulas.items():
        address = f"{xl_col_to_name(headers.index(header))}5"
        sheet.set_formula(address, page.guard_formula(formula, problem), "row centre wrap")
    sheet.define_name("Export_table", f"A4:{last_column}5")
    sheet.set_print_area(f"A1:{last_column}5")
