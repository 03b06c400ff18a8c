"""Values a register's controls, and selects the best set for a budget."""

from dataclasses import dataclass

from riskxl.diagnostics import Option
from riskxl.errors import InputError
from riskxl.register.analysis import RegisterAnalysis
from riskxl.register.budget import Plan
from riskxl.register.controls import ControlValue
from riskxl.register.tolerance_plan import find_tolerance_plan


@dataclass(frozen=True)
class PlanResult:
    """The outcome of `plan_controls`.

    Attributes
    ----------
    analysis : RegisterAnalysis
    plan : Plan or None
        The proposed controls that minimise expected loss within the budget, or the cheapest that
        meet the tolerance; None if neither was asked for.
    frontier : tuple of Plan
        The best plans for other budgets, by increasing cost; empty with no budget.
    """

    analysis: RegisterAnalysis
    plan: Plan | None = None
    frontier: tuple[Plan, ...] = ()

    @property
    def controls(self) -> tuple[ControlValue, ...]:
        """The value of each control by itself, computed on first use."""
        return self.analysis.control_values


def plan_controls(
    analysis: RegisterAnalysis, budget: float | None = None, *, tolerance: bool = False
) -> PlanResult:
    """Select the proposed controls for `budget`, a first-year outlay, or to meet the tolerance."""
    if tolerance:
        if budget is not None:
            raise InputError(
                "A plan is either the best for a budget or the cheapest that meets the tolerance.",
                t"Give {Option('budget')} or {Option('tolerance')}, not both.",
            )
        return PlanResult(analysis, find_tolerance_plan(analysis.annual_assessment))
    if budget is None:
        return PlanResult(analysis)
    planner = analysis.planner
    plan = planner.find_best_plan(budget)
    return PlanResult(analysis, plan, planner.compute_frontier(plan))
