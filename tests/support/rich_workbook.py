"""A workbook with invented data that uses many xlsm features: macros, charts, tables and more."""

import io
import zipfile
from importlib.metadata import distribution

import xlsxwriter

from tests.support.register_workbooks import HEADERS


def get_excel_workbook():
    """A macro workbook that comes with xlwings."""
    return distribution("xlwings").locate_file("xlwings/quickstart.xlsm")


def build(path):
    with xlsxwriter.Workbook(path) as book:
        with zipfile.ZipFile(get_excel_workbook()) as source:
            book.add_vba_project(io.BytesIO(source.read("xl/vbaProject.bin")), is_stream=True)
        book.set_custom_property("Classification", "Internal")
        _add_cover_sheet(book)
        _add_risks_sheet(book)
        book.add_worksheet("Evidence").write_row(0, 0, HEADERS["Evidence"])
        book.add_worksheet("Controls").write_row(0, 0, HEADERS["Controls"])
        results = book.add_worksheet("Results")
        results.write_column(0, 0, ["Audit results", "Passed"])
        results.protect()
        book.add_worksheet("Workings").hide()
        chart = book.add_chart({"type": "pie"})
        chart.add_series({"values": "=Cover!$A$5:$A$7"})
        book.add_chartsheet("Picture").set_chart(chart)
    return path


def _add_cover_sheet(book):
    sheet = book.add_worksheet("Cover")
    sheet.merge_range("A1:F1", "Operational risk", book.add_format({"font_size": 20}))
    sheet.write_rich_string("A2", "For the ", book.add_format({"bold": True}), "board")
    sheet.write_url("A3", "internal:Risks!A1", string="To the risks")
    sheet.write_column("A5", [3, 1, 2])
    sheet.write_formula("A8", "=SUM(A5:A7)", None, 6)
    sheet.write_dynamic_array_formula("C5:C7", "=A5:A7*2", None, 6)
    sheet.add_sparkline("B8", {"range": "A5:A7"})
    sheet.insert_textbox("E5", "Invented figures")
    sheet.insert_button("E12", {"macro": "SampleCall", "caption": "Run"})
    chart = book.add_chart({"type": "column"})
    chart.add_series({"values": "=Cover!$A$5:$A$7"})
    sheet.insert_chart("A16", chart)
    sheet.set_header("&CInternal")
    book.define_name("Total", "=Cover!$A$8")


def _add_risks_sheet(book):
    sheet = book.add_worksheet("Risks")
    amount_format = book.add_format({"num_format": "#,##0", "bg_color": "#FFF2CC", "border": 1})
    sheet.write("A1", "Register of risks", book.add_format({"bold": True, "font_color": "navy"}))
    columns = ("Risk ID", "Risk", "Owner", "Status", "Frequency", "Vulnerability", "Loss")
    rows = [
        ["PH", "Phishing", "Security", "Open", 40, "beta(2, 5)", 3000],
        ["OUT", "Outage", "IT", "Open", "pert(0.5, 1, 4)", None, "100k to 1M"],
        ["FR", "=cmd|' /C calc'!A0", "Finance", "Open", "gamma(2, 1)", 0.25, None],
        ["OLD", "Fax sent astray", "Legal", "Open", 0.5, None, 8000],
    ]
    sheet.add_table("A3:G8", {"columns": [{"header": column} for column in columns]})
    for number, row in enumerate(rows, 3):
        for column, value in enumerate(row):
            write = sheet.write_string if isinstance(value, str) else sheet.write
            write(number, column, value, amount_format if column == 6 else None)
    sheet.write_formula("G6", "=100000/3", amount_format, 100_000 / 3)
    sheet.write_comment("E4", "From the mail gateway")
    sheet.data_validation("D4:D8", {"validate": "list", "source": ["Open", "Closed"]})
    sheet.conditional_format("G4:G8", {"type": "data_bar", "data_bar_2010": True})
    sheet.freeze_panes(3, 1)
    sheet.print_area("A1:G8")
