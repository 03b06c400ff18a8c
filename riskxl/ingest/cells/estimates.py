"""Reads one factor's estimate from each row, in whichever form the row fills."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

from riskxl.diagnostics import CellAddress, Option
from riskxl.distributions import Distribution, Pert
from riskxl.errors import InputError
from riskxl.ingest.cells.confidence import ConfidenceReader
from riskxl.ingest.cells.quantities import Quantity, QuantityKind
from riskxl.ingest.cells.values import ValueParser
from riskxl.ingest.grid import Cell, format_list, get_cell_key, get_cell_text
from riskxl.ingest.layout.forms import DEFAULT_GAMMA, EstimateForm, build_estimate
from riskxl.ingest.layout.rows import BLANK_MARKERS, Row
from riskxl.ingest.layout.tables import Column, Table
from riskxl.ingest.layout.vocabulary import AMOUNT_COLUMNS, COMPONENT_PAIRS, RISKS
from riskxl.notation.numbers import split_range
from riskxl.register.model import ExchangeRate, Factor, LossForm

_LABEL = re.compile(
    r"(?!(nan|inf|infinity|null|tb[acd]|unknown)$)[^\W\d]\D*(\(\d\d?\)|[ -]\d)?"
    r"|\d\d?\W+[^\W\d]{3}\D*",
    re.IGNORECASE,
)
_NEGATIVE = re.compile(r"\D{0,4}[-−] ?\D{0,4}[\d.,]*[1-9]")
_TRIANGULAR = re.compile(r"triang|dreieck", re.IGNORECASE)


@dataclass(frozen=True)
class Scale:
    """The distribution for each label of `factor`; None if the label's row is invalid."""

    factor: str
    meanings: Mapping[str, Distribution | None] = field(default_factory=dict)


@dataclass(frozen=True, slots=True)
class Estimate:
    """One row's estimate of `factor`, or of a component, and the address of its first cell."""

    factor: str
    distribution: Distribution | None  # None if the input is invalid.
    address: CellAddress
    typed: str = ""
    exchange_rate: ExchangeRate | None = None
    form_shares: Mapping[LossForm, float] | None = None


def get_quantity_kind(name: str) -> QuantityKind:
    if name in AMOUNT_COLUMNS:
        return QuantityKind.AMOUNT
    if name in COMPONENT_PAIRS[Factor.VULNERABILITY]:
        return QuantityKind.STRENGTH
    is_rate = name in (Factor.FREQUENCY, "Contact frequency")
    return QuantityKind.RATE if is_rate else QuantityKind.PROBABILITY


def get_label_key(cell: Cell) -> str:
    return re.sub(r"^(\d+)[.,]0{1,2}$", r"\1", get_cell_key(cell))


