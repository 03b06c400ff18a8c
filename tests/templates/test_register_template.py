"""The register template in LibreOffice, against the command line and independent values."""

import json
import math
import shutil

import openpyxl
import pytest
from scipy import stats

from riskxl.templates.register_sheets import MarkedCell, RegisterContents
from riskxl.templates.risk_register import build_register
from tests.conftest import ROOT
from tests.support.libreoffice import open_workbook, recalculate
from tests.support.template_workbooks import (
    copy_template,
    get_cell_value,
    get_template_path,
    load_saved_values,
)

TEMPLATE = get_template_path("example_register")
INPUT_SHEETS = (
    "Risks", "Evidence", "Controls", "Incidents", "Insurance", "Tolerance", "Scales", "Settings",
)  # fmt: skip
STATISTICS = ("mean", "p50", "p95", "p99", "tvar99")
TILES = [f"Overview!{column}5" for column in "BEHKN"]
ONE_RISK = {"Risks!A2": "R01", "Risks!C2": "0.2", "Risks!F2": "1M"}


def compute_interval_mean(low, high):
    sigma = math.log(high / low) / (2 * stats.norm.ppf(0.95))
    return math.sqrt(low * high) * math.exp(sigma**2 / 2)


def read_records(sheet):
    """The rows of an input `sheet` that have a first cell, keyed by header."""
    header, *rows = sheet.iter_rows(values_only=True)
    return [dict(zip(header, row, strict=True)) for row in rows if row[0]]


@pytest.fixture
def example(tmp_path):
    with open_workbook(copy_template("example_register", tmp_path)) as live:
        yield live


@pytest.fixture
def book(tmp_path):
    """The empty register, with one risk whose expected loss is 200,000."""
    with open_workbook(copy_template("risk_register", tmp_path)) as live:
        live.set(ONE_RISK)
        yield live


@pytest.mark.parametrize(
    ("risk_id", "expected"),
    [
        (
            "R05",
            (0.08 * compute_interval_mean(5e5, 8e6) + 0.07 * compute_interval_mean(3e5, 5e6)) / 3,
        ),
        ("R07", compute_interval_mean(0.03, 0.2) * compute_interval_mean(300e3, 3e6)),
        ("R08", (0.05 + 4 * 0.2 + 0.6) / 6 * 0.6 * compute_interval_mean(100e3, 1.5e6)),
    ],
    ids=["experts", "labels", "shared event"],
)
def test_saved_expected_losses_match_closed_form(risk_id, expected):
    risks = read_records(load_saved_values("example_register")["Risks"])
    actual = next(risk["Expected loss"] for risk in risks if risk["ID"] == risk_id)
    assert actual == pytest.approx(expected, rel=1e-5)


def test_input_sheets_are_tables_whose_check_is_on_the_first_screen():
    book = openpyxl.load_workbook(get_template_path("risk_register"))
    for name in INPUT_SHEETS:
        sheet = book[name]
        assert sheet.tables[name].autoFilter
        assert not sheet.array_formulae
        # LibreOffice 25.2 silently discards an invalid entry if the validation has no message.
        assert all(rule.showErrorMessage for rule in sheet.data_validations.dataValidation)
        check_index = [cell.value for cell in sheet[1]].index("Check") + 1
        width = sum(
            each.width * (min(each.max, check_index) - each.min + 1)
            for each in sheet.column_dimensions.values()
            if not each.hidden and each.min <= check_index
        )
        # Measured in LibreOffice: 7.8 pixels a unit of width, and 1,265 of 1,366 for the cells.
        assert width * 7.8 * sheet.sheet_view.zoomScale / 100 <= 1265, name


