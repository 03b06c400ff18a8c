"""The Drivers section (tail contributions)."""

from collections.abc import Callable, Iterator
from functools import partial
from math import isinf

from riskxl.losses.measures import MEAN, TVAR99
from riskxl.register.analysis import RegisterAnalysis
from riskxl.register.drivers import compute_subtotals
from riskxl.register.model import Risk
from riskxl.reports import style
from riskxl.reports.content import (
    MAX_BAR_LABEL_LENGTH,
    Amount,
    Bar,
    BarChart,
    Block,
    Cell,
    Section,
    Table,
    Text,
    build_percentage,
    format_risk_label,
    truncate_label,
)
from riskxl.reports.sections.results import format_horizon, format_period_noun
from riskxl.reports.unavailable import guard_section

_MAX_BARS = 10
_CONTRIBUTION_HEADERS = (MEAN.label, "Share", "In the worst 1%", "Share", "Standard error")


@guard_section("Drivers")
def build_drivers_section(analysis: RegisterAnalysis) -> Section:
    """Build the contributions to tvar99, by risk, category and owner."""
    return Section(
        "Drivers",
        [
            *_iter_tail_blocks(analysis),
            *_iter_subtotal_tables(analysis, "Category", lambda risk: risk.category),
            *_iter_subtotal_tables(analysis, "Owner", lambda risk: risk.owner),
            _build_contribution_table(analysis),
        ],
    )


def _iter_tail_blocks(analysis: RegisterAnalysis) -> Iterator[Block]:
    tvar99 = analysis.assessment.portfolio.tvar99
    to_amount = partial(Amount, currency=analysis.currency)
    contributions, noun = analysis.contributions, format_period_noun(analysis)
    if isinf(tvar99):
        yield Text(f"The worst 1% of {noun}s have no finite average, as a risk's mean is infinite.")
        return
    yield Text(
        f"The worst 1% of {noun}s cost {to_amount(tvar99)} on average ({TVAR99.label}). A risk's "
        f"contribution is its own average loss in those {noun}s, so the contributions add up to "
        "that amount."
    )
    entries = [
        (
            truncate_label(format_risk_label(contribution.risk), MAX_BAR_LABEL_LENGTH),
            contribution.tail,
            style.NAVY,
        )
        for contribution in contributions
    ]
    if len(contributions) > _MAX_BARS + 1:
        remainder = sum(contribution.tail for contribution in contributions[_MAX_BARS:])
        entries[_MAX_BARS:] = [
            (f"The other {len(contributions) - _MAX_BARS:,} risks", remainder, style.GREY)
        ]
    bars = [Bar(name, 0, tail, colour, str(to_amount(tail))) for name, tail, colour in entries]
    yield BarChart(f"Contribution to the worst 1% of {noun}s", bars, analysis.currency)


def _build_contribution_table(analysis: RegisterAnalysis) -> Table:
    rows = [
        [
            each.risk.id,
            each.risk.name,
            *_build_contribution_cells(analysis, each.mean, each.tail),
            Amount(each.tail_error, analysis.currency),
        ]
        for each in analysis.contributions
    ]
    portfolio = analysis.assessment.portfolio
    header = ("ID", "Risk", *_CONTRIBUTION_HEADERS)
    total = [
        "",
        "Portfolio",
        *_build_contribution_cells(analysis, portfolio.mean, portfolio.tvar99),
        "",
    ]
    return Table.from_risk_rows(f"By risk{format_horizon(analysis)}", header, rows, 2, total)


def _iter_subtotal_tables(
    analysis: RegisterAnalysis, column: str, label: Callable[[Risk], str]
) -> Iterator[Table]:
    totals = compute_subtotals(analysis.contributions, label)
    if any(total.name for total in totals):
        rows = [
            [
                f"{total.name or 'Not given'} ({total.risks:,})",
                *_build_contribution_cells(analysis, total.mean, total.tail),
                Amount(total.tail_error, analysis.currency),
            ]
            for total in totals
        ]
        header = (f"{column} (risks)", *_CONTRIBUTION_HEADERS)
        yield Table(f"By {column.lower()}{format_horizon(analysis)}", header, rows)


def _build_contribution_cells(analysis: RegisterAnalysis, mean: float, tail: float) -> list[Cell]:
    portfolio = analysis.assessment.portfolio
    to_amount = partial(Amount, currency=analysis.currency)
    return [
        to_amount(mean),
        build_percentage(mean, portfolio.mean),
        to_amount(tail),
        build_percentage(tail, portfolio.tvar99),
    ]
