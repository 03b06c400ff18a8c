"""The kinds of argument. A parameter is declared as `name: Annotated[Kind, "Its help."]`."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Annotated, Any

from riskxl.distributions import Distribution, Statistic
from riskxl.errors import InputError
from riskxl.functions import cells
from riskxl.functions.cells import Cell, Rows


@dataclass(frozen=True)
class ArgumentKind:
    """How an argument is converted.

    Attributes
    ----------
    name : str
        The description in the function reference.
    read : callable
        Converts one non-blank cell. A range is broadcast, giving an array of results.
    is_range : bool
        If true, `read` receives all the rows in one call instead.
    """

    name: str
    read: Callable[[Any], Any]
    is_range: bool = False


def make_range_kind(name: str, read: Callable[[Cell], Any]) -> ArgumentKind:
    """Create a kind that flattens a range in row-major order, with None for a blank."""
    return ArgumentKind(
        f"range of {name}",
        lambda rows: [value for row in cells.read_cells(rows, read) for value in row],
        is_range=True,
    )


def make_choice_kind(*choices: str) -> ArgumentKind:
    return ArgumentKind("word", cells.make_choice_reader(*choices))


def zip_ranges[First, Second](
    first_name: str, first: list[First | None], second_name: str, second: list[Second | None]
) -> list[tuple[First, Second]]:
    """Pair the cells of two ranges, skipping positions at which both are blank."""
    if len(first) != len(second):
        raise InputError(
            f"{first_name} and {second_name} differ in size ({len(first):,} and {len(second):,} "
            "cells).",
            "Give ranges of the same size.",
        )
    for position, (one, other) in enumerate(zip(first, second, strict=True), 1):
        if (one is None) != (other is None):
            blank, filled = (first_name, second_name) if one is None else (second_name, first_name)
            raise InputError(
                f"{blank}: cell {position} of the range is blank, but that of {filled} is not.",
                "Fill in both or neither.",
            )
    return [(a, b) for a, b in zip(first, second, strict=True) if a is not None and b is not None]


Number = Annotated[float, ArgumentKind("number", cells.read_number)]
NonNegative = Annotated[float, ArgumentKind("number", cells.read_non_negative)]
Positive = Annotated[float, ArgumentKind("number", cells.read_positive)]
Count = Annotated[int, ArgumentKind("whole number", cells.read_count)]
Probability = Annotated[float, ArgumentKind("probability", cells.read_probability)]
Level = Annotated[float, ArgumentKind("probability", cells.read_level)]
Flag = Annotated[bool, ArgumentKind("TRUE or FALSE", cells.read_flag)]
Stat = Annotated[Statistic, ArgumentKind("statistic", cells.read_statistic)]
AnyDistribution = Annotated[Distribution, ArgumentKind("distribution", cells.read_distribution)]
AmountDistribution = Annotated[
    Distribution, ArgumentKind("distribution", cells.read_amount_distribution)
]
ProbabilityDistribution = Annotated[
    Distribution, ArgumentKind("probability distribution", cells.read_probability_distribution)
]
Factor = Annotated[Distribution, ArgumentKind("distribution", cells.read_factor)]

Counts = Annotated[list[int | None], make_range_kind("counts", cells.read_count)]
Probabilities = Annotated[
    list[float | None], make_range_kind("probabilities", cells.read_probability)
]
Labels = Annotated[list[str | None], make_range_kind("names", cells.read_text)]
Distributions = Annotated[
    list[Distribution | None], make_range_kind("distributions", cells.read_distribution)
]
Table = Annotated[Rows, ArgumentKind("range", lambda rows: rows, is_range=True)]
