"""Worksheet functions that fit and diagnose pasted counts and losses.

Each imports its inference when called, since scipy.optimize is slow to load.
"""

import math
from collections.abc import Callable
from typing import Annotated

import numpy as np

from riskxl.distributions import Distribution
from riskxl.errors import InputError, error_context, format_number
from riskxl.functions import cells
from riskxl.functions.catalogue import Example, worksheet_function
from riskxl.functions.cells import Cell, Rows
from riskxl.functions.kinds import (
    AmountDistribution,
    ArgumentKind,
    Level,
    NonNegative,
    Positive,
    make_choice_kind,
)
from riskxl.notation import write_distribution
lazy from riskxl.inference.count_check import CountCheck
lazy from riskxl.inference.count_fits import FAMILIES, CountSeries
lazy from riskxl.inference.fits import FitComparison
lazy from riskxl.inference.loss_fits import LossSample
lazy from riskxl.inference.severity_update import update_severity
lazy from riskxl.inference.tail_check import TailCheck

CATEGORY = "Fitting and diagnostics"
MAX_COUNT = 1e9  # Tuned.
LOSS_RANGE = (1e-30, 1e30)  # The magnitudes that the notation accepts.
MAX_TABLE_TEXT_LENGTH = 255  # Excel takes no longer text in an array that also holds numbers.
TEXT_TOO_LONG_NOTE = "Its text is too long for a table: ask for this family by name."


def _make_observations_kind(
    name: str, description: str, remedy: str, is_valid: Callable[[np.ndarray], np.ndarray]
) -> ArgumentKind:
    """Create a kind that reads a range as an array, with NaN for a blank. Text is an error."""

    def read_observation(cell: Cell) -> float:
        if isinstance(cell, str):
            raise InputError(
                f"'{cells.read_text(cell)}' is text.",
                "Make it a number, or leave it out of the range.",
            )
        return cells.read_number(cell)

    def read(rows: Rows) -> np.ndarray:
        is_plain = all(type(cell) is float and cell == cell for row in rows for cell in row)
        data = np.array(rows if is_plain else cells.read_cells(rows, read_observation), dtype=float)
        for row, column in np.argwhere(~(is_valid(data) | np.isnan(data))).tolist():
            position = cells.format_position(row, column, *data.shape)
            raise InputError(
                f"{position}: {format_number(data[row, column])} is not {description}.", remedy
            )
        return data

    return ArgumentKind(f"range of {name}", read, is_range=True)


Counts = Annotated[
    np.ndarray,
    _make_observations_kind(
        "counts",
        "a count",
        "Enter a whole number from 0 to 1,000,000,000.",
        lambda x: (x >= 0) & (x <= MAX_COUNT) & (x == x.round()),
    ),
    "The number of events in each of several equal periods. Enter 0 for none: blanks are skipped.",
]
Amounts = Annotated[
    np.ndarray,
    _make_observations_kind(
        "amounts",
        "a loss that can be fitted",
        "Enter an amount above 0, or leave the cell blank.",
        lambda x: (x >= LOSS_RANGE[0]) & (x <= LOSS_RANGE[1]),
    ),
]
Losses = Annotated[Amounts, "The loss (severity) of each event. Blanks are skipped."]
Threshold = Annotated[NonNegative, "The amount below which losses went unrecorded. Default 0."]
TailFrom = Annotated[
    Positive | None, "Where the tail starts. Default: below the largest tenth of the losses."
]

EXAMPLE_COUNTS = [[2, 1, 4, 0, 3, 2, 5, 1, 2, 3, 6, 1]]
EXAMPLE_LOSSES = [[1000, 2000, 4000, 8000, 16_000, 32_000, 64_000]]


@worksheet_function("FIT_COUNTS", CATEGORY, Example((EXAMPLE_COUNTS, "poisson", 12, "mean"), 30))
def fit_counts(
    counts: Counts,
    family: Annotated[
        str,
        make_choice_kind("best", "compare", "poisson", "negbin", "zip", "zinb"),
        "poisson, negbin, zip or zinb (their zero-inflated forms); best (the default) for the "
        "one that COUNT_CHECK names; or compare for a ranked table.",
    ] = "best",
    periods_per_year: Annotated[
        int,
        ArgumentKind("whole number", cells.make_count_reader(1, 366)),
        "12 for monthly counts or 4 for quarterly, to get the yearly frequency that FAIR_ALE "
        "takes. Default 1.",
    ] = 1,
) -> Distribution | Rows:
    """The annual frequency distribution that best fits counts, or a ranked comparison of families.

    Fits are by maximum likelihood, and periods are taken to be independent. Counts without extra
    variance or extra zeros get the simpler family that the named one then becomes. `compare`
    gives a header and four rows, in the columns of FIT_LOSSES.
    """
    observed = _drop_blanks(counts)
    with error_context("counts"):
        series = CountSeries(observed)
    chosen = (
        family
        if family in FAMILIES
        else CountCheck.from_counts(observed, np.arange(len(observed))).family
    )
    with error_context("periods_per_year"):
        fit = series.fit(chosen, periods_per_year)
    if family == "compare":
        return _build_comparison_table(
            FitComparison.from_families(FAMILIES, lambda f: series.fit(f, periods_per_year)), chosen
        )
    return fit.distribution


