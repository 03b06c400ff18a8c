"""Worksheet functions that value controls, choose among them, and rank what to measure next."""

from math import fsum, nan
from typing import Annotated

from riskxl.errors import error_context
from riskxl.functions import cells
from riskxl.functions.catalogue import Example, worksheet_function
from riskxl.functions.cells import Cell, Rows
from riskxl.functions.register_arguments import (
    CATEGORY,
    EXAMPLE_CONTROLS,
    Controls,
    Evidence,
    Incidents,
    Insurance,
    RawCell,
    Risks,
    Scales,
    Settings,
    Tolerance,
    build_example_arguments,
    build_table,
)
from riskxl.functions.register_evaluation import (
    Evaluation,
    evaluate_ranges,
)
from riskxl.notation.formatting import format_compact
lazy from riskxl.ingest.diagnostics import DiagnosticCollector
lazy from riskxl.ingest.grid import Sheet
lazy from riskxl.ingest.sheets.settings import list_settings, read_saved_options
lazy from riskxl.ingest.typed_amount import parse_amount
lazy from riskxl.register.analysis import RegisterAnalysis
lazy from riskxl.register.budget import Plan
lazy from riskxl.register.controls import ControlValue
lazy from riskxl.register.costs import get_outlay
lazy from riskxl.register.parameters import list_risk_parameters
lazy from riskxl.register.tolerance_plan import describe_tolerance_plan, find_tolerance_plan

_UNCERTAIN_RISK = [["ID", "Frequency", "Loss"], ["A", "uniform(0, 1.6)", 1000]]


@worksheet_function(
    "REGISTER_CONTROLS",
    CATEGORY,
    Example(build_example_arguments(controls=EXAMPLE_CONTROLS), 2500, (3, 6)),  # 4,000 - 1,500.
)
def register_controls(
    risks: Risks,
    evidence: Evidence = None,
    controls: Controls = None,
    scales: Scales = None,
    settings: Settings = None,
    incidents: Incidents = None,
    insurance: Insurance = None,
    tolerance: Tolerance = None,
) -> Rows:
    """Each control's value, given the others in place, as `riskxl controls` gives it.

    The columns are ID, name, status, annualised cost, expected loss avoided and net benefit a year,
    NPV, payback years, return on cost, p99 removed and the chance that it pays. REGISTER_ROWS has
    the first of these and is quicker, since the last two need a new total for each control.
    """
    ranges = risks, evidence, controls, scales, settings, incidents, insurance, tolerance
    return evaluate_ranges(*ranges).get_table(_build_controls)


def _build_controls(evaluation: Evaluation) -> Rows:
    header = (
        *("ID", "Control", "Status", "Annualised cost", "Loss avoided a year"),
        *("Net benefit a year", "NPV", "Payback years", "Return on cost", "p99 removed"),
        "Chance it pays",
    )
    rows = (
        [
            *(value.control.id, value.control.name),
            "In place" if value.control.in_place else "Proposed",
            *(value.annualized_cost, value.mean_removed, get_net_benefit(value), value.npv),
            *(value.payback_years, value.return_on_cost, value.p99_removed),
            value.payoff and value.payoff.probability,
        ]
        for value in evaluation.analysis.control_values
    )
    return build_table(header, rows)


def get_net_benefit(value: ControlValue) -> float | None:
    """The expected loss avoided less the annualised cost; None if no cost is stated."""
    return None if value.annualized_cost is None else value.mean_removed - value.annualized_cost


def list_expected_values(analysis: RegisterAnalysis) -> list[ControlValue]:
    """`analysis.control_values` with `p99_removed` nan, which avoids a total for each control."""
    values, parameters = [], list_risk_parameters(analysis.updated)
    for control in analysis.register.controls:
        risk_ids = sorted({effect.risk_id for effect in control.effects})
        risks = tuple(parameters[risk_id] for risk_id in risk_ids)
        removed = fsum(
            scenario.weight * scenario.compute_removed(control.id, risk.existing_ids)
            for risk in risks
            for scenario in risk.scenarios
        )
        values.append(ControlValue(control, removed, nan, None, analysis.register.settings, risks))
    return values


