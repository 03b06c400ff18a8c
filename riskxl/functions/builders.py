"""Worksheet functions that build a distribution from cells."""

from itertools import dropwhile
from typing import Annotated

from riskxl.distributions import (
    Between,
    Capped,
    CountTable,
    Distribution,
    Floored,
    Mixture,
    Pert,
    ProbabilityQuantiles,
    Product,
    Quantiles,
    Splice,
    Sum,
)
from riskxl.distributions.domains import MAX_MAGNITUDE
from riskxl.errors import InputError, error_context
from riskxl.functions import cells
from riskxl.functions.catalogue import Example, worksheet_function
from riskxl.functions.kinds import (
    AnyDistribution,
    Distributions,
    Factor,
    Flag,
    NonNegative,
    Number,
    Probabilities,
    make_choice_kind,
    make_range_kind,
    zip_ranges,
)
from riskxl.notation import FAMILIES, parse_distribution, write_distribution

CATEGORY = "Building distributions"
FAMILY = make_choice_kind(*(name for name in FAMILIES if name != "fair"))


@worksheet_function("DIST_PERT", CATEGORY, Example((0, 10, 100, 1, "p95"), 80.6653))
def dist_pert(
    min: Annotated[Number, "The least possible value."],
    mode: Annotated[Number, "The most likely value."],
    max: Annotated[Number, "The greatest possible value."],
    gamma: Annotated[
        NonNegative, "Confidence in the most likely value. Default 4; 0 gives a uniform."
    ] = 4,
) -> Distribution:
    """The PERT distribution from a minimum, a most likely value and a maximum."""
    return Pert(min, mode, max, gamma)


@worksheet_function("DIST_OF", CATEGORY, Example(("negbin", [[2.5, 3]], "p95"), 7))
def dist_of(
    family: Annotated[
        str,
        FAMILY,
        "A family's name, such as lognormal or poisson.",
    ],
    parameters: Annotated[
        Distributions, "Its parameters in order. Blanks at the end of the range are ignored."
    ],
) -> Distribution:
    """A distribution of any family, from its name and a range of its parameters.

    The families and the order of their parameters are those of the [notation](notation.md).
    """
    argument_texts = []
    for parameter in dropwhile(lambda parameter: parameter is None, reversed(parameters)):
        if parameter is None:
            raise InputError("parameters: a blank comes before a parameter.", "Remove the blank.")
        argument_texts.append(write_distribution(parameter))
    with error_context("parameters"):
        return parse_distribution(f"{family}({', '.join(reversed(argument_texts))})")


@worksheet_function(
    "DIST_MIX",
    CATEGORY,
    Example(([[0.9, 0.1]], [["lognormal(9, 0.8)", "lognormal(14, 1)"]], "p95"), 1_202_604),
)
def dist_mix(
    weights: Annotated[Probabilities, "The probability of each part. They add up to 100%."],
    parts: Annotated[Distributions, "The parts: numbers or distributions, one for each weight."],
) -> Distribution:
    """A mixture: each outcome comes from one of the parts, such as routine or catastrophic."""
    probabilities, components = zip(*zip_ranges("weights", weights, "parts", parts), strict=True)
    with error_context("weights"):
        return Mixture(probabilities, components)


@worksheet_function(
    "DIST_SPLICE", CATEGORY, Example(("uniform(0, 100)", 90, "pareto(2, 90)", "p97.5"), 180)
)
def dist_splice(
    body: Annotated[AnyDistribution, "The distribution up to the threshold."],
    threshold: Annotated[Number, "Where the tail takes over."],
    tail: Annotated[AnyDistribution, "The shape beyond it, such as a pareto or a gpd."],
) -> Distribution:
    """A distribution with another tail beyond a threshold.

    The probability of exceeding the threshold stays the body's; the tail says by how much.
    """
    return Splice(body, threshold, tail)


