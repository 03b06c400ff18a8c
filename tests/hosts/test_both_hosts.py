"""Each call returns the same result in Excel's VBA and in a live LibreOffice."""

import pytest

from riskxl.functions import Example
from tests.support import libreoffice
from tests.support.expectations import approximate


class Reference(str):
    """An argument that is a reference."""


LONG_DISTRIBUTION = "sum(" + ", ".join(["uniform(0, 2)"] * 30) + ")"
CELLS = {
    "A1": None,
    "A2": 0,
    "A3": 0.5,
    "A4": True,
    "A5": False,
    "A6": LONG_DISTRIBUTION,
    "A7": "20%",
}
CELLS |= {"C1": 25, "C2": 50, "D1": 600, "D2": 1000, "E1": "mean", "E2": "sd"}
BLANK, ZERO = Reference("A1"), Reference("A2")
CASES = {
    "a blank vulnerability": ("FAIR_ALE", [2, 1000, BLANK], 2000),
    "a vulnerability of 0": ("FAIR_ALE", [2, 1000, ZERO], 0),
    "a typed 0": ("FAIR_ALE", [2, 1000, 0], 0),
    "empty text": ("FAIR_ALE", [2, 1000, ""], 2000),
    "a blank frequency": ("FAIR_ALE", [BLANK, 1000], "#VALUE!"),
    "a frequency of 0": ("FAIR_ALE", [ZERO, 1000], 0),
    "blank secondary cells": ("FAIR_ALE", [2, 1000, Reference("A3"), BLANK, BLANK, BLANK], 1000),
    "a blank beside a 0": ("BETA_POST", [ZERO, 8, BLANK, BLANK, "mean"], 0.1),
    "a blank in a column": ("FAIR_ALE", [2, 1000, Reference("A1:A3")], [[2000], [0], [1000]]),
    "omitted arguments": ("FAIR_ALE", [0.1, 1e6, None, None, None, "p95"], 1e6),
    "a required one omitted": ("FAIR_ALE", [None, 1000], "#VALUE!"),
    "TRUE": ("BAYES_FLIP", [0.02, 0.9, 0.05, Reference("A4")], 0.018 / 0.067),
    "FALSE": ("BAYES_FLIP", [0.02, 0.9, 0.05, Reference("A5")], 0.002 / 0.933),
    "a blank is not FALSE": ("BAYES_FLIP", [0.02, 0.9, 0.05, BLANK], 0.018 / 0.067),
    "TRUE as a number": ("FAIR_ALE", [2, 1000, True], 2000),
    "a number as text": ("FAIR_ALE", [2, 1000, Reference("A7")], 400),
    "columns": (
        "BETA_POST",
        [Reference("C1:C2"), Reference("D1:D2"), None, None, "mean"],
        76 / 1602,
    ),
    "rows": ("BETA_POST", [[[25, 50]], [[600, 1000]], None, None, "mean"], 76 / 1602),
    "a column of statistics": ("DIST_STAT", ["poisson(4)", Reference("E1:E2")], [[4], [2]]),
    "a row of statistics": ("DIST_STAT", ["poisson(4)", [["mean", "sd"]]], [[4, 2]]),
    "a table": ("DIST_STAT", [Reference("C1:C2"), [["mean", "sd"]]], [[25, 0], [50, 0]]),
    "long text in": ("DIST_STAT", [Reference("A6"), "mean"], 30),
    "long text out": (
        "DIST_SUM",
        [Reference("A6")],
        LONG_DISTRIBUTION.replace("(0, 2)", "(min=0, max=2)"),
    ),
    "bad input": ("BETA_POST", [5, 2], "#VALUE!"),
    "an infinite mean": ("DIST_STAT", ["pareto(0.9, 1)", "mean"], "#NUM!"),
    "one infinite cell": ("DIST_STAT", ["pareto(1, 1)", [["mean", "p50"]]], [["#NUM!", 2]]),
    "an upstream error": ("FAIR_ALE", [2, 1000, Reference("G1")], "#N/A"),
}
REASONS = {
    "a blank frequency": "frequency: is blank",
    "a required one omitted": "frequency: is blank",
    "bad input": "events",
    "an infinite mean": "infinite",
    "an upstream error": "G1: ",
}


def format_argument(argument):
    literal = Example((argument,), 0).format_formula("")[2:-1]
    return argument if isinstance(argument, Reference) else literal


@pytest.fixture
def calc():
    with libreoffice.open_workbook() as book:
        book.set({**CELLS, "G1": "=NA()", "M1": "=RISKXL_WHY(J1)"})
        yield book


@pytest.mark.parametrize("case", CASES)
def test_in_excel(excel, case):
    name, arguments, expected = CASES[case]
    excel.set_cells({**CELLS, "G1": "#N/A"})
    values = [excel.get_range(each) if isinstance(each, Reference) else each for each in arguments]
    assert excel.call(name, *values) == approximate(expected)
    assert REASONS.get(case, "") in excel.get_error_reason("Z1")


@pytest.mark.parametrize("case", CASES)
def test_in_libreoffice(calc, case):
    name, arguments, expected = CASES[case]
    address = "J1"
    if isinstance(expected, list):
        address += f":{'JK'[len(expected[0]) - 1]}{len(expected)}"
    calc.set({address: f"={name}({', '.join(map(format_argument, arguments))})"})
    assert calc.get(address) == approximate(expected)
    assert REASONS.get(case, "") in calc.get("M1")
