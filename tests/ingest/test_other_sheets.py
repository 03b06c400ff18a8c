"""Evidence, Controls, Tolerance and Settings, as a worksheet function passes them."""

import datetime
from math import inf

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from riskxl.diagnostics import CellAddress
from riskxl.distributions import Constant
from riskxl.errors import InputError
from riskxl.ingest import read_register_from_tables
from riskxl.losses.insurance.terms import PolicyTerms
from riskxl.register.model import (
    Control,
    Effect,
    EventKind,
    Evidence,
    Factor,
    Settings,
    TolerancePoint,
)

RISKS = [
    ["ID", "Risk", "Status", "Group", "Frequency", "Probability", "Vulnerability", "Loss"],
    [1.0, "Phishing", "", "Cloud", "1 to 9", None, "beta(2, 5)", 100.0],
    [None] * 8,
    ["R2", "Flood", "Open", "cloud", "", "5% to 20%", "", 700.0],
    ["R3", "Fax", "Retired", "", "", "", "", ""],
]
HEADERS = {
    "Evidence": ["ID", "Risk ID", "Factor", "Events", "Trials", "Years", "Date", "Counts"],
    "Controls": ["ID", "Control", "Risk ID", "Factor", "Reduction", "Annual cost", "Status"],
    "Tolerance": ["Loss", "Chance"],
    "Settings": ["Setting", "Value"],
}


def read(**sheets):
    tables = {name: [HEADERS[name], *rows] for name, rows in sheets.items()}
    return read_register_from_tables({"Risks": RISKS, **tables})


def test_risks_store_cell_addresses():
    first, second = read().risks
    assert (first.id, first.row, second.row, second.address) == (
        "1",
        2,
        4,
        CellAddress("Risks", 3, 0),
    )
    assert {factor: str(cell) for factor, cell in second.cells.items()} == {
        Factor.PROBABILITY: "Risks!F4",
        Factor.LOSS: "Risks!H4",
    }


def test_evidence():
    register = read(
        Evidence=[
            ["E1", "1", "vuln", 75.0, "1 600", "", 46112.0, ""],
            ["E2", "phishing", "Frequency", 0.0, None, 2.5, None, "loss events"],
            ["E3", "r2", "Probability", 1.0, None, 10.0],
            ["E4", "R3", "Frequency", 1.0, None, 1.0],
        ]
    )
    assert register.evidence == (
        Evidence("E1", "1", Factor.VULNERABILITY, 75, 1600, date=datetime.date(2026, 3, 31)),
        Evidence("E2", "1", Factor.FREQUENCY, 0, years=2.5, counted=EventKind.LOSS_EVENTS),
        Evidence("E3", "R2", Factor.PROBABILITY, 1, years=10),
    )
    assert register.evidence[1].cells["Events"] == CellAddress("Evidence", 2, 3)
    assert "Evidence on risks that are left out: E4." in map(str, register.diagnostics)


def read_evidence_dates(*dates, **sheets):
    rows = [[f"E{n}", "1", "Frequency", 1, None, 1, date] for n, date in enumerate(dates)]
    return read(Evidence=rows, **sheets).evidence[0].date


@pytest.mark.parametrize(
    "dates",
    [
        ["2027-02-01"],
        ["2027/02/01 09:30"],
        ["1 Feb 2027"],
        ["February 1st, 2027"],
        ["01-Feb-27"],
        [20270201.0],
        [datetime.datetime(2027, 2, 1, 9, 30)],
        ["01.02.2027", "13.02.2027"],
        ["2/1/27", "2/13/27"],
    ],
)
def test_dates_in_the_usual_spellings(dates):
    assert read_evidence_dates(*dates) == datetime.date(2027, 2, 1)


def test_a_day_and_month_that_could_be_either():
    with pytest.raises(InputError, match=r'Evidence!G2: "01/02/2027" is ambiguous'):
        read_evidence_dates("01/02/2027")
    assert read_evidence_dates("01/02/2027", Settings=[["Date order", "MDY"]]) == datetime.date(
        2027, 1, 2
    )
    assert read_evidence_dates("03/03/2027") == datetime.date(2027, 3, 3)
    assert read_evidence_dates("2027-Q3") == datetime.date(2027, 9, 30)
    assert read_evidence_dates("Feb 2027") == datetime.date(2027, 2, 28)


