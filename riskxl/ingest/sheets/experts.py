"""Validates the experts' rows of one risk, and reads their weights."""

import re
from collections.abc import Sequence

from riskxl.errors import InputError, format_number
from riskxl.ingest.cells.quantities import Quantity, QuantityKind
from riskxl.ingest.cells.values import ValueParser
from riskxl.ingest.layout.columns import is_result
from riskxl.ingest.layout.headings import normalize_header, read_heading
from riskxl.ingest.layout.rows import BLANK_MARKERS, Row
from riskxl.ingest.layout.tables import Column, Table
from riskxl.ingest.layout.vocabulary import RISKS
from riskxl.ingest.sheets.variants import VariantFilters

_REMARK_HEADER = re.compile(
    r"\b(notes?|comments?|remarks?|rationale|reason\w*|justification|experience|expertise)\b"
)
# These separate variants of a risk, so a blank cell is a value too: the untreated variant.
_VARIANT_HEADER = re.compile(
    r"\b(treat\w*|stage|option|year|fy|quarter|period|phase|scenario|case|plan|variant|version"
    r"|round|state|alternative|mitigat\w*|controls?|inherent|residual|horizon)\b"
)
_PROVENANCE_HEADER = re.compile(
    r"\b(desc\w*|details?|assumptions?|sources?|basis|evidence|references?|ref|id|no|row|link|url"
    r"|date|time|timestamp|updated|reviewed|by|name|role|title|job|position|team|department|dept"
    r"|organi[sz]ation|affiliation|company|e ?mail|phone|contact|expert|sme|confidence"
    r"|calibrat\w*|method|explanation|why|weight\w*)\b"
)


class ExpertReader:
    """Reads the Weight column, and checks the columns that must agree between experts."""

    def __init__(self, table: Table, rows: Sequence[Row], values: ValueParser) -> None:
        self._table = table
        self._diagnostics = values.diagnostics
        column = table.named.get("Weight")
        self._weight = Quantity(table, column, QuantityKind.RATE, values, rows) if column else None
        self.filters = VariantFilters(table, rows)
        self._invariant_columns = list(filter(_is_invariant, table.columns))

    def reject_variants(self, rows: Sequence[Row]) -> None:
        """Refuse `rows` of one risk that differ in a column such as Treatment."""
        for column in self._invariant_columns:
            counts_blanks = _VARIANT_HEADER.search(normalize_header(column.header))
            stated = [row for row in rows if counts_blanks or row.get_text(column)]
            texts = [row.get_text(column) for row in stated]
            for row, text in zip(stated, texts, strict=True):
                if text.casefold() != texts[0].casefold():
                    option = self.filters.build_option(column, texts[0], text)
                    action = t"Select one, as with {option}" if option else t"Keep one variant"
                    self._diagnostics.add_error(
                        self._table.sheet.get_address(row.number, column.index),
                        f'"{column.label}" is "{text}" here and "{texts[0]}" in row '
                        f"{stated[0].number + 1}, so the rows are variants of the risk and are "
                        "not pooled as experts.",
                        t"{action}. If the column is a remark, use {column.ignore_option}.",
                    )
                    break

    def read_weights(self, rows: Sequence[Row]) -> list[float] | None:
        """The weight of each of one risk's `rows`, or None if any is refused."""
        quantity = self._weight
        if quantity is None or all(
            row.cells[quantity.column.index] in BLANK_MARKERS for row in rows
        ):
            return [1.0] * len(rows)
        weights = []
        for row in rows:
            try:
                weights.append(self._read_weight(row, quantity, len(rows)))
            except InputError as error:
                self._diagnostics.add_exception(quantity.get_address(row), error)
        if len(weights) < len(rows):
            return None
        percentage = next(filter(quantity.is_percentage, rows), None)
        for row, weight in zip(rows, weights, strict=True):
            if percentage and weight > 1 and not quantity.is_percentage(row):
                self._diagnostics.add_error(
                    quantity.get_address(row),
                    f"Weight is {format_number(weight)}, but the same risk has a percentage in "
                    f"{quantity.get_address(percentage)}.",
                    "Write all of its weights as percentages, or none.",
                )
                return None
        if not any(weights):
            self._diagnostics.add_error(
                quantity.get_address(rows[0]),
                "every Weight of this risk is 0.",
                "Give an expert a weight above 0, or close it.",
            )
            return None
        return weights

    def _read_weight(self, row: Row, quantity: Quantity, row_count: int) -> float:
        if row.cells[quantity.column.index] in BLANK_MARKERS:
            raise InputError(
                "Weight is blank, but another row of this risk has one.",
                "Give every row of the risk a weight, or none.",
            )
        weight = quantity.read_number(row)
        if row_count == 1 and weight != 1 and not row.get_text(self._table.named.get("Expert")):
            raise InputError(
                f"Weight is {format_number(weight)}, but the row names no Expert.",
                t"A weight compares the experts on one risk, and does not scale a risk. Clear "
                t"it, or use {quantity.column.ignore_option}.",
            )
        return weight


def _is_invariant(column: Column) -> bool:
    """Whether `column` is unread and may identify a variant of the risk, not its provenance."""
    tokens = normalize_header(column.header)
    if column.heading or column.mapped or not tokens or is_result(column):
        return False
    if _REMARK_HEADER.search(tokens):
        return False
    if _VARIANT_HEADER.search(tokens):
        return True
    unused = read_heading(column.header, RISKS)
    return not (_PROVENANCE_HEADER.search(tokens) or (unused and unused.name in RISKS.ranged))
