"""Reads the Incidents sheet: a log of loss events, as a ticketing or GRC tool exports it."""

import datetime
import re
from collections.abc import Sequence
from functools import cache, partial

from riskxl.diagnostics import CellAddress
from riskxl.errors import InputError
from riskxl.ingest.cells.dates import read_date
from riskxl.ingest.cells.values import ValueParser
from riskxl.ingest.layout.component_columns import is_filled
from riskxl.ingest.layout.headings import normalize_header
from riskxl.ingest.layout.rows import BLANK_MARKERS, Row
from riskxl.ingest.layout.tables import Table
from riskxl.ingest.sheets.entries import Entry, ReferenceResolver, iter_entries
from riskxl.progress import track_progress
from riskxl.register.model import Incident, Risk, Settings

_UNKNOWN_AMOUNTS = frozenset(("?", "tbc", "tbd", "tba", "unknown", "not known", "pending"))
_NOT_A_LOSS_EVENT = re.compile(r"false (positive|alarm)|near miss|duplicate|not an incident")
_MAX_LABEL_LENGTH = 30  # Tuned: longer text is a remark.


def read_incidents(
    table: Table,
    rows: Sequence[Row],
    references: ReferenceResolver,
    order: str | None,
    settings: Settings,
    values: ValueParser,
) -> tuple[Incident, ...]:
    """Return an incident for each valid row, except those of risks that a filter left out."""
    read_incident_date = cache(partial(_read_incident_date, order=order, settings=settings))
    match_risk = cache(references.match_risk)
    secondary = table.named.get("Secondary loss")
    has_secondary = secondary is not None and is_filled(secondary, rows)
    _check_columns(table, rows, has_secondary, values)
    incidents = []
    rows_by_id: dict[str, dict[str | None, tuple[str, CellAddress]]] = {}
    entries = list(iter_entries(table, rows, values))
    for entry in track_progress(entries, "Reading incidents"):
        reference = entry.get_text("Risk ID")
        if references.is_filtered_out(reference):
            continue
        risk = entry.read("Risk ID", match_risk) if reference else None
        if incident_id := entry.get_text("ID"):
            _reject_duplicate(entry, risk, rows_by_id.setdefault(incident_id.casefold(), {}))
        date = entry.read("Date", read_incident_date)
        loss = _read_amount(entry, "Loss", None)
        secondary_loss = _read_amount(entry, "Secondary loss", 0.0) if has_secondary else None
        if entry.is_valid and date:
            incidents.append(
                Incident(
                    incident_id or f"row {entry.row.number + 1}",
                    date,
                    risk.id if risk else None,
                    loss,
                    secondary_loss,
                    entry.row.get_text(table.named.get("Description")),
                    reference,
                    entry.find_exchange_rate("Loss") if loss is not None else None,
                    entry.get_address("ID" if incident_id else "Date"),
                )
            )
    if filtered_count := sum(references.is_filtered_out(e.get_text("Risk ID")) for e in entries):
        values.diagnostics.add_info(
            f"Incidents of risks that are filtered out: {filtered_count:,}."
        )
    return tuple(incidents)


def _check_columns(
    table: Table, rows: Sequence[Row], has_secondary: bool, values: ValueParser
) -> None:
    """Refuse a loss that may include the secondary loss, and rows marked as no loss event."""
    loss = table.named["Loss"]
    if has_secondary and not loss.mapped and "total" in normalize_header(loss.header):
        values.diagnostics.add_error(
            table.get_header_address(loss),
            f'"{loss.label}" may include the secondary loss, which would then count twice.',
            t"Add a column Loss with the primary loss alone. If this is the primary loss, use "
            t"{loss.build_map_option('Loss')}.",
        )
    for column in table.columns:
        for row in rows if not (column.heading or column.mapped) else ():
            text = row.cells[column.index]
            is_label = isinstance(text, str) and len(text) < _MAX_LABEL_LENGTH
            if is_label and _NOT_A_LOSS_EVENT.fullmatch(normalize_header(text)):
                values.diagnostics.add_error(
                    table.sheet.get_address(row.number, column.index),
                    f'"{text}" says that the row is no loss event, but each row counts as one.',
                    t"Delete the row, or start it with ##. To count it, use "
                    t"{column.ignore_option}.",
                )


def _read_incident_date(text: str, order: str | None, settings: Settings) -> datetime.date:
    date = read_date(text, order)
    if settings.as_of and date > settings.as_of:
        raise InputError(
            f"{date} is after As of ({settings.as_of}) in Settings.",
            "Correct the date, move As of, or start the row with ##.",
        )
    if settings.incident_log_start and date < settings.incident_log_start:
        raise InputError(
            f"{date} is before Incident log start ({settings.incident_log_start}) in Settings.",
            "Correct the date, move Incident log start, or start the row with ##.",
        )
    return date


def _read_amount(entry: Entry, name: str, blank_value: float | None) -> float | None:
    """The amount under `name`: `blank_value` if it is blank, and None if it is not known."""
    text = entry.get_text(name)
    if not text or text in BLANK_MARKERS:
        return blank_value
    return None if text.casefold() in _UNKNOWN_AMOUNTS else entry.read_number(name)


def _reject_duplicate(
    entry: Entry, risk: Risk | None, earlier: dict[str | None, tuple[str, CellAddress]]
) -> None:
    """`earlier` has the shared event and address of each row with this ID, by risk ID."""
    risk_id, event = (risk.id, risk.shared_event) if risk else (None, "")
    if earlier:
        first_event, address = earlier.get(risk_id) or next(iter(earlier.values()))
        if risk_id in earlier or not event or event != first_event:
            entry.add_error(
                "ID",
                f'"{entry.get_text("ID")}" is a duplicate of {address}.',
                "Give each incident one row and its own ID. Only different risks of one Shared "
                "event may repeat an ID.",
            )
    earlier.setdefault(risk_id, (event, entry.get_address("ID")))
