"""The Controls section (each control's value) and the Budget section (the efficient frontier)."""

from collections.abc import Iterator, Sequence
from functools import partial
from math import fsum

from riskxl.distributions import Distribution
from riskxl.errors import AccuracyError, InputError
from riskxl.losses.measures import P99
from riskxl.notation.formatting import format_compact, format_percent
from riskxl.register.analysis import RegisterAnalysis
from riskxl.register.budget import FRONTIER_STEPS, Plan, ToleranceOutcome
from riskxl.register.controls import ControlValue, get_proposed_controls
from riskxl.register.costs import get_outlay, has_cost
from riskxl.register.tolerance_plan import describe_tolerance_plan
from riskxl.reports import style
from riskxl.reports.content import (
    Amount,
    Axis,
    Block,
    Cell,
    LineChart,
    Percentage,
    Section,
    Series,
    Table,
    Text,
    pluralize,
)
from riskxl.reports.unavailable import describe_update, guard_section

_LEGEND = Text(
    "Each control is valued alone: a proposed one as if added today, one in place against today "
    "without it. Controls on the same risk multiply, so together they remove less than the sum of "
    "their lines. Return on cost is the expected loss removed, less the cost, over the cost, with "
    "any one-off cost spread over the planning years. "
    f"A change in {P99.label} is rounded to the fourth digit of {P99.label} itself.",
    "note",
)
_FRONTIER_NOTE = Text(
    f"Budgets are tried up to {format_percent(1 / FRONTIER_STEPS)} of the cost of all controls "
    "apart, so a best set between two of those listed may be left out. Planning for a given "
    "budget searches at that exact amount.",
    "note",
)


@guard_section("Controls")
def build_controls_section(analysis: RegisterAnalysis) -> Section:
    """Build the value tables of proposed and existing controls."""
    if not analysis.register.controls:
        return Section("Controls", [Text("The register lists no controls.")])
    blocks: list[Block] = []
    ranked = sorted(analysis.control_values, key=lambda v: (-v.mean_removed, v.control.id))
    for title, in_place in (("Proposed controls", False), ("Controls in place", True)):
        if values := [value for value in ranked if value.control.in_place == in_place]:
            blocks.append(_build_value_table(analysis, title, values))
    blocks += [_LEGEND, *_iter_business_case_blocks(analysis, ranked)]
    return Section("Controls", [*blocks, *_iter_effectiveness_blocks(analysis)])


def _iter_effectiveness_blocks(analysis: RegisterAnalysis) -> Iterator[Block]:
    """Yield each uncertain reduction before and after the evidence on it."""
    rows: list[list[Cell]] = [
        [
            update.control.id,
            update.control.name,
            f"{update.factor} of {update.risk.id}",
            *describe_update(update),
            _classify_reduction(update.before.mean, update.after),
        ]
        for risk in analysis.updated.updated_risks.values()
        for update in risk.reductions.values()
    ]
    if rows:
        header = ("ID", "Control", "Reduces", "As estimated", "After evidence", "Finding")
        yield Table("Did the controls work?", header, rows, len(header))
        yield Text(
            "Each reduction is its mean (5th to 95th percentile). It is better or worse than "
            "estimated only if the estimated mean lies outside the range after evidence.",
            "note",
        )


def _classify_reduction(prior_mean: float, posterior: Distribution) -> Cell:
    if posterior.quantile(0.95) < prior_mean:
        return Text("Worse than estimated", "bad")
    return (
        "Better than estimated" if posterior.quantile(0.05) > prior_mean else "No clear difference"
    )


def _iter_business_case_blocks(
    analysis: RegisterAnalysis, values: Sequence[ControlValue]
) -> Iterator[Block]:
    """Yield the NPV, payback and payoff probability of each proposed control that has a cost."""
    values = [each for each in values if has_cost(each.control) and not each.control.in_place]
    if not values:
        return
    settings, to_amount = analysis.register.settings, partial(Amount, currency=analysis.currency)
    rows: list[list[Cell]] = [
        [
            value.control.id,
            value.control.name,
            to_amount(value.control.one_off_cost),
            to_amount(value.npv or 0),
            _format_payback(value.payback_years),
            _format_payoff(value),
        ]
        for value in sorted(values, key=lambda each: -(each.npv or 0))
    ]
    header = ("ID", "Control", "One-off cost", "NPV", "Payback", "Chance it pays")
    yield Table("Would each proposed control pay for itself?", header, rows, 2)
    yield Text(
        f"NPV is the net present value over {settings.planning_years:g} "
        f"year{'s' * (settings.planning_years != 1)}, discounted at "
        f"{Percentage(settings.discount_rate)}. Payback is the time to recover the one-off cost, "
        "undiscounted. The chance it pays is that the NPV is positive, given the uncertainty in "
        "the estimates.",
        "note",
    )