class FactorReader:
    """Reads `factor` from the columns in `forms`, resolving labels and scores by `scale`."""

    def __init__(
        self,
        table: Table,
        factor: str,
        forms: Sequence[EstimateForm],
        values: ValueParser,
        rows: Sequence[Row],
    ) -> None:
        self.factor = factor
        self.forms = forms
        self.scale = Scale(factor)
        self.has_scores = False
        self.missing_labels: dict[str, str] = {}  # Labels that Scales does not define, by key.
        self._label_cells: dict[Column, dict[CellAddress, str]] = {}
        self.used_scale = False
        self.blank_markers: list[tuple[Row, CellAddress]] = []  # Cells such as "-" and "n/a".
        self._table = table
        self._diagnostics = values.diagnostics
        name = forms[0].columns[0].name if forms else ""
        self._confidence = ConfidenceReader(table, name, values, rows)
        self.kind = get_quantity_kind(factor)
        self.quantities = [
            [Quantity(table, column, self.kind, values, rows) for column in form.columns]
            for form in forms
        ]

    def read(self, row: Row) -> Estimate | None:
        """The row's estimate, or None if the row leaves this factor blank."""
        chosen = None
        for form, quantities in zip(self.forms, self.quantities, strict=True):
            for quantity in quantities:
                cell = row.cells[quantity.column.index]
                if cell in BLANK_MARKERS:
                    continue
                if chosen:
                    first_column = chosen[0].columns[0]
                    return self._reject_estimate(
                        quantity.get_address(row),
                        InputError(
                            f'{self.factor} is given twice, under "{first_column.label}" and '
                            f'"{quantity.column.label}".',
                            t"Clear one, or leave a column out, as with "
                            t"{first_column.ignore_option}.",
                        ),
                    )
                chosen = form, quantities
                break
        if chosen is None:
            for first, *_ in self.quantities:
                if row.cells[first.column.index] is not None:
                    self.blank_markers.append((row, first.get_address(row)))
            return None
        form, quantities = chosen
        if rejected := self._reject_gain(row, quantities):
            return rejected
        if len(quantities) == 1:
            estimate = self._from_cell(row, quantities[0])
            typed = row.get_text(form.columns[0])
        else:
            estimate = self._from_range(row, form, quantities)
            quantities = [q for q in quantities if row.cells[q.column.index] not in BLANK_MARKERS]
            typed = "; ".join(f"{q.column.label}: {row.get_text(q.column)}" for q in quantities)
        if estimate.distribution is None:
            return estimate
        rates = {quantity.find_exchange_rate(row) for quantity in quantities}
        if len(rates) > 1:
            return self._reject_estimate(
                estimate.address,
                InputError(
                    f"the cells of one estimate are in different currencies ({typed}).",
                    "State the same currency in each, or in a Currency column.",
                ),
            )
        return replace(estimate, typed=typed, exchange_rate=rates.pop())

    def _reject_estimate(self, address: CellAddress, error: InputError) -> Estimate:
        self._diagnostics.add_exception(address, error)
        return Estimate(self.factor, None, address)

    def _reject_gain(self, row: Row, quantities: list[Quantity]) -> Estimate | None:
        """Refuse a negative amount in Risks, with the way to leave out an opportunity."""
        if self.kind is not QuantityKind.AMOUNT or self._table.vocabulary is not RISKS:
            return None
        text = row.get_text(quantities[0].column)
        key_column = self._table.named.get("ID") or self._table.named.get("Risk")
        if not (key_column and _NEGATIVE.match(text)) or _LABEL.fullmatch(text):
            return None
        option = Option("where", f"{key_column.label}!={row.get_text(key_column)}")
        return self._reject_estimate(
            quantities[0].get_address(row),
            InputError(
                f"{text} is negative.",
                t"Write a loss as a positive amount. riskxl does not model gains: leave out an "
                t"opportunity by starting its row with ##, or with {option}.",
            ),
        )

    def report_missing_labels(self) -> None:
        """Report the labels that Scales lacks, as one cause for each column. Call it last."""
        for column, cells in self._label_cells.items():
            labels = {get_label_key(label): f'"{label}"' for label in cells.values()}
            verb = (
                "is neither a number nor a label"
                if len(labels) == 1
                else "are neither numbers nor labels"
            )
            message = f"{format_list(labels.values())} {verb} that Scales gives for {self.factor}."
            remedy = t"Type a number or a range, or add the label to Scales."
            if self.factor is Factor.VULNERABILITY:
                remedy += t" If the column is descriptive, use {column.ignore_option}."
            for address in cells:
                self._diagnostics.add_error(address, message, remedy)

    def _from_cell(self, row: Row, quantity: Quantity) -> Estimate:
        cell, address = row.cells[quantity.column.index], quantity.get_address(row)
        is_score = self.has_scores and quantity.is_bare(row, cell)
        if self.scale.meanings and (key := get_label_key(cell)) in self.scale.meanings:
            if is_score or self.kind is QuantityKind.AMOUNT or not quantity.is_bare(row, cell):
                if isinstance(cell, str) or not quantity.get_symbol(row):
                    try:
                        quantity.reject_label_unit(row)
                    except InputError as error:
                        return self._reject_estimate(address, error)
                    self.used_scale = True
                    return Estimate(self.scale.factor, self.scale.meanings[key], address)
            else:
                return self._reject_estimate(
                    address,
                    InputError(
                        f"{key} could be a score in Scales or a number, like others in its column.",
                        "Use scores throughout, or give the scale words for labels.",
                    ),
                )
        if is_score and (self.kind is not QuantityKind.AMOUNT or len(get_label_key(cell)) <= 2):
            self.missing_labels[get_label_key(cell)] = get_label_key(cell)
            self._diagnostics.scale_label_cells.add(address)
            return self._reject_estimate(address, self._build_score_error(quantity))
        try:
            distribution = quantity.read_distribution(row)
            if self._table.confidence_columns and isinstance(cell, str) and split_range(cell):
                self._confidence.require_default_level(row)
            if isinstance(distribution, Pert):
                self._confidence.require_gamma(row, distribution.gamma)
            return Estimate(self.factor, distribution, address)
        except InputError as error:
            if not (isinstance(cell, str) and _LABEL.fullmatch(cell)):
                return self._reject_estimate(address, error)
        self.missing_labels.setdefault(get_label_key(cell), get_cell_text(cell))
        self._label_cells.setdefault(quantity.column, {})[address] = cell
        self._diagnostics.scale_label_cells.add(address)
        return Estimate(self.factor, None, address)

    def _build_score_error(self, quantity: Quantity) -> InputError:
        description, units = {
            QuantityKind.AMOUNT: ("money", "units"),
            QuantityKind.RATE: ("events a year", "per year"),
            QuantityKind.STRENGTH: ("a strength from 0 to 100", "percent"),
            QuantityKind.PROBABILITY: ("a probability, which is never above 1", "percent"),
        }[self.kind]
        option = quantity.column.build_factor_option(self.factor, units)
        return InputError(
            f'"{quantity.column.label}" seems to hold scores, and a score with no scale is not '
            f"read as {description}.",
            t"Define each score in Scales. If they are not scores, use {option}.",
        )

    def _from_range(self, row: Row, form: EstimateForm, quantities: list[Quantity]) -> Estimate:
        address = quantities[0].get_address(row)
        numbers, stated = [], []
        levels = form.percentiles or (None,) * len(quantities)
        for quantity, level in zip(quantities, levels, strict=True):
            is_optional = form.percentiles and quantity in quantities[1:-1]
            if is_optional and row.cells[quantity.column.index] in BLANK_MARKERS:
                continue
            stated.append((quantity, level))
            try:
                if self.has_scores:
                    raise self._build_score_error(quantity)
                numbers.append(quantity.read_number(row))
            except InputError as error:
                self._diagnostics.add_exception(quantity.get_address(row), error)
        if len(numbers) < len(stated):
            return Estimate(self.factor, None, address)
        for quantity, level in stated if form.percentiles and len(set(numbers)) > 1 else ():
            if level is None:
                median_option = quantity.column.build_map_option(f"{self.factor} median")
                return self._reject_estimate(
                    self._table.get_header_address(quantity.column),
                    InputError(
                        "a most likely value cannot be fitted together with ends that are "
                        "percentiles.",
                        t"If it is the median, use {median_option}. To use the ends alone, use "
                        t"{quantity.column.ignore_option}.",
                    ),
                )
        percentiles = tuple(level for _, level in stated if level) if form.percentiles else None
        is_probability = self.kind is QuantityKind.PROBABILITY or (
            self.kind is QuantityKind.STRENGTH and max(numbers) < 1
        )
        family = row.get_text(self._table.named.get("Distribution"))
        is_triangular = bool(_TRIANGULAR.match(family)) and self._has_family_column()
        gamma = DEFAULT_GAMMA
        try:
            if self._table.confidence_columns and len(set(numbers)) > 1:
                if percentiles:
                    percentiles = self._confidence.read_percentiles(row, form, percentiles)
                else:
                    gamma = self._confidence.read_gamma(
                        row, len(numbers) == 3 and not is_triangular
                    )
            found = build_estimate(
                tuple(numbers), percentiles, is_probability, form.has_median, is_triangular, gamma
            )
        except InputError as error:
            return self._reject_estimate(address, error)
        return Estimate(self.factor, found, address)

    def _has_family_column(self) -> bool:
        """Whether the Distribution column applies: to all factors, or to amounts if it says so."""
        header = self._table.named["Distribution"].header
        is_for_amounts = re.search("loss|impact|cost", header, re.IGNORECASE)
        return self.kind is QuantityKind.AMOUNT or not is_for_amounts

    def describe(self) -> str:
        forms = "; or ".join(
            form.describe(self.kind is QuantityKind.PROBABILITY) for form in self.forms
        )
        if "Distribution" in self._table.named and self._has_family_column():
            forms = forms.replace("a PERT", "a PERT, or a triangular if Distribution says so,")
        if labels := self._confidence.used_labels:
            forms += f", or as {format_list(map(repr, labels))} says for the row"
        return forms + f", with labels from the {self.scale.factor} scale" * self.used_scale
