"""A bad row withholds only the results that it could change, and an edit reuses the rest."""

import pytest

from riskxl.errors import InputError
from riskxl.functions import CATALOGUE
from riskxl.functions.register_evaluation import SHEETS, evaluate_ranges
from riskxl.numerics.cache import clear_caches
from tests.support.register_ranges import build_tables, call_function


def edit_tables(sheet, row, column, value):
    tables = build_tables()
    if row == len(tables[sheet]):
        tables[sheet].append([None] * len(tables[sheet][0]))
    tables[sheet][row][column] = value
    return tables


def get_risk_results(tables):
    return {row[4]: row[1:3] for row in call_function("ROWS", tables)[1:] if row[4]}


@pytest.mark.parametrize(
    ("sheet", "row", "column", "value", "withheld"),
    [
        ("Risks", 1, 5, "10k to", "A"),
        ("Risks", 6, 4, 2.0, ""),
        ("Risks", 5, 0, "A", "ABCE"),  # Control C2, which also acts on B, then names no risk.
        ("Risks", 3, 5, "#REF!", "BC"),
        ("Risks", 6, 1, "# All amounts in $ thousands", "ABCDE"),
        ("Evidence", 1, 3, "three", "A"),
        ("Evidence", 1, 5, 46200.0, "A"),  # It is read, but overlaps the incident log.
        ("Evidence", 2, 0, "E2", ""),
        ("Controls", 3, 3, "a lot", "BCE"),
        ("Incidents", 1, 2, "-5", "D"),
        ("Scales", 1, 2, "10k to", "D"),
        ("Settings", 3, 1, "soon", "ABCDE"),
        ("Insurance", 1, 1, "Maybe", ""),
        ("Tolerance", 1, 1, "often", ""),
    ],
)
def test_a_bad_row_withholds_only_the_risks_it_affects(sheet, row, column, value, withheld):
    expected = get_risk_results(build_tables())
    tables = edit_tables(sheet, row, column, value)
    assert get_risk_results(tables) == {k: v for k, v in expected.items() if k not in withheld}
    check = call_function("ROWS", tables, sheet)[row][0]
    assert f"{row + 1}: " in check[:5] and "--" not in check
    assert all(each[0] for each in call_function("ROWS", tables)[1:] if not each[4])
    summary = [value for _, value in call_function("SUMMARY", tables)]
    assert summary[3].startswith("The total is incomplete.") and summary[6:11] == [""] * 5
    assert {each[4] for each in call_function("RANKING", tables)[1:]} == {""}
    for table in "insurance", "tolerance":
        assert {each[1] for each in call_function("ROWS", tables, table)[1:]} == {""}
    for name in "CHART", "SUBTOTALS", "MATERIALITY", "CONTROLS", "INSURANCE", "STAT":
        with pytest.raises(InputError, match=sheet):
            call_function(name, tables)


@pytest.mark.parametrize(("text", "is_flagged"), [("Cyber risks", True), ("# A note", False)])
def test_a_row_that_is_read_as_a_heading_says_so(text, is_flagged):
    check = call_function("ROWS", edit_tables("Risks", 6, 1, text))[6][0]
    assert check.startswith("Warning: not counted") == is_flagged


def test_a_control_on_an_invalid_risk_has_no_value():
    expected = call_function("ROWS", build_tables(), "controls")
    rows = call_function("ROWS", edit_tables("Risks", 5, 5, "8k to"), "controls")
    assert rows[1] == expected[1]
    assert expected[2][1] > 0 and rows[2][1] == ""


def test_an_inferred_as_of_date_withholds_every_discounted_risk():
    tables = edit_tables("Evidence", 2, 0, "E2")
    tables["Settings"][2:4] = [["Evidence half-life", 1.0]]
    assert get_risk_results(tables).keys() == set("BCE")


def test_an_empty_register_gives_a_header_and_a_row():
    tables = {sheet: rows[:1] for sheet, rows in build_tables().items()}
    assert all(len(call_function("ROWS", tables, sheet)) == 2 for sheet in SHEETS)
    assert "no open risks" in call_function("SUMMARY", tables)[1][1]


@pytest.mark.parametrize("setting", [None, ["Incident threshold", 5000.0]])
def test_settings_that_imply_a_log_need_its_table(setting):
    tables = build_tables()
    if setting:
        tables["Settings"][2] = setting
    with pytest.raises(InputError, match="Incident"):
        CATALOGUE["REGISTER_ASSESS"](*list(tables.values())[:5])
    del tables["Incidents"]
    assert get_risk_results(tables) == {}


@pytest.mark.parametrize("sheet", ["Evidence", "Controls", "Incidents", "Insurance", "Tolerance"])
def test_a_range_without_its_header_is_refused(sheet):
    tables = build_tables()
    del tables[sheet][0]
    with pytest.raises(InputError, match=sheet):
        call_function("STAT", tables)


def test_net_tolerance_needs_a_policy():
    with pytest.raises(InputError, match=r"^basis: is net"):
        call_function("LIMITS", build_tables() | {"Insurance": None}, "net")


def test_results_follow_their_risks_after_sorting():
    tables = build_tables()
    expected = get_risk_results(tables)
    tables["Risks"][1:] = reversed(tables["Risks"][1:])
    assert [row[4] for row in call_function("ROWS", tables)[1:]] == list("EDCBA")
    assert get_risk_results(tables) == {key: pytest.approx(row) for key, row in expected.items()}


@pytest.mark.parametrize(
    ("sheet", "row", "column", "value", "reused"),
    [
        ("Risks", 5, 5, "8k to 99k", "ABCD"),
        ("Risks", 2, 4, 0.9, "ADE"),
        ("Risks", 1, 2, "Bank", "BCDE"),
        ("Evidence", 1, 3, 30.0, "BCDE"),
        ("Incidents", 1, 2, 90_000.0, "ABCE"),
        ("Controls", 1, 3, 0.9, "ABCDE"),
        ("Settings", 3, 1, "2027-06-30", ""),
    ],
)
def test_an_edit_reuses_other_risks_and_matches_a_first_calculation(
    sheet, row, column, value, reused
):
    def calculate_results(tables):
        calls = [("SUMMARY",), ("ROWS",), ("ROWS", "controls"), ("ROWS", "tolerance")]
        calls += [("SUBTOTALS", "Business unit"), ("EVIDENCE",)]
        return [row for name, *extra in calls for row in call_function(name, tables, *extra)]

    def get_updated_risks(tables):
        return evaluate_ranges(*tables.values()).analysis.updated.updated_risks

    calculate_results(build_tables())
    before, tables = get_updated_risks(build_tables()), edit_tables(sheet, row, column, value)
    results = calculate_results(tables)
    after = get_updated_risks(tables)
    assert {key for key in after if after[key] is before[key]} == set(reused)
    clear_caches()
    assert results == [pytest.approx(row) for row in calculate_results(tables)]
