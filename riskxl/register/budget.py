"""Selects the proposed controls that minimize expected loss within a budget."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from enum import StrEnum
from math import fsum, isinf

import numpy as np

from riskxl.errors import InputError
from riskxl.numerics.branch_and_bound import MAX_SEARCH_COST, BranchAndBoundSolver
from riskxl.numerics.discrete_measure import Array
from riskxl.progress import track_progress
from riskxl.register.controls import compute_part_multipliers, get_proposed_controls
from riskxl.register.costs import compute_annualized_cost, get_outlay, require_costs
from riskxl.register.evidence import UpdatedRegister
from riskxl.register.expected_loss import compute_expected_losses
from riskxl.register.model import Control, Settings
from riskxl.register.parameters import RiskParameters, list_risk_parameters
from riskxl.register.tolerance import ToleranceCheck

MAX_CONTROLS = 500  # Tuned for run time.
FRONTIER_STEPS = 25  # Tuned for the chart.
_FRONTIER_SEARCH_COST = MAX_SEARCH_COST // 10  # Tuned: for each point of the frontier.


class ToleranceOutcome(StrEnum):
    """The result of a search for the cheapest set that meets tolerance. JSON uses the values."""

    ALREADY_WITHIN = "already_within"
    CHEAPEST = "cheapest"
    NOT_PROVED = "not_proved"
    NOT_ACHIEVABLE = "not_achievable"


@dataclass(frozen=True)
class Plan:
    """The `chosen` controls for a `budget` or for tolerance, and their effect on expected loss.

    Attributes
    ----------
    budget, cost : float
        The limit on the first year's outlay, and that outlay. They are equal for tolerance.
    gap : float
        0 if the plan is proved optimal. Otherwise, how much more expected loss another set might
        remove for the budget, or how much less another set that meets tolerance might cost.
    annualized_cost : float
        The annual costs, plus the one-off costs spread over the planning years.
    outcome : ToleranceOutcome or None
        None for a budget.
    breaches : mapping of str to tuple of ToleranceCheck
        If no set meets tolerance, the checks of each line that is breached with every control, by
        business unit. The portfolio's key is empty.
    """

    budget: float
    chosen: tuple[Control, ...]
    cost: float
    mean_before: float
    mean_after: float
    mean_removed: float
    gap: float
    annualized_cost: float
    outcome: ToleranceOutcome | None = None
    breaches: Mapping[str, tuple[ToleranceCheck, ...]] = field(default_factory=dict, hash=False)


@dataclass(frozen=True, eq=False)
class ControlProblem:
    """The proposed `controls`, and the `risks` that they act on, as arrays for a solver.

    Each risk has two terms, its expected primary and secondary loss. A proposed control's reduction
    is independent of all else, so its mean gives the `multipliers` (term by control) of `losses`.
    """

    controls: tuple[Control, ...]
    risks: tuple[RiskParameters, ...]
    losses: Array
    multipliers: Array
    mean: float  # The expected loss of all risks, today.
    settings: Settings

    @classmethod
    def from_register(cls, updated: UpdatedRegister) -> ControlProblem:
        """Raises `InputError` unless there are proposed controls that can be compared."""
        controls = sorted(get_proposed_controls(updated.register), key=lambda control: control.id)
        _require_candidates(controls)
        parts = {risk.id: compute_expected_losses(risk) for risk in updated.residual_risks.values()}
        effects = [compute_part_multipliers(control) for control in controls]
        rows = {risk_id: row for row, risk_id in enumerate(sorted(set().union(*effects)))}
        multipliers = np.ones((len(rows), 2, len(effects)))
        for column, (control, effect) in enumerate(zip(controls, effects, strict=True)):
            for risk_id, part_multipliers in effect.items():
                multipliers[rows[risk_id], :, column] = part_multipliers
                pairs = zip(parts[risk_id], part_multipliers, strict=True)
                if any(isinf(loss) and multiplier < 1 for loss, multiplier in pairs):
                    raise InputError(
                        f"control {control.id} acts on risk {risk_id}, whose expected loss is "
                        "infinite, so sets of controls cannot be compared.",
                        "Give that loss a tail with a finite mean.",
                        control.address,
                    )
        losses = np.array([parts[risk_id] for risk_id in rows]).ravel()
        losses[np.isinf(losses)] = 0  # No control affects these parts.
        parameters = list_risk_parameters(updated)
        return cls(
            tuple(controls),
            tuple(parameters[risk_id] for risk_id in rows),
            losses,
            multipliers.reshape(len(losses), len(controls)),
            fsum(part for pair in parts.values() for part in pair),
            updated.register.settings,
        )

    @property
    def outlays(self) -> Array:
        return np.array([get_outlay(control) for control in self.controls], dtype=float)

    def build_plan(self, indices: Iterable[int], budget: float, gap: float) -> Plan:
        """The plan that buys the controls at `indices`."""
        columns = sorted(indices)
        chosen = tuple(self.controls[column] for column in columns)
        removed = float(self.losses @ (1 - self.multipliers[:, columns].prod(axis=1)))
        return Plan(
            budget,
            chosen,
            fsum(map(get_outlay, chosen)),
            self.mean,
            max(self.mean - removed, 0.0),
            removed,
            gap,
            fsum(compute_annualized_cost(control, self.settings) for control in chosen),
        )


class Planner:
    """Selects among the proposed controls of `updated`, for its residual risks."""

    def __init__(self, updated: UpdatedRegister) -> None:
        self._problem = problem = ControlProblem.from_register(updated)
        self._solver = BranchAndBoundSolver(problem.losses, problem.multipliers, problem.outlays)

    def find_best_plan(self, budget: float, max_search_cost: int = MAX_SEARCH_COST) -> Plan:
        """The set that leaves the least expected loss, for a first year's outlay up to `budget`."""
        solution = self._solver.solve(budget, max_search_cost)
        return self._problem.build_plan(solution.chosen, budget, solution.optimality_gap)

    def compute_frontier(self, *known_plans: Plan) -> tuple[Plan, ...]:
        """The efficient frontier, from a budget of 0 to the cost of all controls.

        Each budget is below the last plan's cost, so only plans close to another are skipped.
        """
        budget = float(self._problem.outlays.sum())
        min_step, plans = budget / FRONTIER_STEPS, list(known_plans)
        for _ in track_progress(range(FRONTIER_STEPS + 2), "Trying budgets"):
            plans.append(self.find_best_plan(budget, _FRONTIER_SEARCH_COST))
            if not plans[-1].cost:
                break
            budget = max(min(plans[-1].cost * (1 - 1e-9), budget - min_step), 0)
        frontier: list[Plan] = []
        for plan in sorted(plans, key=lambda plan: (plan.cost, -plan.mean_removed)):
            if not frontier or plan.mean_removed > frontier[-1].mean_removed:
                frontier.append(plan)
        return tuple(frontier)


def _require_candidates(controls: Sequence[Control]) -> None:
    if not controls:
        raise InputError(
            "The register has no proposed controls to choose from.",
            "Add rows to its Controls sheet with the Status Proposed.",
        )
    if len(controls) > MAX_CONTROLS:
        raise InputError(
            f"{len(controls):,} controls are proposed, and sets can be chosen among "
            f"{MAX_CONTROLS} at most.",
            "Remove those with the lowest return.",
        )
    require_costs(controls)
