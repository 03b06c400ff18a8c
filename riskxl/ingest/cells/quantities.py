"""Reads a column's cells as numbers or distributions, applying header and row units."""

import math
import re
from collections.abc import Sequence
from dataclasses import replace
from enum import Enum, auto
from string.templatelib import Template

from riskxl.diagnostics import CellAddress
from riskxl.distributions import Constant, Distribution
from riskxl.distributions.affine import scale_distribution
from riskxl.distributions.validation import require_amount
from riskxl.errors import InputError, format_number
from riskxl.ingest.cells.currencies import is_same_currency
from riskxl.ingest.cells.values import ValueParser
from riskxl.ingest.grid import PLAIN_FORMAT, Cell
from riskxl.ingest.layout.headings import Units
from riskxl.ingest.layout.rows import BLANK_MARKERS, Row
from riskxl.ingest.layout.tables import Column, Table
from riskxl.ingest.layout.unit_columns import get_unit_column, parse_unit
from riskxl.ingest.layout.vocabulary import FACTORS_BY_COLUMN, RISKS
from riskxl.notation import parse_distribution
from riskxl.notation.cells import require_non_negative
from riskxl.notation.numbers import find_multipliers, split_range
from riskxl.numerics.cache import memoize
from riskxl.register.model import ExchangeRate, Factor

_parse = memoize(parse_distribution)
_PLAIN = re.compile(r"[0-9]{1,15}(\.[0-9]{1,2})?|0\.[0-9]{1,20}")
_BARE = re.compile(r"[\d., ]+")
_PRODUCT = re.compile(r"[*×]|\bproduct ?\(|[\d)kmb%] ?x ?[\d(]", re.IGNORECASE)
_EXPRESSION = re.compile(r"[*×]|[^eE(,=]\+|\b(min|max|truncate|sum|product) ?\(", re.IGNORECASE)


class QuantityKind(Enum):
    """The dimension of a column, which determines its valid units and range."""

    AMOUNT = auto()
    PROBABILITY = auto()
    RATE = auto()
    COUNT = auto()
    STRENGTH = auto()  # A threat's capability or a control's strength, from 0 to 1 or to 100.


def _is_scaled(units: Units) -> bool:
    return bool(units.percent) or (units.multiple or 1) * (units.per_year or 1) != 1


