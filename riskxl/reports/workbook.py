"""Renders a report as a workbook of plain values and native charts, which needs no add-in."""

import io
import textwrap
from collections.abc import Sequence
from functools import singledispatchmethod
from itertools import pairwise
from typing import Any

import xlsxwriter

from riskxl.progress import track_progress
from riskxl.reports import style
from riskxl.reports.content import (
    BarChart,
    Block,
    Cell,
    LineChart,
    Panel,
    Report,
    Section,
    SideBySide,
    Table,
    Text,
    Tiles,
)
from riskxl.reports.workbook_cells import CellWriter
from riskxl.reports.workbook_charts import ChartBuilder, compute_bar_chart_height

# Tuned for Calibri 11 on A4. Sizes are in pixels.
_PAGE_WIDTH = 760
_ID_WIDTH, _NAME_WIDTH, _TEXT_WIDTH, _NUMBER_WIDTH = 64, 270, 160, 92
_LINE_HEIGHT, _MAX_ROW_HEIGHT = 18, 545
_CHARACTER_WIDTH = 6.1
_TITLE_SCALE = 2.0  # The width and height of a title's text, over those of body text.
_PANEL_WIDTHS, _PANEL_CHART_HEIGHT = (120, 350, 290), 230
_CHART_HEIGHTS = {"small": 300, "medium": 360, "large": 520}
_PORTRAIT_RATIO, _LANDSCAPE_RATIO = 1.39, 0.635  # Printable height over width, less 4%.
_MAX_UNSPLIT_ROWS = 12

_TONES: dict[str, dict[str, Any]] = {
    "plain": {"font_color": style.INK},
    "note": style.NOTE,
    "good": {
        "font_color": style.INK,
        "bg_color": style.PANEL,
        "left": 5,
        "left_color": style.TEAL,
        "indent": 1,
    },
    "bad": {
        "font_color": style.INK,
        "bg_color": style.RED_TINT,
        "left": 5,
        "left_color": style.RED,
        "indent": 1,
    },
}
_TILE = {
    "bg_color": style.PANEL,
    "align": "left",
    "indent": 1,
    "right": 5,
    "right_color": style.WHITE,
}
_TOTAL = {"bold": True, "bg_color": style.PANEL, "top": 1, "top_color": style.NAVY}


def render_workbook(report: Report, marker: str) -> bytes:
    """Return the xlsx content for `report`, with `marker` as its comments property."""
    content = io.BytesIO()
    with xlsxwriter.Workbook(content, style.WORKBOOK_OPTIONS) as book:
        book.set_properties({"title": report.title, "comments": marker})
        sheets = [book.add_worksheet(section.name) for section in report.sections]
        cells = CellWriter(book)
        charts = ChartBuilder(book, cells)
        for sheet, section in zip(sheets, report.sections, strict=True):
            title = report.title if sheet is sheets[0] else section.name
            _SheetWriter(sheet, section, cells, charts).write(title, report.subtitle)
    return content.getvalue()


