"""Packs the incident log into few lines, so that every period holds all of it.

No period refers to another, so any may be deleted. Descriptions affect no result, and are omitted.
"""

import datetime
from collections.abc import Iterable, Iterator
from itertools import batched
from typing import Any

from riskxl.ingest.history.schema import JSON, Line
from riskxl.register.model import ExchangeRate, Incident

_INCIDENTS_PER_LINE = 250  # Tuned: they usually fit in one cell, with no Continued line.


def serialize_incidents(incidents: Iterable[Incident]) -> Iterator[Line]:
    """Yield lines in order of date, so that sorting the log does not change them."""
    rows = sorted(map(_encode_incident, incidents), key=lambda row: (row[0], str(row)))
    for batch in batched(rows, _INCIDENTS_PER_LINE, strict=False):
        yield {"Record": "Incidents", "Events": len(batch), "Value": JSON.encode(batch)}


def deserialize_incidents(lines: Iterable[Line]) -> tuple[Incident, ...]:
    """Invert `serialize_incidents`."""
    return tuple(_decode_incident(*row) for line in lines for row in JSON.decode(line["Value"]))


def _encode_incident(incident: Incident) -> list[Any]:
    row = [
        str(incident.date),
        incident.id,
        incident.risk_id,
        incident.loss,
        incident.secondary_loss,
        incident.exchange_rate,
        None if incident.risk_id else incident.risk_reference,
    ]
    while row[-1] is None:
        row.pop()
    return row


def _decode_incident(
    date: str,
    incident_id: str,
    risk_id: str | None = None,
    loss: float | None = None,
    secondary_loss: float | None = None,
    exchange_rate: tuple[str, float] | None = None,
    risk_reference: str = "",
) -> Incident:
    return Incident(
        incident_id,
        datetime.date.fromisoformat(date),
        risk_id,
        loss,
        secondary_loss,
        risk_reference=risk_id or risk_reference,
        exchange_rate=ExchangeRate(*exchange_rate) if exchange_rate else None,
    )
