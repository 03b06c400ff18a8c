"""Reads the Controls and Tolerance sheets."""

import datetime
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial
from itertools import pairwise

from riskxl.distributions import Distribution, require_probability
from riskxl.errors import InputError, format_number
from riskxl.ingest.cells.dates import read_date
from riskxl.ingest.cells.values import ValueParser
from riskxl.ingest.grid import format_list
from riskxl.ingest.layout.headings import normalize_header
from riskxl.ingest.layout.rows import BLANK_MARKERS, Row
from riskxl.ingest.layout.tables import Table
from riskxl.ingest.sheets.entries import Entry, ReferenceResolver, iter_entries
from riskxl.register.model import Control, Effect, Factor, TolerancePoint

_STATUSES = {
    "In place": ("in place", "inplace", "implemented", "existing", "active", "live", "operating"),
    "Proposed": ("proposed", "planned", "candidate", "option", "in progress"),
    "Rejected": ("rejected", "retired", "closed", "withdrawn", "cancelled", "canceled"),
}
_BEFORE_ALL_EVIDENCE = ("always", "before", "before evidence", "before all evidence")


def read_controls(
    table: Table,
    rows: Sequence[Row],
    references: ReferenceResolver,
    order: str | None,
    values: ValueParser,
) -> tuple[Control, ...]:
    """Group `rows` by control ID, and return the valid controls that affect an open risk."""
    by_id: dict[str, list[Entry]] = {}
    for entry in iter_entries(table, rows, values):
        if key := entry.get_text("ID") or entry.get_text("Control"):
            by_id.setdefault(key.casefold(), []).append(entry)
        else:
            entry.add_error(
                "ID", "the row has no ID or name.", "Repeat the control's on each of its rows."
            )
    controls, unused = [], []
    for entries in by_id.values():
        first = entries[0]
        control_id = first.get_text("ID") or first.get_text("Control")
        name = _read_consistent_value(entries, "Control", lambda entry: entry.get_text("Control"))
        status = _read_consistent_value(
            entries, "Status", lambda entry: entry.read("Status", _parse_status)
        )
        if status == "Rejected":
            unused.append(control_id)
            continue
        if not any(entry.has_value("Status") for entry in entries):
            first.add_error("Status", "Status is blank.", "Write Proposed or In place.")
        cost = _read_consistent_value(
            entries, "Annual cost", lambda entry: entry.read_number("Annual cost")
        )
        one_off_cost = _read_consistent_value(entries, "One-off cost", _read_one_off_cost)
        effects = _read_effects(entries, references)
        in_place = status == "In place"
        read_start = partial(_read_start_date, order=order, in_place=in_place)
        start_date = _read_consistent_value(entries, "Start date", read_start)
        if not all(entry.is_valid for entry in entries):
            continue
        if effects:
            dated = next((entry for entry in entries if entry.has_value("Start date")), first)
            controls.append(
                Control(
                    control_id,
                    name or control_id,
                    effects,
                    cost,
                    in_place,
                    first.get_address("ID"),
                    start_date,
                    dated.get_address("Start date"),
                    one_off_cost or 0.0,
                )
            )
        else:
            unused.append(control_id)
    if unused:
        values.diagnostics.add_info(
            "Controls that are rejected, or only touch risks that are left out: "
            f"{format_list(unused)}."
        )
    return tuple(controls)


def _read_one_off_cost(entry: Entry) -> float | None:
    is_blank = entry.get_text("One-off cost") in BLANK_MARKERS
    return None if is_blank else entry.read_number("One-off cost")


def _read_reduction(entry: Entry) -> Distribution | None:
    reduction = entry.read_distribution("Reduction")
    return reduction and entry.read("Reduction", lambda text: require_probability(reduction))


def _read_start_date(entry: Entry, order: str | None, in_place: bool) -> datetime.date | None:
    text = entry.get_text("Start date")
    if normalize_header(text) in _BEFORE_ALL_EVIDENCE:
        return datetime.date.min
    if in_place:
        return entry.read("Start date", partial(read_date, order=order))
    with suppress(InputError):  # No result depends on a proposal's date, which is often "TBC".
        return read_date(text, order)
    return None


def _parse_status(text: str) -> str:
    for status, spellings in _STATUSES.items():
        if normalize_header(text) in spellings:
            return status
    raise InputError(
        f'"{text}" is not a control\'s status.', "Write Proposed, In place or Rejected."
    )


def _read_consistent_value[Value](
    entries: list[Entry], name: str, read: Callable[[Entry], Value | None]
) -> Value | None:
    """The value of column `name`, which must be equal in all of a control's rows that give it."""
    stated = [
        (entry, value)
        for entry in entries
        if entry.has_value(name)
        if (value := read(entry)) is not None
    ]
    for entry, value in stated[1:]:
        first, expected = stated[0]
        if str(value).casefold() != str(expected).casefold():
            entry.add_error(
                name,
                f'"{entry.get_text(name)}" differs from "{first.get_text(name)}" in '
                f"{first.get_address(name)}, a row of the same control.",
                f"A control has one {name}: repeat it or leave it blank, or give each control "
                "its own ID.",
            )
    return stated[0][1] if stated else None


def _read_effects(entries: list[Entry], references: ReferenceResolver) -> tuple[Effect, ...]:
    effects: dict[tuple[str, Factor], Effect] = {}
    for entry in entries:
        reduction = _read_reduction(entry)
        for risk in entry.read("Risk ID", references.resolve_risks) or ():
            named = partial(
                references.resolve_factor, risk=risk, blank_allowed=Factor.VULNERABILITY
            )
            factor = entry.read("Factor", named)
            if factor is None or reduction is None:
                continue
            if earlier := effects.get((risk.id, factor)):
                entry.add_error(
                    "Risk ID",
                    f"the control already reduces the {factor} of {risk.id}, in {earlier.address}.",
                    "Keep one row.",
                )
            effects[risk.id, factor] = Effect(
                risk.id, factor, reduction, entry.get_address("Reduction")
            )
    return tuple(effects.values())


def read_tolerance(
    table: Table, rows: Sequence[Row], references: ReferenceResolver, values: ValueParser
) -> tuple[TolerancePoint, ...]:
    """Return the points of the tolerance curves, by business unit and ascending loss."""
    points = []
    for entry in iter_entries(table, rows, values):
        loss, probability = entry.read_number("Loss"), entry.read_number("Chance")
        has_unit = entry.has_value("Business unit")
        unit = entry.read("Business unit", references.resolve_unit) if has_unit else ""
        if loss is not None and probability is not None and unit is not None:
            point = TolerancePoint(loss, probability, entry.get_address("Loss"), unit)
            points.append((point, entry))
    points.sort(key=lambda pair: (pair[0].business_unit, pair[0].loss))
    for (smaller, before), (larger, entry) in pairwise(points):
        if larger.business_unit != smaller.business_unit:
            continue
        if larger.loss == smaller.loss:
            entry.add_error(
                "Loss",
                f"{format_number(larger.loss)} repeats {before.get_address('Loss')}.",
                "Keep one.",
            )
        elif larger.probability > smaller.probability:
            entry.add_error(
                "Chance",
                f"{format_number(larger.probability)} is above the "
                f"{format_number(smaller.probability)} accepted for a smaller loss in "
                f"{before.get_address('Chance')}.",
                "Make the probabilities fall as losses rise.",
            )
    return tuple(point for point, _ in points)
