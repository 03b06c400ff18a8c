"""Edits in LibreOffice, then update and compare, for three periods. The oracle is SciPy."""

import shutil
from math import fsum

import openpyxl
import pytest
from pytest import approx
from scipy import stats

from riskxl.io.history import read_periods
from riskxl.io.xlsx.recording import prepare_recording
from riskxl.register.assessment import assess_register
from tests.support import rich_workbook
from tests.support.libreoffice import open_workbook, recalculate
from tests.support.priors import compute_grid_posterior, make_lognormal, make_pert
from tests.support.register_workbooks import (
    make_register,
    make_risk_row,
    read_history_lines,
    read_parts,
    read_values,
    snapshot_directory,
    validate_workbook,
)

INDEXES = {"[Content_Types].xml", "xl/workbook.xml", "xl/_rels/workbook.xml.rels", "xl/styles.xml"}


def assert_only_generated_parts_changed(before, after):
    results_parts = {
        name for name in after if b"riskxl Results" in after[name] and "sheets/" in name
    }
    changed = {name for name in before if after[name] != before[name]}
    assert len(results_parts) == 1
    assert (
        len((changed | (after.keys() - before.keys())) - INDEXES - results_parts) == 1
    )  # History.
    assert len(after) - len(before) in (0, 1, 2)  # The template has a History already.
    styles = before["xl/styles.xml"].split(b"<cellXfs")[1].split(b">", 1)[1].split(b"</cellXfs")[0]
    assert styles in after["xl/styles.xml"]


def record_quarter(cli, book, label, results="Results"):
    """Record `label`, verify the file, and return each risk's expected loss in History."""
    original, before, existing_errors = book.read_bytes(), read_parts(book), validate_workbook(book)
    cli("update", book, "--period", label)
    assert_only_generated_parts_changed(before, read_parts(book))
    assert validate_workbook(book) <= existing_errors
    assert book.with_stem(f"{book.stem}.before-{label}").read_bytes() == original

    written = snapshot_directory(book.parent)
    cli("update", book, "--period", label)
    assert snapshot_directory(book.parent) == written

    lines = [each for each in read_history_lines(book, "riskxl History") if each["Period"] == label]
    means = {each["ID"]: each["Expected loss"] for each in lines if each["Record"] == "Risk"}
    with open_workbook(book) as opened:
        assert opened.get(f"{results}!A1") == f"riskxl Results: {label}"
        assert opened.get(f"{results}!E5") == approx(fsum(means.values()))
    return means


def edit_in_libreoffice(book, changes):
    shutil.copy(recalculate(book, changes), book)


def get_change_amounts(cli, book, old, new):
    result = cli("compare", f"{book}@{old}", f"{book}@{new}", "--json").json
    amounts = {(change["id"], change["cause"]): change["amount"] for change in result["changes"]}
    assert fsum(amounts.values()) == approx(result["after"] - result["before"], rel=1e-12)
    return amounts


@pytest.mark.slow
def test_three_quarters_on_the_template(cli, tmp_path):
    book = tmp_path / "register.xlsx"
    cli("new", "example_register", book)
    per_click = make_lognormal(2e3, 30e3).mean() + 0.02 * make_lognormal(50e3, 900e3).mean()
    phishing = make_lognormal(150, 500).mean() * per_click

    first = record_quarter(cli, book, "2027-Q1")
    assert first["R04"] == approx(phishing * 77 / 1640)

    campaign = ["E10", "R04", "Vulnerability", "2027-05-31", 52, 1500]
    outages = ["E11", "R06", "Frequency", "2027-06-30", 1, "", 0.5]
    edit_in_libreoffice(book, {"Evidence!A20:F20": [campaign], "Evidence!A21:G21": [outages]})
    second = record_quarter(cli, book, "2027-Q2")
    rate, *_ = compute_grid_posterior(
        make_pert(0.05, 0.2, 0.6), lambda r: stats.poisson.logpmf(1, r / 2), 0.05, 0.6
    )
    assert second["R04"] == approx(phishing * 129 / 3140)
    assert second["R06"] == approx(rate * make_pert(100e3, 450e3, 2e6).mean())
    assert get_change_amounts(cli, book, "2027-Q1", "2027-Q2") == approx(
        {(key, "evidence"): second[key] - first[key] for key in ("R04", "R06", "R08")}
    )

    added = ["R20", "Plant controller is hijacked", 0.1, "", "", 9e5]
    patching = ["C20", "Patching", "R10", "Loss", 0.25, 1000, "", "In place", "2027-01-01"]
    edits = {"Risks!A20:F20": [added], "Risks!I14": "Closed", "Risks!D6": 0.08}
    edit_in_libreoffice(book, {**edits, "Controls!A20:I20": [patching]})
    third = record_quarter(cli, book, "2027-Q3")
    first_expert_weight = 2 / 3
    assert get_change_amounts(cli, book, "2027-Q2", "2027-Q3") == approx(
        {
            ("R20", "new"): 90_000,
            ("R12", "retired"): -second["R12"],
            ("R05", "re-estimated probability"): first_expert_weight
            * (0.08 - 0.04)
            * make_lognormal(500e3, 8e6).mean(),
            ("R10", "controls"): -0.25 * second["R10"],
        }
    )
    today = cli("run", book, "--json").json
    assert {each["id"]: each["mean"] for each in today["risks"]} == approx(third)
    for period in read_periods(book):  # History alone is enough to reproduce every period.
        assert vars(assess_register(period.register).portfolio) == approx(
            vars(period.portfolio), rel=1e-9
        )


