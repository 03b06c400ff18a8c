"""Format 2 beside format 1, on sheets that an analyst has rearranged or edited."""

import datetime
import shutil
from math import inf
from pathlib import Path

import openpyxl
import pytest
from pytest import approx

from riskxl.io.history import EditedPeriodError, Period, read_periods
from riskxl.io.readers import load_register
from riskxl.register.model import EventKind
from tests.support.register_workbooks import (
    edit_cells,
    make_control_row,
    make_evidence_row,
    make_risk_row,
    read_values,
    validate_workbook,
    write_workbook,
)

CASES = Path(__file__).parents[1] / "data" / "defaults"
FORMAT_1 = Path(__file__).parents[1] / "data" / "history_format_1.xlsx"
SHEET = "riskxl History"
FORMAT_1_WIDTH = 29


def get_labels(path):
    return [period.label for period in read_periods(path)]


def find_cell(path, sheet, column, **conditions):
    """The address in `column` of the first line that meets `conditions`."""
    _, _, header, *rows = read_values(path, sheet)
    lines = (dict(zip(header, row, strict=False)) for row in rows)
    number = next(n for n, cells in enumerate(lines, 4) if conditions.items() <= cells.items())
    return f"{openpyxl.utils.get_column_letter(header.index(column) + 1)}{number}"


@pytest.fixture
def format_1_book(tmp_path):
    """Three periods in format 1, with a blank row inserted above the title."""
    return Path(shutil.copy(CASES / "history_row_inserted.xlsx", tmp_path))


@pytest.fixture
def format_2_book(cli, tmp_path):
    path = write_workbook(
        tmp_path / "book.xlsx",
        (),
        [make_evidence_row("Frequency", 3, years=2)],
        [make_control_row("Loss", 0.5, start="2026-04-01")],
        Risks=[
            ["ID", "Risk", "Expert", "Weight", "Frequency", "Loss"],
            ["A", "Outage", "First", 3, "gamma(2, 1)", 1000],
            ["A", "Outage", "Second", 1, "gamma(1, 2)", 5000],
            ["B", "Fraud", None, None, 1, 700],
        ],
        Settings=[["Setting", "Value"], ["As of", "2027-03-31"], ["Evidence half-life", 2]],
    )
    cli("update", path, "--period", "Q1")
    return path


def test_format_2_stores_experts_start_dates_and_settings(format_2_book):
    (period,) = read_periods(format_2_book)
    register = period.register
    assert (period.format, register) == (2, load_register(format_2_book))
    assert [(e.expert, e.weight) for e in register.risks[0].experts] == [
        ("First", 3),
        ("Second", 1),
    ]
    assert register.controls[0].start_date == datetime.date(2026, 4, 1)
    settings = register.settings
    assert (settings.as_of, settings.evidence_half_life) == (datetime.date(2027, 3, 31), 2)


def test_format_1_is_migrated_to_its_own_assumptions():
    register = read_periods(FORMAT_1)[1].register
    assert [each.start_date for each in register.controls] == [datetime.date.min, None]
    assert register.settings.evidence_half_life == inf
    assert [row.counted for row in register.evidence] == [EventKind.THREAT_EVENTS, None]


def insert_columns(sheet):
    sheet.insert_cols(1, 2)
    sheet["A1"] = "Reviewed by audit"


def add_columns_with_format_2_headers(sheet):
    sheet["AD4"], sheet["AD10"], sheet["AE4"], sheet["AE10"] = "Weight", 9, "Expert", "Audit"
    sheet["AG11"] = "A note with no header"
    sheet["AI4"].font = openpyxl.styles.Font(italic=True)
    sheet.auto_filter.ref = f"A4:AE{sheet.max_row}"


