"""The searches over sets of controls, against enumeration."""

import numpy as np
import pytest

from riskxl.numerics.monotone_search import MonotoneSearch
from riskxl.numerics.net_cost import NetCostSolver


def list_subsets(size):
    return (np.arange(2**size)[:, None] >> np.arange(size) & 1).astype(bool)


@pytest.mark.parametrize("seed", range(12))
def test_net_cost_solver_matches_enumeration(seed):
    rng, subsets = np.random.default_rng(seed), list_subsets(15)
    density = (0.1, 0.25, 0.6)[seed % 3]
    multipliers = np.where(rng.random((20, 15)) < density, rng.uniform(0.2, 0.9, (20, 15)), 1)
    losses = rng.lognormal(5, 1, 20)
    costs = losses @ (1 - multipliers) * rng.uniform(0.1, 0.9, 15)
    net_costs = np.exp(subsets @ np.log(multipliers).T) @ losses + subsets @ costs
    solver = NetCostSolver(losses, multipliers, costs)
    best, is_proved = solver.optimum
    assert is_proved
    assert net_costs[best @ 2 ** np.arange(15)] == pytest.approx(net_costs.min())
    for max_size in (5, 15):
        result = solver.enumerate_neighbourhood(np.arange(15) < 3, max_size)
        indices = subsets[:, result.controls] @ 2 ** np.arange(3)
        expected = np.array([net_costs[indices == index].min() for index in range(8)])
        assert result.is_exact or max_size < 15
        assert (result.net_costs >= expected * (1 - 1e-12)).all()
        assert not result.is_exact or result.net_costs == pytest.approx(expected)


@pytest.mark.parametrize("max_test_count", [3, 25, 1000])
@pytest.mark.parametrize("seed", range(10))
def test_monotone_search_brackets_the_cheapest_subset(seed, max_test_count):
    rng, subsets, tested = np.random.default_rng(seed), list_subsets(10), []
    costs, gains = rng.integers(0, 20, 10).astype(float), rng.random((10, 2))
    targets = 0.55 * gains.sum(axis=0)

    def is_sufficient(items):
        tested.append(items)
        return (gains[list(items)].sum(axis=0) >= targets).all()

    result = MonotoneSearch(costs.tolist(), is_sufficient, max_test_count).solve()
    assert len(tested) <= max_test_count
    assert is_sufficient(result.chosen)
    cheapest = (subsets @ costs)[(subsets @ gains >= targets).all(axis=1)].min()
    cost = costs[list(result.chosen)].sum()
    assert cost - result.optimality_gap <= cheapest <= cost
    assert result.optimality_gap == 0 or max_test_count < 1000
