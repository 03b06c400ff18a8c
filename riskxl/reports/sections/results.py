"""The Results section: the measures of each risk and the portfolio, and the dependence model."""

from collections.abc import Iterator
from functools import partial

from riskxl.losses.measures import MEAN, MEASURES, P50, P95, P99, TVAR99, RiskMeasures
from riskxl.losses.result import LossResult
from riskxl.register.analysis import RegisterAnalysis
from riskxl.reports.content import (
    Amount,
    Block,
    Cell,
    Percentage,
    Section,
    Table,
    Text,
    format_list,
    pluralize,
)

MEASURE_LABELS = tuple(measure.label for measure in MEASURES)
HEADLINES = {each: each.long_label.removesuffix(f" ({each.key})") for each in (MEAN, P95, P99)}


def build_results_section(analysis: RegisterAnalysis) -> Section:
    """Build the table of every risk, with its legend and notes."""
    return Section(
        "Results",
        [
            build_legend(analysis),
            build_ranking_table(analysis),
            *describe_unavailable_measures(analysis),
            *describe_dependence(analysis),
        ],
    )


def format_horizon(analysis: RegisterAnalysis) -> str:
    """The suffix " over 5 years" for a title, or an empty string if the horizon is one year."""
    return "" if analysis.years == 1 else f" over {analysis.years} years"


def format_period_noun(analysis: RegisterAnalysis) -> str:
    """The singular noun for one horizon: "year" or "5-year period"."""
    return "year" if analysis.years == 1 else f"{analysis.years}-year period"


def build_legend(analysis: RegisterAnalysis) -> Text:
    """Build the note that states the horizon and defines the standard measures."""
    noun = format_period_noun(analysis)
    extent = "for one year" if analysis.years == 1 else f"totals{format_horizon(analysis)}"
    return Text(
        f"All amounts are {extent}. At most one {noun} in 2 is worse than {P50.label}, one in 20 "
        f"worse than {P95.label}, and one in 100 worse than {P99.label}; {TVAR99.label} is the "
        f"average of the worst 1% of {noun}s. Only expected losses add up.",
        "note",
    )


def build_measures_row(
    analysis: RegisterAnalysis, measures: RiskMeasures, *labels: str
) -> list[Cell]:
    return [*labels, *map(partial(Amount, currency=analysis.currency), measures.to_tuple())]


def list_result_labels(analysis: RegisterAnalysis) -> list[str]:
    """The column headings for `build_result_row`."""
    return [*MEASURE_LABELS, *(measure.label for measure in analysis.measures)]


def build_result_row(analysis: RegisterAnalysis, result: LossResult, *labels: str) -> list[Cell]:
    """Build a row of `labels`, the standard measures and `analysis.measures`."""
    further = (Amount(result.evaluate(each).value, analysis.currency) for each in analysis.measures)
    return [*build_measures_row(analysis, result.measures, *labels), *further]


def build_ranking_table(analysis: RegisterAnalysis) -> Table:
    assessment = analysis.assessment
    rows = [
        build_result_row(analysis, each.result, each.id, each.name) for each in assessment.ranked
    ]
    total = build_result_row(analysis, assessment.total, "", "Portfolio")
    title = f"Risks by expected loss{format_horizon(analysis)}"
    header = ("ID", "Risk", *list_result_labels(analysis))
    return Table.from_risk_rows(title, header, rows, 2, total)


def describe_unavailable_measures(analysis: RegisterAnalysis) -> list[Text]:
    return [Text(str(reason), "bad") for reason in analysis.assessment.unavailable_measures]


def describe_assumed_dependence(analysis: RegisterAnalysis) -> str:
    """State which risks are correlated, and which share an event."""
    correlations = analysis.register.settings.correlations
    groups = [
        f"{group} ({size:,} risks, rank correlation {correlations[group]:.3g})"
        for group, size in analysis.assessment.model.groups.items()
    ]
    events = {risk.shared_event.casefold(): risk.shared_event for risk in analysis.register.risks}
    clauses = [f"move together within {format_list(groups)}"] if groups else []
    if names := [name for name in events.values() if name]:
        clauses.append(f"occur together where they share an event ({format_list(names)})")
    if not clauses:
        return "The risks are taken to be independent."
    return f"Risks {', '.join(clauses)}, and are otherwise independent."


def describe_dependence(analysis: RegisterAnalysis) -> Iterator[Block]:
    """Yield the assumed dependence, the comonotonic bound on tvar99, and any standard errors."""
    assessment = analysis.assessment
    to_amount = partial(Amount, currency=analysis.currency)
    yield Text(
        f"{describe_assumed_dependence(analysis)} The worst 1% of {format_period_noun(analysis)}s "
        f"then average {to_amount(assessment.portfolio.tvar99)} ({TVAR99.label}); if all risks "
        f"moved together, they would average {to_amount(assessment.comonotonic_tvar99)}.",
        "note",
    )
    yield from describe_simulation_error(
        analysis, "The portfolio's", assessment.total, is_over_horizon=True
    )
    if simulated_ids := [each.id for each in assessment.ranked if each.result.is_simulated]:
        yield Text(f"The percentiles of {format_list(simulated_ids)} are simulated.", "note")


def describe_simulation_error(
    analysis: RegisterAnalysis, subject: str, result: LossResult, is_over_horizon: bool = False
) -> Iterator[Text]:
    """Yield the sample size and standard errors of `result`, if it is simulated.

    With `is_over_horizon`, `result` covers `analysis.years` and has the further measures too.
    """
    if result.year_count is None or result.standard_errors is None:
        return
    noun = format_period_noun(analysis) if is_over_horizon else "year"
    errors = build_measures_row(analysis, result.standard_errors)
    phrases = [f"{label} ±{error}" for label, error in zip(MEASURE_LABELS, errors, strict=True)]
    for measure in analysis.measures if is_over_horizon else ():
        if (standard_error := result.evaluate(measure).error) is not None:
            phrases.append(f"{measure.label} ±{Amount(standard_error, analysis.currency)}")
    yield Text(
        f"{subject} percentiles come from {pluralize(result.year_count, f'simulated {noun}')}. "
        f"Standard errors: {format_list(phrases[1:], len(phrases))}.",
        "note",
    )
    if not result.has_converged:
        yield Text(
            f"{subject} {P99.label} is not settled to 1%: its standard error is "
            f"{Percentage(result.p99_relative_error or 0)}. Few {noun}s fall near it, so a small "
            f"change of probability moves it far. Rely on {TVAR99.label}.",
            "bad",
        )