def _format_payback(years: float | None) -> str:
    if years is None:
        return "Never"
    return f"{format_compact(years)} years" if years else "At once"


def _format_payoff(value: ControlValue) -> Cell:
    try:
        payoff = value.payoff
    except AccuracyError:
        return "n/a"
    if payoff is None:
        return ""
    if payoff.error:
        return f"{Percentage(payoff.probability)} ±{Percentage(float(f'{payoff.error:.1g}'))}"
    return Percentage(payoff.probability)


def build_frontier_sections(analysis: RegisterAnalysis) -> Iterator[Section]:
    """Yield the Budget section, if any controls are proposed."""
    if get_proposed_controls(analysis.register):
        try:
            frontier = analysis.planner.compute_frontier()
        except InputError as error:
            yield Section("Budget", [Text(f"No budget can be planned. {error}")])
        else:
            yield build_budget_section(analysis, frontier)


def build_budget_section(
    analysis: RegisterAnalysis, frontier: Sequence[Plan], plan: Plan | None = None
) -> Section:
    """Build the chart and table of `frontier`, preceded by `plan` if a budget was given."""
    to_amount = partial(Amount, currency=analysis.currency)
    is_proved = not any(each.gap for each in frontier)
    rows: list[list[Cell]] = [
        [
            ", ".join(control.id for control in each.chosen) or "None",
            *map(to_amount, (each.cost, each.mean_removed, each.mean_after)),
            *[to_amount(each.gap)] * (not is_proved),
        ]
        for each in frontier
    ]
    header = [
        "Best set of controls",
        "First-year cost",
        "Expected loss removed",
        "Expected loss left",
    ]
    table = Table("Best sets", header + ["May miss the best by"] * (not is_proved), rows)
    blocks = [
        *(
            iter_plan_blocks(analysis, plan, frontier)
            if plan
            else [_describe_best_plan(analysis, frontier)]
        )
    ]
    return Section(
        "Budget", [*blocks, _build_frontier_chart(analysis, frontier, plan), _FRONTIER_NOTE, table]
    )


def _build_value_table(
    analysis: RegisterAnalysis, title: str, values: Sequence[ControlValue]
) -> Table:
    to_amount = partial(Amount, currency=analysis.currency)
    is_simulated = any(value.p99_error is not None for value in values)
    header = ["ID", "Control", "Annual cost", "Expected loss removed", f"{P99.label} lowered by"]
    rows = []
    for value in values:
        cost, return_on_cost = value.control.annual_cost, value.return_on_cost
        row: list[Cell] = [value.control.id, value.control.name]
        row += ["" if cost is None else to_amount(cost), to_amount(value.mean_removed)]
        row += [to_amount(value.p99_removed), *[to_amount(value.p99_error or 0)] * is_simulated]
        rows.append(
            [*row, "" if return_on_cost is None else Percentage(return_on_cost, padded=True)]
        )
    header += ["Its standard error"] * is_simulated
    return Table(title, [*header, "Return on cost"], rows, 2)


