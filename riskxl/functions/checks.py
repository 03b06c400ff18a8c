"""Worksheet functions that parse and validate a typed input."""

from typing import Annotated, Any

from riskxl.distributions import Distribution
from riskxl.errors import InputError, error_context
from riskxl.functions import cells
from riskxl.functions.catalogue import Example, worksheet_function
from riskxl.functions.kinds import ArgumentKind, make_choice_kind

CATEGORY = "Estimates"

_ESTIMATE_READERS = {
    "amount": cells.read_amount_distribution,
    "chance": cells.read_probability_distribution,
}
_INPUT_READERS = _ESTIMATE_READERS | {"count": cells.read_count, "positive": cells.read_positive}

RawCell = Annotated[Any, ArgumentKind("anything", lambda cell: cell), "What was typed."]


@worksheet_function("DIST_READ", CATEGORY, Example(("20% to 80%", "chance", "mean"), 0.5))
def dist_read(
    estimate: RawCell,
    kind: Annotated[
        str,
        make_choice_kind(*_ESTIMATE_READERS),
        "amount (the default; also for a rate) or chance (a probability).",
    ] = "amount",
) -> Distribution:
    """The distribution that an estimate such as 50k to 2M stands for.

    A range is a lognormal for an amount and a beta for a probability. Use this to pass a range of
    probabilities to a function that takes any distribution, such as DIST_PRODUCT.
    """
    with error_context("estimate"):
        return _ESTIMATE_READERS[kind](estimate)


@worksheet_function(
    "INPUT_CHECK", CATEGORY, Example((-1, "count"), "-1 is negative. Enter 0 or more.")
)
def input_check(
    value: RawCell,
    kind: Annotated[
        str,
        make_choice_kind(*_INPUT_READERS),
        "What it should be: an estimate of an amount (the default; also for a rate) or of a "
        "probability (chance), or a single count or positive number.",
    ] = "amount",
) -> str:
    """The error message for an input, to show beside it. Empty if the input is valid."""
    try:
        _INPUT_READERS[kind](value)
    except InputError as error:
        return str(error)
    return ""
