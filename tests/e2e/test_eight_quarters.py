"""Eight quarters of one workbook, with closed forms for every comparison and forecast."""

import shutil
from datetime import date, timedelta
from math import fsum
from pathlib import Path

import openpyxl
from pytest import approx

from riskxl.io.history import read_periods
from tests.support.register_workbooks import edit_cells, read_values

# Its two periods were recorded by commit 5188154, in format 1. Never regenerate it.
TWO_QUARTERS = Path(__file__).parents[1] / "data" / "history_two_quarters.xlsx"
LABELS = [f"{year}-Q{quarter}" for year in (2025, 2026) for quarter in (1, 2, 3, 4)]
DAYS = [91, 92, 92, 90, 91, 92, 92, 90]  # In the quarter that follows each period.
LOG_START = date(2025, 4, 1)


def log_quarters(path, quarter_count):
    """Log three frauds in each quarter since LOG_START, and one flood, which is not a risk."""
    ends = [LOG_START + timedelta(sum(DAYS[: n + 1]) - 1) for n in range(quarter_count)]
    sheets = {
        "Incidents": [
            ["ID", "Date", "Risk ID", "Loss"],
            ["Flood", LOG_START, "Flood", 700],
            *([f"I{end}-{n}", end, "A", 1000] for end in ends for n in range(3)),
        ],
        "Settings": [["Setting", "Value"], ["Incident log start", LOG_START], ["As of", ends[-1]]],
    }
    book = openpyxl.load_workbook(path)
    for name, rows in sheets.items():
        if name in book:
            del book[name]
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    book.save(path)


def test_eight_quarters(cli, tmp_path):
    book = Path(shutil.copy(TWO_QUARTERS, tmp_path))
    edit_cells(book, "Risks", C3="gamma(2, 1)")
    for index in range(2, 8):
        log_quarters(book, index)
        if index == 7:
            edit_cells(book, "Risks", D3="8k", E3="New contract")
        cli("update", book, "--period", LABELS[index])

    # Gamma posteriors, from 3 frauds a quarter and no outage.
    years = [sum(DAYS[:index]) / 365 for index in range(8)]
    frauds = [8, 8, *((4 + 3 * n) / (0.5 + years[n]) for n in range(2, 8))]
    outages = [1, 2, *(2 / (1 + years[n]) for n in range(2, 8))]
    means = [1000 * frauds[n] + (8000 if n == 7 else 5000) * outages[n] for n in range(8)]
    periods = read_periods(book)
    assert [period.format for period in periods] == [1, 1, 2, 2, 2, 2, 2, 2]
    assert [period.portfolio.mean for period in periods] == approx(means, rel=1e-4)

    for old in 0, 6:
        result = cli("compare", f"{book}@{LABELS[old]}", f"{book}@2026-Q4", "--json").json
        amounts = {(each["id"], each["cause"]): each["amount"] for each in result["changes"]}
        assert fsum(amounts.values()) == approx(result["after"] - result["before"], rel=1e-12)
        assert amounts["A", "incidents"] == approx(1000 * (frauds[7] - frauds[old]), rel=1e-4)
    assert amounts["B", "re-estimated loss"] == approx(1500 * sum(outages[6:]), rel=1e-4)
    results = [
        row
        for name in openpyxl.load_workbook(book).sheetnames
        if "Results" in name
        for row in read_values(book, name)
    ]
    assert any("5000 → 8k" in row and "New contract" in row for row in results)

    log_quarters(book, 8)
    result = cli("backtest", book, "--json").json
    assert [each["period"] for each in result["periods"]] == LABELS
    expected = [mean * days / 365 for mean, days in zip(means, DAYS, strict=True)]
    assert [each["expected"] for each in result["periods"]] == approx(expected, rel=1e-4)
    assert [each["actual"] for each in result["periods"]] == [3000] * 8
    assert {each["id"]: each["events"] for each in result["risks"]} == {"A": 24, "B": 0}
    assert result["last_year"]["expected"] == approx(means[4], rel=1e-4)
    assert "no risk for 1 of the incidents (700)" in cli("backtest", book).out
