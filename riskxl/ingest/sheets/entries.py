"""Row access by column name, and references to risks, for the sheets beside Risks."""

import re
from collections.abc import Callable, Iterator, Sequence

from riskxl.diagnostics import CellAddress, RemedyText
from riskxl.distributions import Distribution
from riskxl.errors import InputError
from riskxl.ingest.cells.quantities import Quantity, QuantityKind
from riskxl.ingest.cells.values import ValueParser
from riskxl.ingest.grid import format_list, get_cell_error
from riskxl.ingest.layout.columns import resolve_column_name
from riskxl.ingest.layout.headings import normalize_header
from riskxl.ingest.layout.rows import Row
from riskxl.ingest.layout.tables import Table
from riskxl.ingest.layout.vocabulary import FACTORS_BY_COLUMN
from riskxl.ingest.sheets.risks import RiskIndex
from riskxl.register.model import ExchangeRate, Factor, Risk

KINDS = {
    "Events": QuantityKind.COUNT,
    "Trials": QuantityKind.COUNT,
    "Years": QuantityKind.RATE,
    "Weight": QuantityKind.RATE,
    "Reduction": QuantityKind.PROBABILITY,
    "Annual cost": QuantityKind.AMOUNT,
    "One-off cost": QuantityKind.AMOUNT,
    "Loss": QuantityKind.AMOUNT,
    "Secondary loss": QuantityKind.AMOUNT,
    "Premium": QuantityKind.AMOUNT,
    "Event retention": QuantityKind.AMOUNT,
    "Event limit": QuantityKind.AMOUNT,
    "Annual retention": QuantityKind.AMOUNT,
    "Annual limit": QuantityKind.AMOUNT,
    "Chance": QuantityKind.PROBABILITY,
}
_LIST_SEPARATOR = re.compile(r" ?[,;|] ?")
_ALL_RISKS = ("all", "all risks", "everything", "*")


class Entry:
    """One row. Reading an invalid cell adds an error, clears `is_valid` and returns None."""

    def __init__(
        self, table: Table, row: Row, quantities: dict[str, Quantity], values: ValueParser
    ) -> None:
        self.row = row
        self.is_valid = True
        self._table = table
        self._quantities = quantities
        self._diagnostics = values.diagnostics

    def get_address(self, name: str) -> CellAddress:
        column = self._table.named.get(name)
        return self._table.sheet.get_address(self.row.number, column.index if column else 0)

    def add_error(self, name: str, message: str, remedy: RemedyText) -> None:
        self.add_exception(name, InputError(message, remedy))

    def add_exception(self, name: str, error: InputError) -> None:
        self.is_valid = False
        self._diagnostics.add_exception(self.get_address(name), error)

    def has_value(self, name: str) -> bool:
        return bool(self.row.get_text(self._table.named.get(name)))

    def get_text(self, name: str) -> str:
        text = self.row.get_text(self._table.named.get(name))
        if cell_error := get_cell_error(text):
            self.add_exception(name, cell_error)
        return text

    def read[Value](self, name: str, meaning: Callable[[str], Value]) -> Value | None:
        text = self.get_text(name)
        try:
            if not text:
                raise InputError(f"{name} is blank.", "Fill it in.")
            return None if get_cell_error(text) else meaning(text)
        except InputError as error:
            self.add_exception(name, error)
            return None

    def read_number(self, name: str) -> float | None:
        return self.read(name, lambda text: self._quantities[name].read_number(self.row))

    def read_distribution(self, name: str) -> Distribution | None:
        return self.read(name, lambda text: self._quantities[name].read_distribution(self.row))

    def find_exchange_rate(self, name: str) -> ExchangeRate | None:
        """The rate that converted the amount under `name`, which must be valid."""
        return self._quantities[name].find_exchange_rate(self.row)


def iter_entries(table: Table, rows: Sequence[Row], values: ValueParser) -> Iterator[Entry]:
    quantities = {
        name: Quantity(table, column, KINDS[name], values, rows)
        for name, column in table.named.items()
        if name in KINDS
    }
    return (Entry(table, row, quantities, values) for row in rows)


