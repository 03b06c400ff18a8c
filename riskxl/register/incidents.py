"""The incident log: which incidents count, and its periods as rows of evidence."""

import datetime
from bisect import bisect_left, bisect_right
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from itertools import pairwise
from math import fsum
from operator import attrgetter
from typing import NamedTuple

from riskxl.distributions import Distribution
from riskxl.numerics.cache import memoize
from riskxl.register.model import Evidence, Incident, Register
from riskxl.register.multipliers import from_years, to_years

_BELOW = 1 - 1e-11  # Derived: an amount equal to the threshold is logged, despite rounding.
_DAY = datetime.timedelta(days=1)
_get_date = attrgetter("date")


class Window(NamedTuple):
    """The days from `first` to `last`, both included."""

    first: datetime.date
    last: datetime.date

    @classmethod
    def from_evidence(cls, row: Evidence) -> Window | None:
        """None if `row` has no date."""
        if row.date is None:
            return None
        start = to_years(row.date, 1.0) - (row.years or 0.0)
        return cls(min(from_years(start), row.date), row.date)

    @property
    def years(self) -> float:
        return to_years(self.last, 1.0) - to_years(self.first)

    def intersect(self, other: Window) -> Window | None:
        first, last = max(self.first, other.first), min(self.last, other.last)
        return Window(first, last) if first <= last else None

    def select_incidents(self, incidents: Sequence[Incident]) -> Sequence[Incident]:
        """Those of `incidents`, which are sorted by date, in this window."""
        start = bisect_left(incidents, self.first, key=_get_date)
        return incidents[start : bisect_right(incidents, self.last, start, key=_get_date)]


@dataclass(frozen=True)
class IncidentLog:
    """The log is complete from `start` to `end`, for losses of `threshold` or more.

    With no `start` it gives amounts only. A loss estimate is worth `estimate_weight` incidents.
    """

    start: datetime.date | None = None
    end: datetime.date | None = None
    threshold: float = 0.0
    estimate_weight: float = 10.0

    @classmethod
    def from_register(cls, register: Register) -> IncidentLog:
        settings = register.settings
        start = settings.incident_log_start
        end = register.as_of if start else None
        return cls(start, end, settings.incident_threshold, settings.estimate_weight)

    @property
    def window(self) -> Window | None:
        if self.start and self.end and self.start <= self.end:
            return Window(self.start, self.end)
        return None

    def is_logged(self, incident: Incident) -> bool:
        """Whether `incident` is a loss event that a complete log must hold."""
        if incident.loss is None:
            return True
        is_loss = bool(incident.loss or incident.secondary_loss)
        return is_loss and incident.loss >= self.threshold * _BELOW


@dataclass(frozen=True)
class LogPeriod(Evidence):
    """A count from the log. Each trial's probability is scaled by `coverage`."""

    coverage: float = 1.0


@memoize
def list_periods(
    window: Window,
    is_annual: bool,
    boundaries: frozenset[datetime.date] = frozenset(),
    excluded: tuple[Window, ...] = (),
) -> tuple[Window, ...]:
    """Divide `window`, less `excluded`, into periods.

    They are years that end on its last day if `is_annual`. Otherwise they are calendar quarters,
    and another period starts on each of `boundaries`.
    """
    years = range(window.first.year, window.last.year + 1)
    if is_annual:
        end = to_years(window.last, 1.0)
        starts = {from_years(end - age) for age in range(1, len(years) + 1)}
    else:
        starts = {datetime.date(year, month, 1) for year in years for month in (1, 4, 7, 10)}
        starts |= boundaries
    starts |= {day for each in excluded for day in (each.first, each.last + _DAY)}
    inner = sorted(day for day in starts if window.first < day <= window.last)
    periods = (
        Window(first, following - _DAY)
        for first, following in pairwise([window.first, *inner, window.last + _DAY])
    )
    return tuple(each for each in periods if not any(map(each.intersect, excluded)))


def compute_logged_fraction(loss: Distribution, threshold: float) -> float:
    """The probability that an event with this `loss` is in a log with this `threshold`."""
    if not threshold and (loss.support[0] > 0 or not loss.support[1]):
        return 1.0
    return float(loss.sf(threshold * _BELOW))


def count_occurrences(rows: Iterable[Collection[Incident]]) -> int:
    """The occurrences of a shared event, from the incidents on each of its `rows`.

    Incidents on different rows are one occurrence if they have one ID, or else one date.
    """
    by_id = defaultdict(list)
    for index, incidents in enumerate(rows):
        for position, incident in enumerate(incidents):
            by_id[incident.id.casefold() or (index, position)].append((index, incident.date))
    by_date: defaultdict[datetime.date, Counter[int | None]] = defaultdict(Counter)
    for group in by_id.values():
        counts = by_date[group[0][1]]
        counts.update(index for index, _ in group)
        counts[None] += len(group) > 1  # An ID on several rows is an occurrence of its own.
    # An occurrence hits a row once, so a date has at least as many as any row has incidents.
    return sum(max(counts.values()) for counts in by_date.values())


@dataclass(frozen=True)
class UnmatchedIncidents:
    """The incidents that match no open risk. `unknown_count` of them have no amount."""

    incidents: tuple[Incident, ...]
    total_loss: float
    unknown_count: int


def summarize_unmatched_incidents(register: Register) -> UnmatchedIncidents:
    incidents = tuple(each for each in register.incidents if each.risk_id is None)
    total_loss = fsum((each.loss or 0.0) + (each.secondary_loss or 0.0) for each in incidents)
    return UnmatchedIncidents(incidents, total_loss, sum(each.loss is None for each in incidents))
