"""The expected value of perfect information (EVPI) about each parameter.

The decision is the set of proposed controls with the least net cost: expected loss plus annualized
cost. A parameter's value is the expected fall in net cost when the set is chosen after learning it.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from math import inf

import numpy as np

from riskxl.distributions import Distribution
from riskxl.numerics.discrete_measure import Array
from riskxl.numerics.net_cost import NetCostSolver, enumerate_products
from riskxl.progress import track_progress
from riskxl.register.budget import ControlProblem
from riskxl.register.controls import get_proposed_controls
from riskxl.register.costs import compute_annualized_cost
from riskxl.register.evidence import UpdatedRegister
from riskxl.register.model import Factor
from riskxl.register.parameters import Key, RiskParameters, build_quantile_grid, group_by_identity

# Tuned for run time: the sets that are enumerated for a register, and the bounds on log2 of those
# for one risk.
_MAX_SET_COUNT = 2**23
_MIN_NEIGHBOURHOOD_SIZE, _MAX_NEIGHBOURHOOD_SIZE = 12, 18
_GRID_POINT_COUNT = 1025  # Tuned: intervals of 0.012 in the normal score; errors near 1e-5.
_MAX_EDGE_COUNT = 4096  # Tuned for run time.
_MIN_MASS = 1e-11  # Tuned: an interval's conditional mean is rounding error below this.
_ROUNDING_TOLERANCE = 1e-11  # Tuned: relative to the net cost.


@dataclass(frozen=True)
class Parameter:
    """An unknown constant: a risk's factor, a control's reduction of it, or the right expert.

    `factor` is None for the expert. The occurrence of a `shared_event` has the first of its rows'
    IDs as `risk_id`.
    """

    risk_id: str
    subject: str
    factor: Factor | None = None
    control_id: str = ""
    shared_event: str = ""


@dataclass(frozen=True)
class InformationValue:
    """The yearly gain from knowing `parameter` before choosing among the proposed controls.

    `is_exact` is False if too many controls overlap for every relevant set to be tried.
    """

    parameter: Parameter
    value: float
    is_exact: bool = True


@dataclass(frozen=True, eq=False)
class _Decision:
    """Each subset of the controls `control_ids` on `risks`, with the other controls optimised."""

    risks: Sequence[RiskParameters]
    control_ids: list[str]
    net_costs: Array  # By subset, at the parameters' means.
    multipliers: Array  # By term (two for each risk) and subset.
    is_exact: bool

    @cached_property
    def losses(self) -> Array:
        return np.concatenate([_replace_infinities(risk.losses) for risk in self.risks])

    def compute_discrete_value(self, masses: Array, losses: Array) -> float:
        """The value of learning which row of conditional `losses` holds."""
        best, value = self.net_costs.argmin(), 0.0
        losses = _replace_infinities(losses)
        changes = losses - np.average(losses, axis=0, weights=masses)
        regrets = self.net_costs - self.net_costs[best]
        slopes = self.multipliers - self.multipliers[:, [best]]
        # A set that the prior optimum beats throughout the box around `changes` is never chosen.
        low, high = (bound[:, None] * slopes for bound in (changes.min(0), changes.max(0)))
        is_candidate = regrets + np.minimum(low, high).sum(axis=0) <= 0
        regrets, slopes = regrets[is_candidate], slopes[:, is_candidate]
        for rows in np.array_split(np.arange(len(masses)), len(masses) * len(regrets) // 2**20 + 1):
            value -= masses[rows] @ (regrets + changes[rows] @ slopes).min(axis=1)
        return float(value)

    def compute_linear_value(self, estimate: Distribution, slopes: Array) -> float:
        """The value of learning X, if each net cost changes by its slope times X - E[X].

        The lower envelope of the lines has a kink wherever the best set changes. Each kink adds its
        change of slope times the expected distance of X beyond it, on the side away from the mean.
        """
        best, value = int(self.net_costs.argmin()), 0.0
        for direction, bound in zip((-1, 1), estimate.support, strict=True):
            current, kinks, steps = best, [], []
            lines = np.arange(len(slopes))
            while len(lines := lines[direction * (slopes[current] - slopes[lines]) > 0]):
                slope_steps = direction * (slopes[current] - slopes[lines])
                distances = (self.net_costs[lines] - self.net_costs[current]) / slope_steps
                index = distances.argmin()
                if distances[index] >= abs(bound - estimate.mean):
                    break
                kinks.append(estimate.mean + direction * distances[index])
                steps.append(slope_steps[index])
                current = lines[index]
            if kinks:
                limits = np.array(kinks)
                upper = estimate.mean if direction > 0 else limits
                value += float((upper - estimate.limited_expected_value(limits)) @ steps)
        return value


def compute_information_values(updated: UpdatedRegister) -> tuple[InformationValue, ...]:
    """The EVPI of each uncertain parameter of a risk with a proposed control, the highest first.

    Raises `InputError` if the proposed controls cannot be compared.
    """
    if not get_proposed_controls(updated.register):
        return ()
    problem, settings = ControlProblem.from_register(updated), updated.register.settings
    costs = np.array([compute_annualized_cost(control, settings) for control in problem.controls])
    solver = NetCostSolver(problem.losses, problem.multipliers, costs)
    size = (_MAX_SET_COUNT // max(len(problem.risks), 1)).bit_length() - 1
    size = min(max(size, _MIN_NEIGHBOURHOOD_SIZE), _MAX_NEIGHBOURHOOD_SIZE)

    @lru_cache(maxsize=1)  # Consecutive parameters belong to one risk.
    def build_decision(indices: tuple[int, ...]) -> _Decision:
        risks = [problem.risks[index] for index in indices]
        acting_ids = {control.id for risk in risks for control in risk.controls}
        is_acting = np.array([control.id in acting_ids for control in problem.controls])
        neighbourhood = solver.enumerate_neighbourhood(is_acting, size)
        multipliers = problem.multipliers[[2 * i + part for i in indices for part in (0, 1)]]
        is_held = solver.optimum[0].copy()
        is_held[neighbourhood.controls] = False
        return _Decision(
            risks,
            [problem.controls[column].id for column in neighbourhood.controls],
            neighbourhood.net_costs,
            enumerate_products(multipliers[:, neighbourhood.controls])
            * multipliers[:, is_held].prod(axis=1, keepdims=True),
            neighbourhood.is_exact,
        )

    chosen_ids = {problem.controls[column].id for column in np.flatnonzero(solver.optimum[0])}
    values = [
        _compute_expert_value(build_decision((index,)))
        for index, risk in enumerate(problem.risks)
        if len(risk.scenarios) > 1
    ]
    for key, indices in track_progress(group_by_identity(problem.risks), "Valuing information"):
        decision = build_decision(tuple(indices))
        risk = decision.risks[0]
        if key.control_id and key.control_id not in risk.existing_ids:
            value = _compute_reduction_value(decision, key, chosen_ids)
        else:
            value = _compute_factor_value(decision, key)
        event = risk.risk.shared_event if risk.get_identity(key)[0] else ""
        subject = risk.describe_key(key)
        parameter = Parameter(risk.risk.id, subject, key.factor, key.control_id, event)
        values.append(_create_value(decision, parameter, value))
    return tuple(sorted(values, key=lambda each: (-each.value, each.parameter.risk_id)))


def _create_value(decision: _Decision, parameter: Parameter, value: float) -> InformationValue:
    is_positive = value > _ROUNDING_TOLERANCE * decision.net_costs.min()
    return InformationValue(parameter, value if is_positive else 0.0, decision.is_exact)


def _compute_expert_value(decision: _Decision) -> InformationValue:
    (risk,) = decision.risks
    masses = np.array([scenario.weight for scenario in risk.scenarios])
    losses = np.array([scenario.compute_losses(risk.existing_ids) for scenario in risk.scenarios])
    value = decision.compute_discrete_value(masses, losses)
    return _create_value(decision, Parameter(risk.risk.id, "Expert"), value)


def _compute_reduction_value(decision: _Decision, key: Key, chosen_ids: set[str]) -> float:
    """For a proposed control's reduction, which is independent of every other parameter."""
    (risk,) = decision.risks
    estimate = risk.prior_reductions[key]
    if key.control_id in decision.control_ids:
        bit = decision.control_ids.index(key.control_id)
        is_selected = np.arange(len(decision.net_costs)) >> bit & 1
    else:
        is_selected = np.full(len(decision.net_costs), int(key.control_id in chosen_ids))
    parts = list(key.parts)
    residuals = decision.losses[parts] @ decision.multipliers[parts]
    return decision.compute_linear_value(estimate, -residuals * is_selected / (1 - estimate.mean))


