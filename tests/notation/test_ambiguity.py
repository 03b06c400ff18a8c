"""Typed text with two readings is refused, and text with one reading is not."""

import pytest

from riskxl.distributions import Constant, Lognormal, Mixture, Pert, Quantiles
from riskxl.errors import InputError
from riskxl.functions import cells
from riskxl.losses import AnnualLoss
from riskxl.notation import parse_distribution, parse_number, write_distribution


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("0.05 to 0.25%", 'ambiguous.*"5% to 25%" or "0.05% to 0.25%"'),
        ("0,05 - 0,25 %", "ambiguous"),
        (".5 to 1%", "ambiguous"),
        ("1e-4 to 0.25%", "ambiguous"),
        ("1 in 1000%", 'stray %.*type "1 in 1000"'),
        ("1/10%", "stray %"),
        ("1 in 1000 to 1 in 200%", "stray %"),
        ("5% to 25%%", 'stray %.*type "5% to 25%"'),
        ("1 in 1.000", "could be 1000 or 1"),
    ],
)
def test_ambiguous_probability_is_refused(text, message):
    with pytest.raises(InputError, match=message):
        parse_distribution(text, is_probability=True)


@pytest.mark.parametrize(
    ("text", "expected"),
    [("5 to 10%", [0.05, 0.1]), ("0.5 to 5%", [0.005, 0.05]), ("0.05% to 0.25%", [5e-4, 25e-4])],
)
def test_unambiguous_percent_range_is_read(text, expected):
    assert parse_distribution(text, is_probability=True).ppf([0.05, 0.95]) == pytest.approx(
        expected
    )


@pytest.mark.parametrize("decimal_mark", [None, "."])
@pytest.mark.parametrize(
    "text",
    [
        "250.000 €",
        "EUR 123.456",
        "1.500 Tsd. €",
        "50.000 € to 800.000 €",
        "pert(50.000 €, 60k, 1M)",
    ],
)
def test_grouped_currency_amount_is_refused(text, decimal_mark):
    with pytest.raises(InputError, match="ambiguous"):
        parse_distribution(text, decimal_mark=decimal_mark)


@pytest.mark.parametrize(
    "text",
    [
        "250.000",
        "123.456",
        "500.000 to 1.200.000",
        "250.000 to 1.5M",
        "pert(min=10.000, mode=50.000, max=400.000)",
        "pert(12.345; 23.456; 99.999)",
        "fair(1, mixture(0.5, 250.000, 0.5, 1M))",
        "fair(1, 12.345 to 67.891)",
    ],
)
def test_bare_grouped_amount_is_refused_in_functions(text):
    with pytest.raises(InputError, match="ambiguous"):
        cells.read_amount_distribution(text)


def test_grouped_number_argument_is_refused_with_both_readings():
    with pytest.raises(InputError, match="could be 250000 or 250"):
        cells.read_positive("250.000")


def test_unambiguous_points_are_read():
    assert parse_number("250.000 €", ",", may_be_grouped=True) == 250_000
    assert [cells.read_number(text) for text in ("1.250.000 €", "$1.250M", "0.125", "1.2500")] == [
        1_250_000, 1_250_000, 0.125, 1.25,
    ]  # fmt: skip
    assert cells.read_distribution("lognormal(10.500, 1.200)") == Lognormal(10.5, 1.2)
    assert cells.read_distribution("0.125 to 1.250").quantile(0.95) == pytest.approx(1.25)


@pytest.mark.parametrize("text", ["10 to 500k", "0.5 to 50M", "1 to 50M"])
def test_multiplier_that_could_apply_to_both_ends_is_refused(text):
    with pytest.raises(InputError, match="could start at"):
        parse_distribution(text)


@pytest.mark.parametrize(
    "distribution",
    [
        Constant(100.125),
        Lognormal(10.125, 1.125),
        Pert(100.125, 200.375, 300.625),
        Quantiles((0.05, 0.95), (1.125, 2.375)),
        AnnualLoss(Constant(1.125), Mixture((0.5, 0.5), (Constant(100.125), Constant(7.0)))),
    ],
)
def test_written_text_round_trips_through_functions(distribution):
    assert cells.read_distribution(write_distribution(distribution)) == distribution


def test_autocorrected_fractions_are_read_as_typed():
    assert parse_number("¾") == 0.75
    assert parse_distribution("¼ – ½") == parse_distribution("0.25 to 0.5")
    with pytest.raises(InputError, match="not a number"):
        parse_number("1½")