@worksheet_function(
    "DIST_SUM", CATEGORY, Example(([["pert(10, 20, 60)", 5, "uniform(0, 10)"]], "mean"), 35)
)
def dist_sum(
    parts: Annotated[Distributions, "One range of numbers or distributions. Blanks are skipped."],
) -> Distribution:
    """The sum of independent amounts, such as the six forms of loss, or several annual losses."""
    filled = tuple(part for part in parts if part is not None)
    return Sum(filled) if len(filled) > 1 else filled[0]


@worksheet_function(
    "DIST_PRODUCT", CATEGORY, Example(("pert(10, 20, 60)", "beta(2, 8)", "mean"), 5)
)
def dist_product(
    first: Annotated[Factor, "A number or a distribution, such as contacts a year."],
    second: Annotated[Factor, "Another, such as the probability of action."],
) -> Distribution:
    """The product of two independent factors, such as a click rate and a breach rate.

    A range of percentages, such as `2% to 10%`, is read as a beta. Nest calls for more factors.
    Frequency times loss is not an annual loss: use FAIR_LOSS.
    """
    return Product((first, second))


@worksheet_function("DIST_CAP", CATEGORY, Example(("lognormal(12, 2)", 5e6, "mean"), 682_256.62))
def dist_cap(
    dist: Annotated[Factor, "A number or a distribution, such as a loss."],
    cap: Annotated[NonNegative, "The most that it can be, such as a limit of liability."],
) -> Distribution:
    """A distribution with a cap: any larger outcome becomes the cap. In text, min(dist, cap)."""
    return Capped(dist, cap)


@worksheet_function("DIST_FLOOR", CATEGORY, Example(("uniform(0, 100)", 50, "mean"), 62.5))
def dist_floor(
    dist: Annotated[Factor, "A number or a distribution, such as a loss."],
    floor: Annotated[Number, "The least that it can be, such as a minimum fee."],
) -> Distribution:
    """A distribution with a floor: any smaller outcome becomes it. In text, max(dist, floor)."""
    return Floored(dist, floor)


@worksheet_function(
    "DIST_TRUNCATE", CATEGORY, Example(("lognormal(12, 2)", 0, 5e6, "mean"), 486_342.89)
)
def dist_truncate(
    dist: Annotated[Factor, "A distribution."],
    low: Annotated[Number, "The lower bound, which is included. Default: none."] = -MAX_MAGNITUDE,
    high: Annotated[Number, "The upper bound, which is included. Default: none."] = MAX_MAGNITUDE,
) -> Distribution:
    """A distribution, given that it lies between two bounds.

    Outcomes outside the bounds are left out. To move them to a bound, use DIST_CAP or DIST_FLOOR.
    """
    return Between(dist, low, high)


@worksheet_function(
    "DIST_QUANTILES",
    CATEGORY,
    Example(([[0.05, 0.5, 0.95]], [[10_000, 200_000, 300_000]], None, "median"), 200_000),
)
def dist_quantiles(
    probabilities: Annotated[Probabilities, "Two or more levels, such as 5%, 50% and 95%."],
    values: Annotated[
        list[float | None],
        make_range_kind("numbers", cells.read_positive),
        "The value at each level. A higher level needs a higher value.",
    ],
    is_probability: Annotated[
        Flag, "TRUE if the values are probabilities, to stay within 0 to 1. Default FALSE."
    ] = False,
) -> Distribution:
    """A smooth distribution through every stated percentile."""
    pairs = zip_ranges("probabilities", probabilities, "values", values)
    with error_context("values"):
        return (ProbabilityQuantiles if is_probability else Quantiles)(*zip(*pairs, strict=True))


@worksheet_function("DIST_COUNT_TABLE", CATEGORY, Example(([[0.5, 0.3, 0.2]], "mean"), 0.7))
def dist_count_table(
    probabilities: Annotated[
        Probabilities, "The probabilities of 0, 1, 2, ... events. They add up to 100%."
    ],
) -> Distribution:
    """A frequency from the probability of each number of events. A blank counts as 0%."""
    table = dropwhile(lambda probability: probability is None, reversed(probabilities))
    with error_context("probabilities"):
        return CountTable(tuple(probability or 0.0 for probability in table)[::-1])
