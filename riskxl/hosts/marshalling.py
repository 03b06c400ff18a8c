"""Converts results and exceptions to cell values, identically for every host."""

import math
from typing import Any, NamedTuple

from riskxl.errors import AccuracyError, InputError
from riskxl.functions import CATALOGUE
from riskxl.functions.messages import format_sheet_error

MAX_TEXT_LENGTH = 32_767  # Excel's limit on the characters in a cell.
NO_RESULT = "riskxl's Python did not answer. Run `riskxl addin doctor` in a terminal."
INFINITE = (
    "The result is infinite, which a cell cannot hold. A tail this heavy has no finite mean or "
    'spread: ask for a percentile, such as "p99".'
)
UNKNOWN = (
    "riskxl has not raised this error since the workbook was opened. If the formula calls riskxl, "
    "press {keys} to calculate it again; if not, ask about the cells that it uses."
)


class Help(NamedTuple):
    """The Function Wizard's text: a summary, then each argument's name and description."""

    help: str
    arguments: list[tuple[str, str]]


WHY = "RISKXL_WHY"
HELP = {
    name: Help(function.help, [(argument.name, argument.help) for argument in function.arguments])
    for name, function in CATALOGUE.items()
} | {
    WHY: Help(
        "Why a riskxl formula shows an error: the argument, its value and the remedy. Empty while "
        "the cell has no error.",
        [("cell", "The cell that shows the error.")],
    )
}


def marshal_rows(result: Any) -> list[list[Any]]:
    """Convert `result` to rows of cell values. None marks a cell that must show #NUM!."""
    if not isinstance(result, list):
        if _marshal_value(result) is None:
            raise AccuracyError(INFINITE)
        return [[result]]
    rows = result if isinstance(result[0], list) else [result]
    return [list(map(_marshal_value, row)) for row in rows]


def _marshal_value(value: Any) -> Any:
    if not isinstance(value, str):
        return float(value) if math.isfinite(value) else None
    if len(value) > MAX_TEXT_LENGTH:
        raise InputError(
            f"The result is {len(value):,} characters long, and a cell holds {MAX_TEXT_LENGTH:,}.",
            "Build the distribution from fewer components.",
        )
    return value


class Failure(NamedTuple):
    """The error value that a cell shows, and its explanation."""

    error: str
    reason: str

    @classmethod
    def from_exception(cls, error: Exception) -> Failure:
        if not isinstance(error, InputError):
            return cls(
                "#VALUE!", f"This is an internal error in riskxl, not in the input: {error!r}"
            )
        code = "#NUM!" if isinstance(error, AccuracyError) else "#VALUE!"
        return cls(code, format_sheet_error(error)[:MAX_TEXT_LENGTH])