@worksheet_function(
    "FIT_LOSSES", CATEGORY, Example((EXAMPLE_LOSSES, "lognormal", None, None, "median"), 8000)
)
def fit_losses(
    losses: Losses,
    family: Annotated[
        str,
        make_choice_kind(
            "best", "compare", "lognormal", "gamma", "weibull", "pareto", "gpd", "splice", "mixture"
        ),
        "lognormal, gamma, weibull, pareto, gpd, splice (lognormal with a GPD tail) or mixture "
        "(two lognormals); best (the default); or compare for a ranked table.",
    ] = "best",
    threshold: Threshold = 0,
    tail_from: TailFrom = None,
) -> Distribution | Rows:
    """The severity distribution that best fits losses, or a ranked comparison of families.

    Fits are by maximum likelihood. `best` is the lognormal unless another family's BIC is lower
    by 6, which is strong evidence; then it is the family with the lowest BIC.

    With a `threshold`, the fit allows for the missing small losses, and the result, `above(…)`,
    describes the recorded ones: use it with the frequency of recorded losses. Asked for by name,
    `pareto` and `gpd` describe only the losses above `threshold` or `tail_from`, and ignore the
    rest. A `splice` gives its tail the share of the losses that lie in it, and needs ten there.
    A `mixture` is fitted by EM, and needs twenty losses.

    `compare` gives a header and six rows, lowest BIC first, with the columns Family, Verdict, BIC,
    Log-likelihood, Mean, p95, p99, Distribution and Note. The verdict is Chosen (what `best`
    gives), Close, Worse or Not fitted, for which the note has the reason.
    """
    with error_context("losses"):
        amounts = np.sort(_drop_blanks(losses))
        if family in ("pareto", "gpd"):
            return LossSample.from_tail(amounts, threshold, tail_from).fit(family).distribution
        sample = LossSample(amounts, threshold, tail_from)
        if family not in ("best", "compare"):
            return sample.fit(family).distribution
        comparison, chosen = sample.compare_families()
    return (
        comparison.fits[chosen].distribution
        if family == "best"
        else _build_comparison_table(comparison, chosen)
    )


@worksheet_function("COUNT_CHECK", CATEGORY, Example((EXAMPLE_COUNTS,), 14 / 11, (4, 2)))
def count_check(counts: Counts) -> Rows:
    """Tests counts in time order for a trend, bursts and excess zeros, and recommends a family.

    It returns twelve labelled rows. A p-value below 0.05 counts as a finding.

    | row | meaning |
    |---|---|
    | Periods, Mean, Variance, Variance over mean | Of the counts. A Poisson's ratio is about 1 |
    | Trend per period, Trend p-value | The slope in events. A trend overrides the other findings |
    | Overdispersion p-value | Of that ratio under a Poisson; exact for a short series |
    | Zeros seen, Zeros expected | Expected of a Poisson or, if overdispersed, a negative binomial |
    | Excess zeros p-value | A likelihood-ratio test of that family against its zero-inflated form |
    | Family | `poisson` if neither test finds anything, else the other family of lowest BIC |
    | Recommendation | A sentence |

    Twelve months of Poisson counts at 2.5 a month give a ratio above 1.5 about 12% of the time,
    so go by the p-value rather than the ratio.
    """
    with error_context("counts"):
        if min(counts.shape) > 1:
            raise InputError("a block has no clear time order.", "Give one column or one row.")
        check = CountCheck.from_counts(_drop_blanks(counts), np.flatnonzero(~np.isnan(counts)))
    return [
        ["Periods", float(check.periods)],
        ["Mean", check.mean],
        ["Variance", check.variance],
        ["Variance over mean", check.variance_over_mean],
        ["Trend per period", check.trend],
        ["Trend p-value", check.trend_p],
        ["Overdispersion p-value", check.dispersion_p],
        ["Zeros seen", float(check.zeros)],
        ["Zeros expected", check.zeros_expected],
        ["Excess zeros p-value", check.zeros_p],
        ["Family", check.family],
        ["Recommendation", check.recommendation],
    ]


