"""Readers that convert the cells of an argument to typed values."""

import re
from collections.abc import Callable
from typing import Any

from riskxl.distributions import Distribution, Statistic
from riskxl.distributions.validation import require_amount
from riskxl.errors import InputError, error_context, format_number
from riskxl.notation import parse_distribution, parse_number
from riskxl.notation.cells import ERROR_VALUE, read_numeric_cell, require_non_negative
from riskxl.notation.numbers import split_range

Cell = Any
Rows = list[list[Cell]]


def as_rows(given: Any) -> Rows:
    """Convert a cell, a flat list (one row), a list of rows or an array to a list of rows."""
    if hasattr(given, "tolist"):
        given = given.tolist()
    if not isinstance(given, list | tuple):
        return [[given]]
    if not is_nested(given):
        return [list(given) or [None]]
    if not all(isinstance(row, list | tuple) and 0 < len(row) == len(given[0]) for row in given):
        raise InputError(
            "the rows of this range differ in length or are empty.", "Give a rectangle."
        )
    return list(given)


def is_nested(given: Any) -> bool:
    return isinstance(given, list | tuple) and any(isinstance(row, list | tuple) for row in given)


def is_blank(cell: Cell) -> bool:
    return cell is None or (isinstance(cell, str) and not cell.strip())


def read_cells[Value](rows: Rows, read: Callable[[Cell], Value]) -> list[list[Value | None]]:
    """Apply `read` to each cell, mapping blanks to None. An error names the cell's position."""
    values: list[list[Value | None]] = []
    try:
        for row in rows:
            values.append([])
            for cell in row:
                values[-1].append(None if is_blank(cell) else read(cell))
    except InputError:
        if len(rows) == len(rows[0]) == 1:
            raise
        with error_context(
            format_position(len(values) - 1, len(values[-1]), len(rows), len(rows[0]))
        ):
            raise
    return values


def format_position(row: int, column: int, height: int, width: int) -> str:
    """Describe the position (`row`, `column`), counted from 0, in a range of the given shape."""
    parts = [f"row {row + 1}"] * (height > 1) + [f"column {column + 1}"] * (width > 1)
    return f"{', '.join(parts) or 'the one cell'} of the range"


def read_text(cell: Cell) -> str:
    """Convert `cell` to text. An error value raises InputError."""
    content = f"{cell:.15g}" if isinstance(cell, float) else str(cell).strip()
    if ERROR_VALUE.fullmatch(content):
        raise InputError(f"{content} is an error value.", "Correct the cell that it comes from.")
    return content


def read_number(cell: Cell, may_be_grouped: bool = True) -> float:
    if isinstance(cell, str):
        return parse_number(read_text(cell), may_be_grouped=may_be_grouped)
    return read_numeric_cell(cell)


def read_non_negative(cell: Cell) -> float:
    return require_non_negative(read_number(cell))


def read_positive(cell: Cell) -> float:
    if (value := read_number(cell)) <= 0:
        raise InputError(f"{format_number(value)} is not above 0.", "Enter a positive number.")
    return value


def read_count(cell: Cell) -> int:
    if not (value := read_non_negative(cell)).is_integer():
        raise InputError(
            f"{format_number(value)} is not a whole number.", "Enter a count, such as 3."
        )
    return int(value)


def make_count_reader(minimum: int, maximum: int) -> Callable[[Cell], int]:
    """Create a reader of integers from `minimum` to `maximum`, inclusive."""

    def read(cell: Cell) -> int:
        if not minimum <= (value := read_count(cell)) <= maximum:
            raise InputError(f"{value:,} is out of range.", f"Enter {minimum:,} to {maximum:,}.")
        return value

    return read


def read_probability(cell: Cell) -> float:
    value = read_number(cell, may_be_grouped=False)
    if 1 < value <= 100:
        raise InputError(
            f"{format_number(value)} is not a probability between 0 and 1.",
            f"For {format_number(value)} in 100, enter {format_number(value)}% or "
            f"{format_number(value / 100)}.",
        )
    if not 0 <= value <= 1:
        raise InputError(
            f"{format_number(value)} is not a probability.", "Enter 0 to 1, or 0% to 100%."
        )
    return value


def read_level(cell: Cell) -> float:
    """Read a confidence level or a quantile level, strictly between 0 and 1."""
    if (value := read_probability(cell)) in (0, 1):
        raise InputError(
            f"{format_number(value)} is a certainty.", "Enter a level such as 5% or 95%."
        )
    return value


def read_flag(cell: Cell) -> bool:
    # LibreOffice passes TRUE as 1.
    flags = {"true": True, "yes": True, "1": True, "false": False, "no": False, "0": False}
    if (flag := flags.get(read_text(cell).lower())) is None:
        raise InputError(f"'{read_text(cell)}' is neither TRUE nor FALSE.", "Enter one of the two.")
    return flag


def make_choice_reader(*choices: str) -> Callable[[Cell], str]:
    """Create a reader of one of `choices`, ignoring case and the type of choice separator."""

    def read(cell: Cell) -> str:
        choice = re.sub(r"[\s-]+", "_", read_text(cell).lower())
        if choice not in choices:
            raise InputError(
                f"'{read_text(cell)}' is not a choice.", f"Enter one of: {', '.join(choices)}."
            )
        return choice

    return read


def read_statistic(cell: Cell) -> Statistic:
    return Statistic.parse(read_text(cell))


def read_distribution(cell: Cell, is_probability: bool = False) -> Distribution:
    value = read_text(cell) if isinstance(cell, str) else read_number(cell)
    return parse_distribution(value, is_probability=is_probability, may_be_grouped=True)


def read_amount_distribution(cell: Cell) -> Distribution:
    return require_amount(read_distribution(cell))


def read_probability_distribution(cell: Cell) -> Distribution:
    return read_distribution(
        cell if isinstance(cell, str) else read_probability(cell), is_probability=True
    )


def read_factor(cell: Cell) -> Distribution:
    """Read a distribution. A range of percentages below 100% is parsed as a beta."""
    bounds = split_range(cell) if isinstance(cell, str) and "%" in cell else None
    return read_distribution(cell, is_probability=bounds is not None and read_number(bounds[1]) < 1)
