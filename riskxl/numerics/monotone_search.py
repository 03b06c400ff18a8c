"""The cheapest set that passes a costly test which every superset of a passing set also passes."""

from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from math import fsum

type Subset = frozenset[int]

_NODES_PER_TEST = 200  # Tuned: bounds the nodes that earlier tests decide at no cost.
_TIE_FACTOR = 1 - 1e-12  # Derived: costs that differ by rounding error are equal.


@dataclass(frozen=True)
class CheapestSubset:
    chosen: Subset
    optimality_gap: float  # Another set may cost this much less; 0 if proved cheapest.


class _TestLimitError(Exception):
    """The search has used all its tests."""


class MonotoneSearch:
    """A search among items with `costs`, the most promising first. The full set must pass.

    `is_sufficient` is called at most `max_test_count` times, so the result is reproducible.
    """

    def __init__(
        self, costs: Sequence[float], is_sufficient: Callable[[Subset], bool], max_test_count: int
    ) -> None:
        self._costs, self._is_sufficient = costs, is_sufficient
        self._max_test_count = max_test_count
        self._best = frozenset(range(len(costs)))
        self._passed = [self._best]
        self._failed: list[Subset] = []
        # The open branches: the included items, and the index of the first undecided item.
        self._stack: list[tuple[Subset, int]] = [(frozenset(), 0)]

    def solve(self) -> CheapestSubset:
        items = range(len(self._costs))
        with suppress(_TestLimitError):
            self._minimize(items)
            for item in sorted(self._best, key=lambda item: -self._costs[item]):
                self._minimize([other for other in items if other != item])
            self._search_branches()
            self._minimize(sorted(self._best))  # Drops free items that are not needed.
        cost = self._sum_costs(self._best)
        bound = min((self._sum_costs(included) for included, _ in self._stack), default=cost)
        return CheapestSubset(self._best, max(cost - bound, 0.0))

    def _sum_costs(self, items: Iterable[int]) -> float:
        return fsum(self._costs[item] for item in items)

    def _test(self, items: Iterable[int]) -> bool:
        """Whether `items` pass, from earlier results where possible. Updates the incumbent."""
        subset = frozenset(items)
        if any(subset <= failed for failed in self._failed):
            return False
        if not any(subset >= passed for passed in self._passed):
            if len(self._passed) + len(self._failed) > self._max_test_count:
                raise _TestLimitError
            if not self._is_sufficient(subset):
                self._failed.append(subset)
                return False
            self._passed.append(subset)
        self._best = min(self._best, subset, key=lambda each: (self._sum_costs(each), len(each)))
        return True

    def _minimize(self, items: Sequence[int]) -> None:
        """Bisect for the shortest passing prefix of `items`, then drop each redundant item."""
        if not self._test(items):
            return
        low, high = 0, len(items)
        while low < high:
            middle = (low + high) // 2
            low, high = (low, middle) if self._test(items[:middle]) else (middle + 1, high)
        kept = set(items[:high])
        for item in sorted(kept, key=lambda item: (-self._costs[item], -item)):
            if self._test(kept - {item}):
                kept.remove(item)

    def _search_branches(self) -> None:
        """Depth-first search. A branch is pruned if it fails with every item that it can afford."""
        for _ in range(_NODES_PER_TEST * self._max_test_count):
            if not self._stack:
                return
            included, start = self._stack[-1]
            slack = self._sum_costs(self._best) * _TIE_FACTOR - self._sum_costs(included)
            affordable = [i for i in range(start, len(self._costs)) if self._costs[i] < slack]
            is_open = slack > 0 and self._test(included.union(affordable))
            self._stack.pop()
            if is_open and affordable:
                item = affordable[0]
                self._stack += [(included, item + 1), (included | {item}, item + 1)]
