"""Reads the Evidence sheet."""

import datetime
from collections.abc import Sequence
from functools import partial
from math import ceil

from riskxl.diagnostics import CellAddress
from riskxl.errors import InputError, format_number
from riskxl.ingest.cells.dates import read_date
from riskxl.ingest.cells.values import ValueParser
from riskxl.ingest.grid import format_list
from riskxl.ingest.layout.rows import Row
from riskxl.ingest.layout.tables import Table
from riskxl.ingest.sheets.entries import Entry, ReferenceResolver, iter_entries
from riskxl.register.model import EventKind, Evidence, Factor


def read_evidence(
    table: Table,
    rows: Sequence[Row],
    references: ReferenceResolver,
    order: str | None,
    as_of: datetime.date | None,
    values: ValueParser,
) -> tuple[Evidence, ...]:
    """Return the valid `rows` that refer to an open risk. A date after `as_of` is an error."""
    read_window_end = partial(_read_window_end, order=order, as_of=as_of)
    evidence, unused = [], []
    addresses: dict[str, CellAddress] = {}
    for entry in iter_entries(table, rows, values):
        name = entry.read("ID", str) or ""
        if name and (
            first := addresses.setdefault(name.casefold(), entry.get_address("ID"))
        ) != entry.get_address("ID"):
            entry.add_error(
                "ID", f'"{name}" is a duplicate of {first}.', "Give each row its own ID."
            )
        risk = entry.read("Risk ID", references.resolve_risk)
        factor = (
            entry.read("Factor", partial(references.resolve_factor, risk=risk)) if risk else None
        )
        events, trials, years = _read_exposure(entry, factor)
        counted = entry.read("Counts", _parse_event_kind) if entry.has_value("Counts") else None
        date = entry.read("Date", read_window_end) if entry.has_value("Date") else None
        source = entry.get_text("Source")
        if entry.is_valid and risk and factor and events is not None:
            cells = {column: entry.get_address(column) for column in table.vocabulary.names}
            evidence.append(
                Evidence(name, risk.id, factor, events, trials, years, counted, date, source, cells)
            )
        elif entry.is_valid:
            unused.append(name)
    if unused:
        values.diagnostics.add_info(f"Evidence on risks that are left out: {format_list(unused)}.")
    return tuple(evidence)


def _read_window_end(text: str, order: str | None, as_of: datetime.date | None) -> datetime.date:
    date = read_date(text, order, period_end=True)
    if as_of and date > as_of:
        raise InputError(
            f"the evidence ends on {date}, after As of ({as_of}) in Settings.",
            "Correct the date, move As of, or start the row with #.",
        )
    return date


def _read_exposure(
    entry: Entry, factor: Factor | None
) -> tuple[float | None, float | None, float | None]:
    events = entry.read_number("Events")
    trials, years = (
        entry.read_number(n) if entry.has_value(n) else None for n in ("Trials", "Years")
    )
    for name, count in (("Events", events), ("Trials", trials)):
        if count is not None and not count.is_integer():
            entry.add_error(name, f"{format_number(count)} is not a whole number.", "Type a count.")
    for name, size in (("Trials", trials), ("Years", years)):
        if size == 0:
            entry.add_error(
                name, f"{name} is 0, so nothing was observed.", "Type how many there were."
            )
    if factor in (Factor.LOSS, Factor.SECONDARY_LOSS):
        entry.add_error(
            "Factor",
            f"counts of events cannot update {factor}, which is an amount.",
            "Name a rate or a probability, or revise the estimate itself.",
        )
    elif entry.has_value("Trials") == entry.has_value("Years"):
        name = "Years" if factor is Factor.FREQUENCY else "Trials"
        entry.add_error(
            name,
            "exactly one of Trials and Years is needed.",
            "Give either Trials, for a probability, or Years, for a rate, and not both.",
        )
    elif factor is Factor.FREQUENCY and entry.has_value("Trials"):
        entry.add_error(
            "Trials", "Frequency is a rate.", "Give the Years observed in place of Trials."
        )
    elif (
        factor
        and factor.is_probability
        and factor is not Factor.PROBABILITY
        and entry.has_value("Years")
    ):
        entry.add_error(
            "Years", f"{factor} is a probability.", "Give the Trials in place of Years."
        )
    max_events, unit = (
        (years, "years") if factor is Factor.PROBABILITY and years else (trials, "trials")
    )
    if events and max_events and events > ceil(max_events):
        entry.add_error(
            "Events",
            f"there are more events ({format_number(events)}) than {unit} "
            f"({format_number(max_events)}), and each can have one at most.",
            "Correct one of the two.",
        )
    return events, trials, years


def _parse_event_kind(text: str) -> EventKind:
    word = text.casefold()
    if word.startswith(("threat", "attempt", "tef")):
        return EventKind.THREAT_EVENTS
    if word.startswith(("loss", "lef")):
        return EventKind.LOSS_EVENTS
    raise InputError(f'"{text}" is not what can be counted.', f"Write {' or '.join(EventKind)}.")
