"""The interface of a dependence model."""

from collections.abc import Collection, Iterator
from typing import Protocol

from riskxl.losses.dependence.quantile_table import Scores
from riskxl.losses.portfolio import Member, Portfolio


class DependenceModel(Protocol):
    """A copula, which joins the members' annual losses and leaves their marginals unchanged.

    It must be hashable, as it is part of cache keys.
    """

    def count_dependent_members(self, portfolio: Portfolio) -> dict[str, int]:
        """The size of each group of dependent members, sorted by name.

        A member of any other group is independent of all the rest, and need not be simulated.
        """
        ...

    def draw_scores(
        self, members: Collection[Member], seed: int, year_count: int, block: int = 0
    ) -> Iterator[tuple[Member, Scores]]:
        """Yield each member with a standard normal score for each year.

        A member's scores must not depend on its loss, nor on which other members are drawn.
        """
        ...
