"""Worksheet functions that give the statistics, chart points and samples of a distribution."""

from typing import Annotated

from riskxl.functions import cells
from riskxl.functions.catalogue import MAX_RESULTS, Example, solve_statistic, worksheet_function
from riskxl.functions.cells import Rows
from riskxl.functions.chart_points import CHARTS, compute_chart_points
from riskxl.functions.kinds import (
    AnyDistribution,
    ArgumentKind,
    Count,
    Number,
    Stat,
    make_choice_kind,
)
from riskxl.losses.simulation.sampling import iter_sample_blocks
from riskxl.notation import write_distribution
from riskxl.numerics.batching import Task

CATEGORY = "Statistics and charts"

Dist = Annotated[AnyDistribution, "A distribution, typed or from another function."]


@worksheet_function("DIST_STAT", CATEGORY, Example(("beta(77, 1530)", "mode"), 0.0473520))
def dist_stat(
    dist: Dist,
    stat: Annotated[
        Stat,
        "mean, sd, median, mode, a percentile or VaR (p95), TVaR (tvar99) or a parameter's name. "
        "A range of these gives an array.",
    ],
) -> Task[float]:
    """A statistic of a distribution: its mean, a percentile (VaR), TVaR or a parameter."""
    return solve_statistic(dist, stat)


@worksheet_function("DIST_EXCEED", CATEGORY, Example(("pareto(2, 100)", 1000), 0.01))
def dist_exceed(
    dist: Dist, amounts: Annotated[Number, "An amount, or a range of them for an array."]
) -> float:
    """The exceedance probability: the probability of a value above an amount."""
    return float(dist.sf(amounts))


@worksheet_function(
    "DIST_TABLE", CATEGORY, Example(("uniform(0, 100)", "exceedance", 5, 0, 100), 0.75, (2, 2))
)
def dist_table(
    dist: Dist,
    chart: Annotated[
        str,
        make_choice_kind(*CHARTS),
        "exceedance (the default), cumulative, density or histogram.",
    ] = "exceedance",
    points: Annotated[
        int,
        ArgumentKind("whole number", cells.make_count_reader(2, 10_000)),
        "The number of rows, from 2 to 10,000. Default 50.",
    ] = 50,
    low: Annotated[Number | None, "The first value. Default: near the 0.1th percentile."] = None,
    high: Annotated[Number | None, "The last value. Default: near the 99.9th percentile."] = None,
    spacing: Annotated[
        str,
        make_choice_kind("linear", "log"),
        "linear (the default) for equal steps, log for equal ratios.",
    ] = "linear",
) -> Rows:
    """Points for a loss exceedance curve or other chart: values, and their probability or density.

    The table always has `points` rows and two columns, with no header.

    | chart | second column |
    |---|---|
    | `exceedance` | The probability of more than the value |
    | `cumulative` | The probability of the value or less |
    | `density` | The density; of a count, the probability of exactly the value |
    | `histogram` | The probability of more than the previous value and at most this one. As with FREQUENCY, the first row holds everything up to its value |

    Counts go in whole steps, so their last value may pass `high`. The default ends leave years
    without a loss aside, so a rare risk still gets a curve.
    """  # noqa: E501
    return compute_chart_points(dist, chart, points, low, high, spacing == "log").tolist()


@worksheet_function("DIST_SAMPLE", CATEGORY, Example(("binomial(4, 1)", 3), 4, (3, 1)))
def dist_sample(
    dist: Dist,
    n: Annotated[
        int,
        ArgumentKind("whole number", cells.make_count_reader(1, MAX_RESULTS)),
        "The number of draws, up to 1,048,576.",
    ],
    seed: Annotated[Count, "A whole number. The same seed gives the same draws. Default 0."] = 0,
) -> Rows:
    """A column of Monte Carlo draws, the same at every recalculation.

    An annual loss is simulated event by event. Different distributions get independent draws;
    for two independent columns from one distribution, use two seeds.
    """
    rows: Rows = []
    for block in iter_sample_blocks(dist, n, seed, key=write_distribution(dist)):
        rows += block[:, None].tolist()
    return rows
