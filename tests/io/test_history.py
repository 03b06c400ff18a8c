"""History is a stored format: every release must read back exactly what was recorded."""

import datetime
import shutil
from pathlib import Path

import openpyxl
import pytest
from openpyxl.utils.escape import unescape
from pytest import approx

from riskxl import __version__
from riskxl.distributions import Beta, Constant, Gamma
from riskxl.io import recording
from riskxl.io.history import read_periods
from riskxl.io.readers import load_register
from riskxl.losses.insurance.terms import PolicyTerms
from riskxl.register.model import Effect, EventKind, Factor, TolerancePoint
from tests.support.libreoffice import convert
from tests.support.register_workbooks import (
    edit_cells,
    make_control_row,
    make_evidence_row,
    make_risk_row,
    read_history_lines,
    read_parts,
    read_values,
    validate_workbook,
    write_workbook,
)

# Written once by the first release. Never regenerate it: it stands for every user's workbook.
FORMAT_1 = Path(__file__).parents[1] / "data" / "history_format_1.xlsx"


@pytest.fixture
def two_periods(cli, tmp_path):
    book = write_workbook(tmp_path / "book.xlsx", [make_risk_row("A", 2), make_risk_row("B", 1)])
    cli("update", book, "--period", "Spring")
    edit_cells(book, "Risks", C2=3)
    cli("update", book, "--period", "Autumn")
    return book


@pytest.fixture
def edge_case_book(cli, tmp_path):
    risks = [
        make_risk_row("007", "0.3 to 7", "10k to 3M", v="5% to 30%", name="Zürich _x0041_ 😀 <&>"),
        make_risk_row("1e3", loss=1e5 / 3, p=1 / 7, secondary=(0.1 + 0.2, "pareto(0.9, 1000)")),
    ]
    rows = [
        make_evidence_row(
            "Frequency", 2, years=1 / 3, on="007", date="2027-03-31", counts="Threat events"
        )
    ]
    book = write_workbook(
        tmp_path / "book.xlsx", risks, rows, [make_control_row("Loss", 2 / 3, on="1e3")]
    )
    cli("update", book, "--period", "2027")
    return book


def test_format_1_is_still_read_in_full():
    first, second = read_periods(FORMAT_1)
    assert (first.label, second.label, second.version) == ("2026-Q3", "2026-Q4", "0.1.0")
    assert first.portfolio.mean == approx(2 * 0.25 * 1000 + 0.1 * (1e5 / 3 + 0.5 * 9000))
    register = second.register
    phishing, outage = register.risks
    assert (phishing.id, phishing.owner, phishing.group) == ("A", "Security", "Cyber")
    assert phishing.estimates == {
        Factor.FREQUENCY: Gamma(2, 1),
        Factor.VULNERABILITY: Beta(1, 3),
        Factor.LOSS: Constant(1000),
    }
    assert outage.estimates[Factor.LOSS] == Constant(33333.33333333334)
    counts, trials = register.evidence
    assert (counts.events, counts.years, counts.counted) == (3, 0.25, EventKind.THREAT_EVENTS)
    assert (trials.trials, trials.date, trials.source) == (16, datetime.date(2026, 12, 1), "Test")
    backups, drills = register.controls
    assert (backups.effects, backups.in_place) == ((Effect("B", Factor.LOSS, Constant(0.5)),), True)
    assert (drills.annual_cost, drills.in_place) == (700, False)
    assert (register.tolerance, register.closed) == ((TolerancePoint(50_000, 0.05),), ("C",))
    settings = register.settings
    assert (settings.currency, settings.seed, settings.correlations) == ("EUR", 7, {"Cyber": 0.3})
    assert settings.insurance == PolicyTerms(event_retention=10_000)


def test_period_is_appended_to_format_1(cli, tmp_path):
    book = Path(shutil.copy(FORMAT_1, tmp_path))
    # Format 1 had no start dates: its controls predated all evidence.
    header = read_values(book, "Controls")[0]
    column = openpyxl.utils.get_column_letter(len(header) + 1)
    edit_cells(book, "Controls", **{f"{column}1": "Start date", f"{column}2": "2020-01-01"})
    cli("update", book, "--period", "2027-Q1")
    recorded = read_values(FORMAT_1, "History")[3:]
    actual = read_values(book, "History")[3 : 3 + len(recorded)]
    assert [row[: len(recorded[0])] for row in actual] == recorded
    assert cli("compare", f"{book}@2026-Q4", f"{book}@2027-Q1", "--json").json["changes"] == []


