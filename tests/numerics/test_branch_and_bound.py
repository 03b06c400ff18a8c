"""The branch-and-bound solver, against brute force and a mixed-integer solver."""

import numpy as np
import pytest
from scipy import optimize

from riskxl.numerics.branch_and_bound import BranchAndBoundSolver


def generate_problem(seed, terms, measures, max_effects):
    rng = np.random.default_rng(seed)
    losses = rng.lognormal(12, 1, terms)
    multipliers = np.ones((terms, measures))
    for measure in range(measures):
        touched = rng.choice(terms, min(terms, rng.integers(1, max_effects + 1)), replace=False)
        multipliers[touched, measure] = rng.uniform(0.2, 0.95, len(touched))
    # Costs that follow the benefits make the hardest knapsacks.
    costs = losses @ (1 - multipliers) * rng.uniform(0.3, 0.33 if seed % 2 else 1.5, measures)
    return losses, multipliers, costs.round(-2)


def solve_by_enumeration(losses, multipliers, costs, budget):
    sets = (np.arange(2 ** len(costs))[:, None] >> np.arange(len(costs))) & 1 > 0
    sets = sets[sets @ costs <= budget]
    return (np.where(sets[:, None, :], multipliers, 1).prod(axis=2) @ losses).min()


def solve_as_milp(losses, multipliers, costs, budget):
    """Each effect removes a fraction of the term's residual after the preceding effects."""
    terms, measures = np.nonzero(multipliers < 1)
    cuts, count = 1 - multipliers[terms, measures], len(terms)
    earlier = (terms[:, None] == terms) & np.tri(count, k=-1, dtype=bool)
    rows = np.block(
        [
            [costs[None, :], np.zeros((1, count))],
            [-np.eye(len(costs))[measures], np.eye(count)],
            [np.zeros((count, len(costs))), np.eye(count) + earlier * cuts],
        ]
    )
    actual = optimize.milp(
        np.append(np.zeros(len(costs)), -losses[terms] * cuts),
        constraints=optimize.LinearConstraint(rows, ub=[budget, *[0] * count, *[1] * count]),
        integrality=[1] * len(costs) + [0] * count,
        bounds=optimize.Bounds(0, 1),
        options={"mip_rel_gap": 0},
    )
    return losses.sum() + actual.fun


def test_optimum_differs_from_greedy_selection():
    actual = BranchAndBoundSolver(
        np.array([60.0, 100, 120]), 1 - np.eye(3), np.array([10.0, 20, 30])
    ).solve(50)
    assert (actual.chosen, actual.cost, actual.loss, actual.optimality_gap) == ((1, 2), 50, 60, 0)


@pytest.mark.parametrize("seed", range(40))
def test_agrees_with_brute_force(seed):
    losses, multipliers, costs = generate_problem(
        seed, terms=1 + seed % 9, measures=11, max_effects=4
    )
    if seed % 5 == 0:
        multipliers[0, 0], costs[1] = 0, 0  # A multiplier of 0, and a cost of 0.
    budget = costs.sum() * (seed + 0.5) / 40
    actual = BranchAndBoundSolver(losses, multipliers, costs).solve(budget)
    assert actual.loss == pytest.approx(
        solve_by_enumeration(losses, multipliers, costs, budget), abs=1e-6
    )
    assert actual.loss == pytest.approx(
        losses @ multipliers[:, actual.chosen].prod(axis=1), abs=1e-6
    )
    assert actual.cost == costs[list(actual.chosen)].sum() <= budget
    assert actual.optimality_gap == 0


@pytest.mark.parametrize("seed", range(4))
def test_fifty_overlapping_controls_match_milp(seed):
    losses, multipliers, costs = generate_problem(seed, terms=40, measures=50, max_effects=3)
    budget = costs.sum() / 4
    actual = BranchAndBoundSolver(losses, multipliers, costs).solve(budget)
    assert actual.optimality_gap == 0
    assert actual.loss == pytest.approx(solve_as_milp(losses, multipliers, costs, budget), rel=1e-7)


def test_truncated_search_reports_valid_optimality_gap():
    misses = 0
    for seed in range(1, 40, 2):
        losses, multipliers, costs = generate_problem(seed, terms=12, measures=12, max_effects=3)
        budget = costs.sum() / 3
        actual = BranchAndBoundSolver(losses, multipliers, costs).solve(budget, work=1)
        best = solve_by_enumeration(losses, multipliers, costs, budget)
        assert actual.loss - actual.optimality_gap - 1e-6 <= best <= actual.loss + 1e-6
        misses += actual.loss > best + 1e-6
    assert misses > 3


def test_ties_select_the_cheapest_set():
    multipliers = np.array([[0.0, 0.0, 0.5, 1.0]])
    actual = BranchAndBoundSolver(np.array([100.0]), multipliers, np.array([30.0, 20, 0, 0])).solve(
        1000
    )
    assert (actual.chosen, actual.cost, actual.loss) == ((1,), 20, 0)


def test_total_cost_equal_to_budget_is_feasible():
    actual = BranchAndBoundSolver(
        np.array([1.0, 1]), 1 - np.eye(2) / 2, np.array([0.1, 0.2])
    ).solve(0.3)
    assert actual.chosen == (0, 1)


def test_controls_with_no_effect():
    actual = BranchAndBoundSolver(
        np.array([5.0, 0]), np.array([[1.0], [0.5]]), np.array([1.0])
    ).solve(9)
    assert (actual.chosen, actual.loss, actual.optimality_gap) == ((), 5, 0)
