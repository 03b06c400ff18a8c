"""REGISTER_ASSESS, REGISTER_CURVE, REGISTER_CHECK, and the functions that check one input."""

import math

import pytest
from scipy import stats

from riskxl.errors import InputError
from riskxl.functions import CATALOGUE

ASSESS, CURVE, CHECK = (CATALOGUE[f"REGISTER_{name}"] for name in ("ASSESS", "CURVE", "CHECK"))
HEADER = ["ID", "Status", "Frequency", "Vulnerability", "Loss"]
RISKS = [
    HEADER,
    ["A", None, 0.5, None, 1000.0],
    [None] * 5,
    ["B", "Closed", 9.0, None, 1000.0],
    ["C", "Open", 2.0, None, 1000.0],
    [""] * 5,
]


def compute_poisson_measures(rate):
    """The risk measures of a Poisson number of losses of exactly 1,000."""
    count = stats.poisson(rate)
    p99 = count.ppf(0.99)
    tvar99 = p99 + count.expect(lambda n: (n - p99) * (n > p99)) / 0.01
    return pytest.approx(
        [1000 * x for x in (rate, *count.ppf([0.5, 0.95, 0.99]), tvar99)], rel=1e-4
    )


def test_results_align_with_rows_and_end_with_portfolio():
    rows = ASSESS(RISKS)
    assert [row[:2] for row in rows[1:]] == [
        ["A", 2], ["", ""], ["", ""], ["C", 1], ["", ""], ["Portfolio", ""],
    ]  # fmt: skip
    assert rows[1][2:] == compute_poisson_measures(0.5)
    assert rows[4][2:] == compute_poisson_measures(2)
    assert rows[6][2:] == compute_poisson_measures(2.5)


def test_results_align_below_a_title_row():
    rows = ASSESS([["Our risks", None, None, None, None], *RISKS])
    assert [row[0] for row in rows[1:]] == ["", "A", "", "", "C", "", "Portfolio"]


def test_evidence_controls_scales_and_settings_are_applied():
    rows = ASSESS(
        [HEADER, ["A", None, "Often", "beta(2, 5)", "1,500"]],
        [
            ["ID", "Risk ID", "Factor", "Events", "Trials"],
            ["E", "A", "Vulnerability", 75.0, 1600.0],
        ],
        [
            ["ID", "Control", "Risk ID", "Factor", "Reduction", "Annual cost", "Status"],
            ["C1", "Backups", "A", "Loss", 0.25, 10.0, "In place"],
            ["C2", "Filter", "A", "Frequency", 0.5, 10.0, "Proposed"],
        ],
        [["Factor", "Label", "Value"], ["Frequency", "Often", 40.0]],
        [["Setting", "Value"], ["Decimal mark", "comma"]],
    )
    assert rows[1][2] == pytest.approx(40 * 77 / 1607 * 1.5 * 0.75, rel=1e-6)


def test_curve_at_given_and_default_amounts():
    heading, *probabilities = CURVE(RISKS, amounts=[["Loss"], [1500.0], [None], ["4.5k"]])
    expected_sf = stats.poisson(2.5).sf
    assert heading == ["Chance of a worse year"]
    assert probabilities == [
        [pytest.approx(expected_sf(1), rel=1e-4)],
        [""],
        [pytest.approx(expected_sf(4), rel=1e-4)],
    ]
    _, *points = CURVE(RISKS)
    assert len(points) == 60
    for amount, probability in points:
        assert probability == pytest.approx(expected_sf(math.floor(amount / 1000)), rel=1e-4)


def test_invalid_input_raises_and_check_aligns_messages_with_rows():
    risks = [HEADER, ["A", None, 0.5, 20.0, 500.0], RISKS[4], ["D", None, 0.5, None, "2M to 50k"]]
    with pytest.raises(InputError, match="Risks!D2"):
        ASSESS(risks)
    header, first, second, third = (row[0] for row in CHECK(risks, table="Risks"))
    assert (header, first[:4], second, third[:4]) == ("What is wrong", "D2: ", "", "E4: ")
    assert "20%" in first
    assert CHECK(risks).startswith("Risks!D2: ")
    assert CHECK(risks).endswith("And 1 more.")
    assert CHECK(RISKS) == ""


def test_repeated_error_is_reported_in_each_row():
    risks = [HEADER, *([f"R{n}", None, 0.5, 20.0, 500.0] for n in range(30))]
    references = [row[0].partition(":")[0] for row in CHECK(risks, table="Risks")[1:]]
    assert references == [f"D{row}" for row in range(2, 32)]


def test_error_is_reported_only_in_its_own_table():
    evidence = [["ID", "Risk ID", "Factor", "Events", "Years"], ["E", "Z", "Frequency", 1.0, 2.0]]
    assert CHECK(RISKS, evidence, table="Evidence")[1][0].startswith("B2: ")
    assert CHECK(RISKS, evidence, table="Risks")[1:] == [[""]] * 5


def test_cache_distinguishes_true_from_one():
    ASSESS([HEADER, ["A", None, 1.0, None, 500.0]])
    with pytest.raises(InputError, match="Risks!C2"):
        ASSESS([HEADER, ["A", None, True, None, 500.0]])


@pytest.mark.parametrize(
    ("value", "kind", "message"),
    [
        (20.0, "chance", "20%"),
        ("2M to 50k", "amount", "2,000,000"),
        ("normal(1, 1)", "amount", "negative"),
        (2.5, "count", "whole number"),
        (0.0, "positive", "above 0"),
    ],
)
def test_input_check_describes_invalid_value(value, kind, message):
    assert message in CATALOGUE["INPUT_CHECK"](value, kind)


def test_input_check_is_empty_for_valid_and_blank_values():
    assert CATALOGUE["INPUT_CHECK"]([["5% to 30%"], [None], [0.2]], "chance") == [[""]] * 3


def test_interval_is_beta_only_for_a_probability():
    assert CATALOGUE["DIST_READ"]("20% to 80%", "chance", "median") == pytest.approx(0.5)
    assert CATALOGUE["DIST_READ"]("20% to 80%", "amount", "median") == pytest.approx(0.4)


def test_warning_about_several_cells_is_reported_in_each_row():
    values = (0.5, "n/a", "n/a")
    risks = [HEADER, *([f"R{n}", None, 1.5, value, 100.0] for n, value in enumerate(values))]
    messages = [row[0] for row in CHECK(risks, table="Risks")[1:]]
    assert ["n/a counts as blank" in message for message in messages] == [False, True, True]