@worksheet_function("TAIL_CHECK", CATEGORY, Example((EXAMPLE_LOSSES,), 1 / math.log(4), (7, 2)))
def tail_check(
    losses: Losses,
    threshold: Threshold = 0,
    tail_from: TailFrom = None,
    confidence: Annotated[Level, "The confidence of the intervals. Default 90%."] = 0.9,
) -> Rows:
    """How heavy the tail of losses is, Pareto or lognormal, and how well p95 and p99 are known.

    It returns 22 labelled rows.

    | row | meaning |
    |---|---|
    | Losses, Top 5% share | Above half of the total, the tail is heavy |
    | p95/p90, p99/p95 | In a heavy tail the second is much the larger |
    | Tail from, Losses in tail | The tail that the next five rows concern |
    | Tail index, its low and high | Pareto's alpha: 2 or less has no variance, 1 or less no mean |
    | Log-likelihood ratio | Above 0, a Pareto fits the tail better than all the losses' lognormal |
    | Likelihood-ratio p-value | Vuong's test. Above 0.05, the losses cannot tell the two apart |
    | p95, its low and high | For any distribution. A small sample's high end is `unbounded` |
    | p95 low and high if lognormal | If the losses are lognormal. Empty with a threshold |
    | p99 | The same five rows |
    | Recommendation | In words |
    """
    with error_context("losses"):
        check = TailCheck(
            LossSample(np.sort(_drop_blanks(losses)), threshold, tail_from), confidence
        )
    statistics: dict[str, float | str] = {
        "Losses": float(check.sample.size),
        "Top 5% share": check.top_share,
        "p95/p90": check.quantile(0.95) / check.quantile(0.9),
        "p99/p95": check.quantile(0.99) / check.quantile(0.95),
        "Tail from": check.sample.tail_start,
        "Losses in tail": float(len(check.tail)),
        "Tail index": check.tail_index,
        "Tail index low": check.tail_index_interval[0],
        "Tail index high": check.tail_index_interval[1],
        "Log-likelihood ratio": check.likelihood_ratio[0],
        "Likelihood-ratio p-value": check.likelihood_ratio[1],
    }
    for name, level in (("p95", 0.95), ("p99", 0.99)):
        statistics[name] = check.quantile(level)
        statistics[f"{name} low"], statistics[f"{name} high"] = check.compute_quantile_interval(
            level
        )
        interval = ("", "") if threshold else check.compute_lognormal_interval(level)
        statistics[f"{name} low if lognormal"], statistics[f"{name} high if lognormal"] = interval
    statistics["Recommendation"] = check.recommendation
    return [[label, "unbounded" if x == math.inf else x] for label, x in statistics.items()]


@worksheet_function(
    "LOSS_POST",
    CATEGORY,
    Example(("15k to 300k", [[480_000, 650_000]], 10, None, "mean"), 184_666.92),
)
def loss_post(
    estimate: Annotated[AmountDistribution, "The estimate of one loss, such as 15k to 300k."],
    losses: Annotated[
        Amounts | None, "The loss of each incident. Blanks are skipped; none changes nothing."
    ] = None,
    weight: Annotated[Positive, "How many incidents the estimate is worth. Default 10."] = 10,
    threshold: Threshold = 0,
) -> Distribution:
    """An estimate of a loss (severity), updated with the amounts of actual incidents.

    A lognormal stays a lognormal, and a fixed amount stays fixed. Any other family becomes a
    mixture of the estimate and the smoothed incidents, so it can exceed the estimate's maximum.
    The result covers every loss, including those below the threshold.
    """
    amounts = np.empty(0) if losses is None else _drop_blanks(losses)
    if (smallest := amounts.min(initial=math.inf)) < threshold:
        raise InputError(
            f"losses: {format_number(smallest)} is below the threshold "
            f"({format_number(threshold)}), under which nothing was recorded.",
            "Lower the threshold, or leave out the smaller losses.",
        )
    return update_severity(estimate, amounts, weight, threshold)[0]


def _drop_blanks(data: np.ndarray) -> np.ndarray:
    return data[~np.isnan(data)]


def _build_comparison_table(comparison: FitComparison, chosen: str) -> Rows:
    rows: Rows = [
        ["Family", "Verdict", "BIC", "Log-likelihood", "Mean", "p95", "p99", "Distribution", "Note"]
    ]
    for family, fit in comparison.fits.items():
        dist = fit.distribution
        is_close = not comparison.fits[chosen].is_clearly_better_than(fit)
        verdict = "Chosen" if family == chosen else "Close" if is_close else "Worse"
        mean = "infinite" if dist.mean == math.inf else float(dist.mean)
        percentiles = float(dist.quantile(0.95)), float(dist.quantile(0.99))
        statistics = fit.bic, fit.log_likelihood, mean, *percentiles
        text = write_distribution(dist)
        text_cells = (text, "") if len(text) <= MAX_TABLE_TEXT_LENGTH else ("", TEXT_TOO_LONG_NOTE)
        rows.append([family, verdict, *statistics, *text_cells])
    for family, reason in comparison.failures.items():
        rows.append([family, "Not fitted", *[""] * 6, reason[0].upper() + reason[1:]])
    return rows