def test_controls_cost_once():
    register = read(
        Controls=[
            ["C1", "MFA", "1", "Frequency", "40%", "$12k", "In place"],
            ["c1", "", "R2", "Vulnerability", 0.1, 12_000.0, ""],
            ["C2", "Backups", "1, R2, R3", "Loss", 0.5, None, "proposed"],
            ["C3", "Shredder", "R3", "Loss", 0.5, 10.0, "Proposed"],
            ["C4", "Moat", "R2", "Loss", 0.5, 10.0, "Rejected"],
            ["Total", "", "", "", "", 12_020.0],
        ]
    )
    first = (
        Effect("1", Factor.FREQUENCY, Constant(0.4)),
        Effect("R2", Factor.VULNERABILITY, Constant(0.1)),
    )
    second = Effect("1", Factor.LOSS, Constant(0.5)), Effect("R2", Factor.LOSS, Constant(0.5))
    assert register.controls == (
        Control("C1", "MFA", first, 12_000, in_place=True),
        Control("C2", "Backups", second, None, in_place=False),
    )


def test_tolerance_and_settings():
    register = read(
        Tolerance=[["5M", "1 in 100"], [100_000.0, 0.5]],
        Settings=[
            ["Currency", "CHF", "Shown beside amounts"],
            ["seed", 7.0],
            ["Correlation: CLOUD", "40%"],
            ["Event retention", "50k"],
            ["Event limit", ""],
            ["Annual limit", 2e6],
        ],
    )
    assert register.tolerance == (TolerancePoint(1e5, 0.5), TolerancePoint(5e6, 0.01))
    assert register.settings == Settings("CHF", 7, {"Cloud": 0.4}, PolicyTerms(5e4, inf, 0, 2e6))
    assert {risk.group for risk in register.risks} == {"Cloud"}
    assert read(Settings=[["Correlation", 0.3]]).settings.correlations == {"Cloud": 0.3}
    assert any("are independent: Cloud" in note.message for note in read().diagnostics)


EVIDENCE = ["E1", "1", "Vulnerability", 1, 10]
CONTROL = ["C1", "MFA", "1", "Loss", 0.5, 100, "Proposed"]


@pytest.mark.parametrize(
    ("sheet", "rows", "message"),
    [
        ("Evidence", [EVIDENCE, EVIDENCE], 'A3: "E1" is a duplicate of Evidence!A2'),
        ("Evidence", [["E1", "R9", "Frequency", 1, None, 1]], 'B2: no risk has the ID "R9"'),
        ("Evidence", [["E1", "R2", "Frequency", 1, None, 1]], 'C2: R2 has no factor "Frequency"'),
        ("Evidence", [["E1", "1", "Loss", 1, 10]], "C2: counts of events cannot update Loss"),
        ("Evidence", [["E1", "1", "Vulnerability", 11, 10]], "D2: there are more events (11)"),
        ("Evidence", [["E1", "R2", "Probability", 3, None, 2]], "(3) than years (2)"),
        ("Evidence", [["E1", "1", "Vulnerability", 1.5, 10]], "D2: 1.5 is not a whole number"),
        ("Evidence", [["E1", "1", "Vulnerability", None, 10]], "D2: Events is blank"),
        ("Evidence", [["E1", "1", "Vulnerability", 1, "2.000"]], 'E2: "2.000" is ambiguous'),
        (
            "Evidence",
            [["E1", "1", "Vulnerability", 1, None, 1]],
            "F2: Vulnerability is a probability",
        ),
        ("Evidence", [["E1", "1", "Frequency", 1, 10]], "E2: Frequency is a rate"),
        ("Evidence", [["E1", "1", "Frequency", 0, None, 0]], "F2: Years is 0"),
        ("Evidence", [[*EVIDENCE, 1]], "E2: exactly one of Trials and Years"),
        ("Evidence", [[*EVIDENCE, None, "31/31/2027"]], "is not a date"),
        ("Evidence", [[*EVIDENCE, None, None, "clicks"]], "H2: "),
        ("Controls", [CONTROL, CONTROL], "C3: the control already reduces the Loss of 1"),
        ("Controls", [CONTROL, ["C1", "", "R2", "Loss", 0.5, 90]], 'F3: "90" differs from "100"'),
        ("Controls", [[*CONTROL[:3], "Secondary loss", *CONTROL[4:]]], "D2: 1 has no factor"),
        ("Controls", [[*CONTROL[:4], 40, 100, "Proposed"]], "E2: 40 is above 1"),
        ("Controls", [[*CONTROL[:5], "#REF!", "Proposed"]], "F2: holds the error #REF!"),
        ("Controls", [CONTROL[:6]], "G2: Status is blank"),
        ("Controls", [[*CONTROL[:6], "Maybe"]], 'G2: "Maybe" is not a control'),
        ("Tolerance", [[100, 0.1], [900, 0.2]], "B3: 0.2 is above the 0.1"),
        ("Tolerance", [[100, None]], "B2: Chance is blank"),
        ("Settings", [["Seed", 1.5]], "B2: 1.5 is not a seed"),
        ("Settings", [["Seed", 1], ["Seed", 2]], "B3: Settings!B2 sets this already"),
        ("Settings", [["Anual limit", 100]], 'A2: "Anual limit" is not a setting'),
        ("Settings", [["Correlation: Cloud", 40]], "B2: 40 is not a group's correlation"),
        ("Settings", [["Ends", "soft"]], "B2: "),
        ("Settings", [["Map", "maps.txt"]], 'B2: The column map "maps.txt"'),
        ("Settings", [["Currency", "EUR"], ["Event limit", "$5M"]], "B3: is in $, but Settings"),
    ],
)
def test_refused_by_cell(sheet, rows, message):
    with pytest.raises(InputError) as caught:
        read(**{sheet: rows})
    (problem,) = map(str, caught.value.diagnostics)
    assert problem.startswith(f"{sheet}!")
    assert message in problem


