"""Reads the Scales sheet, and detects columns that hold ordinal scores."""

from collections.abc import Mapping, Sequence

from riskxl.distributions import Distribution
from riskxl.ingest.cells.estimates import FactorReader, Scale, get_label_key
from riskxl.ingest.cells.quantities import QuantityKind
from riskxl.ingest.cells.values import ValueParser
from riskxl.ingest.diagnostics import DiagnosticCollector, ScaleLabel
from riskxl.ingest.grid import format_list
from riskxl.ingest.layout.columns import get_ranged_columns, resolve_column_name
from riskxl.ingest.layout.forms import find_forms
from riskxl.ingest.layout.rows import Row
from riskxl.ingest.layout.tables import Table
from riskxl.ingest.layout.vocabulary import AMOUNT_COLUMNS, FACTORS_BY_COLUMN
from riskxl.register.model import Factor

_FALLBACK_SCALES: dict[str, Factor] = {
    Factor.FREQUENCY: Factor.PROBABILITY,
    Factor.PROBABILITY: Factor.FREQUENCY,
}
_MAX_SCORE = 5  # Tuned: the top of the usual ordinal scale.
_MAX_WIDE_SCALE_SCORE = 10  # Tuned: the top where the header or Scales suggests scores.
_MIN_UNAMBIGUOUS_AMOUNT = 1000  # Tuned: beside amounts this large, a small integer is a score.


def read_scales(
    table: Table, rows: Sequence[Row], risks: Table, ends: str | None, values: ValueParser
) -> dict[str, Scale]:
    """Return each factor's scale. Factor names may be headers of `risks`."""
    diagnostics = values.diagnostics
    forms = find_forms(table, get_ranged_columns(table, "Value"), ends, diagnostics)
    by_factor: dict[str, list[Row]] = {}
    unknown: dict[str, None] = {}
    for row in rows:
        name = row.get_text(table.named["Factor"])
        if factor := resolve_column_name(name, risks):
            by_factor.setdefault(factor, []).append(row)
        else:
            unknown[f'"{name}"'] = None
    if unknown:
        diagnostics.add_info(f"Scales not used, as they name no factor: {format_list(unknown)}.")
    scales = {}
    for factor, own_rows in by_factor.items():
        reader = FactorReader(table, factor, forms, values, own_rows)
        meanings: dict[str, Distribution | None] = {}
        for row in own_rows:
            label = row.get_text(table.named["Label"])
            address = table.sheet.get_address(row.number, table.named["Label"].index)
            if get_label_key(label) in meanings:
                diagnostics.add_error(
                    address, f'"{label}" is given twice for {factor}.', "Keep one row."
                )
            elif estimate := reader.read(row):
                meanings[get_label_key(label)] = estimate.distribution
        reader.report_missing_labels()
        scales[factor] = Scale(factor, meanings)
    for form in forms:
        if len(form.columns) > 1:
            diagnostics.add_info(f"Scales: {form.describe(False)}.")
    return scales


def apply_scales(
    readers: Mapping[str, FactorReader],
    scales: Mapping[str, Scale],
    rows: Sequence[Row],
    diagnostics: DiagnosticCollector,
) -> None:
    """Give each factor its scale, and decide whether its plain numbers are scores."""
    for factor, reader in readers.items():
        fallback = _FALLBACK_SCALES.get(factor)
        if factor in scales:
            reader.scale = scales[factor]
        elif factor in AMOUNT_COLUMNS:
            scale = scales.get(FACTORS_BY_COLUMN[factor]) or scales.get(Factor.LOSS)
            reader.scale = Scale(factor, scale.meanings if scale else {})
        elif fallback and fallback in scales and fallback not in readers:
            reader.scale = scales[fallback]
    loss = next(reader for name, reader in readers.items() if name in AMOUNT_COLUMNS)
    loss.has_scores = _has_scores(loss, rows, False, diagnostics)
    for reader in readers.values():
        if reader is not loss:
            reader.has_scores = _has_scores(reader, rows, loss.has_scores, diagnostics)


def _has_scores(
    reader: FactorReader, rows: Sequence[Row], beside_scores: bool, diagnostics: DiagnosticCollector
) -> bool:
    quantities = [quantity for form in reader.quantities for quantity in form]
    mapped_units = [
        q.column.mapped.target_column.units
        for q in quantities
        if q.column.mapped and q.column.mapped.target_column
    ]
    if any(units.multiple or units.per_year or units.percent is not None for units in mapped_units):
        return False
    if any(quantity.units.scores for quantity in quantities):
        return True
    if any(quantity.unit_column for quantity in quantities):
        return False
    has_standard_header = all(q.column.heading and q.column.heading.rank == 0 for q in quantities)
    wide = beside_scores or not has_standard_header or any(map(str.isdigit, reader.scale.meanings))
    top = _MAX_WIDE_SCALE_SCORE if wide else _MAX_SCORE
    may_mix = (
        reader.kind is QuantityKind.AMOUNT and len(quantities) == 1
    )  # 3 beside 250,000 is a score.
    numbers = []
    for quantity in quantities:
        for row in rows:  # Row by row, since the first usually decides the result.
            for number in quantity.list_bare_numbers([row]):
                if number <= top and number.is_integer():
                    numbers.append(number)
                elif not (may_mix and number >= _MIN_UNAMBIGUOUS_AMOUNT):
                    return False
    if not any(numbers):
        return False
    if any(f"{number:g}" in reader.scale.meanings for number in numbers):
        return True
    units = [quantity.units for quantity in quantities]
    if reader.kind is QuantityKind.AMOUNT:
        return not any(unit.multiple or unit.currency for unit in units)
    if reader.kind in (QuantityKind.PROBABILITY, QuantityKind.STRENGTH):
        return not any(unit.percent for unit in units) and (beside_scores or max(numbers) > 1)
    if any(unit.per_year for unit in units):
        return False
    if not beside_scores and len(numbers) > 2 and len(quantities) == 1:
        diagnostics.add_warning(
            quantities[0].get_address(rows[0]),
            f'"{quantities[0].column.label}" holds only small whole numbers, which are read as '
            "events a year.",
            "If they are scores, define each in Scales.",
        )
    return beside_scores


def list_missing_labels(readers: Mapping[str, FactorReader]) -> list[ScaleLabel]:
    """The labels and scores that `readers` found and Scales does not define."""
    return [
        (factor, label)
        for factor, reader in readers.items()
        for label in sorted(reader.missing_labels.values())
    ]
