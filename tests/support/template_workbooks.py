"""Reads the committed workbooks and their recalculated copies."""

import re
import shutil
from functools import cache

import openpyxl
import pytest

from tests.conftest import ROOT

EXAMPLES = ["example_register", "fair_scenario", "phishing", "alert_triage", "estimate_and_fit"]
_NUMBER = re.compile(r"(-?\d+\.?\d*(?:[eE][-+]?\d+)?)")


def get_template_path(name):
    return ROOT / "workbooks" / f"{name}.xlsx"


@cache
def load_saved_values(name):
    """Load the saved values of the committed template `name`."""
    return openpyxl.load_workbook(get_template_path(name), data_only=True)


def get_cell_value(book, address):
    """Return the value at `address`, such as "Sheet!A1", in the openpyxl workbook `book`."""
    sheet, cell = address.split("!")
    return book[sheet][cell].value


def copy_template(name, directory):
    """Copy a template to `directory`, since LibreOffice writes a lock file beside a workbook."""
    return shutil.copy(get_template_path(name), directory)


def get_address(template, name):
    """Return the address, such as "Sheet!A1", of the defined `name` in `template`."""
    return load_saved_values(template).defined_names[name].attr_text.replace("$", "")


def is_close(first, second):
    """Whether two values or texts are equal, with a relative tolerance of 1e-6 on numbers."""
    first_tokens, second_tokens = (
        _NUMBER.split("" if each is None else str(each)) for each in (first, second)
    )
    return first_tokens[::2] == second_tokens[::2] and all(
        a == b or float(a) == pytest.approx(float(b), rel=1e-6, abs=1e-9)
        for a, b in zip(first_tokens[1::2], second_tokens[1::2], strict=True)
    )
