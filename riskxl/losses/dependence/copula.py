"""The Gaussian copula with one common factor for each group."""

from collections import Counter
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass
from functools import lru_cache
from math import pi, sin, sqrt

import numpy as np

from riskxl.losses.dependence.independent import Independent
from riskxl.losses.dependence.quantile_table import Scores
from riskxl.losses.portfolio import Member, Portfolio
from riskxl.losses.simulation.sampling import create_rng


@dataclass(frozen=True)
class GaussianCopula:
    """A member's score is sqrt(r) times its group's factor plus sqrt(1 - r) times its own.

    Its loss is the quantile of its annual loss at that score, so a stochastically smaller risk is
    smaller in every simulated year.

    Attributes
    ----------
    correlations : mapping of str to float
        The rank (Spearman) correlation within each group, from 0 to 1. The default is 0.
    """

    correlations: Mapping[str, float]

    def __hash__(self) -> int:
        return hash(frozenset(self.correlations.items()))

    def count_dependent_members(self, portfolio: Portfolio) -> dict[str, int]:
        sizes = Counter(m.group for m in portfolio.members if self.correlations.get(m.group))
        return {group: size for group, size in sorted(sizes.items()) if size > 1}

    def draw_scores(
        self, members: Collection[Member], seed: int, year_count: int, block: int = 0
    ) -> Iterator[tuple[Member, Scores]]:
        @lru_cache(maxsize=1)  # Members arrive sorted by group.
        def draw_group_scores(group: str, loading: float) -> Scores:
            rng = create_rng(seed, f"group {group}", block)
            return loading * rng.standard_normal(year_count, dtype=np.float32)

        for member, scores in Independent().draw_scores(members, seed, year_count, block):
            if correlation := self.correlations.get(member.group):
                # Pearson's relation between the rank and linear correlations of two normals.
                linear = 1.0 if correlation == 1 else 2 * sin(pi * correlation / 6)
                scores *= sqrt(1 - linear)
                scores += draw_group_scores(member.group, sqrt(linear))
            yield member, scores
