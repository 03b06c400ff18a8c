"""Subtotals by a column, expected loss by form, and materiality."""

from collections.abc import Iterator, Sequence
from functools import partial
from math import fsum

from riskxl.losses.measures import MEAN, P99
from riskxl.register.analysis import RegisterAnalysis
from riskxl.register.materiality import Materiality
from riskxl.register.subtotals import ColumnSubtotal
from riskxl.reports.content import (
    Amount,
    Block,
    Cell,
    Percentage,
    Section,
    Table,
    Text,
    build_percentage,
)
from riskxl.reports.sections.results import build_result_row, format_horizon, list_result_labels
from riskxl.reports.unavailable import build_blocks

_UNIT_COLUMN = "Business unit"
_MAX_MATERIAL_ROWS = 15  # Tuned: the report lists the risks most likely to be material.


def iter_breakdown_sections(analysis: RegisterAnalysis) -> Iterator[Section]:
    """Yield the Breakdowns section, unless no breakdown applies to the register."""
    blocks: list[Block] = []
    has_units = any(risk.business_unit for risk in analysis.register.risks)
    columns = [_UNIT_COLUMN] * has_units + [analysis.subtotal_column or ""]
    for column in {each.casefold(): each for each in columns if each}.values():
        blocks += build_blocks(
            f"Subtotals by {column}", partial(iter_subtotal_blocks, analysis, column)
        )
    if any(each.form for each in analysis.loss_by_form):
        blocks.append(build_form_table(analysis))
    blocks += build_blocks(
        "Materiality",
        lambda: iter_materiality_blocks(analysis, analysis.materiality, _MAX_MATERIAL_ROWS),
    )
    if blocks:
        yield Section("Breakdowns", blocks)


def iter_subtotal_blocks(analysis: RegisterAnalysis, column: str) -> Iterator[Block]:
    """Yield the table of measures for each value of `column`, and its notes."""
    is_cached = column == analysis.subtotal_column
    subtotals = analysis.subtotals if is_cached else analysis.compute_subtotals(column)
    rows = [build_result_row(analysis, each.total, _format_label(each)) for each in subtotals]
    total = build_result_row(analysis, analysis.assessment.total, "Portfolio")
    header = (f"{column[:1].upper()}{column[1:]} (risks)", *list_result_labels(analysis))
    yield Table(f"By {column.lower()}{format_horizon(analysis)}", header, rows, 1, total)
    yield Text(
        "Each line comes from the distribution of its own total, so only expected losses add up."
        + _describe_simulated_subtotals(subtotals),
        "note",
    )


def _format_label(subtotal: ColumnSubtotal) -> str:
    return f"{subtotal.name or 'Not given'} ({len(subtotal.risk_ids):,})"


def _describe_simulated_subtotals(subtotals: Sequence[ColumnSubtotal]) -> str:
    errors = [each.total.p99_relative_error or 0 for each in subtotals if each.total.is_simulated]
    if not errors:
        return ""
    return (
        f" Percentiles are simulated on {len(errors):,} of the lines; the largest standard error "
        f"of {P99.label} is {Percentage(float(f'{max(errors):.2g}'))}."
    )


def build_form_table(analysis: RegisterAnalysis) -> Table:
    """Build the table of expected loss by FAIR's forms of loss."""
    forms = analysis.loss_by_form
    mean = fsum(each.mean for each in forms)

    def build_row(name: str, primary: float, secondary: float) -> list[Cell]:
        values = primary, secondary, primary + secondary
        amounts = (Amount(value, analysis.currency) for value in values)
        return [name, *amounts, build_percentage(primary + secondary, mean)]

    return Table(
        f"By form of loss{format_horizon(analysis)}",
        ("Form of loss", "Primary", "Secondary", MEAN.label, "Share"),
        [build_row(each.name, each.primary, each.secondary) for each in forms],
        total=build_row(
            "Portfolio", fsum(each.primary for each in forms), fsum(e.secondary for e in forms)
        ),
    )


def describe_materiality(analysis: RegisterAnalysis, materiality: Materiality) -> str:
    horizon = "a year" if materiality.years == 1 else f"{materiality.years} years"
    return (
        f"The chance of a material event, one that alone costs more than "
        f"{Amount(materiality.amount, analysis.currency)}, is "
        f"{Percentage(materiality.probability)} within {horizon}."
    )


def iter_materiality_blocks(
    analysis: RegisterAnalysis, materiality: Materiality | None, max_row_count: int | None = None
) -> Iterator[Block]:
    """Yield the probability of a material event for each risk and the portfolio, if given."""
    if materiality is None:
        return
    by_risk = materiality.by_risk
    risks = sorted(analysis.register.risks, key=lambda risk: (-by_risk[risk.id].value, risk.id))
    is_simulated = materiality.error is not None or any(e.error for e in by_risk.values())

    def build_cells(probability: float, error: float | None) -> list[Cell]:
        error_cell = "" if error is None else Percentage(float(f"{error:.2g}"))
        return [Percentage(probability), *[error_cell] * is_simulated]

    rows = [[risk.id, risk.name, *build_cells(*by_risk[risk.id])] for risk in risks[:max_row_count]]
    title = f"Material events{format_horizon(analysis)}"
    if len(rows) < len(risks):
        title += f": the {len(rows)} likeliest of {len(risks):,} risks"
    header = ("ID", "Risk", "Chance", *["Standard error"] * is_simulated)
    total = ["", "Portfolio", *build_cells(materiality.probability, materiality.error)]
    yield Table.from_risk_rows(title, header, rows, 2, total)
    note = f"{describe_materiality(analysis, materiality)} Amounts are before any insurance."
    if any(risk.shared_event for risk in risks):
        note += " For the portfolio, a shared event costs the sum over its rows."
    yield Text(note, "note")
