"""Decides whether columns named like a factor's components, such as "Response", hold them."""

import re
from collections.abc import Sequence

from riskxl.ingest.diagnostics import DiagnosticCollector
from riskxl.ingest.grid import get_cell_text
from riskxl.ingest.layout.headings import Part, normalize_header, read_heading
from riskxl.ingest.layout.rows import BLANK_MARKERS, Row, is_numeric
from riskxl.ingest.layout.tables import Column, Table
from riskxl.ingest.layout.vocabulary import COMPONENT_PAIRS, LOSS_EVENT_FREQUENCY, LOSS_FORMS
from riskxl.register.model import Factor

_SCORE = re.compile(r"(10|\d)(\W+[^\W\d]{3}.*)?")

# When a factor is right without its unpaired component.
_OMISSION_CONDITIONS = {
    Factor.FREQUENCY: "the frequency already allows for it",
    Factor.VULNERABILITY: "every event that the frequency counts causes a loss",
}


def is_filled(column: Column, rows: Sequence[Row]) -> bool:
    return any(row.cells[column.index] not in BLANK_MARKERS for row in rows)


def drop_descriptive_forms(table: Table, rows: Sequence[Row]) -> None:
    """Unassign columns such as "Response" or "Reputation" that do not hold a form of loss.

    A header with the word "loss" always does. Any other must hold amounts, and is not the only
    form beside a total, since "Response cost" may be the cost of treating the risk.
    """
    for factor, names in LOSS_FORMS.items():
        forms = [column for column in table.columns if column.name in names]
        implicit = [c for c in forms if not c.mapped and "loss" not in normalize_header(c.header)]
        for column in implicit:
            if not _holds_amounts(column, rows):
                column.heading = None
        totals = [c for c in table.columns if c.name == factor or (c.heading and not c.name)]
        if len({c.name for c in forms if c.heading and is_filled(c, rows)}) == 1:
            with_total = [row for row in rows if any(is_filled(c, [row]) for c in totals)]
            if any(column.heading and is_filled(column, with_total) for column in implicit):
                for column in implicit:
                    column.heading = None


def _holds_amounts(column: Column, rows: Sequence[Row]) -> bool:
    assert column.heading
    units = column.heading.units
    numbers = (cell for row in rows if is_numeric(cell := row.cells[column.index]))
    if units.multiple or units.currency or column.heading.part is not Part.ENTIRE:
        return True
    return not units.scores and any(not _SCORE.fullmatch(get_cell_text(cell)) for cell in numbers)


def resolve_component_pairs(
    table: Table, rows: Sequence[Row], diagnostics: DiagnosticCollector
) -> None:
    """Unassign a component whose counterpart has no column, and refuse it if it is needed."""
    names = {column.name for column in table.columns}
    _warn_of_ignored_strengths(table, rows, diagnostics)
    for factor, pair in COMPONENT_PAIRS.items():
        missing = [name for name in pair if name not in names]
        unpaired = [column for column in table.columns if column.name in pair] if missing else []
        substitutes = {factor, *LOSS_FORMS.get(factor, ())}
        if factor is not Factor.LOSS:
            substitutes.add(LOSS_EVENT_FREQUENCY)
        if factor is Factor.FREQUENCY:
            substitutes.add(Factor.PROBABILITY)
        for column in unpaired:
            is_needed = names.isdisjoint(substitutes) or column.name == "Probability of action"
            if is_needed and is_filled(column, rows):
                alternative = _OMISSION_CONDITIONS.get(factor)
                remedy = t"Add that column, or give the {factor} itself."
                if alternative:
                    remedy += t" If {alternative}, use {column.ignore_option}."
                diagnostics.add_error(
                    table.get_header_address(column),
                    f'"{column.label}" gives {factor} only together with {missing[0]}, which has '
                    "no column.",
                    remedy,
                )
                column.is_reported = True
            column.heading = None


def _warn_of_ignored_strengths(
    table: Table, rows: Sequence[Row], diagnostics: DiagnosticCollector
) -> None:
    """Warn if a map ignores a component of the vulnerability, and no other column replaces it."""
    pair = COMPONENT_PAIRS[Factor.VULNERABILITY]
    if any(c.name in (*pair, Factor.VULNERABILITY, LOSS_EVENT_FREQUENCY) for c in table.columns):
        return
    for column in table.columns:
        heading = column.mapped and read_heading(column.header, table.vocabulary)
        if heading and heading.name in pair and not column.heading and is_filled(column, rows):
            diagnostics.add_warning(
                table.get_header_address(column),
                f'"{column.label}" is ignored, so Vulnerability is 100%.',
                f"If not every event causes a loss, give both {' and '.join(pair)}.",
            )
            return
