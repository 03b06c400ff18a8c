"""Selects the columns of Risks that are kept as text, for subtotals and History."""

from collections.abc import Sequence

from riskxl.diagnostics import get_column_letter
from riskxl.ingest.layout.columns import is_result
from riskxl.ingest.layout.rows import Row, is_numeric
from riskxl.ingest.layout.tables import Column, Table

_RETAINED_COLUMNS = ("Shared event", "Business unit", "Currency", "Rationale")


def find_extra_columns(table: Table, rows: Sequence[Row]) -> dict[str, Column]:
    """The columns that are kept as text, by unique header. Computed figures are not kept."""
    extra_columns, headers = {}, set()
    for column in table.columns:
        is_computed = is_result(column) and any(is_numeric(r.cells[column.index]) for r in rows)
        if column.header and (
            column.name in _RETAINED_COLUMNS or not (column.heading or is_computed)
        ):
            suffix = f" ({get_column_letter(column.index)})" * (column.header in headers)
            extra_columns[column.header + suffix] = column
        headers.add(column.header)
    return extra_columns
