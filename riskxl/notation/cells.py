"""The rules for a single cell that worksheet functions and the register reader share."""

import re
from datetime import date, time, timedelta
from decimal import Decimal
from math import isfinite
from numbers import Real

from riskxl.errors import InputError, format_number

# Excel's error values in any language (#N/A, #NV, #WERT!), and LibreOffice's (Err:502).
ERROR_VALUE = re.compile(r"#(N/A|NV|GETTING_DATA|[^\W\d][\w/]*[!?])|Err:\d{3}")


def read_numeric_cell(cell: object) -> float:
    """Convert a cell that is not text to a finite float.

    Raises
    ------
    InputError
        If `cell` is a boolean, a date, a time, infinite or NaN.
    """
    if isinstance(cell, bool):
        raise InputError(f"{str(cell).upper()} is not a number.", "Type a number.")
    if isinstance(cell, date | time | timedelta):
        raise InputError(
            f"{str(cell).removesuffix(' 00:00:00')} is a date or a time, not a number.",
            'Spreadsheets turn 1/10 and 1-5 into dates: clear the format, and type "1 in 10" or '
            '"1 to 5".',
        )
    if not isinstance(cell, float | Real | Decimal) or not isfinite(cell):
        raise InputError(f"{cell} is not a number.", "Type a number.")
    return float(cell)


def require_non_negative(number: float) -> float:
    """Return `number`, or raise InputError if it is negative."""
    if number < 0:
        raise InputError(f"{format_number(number)} is negative.", "Enter 0 or more.")
    return number
