"""Reads the Insurance sheet: policies in place, and quotes."""

import re
from collections.abc import Sequence

from riskxl.diagnostics import CellAddress
from riskxl.errors import InputError
from riskxl.ingest.cells.values import ValueParser
from riskxl.ingest.grid import format_list
from riskxl.ingest.layout.component_columns import is_filled
from riskxl.ingest.layout.headings import normalize_header
from riskxl.ingest.layout.rows import BLANK_MARKERS, Row
from riskxl.ingest.layout.tables import Table
from riskxl.ingest.sheets.entries import Entry, ReferenceResolver, iter_entries
from riskxl.ingest.sheets.settings import POLICY_FIELDS, UNLIMITED
from riskxl.losses.insurance.terms import PolicyTerms
from riskxl.register.model import Policy

_STATUSES = {
    "In place": ("in place", "inplace", "in force", "active", "bound", "current", "existing"),
    "Quote": ("quote", "quoted", "quotation", "proposed", "option", "offer"),
    "Rejected": ("rejected", "declined", "expired", "lapsed", "cancelled", "canceled"),
}
_TERM_WORD = re.compile(
    r"limit|retention|deductible|excess|attach|\bsir\b|co ?insurance|co ?pay|\bshare\b|sum insured"
    r"|aggregate|\bcap\b|exclu|cover|premium"
)


def read_policies(
    table: Table,
    rows: Sequence[Row],
    references: ReferenceResolver,
    settings_policy: CellAddress | None,
    values: ValueParser,
) -> tuple[Policy, ...]:
    """Return the valid policies and quotes. `settings_policy` locates a policy in Settings."""
    _reject_unread_terms(table, rows, values)
    policies, unused = [], []
    addresses: dict[str, CellAddress] = {}
    for entry in iter_entries(table, rows, values):
        name, address = entry.read("Policy", str) or "", entry.get_address("Policy")
        status = entry.read("Status", _parse_status)
        if status == "Rejected":
            unused.append(name)
            continue
        if name and (first := addresses.setdefault(name.casefold(), address)) != address:
            entry.add_error(
                "Policy", f'"{name}" is a duplicate of {first}.', "Give each row its own name."
            )
        if status == "In place" and settings_policy:
            entry.add_error(
                "Status",
                f'"{name}" is in place, and {settings_policy} also states a policy, which may or '
                "may not be the same one.",
                "Clear the retentions and limits in Settings, and give each policy a row here.",
            )
        covers = entry.get_text("Covers")
        risk_ids = entry.read("Covers", references.resolve_covers) if covers else None
        premium = entry.read_number("Premium") if _is_stated(entry, "Premium") else None
        terms = _read_terms(entry)
        if entry.is_valid:
            policies.append(
                Policy(name, terms, status == "In place", risk_ids, premium, covers, address)
            )
    if unused:
        values.diagnostics.add_info(f"Policies rejected or expired: {format_list(unused)}.")
    return tuple(policies)


def _is_stated(entry: Entry, name: str) -> bool:
    return entry.has_value(name) and entry.get_text(name) not in BLANK_MARKERS


def _read_terms(entry: Entry) -> PolicyTerms:
    terms = {}
    stated = [key.capitalize() for key in POLICY_FIELDS if _is_stated(entry, key.capitalize())]
    if not stated:
        entry.add_error(
            "Policy",
            "the policy has no retention and no limit.",
            'Fill in its terms, or type "unlimited" as a limit if it pays every loss in full.',
        )
    for name in stated:
        text, is_limit = entry.get_text(name).casefold(), name.endswith("limit")
        if text in (UNLIMITED if is_limit else ("none", "nil")):
            continue
        amount = entry.read_number(name)
        if amount == 0 and is_limit:
            entry.add_error(
                name, f"{name} is 0, so the policy pays nothing.", "Leave it blank for no limit."
            )
        elif amount is not None:
            terms[POLICY_FIELDS[name.casefold()]] = amount
    return PolicyTerms(**terms)


def _parse_status(text: str) -> str:
    for status, spellings in _STATUSES.items():
        if normalize_header(text) in spellings:
            return status
    raise InputError(f'"{text}" is not a policy\'s status.', "Write In place, Quote or Expired.")


def _reject_unread_terms(table: Table, rows: Sequence[Row], values: ValueParser) -> None:
    for column in table.columns:
        is_unread = not (column.heading or column.mapped) and is_filled(column, rows)
        if is_unread and _TERM_WORD.search(normalize_header(column.header)):
            values.diagnostics.add_error(
                table.get_header_address(column),
                f'"{column.label}" seems to be a term of the policies, but is not understood.',
                t"Rename it Covers, Premium, Event retention, Event limit, Annual retention or "
                t"Annual limit if it is one of those. To omit it, use {column.ignore_option}.",
            )