class Quantity:
    """Reads the cells of `column` as values of `kind`.

    `row_units`, from a unit column, override the units in the header.
    """

    def __init__(
        self,
        table: Table,
        column: Column,
        kind: QuantityKind,
        values: ValueParser,
        rows: Sequence[Row],
        row_units: Units | None = None,
    ) -> None:
        self.column = column
        self.kind = kind
        self._sheet = table.sheet
        self._values = values
        self._large = kind in (QuantityKind.AMOUNT, QuantityKind.COUNT)
        self.units = column.heading.units if column.heading else Units()
        self.units = row_units.merge_defaults(self.units) if row_units else self.units
        self._multiple = (self.units.multiple or 1.0) if kind is QuantityKind.AMOUNT else 1.0
        self._is_unscaled_amount = self._large and self._multiple == 1
        self._per_year = self.units.per_year or 1.0
        has_formats = kind is QuantityKind.AMOUNT and table.sheet.formats
        self._is_as_typed = (
            not (has_formats or self.units.percent) and self._multiple == self._per_year == 1
        )
        mapped_units = (
            column.mapped
            and column.mapped.target_column
            and column.mapped.target_column.units.percent
        )
        # Under "Chance (%)", 20 is 20%; but 0.2 may be 20% too, in a cell formatted as percent.
        self._is_percent_ambiguous = False
        if self.units.percent and not mapped_units:
            self._is_percent_ambiguous = all(number <= 1 for number in self.list_bare_numbers(rows))
        self._header_address = table.get_header_address(column)
        self._table = table
        self._currency_column = table.named.get("Currency")
        self.unit_column = None if row_units else get_unit_column(table, column.name)
        self._loss_unit_column = None
        is_secondary = FACTORS_BY_COLUMN.get(column.name) is Factor.SECONDARY_LOSS
        if is_secondary and not (row_units or self.units.multiple):
            self._loss_unit_column = get_unit_column(table, Factor.LOSS)
        rows_by_units: dict[Units, list[Row]] = {}
        for row in rows if self.unit_column else ():
            if units := parse_unit(row.get_text(self.unit_column)):
                rows_by_units.setdefault(units, []).append(row)
        self._by_units = {
            units: Quantity(table, column, kind, values, own_rows, units)
            for units, own_rows in rows_by_units.items()
        }

    def _select_by_unit(self, row: Row) -> Quantity:
        """The reader for this column in the unit that the unit column gives for `row`."""
        if self.unit_column is None:
            loss_units = self._loss_unit_column and parse_unit(row.get_text(self._loss_unit_column))
            if loss_units and (loss_units.multiple or 1) != 1 and self._is_unit_required(row):
                raise InputError(
                    "the loss has a unit, and the secondary loss has none.",
                    "Add (thousands), (millions) or (units) to its header, or a column "
                    '"Secondary loss unit".',
                )
            return self
        text = row.get_text(self.unit_column)
        address = self._sheet.get_address(row.number, self.unit_column.index)
        if not text or text in BLANK_MARKERS:
            if any(map(_is_scaled, self._by_units)) and self._is_unit_required(row):
                raise InputError(f"its unit in {address} is blank, unlike others.", "Fill it in.")
            return self
        units = parse_unit(text)
        if self.kind is QuantityKind.AMOUNT:
            fits, examples = (
                units and not (units.per_year or units.percent),
                "thousands or millions",
            )
        else:
            fits = units and not (units.multiple or units.currency)
            examples = (
                "percent" if self.kind is QuantityKind.PROBABILITY else '"per year" or "per month"'
            )
        if not (units and fits):
            raise InputError(
                f'"{text}" in {address} is not a unit of {self.column.name} that riskxl knows.',
                t"Write one such as {examples}, or use {self.unit_column.ignore_option}.",
            )
        if replace(units.merge_defaults(self.units), currency="") != replace(
            self.units.merge_defaults(units), currency=""
        ):
            raise InputError(
                f'"{text}" in {address} contradicts "{self.column.label}".', "State one unit."
            )
        return self._by_units[units]

    def find_exchange_rate(self, row: Row) -> ExchangeRate | None:
        """The rate for the currency that the cell, its format, its row or its header states."""
        if self.kind is not QuantityKind.AMOUNT:
            return None
        cell, stated = row.cells[self.column.index], {}
        if isinstance(cell, str):
            signs = sorted(self._values.find_cell_currencies(cell))
        else:
            signs = [symbol] if (symbol := self.get_symbol(row)) not in ("", "%") else []
        for sign in signs:
            stated[sign] = self.get_address(row)
        text = row.get_text(self._currency_column)
        if self._currency_column and text and text not in BLANK_MARKERS:
            address = self._sheet.get_address(row.number, self._currency_column.index)
            stated.setdefault(text, address)
        units = parse_unit(row.get_text(self.unit_column)) if self.unit_column else None
        if self.unit_column and units and units.currency:
            address = self._sheet.get_address(row.number, self.unit_column.index)
            stated.setdefault(units.currency, address)
        if currency := self.units.currency:
            # A currency typed in the cell overrides the header's, unless that disambiguates it.
            is_overridden = isinstance(cell, str) and any(
                not is_same_currency(currency, sign) for sign in signs
            )
            if is_overridden:
                self._values.currencies.find_rate({currency: self._header_address})
            else:
                stated.setdefault(currency, self._header_address)
        return self._values.currencies.find_rate(stated)

    def _get_conversion(self, row: Row) -> float:
        exchange_rate = self.find_exchange_rate(row)
        return exchange_rate.rate if exchange_rate else 1.0

    def reject_label_unit(self, row: Row) -> None:
        """Raise if the unit or currency of `row` would rescale a label from Scales."""
        if exchange_rate := self.find_exchange_rate(row):
            raise InputError(
                f'"{row.get_text(self.column)}" is a label from Scales, whose value may or may not '
                f"be in {exchange_rate.currency}.",
                "Clear the currency here and state it in Scales, or type an amount here.",
            )
        text = row.get_text(self.unit_column)
        if self.unit_column is None or not text or text in BLANK_MARKERS:
            return
        units = parse_unit(text)
        if units is None or _is_scaled(replace(units, percent=None)):
            address = self._sheet.get_address(row.number, self.unit_column.index)
            raise InputError(
                f'"{row.get_text(self.column)}" is a label from Scales, and the unit "{text}" in '
                f"{address} may or may not apply to its value.",
                "Clear the unit and give the full value in Scales, or type a number here.",
            )

    def is_percentage(self, row: Row) -> bool:
        """Whether the cell has a % in its text or its number format."""
        return self.get_symbol(row) == "%" or row.get_text(self.column).endswith("%")

    def _is_unit_required(self, row: Row) -> bool:
        """Whether neither the header nor the cell, as with 20% or 5k, gives a unit."""
        has_own = self.get_symbol(row) == "%" or find_multipliers(row.get_text(self.column))
        return not has_own and replace(self.units, currency="") == Units()

    def get_address(self, row: Row) -> CellAddress:
        return self._sheet.get_address(row.number, self.column.index)

    def get_symbol(self, row: Row) -> str:
        return self._sheet.formats.get((row.number, self.column.index), PLAIN_FORMAT).symbol

    def is_bare(self, row: Row, cell: Cell) -> bool:
        """Whether `cell` is a number with no unit in its text or its number format."""
        if isinstance(cell, str):
            return bool(_BARE.fullmatch(cell))
        return type(cell) in (int, float) and not self.get_symbol(row)

    def list_bare_numbers(self, rows: Sequence[Row]) -> list[float]:
        numbers = []
        for row in rows:
            cell = row.cells[self.column.index]
            ends = split_range(cell) if self.units.percent and isinstance(cell, str) else None
            for piece in ends or (cell,):
                if self.is_bare(row, piece):
                    try:
                        numbers.append(self._values.read_number(piece))
                    except InputError:
                        continue  # Refused when its row is read.
        return numbers

    def read_number(self, row: Row) -> float:
        cell = row.cells[self.column.index]
        if cell is None:
            raise InputError(f"{self.column.label} is blank.", "Type a number.")
        if (in_row_units := self._select_by_unit(row)) is not self:
            return in_row_units.read_number(row)
        if self._is_as_typed and (
            (type(cell) is float and math.isfinite(cell))
            or (type(cell) is str and self._values.decimal_mark != "," and _PLAIN.fullmatch(cell))
        ):
            number = float(cell)  # Fast path: a plain number with no units.
        else:
            number = self._values.read_number(cell, self._large) * self._get_unit_multiplier(
                row, cell
            )
            if self._is_unscaled_amount:
                self._values.reject_three_decimals(cell)
        require_non_negative(number)
        if self.kind is QuantityKind.PROBABILITY and number > 1:
            raise InputError(
                f"{format_number(number)} is above 1, so it is not a probability.",
                self._build_probability_remedy(number),
            )
        return number * self._get_conversion(row)

    def read_distribution(self, row: Row) -> Distribution:
        cell = row.cells[self.column.index]
        if not isinstance(cell, str) or _BARE.fullmatch(cell):
            return Constant(self.read_number(row))
        if (in_row_units := self._select_by_unit(row)) is not self:
            return in_row_units.read_distribution(row)
        self._values.require_readable(cell, self._large)
        if self._is_unscaled_amount:
            self._values.reject_three_decimals(cell)
        if _EXPRESSION.search(cell) or _PRODUCT.search(cell):
            self._reject_ambiguous_expression(cell)
        scale = self._get_unit_multiplier(row, cell) * self._get_conversion(row)
        if self.units.percent and all(map(_BARE.fullmatch, ends := split_range(cell) or ("?",))):
            self._get_unit_multiplier(row, ends[-1])
            cell = "{}% to {}%".format(*ends)
        mark = self._values.decimal_mark
        estimate = require_amount(
            _parse(
                cell,
                self.kind is QuantityKind.PROBABILITY or self._is_percent_range(cell),
                mark,
                may_be_grouped=self._large and mark is None,
            )
        )
        if scale != 1 and self.kind is QuantityKind.RATE and estimate.is_count:
            raise InputError(f'"{cell}" is a count, which must be for a whole year.', "Restate it.")
        return estimate if scale == 1 else scale_distribution(estimate, scale)

    def _is_percent_range(self, text: str) -> bool:
        """Whether `text` is a strength from percentages below 100%: a beta, as in FAIR_VULN."""
        ends = split_range(text) if self.kind is QuantityKind.STRENGTH and "%" in text else None
        return ends is not None and self._values.read_number(ends[1]) < 1

    def _reject_ambiguous_expression(self, text: str) -> None:
        """Raise if the column's unit could apply to some or all of the operands in `text`."""
        has_multipliers = bool(find_multipliers(text))
        is_ambiguous = self._multiple != 1 and (has_multipliers or _PRODUCT.search(text))
        if is_ambiguous or (self.units.percent and "%" not in text):
            raise InputError(
                f'the unit of "{self.column.label}" could apply to any of the numbers in "{text}".',
                "Remove the unit from the column, and write its values in full, as in 50k or 20%.",
            )

    def _build_probability_remedy(self, number: float) -> Template:
        """The remedy for a probability of `number`, which is above 1."""
        if number <= 100:
            remedy = t"Write {format_number(number)}% if you mean percent."
            if not self.units.percent and self._table.vocabulary is RISKS:
                options = self.build_factor_options(self.column.name, "percent")
                remedy += t" If the whole column is in percent, use {options}."
        else:
            remedy = t"Type a probability from 0% to 100%."
        if self.column.name == Factor.PROBABILITY:
            options = self.build_factor_options(Factor.FREQUENCY)
            remedy += t" If the column holds events a year, use {options}."
        return remedy

    def build_factor_options(self, name: str, units: str = "") -> Template:
        """The maps that together read all the columns of this factor as `name`."""
        first, *others = (
            column.build_factor_option(name, units)
            for column in self._table.columns
            if column.name == self.column.name
        )
        return sum((t" and {option}" for option in others), t"{first}")

    def _get_unit_multiplier(self, row: Row, cell: Cell) -> float:
        """Validate the units of `cell`, and return the multiplier that the header's units imply."""
        is_text = isinstance(cell, str)
        if self.kind is QuantityKind.AMOUNT:
            symbol = "" if is_text else self.get_symbol(row)
            if symbol == "%" or (is_text and cell.endswith("%") and not _PRODUCT.search(cell)):
                raise InputError(
                    "is a percentage, where an amount of money is needed.", "Type one."
                )
            if self._multiple != 1 and is_text:  # "1.2M" under "Loss ($M)" is 1.2 million.
                return self._per_year * (1 if find_multipliers(cell) else self._multiple)
            return self._multiple * self._per_year
        if self._values.find_cell_currencies(cell):
            raise InputError(
                f'"{cell}" is money, which {self.column.label} is not.', "Check the row."
            )
        if self.kind is QuantityKind.PROBABILITY and self._per_year != 1:
            raise InputError(
                "a probability must be for a year.", "Restate it, or give it as a Frequency."
            )
        if not (self.units.percent and self.is_bare(row, cell)):
            return self._per_year
        if self._is_percent_ambiguous and self._values.read_number(cell):
            percent_option = self.column.build_factor_option(self.column.name, "percent")
            fraction_option = self.column.build_factor_option(self.column.name, "fraction")
            raise InputError(
                f'"{self.column.label}" has no number above 1, so 0.5 could be 0.5% or 50%.',
                t"Use {percent_option} or {fraction_option}.",
            )
        return self._per_year / 100
