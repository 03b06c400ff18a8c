"""Numbers as people type them."""

from contextlib import suppress
from math import inf, isfinite

import pytest
from babel.numbers import format_currency, format_decimal
from hypothesis import given
from hypothesis import strategies as st

from riskxl.errors import InputError
from riskxl.notation.formatting import format_compact, format_full, format_percent
from riskxl.notation.numbers import detect_decimal_marks, find_currencies, parse_number, split_range


@pytest.mark.parametrize(
    ("text", "expected"),
    {
        "$1.2M": 1_200_000,
        "1,2 Mio. €": 1_200_000,
        "1.234,56": 1234.56,
        "1,234.56": 1234.56,
        "3,000,000": 3e6,
        "1 234": 1234,
        "1\u202f234,5": 1234.5,
        "CHF 1’250.-": 1250,
        "12,34,567": 1_234_567,
        "20%": 0.2,
        "7 %": 0.07,
        "0,125": 0.125,
        "1 in 10": 0.1,
        "1 in 200 years": 0.005,
        "1 in 1 000": 0.001,
        "1.234": 1.234,
        "50K": 50_000,
        "2bn": 2e9,
        "5 MAD": 5,
        "5M AUD": 5e6,
        "5 kr": 5,
        "50 kEUR": 50_000,
        "US$ 3 million": 3e6,
        "−$5": -5,
        "$-5": -5,
        "1.5E+06": 1.5e6,
        ".5": 0.5,
        " 00 ": 0,
    }.items(),
)
def test_typed_numbers(text, expected):
    assert parse_number(text) == expected


@pytest.mark.parametrize(
    "text",
    [
        "",
        "high",
        "5 days",
        "1 2",
        "1,23,4",
        "1..2",
        "nan",
        "inf",
        "1e999",
        "1 in 0",
        "<5",
        "5+",
        "--5",
        "1_000",
        "#N/A",
        "2024-01-05",
        "1/2/2024",
        "(500)",
        "5 to 9",
    ],
)
def test_invalid_number_is_rejected(text):
    with pytest.raises(InputError, match="is not a number"):
        parse_number(text)


def test_ambiguous_comma_requires_decimal_mark():
    with pytest.raises(InputError, match=r"could be 1234 or 1\.234"):
        parse_number("1,234")
    assert parse_number("300,000 CHF", ".") == 300_000
    assert parse_number("1,234", ",") == 1.234
    assert parse_number("1.234", ",") == 1234


def test_decimal_mark_and_currency_detection():
    assert detect_decimal_marks("250.000") == {".", ","}
    assert detect_decimal_marks("0,5 to 2") == {","}
    assert detect_decimal_marks("High") == set()
    assert find_currencies("$5k to 2M eur") == {"$", "EUR"}
    assert find_currencies("pert(£1, £2, 9)") == {"£"}
    assert split_range("1e-3 - 2e-3") == ("1e-3", "2e-3")


@given(
    st.integers(0, 10**13),
    st.sampled_from(["en_US.", "de_DE,", "fr_FR,", "en_IN.", "pt_BR,"]),
)
def test_amounts_round_trip_through_locales(cents, locale):
    amount, locale, mark = cents / 100, locale[:-1], locale[-1]
    assert parse_number(format_decimal(amount, locale=locale), mark) == amount
    assert parse_number(format_currency(amount, "EUR", locale=locale), mark) == amount


@given(st.floats(allow_nan=False, allow_infinity=False))
def test_every_float_round_trips(number):
    assert parse_number(repr(number)) == number


@given(st.text() | st.text("0123456789.,' -+eEkM%$in/"), st.sampled_from([None, ".", ","]))
def test_nothing_but_an_input_error_is_raised(text, mark):
    with suppress(InputError):
        assert isfinite(parse_number(text, mark))


def test_number_formatting():
    values = [0, 0.01234, 512, 999.6, 40_400.13, 1_234_567, -2e9, inf]
    assert [format_compact(value, "$") for value in values] == [
        "$0", "$0.0123", "$512", "$1.00k", "$40.4k", "$1.23M", "-$2.00B", "infinite",
    ]  # fmt: skip
    assert format_compact(5000, "CHF") == "CHF 5.00k"
    assert [format_full(1_252_404.2), format_full(0.73891)] == ["1,252,404", "0.7389"]
    assert [format_percent(0.268657), format_percent(0.05)] == ["26.9%", "5%"]