def test_register_round_trips_through_history(edge_case_book):
    (period,) = read_periods(edge_case_book)
    assert period.register == load_register(edge_case_book)
    assert (period.version, period.portfolio.mean) == (__version__, float("inf"))


@pytest.mark.parametrize("file_format", ["xlsx", "ods", "xls"])
def test_libreoffice_save_preserves_precision(edge_case_book, file_format):
    (before,), (after,) = (
        read_periods(edge_case_book),
        read_periods(convert(edge_case_book, file_format)),
    )
    assert (after.label, after.register, after.measures) == (
        "2027",
        before.register,
        before.measures,
    )


def test_update_after_libreoffice_save_is_idempotent(cli, edge_case_book):
    saved = convert(edge_case_book, "xlsx")
    assert "Nothing to change" in cli("update", saved, "--period", "2027").out


def test_history_follows_a_workbook_that_is_saved_as_ods(cli, two_periods):
    ods = convert(two_periods, "ods")
    cli("update", ods, "--period", "Winter")
    assert [period.label for period in read_periods(ods)] == ["Spring", "Autumn", "Winter"]


def test_text_too_long_for_a_cell_is_continued(cli, tmp_path):
    name = "😀 é\x01" * 10_000 + "."
    loss = "mixture(" + ", ".join(f"0.002, {n}k to {n}M" for n in range(1, 501)) + ")"
    csv = tmp_path / "risks.csv"
    csv.write_text(f'ID,Risk,Probability,Loss\nA,{name},0.001,"{loss}"\n', encoding="utf-8")
    cli("update", csv, "--period", "Q1")
    assert read_periods(csv)[0].register == load_register(csv)
    cells = [cell for row in read_values(f"{csv}.riskxl.xlsx", "riskxl History") for cell in row]
    assert max(len(unescape(str(cell)).encode("utf-16-le")) // 2 for cell in cells) <= 32_767


def test_a_newer_format_is_refused(cli, two_periods):
    edit_cells(two_periods, "riskxl History", A1="riskxl History, format 3")
    before = two_periods.read_bytes()
    for command in (
        ("update", two_periods, "--period", "Winter"),
        ("compare", f"{two_periods}@Spring", two_periods),
    ):
        assert "format 3, from a newer riskxl" in cli(*command, code=1).err
    assert two_periods.read_bytes() == before


def test_history_may_be_sorted_renamed_and_annotated(cli, two_periods):
    book = openpyxl.load_workbook(two_periods)
    sheet = book["riskxl History"]
    rows = list(sheet.values)[3:]
    sheet.delete_rows(4, len(rows))
    for row in reversed(rows):
        sheet.append(row)
    sheet.insert_cols(4)
    sheet["D3"], sheet["D4"], sheet.title = "My notes", "Checked", "Risk history"
    book.save(two_periods)

    cli("update", two_periods, "--period", "Winter")
    recorded = [(period.label, period.portfolio.mean) for period in read_periods(two_periods)]
    assert recorded == [("Spring", 3000), ("Autumn", 4000), ("Winter", 4000)]
    assert read_history_lines(two_periods, "Risk history")[0]["My notes"] == "Checked"
    edit_cells(two_periods, "Risks", C2=9)
    error = cli("update", two_periods, "--period", "Autumn", "--replace", code=1).err
    assert "notes of yours" in error


def test_period_with_deleted_row_is_refused(cli, two_periods):
    book = openpyxl.load_workbook(two_periods)
    book["riskxl History"].delete_rows(
        4 + [each["ID"] for each in read_history_lines(two_periods, "riskxl History")].index("B")
    )
    book.save(two_periods)
    error = cli("compare", f"{two_periods}@Spring", two_periods, code=1).err
    assert "period Spring has been edited" in error


def test_a_later_period_changes_only_the_two_sheets_and_keeps_earlier_rows(cli, two_periods):
    cli("update", two_periods, "--period", "Winter")
    before, known_errors = read_parts(two_periods), validate_workbook(two_periods)
    cli("update", two_periods, "--period", "Summer")
    after = read_parts(two_periods)
    results, history = (name for name in after if after[name] != before[name])
    assert (results, history) == ("xl/worksheets/sheet2.xml", "xl/worksheets/sheet3.xml")
    assert before[history].split(b"<sheetData>")[1].split(b"</sheetData>")[0] in after[history]
    assert validate_workbook(two_periods) == known_errors


def test_a_full_history_is_refused_with_the_remedy(cli, two_periods, monkeypatch):
    monkeypatch.setattr(
        recording, "MAX_HISTORY_ROWS", len(read_values(two_periods, "riskxl History")) + 1
    )
    assert "oldest periods" in cli("update", two_periods, "--period", "Winter", code=1).err