@pytest.mark.filterwarnings("ignore:Sparkline")  # openpyxl, which only reads here.
def test_three_quarters_on_an_analysts_own_workbook(cli, tmp_path):
    book = rich_workbook.build(tmp_path / "ours.xlsm")
    assert validate_workbook(book) == set()
    outage = make_lognormal(100e3, 1e6).mean()

    first = record_quarter(cli, book, "2027-Q1", "riskxl Results")
    assert first == approx(
        {"PH": 120_000 * 2 / 7, "OUT": 8.5 / 6 * outage, "FR": 0.5 * 1e5 / 3, "OLD": 4000}
    )
    assert read_values(book, "Cover")[7][0] == 6

    evidence = [
        ["E1", "PH", "Vulnerability", 75, 1600, "", "", "2027-05-31"],
        ["E2", "OUT", "Frequency", 0, "", 1.5, "", "2027-06-30"],
        ["E3", "FR", "Frequency", 1, "", 4, "Loss events", "2027-06-30"],
    ]
    edit_in_libreoffice(book, {"Evidence!A2:H4": evidence})
    second = record_quarter(cli, book, "2027-Q2", "riskxl Results")
    rate, *_ = compute_grid_posterior(make_pert(0.5, 1, 4), lambda r: -1.5 * r, 0.5, 4)
    assert second == approx(
        {"PH": 120_000 * 77 / 1607, "OUT": rate * outage, "FR": 3 / 8 * 1e5 / 3, "OLD": 4000}
    )
    assert set(get_change_amounts(cli, book, "2027-Q1", "2027-Q2")) == {
        (key, "evidence") for key in ("PH", "OUT", "FR")
    }

    halved = ["C1", "Filter", "PH", "Frequency", 0.5, 900, "In place", "2027-07-01"]
    edit_in_libreoffice(book, {"Risks!G4": 5000, "Risks!D7": "Closed", "Controls!A2:H2": [halved]})
    record_quarter(cli, book, "2027-Q3", "riskxl Results")
    clicks = 40 * 77 / 1607
    assert get_change_amounts(cli, book, "2027-Q2", "2027-Q3") == approx(
        {
            ("PH", "re-estimated loss"): 0.75 * clicks * 2000,
            ("PH", "controls"): -0.5 * clicks * 4000,
            ("OLD", "retired"): -4000,
        }
    )
    assert read_values(book, "Results") == [("Audit results",), ("Passed",)]
    assert "=cmd|' /C calc'!A0" in [row[1] for row in read_values(book, "riskxl Results")]


@pytest.mark.parametrize("source", ["xlwings", "quantrr"])
def test_a_workbook_that_excel_saved_keeps_its_parts(source, request, tmp_path):
    if source == "xlwings":
        path = rich_workbook.get_excel_workbook()
    else:
        path = request.getfixturevalue("samples") / "quantrr_widgetsys.xlsx"
    recording = prepare_recording(
        path,
        path.read_bytes(),
        "Q1",
        assess_register(make_register([make_risk_row("A", 2)])),
        False,
    )
    written = tmp_path / path.name
    written.write_bytes(recording.content)
    assert_only_generated_parts_changed(read_parts(path), read_parts(written))
    assert validate_workbook(written) <= validate_workbook(path)
    assert openpyxl.load_workbook(written).sheetnames[-2:] == ["Results", "riskxl History"]
