"""Branch and bound for the set of controls that minimises expected loss within a budget.

Expected loss is a sum of terms, and each control multiplies some of them by a factor from 0 to 1. A
beam search branches on one control at a time, for all partial solutions at once. Its limit is an
operation count and not a time, so the result is the same on every machine.
"""

from dataclasses import dataclass
from functools import cache

import numpy as np
from numpy.typing import NDArray

from riskxl.numerics.discrete_measure import Array

MAX_SEARCH_COST = 1_500_000  # Tuned: the beam width times the number of non-unit multipliers.
_INITIAL_BEAM_WIDTH = 8  # Tuned.
_TIE_TOLERANCE = 1e-11  # Tuned: relative to the loss that controls can affect.
_MAX_STRENGTH = 100.0  # Derived: -log(multiplier) for a multiplier of 0; exp(-100) is negligible.


@dataclass(frozen=True)
class Selection:
    chosen: tuple[int, ...]
    cost: float
    loss: float
    optimality_gap: float  # The optimum is at least `loss` less this; 0 if proved optimal.


class _Stage:
    """The structure of the problem once the controls before `start` are decided.

    An entry is a non-zero strength of an undecided control. Entries are sorted by term.
    """

    def __init__(self, strengths: Array, start: int) -> None:
        self.is_undecided = strengths[:, start:].any(axis=1)  # By term.
        self.overlapping = np.flatnonzero(strengths[self.is_undecided, :start].any(axis=0))
        undecided = strengths[self.is_undecided, start:]
        self.terms, self.controls = np.nonzero(undecided)
        self.strengths = undecided[self.terms, self.controls]
        self._term_starts = np.unique(self.terms, return_index=True)[1]
        self._control_order = np.argsort(self.controls, kind="stable")
        self._active_controls, self._control_starts = np.unique(
            self.controls[self._control_order], return_index=True
        )
        self._control_count = undecided.shape[1]

    def sum_by_term(self, values: Array) -> Array:
        """Sum the columns of `values`, which has one for each entry."""
        return np.add.reduceat(values, self._term_starts, axis=1)

    def sum_by_control(self, values: Array) -> Array:
        sums = np.zeros((len(values), self._control_count))
        sums[:, self._active_controls] = np.add.reduceat(
            values[:, self._control_order], self._control_starts, axis=1
        )
        return sums


