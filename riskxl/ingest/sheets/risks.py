"""Turns the rows of the Risks table into risks, with a model for each expert's row."""

import re
from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from unicodedata import normalize

from riskxl.diagnostics import CellAddress
from riskxl.distributions import Constant
from riskxl.errors import InputError
from riskxl.ingest.cells.components import combine_components
from riskxl.ingest.cells.estimates import Estimate, FactorReader
from riskxl.ingest.cells.status import StatusClassifier
from riskxl.ingest.diagnostics import DiagnosticCollector, join_alternatives
from riskxl.ingest.grid import format_list, get_cell_error
from riskxl.ingest.layout.extra_columns import find_extra_columns
from riskxl.ingest.layout.rows import BLANK_MARKERS, Row
from riskxl.ingest.layout.tables import Column, Table
from riskxl.ingest.layout.vocabulary import FACTORS_BY_COLUMN
from riskxl.ingest.sheets.experts import ExpertReader
from riskxl.ingest.sheets.shared_events import check_shared_events, select_occurrence
from riskxl.ingest.sheets.variants import get_row_key
from riskxl.notation.families import FAMILIES
from riskxl.progress import track_progress
from riskxl.register.model import OCCURRENCE_FACTORS, SECONDARY_FACTORS, ExpertModel, Factor, Risk

_FAMILY_NAMES: dict[type, str] = {
    Constant: "constant",
    **{family.distribution_type: name for name, family in FAMILIES.items()},
}
_DETAILS = ("Risk", "Category", "Owner", "Status", "Group", "Shared event", "Business unit")
_SECONDARY_REMEDIES = {
    Factor.SECONDARY_CHANCE: "Give the probability that a loss event brings it in a column "
    '"Secondary chance": 100% if every one does.',
    Factor.SECONDARY_LOSS: 'Give its size in a column "Secondary loss", or clear the probability.',
}
_LABELS = ("Group", "Shared event", "Business unit")  # Equal whatever their case.


@dataclass
class RiskIndex:
    """Every risk that other sheets may refer to."""

    risks: list[Risk] = field(default_factory=list)
    closed: list[str] = field(default_factory=list)
    absent: set[str] = field(default_factory=set)  # Keys of closed, invalid or filtered risks.
    filtered: set[str] = field(default_factory=set)  # IDs and names of open, filtered risks.
    partial_units: set[str] = field(default_factory=set)  # The business units of those risks.
    absent_labels: set[tuple[str, str]] = field(default_factory=set)  # A column's name, and a key.


