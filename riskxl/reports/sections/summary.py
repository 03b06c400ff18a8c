"""The Summary section: headline measures, the tolerance verdict and the largest risks."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from math import fsum, isfinite, isnan

from riskxl.losses.measures import MEAN, P95, P99, Measure
from riskxl.register.analysis import ControlState, RegisterAnalysis
from riskxl.register.backtest import Backtest
from riskxl.register.controls import get_proposed_controls
from riskxl.register.costs import get_outlay, has_cost
from riskxl.reports.content import (
    Amount,
    Block,
    ChartSize,
    Section,
    Table,
    Text,
    Tile,
    Tiles,
    build_percentage,
    pluralize,
    truncate_label,
)
from riskxl.reports.sections.breakdowns import describe_materiality
from riskxl.reports.sections.forecasts import describe_last_year
from riskxl.reports.sections.insurance import summarize_insurance
from riskxl.reports.sections.results import HEADLINES, describe_assumed_dependence
from riskxl.reports.sections.tolerance import (
    build_exceedance_chart,
    build_verdict_text,
    describe_outcome,
)
from riskxl.reports.sections.trend import Trend
from riskxl.reports.unavailable import build_blocks

_CAPTIONS = {
    MEAN: "The average over many years",
    P95: "A 5% chance of worse",
    P99: "A 1% chance of worse",
}


def build_summary_section(
    analysis: RegisterAnalysis, trend: Trend, backtest: Backtest | None, warning_count: int
) -> Section:
    """Build the first page, which is for one year. It lists fewer risks beside the trend."""
    commentary = analysis.register.settings.commentary.strip()
    chart_size: ChartSize = "small" if trend.earlier else "medium"
    blocks: list[Block] = [
        Tiles([_build_tile(analysis, trend, measure) for measure in HEADLINES]),
        *(Text(paragraph) for paragraph in commentary.splitlines() if paragraph.strip()),
        *build_blocks("The tolerance verdict", lambda: [_build_verdict(analysis)]),
        *build_blocks("The back-test", lambda: describe_last_year(backtest)),
        *build_blocks(
            "The exceedance curve",
            lambda: [replace(build_exceedance_chart(analysis), size=chart_size)],
        ),
        _build_top_risks_table(analysis, 5 if trend.earlier else 10),
        *build_blocks("The trend", trend.iter_charts),
        *build_blocks("The effect of controls and insurance", lambda: _describe_options(analysis)),
    ]
    if warning_count:
        text = f"The register has {pluralize(warning_count, 'warning')}: see Warnings."
        blocks.append(Text(text, "bad"))
    return Section("Summary", [*blocks, Text(describe_assumed_dependence(analysis), "note")])


def _build_verdict(analysis: RegisterAnalysis) -> Text:
    """The verdict before insurance, followed by that after any insurance in place."""
    gross, insurance = build_verdict_text(analysis, with_proposed=True), analysis.insurance
    if not (insurance and insurance.insured.contracts and insurance.tolerance_checks):
        return gross
    outcome = describe_outcome(insurance.tolerance_checks, analysis.currency)
    subject = "the portfolio's tolerance" if analysis.unit_tolerances else "tolerance"
    return replace(gross, text=f"{gross} After insurance, today, {subject} is {outcome}.")


def _describe_options(analysis: RegisterAnalysis) -> Iterator[Text]:
    if options := " ".join(_iter_option_sentences(analysis)):
        yield Text(options)


def _build_tile(analysis: RegisterAnalysis, trend: Trend, measure: Measure) -> Tile:
    value, caption = analysis.annual_assessment.portfolio.to_dict()[measure.key], _CAPTIONS[measure]
    if isnan(value):
        caption = "Cannot be computed: see Results"
    if trend.earlier:
        last = trend.earlier[-1]
        previous = Amount(last.portfolio.to_dict()[measure.key], analysis.currency)
        caption += f"\n{previous} in {truncate_label(last.label, 20)}"
    return Tile(HEADLINES[measure], Amount(value, analysis.currency), caption)


def _build_top_risks_table(analysis: RegisterAnalysis, max_row_count: int) -> Table:
    ranked = analysis.annual_assessment.ranked
    to_amount = partial(Amount, currency=analysis.currency)
    mean = analysis.annual_assessment.portfolio.mean
    rows = [
        [
            truncate_label(each.risk.id, 64),
            truncate_label(each.risk.name, 64),
            to_amount(each.measures.mean),
            build_percentage(each.measures.mean, mean),
            to_amount(each.measures.p99),
        ]
        for each in ranked[:max_row_count]
    ]
    title = (
        f"The top {max_row_count} of {len(ranked):,} risks"
        if ranked[max_row_count:]
        else "The risks"
    )
    return Table.from_risk_rows(
        title, ("ID", "Risk", HEADLINES[MEAN], "Share", HEADLINES[P99]), rows, 2
    )


def _iter_option_sentences(analysis: RegisterAnalysis) -> Iterator[str]:
    to_amount = partial(Amount, currency=analysis.currency)
    today = analysis.annual_assessment.portfolio
    if not isfinite(today.mean):
        unbounded_risk = analysis.annual_assessment.ranked[0].risk
        yield (
            f"Expected loss is infinite because {truncate_label(unbounded_risk.name, 58)} has a "
            f"tail too heavy "
            "to have an average. The percentiles still hold."
        )
    if analysis.years > 1:
        horizon = analysis.assessment.portfolio
        yield (
            f"This page is for one year. Over {analysis.years} years, expected loss is "
            f"{to_amount(horizon.mean)}, with a 1% chance of worse than {to_amount(horizon.p99)}."
        )
    if analysis.materiality:
        yield describe_materiality(analysis, analysis.materiality)
    if controls := get_proposed_controls(analysis.register):
        total = analysis.totals[ControlState.PROPOSED]
        subject = f"{len(controls):,} proposed controls" if controls[1:] else "proposed control"
        period = "in the first year" if any(each.one_off_cost for each in controls) else "a year"
        outlay = to_amount(fsum(map(get_outlay, controls)))
        cost_text = f", at {outlay} {period}," if all(map(has_cost, controls)) else ""
        yield (
            f"The {subject}{cost_text} would leave an expected loss "
            f"of {to_amount(total.mean)} and a {HEADLINES[P99]} of "
            f"{to_amount(total.measures.p99)}."
        )
    if analysis.insured and analysis.insured.contracts:
        yield "The figures above are before insurance."
        yield summarize_insurance(analysis, analysis.insured).text
