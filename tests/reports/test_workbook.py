"""The report as a workbook, read back by openpyxl and by a validator."""

import io
import re

import openpyxl
import pytest
from lxml import etree
from openxml_audit import OpenXmlValidator

from riskxl.reports.content import Amount, Report, Section, Table
from riskxl.reports.style import build_linear_axis_format
from riskxl.reports.workbook import render_workbook
from riskxl.workflows.report import write_report
from tests.support.model_registers import HOSTILE, LONG_NAME
from tests.support.register_workbooks import read_parts


@pytest.fixture(scope="module")
def path(report, tmp_path_factory):
    write_report(report, out := tmp_path_factory.mktemp("workbook") / "report.xlsx")
    return out


@pytest.fixture(scope="module")
def book(path):
    return openpyxl.load_workbook(path)


def list_cells(*sheets):
    return [c for sheet in sheets for row in sheet.iter_rows() for c in row if c.value is not None]


def test_workbook_is_valid_with_one_sheet_per_section(path, book):
    assert [str(error) for error in OpenXmlValidator().validate(path).errors] == []
    assert book.sheetnames == [
        *("Summary", "Movement", "Risk map", "Tolerance", "Controls", "Budget", "Insurance"),
        *("Uncertainty", "Top risks", "Evidence", "Drivers", "Results", "Inputs", "Method"),
        "Chart data",
    ]


def test_workbook_has_no_formulas_links_or_macros(path, book):
    assert {cell.data_type for cell in list_cells(*book)} == {"s", "n"}
    assert not any(cell.hyperlink for cell in list_cells(*book))
    assert not any(re.search("external|vba|media", name) for name in read_parts(path))
    for sheet in ("Results", "Drivers", "Inputs"):
        assert {*HOSTILE, LONG_NAME} <= {cell.value for cell in list_cells(book[sheet])}


def test_charts_are_native_and_drawn_from_cells(path, book):
    counts = {sheet.title: len(sheet._charts) for sheet in book if sheet._charts}
    assert counts == {
        "Summary": 3,
        "Risk map": 1,
        "Budget": 1,
        "Uncertainty": 1,
        "Top risks": 6,
        "Drivers": 1,
    }
    for chart in (chart for sheet in book for chart in sheet._charts):
        for series in chart.series:
            sheet, area = (series.val or series.yVal).numRef.f.split("!")
            assert sheet == "'Chart data'"
            cells = book["Chart data"][area if ":" in area else f"{area}:{area}"]
            assert all(isinstance(cell.value, int | float) for (cell,) in cells)


def test_stacked_series_sum_to_waterfall_bar_ends(report, book):
    waterfall = next(b for b in report.sections[0].blocks if hasattr(b, "charts")).charts[1]
    areas = [series.val.numRef.f.split("!")[1] for series in book["Summary"]._charts[2].series]
    stacks = zip(*(book["Chart data"][area] for area in areas), strict=True)
    ends = [sum(cell.value for (cell,) in stack) for stack in stacks]
    assert ends == pytest.approx([bar.end for bar in waterfall.bars])


def test_every_amount_and_axis_has_the_currency(path, book):
    rate_columns = {("Risk map", 3)} | {
        ("Chart data", cell.column)
        for cell in book["Chart data"][2]
        if cell.value == "Loss events a year"
    }
    for cell in list_cells(*book):
        if cell.data_type == "n" and (cell.parent.title, cell.column) not in rate_columns:
            assert re.fullmatch(r'\+?"CHF ".*|.*%', cell.number_format), cell
    charts = [xml for name, xml in read_parts(path).items() if name.startswith("xl/charts/chart")]
    for xml in charts:
        codes = etree.fromstring(xml).xpath("//*[local-name()='valAx']/*/@formatCode")
        assert any('"CHF "' in code for code in codes)
        assert all('"CHF "' in code or code.endswith(("%", "General")) for code in codes)


@pytest.mark.parametrize(
    ("value", "number_format"),
    [
        (0, "#,##0"),
        (0.0375, "#,##0.0000"),
        (663.2, "#,##0"),
        (12_345.678, '#,##0.0,"k"'),
        (999_600, '#,##0.00,,"M"'),
        (2.5e13, '#,##0.0,,,,"T"'),
    ],
)
def test_amount_displays_three_digits_at_full_precision(value, number_format):
    table = Table("Amounts", ("Name", "Amount"), [["One", Amount(value, "€")]])
    content = render_workbook(Report("Report", "", [Section("Sheet", [table])]), "")
    cell = list_cells(openpyxl.load_workbook(io.BytesIO(content))["Sheet"])[-1]
    assert (cell.value, cell.number_format) == (value, '"€"' + number_format)


def test_a_long_last_table_has_a_filter_and_its_header_on_every_page():
    tables = [Table("Risks", ("ID", "Risk"), [["R", "Name"]] * rows, 2) for rows in (1, 30)]
    content = render_workbook(Report("Report", "", [Section("Sheet", tables)]), "")
    sheet = openpyxl.load_workbook(io.BytesIO(content))["Sheet"]
    assert sheet["A9"].value == "ID"
    assert (sheet.auto_filter.ref, sheet.print_title_rows) == ("A9:B39", "$9:$9")


def test_axis_format_distinguishes_ticks():
    assert build_linear_axis_format(5e6, 25e6) == '#,##0,,"M";-#,##0,,"M";0'
    assert build_linear_axis_format(2e5, 1.2e6) == '#,##0.0,,"M";-#,##0.0,,"M";0'