class RiskReader:
    """Groups rows by ID, and builds a `Risk` from each open and valid group."""

    def __init__(
        self,
        table: Table,
        readers: Mapping[str, FactorReader],
        experts: ExpertReader,
        statuses: StatusClassifier,
        diagnostics: DiagnosticCollector,
    ) -> None:
        self._experts = experts
        self._statuses = statuses
        self._table = table
        self._readers = readers
        self._diagnostics = diagnostics
        self._labels: dict[tuple[str, str], str] = {}
        self._estimates: dict[int, dict[Factor, Estimate]] = {}
        self._occurrences: dict[str, Estimate] = {}
        self._extra_columns: dict[str, Column] = {}

    def _get_address(self, row: Row, *names: str) -> CellAddress:
        """The row's cell in the first of these columns that the table has."""
        named = self._table.named
        column = next(named[name] for name in (*names, "ID", "Risk") if name in named)
        return self._table.sheet.get_address(row.number, column.index)

    def read(self, rows: Sequence[Row], filtered_rows: Sequence[Row]) -> RiskIndex:
        """Read the risks in `rows`. `filtered_rows` are those that a filter left out."""
        self._extra_columns = find_extra_columns(self._table, rows)
        by_id: dict[str, list[Row]] = {}
        for row in rows:
            if key := get_row_key(self._table, row).casefold():
                by_id.setdefault(key, []).append(row)
            else:
                self._diagnostics.add_error(
                    self._get_address(row),
                    "the row has no ID or name.",
                    'Give a risk one, call a total "Total", put units in the headers, or start '
                    "a comment with #.",
                )
        single_expert_ids = [
            get_row_key(self._table, own_rows[0])
            for own_rows in by_id.values()
            if len(own_rows) == 1 and own_rows[0].get_text(self._table.named.get("Expert"))
        ]
        if "Expert" in self._table.named and 0 < len(single_expert_ids) < len(by_id):
            self._diagnostics.add_warning(
                None,
                "these risks have one expert only; check that none is another risk spelt "
                f"differently: {format_list(single_expert_ids)}.",
            )
        risk_index = RiskIndex()
        details_by_id = {key: self._read_details(own_rows) for key, own_rows in by_id.items()}
        self._read_shared_occurrences(by_id, details_by_id, filtered_rows)
        for key, own_rows in track_progress(by_id.items(), "Reading risks"):
            if len(own_rows) > 1 and not self._reject_duplicates(own_rows):
                self._experts.reject_variants(own_rows)
            details = details_by_id[key]
            if self._statuses.is_closed(details["Status"]):
                risk_index.closed.append(get_row_key(self._table, own_rows[0]))
            elif risk := self._read_risk(own_rows, details):
                risk_index.risks.append(risk)
                continue
            self._index_absent_rows(own_rows, risk_index)
        check_shared_events(risk_index.risks, self._diagnostics)
        self._index_filtered_rows(filtered_rows, by_id.keys(), risk_index)
        return risk_index

    def _get_label(self, name: str, text: str) -> str:
        """`text` as it was first spelt in the column `name`, whatever its case or final period."""
        key = normalize("NFKC", text).casefold().rstrip(".")
        return "" if text in BLANK_MARKERS else self._labels.setdefault((name, key), text)

    def _index_absent_rows(self, rows: Sequence[Row], risk_index: RiskIndex) -> None:
        named = self._table.named
        for row in rows:
            risk_index.absent.update(row.get_text(named.get(n)).casefold() for n in ("ID", "Risk"))
            for name in ("Category", "Business unit"):
                risk_index.absent_labels.add((name, row.get_text(named.get(name)).casefold()))

    def _index_filtered_rows(
        self, rows: Sequence[Row], selected: Collection[str], risk_index: RiskIndex
    ) -> None:
        named = self._table.named
        by_id: dict[str, list[Row]] = {}
        for row in rows:
            if (key := get_row_key(self._table, row).casefold()) not in selected:
                by_id.setdefault(key, []).append(row)
        for key, own_rows in by_id.items():
            self._index_absent_rows(own_rows, risk_index)
            if any(self._statuses.is_closed(row.get_text(named.get("Status"))) for row in own_rows):
                continue
            for row in own_rows:
                risk_index.filtered.update((key, row.get_text(named.get("Risk")).casefold() or key))
                if unit := self._get_label(
                    "Business unit", row.get_text(named.get("Business unit"))
                ):
                    risk_index.partial_units.add(unit)

    def _read_shared_occurrences(
        self,
        by_id: Mapping[str, Sequence[Row]],
        details_by_id: Mapping[str, Mapping[str, str]],
        filtered_rows: Sequence[Row],
    ) -> None:
        """Read each shared event's occurrence: from its open rows, or else from those left out."""
        open_rows: dict[str, list[Row]] = {}
        other_rows: dict[str, list[Row]] = {}
        for key, details in details_by_id.items():
            if event := details["Shared event"]:
                is_closed = self._statuses.is_closed(details["Status"])
                (other_rows if is_closed else open_rows).setdefault(event, []).extend(by_id[key])
        for row in filtered_rows if open_rows else ():
            event = self._get_label("Shared event", row.get_text(self._table.named["Shared event"]))
            other_rows.setdefault(event, []).append(row)
        for event, rows in open_rows.items():
            found = self._list_occurrences(rows) or self._list_occurrences(
                other_rows.get(event, [])
            )
            if found:
                self._occurrences[event] = select_occurrence(event, found, self._diagnostics)
        row_counts = Counter(details["Shared event"] for details in details_by_id.values())
        if single := [e for e in open_rows if row_counts[e] == 1 and e not in other_rows]:
            self._diagnostics.add_warning(
                None,
                f"these shared events have one risk only: {format_list(single)}.",
                "Check that none is another event spelt differently.",
            )

    def _list_occurrences(self, rows: Sequence[Row]) -> list[Estimate]:
        return [
            estimate
            for row in rows
            for factor, estimate in self._read_estimates(row).items()
            if factor in OCCURRENCE_FACTORS
        ]

    def _reject_duplicates(self, rows: list[Row]) -> bool:
        """Returns whether any of one risk's `rows` repeats an expert."""
        expert = self._table.named.get("Expert")
        firsts: dict[str, Row] = {}
        for row in rows:
            first = firsts.setdefault(row.get_text(expert).casefold(), row)
            if first is row:
                continue
            choices = self._experts.filters.list_options(self._extra_columns.values(), first, row)
            if expert:
                message, action = (
                    "the same expert has an earlier row for this risk.",
                    "Keep one of the two",
                )
            else:
                key = get_row_key(self._table, row)
                message = f'"{key}" is a duplicate of {self._get_address(first)}.'
                action = "Give each risk its own ID, or add an Expert column to pool the rows"
            alternative = (
                t", or select rows, as with {join_alternatives(choices)}" if choices else t""
            )
            self._diagnostics.add_error(
                self._get_address(row, "Expert"), message, t"{action}{alternative}."
            )
        return len(firsts) < len(rows)

    def _read_details(self, rows: list[Row]) -> dict[str, str]:
        """The risk's texts, from the first of its rows that gives each."""
        details = dict.fromkeys(_DETAILS, "")
        for name, column in self._table.named.items():
            for row in rows:
                text = row.get_text(column)
                if text[:1] in "#E" and (cell_error := get_cell_error(text)):
                    self._diagnostics.add_exception(self._get_address(row, name), cell_error)
                elif not details.get(name):
                    details[name] = text
                elif (
                    text
                    and "Expert" in self._table.named
                    and self._has_conflict(name, details[name], text)
                ):
                    self._diagnostics.add_error(
                        self._get_address(row, name),
                        f'"{text}" differs from "{details[name]}" in an earlier row of the same '
                        "risk.",
                        "Make them agree, or give each risk its own ID.",
                    )
        return details | {name: self._get_label(name, details[name]) for name in _LABELS}

    def _read_risk(self, rows: list[Row], details: Mapping[str, str]) -> Risk | None:
        first = rows[0]
        # An expert who gave no estimate has no model, and so no weight.
        estimates_by_row = [(row, found) for row in rows if (found := self._read_estimates(row))]
        if shared := self._occurrences.get(details["Shared event"]):
            estimates_by_row = [
                (row, {Factor(shared.factor): shared} | found) for row, found in estimates_by_row
            ]
        weights = self._experts.read_weights([row for row, _ in estimates_by_row])
        if weights is None:
            return None
        estimates_by_factor: dict[Factor, list[Estimate]] = {}
        for (_, found), weight in zip(estimates_by_row, weights, strict=True):
            for factor, estimate in found.items() if weight else ():
                estimates_by_factor.setdefault(factor, []).append(estimate)
        for factor, other in (SECONDARY_FACTORS, SECONDARY_FACTORS[::-1]):
            is_unpaired = factor in estimates_by_factor and other not in estimates_by_factor
            if is_unpaired and all(
                e.distribution == Constant(0.0) for e in estimates_by_factor[factor]
            ):
                del estimates_by_factor[factor]
        if not self._check_completeness(first, estimates_by_factor):
            return None
        if any(e.distribution is None for _, found in estimates_by_row for e in found.values()):
            return None
        if details.get("Distribution"):
            self._require_family(first, details["Distribution"], estimates_by_factor)
        risk_id = get_row_key(self._table, first)
        risk = Risk(
            id=risk_id,
            name=details["Risk"] or risk_id,
            experts=tuple(
                self._build_model(
                    row, {f: e for f, e in found.items() if f in estimates_by_factor}, weight
                )
                for (row, found), weight in zip(estimates_by_row, weights, strict=True)
            ),
            category=details["Category"],
            owner=details["Owner"],
            status=details["Status"],
            group=details["Group"],
            address=self._get_address(first),
            row=first.number + 1,
            shared_event=details["Shared event"],
            business_unit=details["Business unit"],
        )
        try:
            return risk if risk.models else None
        except InputError as error:
            self._diagnostics.add_exception(risk.address, error)
            return None

    def _read_estimates(self, row: Row) -> dict[Factor, Estimate]:
        if row.number in self._estimates:
            return self._estimates[row.number]
        by_column = {name: e for name, reader in self._readers.items() if (e := reader.read(row))}
        estimates: dict[Factor, Estimate] = {}
        combined = combine_components(by_column, self._diagnostics)
        for name in filter(combined.__contains__, Factor):
            estimate = combined[name]
            factor, message, remedy = Factor(estimate.factor), "", t"Clear one."
            if earlier := estimates.get(factor):
                message = f"{factor} is also given in {earlier.address}."
            elif factor in OCCURRENCE_FACTORS and estimates.keys() & OCCURRENCE_FACTORS:
                message = "the risk has both a frequency and a probability."
                if name is Factor.PROBABILITY:
                    quantity = self._readers[name].quantities[0][0]
                    option = quantity.build_factor_options(Factor.VULNERABILITY)
                    remedy += (
                        t" If the probability is that of an event causing a loss, use {option}."
                    )
            if message:
                self._diagnostics.add_error(estimate.address, message, remedy)
                estimate = Estimate(factor, None, estimate.address)
            estimates[factor] = estimate
        self._estimates[row.number] = estimates
        return estimates

    def _build_model(
        self, row: Row, estimates: Mapping[Factor, Estimate], weight: float
    ) -> ExpertModel:
        items = estimates.items()
        return ExpertModel(
            {factor: e.distribution for factor, e in items if e.distribution is not None},
            expert=row.get_text(self._table.named.get("Expert")),
            weight=weight,
            other_columns={
                header: text
                for header, column in self._extra_columns.items()
                if (text := row.get_text(column)) and not get_cell_error(text)
            },
            cells={factor: e.address for factor, e in items},
            form_shares={factor: e.form_shares for factor, e in items if e.form_shares},
            exchange_rates={factor: e.exchange_rate for factor, e in items if e.exchange_rate},
            typed={factor: e.typed for factor, e in items},
            rationale=row.get_text(self._table.named.get("Rationale")),
        )

    def _check_completeness(self, row: Row, factors: Collection[Factor]) -> bool:
        """Report each required factor that `factors` lacks. Return whether there is none."""
        missing: list[tuple[Sequence[Factor], str, str]] = []
        remedy = "Fill it in, or close the risk."
        if not factors:
            remedy = "Fill them in, close the risk, or start it with #."
            missing.append((OCCURRENCE_FACTORS, "the row has no estimates.", remedy))
        elif not any(factor in factors for factor in OCCURRENCE_FACTORS):
            missing.append((OCCURRENCE_FACTORS, "the frequency or probability is missing.", remedy))
        if factors and Factor.LOSS not in factors:
            missing.append(([Factor.LOSS], "the loss is missing.", remedy))
        for factor, other in (SECONDARY_FACTORS, SECONDARY_FACTORS[::-1]):
            if factor in factors and other not in factors:
                message = f"the risk has a {factor} but no {other}."
                missing.append(((other, factor), message, _SECONDARY_REMEDIES[other]))
        for candidates, message, remedy in missing:
            readers = (
                reader
                for factor in candidates
                for name, reader in self._readers.items()
                if FACTORS_BY_COLUMN[name] is factor
            )
            reader = next(readers, None)
            address = reader.quantities[0][0].get_address(row) if reader else self._get_address(row)
            self._diagnostics.add_error(address, message, remedy)
        return not missing

    def _require_family(
        self, row: Row, named: str, estimates_by_factor: Mapping[Factor, list[Estimate]]
    ) -> None:
        """Report a Distribution cell, `named`, that matches the family of none of the estimates."""
        types = {type(e.distribution) for given in estimates_by_factor.values() for e in given}
        read_as = {_FAMILY_NAMES.get(each, "a derived distribution") for each in types}
        family = re.sub(r"[\W_]|^(beta|modified)(?=\W?pert)", "", named.casefold())
        family = "constant" if family in ("fixed", "point") else family
        family = "triangular" if family.startswith(("triang", "dreieck")) else family
        if not any(family.startswith(name.replace("_", "")) for name in read_as):
            column = self._table.named["Distribution"]
            remedy = t"Write the estimate in one cell, as in triangular(10k, 50k, 2M)."
            if not family.startswith(tuple(name.replace("_", "") for name in FAMILIES)):
                remedy += t" If the column names no distribution, use {column.ignore_option}."
            self._diagnostics.add_error(
                self._get_address(row, "Distribution"),
                f'says "{named}", but the row reads as {format_list(sorted(read_as))}.',
                remedy,
            )

    def _has_conflict(self, name: str, earlier: str, later: str) -> bool:
        if name == "Status":
            return self._statuses.is_closed(earlier) != self._statuses.is_closed(later)
        return name in ("Risk", *_LABELS) and earlier.casefold() != later.casefold()
