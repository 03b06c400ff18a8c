"""The dependence model in which all members are independent."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass

import numpy as np

from riskxl.losses.dependence.quantile_table import Scores
from riskxl.losses.portfolio import Member, Portfolio
from riskxl.losses.simulation.sampling import create_rng
from riskxl.numerics.threads import map_in_threads
from riskxl.progress import track_progress

_PREFETCH_COUNT = 3  # Tuned: members whose scores are drawn while the caller uses the last.


@dataclass(frozen=True)
class Independent:
    """The independence copula."""

    def count_dependent_members(self, portfolio: Portfolio) -> dict[str, int]:
        return {}

    def draw_scores(
        self, members: Collection[Member], seed: int, year_count: int, block: int = 0
    ) -> Iterator[tuple[Member, Scores]]:
        """Yield independent scores, sorted by group and then by key."""

        def draw_member_scores(member: Member) -> Scores:
            rng = create_rng(seed, f"risk {member.key}", block)
            return rng.standard_normal(year_count, dtype=np.float32)

        ordered = sorted(members, key=lambda member: (member.group, member.key))
        tracked = track_progress(ordered, f"Simulating {year_count:,} years")
        scores = map_in_threads(draw_member_scores, ordered, _PREFETCH_COUNT)
        return zip(tracked, scores, strict=True)