@pytest.mark.parametrize(
    "rearrange",
    [
        pytest.param(lambda sheet: None, id="row inserted"),
        pytest.param(insert_columns, id="columns inserted"),
        pytest.param(lambda sheet: sheet.move_range("A2", cols=5), id="title moved"),
        pytest.param(lambda sheet: sheet.delete_rows(1, 3), id="title deleted"),
        pytest.param(lambda sheet: setattr(sheet, "title", "Verlauf"), id="renamed"),
        pytest.param(add_columns_with_format_2_headers, id="note columns"),
    ],
)
def test_rearranged_format_1_sheet_is_continued(cli, format_1_book, rearrange):
    recorded = [(each.label, each.portfolio, each.register) for each in read_periods(format_1_book)]
    book = openpyxl.load_workbook(format_1_book)
    sheet = book["History"]
    rearrange(sheet)
    book.save(format_1_book)
    known_errors = validate_workbook(format_1_book)
    cli("update", format_1_book, "--period", "2027-Q4")
    cli("update", format_1_book, "--period", "2028-Q1")

    periods = read_periods(format_1_book)
    assert [each.format for each in periods] == [1, 1, 1, 2, 2]
    assert [(each.label, each.portfolio, each.register) for each in periods[:3]] == recorded
    updated = openpyxl.load_workbook(format_1_book)
    assert (updated.sheetnames, validate_workbook(format_1_book)) == (book.sheetnames, known_errors)
    for cell in (cell for row in sheet.iter_rows() for cell in row if cell.value is not None):
        expected = {"riskxl History, format 1": "riskxl History, format 2"}.get(cell.value)
        assert updated[sheet.title][cell.coordinate].value == (expected or cell.value)
    if sheet.auto_filter.ref:
        assert updated[sheet.title].auto_filter.ref.startswith("A4:AS")


def test_upgraded_sheet_has_the_title_that_format_1_readers_refuse(cli, format_1_book):
    cli("update", format_1_book, "--period", "2027-Q4")
    assert read_values(format_1_book, "History")[0][0] == "riskxl History, format 2"


def test_unchanged_format_1_period_is_not_recorded_again(cli, format_1_book):
    label = get_labels(format_1_book)[-1]
    history = read_values(format_1_book, "History")
    cli("update", format_1_book, "--period", label)
    assert read_values(format_1_book, "History") == history
    assert "Nothing to change" in cli("update", format_1_book, "--period", label).out


def test_edited_format_1_input_is_named_wherever_it_is_used(cli, tmp_path):
    path = Path(shutil.copy(CASES / "history_edited.xlsx", tmp_path))
    for command in (
        ("update", path, "--period", "2027-Q4", "--dry-run"),
        ("compare", f"{path}@2027-03", path),
        ("run", path, "--out", tmp_path / "report.html"),
    ):
        error = cli(*command, code=1).err
        assert "History, row 33: period 2027-03 has been edited (risk R3" in error
        assert "74,000, but its estimates, evidence and controls give 740,000" in error
    cli("update", path, "--period", "2027-03", "--replace")
    assert read_periods(path)[-1].measures["R3"].mean == approx(74_000)


def test_edited_format_1_total_is_named(cli, tmp_path):
    path = Path(shutil.copy(FORMAT_1, tmp_path))
    edit_cells(path, "History", G4=1)
    error = cli("compare", f"{path}@2026-Q3", f"{path}@2026-Q4", code=1).err
    assert "History!G4: period 2026-Q3 has been edited" in error


def test_edit_of_any_format_2_cell_is_named(format_2_book):
    (period,) = read_periods(format_2_book)
    for row_index, row in enumerate(period.rows):
        for column_index in range(2, len(row)):
            rows = [list(each) for each in period.rows]
            rows[row_index][column_index] = None if row[column_index] is not None else 7.0
            edited = Period("Q1", period.header, rows, SHEET, period.row_numbers)
            address = f"{openpyxl.utils.get_column_letter(column_index + 1)}{row_index + 4}"
            with pytest.raises(EditedPeriodError, match=f"{SHEET}!{address}: period Q1"):
                edited.verify()


def test_update_refuses_an_edited_previous_period_and_warns_of_an_older_one(cli, format_2_book):
    cli("update", format_2_book, "--period", "Q2")
    older, previous = (
        find_cell(format_2_book, SHEET, "p95", Period=label, ID="B") for label in ("Q1", "Q2")
    )
    edit_cells(format_2_book, SHEET, **{older: 1})
    assert f"{SHEET}!{older}" in cli("update", format_2_book, "--period", "Q3", "--dry-run").err
    edit_cells(format_2_book, SHEET, **{previous: 1})
    assert f"{SHEET}!{previous}" in cli("update", format_2_book, "--period", "Q3", code=1).err


def test_absent_format_2_column_is_blank_and_is_added_back(cli, tmp_path):
    path = write_workbook(tmp_path / "book.xlsx", [make_risk_row("A", 2)])
    cli("update", path, "--period", "Q1")
    book = openpyxl.load_workbook(path)
    book[SHEET].delete_cols(FORMAT_1_WIDTH + 1)
    book.save(path)
    cli("update", path, "--period", "Q2")
    assert [period.portfolio.mean for period in read_periods(path)] == [2000, 2000]
    assert read_values(path, SHEET)[2][-1] == "Expert"
