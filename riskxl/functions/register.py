"""Worksheet functions that assess a whole register in one call, as `riskxl run` does."""

from collections.abc import Sequence
from itertools import zip_longest
from math import fsum
from typing import Annotated

from riskxl.errors import InputError, error_context
from riskxl.functions import cells
from riskxl.functions.catalogue import Example, worksheet_function
from riskxl.functions.cells import Cell, Rows
from riskxl.functions.kinds import ArgumentKind, Table
from riskxl.functions.messages import format_diagnostic, format_sheet_error
from riskxl.functions.register_arguments import (
    CATEGORY,
    EXAMPLE_TOLERANCE,
    Controls,
    Evidence,
    Incidents,
    Insurance,
    Risks,
    Scales,
    Settings,
    Statistics,
    Text,
    Tolerance,
    Years,
    build_example_arguments,
    build_table,
    get_measure_label,
)
from riskxl.functions.register_evaluation import (
    INCOMPLETE,
    Evaluation,
    evaluate_ranges,
)
from riskxl.losses.measures import MEAN, MEASURES, P99, Measure
lazy from riskxl.register.tolerance import sample_tolerance_line

HEADER = ("Result for", "Rank", *(measure.long_label for measure in MEASURES))

_EXAMPLE = [["ID", "Frequency", "Loss"], ["A", 3.1, "100k to 1M"], ["B", 0.1, 1_000_000]]


@worksheet_function("REGISTER_ASSESS", CATEGORY, Example((_EXAMPLE,), 1_352_404, (4, 3)))
def register_assess(
    risks: Risks,
    evidence: Evidence = None,
    controls: Controls = None,
    scales: Scales = None,
    settings: Settings = None,
    incidents: Incidents = None,
    years: Years = 1,
) -> Rows:
    """Every risk's expected loss and bad years, and the portfolio's, as `riskxl run` gives them.

    Put it beside the first row of `risks`. It returns a header, then a row for each further row of
    the range, then one for the portfolio. The columns are the risk's ID, its rank by expected
    loss, mean, p50, p95, p99 and tvar99, after the controls in place and the evidence. A row that
    holds no open risk stays empty. The tables are those of [the register](register.md).
    """
    evaluation = evaluate_ranges(risks, evidence, controls, scales, settings, incidents)
    assessment = evaluation.get_analysis(years).assessment
    header = [*HEADER[:2], *(get_measure_label(measure, years) for measure in MEASURES)]
    rows: Rows = [header, *([""] * len(HEADER) for _ in risks[1:])]
    for rank, each in enumerate(assessment.ranked, 1):
        rows[each.risk.row - 1] = [each.risk.id, float(rank), *map(float, each.measures.to_tuple())]
    return [*rows, ["Portfolio", "", *map(float, assessment.portfolio.to_tuple())]]


@worksheet_function(
    "REGISTER_CURVE",
    CATEGORY,
    Example((_EXAMPLE, None, None, None, None, [0, 1e6]), 0.959238, (1, 1)),
)
def register_curve(
    risks: Risks,
    evidence: Evidence = None,
    controls: Controls = None,
    scales: Scales = None,
    settings: Settings = None,
    amounts: Annotated[
        Table | None, "Losses at which to read the curve, such as the Loss column of Tolerance."
    ] = None,
    incidents: Incidents = None,
    years: Years = 1,
) -> Rows:
    """The portfolio's loss exceedance curve: the chance of a year worse than each loss.

    Without `amounts` it returns a header and 60 rows of loss and chance, for a chart. With them it
    returns the chances alone, in the same shape; a blank stays blank, and the header Loss gets a
    header.
    """
    evaluation = evaluate_ranges(risks, evidence, controls, scales, settings, incidents)
    assessment = evaluation.get_analysis(years).assessment
    heading = "Chance of a worse year" if years == 1 else f"Chance of worse in {years} years"
    if amounts is None:
        return [["Loss", heading], *map(list, assessment.compute_exceedance_curve())]

    def compute_exceedance(cell: Cell) -> float | str:
        is_header = cells.read_text(cell).casefold() == "loss"
        return (
            heading
            if is_header
            else float(assessment.compute_exceedance(cells.read_non_negative(cell)))
        )

    with error_context("amounts"):
        probabilities = cells.read_cells(amounts, compute_exceedance)
    return [["" if value is None else value for value in row] for row in probabilities]


@worksheet_function("REGISTER_SUMMARY", CATEGORY, Example(build_example_arguments(), 7000, (7, 2)))
def register_summary(
    risks: Risks,
    evidence: Evidence = None,
    controls: Controls = None,
    scales: Scales = None,
    settings: Settings = None,
    incidents: Incidents = None,
    insurance: Insurance = None,
    tolerance: Tolerance = None,
) -> Rows:
    """The portfolio in twelve labelled rows: errors, warnings, the verdict and the totals.

    After the header, the rows are the first error, the warnings, the verdict on tolerance, the
    currency, the number of risks with results, mean, p50, p95, p99, tvar99 and the number of
    errors. If any row of any table has an error, the totals are empty and the verdict says that
    the total is incomplete.
    """
    ranges = risks, evidence, controls, scales, settings, incidents, insurance, tolerance
    return evaluate_ranges(*ranges).get_table(_build_summary)


