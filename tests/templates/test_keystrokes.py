"""Entries typed into each template in a real LibreOffice window, in two locales.

A typed entry must give the result that its intended value gives when set through UNO, which no
input feature alters. Only an entry marked as refusable may be visibly refused instead.
"""

from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

import pytest

from tests.support.keystrokes import start_window
from tests.support.template_workbooks import copy_template

pytestmark = pytest.mark.slow


class Entry(NamedTuple):
    typed: str
    intended: str | float
    is_refusable: bool = False


# 20% is first, because it would give a General cell a percent format.
PROBABILITIES = [
    Entry("20%", 0.2),
    Entry("0.05 to 0.25", "5% to 25%"),
    Entry("0.2", 0.2),
    Entry("5% to 25%", "5% to 25%"),
    Entry("1 in 10", 0.1),
    Entry("0,2", 0.2),
    Entry("=1/12", 1 / 12),
    Entry("1/4", 0.25, is_refusable=True),
    Entry("1/10", 0.1, is_refusable=True),
    Entry("1:10", 0.1, is_refusable=True),
]
# The register's estimate cells are text-formatted, so they convert nothing and refuse a formula.
VERBATIM_PROBABILITIES = [
    *PROBABILITIES[:6],
    Entry("1/4", 0.25),
    Entry("1/10", 0.1),
    Entry("=1/12", 1 / 12, is_refusable=True),
    Entry("1:12", 1 / 12, is_refusable=True),
]
PLAIN_PROBABILITIES = [
    Entry("20%", 0.2),
    Entry("=1/10", 0.1),
    *(Entry(typed, 0.2, is_refusable=True) for typed in ("0.2", "0,2", "1 in 5", "1/5")),
]
FREQUENCIES = [
    Entry("1-5", "1 to 5"),
    Entry("1 - 5", "1 to 5"),
    Entry("1/10", 0.1),
    Entry("0.125", 0.125),
    Entry("1:12", 1 / 12, is_refusable=True),
]
AMOUNTS = [Entry("50.000 € to 800.000 €", "50k to 800k", is_refusable=True), Entry("80k", 80_000)]
PLAIN_AMOUNTS = [Entry("50000", 50_000), Entry("50.000 €", 50_000, is_refusable=True)]

ONE_RISK = {"Risks!A2": "R1", "Risks!C2": 1.0, "Risks!F2": 1000.0}
EXERCISES = {f"Phishing!H{row}": "Yes" for row in range(16, 20)}
# For each template: cells to set first, a result that depends on every input, and the entries.
CASES = {
    "risk_register": (
        ONE_RISK,
        "Overview!B5",
        {"Risks!E2": VERBATIM_PROBABILITIES, "Risks!C2": FREQUENCIES, "Risks!F2": AMOUNTS},
    ),
    "example_register": ({}, "Overview!B5", {"Controls!E2": PROBABILITIES[:3]}),
    "fair_scenario": ({}, "Scenario!B5", {"Scenario!F13": PROBABILITIES[:3]}),
    "phishing": (
        EXERCISES,
        "Phishing!K5",
        {"Phishing!G9": PLAIN_PROBABILITIES[:3], "Phishing!G12": AMOUNTS},
    ),
    "alert_triage": ({}, "Triage!H5", {"Triage!G8": PLAIN_PROBABILITIES}),
    "estimate_and_fit": ({}, "Estimate!E5", {"Estimate!G8": PLAIN_AMOUNTS}),
}


@pytest.fixture(scope="module", params=["en-US", "de-DE"])
def window(request):
    with start_window(request.param) as started:
        yield started


@contextmanager
def open_template(window, template, directory):
    window.send_request("open", Path(copy_template(template, directory)).as_uri())
    try:
        yield
    finally:
        window.send_request("close")


@pytest.mark.parametrize("template", CASES)
def test_typed_entry_gives_the_intended_result_or_a_refusal(window, template, tmp_path):
    initial_values, result_address, entries_by_address = CASES[template]
    message_address = result_address.split("!")[0] + "!B4"
    with open_template(window, template, tmp_path):
        window.send_request("set_cells", initial_values)
        for address, entries in entries_by_address.items():
            for entry in entries:
                window.send_request("set_cells", {address: ""})
                is_accepted = window.send_request("type_entry", address, entry.typed)
                actual = window.send_request("read_cell", result_address)
                message = window.send_request("read_cell", message_address)
                window.send_request("set_cells", {address: entry.intended})
                expected = window.send_request("read_cell", result_address)
                assert expected > 0
                if not is_accepted or isinstance(actual, str):
                    assert entry.is_refusable, (address, entry, message)
                    assert (
                        message.startswith(("Correct this first.", "Incomplete")) or not is_accepted
                    )
                else:
                    assert actual == pytest.approx(expected, rel=1e-6), (address, entry)


def test_entry_is_not_completed_from_another_row(window, tmp_path):
    with open_template(window, "risk_register", tmp_path):
        second_risk = {"Risks!A3": "R2", "Risks!C3": "1 in 100", "Risks!F3": 1000.0}
        window.send_request("set_cells", ONE_RISK | second_risk)
        assert window.send_request("type_entry", "Risks!C2", "1 in 10")
        assert window.send_request("read_cell", "Overview!B5") == pytest.approx(110)


def test_results_follow_their_risk_through_row_edits(tmp_path):
    """Expected losses are frequency times loss: 100, 600 and 300, and 5,000 for the new risk."""
    rows = {2: ("A", 1, 100), 3: ("B", 2, 300), 4: ("C", 3, 100)}
    cells = {
        f"Risks!{column}{row}": value
        for row, values in rows.items()
        for column, value in zip("ACF", values, strict=True)
    }
    with start_window("en-US") as window, open_template(window, "risk_register", tmp_path):

        def press_keys(selection, keys, address, expected):
            window.send_request("select", f"Risks!{selection}")
            window.send_request("press_keys", keys.split(), f"Risks!{address}", expected)

        def assert_results(**expected):
            actual = window.send_request("read_range", "Risks!A2:AG20")
            means = {row[0]: row[-1] for row in actual if row[0]}
            assert list(means) == list(expected)
            assert means == pytest.approx(expected)
            total = window.send_request("read_cell", "Overview!B5")
            assert total == pytest.approx(sum(expected.values()))

        window.send_request("set_cells", cells)
        press_keys("A3", "shift+space ctrl+plus", "A4", "B")
        assert_results(A=100, B=600, C=300)
        for column, text in zip("ACF", ("New", "0.5", "10k"), strict=True):
            assert window.send_request("type_entry", f"Risks!{column}3", text)
        assert window.send_request("read_cell", "Overview!B5") == pytest.approx(6000)
        press_keys("AF3:AJ3", "ctrl+d", "AG3", 5000)
        assert_results(A=100, New=5000, B=600, C=300)

        window.send_request("select", "Risks!AG2")
        window.send_request("dispatch_command", ".uno:SortDescending")
        assert_results(New=5000, B=600, C=300, A=100)
        press_keys("A2", "shift+space ctrl+minus", "A2", "B")
        assert_results(B=600, C=300, A=100)

        press_keys("A2:F2", "ctrl+x", "A2", "")
        press_keys("A9", "ctrl+v", "A9", "B")
        assert_results(C=300, A=100, B=600)
        press_keys("A3:F3", "ctrl+c", "A3", "C")
        press_keys("A10", "ctrl+v", "A10", "C")
        assert window.send_request("read_cell", "Overview!B5") == "Incomplete"
        assert window.send_request("type_entry", "Risks!A10", "Copy")
        assert_results(C=300, A=100, B=600, Copy=300)
