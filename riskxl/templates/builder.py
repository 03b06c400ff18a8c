"""Builds a workbook with live formulas, each saved with its calculated value.

    book = WorkbookBuilder("Example")
    sheet = book.add_sheet("Model", widths=[30, 14])
    sheet.set_value("B1", 0.3, "input", name="Rate")
    sheet.set_formula("B2", 'FAIR_ALE(Rate, "50k to 2M")', "row integer")
    content = book.to_bytes()

Cells may be written in any order, since formulas are evaluated lazily.
"""

import datetime
import io
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache, cached_property
from itertools import product
from typing import Any

from xlsxwriter import Workbook
from xlsxwriter.utility import quote_sheetname, xl_cell_to_rowcol, xl_range_abs, xl_rowcol_to_cell

from riskxl.io.xlsx.package import Package
from riskxl.reports import style
from riskxl.templates.formulas import calculate
from riskxl.templates.styles import get_format_properties

ROW_HEIGHT = 18  # Points.
_HIDDEN_OFFSET = 26  # Columns from a range to its hidden array, so that N maps to AN.
# In LibreOffice, text from a table that also holds numbers equals no other text until it is
# concatenated with "", so a lookup by it finds the wrong row.
MIXED = 'IF(ISNUMBER({cell}),{cell},{cell}&"")'
# LibreOffice recalculates on opening any formula saved as "", so none may need the add-in.
MIXED_OR_BLANK = f'IFERROR({MIXED},"")'
TEXT_FORMAT = 'IFERROR({cell}&"","")'
_CREATED = datetime.datetime(2027, 1, 1)  # Fixed, for reproducible builds.
# XlsxWriter gives no type to a formula's result "", which then reads as a missing number.
_UNTYPED_EMPTY_RESULT = re.compile(rb'(<c r="\w+"(?: s="\d+")?)((?: cm="1")?><f[^<]*</f><v></v>)')
_CURRENT_EXCEL = 191029  # Excel recalculates on opening a file from an older engine.


@dataclass(frozen=True)
class CellRange:
    """A cell or a rectangle of cells, with zero-based inclusive bounds."""

    top: int
    left: int
    bottom: int
    right: int

    @classmethod
    def from_address(cls, address: str) -> CellRange:
        first, _, last = address.partition(":")
        return cls(*xl_cell_to_rowcol(first), *xl_cell_to_rowcol(last or first))

    @property
    def corners(self) -> tuple[int, int, int, int]:
        return self.top, self.left, self.bottom, self.right

    @property
    def rows(self) -> range:
        return range(self.top, self.bottom + 1)

    @property
    def columns(self) -> range:
        return range(self.left, self.right + 1)

    @property
    def is_cell(self) -> bool:
        return len(self.rows) == len(self.columns) == 1

    def __iter__(self) -> Iterator[tuple[int, int]]:
        return product(self.rows, self.columns)


@dataclass
class _Formula:
    text: str
    sheet: SheetBuilder
    area: CellRange
    is_open: bool = False  # Whether the result may have any shape.

    @cached_property
    def rows(self) -> list[list]:
        height, width = len(self.area.rows), len(self.area.columns)
        result = ""
        if self.sheet.book.saves_values:
            result = calculate(self.text, self.sheet.get_value, self.area.top + 1)
        # A scalar result fills the whole range, as in LibreOffice.
        rows = result if isinstance(result, list) else [[result] * width] * height
        if self.is_open:
            rows = [row[:width] for row in rows[:height]] + [[""] * width] * (height - len(rows))
        if (len(rows), len(rows[0])) != (height, width):
            # LibreOffice fills only the saved range, so it must be the result's own shape.
            raise RuntimeError(f"{self.text} returns {len(rows)} rows of {len(rows[0])} cells")
        return rows


