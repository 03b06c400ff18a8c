"""Writes a report's cells: strings always as text, and amounts and percentages as numbers."""

from math import isfinite
from typing import Any

from riskxl.reports import style
from riskxl.reports.content import Amount, Cell, Number, Percentage, Text


class CellWriter:
    """Writes cells to `book`, and reuses one format for each set of properties."""

    def __init__(self, book: Any) -> None:
        self._book = book
        self._formats: dict[tuple, Any] = {}

    def write(
        self, sheet: Any, row: int, columns: tuple[int, int], cell: Cell, properties: dict[str, Any]
    ) -> None:
        """Write `cell` at full precision, merging the inclusive range `columns`."""
        first, last = columns
        value, number_format = _encode_cell(cell)
        if isinstance(cell, Text):
            properties = {**properties, "bold": True, "font_color": style.RED}
        key = (number_format, *properties.items())
        if key not in self._formats:
            self._formats[key] = self._book.add_format({**properties, "num_format": number_format})
        if last > first:
            sheet.merge_range(row, first, row, last, "", self._formats[key])
        if not isinstance(value, str):
            sheet.write_number(row, first, value, self._formats[key])
        elif value.startswith("<r>"):  # XlsxWriter would treat it as rich-string XML.
            cell_format = self._formats[key]
            sheet.write_rich_string(row, first, value[0], cell_format, value[1:], cell_format)
        elif value:
            sheet.write_string(row, first, value, self._formats[key])
        else:
            sheet.write_blank(row, first, None, self._formats[key])


def _encode_cell(cell: Cell) -> tuple[str | float, str]:
    match cell:
        case Amount(value, currency, signed) if isfinite(value):
            return value, "+" * (signed and value > 0) + style.build_amount_format(value, currency)
        case Number(value) if isfinite(value):
            return value, style.build_amount_format(value)
        case Percentage(value) if cell.is_number:
            return value, f"#,##0{'.' * (cell.decimals > 0)}{'0' * cell.decimals}%"
    return str(cell), "General"
