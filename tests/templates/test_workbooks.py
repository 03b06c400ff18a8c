"""Contract tests for every template: up to date, valid, styled, printable and reproducible."""

import io
import re
from datetime import datetime
from functools import cache
from zipfile import ZipFile

import openpyxl
import pytest
from openxml_audit import OpenXmlValidator

from riskxl.reports.style import INPUT_TINT
from riskxl.templates import TEMPLATES
from riskxl.templates.__main__ import build_template
from tests.support.libreoffice import (
    Office,
    convert,
    create_empty_profile,
    open_workbook,
    recalculate,
)
from tests.support.template_workbooks import (
    EXAMPLES,
    copy_template,
    get_template_path,
    is_close,
    load_saved_values,
)

CALLS = {
    "example_register": {
        "REGISTER_ROWS",
        "REGISTER_SUMMARY",
        "REGISTER_PLAN",
        "REGISTER_CHECK",
    },
    "fair_scenario": {"FAIR_LOSS", "FAIR_VULN", "DIST_SUM", "FAIR_SHORTCUT"},
    "phishing": {"BETA_DRIFT", "BETA_FROM_RATE", "WILSON_CI", "FAIR_ALE"},
    "alert_triage": {"BAYES_FLIP", "BAYES_TREE"},
    "estimate_and_fit": {"LOGN_FROM_Q", "FIT_COUNTS", "FIT_LOSSES", "COUNT_CHECK", "TAIL_CHECK"},
}
LARGE_TEMPLATES = {"risk_register", "example_register", "estimate_and_fit"}
every_example = pytest.mark.parametrize("name", EXAMPLES)
with_empty_register = pytest.mark.parametrize("name", [*EXAMPLES, "risk_register"])


def mark_large_as_slow(names):
    """Parametrize `name` over `names`, marking the cases in `LARGE_TEMPLATES` as slow."""
    cases = [
        pytest.param(name, marks=[pytest.mark.slow] if name in LARGE_TEMPLATES else [])
        for name in names
    ]
    return pytest.mark.parametrize("name", cases)


@cache
def load_formulas(name):
    return openpyxl.load_workbook(get_template_path(name))


def list_visible_sheets(book):
    """A hidden sheet holds raw arrays, which LibreOffice pads with #N/A."""
    return [sheet for sheet in book if sheet.sheet_state == "visible"]


def list_cells(book):
    return [cell for sheet in list_visible_sheets(book) for row in sheet.rows for cell in row]


def read_parts(file):
    with ZipFile(file) as package:
        return {name: package.read(name).decode() for name in package.namelist()}


@pytest.mark.parametrize("name", TEMPLATES)
def test_committed_workbook_matches_builder(name):
    old, new = read_parts(get_template_path(name)), read_parts(io.BytesIO(build_template(name)))
    stale = [part for part in old | new if not is_close(old.get(part), new.get(part))]
    assert not stale, "Regenerate workbooks/ with: python -m riskxl.templates"


def test_is_close_ignores_only_last_digits():
    assert is_close("<v>663.35120000001</v>", "<v>663.3511999999</v>")
    assert not is_close("<v>663.35</v>", "<v>663.36</v>")
    assert not is_close("<f>SUM(A1)</f>", "<f>MAX(A1)</f>")
    assert not is_close("<f>A1001</f>", "<f>A1002</f>")


@mark_large_as_slow(TEMPLATES)
def test_file_is_valid_ooxml(name):
    assert [
        str(error) for error in OpenXmlValidator().validate(get_template_path(name)).errors
    ] == []


@with_empty_register
def test_empty_text_is_cached_as_text_in_cells_and_as_a_gap_in_scatter_charts(name):
    for part, content in read_parts(get_template_path(name)).items():
        empty_cells = re.findall(r"<c ([^>]*)><f[^<]*</f><v></v>", content)
        assert all('t="str"' in attributes for attributes in empty_cells), part
        assert "<c:xVal><c:strRef>" not in content, part
        if "<c:logBase" in content and "<c:scatterChart>" in content:
            x_values = "".join(re.findall("<c:xVal>.*?</c:xVal>", content))
            assert not re.search(r"<c:v>0(\.0)?</c:v>", x_values), part


@with_empty_register
def test_saved_values_have_no_errors(name):
    assert "fullCalcOnLoad" not in read_parts(get_template_path(name))["xl/workbook.xml"]
    filled_cells = [cell for cell in list_cells(load_saved_values(name)) if cell.value is not None]
    assert [cell for cell in filled_cells if cell.data_type == "e"] == []
    assert [
        c for c in filled_cells if re.match("Correct this|Not calculated|Missing", str(c.value))
    ] == []