class ReferenceResolver:
    """Resolves the risk IDs and factor names that another sheet refers to."""

    def __init__(self, risk_index: RiskIndex, table: Table) -> None:
        self._table = table
        self._absent = risk_index.absent
        self._by_key: dict[str, list[Risk]] = {}
        for risk in risk_index.risks:
            self._by_key.setdefault(risk.name.casefold(), []).append(risk)
        self._by_key |= {risk.id.casefold(): [risk] for risk in risk_index.risks}
        self._column_names: dict[str, str | None] = {}
        self._index = risk_index
        self._by_category: dict[str, list[Risk]] = {
            key: [] for name, key in risk_index.absent_labels if name == "Category"
        }
        for risk in risk_index.risks:
            self._by_category.setdefault(risk.category.casefold(), []).append(risk)
        units = (*risk_index.partial_units, *(risk.business_unit for risk in risk_index.risks))
        self._units = {unit.casefold(): unit for unit in units if unit}

    def is_filtered_out(self, text: str) -> bool:
        key = text.casefold()
        return bool(key) and key in self._index.filtered and key not in self._by_key

    def match_risk(self, text: str) -> Risk | None:
        """The open risk with this ID or name, or None. Raises if `text` names several."""
        found = self._by_key.get(text.casefold()) or [
            risk
            for item in _LIST_SEPARATOR.split(text.casefold())
            for risk in self._by_key.get(item, ())
        ]
        if not found and (labelled := re.match(r"(\S+?):? ", text)):  # "R01 - Ransomware".
            found = [r for r in self._by_key.get(labelled[1].casefold(), ()) if r.name in text]
        if len({risk.id for risk in found}) > 1:
            raise InputError(
                f'"{text}" names several risks: {format_list(risk.id for risk in found)}.',
                "Give one ID. For a shared event, give each risk a row with its part of the loss.",
            )
        return found[0] if found else None

    def resolve_covers(self, text: str) -> frozenset[str] | None:
        """The IDs of the risks that `text` lists by ID, name or category; None for all risks."""
        key = text.casefold()
        is_one = key in self._by_key or key in self._by_category or key in self._absent
        if not is_one and key in _ALL_RISKS:
            return None
        risk_ids: set[str] = set()
        for item in [text] if is_one else filter(None, _LIST_SEPARATOR.split(text)):
            key = item.casefold()
            named = {risk.id for risk in self._by_key.get(key, ())}
            in_category = {risk.id for risk in self._by_category.get(key, ())}
            if not (named or key in self._by_category or key in self._absent):
                categories = sorted({risk.category for risk in self._index.risks} - {""})
                raise InputError(
                    f'no risk has the ID or the category "{item}".',
                    f"List IDs from {self._table.sheet.name}"
                    + f" or categories ({format_list(categories)})" * bool(categories)
                    + ", with commas between them, or leave it blank for all risks.",
                )
            if in_category and not named <= in_category:
                raise InputError(
                    f'"{item}" is both a category and a risk outside that category.',
                    "Rename one of the two.",
                )
            risk_ids |= named | in_category
        return frozenset(risk_ids)

    def resolve_unit(self, text: str) -> str | None:
        """The business unit as Risks spells it; None if all of its risks are closed."""
        key = text.casefold()
        if key in self._units or ("Business unit", key) in self._index.absent_labels:
            return self._units.get(key)
        if key in (*_ALL_RISKS, "portfolio"):
            return ""
        raise InputError(
            f'no risk has the Business unit "{text}".',
            f"Give one from {self._table.sheet.name}"
            + f" ({format_list(self._units.values())})" * bool(self._units)
            + ", or leave it blank for the whole portfolio.",
        )

    def resolve_risk(self, text: str) -> Risk | None:
        """The risk with this ID or name; None if it is in the register but is left out."""
        found = self._by_key.get(text.casefold(), [])
        if len(found) == 1:
            return found[0]
        if not found and text.casefold() in self._absent:
            return None
        raise InputError(
            f'no risk has the ID "{text}".', f"Give an ID from {self._table.sheet.name}."
        )

    def resolve_risks(self, text: str) -> list[Risk]:
        """The risks that one cell lists."""
        is_one = text.casefold() in self._by_key or text.casefold() in self._absent
        ids = [text] if is_one else re.split(r" ?[,;] ?", text)
        return [risk for risk in map(self.resolve_risk, ids) if risk]

    def resolve_factor(self, text: str, risk: Risk, blank_allowed: Factor | None = None) -> Factor:
        if text not in self._column_names:
            self._column_names[text] = resolve_column_name(text, self._table)
        name = self._column_names[text]
        factor = name if isinstance(name, Factor) else None
        if name and not factor:
            whole = FACTORS_BY_COLUMN[name]
            raise InputError(
                f'"{text}" is a component of {whole}, and not a factor.',
                f"Name {whole}, and state the row for all of that factor.",
            )
        if normalize_header(text) == "likelihood" and Factor.FREQUENCY in risk.estimates:
            return Factor.FREQUENCY
        if factor and (factor in risk.estimates or factor is blank_allowed):
            return factor
        raise InputError(
            f'{risk.id} has no factor "{text}".',
            f"Name one that it has: {', '.join(risk.estimates)}.",
        )
