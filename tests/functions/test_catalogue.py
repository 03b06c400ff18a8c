"""The contract of every worksheet function."""

import datetime
import math
import re
import subprocess
import sys
from decimal import Decimal
from pathlib import Path

import numpy as np
import pytest

from riskxl.errors import InputError
from riskxl.functions import CATALOGUE
from riskxl.functions.reference import render_reference_page

PAGE = Path(__file__).parents[2] / "docs" / "functions.md"
FAIR_ALE, BAYES_FLIP, WILSON_CI = map(CATALOGUE.get, ["FAIR_ALE", "BAYES_FLIP", "WILSON_CI"])

every_function = pytest.mark.parametrize("function", CATALOGUE.values(), ids=CATALOGUE)
# These functions validate raw cells themselves.
RAW = re.compile("REGISTER_.*|INPUT_CHECK")
TYPED = [
    pytest.param(function, argument, id=f"{name}-{argument.name}")
    for name, function in CATALOGUE.items()
    if not RAW.fullmatch(name)
    for argument in function.arguments
]


def call_with(function, argument, value):
    names = [each.name for each in function.arguments]
    example = dict(zip(names, function.example.arguments, strict=False))
    return function(**example | {argument.name: value})


@every_function
def test_example_gives_expected_result(function):
    result = function.example.expected
    expected = result if isinstance(result, str) else pytest.approx(result, rel=1e-5)
    assert function.example.run(function) == expected


@every_function
def test_help_fits_the_function_wizard(function):
    for described in (function, *function.arguments):
        assert 0 < len(described.help) <= 255
    optional = [argument.optional for argument in function.arguments]
    assert optional == sorted(optional)


@pytest.mark.parametrize(
    ("name", "arguments"),
    [
        ("LOGN_FROM_Q", "x1 p1 x2 p2 [stat]"),
        ("FAIR_ALE", "frequency loss [vulnerability] [secondary_chance] [secondary_loss] [stat]"),
        ("FAIR_LOSS", "frequency loss [vulnerability] [secondary_chance] [secondary_loss] [stat]"),
        ("BETA_POST", "events trials [prior_a] [prior_b] [stat]"),
        ("BAYES_FLIP", "prior p_if_true p_if_false [observed]"),
        ("FAIR_VULN", "threat_capability resistance_strength"),
        ("LOGN_FROM_CI", "low high [confidence] [stat]"),
        ("LOGN_FROM_MEAN", "mean sd [stat]"),
        ("BETA_FROM_Q", "x1 p1 x2 p2 [stat]"),
        ("BETA_FROM_RATE", "rate [weight] [stat]"),
        ("DIST_OF", "family parameters [stat]"),
        ("DIST_STAT", "dist stat"),
        ("DIST_EXCEED", "dist amounts"),
        ("DIST_SAMPLE", "dist n [seed]"),
        ("BAYES_POST", "prior likelihood marginal"),
    ],
)
def test_public_argument_names_are_stable(name, arguments):
    names = [f"[{a.name}]" if a.optional else a.name for a in CATALOGUE[name].arguments]
    assert names == arguments.split()


@pytest.mark.parametrize(("function", "argument"), TYPED)
def test_bad_cells_are_reported_by_argument_and_value(function, argument):
    invalid_cells = {"#N/A": "#N/A", "#DIV/0!": "#DIV/0!"}
    if argument.kind.name != "range of names":
        invalid_cells["plenty"] = "plenty"
        if "dates" not in argument.kind.name:
            invalid_cells[datetime.datetime(2026, 3, 1)] = "2026"
        invalid_cells[math.nan] = "nan"
        if argument.kind.name != "TRUE or FALSE":
            invalid_cells[True] = "(?i:true)"
    if "probabilit" in argument.kind.name:
        invalid_cells[20.0] = "20 .*20%"
    if not argument.optional:
        invalid_cells |= {None: "blank", "": "blank"}
    for cell, pattern in invalid_cells.items():
        with pytest.raises(InputError, match=f"^{argument.name}: .*{pattern}"):
            call_with(function, argument, cell)


def test_error_in_range_names_cell_position():
    with pytest.raises(InputError, match=r"^prior: row 2 of the range: 20 is not a probability"):
        BAYES_FLIP([[0.1], [20]], 0.9, 0.05)
    with pytest.raises(InputError, match=r"^row 2 of the range: events \(9\) is more than trials"):
        WILSON_CI([[1], [9]], 5)
    with pytest.raises(InputError, match=r"^row 2 of the range: loss: is blank"):
        FAIR_ALE([[1], [2]], [[10], [None]])


def test_columns_and_rows_broadcast():
    assert FAIR_ALE([[1], [2]], [[10], [100]], 0.5) == [[5], [100]]
    table = FAIR_ALE([[1], [4]], [[10], [100]], stat=[["mean", "sd"]])
    assert np.array(table) == pytest.approx(np.array([[10, 10], [400, 200]]))


def test_results_have_the_shape_of_the_range():
    assert FAIR_ALE([[2]], [[10]]) == 20
    assert FAIR_ALE([1, 2], 10) == [10, 20]
    assert FAIR_ALE(np.array([[1, 2], [3, 4]]), 10) == [[10, 20], [30, 40]]
    statistics = [["a", "b"], ["B", None]]
    assert CATALOGUE["BETA_POST"](1, 4, stat=statistics) == [[2, 4], [4, "beta(a=2, b=4)"]]


def test_blank_row_is_empty_and_blank_optional_takes_default():
    results = FAIR_ALE([[1], [None], [2]], [[10], [""], [10]], [[0.5], [None], [None]])
    assert results == [[5], [""], [20]]


def test_incompatible_shapes_are_rejected():
    with pytest.raises(InputError, match=r"frequency \(3 by 1 cells\) and loss \(2 by 1 cells\)"):
        FAIR_ALE([[1], [2], [3]], [[1], [2]])
    with pytest.raises(InputError, match="the limit is 1,048,576"):
        BAYES_FLIP([[0.1]] * 2000, [[0.9] * 2000], 0.1)
    with pytest.raises(InputError, match="would not fit side by side"):
        CATALOGUE["DIST_TABLE"]([[1], [2]])
    with pytest.raises(InputError, match=r"frequency: .*rectangle"):
        FAIR_ALE([[1, 2], [3]], 1)


def test_text_numpy_and_decimal_numbers_are_accepted():
    assert FAIR_ALE("1 in 10", "$1.2M", "50%") == pytest.approx(60_000)
    assert FAIR_ALE(np.int64(2), Decimal("1500.25")) == 3000.5


def test_unknown_or_repeated_keyword_raises():
    for extra in ({"vulnerabilty": 0.5}, {"loss": 5}):
        with pytest.raises(TypeError, match="FAIR_ALE takes"):
            FAIR_ALE(1, 10, **extra)


def test_catalogue_imports_no_slow_library():
    code = "import sys, riskxl.functions; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert not {"scipy.stats", "scipy.optimize", "openpyxl", "xlsxwriter"} & set(loaded)


def test_the_reference_is_current():
    remedy = "run: python -m riskxl.functions.reference > docs/functions.md"
    assert PAGE.read_text(encoding="utf-8") == render_reference_page(), remedy