@pytest.mark.slow
def test_libreoffice_matches_commands(riskxl):
    changes = {
        "Risks!M2": "Access",
        "Risks!M12": "Access",
        "Controls!H9:I9": [["In place", 46_023]],
    }
    path = recalculate(TEMPLATE, changes)
    book = openpyxl.load_workbook(path, data_only=True)
    options = ["--by", "Category", "--show", "insurance", "--show", "information", "--json"]
    output = json.loads(riskxl("run", path, *options).stdout)
    plan = json.loads(riskxl("controls", path, "--budget", "150k", "--json").stdout)

    def read_list(sheet, first_row, key_column, value_column):
        keys = [cell for cell in book[sheet][key_column][first_row - 1 :] if cell.value]
        return [(key.value, book[sheet][f"{value_column}{key.row}"].value) for key in keys]

    def list_expected(records, key, value):
        assert records
        return [(each[key], pytest.approx(each[value], rel=1e-6)) for each in records]

    risks = [risk for risk in read_records(book["Risks"]) if risk["Expected loss"]]
    for header, statistic in (("Expected loss", "mean"), ("1-in-100 year", "p99")):
        expected = dict(list_expected(output["risks"], "id", statistic))
        assert {risk["ID"]: risk[header] for risk in risks} == expected
    assert [get_cell_value(book, tile) for tile in TILES] == pytest.approx(
        [output["portfolio"][name] for name in STATISTICS], rel=1e-6
    )
    subtotals = list_expected(output["subtotals"], "name", "p99")
    assert dict(read_list("Subtotals", 6, "B", "F")) == dict(subtotals)
    assert book["Subtotals"]["J6"].value == pytest.approx(output["materiality"]["probability"])
    assert read_list("Budget", 6, "G", "I") == list_expected(output["information"], "id", "value")
    in_place = list_expected(output["insurance"]["policies"], "id", "recovery")[0]
    assert read_list("Quotes", 6, "B", "E")[0] == in_place
    assert {key for key, _ in read_list("Budget", 7, "B", "E")} == set(plan["chosen"])


def test_commands_ignore_result_columns(riskxl, tmp_path):
    uncalculated = openpyxl.load_workbook(TEMPLATE)
    uncalculated["Risks"]["AG2"] = "#NAME?"
    uncalculated.save(tmp_path / "register.xlsx")
    process = riskxl("run", tmp_path / "register.xlsx", "--json")
    assert "Warning" not in process.stderr
    assert json.loads(process.stdout)["portfolio"]["mean"] == pytest.approx(
        get_cell_value(load_saved_values("example_register"), TILES[0])
    )


def test_example_is_valid_and_marked_invented(riskxl):
    assert riskxl("check", TEMPLATE).stdout.strip() == "No problems in 12 risks."
    assert "invented" in get_cell_value(load_saved_values("example_register"), "Overview!B1")


def test_empty_register_has_hint_and_no_entries():
    empty = load_saved_values("risk_register")
    assert not any(read_records(empty[name]) for name in INPUT_SHEETS[:-1])
    assert not any(row["Value"] for row in read_records(empty["Settings"]))
    assert get_cell_value(empty, "Overview!B4").startswith("No risks yet.")


def test_single_risk_matches_reference(book):
    book.set({"Risks!C2": 0.1, "Risks!F2": "100k to 1M", "Settings!B5": "EUR"})
    expected = [40400.13, 0, 314179.1, 809772.2, 1185169]
    assert [book.get(tile) for tile in TILES] == pytest.approx(expected, rel=1e-4)
    assert book.get("Risks!AI2") == "EUR"
    assert book.get("Overview!B6") == "Expected loss a year (EUR)"


def test_invalid_row_leaves_other_results_and_no_total(book):
    book.set({"Risks!A501:F501": [["R02", "Flood", 0.1, "", "", "3M to 200k"]]})
    assert book.get("Risks!AJ501").startswith("F501: ")
    assert [book.get("Risks!AG2"), book.get("Risks!AG501")] == [pytest.approx(2e5), ""]
    assert book.get("Overview!B4").startswith("Incomplete, so there is no total. Risks!F501: ")
    assert [book.get(tile) for tile in TILES] == ["Incomplete"] * 5
    assert "incomplete" in book.get("Subtotals!B4")
    book.set({"Risks!F501": "20M"})
    assert book.get(TILES[0]) == pytest.approx(2.2e6)
    assert book.get("Overview!B9") == "R02   Flood"


def test_warning_is_displayed_with_results(book):
    book.set({"Risks!F2": "100 to 3M"})
    assert book.get("Risks!AJ2").startswith("Warning")
    assert book.get("Overview!B26").startswith("Warning")
    assert book.get(TILES[0]) > 0