@worksheet_function(
    "REGISTER_PLAN",
    CATEGORY,
    Example(build_example_arguments(1600, controls=EXAMPLE_CONTROLS), 4000, (2, 4)),  # C2 alone.
)
def register_plan(
    risks: Risks,
    evidence: Evidence = None,
    controls: Controls = None,
    scales: Scales = None,
    settings: Settings = None,
    incidents: Incidents = None,
    insurance: Insurance = None,
    tolerance: Tolerance = None,
    budget: Annotated[
        Cell,
        RawCell,
        "The first year's budget, such as 150k; or tolerance, for the cheapest set that meets it.",
    ] = None,
) -> Rows:
    """The best set of proposed controls for a budget, or the cheapest that meets the tolerance.

    The columns are ID, name, first-year cost and expected loss avoided a year. The first row, All,
    describes the whole set. Each chosen control follows with what it avoids alone, which sums to
    more than the set's figure where controls overlap. A blank `budget` gives an empty row.
    """
    ranges = risks, evidence, controls, scales, settings, incidents, insurance, tolerance
    return evaluate_ranges(*ranges).get_table(_build_plan, budget)


def _build_plan(evaluation: Evaluation, budget: Cell) -> Rows:
    header = "ID", "Control", "First-year cost", "Loss avoided a year"
    if budget is None:
        return build_table(header, ())
    analysis = evaluation.analysis
    if str(budget).strip().casefold() == "tolerance":
        plan = find_tolerance_plan(analysis.annual_assessment)
        summary = describe_tolerance_plan(plan, analysis.currency)
    else:
        amount = read_amount(evaluation, "budget", budget)
        plan = analysis.planner.find_best_plan(amount)
        summary = _describe_budget_plan(plan, analysis.currency)
    removed = {value.control.id: value.mean_removed for value in list_expected_values(analysis)}
    rows = ([each.id, each.name, get_outlay(each), removed[each.id]] for each in plan.chosen)
    return build_table(header, [["All", summary, plan.cost, plan.mean_removed], *rows])


def read_amount(evaluation: Evaluation, name: str, cell: Cell) -> float:
    """Read the argument `name` with the register's currency and decimal mark."""
    sheet = evaluation.tables.by_sheet.get("Settings")
    collector = DiagnosticCollector()
    settings = list_settings(Sheet("Settings", sheet) if sheet else None, collector)
    decimal_mark = read_saved_options(settings, collector).decimal_mark
    with error_context(name):
        value = cells.read_text(cell) if isinstance(cell, str) else cells.read_non_negative(cell)
        return parse_amount(value, evaluation.analysis.register.settings, decimal_mark)


def _describe_budget_plan(plan: Plan, currency: str) -> str:
    budget, before, after, gap = (
        format_compact(amount, currency)
        for amount in (plan.budget, plan.mean_before, plan.mean_after, plan.gap)
    )
    if not plan.chosen:
        return f"No proposed control within {budget} lowers expected loss."
    proof = f" It is not proved the best: another might avoid up to {gap} more." if plan.gap else ""
    return f"For {budget}, this set takes expected loss from {before} to {after}.{proof}"


@worksheet_function(
    "REGISTER_INFORMATION",
    CATEGORY,
    # C1 avoids uniform(0, 800) for 400, so knowing the frequency gains 200 half of the time.
    Example(
        build_example_arguments(risks=_UNCERTAIN_RISK, controls=EXAMPLE_CONTROLS[:2]), 100, (2, 3)
    ),
)
def register_information(
    risks: Risks,
    evidence: Evidence = None,
    controls: Controls = None,
    scales: Scales = None,
    settings: Settings = None,
    incidents: Incidents = None,
    insurance: Insurance = None,
    tolerance: Tolerance = None,
) -> Rows:
    """What to measure next: the yearly value of knowing each estimate before choosing controls.

    The columns are the risk's ID, the estimate, the value, and "approximate" where too many
    controls overlap to try every set. It is empty if no control is proposed.
    """
    ranges = risks, evidence, controls, scales, settings, incidents, insurance, tolerance
    return evaluate_ranges(*ranges).get_table(_build_information)


def _build_information(evaluation: Evaluation) -> Rows:
    rows = (
        [
            each.parameter.risk_id,
            each.parameter.subject,
            each.value,
            "approximate" * (not each.is_exact),
        ]
        for each in evaluation.analysis.information_values
    )
    return build_table(("Risk ID", "Estimate", "Value a year", "Note"), rows)