class SheetBuilder:
    """Builds one worksheet. `worksheet` exposes XlsxWriter's object for other features."""

    def __init__(
        self, book: WorkbookBuilder, name: str, widths: Sequence[float], has_fixed_rows: bool
    ) -> None:
        self.book, self.name, self._widths = book, name, widths
        self.worksheet = book.workbook.add_worksheet(name)
        self._contents: dict[tuple[int, int], Any] = {}
        self._styles: dict[tuple[int, int], str] = {}
        self._heights: dict[int, float] = {}
        self._chart_series: list[tuple[Any, str, dict]] = []
        for column, width in enumerate(widths):
            self.worksheet.set_column(column, column, width)
        if has_fixed_rows:  # Otherwise the host fits each row to its wrapped text.
            self.worksheet.set_default_row(ROW_HEIGHT)

    @property
    def column_count(self) -> int:
        return len(self._widths)

    def get_reference(self, address: str) -> str:
        return (
            f"{quote_sheetname(self.name)}!{xl_range_abs(*CellRange.from_address(address).corners)}"
        )

    def define_name(self, name: str, address: str) -> None:
        self.book.names[name] = self.get_reference(address)
        self.book.workbook.define_name(name, f"={self.get_reference(address)}")

    def set_row_height(self, row: int, points: float) -> None:
        """Set the height of `row`, which is one-based."""
        self._heights[row - 1] = points
        self.worksheet.set_row(row - 1, points)

    def set_style(self, address: str, style_names: str) -> None:
        self._styles.update(dict.fromkeys(CellRange.from_address(address), style_names))

    def add_style(self, address: str, style_names: str) -> None:
        for cell in CellRange.from_address(address):
            self._styles[cell] = f"{self._styles.get(cell, '')} {style_names}"

    def set_value(self, address: str, value: Any, style_names: str = "", name: str = "") -> None:
        """Write a constant to `address`, merging it if it is a range. Text is never a formula."""
        area = CellRange.from_address(address)
        if not area.is_cell:
            self.worksheet.merge_range(*area.corners, "")
        self.set_style(address, style_names)
        self._contents[area.top, area.left] = value
        if name:
            self.define_name(name, address.partition(":")[0])

    def set_formula(self, address: str, text: str, style_names: str = "", name: str = "") -> None:
        """Write a scalar formula to `address`, merging it if it is a range."""
        self.set_value(
            address,
            _Formula(text, self, CellRange.from_address(address.partition(":")[0])),
            style_names,
            name,
        )

    def set_array_formula(
        self,
        address: str,
        text: str,
        style_names: str = "",
        name: str = "",
        display_formula: str = "{cell}",
    ) -> None:
        """Write an array formula whose result has exactly the shape of `address`.

        LibreOffice drops the saved values of an array formula, so without the add-in it would show
        #NAME?. The array is therefore in hidden columns, and each cell of `address` holds
        `display_formula`, in which {cell} is its hidden cell and {row} its row number.
        """
        area = CellRange.from_address(address)
        hidden = replace(area, left=area.left + _HIDDEN_OFFSET, right=area.right + _HIDDEN_OFFSET)
        self._contents.update(dict.fromkeys(hidden, _Formula(text, self, hidden)))
        self.worksheet.set_column(hidden.left, hidden.right, 14, None, {"hidden": True})
        for cell, source in zip(area, hidden, strict=True):
            formula = display_formula.format(cell=xl_rowcol_to_cell(*source), row=cell[0] + 1)
            self.set_formula(xl_rowcol_to_cell(*cell), formula, style_names)
        if name:
            self.define_name(name, address)

    def set_open_array(self, address: str, text: str, name: str) -> None:
        """Write a hidden array formula whose result may have more or fewer rows than `address`.

        Past the result's end LibreOffice has #N/A and Excel blanks: read it with `MIXED_OR_BLANK`.
        """
        area = CellRange.from_address(address)
        self._contents.update(dict.fromkeys(area, _Formula(text, self, area, is_open=True)))
        # The LibreOffice extension rewrites a visible array, which triples its calls.
        self.worksheet.set_column(area.left, area.right, 14, None, {"hidden": True})
        self.define_name(name, address)

    def fill_down(self, address: str, text: str, style_names: str = "") -> None:
        """Fill a column with `text`, in which {row} is the row number and {n} the offset."""
        area = CellRange.from_address(address)
        for offset, row in enumerate(area.rows):
            expanded = text.format(row=row + 1, n=offset)
            self.set_formula(xl_rowcol_to_cell(row, area.left), expanded, style_names)

    def write_table(
        self, address: str, rows: Iterable[Iterable[Any]], style_names: str | None = None
    ) -> None:
        """Write `rows` starting at `address`. If `style_names` is None, styles are unchanged."""
        corner = CellRange.from_address(address)
        for row, values in enumerate(rows, corner.top):
            for column, value in enumerate(values, corner.left):
                self._contents[row, column] = value
                if style_names is not None:
                    self._styles[row, column] = style_names

    def highlight(self, address: str, condition: str, **format_: Any) -> None:
        """Add a conditional format. `condition` is relative to the first cell of `address`."""
        cell_format = self.book.workbook.add_format(format_)
        rule = {"type": "formula", "criteria": f"={condition}", "format": cell_format}
        self.worksheet.conditional_format(address, rule)

    def build_series(self, name: str, x: str, y: str, options: Mapping) -> dict[str, Any]:
        """Build a chart series from the ranges `x` and `y`. `name` may be a reference, with =."""
        x, y = (f"={self.get_reference(address)}" for address in (x, y))
        return {"name": name, "categories": x, "values": y, **options}

    def add_chart(
        self, address: str, kind: str, title: str, series: Iterable[dict], x: dict, y: dict
    ) -> None:
        """Add a native chart that covers `address`. Set the heights of its rows first."""
        chart = self.book.workbook.add_chart({"type": kind})
        series = list(series)
        self._chart_series += [(chart, kind, options) for options in series]
        style.style_chart(chart, title, x, y)
        if len(series) > 1:  # style_chart sees no series, since `_write` adds them.
            chart.set_legend({"position": "bottom", "font": style.build_chart_font()})
        chart.set_chartarea({"border": {"none": True}})
        area = CellRange.from_address(address)
        width = sum(int(self._widths[column] * 7 + 5) for column in area.columns)
        height = sum(self._heights.get(row, ROW_HEIGHT) for row in area.rows) * 4 / 3
        chart.set_size({"width": width - 4, "height": int(height) - 4})
        position = {"x_offset": 2, "y_offset": 2, "description": title}
        self.worksheet.insert_chart(area.top, area.left, chart, position)

    def set_print_area(self, address: str, landscape: bool = True) -> None:
        style.fit_page(self.worksheet, landscape)
        self.worksheet.print_area(*CellRange.from_address(address).corners)

    def get_value(self, reference: str) -> Any:
        """Evaluate `reference`, an address or a defined name. A range gives a list of rows."""
        if reference in self.book.formula_values:
            return self.book.formula_values[reference]
        name, _, address = self.book.names.get(reference, reference).rpartition("!")
        return self.book.sheets[name.strip("'") or self.name]._read_range(address)

    def _read_range(self, address: str) -> Any:
        area = CellRange.from_address(address)
        if area.is_cell:
            return self._get_cell_value(area.top, area.left)
        if area.top > max(self._contents)[0]:
            return [[None]]
        return [[self._get_cell_value(row, column) for column in area.columns] for row in area.rows]

    def _get_cell_value(self, row: int, column: int) -> Any:
        content = self._contents.get((row, column))
        if isinstance(content, _Formula):
            return content.rows[row - content.area.top][column - content.area.left]
        if isinstance(content, datetime.date):
            return float((content - datetime.date(1899, 12, 30)).days)
        return float(content) if type(content) is int else content

    def _read_chart_numbers(self, reference: str) -> list[float | None]:
        """A series' cached values. Text is a gap: XlsxWriter would cache it as 0, or as a label."""
        values = self.get_value(reference.removeprefix("="))
        rows = values if isinstance(values, list) else [[values]]
        return [value if isinstance(value, float) else None for row in rows for value in row]

    def _write(self) -> None:
        for chart, kind, series in self._chart_series:
            keys = ("values", "categories") if kind == "scatter" else ("values",)
            caches = {f"{key}_data": self._read_chart_numbers(series[key]) for key in keys}
            chart.add_series(series | caches)
        for cell in sorted(self._styles.keys() | self._contents.keys()):
            content, value = self._contents.get(cell), self._get_cell_value(*cell)
            cell_format = self.book.format(self._styles.get(cell, ""))
            if not isinstance(content, _Formula) or cell != content.area.corners[:2]:
                write = self.worksheet.write_string if isinstance(value, str) else None
                (write or self.worksheet.write)(*cell, value, cell_format)
            elif not content.area.is_cell:
                corners = content.area.corners
                self.worksheet.write_dynamic_array_formula(
                    *corners, content.text, cell_format, value
                )
            else:
                # Excel shows this with a harmless "@". As a dynamic array it would not, but
                # LibreOffice would drop its saved value.
                self.worksheet.write_formula(*cell, content.text, cell_format, value)