class _SheetWriter:
    """Writes one section from the top down. Its tables share columns, with IDs in the first."""

    def __init__(
        self, sheet: Any, section: Section, cells: CellWriter, charts: ChartBuilder
    ) -> None:
        self._sheet, self._section, self._cells, self._charts = sheet, section, cells, charts
        self._tables = [block for block in section.blocks if isinstance(block, Table)]
        self._is_summary = any(isinstance(block, Tiles) for block in section.blocks)
        self._widths = _compute_column_widths(self._tables, self._is_summary)
        if any(isinstance(block, Panel) for block in section.blocks):
            self._widths = list(_PANEL_WIDTHS)
        self._offsets = [0]  # The top of each row so far, and of the next.
        self._break_rows: list[int] = []  # The rows that may start a page.

    @property
    def _row(self) -> int:
        return len(self._offsets) - 1

    def write(self, title: str, subtitle: str) -> None:
        is_wide = sum(self._widths) > 1.35 * _PAGE_WIDTH
        style.fit_page(self._sheet, landscape=is_wide, pages_tall=int(self._is_summary))
        for column, width in enumerate(self._widths):
            self._sheet.set_column_pixels(column, column, width)
        title_height = _TITLE_SCALE * _estimate_row_height(title, sum(self._widths) / _TITLE_SCALE)
        self._write_line(title, {**style.TITLE, "text_wrap": True}, round(title_height))
        self._add_block(Text(subtitle, "note"))
        for block in self._section.blocks:
            if block is not self._section.blocks[0] and not _is_note(block):
                self._break_rows.append(self._row)
            self._advance_row(8)
            self._add_block(block)
        self._sheet.print_area(0, 0, self._row - 1, len(self._widths) - 1)
        if not self._is_summary:
            ratio = _LANDSCAPE_RATIO if is_wide else _PORTRAIT_RATIO
            self._sheet.set_h_pagebreaks(self._list_page_breaks(ratio * sum(self._widths)))

    def _list_page_breaks(self, page_height: float) -> list[int]:
        """Fill each page up to `page_height`, without splitting a chart, panel or short table."""
        breaks = [0]
        for row, next_row in pairwise([*self._break_rows, self._row]):
            if self._offsets[next_row] - self._offsets[breaks[-1]] > page_height:
                breaks.append(row)
        return breaks[1:]

    @singledispatchmethod
    def _add_block(self, block: Block) -> None:
        raise TypeError(block)

    @_add_block.register
    def _(self, text: Text) -> None:
        properties = {**_TONES[text.tone], "text_wrap": True, "valign": "vcenter"}
        available_width = sum(self._widths) * (1.1 if text.tone == "note" else 1)
        self._write_line(
            text.unbroken,
            properties,
            _estimate_row_height(text.text, available_width) + 8 * ("bg_color" in properties),
        )

    @_add_block.register
    def _(self, tiles: Tiles) -> None:
        spans = ((0, 1), (2, 2), (3, len(self._widths) - 1))
        labels, amounts, captions = zip(
            *((tile.label, tile.amount, tile.caption) for tile in tiles.tiles), strict=True
        )
        for cells, properties, height in (
            (labels, {"bold": True, "font_color": style.NAVY}, 26),
            (amounts, {**style.TITLE, "font_size": 24}, 42),
            (captions, style.NOTE, _estimate_row_height(captions[0], _PAGE_WIDTH) + 4),
        ):
            for cell, span in zip(cells, spans, strict=True):
                self._cells.write(self._sheet, self._row, span, cell, {**properties, **_TILE})
            self._advance_row(height)

    @_add_block.register
    def _(self, table: Table) -> None:
        self._write_line(table.title, {**style.HEADING, "bottom": 0}, 24)
        header_row = self._row
        self._write_table_row(table, table.header, {**style.HEADER, "valign": "bottom"})
        for cells in track_progress(table.rows, f"Writing {self._section.name}"):
            if len(table.rows) > _MAX_UNSPLIT_ROWS and self._row > header_row + 3:
                self._break_rows.append(self._row)
            self._write_table_row(table, cells, style.ROW)
        if table is self._tables[-1] and len(table.rows) > _MAX_UNSPLIT_ROWS and table.has_ids:
            self._sheet.autofilter(header_row, 0, self._row - 1, len(table.header) - 1)
            self._sheet.repeat_rows(header_row)
        if table.total:
            self._write_table_row(table, table.total, {**style.ROW, **_TOTAL})

    @_add_block.register
    def _(self, chart: LineChart) -> None:
        self._insert_charts([chart], _CHART_HEIGHTS[chart.size])

    @_add_block.register
    def _(self, chart: BarChart) -> None:
        self._insert_charts([chart], compute_bar_chart_height(chart))

    @_add_block.register
    def _(self, panel: Panel) -> None:
        height = _estimate_row_height(panel.title, sum(self._widths) / 1.2) + 8
        self._write_line(panel.title, {**style.HEADING, "text_wrap": True}, height)
        self._add_block(panel.summary)
        self._advance_row(6)
        bottom = self._offsets[-1] + _PANEL_CHART_HEIGHT
        if panel.chart:
            self._insert_chart(panel.chart, 2, 8, self._widths[2] - 8, _PANEL_CHART_HEIGHT)
        properties = {**style.ROW, "valign": "top", "text_wrap": True}
        for name, text in panel.fields:
            self._cells.write(self._sheet, self._row, (0, 0), name, {**properties, "bold": True})
            self._cells.write(self._sheet, self._row, (1, 1), text, properties)
            self._advance_row(_estimate_row_height(text, self._widths[1]) + 2)
        self._advance_row(max(bottom - self._offsets[-1], 0) + 12)

    @_add_block.register
    def _(self, pair: SideBySide) -> None:
        self._insert_charts(pair.charts, 230)

    def _insert_charts(self, charts: Sequence[LineChart | BarChart], height: int) -> None:
        width = sum(self._widths) // len(charts)
        for index, chart in enumerate(charts):
            self._insert_chart(chart, 0, index * width, width, height)
        self._advance_row(height)

    def _insert_chart(
        self, chart: LineChart | BarChart, column: int, x_offset: int, width: int, height: int
    ) -> None:
        native_chart = self._charts.build_chart(chart)
        native_chart.set_size({"width": width - 3, "height": height - 3})
        position = {"x_offset": x_offset + 1, "y_offset": 1, "description": chart.title}
        self._sheet.insert_chart(self._row, column, native_chart, position)

    def _write_table_row(
        self, table: Table, cells: Sequence[Cell], properties: dict[str, Any]
    ) -> None:
        height = _LINE_HEIGHT
        spans = _compute_spans(table, self._is_summary)
        for index, (cell, (first, last)) in enumerate(zip(cells, spans, strict=True)):
            align = "left" if index < table.text_columns else "right"
            alignment = {"valign": "top", "text_wrap": True, "align": align}
            self._cells.write(
                self._sheet, self._row, (first, last), cell, {**alignment, **properties}
            )
            if isinstance(cell, str | Text):
                height = max(
                    height, _estimate_row_height(str(cell), sum(self._widths[first : last + 1]))
                )
        self._advance_row(height + 2)

    def _write_line(self, text: str, properties: dict[str, Any], height: int) -> None:
        self._cells.write(self._sheet, self._row, (0, len(self._widths) - 1), text, properties)
        self._advance_row(height)

    def _advance_row(self, height: int) -> None:
        self._sheet.set_row_pixels(self._row, min(height, _MAX_ROW_HEIGHT))
        self._offsets.append(self._offsets[-1] + min(height, _MAX_ROW_HEIGHT))