def _compute_factor_value(decision: _Decision, key: Key) -> float:
    """For a parameter of today's expected loss, which may tell of others, or of the expert."""
    risks = decision.risks
    estimates = list(dict.fromkeys(each for risk in risks for each in risk.group_scenarios(key)))
    is_joint = any(key in scenario.joint_keys for risk in risks for scenario in risk.scenarios)
    with np.errstate(invalid="ignore"):  # An infinite loss is one that no control acts on.
        if len(estimates) == 1 and not is_joint:
            at_zero, at_one = (
                np.concatenate([risk.sum_losses(risk.scenarios, {key: value}) for risk in risks])
                for value in (0.0, 1.0)
            )
            slopes = _replace_infinities(at_one - at_zero) @ decision.multipliers
            return decision.compute_linear_value(estimates[0], slopes)
        edges = _build_edges(estimates)
        tables = [risk.condition_losses(key, edges) for risk in risks]
    is_possible = tables[0][0] > _MIN_MASS
    losses = np.hstack([losses for _, losses in tables])
    return decision.compute_discrete_value(tables[0][0][is_possible], losses[is_possible])


def _build_edges(estimates: Sequence[Distribution]) -> Array:
    """Narrow intervals that cover `estimates`, with each atom in an interval of its own."""
    point_count = max(min(_GRID_POINT_COUNT, _MAX_EDGE_COUNT // len(estimates)), 5)
    grids = [build_quantile_grid(estimate, point_count) for estimate in estimates]
    atoms = np.concatenate([estimate.atoms.values for estimate in estimates])
    return np.unique(np.concatenate([[-1.0, inf], atoms * (1 - 1e-9), *grids]))


def _replace_infinities(losses: Array) -> Array:
    return np.where(np.isfinite(losses), losses, 0.0)