class BranchAndBoundSolver:
    """A solver for `losses` (by term), `multipliers` (term by control) and `costs` (by control)."""

    def __init__(self, losses: Array, multipliers: Array, costs: Array) -> None:
        multipliers, merged = np.unique(multipliers, axis=0, return_inverse=True)
        losses = np.bincount(merged.ravel(), losses, len(multipliers)).astype(float)
        is_affected = (multipliers < 1).any(axis=1) & (losses > 0)
        self._unaffected_loss = float(losses[~is_affected].sum())
        self._losses, multipliers = losses[is_affected], multipliers[is_affected]
        self._order = _choose_search_order(self._losses, multipliers)
        self._multipliers = multipliers[:, self._order]
        self._costs = costs[self._order]
        self._strengths = -np.log(np.maximum(self._multipliers, np.exp(-_MAX_STRENGTH)))
        self._tie_tolerance = _TIE_TOLERANCE * self._losses.sum()
        self._get_stage = cache(lambda start: _Stage(self._strengths, start))

    def solve(self, budget: float, work: int = MAX_SEARCH_COST) -> Selection:
        """The optimal set, and the cheapest of ties. The beam widens until optimality is proved."""
        max_width = max(work // (int(np.count_nonzero(self._strengths)) + len(self._costs) + 1), 1)
        selected = np.zeros(len(self._costs), dtype=bool)
        lower_bound, width = 0.0, min(_INITIAL_BEAM_WIDTH, max_width)
        while True:
            selected, pruned_bound = self._search(budget * (1 + 1e-12), width, selected)
            lower_bound = max(lower_bound, pruned_bound)
            loss = self._compute_residual_loss(selected)
            if lower_bound >= loss - self._tie_tolerance or width == max_width:
                break
            width = min(width * 12, max_width)
        for control in np.flatnonzero(selected):
            selected[control] = False
            selected[control] = (
                self._compute_residual_loss(selected) > loss
            )  # Drop a control that has no effect.
        return Selection(
            tuple(sorted(self._order[selected].tolist())),
            float(self._costs[selected].sum()),
            self._unaffected_loss + loss,
            float(loss - lower_bound) if loss - lower_bound > self._tie_tolerance else 0.0,
        )

    def _compute_residual_loss(self, selected: NDArray[np.bool_]) -> float:
        return float(self._losses @ self._multipliers[:, selected].prod(axis=1))

    def _search(
        self, budget: float, width: int, best: NDArray[np.bool_]
    ) -> tuple[NDArray[np.bool_], float]:
        """The incumbent solution, and the least lower bound of the branches that `width` pruned."""
        # One row for each partial solution: 0 or 1 where decided, and a relaxed value elsewhere.
        selected = np.zeros((1, len(self._costs)))
        residuals, total_costs = self._losses[None, :], np.zeros(1)
        best_loss, pruned_bound = self._compute_residual_loss(best), np.inf
        for step, cost in enumerate(self._costs):
            feasible = np.flatnonzero(total_costs + cost <= budget)
            selected[:, step] = 0
            selected = np.concatenate([selected, selected[feasible]])
            selected[len(total_costs) :, step] = 1
            residuals = np.concatenate(
                [residuals, residuals[feasible] * self._multipliers[:, step]]
            )
            total_costs = np.concatenate([total_costs, total_costs[feasible] + cost])

            indices = self._filter_undominated(step, selected, residuals.sum(axis=1), total_costs)
            selected, residuals, total_costs = (
                selected[indices],
                residuals[indices],
                total_costs[indices],
            )
            bounds = self._compute_lower_bounds(
                step + 1, selected[:, step + 1 :], residuals, budget - total_costs
            )
            indices = np.argsort(bounds, kind="stable")
            indices = indices[bounds[indices] <= best_loss + self._tie_tolerance]
            if len(indices) > width:
                pruned_bound = min(pruned_bound, bounds[indices[width]])
            selected, residuals, total_costs = (
                selected[indices[:width]],
                residuals[indices[:width]],
                total_costs[indices[:width]],
            )
        selected = np.concatenate([selected > 0, best[None, :]])
        losses = np.append(residuals.sum(axis=1), best_loss)
        tied = selected[losses <= losses.min() + self._tie_tolerance]
        return tied[np.argmin(tied @ self._costs)], pruned_bound

    def _filter_undominated(
        self, step: int, selected: Array, losses: Array, total_costs: Array
    ) -> NDArray[np.intp]:
        """Indices of the Pareto-optimal rows among those that agree on all overlapping controls."""
        signatures = np.packbits(selected[:, self._get_stage(step + 1).overlapping] > 0, axis=1)
        order = np.lexsort((losses, total_costs, *signatures.T))
        groups = np.cumsum(np.append(False, np.diff(signatures[order], axis=0).any(axis=1)))
        # Offsetting each group's ranks lets one running minimum serve all groups.
        ranks = np.unique(losses[order], return_inverse=True)[1] - groups[: len(order)] * len(order)
        return order[ranks < np.minimum.accumulate(np.append(len(order), ranks))[:-1]]

    def _compute_lower_bounds(
        self, start: int, relaxed: Array, residuals: Array, slack: Array
    ) -> Array:
        """A lower bound on the loss of each partial solution. Updates `relaxed` in place.

        A term's multiplier is exp(-u), where u is the sum of the selected strengths. Replacing that
        curve by its tangent below any level keeps it convex, so a set's reduction is at most the
        sum of its members' separate reductions, which a fractional knapsack bounds. The levels come
        from `relaxed`, which moves towards the knapsack's solution (the Frank-Wolfe method).
        """
        stage, costs = self._get_stage(start), self._costs[start:]
        is_undecided, terms, strength = stage.is_undecided, stage.terms, stage.strengths
        fixed_loss, residuals = residuals[:, ~is_undecided].sum(axis=1), residuals[:, is_undecided]
        affordable = costs <= slack[:, None]
        relaxed *= affordable
        bounds = fixed_loss
        for step_size in (0.5, 0.25, 0.15) if start == 1 else (0.25, 0.15):
            # The tightest level solves level = sum(relaxed * min(strength, level)).
            shares = relaxed[:, stage.controls]
            level = stage.sum_by_term(shares * strength)[:, terms]
            levels = stage.sum_by_term(shares * np.minimum(strength, level))
            slope = np.exp(-levels)
            level = levels[:, terms]
            separate_gains = np.where(
                strength <= level,
                slope[:, terms] * strength,
                slope[:, terms] * (1 + level) - np.exp(-strength),
            )
            gains = stage.sum_by_control(residuals[:, terms] * separate_gains) * affordable
            fractions = _solve_fractional_knapsack(gains, costs, slack)
            intercept = (residuals * slope * (1 + levels)).sum(axis=1)
            bounds = np.maximum(bounds, fixed_loss + intercept - (gains * fractions).sum(axis=1))
            relaxed += step_size * (fractions - relaxed)
        return bounds


def _choose_search_order(losses: Array, multipliers: Array) -> NDArray[np.intp]:
    """Order controls by connected component of overlap, then by descending loss reduction."""
    terms, controls = np.nonzero(multipliers < 1)
    clusters = np.arange(multipliers.shape[1])
    while True:  # Each control takes the lowest label of those that it shares a term with.
        lowest, previous = np.full(len(multipliers), len(clusters)), clusters.copy()
        np.minimum.at(lowest, terms, clusters[controls])
        np.minimum.at(clusters, controls, lowest[terms])
        if np.array_equal(clusters, previous):
            break
    gains = losses @ (1 - multipliers)
    return np.lexsort((-gains, clusters, -np.bincount(clusters, gains)[clusters]))


def _solve_fractional_knapsack(gains: Array, costs: Array, slack: Array) -> Array:
    """For each row, the selected fraction of each control, in descending order of gain / cost."""
    prices, rows = costs * (gains > 0), np.arange(len(gains))[:, None]
    order = np.argsort(prices / np.where(gains > 0, gains, 1), axis=1, kind="stable")
    prices = prices[rows, order]
    remaining_budget = slack[:, None] - (prices.cumsum(axis=1) - prices)
    sorted_fractions = np.divide(
        remaining_budget, prices, out=np.ones_like(remaining_budget), where=prices > 0
    ).clip(0, 1)
    fractions = np.empty_like(sorted_fractions)
    fractions[rows, order] = sorted_fractions
    return fractions * (gains > 0)
