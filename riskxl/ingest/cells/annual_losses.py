"""Checks a Frequency column against the annualized loss expectancy (ALE) that the file states."""

import re
from collections.abc import Sequence
from math import isclose

from riskxl.errors import InputError
from riskxl.ingest.cells.values import ValueParser
from riskxl.ingest.layout.columns import get_ranged_columns
from riskxl.ingest.layout.headings import Units, find_stage, normalize_header, read_qualifiers
from riskxl.ingest.layout.rows import BLANK_MARKERS, Row
from riskxl.ingest.layout.tables import Table
from riskxl.register.model import Factor

_ALE = re.compile(r"\b(ale|annual(i[sz]ed)? loss|expected loss|exposure rating)\b")
_ROUNDING_TOLERANCE = 0.01  # Tuned: of an ALE that a file computes.


def reject_percent_frequencies(table: Table, rows: Sequence[Row], values: ValueParser) -> None:
    """Refuse a Frequency whose product with Loss is 100 times the stated ALE in every row."""
    frequencies, losses = (get_ranged_columns(table, f) for f in (Factor.FREQUENCY, Factor.LOSS))
    if len(frequencies) != 1 or len(losses) != 1:
        return
    frequency, loss = frequencies[0], losses[0]
    has_vulnerability = any(
        row.cells[column.index] not in BLANK_MARKERS
        for column in get_ranged_columns(table, Factor.VULNERABILITY)
        for row in rows
    )
    if has_vulnerability or (frequency.heading and frequency.heading.units.percent is not None):
        return
    loss_multiple = (loss.heading.units if loss.heading else Units()).multiple or 1
    for column in table.columns:
        if column.heading or column.mapped or not _ALE.search(normalize_header(column.header)):
            continue
        if find_stage(column.header) not in ("", find_stage(frequency.header)):
            continue
        multiple = read_qualifiers(column.header)[0].units.multiple or 1
        ratios = []
        for row in rows:
            try:
                rate, amount, ale = (
                    values.read_number(row.cells[each.index]) for each in (frequency, loss, column)
                )
            except InputError:
                continue  # Not plain numbers, so there is nothing to compare.
            if ale:
                ratios.append(rate * amount * loss_multiple / (ale * multiple))
        if ratios and all(isclose(ratio, 100, rel_tol=_ROUNDING_TOLERANCE) for ratio in ratios):
            values.diagnostics.add_error(
                table.get_header_address(frequency),
                f'"{frequency.label}" times "{loss.label}" is 100 times "{column.label}", so it '
                "seems to be in percent.",
                t"If it is, use {frequency.build_map_option('Frequency (percent)')}. If it is "
                t"events a year, use {column.ignore_option}.",
            )
            return
