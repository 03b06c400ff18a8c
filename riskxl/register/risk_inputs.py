"""Everything that determines one risk's residual distribution."""

import datetime
from collections import defaultdict
from dataclasses import dataclass, field, replace
from functools import cached_property
from math import inf

from riskxl.diagnostics import CellAddress
from riskxl.register.incidents import IncidentLog, LogPeriod, Window, list_periods
from riskxl.register.model import (
    OCCURRENCE_FACTORS,
    EventKind,
    Evidence,
    Factor,
    Incident,
    Register,
    Risk,
)
from riskxl.register.multipliers import Multiplier, group_multipliers


@dataclass(frozen=True)
class Discounting:
    """`half_life` in years: inf pools, and None estimates it. Ages are measured at `as_of`."""

    half_life: float | None = None
    as_of: datetime.date | None = None


@dataclass(frozen=True)
class RiskInputs:
    """One risk's inputs. `siblings` are those of the other rows of its shared event."""

    risk: Risk
    evidence: tuple[Evidence, ...]  # Oldest first.
    multipliers: tuple[Multiplier, ...]  # Of the controls in place.
    discounting: Discounting
    incidents: tuple[Incident, ...] = ()  # Oldest first.
    log: IncidentLog = IncidentLog()  # noqa: RUF009
    siblings: tuple[RiskInputs, ...] = ()
    currency: str = field(default="", compare=False)  # For display only.

    @property
    def occurrence_factor(self) -> Factor:
        return self.risk.models[0].occurrence_factor

    @cached_property
    def logged_incidents(self) -> tuple[Incident, ...]:
        return tuple(filter(self.log.is_logged, self.incidents))

    @cached_property
    def threat_windows(self) -> dict[Window, Evidence]:
        """The parts of the log that a count of threat events covers, which include its losses."""
        log_window = self.log.window
        return {
            overlap: row
            for row in self.evidence
            if row.factor in OCCURRENCE_FACTORS and row.counted is EventKind.THREAT_EVENTS
            if log_window and (window := Window.from_evidence(row))
            if (overlap := window.intersect(log_window))
        }

    @cached_property
    def periods(self) -> tuple[Window, ...]:
        """The periods in which the log counts occurrences; the same for all `siblings`."""
        excluded = sorted(window for row in (self, *self.siblings) for window in row.threat_windows)
        return self._list_periods(self.occurrence_factor is Factor.PROBABILITY, tuple(excluded))

    def _list_periods(self, is_annual: bool, excluded: tuple[Window, ...]) -> tuple[Window, ...]:
        if not self.log.window:
            return ()
        dates = (each.start_date for row in (self, *self.siblings) for each in row.multipliers)
        return list_periods(self.log.window, is_annual, frozenset(filter(None, dates)), excluded)

    @cached_property
    def log_rows(self) -> tuple[LogPeriod, ...]:
        """The counts that a complete log gives, oldest first for each factor."""
        rows = [*map(self._count_loss_events, self.periods), *self._count_successful_threats()]
        if self.has_secondary_counts:
            for period in self._list_periods(is_annual=False, excluded=()):
                incidents = period.select_incidents(self.logged_incidents)
                amounts = [each.secondary_loss for each in incidents]
                if known := [amount for amount in amounts if amount is not None]:
                    row = self._create_row(period, Factor.SECONDARY_CHANCE, sum(map(bool, known)))
                    rows.append(replace(row, trials=len(known)))
        return tuple(rows)

    @property
    def has_secondary_counts(self) -> bool:
        """Whether the log says how many of its incidents had a secondary loss."""
        return (
            self.log.window is not None
            and Factor.SECONDARY_CHANCE in self.risk.estimates
            and any(each.secondary_loss is not None for each in self.logged_incidents)
        )

    def _count_loss_events(self, period: Window) -> LogPeriod:
        count = len(period.select_incidents(self.logged_incidents))
        if self.occurrence_factor is Factor.FREQUENCY:
            return self._create_row(period, Factor.FREQUENCY, count)
        row = self._create_row(period, Factor.PROBABILITY, min(count, 1))
        return replace(row, trials=1.0, coverage=min(round(period.years, 9), 1.0))

    def _count_successful_threats(self) -> list[LogPeriod]:
        """Where threat events were counted, each is a trial of the vulnerability."""
        if Factor.VULNERABILITY not in self.risk.estimates:
            return []
        rows: dict[Window, LogPeriod] = {}
        for window, threats in self.threat_windows.items():
            if threats.events and not any(map(window.intersect, rows)):
                count = min(len(window.select_incidents(self.logged_incidents)), threats.events)
                is_contained = window == Window.from_evidence(threats)
                rows[window] = replace(
                    self._create_row(window, Factor.VULNERABILITY, count),
                    trials=threats.events,
                    coverage=1.0 if is_contained else min(window.years / (threats.years or 1), 1.0),
                )
        return list(rows.values())

    def _create_row(self, period: Window, factor: Factor, events: float) -> LogPeriod:
        counted, cells = EventKind.LOSS_EVENTS, self._log_cells
        return LogPeriod(
            "", self.risk.id, factor, events, None, period.years, counted, period.last, cells=cells
        )

    @cached_property
    def _log_cells(self) -> dict[str, CellAddress]:
        """A diagnostic about a count from the log is shown at the estimate."""
        address = self.risk.cells.get(self.occurrence_factor) or self.risk.address
        return {"Events": address} if address else {}

    def list_shared_rows(self) -> list[RiskInputs]:
        """These inputs and `siblings` in order of ID, each with the others as its siblings."""
        rows = sorted((self, *self.siblings), key=lambda row: row.risk.id)
        return _link_siblings([replace(row, siblings=()) for row in rows])


def _link_siblings(rows: list[RiskInputs]) -> list[RiskInputs]:
    return [replace(row, siblings=tuple(r for r in rows if r is not row)) for row in rows]


def list_risk_inputs(register: Register) -> list[RiskInputs]:
    evidence, incidents = defaultdict(list), defaultdict(list)
    for row in sorted(register.evidence, key=lambda row: (row.date or datetime.date.min, row.id)):
        evidence[row.risk_id].append(row)
    for incident in sorted(register.incidents, key=lambda each: (each.date, each.id)):
        incidents[incident.risk_id].append(incident)
    multipliers = group_multipliers(control for control in register.controls if control.in_place)
    half_life = register.settings.evidence_half_life
    discounting = Discounting(half_life, None if half_life in (None, inf) else register.as_of)
    log, currency = IncidentLog.from_register(register), register.settings.currency
    inputs, shared = {}, defaultdict(list)
    for risk in register.risks:
        rows, logged = tuple(evidence[risk.id]), tuple(incidents[risk.id])
        inputs[risk.id] = RiskInputs(
            risk, rows, multipliers[risk.id], discounting, logged, log, currency=currency
        )
        if risk.shared_event:
            shared[risk.shared_event].append(inputs[risk.id])
    for group in shared.values():
        linked = _link_siblings(sorted(group, key=lambda row: row.risk.id))
        inputs |= {row.risk.id: row for row in linked}
    return list(inputs.values())