def _is_note(block: Block) -> bool:
    return isinstance(block, Text) and block.tone == "note"


def _compute_spans(table: Table, is_summary: bool) -> list[tuple[int, int]]:
    """Return the first and last sheet column of each table column. Names span several."""
    name_end = 1 + is_summary  # The summary's columns are split to make three equal tiles.
    first = [(0, 0), (1, name_end)] if table.has_ids else [(0, name_end)]
    return first + [
        (name_end + n, name_end + n) for n in range(1, len(table.header) - len(first) + 1)
    ]


def _compute_column_widths(tables: Sequence[Table], is_summary: bool) -> list[int]:
    """Return widths in pixels. Spare width goes to the names, or to a final text column."""
    ids = [len(str(row[0])) for table in tables if table.has_ids for row in table.rows]
    id_width = min(max(_ID_WIDTH, 14 + 8 * max(ids, default=0)), 2 * _ID_WIDTH)
    if is_summary:
        return [id_width, 256 - id_width, 256, 96, 64, 96]
    other_widths: dict[int, int] = {}
    for table in tables:
        for index, (column, _) in enumerate(_compute_spans(table, is_summary)):
            if column > 1:
                longest = max(len(str(row[index])) for row in table.rows)
                width = min(max(_NUMBER_WIDTH, round(16 + _CHARACTER_WIDTH * longest)), _TEXT_WIDTH)
                other_widths[column] = max(other_widths.get(column, 0), width)
    widths = [id_width, _NAME_WIDTH, *other_widths.values()]
    is_all_text = len(widths) == 3 and tables[0].text_columns == len(tables[0].header)
    widths[2 if is_all_text else 1] += max(_PAGE_WIDTH - sum(widths), 0)
    return widths


def _estimate_row_height(text: str, width: float) -> int:
    """Estimate the height of wrapped `text`, since rows with merged cells do not autofit."""
    available_width = max(int((width - 10) / _CHARACTER_WIDTH), 1)
    lines = (
        len(textwrap.wrap(line, available_width)) if line[available_width:] else 1
        for line in text.split("\n")
    )
    return _LINE_HEIGHT * sum(lines)
