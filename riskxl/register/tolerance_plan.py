"""Selects the cheapest proposed controls that bring every tolerance line's total within it."""

from collections.abc import Iterable, Iterator
from dataclasses import replace

import numpy as np

from riskxl.errors import InputError
from riskxl.losses.result import LossResult
from riskxl.notation.formatting import format_compact
from riskxl.numerics.monotone_search import MonotoneSearch
from riskxl.register.assessment import Assessment
from riskxl.register.budget import ControlProblem, Plan, ToleranceOutcome
from riskxl.register.controls import add_controls, get_proposed_controls
from riskxl.register.model import Control, TolerancePoint
from riskxl.register.tolerance import ToleranceCheck, check_tolerance
from riskxl.register.verdict import describe_locations

# Tuned for run time: the bounds on the number of sets whose curves are computed, and on that number
# times the number of risks.
_MIN_TEST_COUNT, _MAX_TEST_COUNT = 100, 1000
_MAX_RISK_TEST_COUNT = 20_000


def find_tolerance_plan(assessment: Assessment, max_test_count: int | None = None) -> Plan:
    """The set with the least first year's outlay that meets the tolerance, before insurance.

    Parameters
    ----------
    assessment : Assessment
        For one year, of a whole register.
    max_test_count : int, optional
        The most sets to test. The default depends only on the number of risks.

    Raises
    ------
    InputError
        If the register is filtered or has no tolerance, or its controls cannot be compared.
    """
    register, lines = assessment.register, _group_lines(assessment)

    def iter_breaches(added: Iterable[Control]) -> Iterator[tuple[str, tuple[ToleranceCheck, ...]]]:
        risks = add_controls(assessment, added)
        for unit, points in lines.items():
            checks = check_tolerance(assessment.compute_total_with(risks, unit), points)
            if any(check.breached for check in checks):
                yield unit, checks

    mean = assessment.portfolio.mean
    empty = Plan(0.0, (), 0.0, mean, mean, 0.0, 0.0, 0.0, ToleranceOutcome.ALREADY_WITHIN)
    # Adding a control never raises a curve, so a line that is met today stays met.
    lines = {unit: lines[unit] for unit, _ in list(iter_breaches(()))}
    if not lines:
        return empty
    if breaches := dict(iter_breaches(get_proposed_controls(register))):
        return replace(empty, outcome=ToleranceOutcome.NOT_ACHIEVABLE, breaches=breaches)

    problem = ControlProblem.from_register(assessment)
    order = _order_by_efficiency(problem)

    def is_sufficient(positions: Iterable[int]) -> bool:
        risks = add_controls(assessment, [problem.controls[order[i]] for i in sorted(positions)])
        return all(
            _is_within(assessment.compute_total_with(risks, unit), points)
            for unit, points in lines.items()
        )

    default_count = np.clip(
        _MAX_RISK_TEST_COUNT // len(register.risks), _MIN_TEST_COUNT, _MAX_TEST_COUNT
    )
    costs = problem.outlays[order].tolist()
    result = MonotoneSearch(costs, is_sufficient, max_test_count or int(default_count)).solve()
    plan = problem.build_plan((order[i] for i in result.chosen), 0.0, result.optimality_gap)
    outcome = ToleranceOutcome.NOT_PROVED if plan.gap else ToleranceOutcome.CHEAPEST
    return replace(plan, budget=plan.cost, outcome=outcome)


def describe_tolerance_plan(plan: Plan, currency: str) -> str:
    """State what `find_tolerance_plan` found, and whether it is proved."""
    if plan.outcome is ToleranceOutcome.ALREADY_WITHIN:
        return "Risk is already within tolerance, so no proposed control is needed."
    if plan.outcome is ToleranceOutcome.NOT_ACHIEVABLE:
        locations = "; ".join(
            f"{f'the tolerance of {unit}' if unit else 'tolerance'} is still breached "
            + describe_locations([check for check in checks if check.breached], currency)
            for unit, checks in plan.breaches.items()
        )
        return f"No set of proposed controls is enough. With all of them, {locations}."
    cost, before, after, gap = (
        format_compact(amount, currency)
        for amount in (plan.cost, plan.mean_before, plan.mean_after, plan.gap)
    )
    proof = (
        f"This set is not proved the cheapest: another might cost up to {gap} less."
        if plan.gap
        else "No cheaper set does."
    )
    return (
        f"Buying {len(plan.chosen)} control{'s' * (len(plan.chosen) != 1)} for {cost} in the first "
        f"year brings risk within tolerance. {proof} Expected loss falls from {before} to {after}."
    )


def _group_lines(assessment: Assessment) -> dict[str, list[TolerancePoint]]:
    """The tolerance points by business unit. The portfolio's key is empty."""
    register = assessment.register
    if register.is_filtered:
        raise InputError(
            "A filter leaves out some risks, so the rest cannot be held against the tolerance.",
            "Remove the filter.",
        )
    if not register.tolerance:
        raise InputError("The register sets no tolerance.", "Add rows to its Tolerance sheet.")
    lines: dict[str, list[TolerancePoint]] = {}
    names: dict[str, str] = {}
    for point in register.tolerance:
        unit = names.setdefault(point.business_unit.casefold(), point.business_unit)
        lines.setdefault(unit, []).append(point)
    return lines


def _is_within(total: LossResult, points: list[TolerancePoint]) -> bool:
    """Check each point alone first, which is cheaper than the line and usually decides."""
    lines = (*([point] for point in points), points)
    return not any(check.breached for line in lines for check in check_tolerance(total, line))


def _order_by_efficiency(problem: ControlProblem) -> list[int]:
    """The controls' indices, each removing the most further expected loss for its outlay."""
    residuals, reductions = problem.losses, 1 - problem.multipliers
    outlays, order = problem.outlays, list[int]()
    for _ in outlays:
        prices = outlays / np.maximum(residuals @ reductions, 1e-100)
        prices[order] = np.inf
        order.append(int(prices.argmin()))
        residuals = residuals * problem.multipliers[:, order[-1]]
    return order
