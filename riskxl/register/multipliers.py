"""The multipliers that controls put on a risk's factors: today, and in a past window of time."""

import calendar
import datetime
from collections import defaultdict
from collections.abc import Collection, Iterable
from dataclasses import dataclass, field
from functools import cached_property
from itertools import pairwise
from math import inf

from riskxl.distributions import Distribution
from riskxl.distributions.derived.complement import build_complement
from riskxl.register.model import Control, Factor

type MultiplierKey = tuple[str, Factor]  # A control's ID, and the factor that it reduces.

_TIME_TOLERANCE = 1e-9  # Derived: in years, above rounding error and far below a day.


@dataclass(frozen=True)
class Multiplier:
    """The fraction of one factor of one risk that a control leaves, from `start_date` on."""

    factor: Factor
    reduction: Distribution
    start_date: datetime.date | None
    control: Control = field(compare=False)

    @property
    def key(self) -> MultiplierKey:
        return self.control.id, self.factor

    @property
    def value(self) -> float:
        """The mean, before evidence."""
        return 1 - self.reduction.mean

    @property
    def is_uncertain(self) -> bool:
        return self.reduction.support[0] != self.reduction.support[1]

    @cached_property
    def distribution(self) -> Distribution:
        """Before evidence."""
        return build_complement(self.reduction)

    @property
    def start_time(self) -> float:
        """In years. An unknown `start_date` counts as later than any evidence."""
        return to_years(self.start_date) if self.start_date else inf


def to_years(date: datetime.date, day_fraction: float = 0.0) -> float:
    """The time at `day_fraction` through `date`, in calendar years."""
    days = date.timetuple().tm_yday - 1 + day_fraction
    return date.year + days / (365 + calendar.isleap(date.year))


def from_years(time: float) -> datetime.date:
    """The day whose start is nearest to `time`, in calendar years."""
    year = int(max(time, 1))
    days = round(max(time - year, 0) * (365 + calendar.isleap(year)))
    return datetime.date(year, 1, 1) + datetime.timedelta(days)


def group_multipliers(controls: Iterable[Control]) -> defaultdict[str, tuple[Multiplier, ...]]:
    """The multipliers of `controls` by risk ID, in an order that is independent of the sheet's."""
    by_risk = defaultdict(list)
    for control in controls:
        for effect in control.effects:
            multiplier = Multiplier(effect.factor, effect.reduction, control.start_date, control)
            by_risk[effect.risk_id].append(multiplier)
    grouped: defaultdict[str, tuple[Multiplier, ...]] = defaultdict(tuple)
    for risk_id, multipliers in by_risk.items():
        grouped[risk_id] = tuple(
            sorted(multipliers, key=lambda m: (m.factor, m.value, m.start_time))
        )
    return grouped


def combine_multipliers(multipliers: Iterable[Multiplier]) -> dict[Factor, float]:
    """The product of the prior means of `multipliers`, for each factor."""
    combined: dict[Factor, float] = {}
    for multiplier in multipliers:
        combined[multiplier.factor] = combined.get(multiplier.factor, 1.0) * multiplier.value
    return combined


def split_window(
    multipliers: Collection[Multiplier], end_date: datetime.date | None, years: float | None
) -> list[tuple[float, list[Multiplier]]]:
    """The fractions of the `years` that end on `end_date`, each with the multipliers in effect.

    With no `years` the window is that one day. With no `end_date` it is the earliest day, on which
    only controls that predate all evidence are in effect.
    """

    def select_started(time: float) -> list[Multiplier]:
        return [each for each in multipliers if each.start_time <= time + _TIME_TOLERANCE]

    if not multipliers:
        return [(1.0, [])]
    if not (end_date and years):
        return [(1.0, select_started(to_years(end_date or datetime.date.min)))]
    end = to_years(end_date, day_fraction=1.0)
    start = end - years
    times = {each.start_time for each in multipliers}
    changes = sorted(t for t in times if start + _TIME_TOLERANCE < t < end - _TIME_TOLERANCE)
    if not changes:
        return [(1.0, select_started(start))]
    intervals = pairwise([start, *changes, end])
    return [((right - left) / years, select_started(left)) for left, right in intervals]