def _build_summary(evaluation: Evaluation) -> Rows:
    analysis, error_count = evaluation.partial, len(evaluation.errors)
    totals: Sequence[float] = ()
    verdict = f"{INCOMPLETE} Correct {error_count:,} error{'s' * (error_count > 1)} to see it."
    if not error_count:
        totals = analysis.assessment.portfolio.to_tuple()
        try:
            verdict = analysis.describe_verdict()
        except InputError as error:
            verdict = f"No verdict. {format_sheet_error(error)}"
    rows = [
        ("Error", evaluation.describe_errors()),
        ("Warnings", "\n".join(map(format_diagnostic, evaluation.warnings))),
        ("Verdict", verdict),
        ("Currency", analysis.currency),
        ("Risks with results" if error_count else "Open risks", len(analysis.register.risks)),
        *zip_longest((measure.long_label for measure in MEASURES), totals),
        ("Errors", error_count),
    ]
    return build_table(("Item", "Value"), rows)


@worksheet_function("REGISTER_RANKING", CATEGORY, Example(build_example_arguments(), 5 / 7, (2, 5)))
def register_ranking(
    risks: Risks,
    evidence: Evidence = None,
    controls: Controls = None,
    scales: Scales = None,
    settings: Settings = None,
    incidents: Incidents = None,
    insurance: Insurance = None,
    tolerance: Tolerance = None,
    years: Years = 1,
    stat: Statistics = None,
) -> Rows:
    """The risks in descending order of expected loss.

    The columns are ID, name, mean, p99, share of the total's mean, and each statistic in `stat`.
    If the register has errors, it lists the risks that they cannot affect, with no share.
    """
    ranges = risks, evidence, controls, scales, settings, incidents, insurance, tolerance
    return evaluate_ranges(*ranges).get_table(
        _build_ranking, years, tuple(filter(None, stat or ()))
    )


def _build_ranking(evaluation: Evaluation, years: int, further: Sequence[Measure]) -> Rows:
    mean, p99, *labels = (get_measure_label(each, years) for each in (MEAN, P99, *further))
    ranked = []
    if evaluation.has_results:
        ranked = evaluation.get_analysis(years, allow_partial=True).assessment.ranked
    total = 0.0 if evaluation.errors else fsum(each.mean for each in ranked)
    rows = (
        [
            *(each.id, each.name, each.mean, each.p99, each.mean / total if total else None),
            *(each.result.evaluate(measure).value for measure in further),
        ]
        for each in ranked
    )
    return build_table(("ID", "Risk", mean, p99, "Share", *labels), rows)


@worksheet_function("REGISTER_STAT", CATEGORY, Example(build_example_arguments("mean", 3), 21_000))
def register_stat(
    risks: Risks,
    evidence: Evidence = None,
    controls: Controls = None,
    scales: Scales = None,
    settings: Settings = None,
    incidents: Incidents = None,
    insurance: Insurance = None,
    tolerance: Tolerance = None,
    stat: Annotated[
        Measure,
        ArgumentKind("statistic", lambda cell: Measure.parse(cells.read_text(cell))),
        "mean (the default), sd, median, a percentile such as p80, or a tail mean such as tvar95.",
    ] = MEAN,
    years: Years = 1,
    risk_id: Annotated[str | None, Text, "The ID of one risk. Blank for the portfolio."] = None,
) -> float:
    """Any statistic of the portfolio's loss, or of one risk's, over any horizon.

    A risk keeps its result while an error that cannot affect it leaves the total incomplete.
    """
    ranges = risks, evidence, controls, scales, settings, incidents, insurance, tolerance
    evaluation = evaluate_ranges(*ranges)
    if risk_id is None:
        result = evaluation.get_analysis(years).assessment.total
    else:
        key = risk_id.casefold()
        if cause := evaluation.causes.get(key):
            raise InputError(f"risk_id: {risk_id} has no result. {format_diagnostic(cause)}")
        analysis = evaluation.get_analysis(years, allow_partial=evaluation.has_results)
        found = [each for each in analysis.assessment.risks if each.id.casefold() == key]
        if not found:
            raise InputError(
                f'risk_id: no open risk has the ID "{risk_id}".', "Give one that does."
            )
        result = found[0].result
    if error := result.find_measure_error(stat):
        raise error.with_traceback(None)
    return result.evaluate(stat).value


@worksheet_function(
    "REGISTER_CHART",
    CATEGORY,
    Example(build_example_arguments(tolerance=EXAMPLE_TOLERANCE), 40_000, (2, 3)),
)
def register_chart(
    risks: Risks,
    evidence: Evidence = None,
    controls: Controls = None,
    scales: Scales = None,
    settings: Settings = None,
    incidents: Incidents = None,
    insurance: Insurance = None,
    tolerance: Tolerance = None,
) -> Rows:
    """The loss exceedance curve and the portfolio's tolerance line, side by side, for one chart.

    The columns are loss and chance for the curve (60 rows), then for the line (up to 121).
    """
    ranges = risks, evidence, controls, scales, settings, incidents, insurance, tolerance
    return evaluate_ranges(*ranges).get_table(_build_chart)


def _build_chart(evaluation: Evaluation) -> Rows:
    analysis = evaluation.analysis
    line = sample_tolerance_line(analysis.tolerance_points) if analysis.tolerance_points else []
    pairs = zip_longest(analysis.assessment.compute_exceedance_curve(), line, fillvalue=("", ""))
    header = "Loss", "Chance of a worse year", "Tolerance loss", "Tolerance chance"
    return build_table(header, ([*curve, *limit] for curve, limit in pairs))