@every_example
def test_results_are_addin_formulas(name):
    cells = (cell for sheet in load_formulas(name) for row in sheet.rows for cell in row)
    written = [cell.value for cell in cells if cell.data_type == "f"]
    calls = {
        call for each in written for call in re.findall(r"\w+(?=\()", getattr(each, "text", each))
    }
    assert calls >= CALLS[name]


@every_example
def test_inputs_are_styled_validated_constants(name):
    marked = [
        c for c in list_cells(load_formulas(name)) if c.fill.fgColor.rgb == f"FF{INPUT_TINT[1:]}"
    ]
    assert len(marked) >= 20
    for cell in marked:
        rules = cell.parent.data_validations.dataValidation
        areas = [area for rule in rules if rule.prompt for area in rule.sqref.ranges]
        assert cell.data_type != "f"
        assert any(
            area.min_row <= cell.row <= area.max_row and area.min_col <= cell.column <= area.max_col
            for area in areas
        ), cell


@every_example
def test_charts_are_labelled_and_reference_cells(name):
    book = load_formulas(name)
    if name == "phishing":  # Two of its charts are empty until the campaigns are classified.
        answers = {"Phishing!H16:H19": [["Yes"]] * 4}
        book = openpyxl.load_workbook(recalculate(get_template_path(name), answers))
    assert book.worksheets[0]._charts
    # The register's Trend is empty until a period is recorded.
    for chart in (chart for sheet in book if sheet.title != "Trend" for chart in sheet._charts):
        assert chart.title and chart.x_axis.title and chart.y_axis.title
        for series in chart.series:
            numbers = (series.val or series.yVal).numRef
            assert "!" in numbers.f
            assert any(float(point.v or 0) > 0 for point in numbers.numCache.pt)


@with_empty_register
def test_no_input_has_a_percent_format(name):
    """A percent format appends % to what is typed. Only the register refuses formulas, as text."""
    pattern = "%" if name.endswith("register") else "[%@]"
    inputs = [
        c for c in list_cells(load_formulas(name)) if c.fill.fgColor.rgb == f"FF{INPUT_TINT[1:]}"
    ]
    assert [cell for cell in inputs if re.search(pattern, cell.number_format)] == []


def find_changed_cells(book, name):
    """Return the cells in A1:Z100 of each sheet of `book` that differ from the saved values."""
    return [
        (cell, cell.value, new)
        for sheet in list_visible_sheets(load_saved_values(name))
        for actual_rows in [book.get(f"'{sheet.title}'!A1:Z100")]
        for row, saved_row in zip(actual_rows, sheet.iter_rows(1, 100, 1, 26), strict=True)
        for new, cell in zip(row, saved_row, strict=True)
        if not isinstance(cell.value, datetime) and not is_close(cell.value, new)
    ]


@pytest.mark.parametrize("name", TEMPLATES)
def test_full_recalculation_after_opening_keeps_saved_values(name, tmp_path):
    with open_workbook(copy_template(name, tmp_path)) as book:
        book.recalculate()
        if name == "self_test":  # It is saved with no results.
            assert book.get("A4").startswith("PASSED")
        else:
            assert find_changed_cells(book, name) == []


@pytest.fixture(scope="module")
def office_without_addin():
    with Office(create_empty_profile()) as office:
        yield office


@pytest.mark.slow
@with_empty_register
def test_template_displays_and_prints_without_addin(name, office_without_addin, tmp_path):
    with office_without_addin.open_workbook(copy_template(name, tmp_path)) as book:
        assert find_changed_cells(book, name) == []
    pages = re.findall(
        rb"/Type\s*/Page\b", convert(copy_template(name, tmp_path), "pdf").read_bytes()
    )
    sheet_count = len(list_visible_sheets(load_saved_values(name)))  # A long list takes several.
    assert len(pages) == sheet_count or (name.endswith("register") and len(pages) > sheet_count)


@mark_large_as_slow(EXAMPLES)
def test_libreoffice_recalculates_every_cell_to_its_saved_value(name):
    recalculated = openpyxl.load_workbook(recalculate(get_template_path(name)), data_only=True)
    pairs = (
        (c, recalculated[c.parent.title].cell(c.row, c.column).value)
        for c in list_cells(load_saved_values(name))
    )
    assert [(cell, cell.value, new) for cell, new in pairs if not is_close(cell.value, new)] == []