def iter_plan_blocks(
    analysis: RegisterAnalysis, plan: Plan, frontier: Sequence[Plan]
) -> Iterator[Block]:
    """Describe `plan`, and any cheaper plan on `frontier` with a higher net benefit."""
    to_amount = partial(Amount, currency=analysis.currency)
    if not plan.chosen:
        yield Text(f"No proposed control that lowers expected loss fits {to_amount(plan.budget)}.")
        return
    period = "for the first year" if any(c.one_off_cost for c in plan.chosen) else "a year"
    proof = "No other set within the budget does better."
    if plan.gap:
        gap = to_amount(plan.gap)
        proof = f"This set is not proved the best: another might remove {gap} more."
    yield Text(
        f"With {to_amount(plan.budget)} {period}, buy {pluralize(len(plan.chosen), 'control')} "
        f"for {to_amount(plan.cost)}. Expected loss falls by {to_amount(plan.mean_removed)}, from "
        f"{to_amount(plan.mean_before)} to {to_amount(plan.mean_after)}. {proof}",
        "good",
    )
    cheaper_plan = max(
        (each for each in frontier if each.cost < plan.cost), key=_compute_net_benefit, default=plan
    )
    if _compute_net_benefit(cheaper_plan) > _compute_net_benefit(plan):
        yield Text(
            f"The last {to_amount(plan.cost - cheaper_plan.cost)} of that removes only "
            f"{to_amount(plan.mean_removed - cheaper_plan.mean_removed)} of expected loss: "
            f"spending {to_amount(cheaper_plan.cost)} would remove "
            f"{to_amount(cheaper_plan.mean_removed)}."
        )
    yield _build_purchase_table(analysis, plan)


def iter_tolerance_plan_blocks(analysis: RegisterAnalysis, plan: Plan) -> Iterator[Block]:
    """Describe `plan`, the result of `find_tolerance_plan`, and list its controls."""
    is_achievable = plan.outcome is not ToleranceOutcome.NOT_ACHIEVABLE
    yield Text(describe_tolerance_plan(plan, analysis.currency), "good" if is_achievable else "bad")
    if plan.chosen:
        yield _build_purchase_table(analysis, plan)


def _build_purchase_table(analysis: RegisterAnalysis, plan: Plan) -> Table:
    columns = {"Annual cost": [control.annual_cost or 0.0 for control in plan.chosen]}
    if any(control.one_off_cost for control in plan.chosen):
        columns["One-off cost"] = [control.one_off_cost for control in plan.chosen]
        columns["First-year cost"] = list(map(get_outlay, plan.chosen))
    to_amount = partial(Amount, currency=analysis.currency)
    rows: list[list[Cell]] = [
        [control.id, control.name, *(to_amount(costs[index]) for costs in columns.values())]
        for index, control in enumerate(plan.chosen)
    ]
    total: list[Cell] = ["", "Total", *(to_amount(fsum(costs)) for costs in columns.values())]
    return Table("Controls to buy", ("ID", "Control", *columns), rows, 2, total)


def _compute_net_benefit(plan: Plan) -> float:
    return plan.mean_removed - plan.annualized_cost


def _describe_best_plan(analysis: RegisterAnalysis, frontier: Sequence[Plan]) -> Text:
    best = max(frontier, key=_compute_net_benefit)
    if not best.chosen:
        return Text("None of the sets below removes more expected loss than it costs.")
    return Text(
        f"Of the sets below, {pluralize(len(best.chosen), 'control')} for "
        f"{Amount(best.cost, analysis.currency)} in the first year would gain the most over the "
        f"cost, by removing {Amount(best.mean_removed, analysis.currency)} of expected loss a year."
    )


def _build_frontier_chart(
    analysis: RegisterAnalysis, frontier: Sequence[Plan], plan: Plan | None
) -> LineChart:
    last, currency = frontier[-1], analysis.currency
    steps = [(frontier[0].cost, frontier[0].mean_removed)]
    for each in frontier[1:]:
        steps += [(each.cost, steps[-1][1]), (each.cost, each.mean_removed)]
    x = Axis.build_linear("Budget for the first year", 0, last.cost * 1.05, currency)
    y = Axis.build_linear("Expected loss removed", 0, last.mean_removed, currency)
    break_even_end = min(x.end, y.end)
    has_one_off_costs = any(control.one_off_cost for control in last.chosen)
    line_name = "Pays back in one year" if has_one_off_costs else "Break-even"
    series = [
        Series("Best set", [*steps, (x.end, last.mean_removed)], style.NAVY),
        Series(line_name, [(0, 0), (break_even_end, break_even_end)], style.GREY, "dashed"),
    ]
    if plan:
        series.append(
            Series("Chosen", [(plan.cost, plan.mean_removed)], style.AMBER, "none", "diamond")
        )
    return LineChart("What each budget can buy", x, y, series)
