"""A portfolio as data: its members' marginal annual losses, with no model of their dependence."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from riskxl.distributions import Distribution, Sum
from riskxl.losses.dependence.quantile_table import QuantileTable, build_quantile_table
from riskxl.losses.event_sampling import EventSample
from riskxl.losses.events import compute_event_rate, sample_events
from riskxl.losses.source import SourceLoss


@dataclass(frozen=True)
class Member:
    """An event source in a portfolio: a lone risk, or all the rows of a shared event.

    Attributes
    ----------
    key : str
        Unique in the portfolio. With the seed, it selects the member's random numbers.
    annual_loss : Distribution
        The marginal distribution.
    group : str
        The name by which a dependence model selects members; empty for none.
    row_keys : tuple of str
        A key for each row; by default `key` alone. With several, `annual_loss` is a `SourceLoss`.
    """

    key: str
    annual_loss: Distribution
    group: str = ""
    row_keys: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        self.__dict__["row_keys"] = self.row_keys or (self.key,)

    @property
    def shared_loss(self) -> SourceLoss | None:
        """`annual_loss`, if it has several rows."""
        loss = self.annual_loss
        return loss if isinstance(loss, SourceLoss) and len(loss.rows) > 1 else None

    @property
    def event_rate(self) -> float:
        """The expected number of occurrences in a year."""
        return compute_event_rate(self.annual_loss)

    def sample_events(self, rng: np.random.Generator, year_count: int) -> EventSample:
        """Simulate each occurrence in `year_count` years, with amounts for each of `row_keys`."""
        return sample_events(self.annual_loss, rng, year_count)

    def select_rows(self, keys: Collection[str]) -> Member | None:
        """This member with only the rows in `keys`; None if it has none of them."""
        selected = tuple(key for key in self.row_keys if key in keys)
        if not (selected and self.shared_loss) or selected == self.row_keys:
            return self if selected else None
        rows = dict(zip(self.row_keys, self.shared_loss.rows, strict=True))
        loss = SourceLoss.from_rows(self.shared_loss.count, tuple(rows[key] for key in selected))
        return replace(self, annual_loss=loss, row_keys=selected)

    @cached_property
    def quantile_table(self) -> QuantileTable:
        return build_quantile_table(self.annual_loss)


@dataclass(frozen=True)
class Portfolio:
    """The risks whose annual losses are summed."""

    members: tuple[Member, ...]

    @cached_property
    def annual_losses(self) -> dict[str, Distribution]:
        """Each member's loss, sorted by key so that no result depends on the members' order."""
        members = sorted(self.members, key=lambda member: member.key)
        return {member.key: member.annual_loss for member in members}

    @cached_property
    def independent_total(self) -> Distribution:
        """The total if all members were independent."""
        return Sum(tuple(self.annual_losses.values()))

    def select_rows(self, keys: Collection[str]) -> Portfolio:
        """The portfolio of the rows in `keys` alone."""
        key_set = set(keys)
        return Portfolio(tuple(filter(None, (m.select_rows(key_set) for m in self.members))))

    def replace_losses(self, losses: Mapping[str, Distribution]) -> Portfolio:
        """A copy in which each member whose key is in `losses` has that annual loss."""
        return Portfolio(
            tuple(
                replace(member, annual_loss=losses[member.key]) if member.key in losses else member
                for member in self.members
            )
        )