def test_row_below_table_gives_no_total(book):
    book.set({"Risks!A600": "R13"})
    assert "Risks has entries below its table" in book.get("Overview!B4")
    assert book.get(TILES[0]) == "Incomplete"


def test_control_value_and_invalid_budget(book):
    control = ["C1", "Backups", "R01", "Loss", "25%", 20_000, "", "Proposed"]
    book.set({"Controls!A2:H2": [control], "Budget!C2": "25k"})
    assert book.get("Controls!L2:N2")[0] == pytest.approx([50_000, 30_000, 90_000])
    assert book.get("Budget!B7") == "C1"
    book.set({"Budget!C2": "plenty"})
    assert "plenty" in book.get("Budget!B4")
    assert book.get("Budget!B7") == ""


@pytest.mark.slow
def test_truncated_list_is_flagged(book):
    rows = [[f"R{number}", "", 1, "", "", 1000] for number in range(61)]
    book.set({"Risks!A2:F62": rows, "Risks!J2:J62": [row[:1] for row in rows]})
    assert book.get("Subtotals!B4") == "Only the first 60 rows are shown."
    book.set({"Risks!J62": "R0"})
    assert book.get("Subtotals!B4") == ""


@pytest.mark.slow
def test_insurance_of_a_large_register_is_valued_on_request(book):
    rows = [[f"R{number}", "", 0.1, "", "", 1000] for number in range(26)]
    book.set({"Risks!A2:F27": rows, "Insurance!A2:E2": [["P1", "In place", "", 900, 400]]})
    assert book.get("Quotes!B4").startswith("Paused")
    book.set({"Quotes!C2": "Always"})
    assert book.get("Quotes!E6") == pytest.approx(26 * 0.1 * (1000 - 400))
    book.set({"Quotes!C2": "Never", "Insurance!B2": "Maybe"})
    assert book.get("Insurance!K2").startswith("B2: ")


@pytest.mark.slow
def test_trend_and_backtest_follow_recorded_periods(riskxl, book, tmp_path):
    book.set({"Settings!B7": "2027-03-31", "Settings!B8": "2027-03-01"})
    path = book.save(tmp_path / "recorded.xlsx")
    assert riskxl("update", path, "--period", "2027-Q1").returncode == 0
    with open_workbook(path) as recorded:
        recorded.recalculate()
        incident = ["I1", "2027-06-01", "R01", 1e6]
        recorded.set({"Settings!B7": "2028-03-31", "Incidents!A2:D2": [incident]})
        assert recorded.get("Trend!B18:D18") == [["2027-Q1", 46_477, pytest.approx(2e5)]]
        period, years, *_, actual = recorded.get("Trend!H18:M18")[0]
        assert (period, years, actual) == ("2027-Q1", pytest.approx(1, rel=0.01), 1e6)


@pytest.mark.slow
def test_uncalculated_register_with_extra_columns_calculates_on_opening(tmp_path):
    risk = {"ID": "=1+1", "Frequency": MarkedCell(2, "Assumed"), "Loss": "50k", "Check": "mine"}
    path = tmp_path / "imported.xlsx"
    path.write_bytes(build_register(RegisterContents({"Risks": [risk]}), calculate=False))
    assert openpyxl.load_workbook(path)["Risks"]["C2"].comment.text == "Assumed"
    with open_workbook(path) as imported:
        assert [imported.get(f"Risks!{column}2") for column in ("A", "AE")] == ["=1+1", "mine"]
        assert [imported.get("Risks!AH2"), imported.get(TILES[0])] == pytest.approx([1e5, 1e5])


@pytest.mark.slow
def test_first_released_template_still_calculates(tmp_path):
    path = shutil.copy(ROOT / "tests/data/risk_register_first_release.xlsx", tmp_path)
    with open_workbook(path) as released:
        released.recalculate()
        saved_mean = get_cell_value(openpyxl.load_workbook(path, data_only=True), TILES[0])
        assert released.get(TILES[0]) == pytest.approx(saved_mean, rel=1e-4)
        released.set({"Risks!A20:J20": [["R13", "Flood", *[""] * 4, 0.1, "", "", 20_000_000]]})
        assert released.get(TILES[0]) == pytest.approx(saved_mean + 2e6, rel=1e-4)
        assert released.get("Overview!B4").startswith("There is a 1 in 20 chance")