class WorkbookBuilder:
    """Builds a workbook, which opens with its saved values unless `recalculate` is set.

    If `saves_values` is false, no formula is evaluated, and each is saved with the value "".
    """

    def __init__(self, title: str, recalculate: bool = False, saves_values: bool = True) -> None:
        self.saves_values = saves_values
        self.formula_values: dict[str, Any] = {}
        self._stream = io.BytesIO()
        self.workbook = Workbook(self._stream, style.WORKBOOK_OPTIONS)
        self.workbook.set_properties({"title": title, "author": "riskxl", "created": _CREATED})
        self.workbook.set_calc_mode("auto", _CURRENT_EXCEL)
        self.workbook.calc_on_load = recalculate
        self.workbook.set_size(2400, 1400)
        self.sheets: dict[str, SheetBuilder] = {}
        self.names: dict[str, str] = {}
        self.format = cache(
            lambda style_names: self.workbook.add_format(get_format_properties(style_names))
        )

    def add_sheet(
        self, name: str, widths: Sequence[float], has_fixed_rows: bool = True
    ) -> SheetBuilder:
        self.sheets[name] = SheetBuilder(self, name, widths, has_fixed_rows)
        return self.sheets[name]

    def define_formula(self, name: str, text: str, value: Any) -> None:
        """Define `name` as the formula `text`, whose result in the new workbook is `value`."""
        self.workbook.define_name(name, f"={text}")
        self.formula_values[name] = value

    def to_bytes(self) -> bytes:
        for sheet in self.sheets.values():  # No cell changes from here on.
            sheet._read_range = cache(sheet._read_range)  # type: ignore[method-assign]
        for sheet in self.sheets.values():
            sheet._write()
        self.workbook.close()
        package = Package(self._stream.getvalue())
        for part in package.get_sheet_parts().values():
            package.parts[part] = _UNTYPED_EMPTY_RESULT.sub(rb'\1 t="str"\2', package.parts[part])
        return package.to_bytes()
