"""Snapshots of the names and numbers that users rely on, taken through public interfaces only.

They detect change, not error: other tests hold the numbers against independent values. After an
intended change, regenerate them and review the diff of tests/data/snapshots/:

    UPDATE_SNAPSHOTS=1 python -m pytest tests/e2e/test_snapshots.py
"""

import inspect
import json
import os
import re
from pathlib import Path

import openpyxl
import pytest

from riskxl import udfs

SNAPSHOT_DIRECTORY = Path(__file__).parents[1] / "data" / "snapshots"
RELATIVE_TOLERANCE = 1e-6

JSON_COMMANDS = {
    "run": "run first.xlsx --show all",
    "run_dependent": "run dependent.xlsx --show tolerance --show insurance",
    "controls": "controls first.xlsx",
    "controls_budget": "controls first.xlsx --budget 70k",
    "compare": "compare first.xlsx second.xlsx",
}
COMMANDS = (
    *("new", "check", "run", "update", "compare", "controls"),
    *("addin build", "addin install", "addin uninstall", "addin doctor", "addin mend"),
)
DISTRIBUTIONS = (
    *("lognormal(10, 1)", "pareto(2.5, 1000)", "gpd(0.2, 500, 1000)", "gamma(2, 3)"),
    *("weibull(1.5, 100)", "pert(1, 2, 9)", "triangular(1, 2, 9)", "uniform(1, 9)"),
    *("normal(100, 5)", "beta(2, 8)", "poisson(3)", "negbin(3, 2)", "binomial(10, 0.2)"),
    *("bernoulli(0.2)", "zero_inflated(0.3, poisson(3))", "above(lognormal(10, 1), 5000)"),
    "mixture(0.25, gamma(2, 3), 0.75, uniform(1, 9))",
    "splice(lognormal(10, 1), 50000, pareto(2.5, 50000))",
    "sum(gamma(2, 3), uniform(1, 9))",
    "product(gamma(2, 3), uniform(1, 9))",
    "quantiles(0.05, 10, 0.5, 40, 0.95, 300)",
    "fair(2, lognormal(10, 1), 0.5, 0.25, lognormal(11, 1))",
)


def assert_equivalent(actual, expected, path):
    """Keys, lengths and text must be equal, and numbers within RELATIVE_TOLERANCE."""
    if isinstance(expected, dict):
        assert sorted(actual) == sorted(expected), path
        for key, value in expected.items():
            assert_equivalent(actual[key], value, f"{path}.{key}")
    elif isinstance(expected, list):
        assert len(actual) == len(expected), path
        for index, value in enumerate(expected):
            assert_equivalent(actual[index], value, f"{path}[{index}]")
    elif isinstance(expected, float):
        assert actual == pytest.approx(expected, rel=RELATIVE_TOLERANCE), path
    else:
        assert actual == expected, path


def assert_matches_snapshot(actual, name):
    path = SNAPSHOT_DIRECTORY / f"{name}.json"
    text = json.dumps(actual, indent=1) + "\n"
    if os.environ.get("UPDATE_SNAPSHOTS"):
        path.write_text(text, encoding="utf-8")
    assert_equivalent(json.loads(text), json.loads(path.read_text(encoding="utf-8")), name)


def split_numbers(cell):
    """Split text into literal parts and floats, so that digits are compared with a tolerance."""
    if not isinstance(cell, str):
        return cell
    parts = re.split(r"(\d+\.\d+(?:e[-+]?\d+)?)", cell)
    if len(parts) == 1:
        return cell
    values = [float(part) if index % 2 else part for index, part in enumerate(parts) if part]
    return values[0] if len(values) == 1 else values


def build_workbook():
    book = openpyxl.Workbook()
    book.remove(book.active)
    sheets = json.loads((SNAPSHOT_DIRECTORY / "input_register.json").read_text(encoding="utf-8"))
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    return book


@pytest.fixture
def registers(tmp_path, monkeypatch):
    """Write the input register and two variants of it into the working directory."""
    monkeypatch.chdir(tmp_path)
    build_workbook().save("first.xlsx")

    second = build_workbook()
    second["Risks"]["G4"] = 0.11
    second["Risks"]["E7"] = "Open"
    second["Evidence"]["E3"] = 9
    second["Controls"]["E2"] = 0.5
    second.save("second.xlsx")

    dependent = build_workbook()
    dependent["Risks"]["L2"] = dependent["Risks"]["L3"] = "Cyber"
    dependent["Settings"].append(["Correlation", 0.4])
    dependent.save("dependent.xlsx")


@pytest.mark.usefixtures("registers")
@pytest.mark.parametrize("name", JSON_COMMANDS)
def test_command_json_is_unchanged(cli, name):
    assert_matches_snapshot(cli(*JSON_COMMANDS[name].split(), "--json").json, name)


def test_command_options_are_unchanged(cli, monkeypatch):
    monkeypatch.setenv("COLUMNS", "200")
    options = {}
    for command in COMMANDS:
        help_text = re.sub(r"\x1b\[[\d;]*m", "", cli(*command.split(), "--help").out)
        options[command] = sorted(set(re.findall(r"--[a-z][a-z-]*", help_text)))
    assert_matches_snapshot(options, "command_options")


def test_notation_is_unchanged():
    actual = {}
    for text in DISTRIBUTIONS:
        written = udfs.DIST_READ(text)
        actual[text] = [written, *(udfs.DIST_STAT(written, stat) for stat in ("mean", "p95"))]
    assert_matches_snapshot(actual, "notation")


def test_worksheet_function_signatures_are_unchanged():
    signatures = {
        name: list(inspect.signature(getattr(udfs, name)).parameters) for name in udfs.__all__
    }
    assert_matches_snapshot(signatures, "worksheet_functions")


@pytest.mark.usefixtures("registers")
def test_history_cells_are_unchanged(cli):
    cli("update", "first.xlsx", "--period", "2026-Q4")
    rows = list(openpyxl.load_workbook("first.xlsx")["riskxl History"].values)
    header = next(row for row in rows if row[0] == "Period")
    lines = []
    for row in rows[rows.index(header) + 1 :]:
        line = {
            column: split_numbers(cell)
            for column, cell in zip(header, row, strict=True)
            if cell is not None
        }
        # These depend on the clock, the version, or the last digits of a result.
        line.pop("Line digest")
        if line.get("Name") in ("Recorded", "Version", "Digest"):
            line.pop("Value")
        lines.append(line)
    assert_matches_snapshot({"header": header, "lines": lines}, "history")
