"""The UDFs, called directly and through xlwings' own call_udf."""

import inspect
import io
import subprocess
import sys
from types import SimpleNamespace

import pytest

from riskxl import udfs
from riskxl.functions import CATALOGUE
from tests.support.expectations import approximate
from tests.support.windows import MISSING, encode_com_error


def to_com_value(value):
    """Convert `value` as pywin32 does: numbers to floats, and arrays to tuples."""
    if isinstance(value, list):
        return tuple(map(to_com_value, value))
    return float(value) if type(value) is int and value > -2e9 else value


def call_udf(name, *values):
    """Call the UDF `name` as xlwings' wrapper does, with omitted arguments as MISSING."""
    omitted = [MISSING] * (len(CATALOGUE[name].arguments) - len(values))
    arguments = to_com_value([*values, *omitted])
    return sys.modules["xlwings.udfs"].call_udf("riskxl.udfs", name, arguments)


def test_udf_is_plain_function_with_signature():
    assert str(inspect.signature(udfs.FAIR_ALE)) == (
        "(frequency, loss, vulnerability=None, secondary_chance=None, secondary_loss=None, "
        "stat=None)"
    )
    assert udfs.FAIR_ALE.__name__ == "FAIR_ALE"
    assert udfs.BETA_POST(75, trials=1600, stat="mean") == pytest.approx(76 / 1602)
    with pytest.raises(ValueError, match=r"^prior: .*20"):
        udfs.BAYES_FLIP(20, 0.9, 0.05)


@pytest.mark.parametrize("name", CATALOGUE)
def test_every_example_through_call_udf(server, name):
    example = CATALOGUE[name].example
    row, column = example.index or (1, 1)
    result = call_udf(name, *example.arguments)[row - 1][column - 1]
    assert result == approximate(example.expected)


def test_core_functions_compose(server):
    [[loss]] = call_udf("LOGN_FROM_Q", 50_000, 0.5, 2_000_000, 0.95)
    [[vulnerability]] = call_udf("BETA_POST", 75, 1600)
    [[expected_loss]] = call_udf("FAIR_ALE", 0.3, loss, vulnerability)
    assert expected_loss == pytest.approx(0.3 * 618_210.24 * 76 / 1602)
    assert call_udf("BAYES_FLIP", 0.02, 0.9, 0.05, False) == [[pytest.approx(0.002 / 0.933)]]


@pytest.mark.parametrize("number", [2000, 2007, 2015, 2023, 2029, 2036, 2042, 2045, 2050])
def test_error_cell_argument_is_rejected(server, number):
    with pytest.raises(ValueError, match=r"^vulnerability: #.* is an error value"):
        call_udf("FAIR_ALE", 2, 1000, encode_com_error(number))


def test_result_keeps_orientation(server):
    assert call_udf("DIST_STAT", 5, [["mean"], ["sd"]]) == [[5], [0]]
    assert call_udf("DIST_STAT", 5, [["mean", "sd"]]) == [[5, 0]]


def test_xlwings_generates_wrappers_and_help(server):
    module = sys.modules["xlwings.udfs"].get_udf_module("riskxl.udfs", None)
    vba = io.StringIO()
    book = SimpleNamespace(Name="Book.xlsm")
    sys.modules["xlwings.udfs"].generate_vba_wrapper("riskxl.udfs", module, vba, book)
    assert "Function BAYES_FLIP(prior, p_if_true, p_if_false, Optional observed)" in vba.getvalue()
    assert vba.getvalue().count("End Function") == len(CATALOGUE)
    assert "Volatile" not in vba.getvalue()
    declared = module.FAIR_ALE.__xlfunc__
    assert [a["doc"] for a in declared["args"]] == [a.help for a in CATALOGUE["FAIR_ALE"].arguments]


def test_import_leaves_process_state_unchanged():
    script = """
import gc, locale, logging, os, sys, threading

def get_state():
    return (
        gc.get_threshold(), gc.isenabled(), gc.get_freeze_count(), dict(os.environ), os.getcwd(),
        list(sys.path), sys.getrecursionlimit(), list(logging.root.handlers),
        threading.active_count(), locale.setlocale(locale.LC_ALL),
    )

expected = get_state()
import riskxl.udfs
assert get_state() == expected
"""
    subprocess.run([sys.executable, "-c", script], check=True)
