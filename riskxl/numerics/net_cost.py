"""Minimises net cost, the expected loss plus the controls' cost, over sets of controls.

Expected loss is a sum of terms, and each control multiplies some of them by a factor from 0 to 1.
A control therefore gains less the more others are selected. So it is in every optimum if it pays
beside all that may be selected, and in none if it does not pay beside those that must be.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from riskxl.numerics.discrete_measure import Array, Mask

MAX_NODE_COUNT = 2000  # Tuned for run time: the nodes of the branch and bound.
_LEAF_SIZE = 12  # Tuned: the sets of this many free controls are enumerated.
_MIN_MULTIPLIER = 1e-100  # Derived: stands for 0, so that a product can be divided by its factors.


def enumerate_products(multipliers: Array) -> Array:
    """Each row's product over every subset of columns. Bit j of the index selects column j."""
    products = np.ones((len(multipliers), 1))
    for column in multipliers.T:
        products = np.hstack([products, products * column[:, None]])
    return products


@dataclass(frozen=True, eq=False)
class Neighbourhood:
    """The least net cost for each subset of `controls`, indexed as in `enumerate_products`."""

    controls: NDArray[np.intp]
    net_costs: Array
    is_exact: bool  # False if other controls were held at the optimum without proof.


class NetCostSolver:
    """A solver for `losses` (by term), `multipliers` (term by control) and `costs` (by control)."""

    def __init__(self, losses: Array, multipliers: Array, costs: Array) -> None:
        multipliers, merged = np.unique(multipliers, axis=0, return_inverse=True)
        self._losses = np.bincount(merged.ravel(), losses, len(multipliers))
        self._multipliers = np.maximum(multipliers, _MIN_MULTIPLIER)
        self._logs = np.log(self._multipliers)
        self._reductions = 1 - self._multipliers
        self._odds = self._reductions / self._multipliers
        self._costs = costs
        incidence = (self._reductions > 0).astype(float)
        self._overlaps = incidence.T @ incidence > 0

    @cached_property
    def optimum(self) -> tuple[Mask, bool]:
        """The best set that was found, and whether it is proved optimal."""
        best = self._improve_locally(np.zeros(len(self._costs), dtype=bool))
        _, free = self._apply_dominance(np.zeros_like(best), np.ones_like(best))
        is_proved = True
        while free.any():
            component = self._find_component(np.arange(len(free)) == free.argmax(), free)
            best, is_complete = self._search(best, component)
            is_proved, free = is_proved and is_complete, free & ~component
        return best if is_proved else self._improve_locally(best), is_proved

    def enumerate_neighbourhood(self, controls: Mask, max_size: int) -> Neighbourhood:
        """Try every subset of `controls`, with the best choice of the other controls for each.

        At most `max_size` controls vary. If more could, those nearest to breaking even do.
        """
        best, is_proved = self.optimum
        _, free = self._apply_dominance(np.zeros_like(best), np.ones_like(best), protected=controls)
        indices = np.flatnonzero(self._find_component(controls, free))
        margins = np.abs(np.log((self._compute_gains(best) + 1e-300) / (self._costs + 1e-100)))
        is_distant = ~self._overlaps[controls].any(axis=0)
        order = np.lexsort((margins[indices], is_distant[indices], ~controls[indices]))
        varied = indices[order[:max_size]]
        own = varied[controls[varied]]
        net_costs = self._enumerate(best, varied).reshape(-1, 2 ** len(own)).min(axis=0)
        return Neighbourhood(own, net_costs, is_proved and len(indices) <= max_size)

    def _compute_residuals(self, selected: Mask) -> Array:
        return self._losses * np.exp(self._logs @ selected)

    def _compute_net_cost(self, selected: Mask) -> float:
        return float(self._compute_residuals(selected).sum() + self._costs @ selected)

    def _compute_gains(self, selected: Mask) -> Array:
        """The loss that each control removes, given the other controls in `selected`."""
        residuals = self._compute_residuals(selected)
        return np.asarray(np.where(selected, residuals @ self._odds, residuals @ self._reductions))

    def _apply_dominance(
        self, selected: Mask, free: Mask, protected: Mask | np.bool_ = np.False_
    ) -> tuple[Mask, Mask]:
        """Decide each `free` control, unless `protected`, on which all optima agree."""
        while True:
            candidates = free & ~protected
            included = candidates & (self._compute_gains(selected | free) > self._costs)
            excluded = candidates & (self._compute_gains(selected) < self._costs)
            if not (included | excluded).any():
                return selected, free
            selected, free = selected | included, free & ~(included | excluded)

    def _find_component(self, seeds: Mask, free: Mask) -> Mask:
        """`seeds`, and the `free` controls that a chain of overlaps connects to them."""
        while (added := self._overlaps[seeds].any(axis=0) & free & ~seeds).any():
            seeds = seeds | added
        return seeds

    def _enumerate(self, selected: Mask, indices: NDArray[np.intp]) -> Array:
        """The net cost of `selected` with each subset of the controls at `indices`."""
        fixed = selected.copy()
        fixed[indices] = False
        residuals, multipliers = self._compute_residuals(fixed), self._multipliers[:, indices]
        is_affected, half = (multipliers < 1).any(axis=1), len(indices) // 2
        low = enumerate_products(multipliers[is_affected, :half])
        high = enumerate_products(multipliers[is_affected, half:])
        costs = np.array([residuals[~is_affected].sum() + self._costs @ fixed])
        for cost in self._costs[indices]:
            costs = np.append(costs, costs + cost)
        return ((high.T * residuals[is_affected]) @ low).ravel() + costs

    def _improve_locally(self, selected: Mask) -> Mask:
        """Add, drop or swap controls until no such move lowers the net cost."""
        flips = np.eye(len(selected), dtype=bool)
        while True:
            moves = []
            for start in (selected, *(selected ^ flips[selected])):
                savings = (self._compute_gains(start) - self._costs) * np.where(start, -1, 1)
                moves.append(start ^ flips[savings.argmax()])
            move = min(moves, key=self._compute_net_cost)
            if self._compute_net_cost(move) >= self._compute_net_cost(selected):
                return selected
            selected = move

    def _search(self, best: Mask, component: Mask) -> tuple[Mask, bool]:
        """Optimise the controls in `component`. The flag is False at MAX_NODE_COUNT nodes."""
        stack, best_cost = [(best & ~component, component)], self._compute_net_cost(best)
        for _ in range(MAX_NODE_COUNT):
            if not stack:
                break
            selected, free = self._apply_dominance(*stack.pop())
            indices = np.flatnonzero(free)
            if len(indices) <= _LEAF_SIZE:
                net_costs = self._enumerate(selected, indices)
                if net_costs.min() < best_cost:
                    best, best_cost = selected.copy(), float(net_costs.min())
                    best[indices] = net_costs.argmin() >> np.arange(len(indices)) & 1
                continue
            savings = (self._compute_gains(selected) - self._costs)[indices]
            if self._compute_net_cost(selected) - savings.sum() < best_cost:
                branch = np.arange(len(free)) == indices[savings.argmax()]
                stack += [(selected, free & ~branch), (selected | branch, free & ~branch)]
        return best, not stack
