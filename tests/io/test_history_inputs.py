"""A period stores every input and its date, and its comparison names every cause."""

from dataclasses import replace
from datetime import date, timedelta
from math import fsum

import pytest
from pytest import approx

from riskxl.ingest.history.dates import infer_label_date
from riskxl.ingest.history.lines import deserialize_register, serialize_register
from riskxl.io.history import read_periods
from riskxl.io.readers import load_register
from riskxl.register.model import Incident, Register
from riskxl.workflows.compare import compare_registers
from tests.support.register_workbooks import edit_cells, make_risk_row, write_workbook


@pytest.fixture
def book(tmp_path):
    columns = ["ID", "Risk", "Frequency", "Response loss", "Reputation loss", "Currency"]
    return write_workbook(
        tmp_path / "book.xlsx",
        (),
        Risks=[
            [*columns, "Shared event", "Business unit", "Rationale", "Source"],
            ["A", "Outage", "gamma(2, 1)", 600, 400, "EUR", "Cloud", "Retail", "Quote", "Vendor"],
            ["B", "Delay", None, "lognormal(8, 1)", None, None, "Cloud", "Trade", None, None],
        ],
        Controls=[
            [
                "ID",
                "Risk ID",
                "Factor",
                "Reduction",
                "Annual cost",
                "One-off cost",
                "Status",
                "Start date",
            ],
            ["C", "B", "Loss", "beta(5, 5)", 100, 900, "In place", "2027-03-01"],
        ],
        Incidents=[["ID", "Date", "Risk ID", "Loss"], ["I1", "2027-02-01", "Flood", 700]],
        Insurance=[
            ["Policy", "Status", "Covers", "Premium", "Event limit"],
            ["P", "Quote", "A", 50, 900],
        ],
        Tolerance=[["Loss", "Chance", "Business unit"], [9000, 0.1, "Retail"]],
        Settings=[
            ["Currency", "USD"],
            ["Exchange rate: EUR", 1.1],
            ["As of", "2027-03-31"],
            ["Prepared by", "Risk team"],
            ["Planning years", 5],
            ["Materiality threshold", 5000],
        ],
    )


def test_every_input_round_trips(cli, book):
    cli("update", book, "--period", "2027-Q1")
    (period,) = read_periods(book)
    assert (period.register, period.date) == (load_register(book), date(2027, 3, 31))
    assert period.register.risks[0].other_columns["Source"] == "Vendor"
    assert "Nothing to change" in cli("update", book, "--period", "2027-Q1").out


def test_exchange_rate_is_a_cause(book):
    old = load_register(book)
    edit_cells(book, "Settings", B2=1.3)
    (change,) = compare_registers(old, str(book)).attribution.changes
    assert (change.label, change.old_value, change.new_value) == (
        "exchange rate",
        "EUR 1.1",
        "EUR 1.3",
    )
    assert change.amount == approx(2 * 1000 * 0.2)
    edit_cells(book, "Risks", D2=1600)
    changes = compare_registers(old, str(book)).attribution.changes
    assert {each.label: each.amount for each in changes} == approx(
        {"exchange rate": 2 * 1500 * 0.2, "re-estimated loss": 2 * 1000 * 1.2}
    )


def test_shared_event_and_uncertain_reduction_add_up(book):
    old = load_register(book)
    edit_cells(book, "Risks", C2="gamma(3, 1)")
    edit_cells(book, "Controls", D2="beta(8, 2)")
    attribution = compare_registers(old, str(book)).attribution
    amounts = {(each.id, each.label): each.amount for each in attribution.changes}
    loss = 4914.768840  # The mean of lognormal(8, 1).
    assert amounts == approx(
        {
            ("A", "re-estimated frequency"): 1100,
            ("B", "re-estimated frequency"): 0.35 * loss,
            ("B", "controls"): -2.5 * 0.3 * loss,
        }
    )
    assert fsum(amounts.values()) == approx(attribution.after - attribution.before, rel=1e-12)


def test_large_log_takes_few_lines():
    incidents = tuple(
        Incident(f"I{n:06}", date(2020, 1, 1) + timedelta(n // 50), "A", n / 3, risk_reference="A")
        for n in range(100_000)
    )
    lines = list(serialize_register(Register((), incidents=incidents[::-1])))
    assert len(lines) < 500
    assert deserialize_register(lines) == replace(Register(()), incidents=incidents)


@pytest.mark.parametrize(
    ("label", "expected"),
    [
        ("2027-Q1", date(2027, 3, 31)),
        ("Q2 2027", date(2027, 6, 30)),
        ("2028-02", date(2028, 2, 29)),
        ("March 2027", date(2027, 3, 31)),
        ("2027", date(2027, 12, 31)),
        ("2027-01-15", date(2027, 1, 15)),
        ("FY2027", None),
        ("2027-28", None),
        ("Spring", None),
    ],
)
def test_label_implies_date(label, expected):
    assert infer_label_date(label) == expected


def test_date_must_agree_with_as_of(cli, book):
    error = cli("update", book, "--period", "2027-Q2", code=1).err
    assert "dated 2027-06-30, but As of in Settings is 2027-03-31" in error
    cli("update", book, "--period", "2027-Q2", "--date", "2027-03-31")
    assert read_periods(book)[0].date == date(2027, 3, 31)


def test_recorded_date_changes_only_with_replace(cli, tmp_path):
    path = write_workbook(tmp_path / "book.xlsx", [make_risk_row("A", 2)])
    cli("update", path, "--period", "Spring", "--date", "2027-04-30")
    assert "Nothing to change" in cli("update", path, "--period", "Spring").out
    error = cli("update", path, "--period", "Spring", "--date", "2027-05-31", code=1).err
    assert "2027-04-30 then, 2027-05-31 now" in error