def test_unrelated_sheet_with_input_name_is_skipped_with_warning():
    own = [["ID", "Control", "Owner"], ["C1", "MFA", "IT"]]
    register = read_register_from_tables({"Risks": RISKS, "Controls": own})
    assert any("Controls is not read" in note.message for note in register.diagnostics)
    misspelt = [[*HEADERS["Controls"][:4], "Reducton", "Annual cost", "Status"], CONTROL]
    with pytest.raises(InputError, match="no column is known as Reduction"):
        read_register_from_tables({"Risks": RISKS, "Controls": misspelt})


CELL_TEXTS = [
    *(word for header in (RISKS[0], *HEADERS.values()) for word in header),
    *[
        "Low",
        "High",
        "Min",
        "Max",
        "Most likely",
        "Expert",
        "LEF",
        "p95",
        "Loss ($k)",
        "Chance (%)",
    ],
    *["Label", "Total", "#", "#N/A", "→", "R2", "1,5", "1.500", "€5", "1 to 2", "01/02/27", "Seed"],
]
CELLS = st.one_of(
    st.sampled_from(CELL_TEXTS), st.floats(), st.text(max_size=6), st.none(), st.booleans()
)
SHEETS = {
    "Risks": RISKS,
    "Evidence": [HEADERS["Evidence"], [*EVIDENCE, None, "2027-01-01", "Loss events"]],
    "Controls": [HEADERS["Controls"], CONTROL],
    "Tolerance": [HEADERS["Tolerance"], [100, 0.1]],
    "Scales": [["Factor", "Label", "Value"], ["Loss", "High", "10 to 90"]],
    "Settings": [["Seed", 1], ["Event limit", 100], ["Map", "Loss=Loss"], ["Where", None]],
}
EDITS = st.tuples(st.sampled_from(list(SHEETS)), st.integers(0, 4), st.integers(0, 7), CELLS)


@settings(max_examples=400)
@example([("Scales", 0, 2, "€5")])
@given(st.lists(EDITS, min_size=1, max_size=6))
def test_any_cells_give_a_register_or_an_input_error(edits):
    tables = {name: [list(row) for row in rows] for name, rows in SHEETS.items()}
    for name, row, column, cell in edits:
        cells = tables[name][row % len(tables[name])]
        cells[column % len(cells)] = cell
    try:
        register = read_register_from_tables(tables)
    except InputError as error:
        assert str(error)
    else:
        assert register.risks
        assert all(Factor.LOSS in risk.estimates for risk in register.risks)
