"""Refuses rows of Evidence that count events which the log, or another row, also counts."""

from collections.abc import Iterator

from riskxl.diagnostics import Diagnostic
from riskxl.register.evidence_series import DATE_REMEDY, EvidenceSeries, create_row_error
from riskxl.register.incidents import LogPeriod, Window
from riskxl.register.model import OCCURRENCE_FACTORS, EventKind, Evidence, Factor

_MAX_OVERLAP_YEARS = 4 / 365  # Derived: adjacent months or quarters differ from 1/12 or 1/4 year.


def iter_double_counts(series: EvidenceSeries) -> Iterator[Diagnostic]:
    for row in series.rows:
        if not isinstance(row, LogPeriod):
            yield from _check_against_log(series, row)
            if row.factor in OCCURRENCE_FACTORS:
                yield from _check_against_siblings(series, row)


def _check_against_log(series: EvidenceSeries, row: Evidence) -> Iterator[Diagnostic]:
    inputs, window = series.inputs, Window.from_evidence(row)
    is_secondary = row.factor is Factor.SECONDARY_CHANCE and inputs.has_secondary_counts
    if not (log := inputs.log.window) or not (is_secondary or row.factor in OCCURRENCE_FACTORS):
        return
    subject = f"the incident log, which is complete for risk {row.risk_id} from {log.first}"
    if window is None:
        message = f"evidence {row.id} has no date, so it may count the same losses as {subject}."
        yield create_row_error(row, "Date", message, DATE_REMEDY)
    elif overlap := window.intersect(log):
        if row.counted is not EventKind.THREAT_EVENTS or not series.has_two_event_types(row):
            yield create_row_error(
                row,
                "Date",
                f"evidence {row.id}, to {row.date}, counts the same losses as {subject}.",
                f"Remove the row, or shorten it to end before {log.first}.",
            )
        elif row.factor is Factor.FREQUENCY:
            count = len(overlap.select_incidents(inputs.logged_incidents))
            if count > row.events:
                yield create_row_error(
                    row,
                    "Events",
                    f"evidence {row.id} counts {row.events:,g} threat events, but the log has "
                    f"{count:,} incidents of risk {row.risk_id} in its window.",
                    "Count every threat event, including those that caused a loss.",
                )


def _check_against_siblings(series: EvidenceSeries, row: Evidence) -> Iterator[Diagnostic]:
    window, event = Window.from_evidence(row), series.inputs.risk.shared_event
    for other in (each for sibling in series.inputs.siblings for each in sibling.evidence):
        if other.factor not in OCCURRENCE_FACTORS:
            continue
        pair = f"evidence {row.id} and {other.id}, on different rows of shared event {event},"
        if window is None:
            yield create_row_error(row, "Date", f"{pair} may count the same events.", DATE_REMEDY)
        elif (other_window := Window.from_evidence(other)) and other.risk_id < row.risk_id:
            overlap = window.intersect(other_window)
            shortest = min(window.years, other_window.years)
            if overlap and overlap.years > min(_MAX_OVERLAP_YEARS, shortest / 2):
                yield create_row_error(
                    row,
                    "Date",
                    f"{pair} both count its occurrences from {overlap.first} to {overlap.last}.",
                    "Keep one of them: it updates every row.",
                )
