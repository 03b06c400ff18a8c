"""Builds native Excel charts whose series refer to a data sheet."""

import textwrap
from collections.abc import Sequence
from typing import Any

from riskxl.reports import style
from riskxl.reports.content import Amount, Axis, Bar, BarChart, Cell, LineChart, Series
from riskxl.reports.workbook_cells import CellWriter

_SHEET = "Chart data"
_FIRST_ROW = 2
_LABEL_LINE_LENGTH = 54  # Tuned, with the next: bar labels are wrapped, never cut by the host.
_WIDE_LABEL_LAYOUT = {"x": 0.56, "width": 0.39}
_BAR_MARGIN = 40  # In pixels, above and below the bars.
_STROKES: dict[str, dict[str, Any]] = {
    "solid": {"width": 2.25},
    "dashed": {"width": 1.75, "dash_type": "dash"},
    "dotted": {"width": 1, "dash_type": "square_dot"},
    "dash_dot": {"width": 1.25, "dash_type": "long_dash_dot"},
    "thin": {"width": 0.75, "transparency": 45},
}
_MARKERS = {"circle": 7, "square": 6, "diamond": 8, "dot": 4}  # Sizes in points.
_INVISIBLE = {"fill": {"none": True}, "border": {"none": True}}


class ChartBuilder:
    def __init__(self, book: Any, cells: CellWriter) -> None:
        self._book, self._cells = book, cells
        self._sheet = book.add_worksheet(_SHEET)
        self._sheet.hide()  # So that printing the workbook leaves it out.
        self._column = 0

    def build_chart(self, chart: LineChart | BarChart) -> Any:
        self._cells.write(self._sheet, 0, (self._column,) * 2, chart.title, style.HEADING)
        native_chart = (
            self._build_line_chart(chart)
            if isinstance(chart, LineChart)
            else self._build_bar_chart(chart)
        )
        self._column += 1
        return native_chart

    def _build_line_chart(self, chart: LineChart) -> Any:
        if isinstance(chart.x, Axis):
            native_chart = self._book.add_chart(
                {"type": "scatter", "subtype": "straight_with_markers"}
            )
            x = _build_scale_options(chart.x) | {"crossing": chart.x.ticks[0]}
            for series in chart.series:
                x_range = self._write_column(
                    chart.x.title, [chart.x.to_cell(a) for a, _ in series.points]
                )
                y_range = self._write_column(
                    series.name, [chart.y.to_cell(b) for _, b in series.points]
                )
                native_chart.add_series(_build_series_options(series, x_range, y_range))
        else:
            native_chart = self._book.add_chart({"type": "line"})
            x, x_range = style.build_axis_options(""), self._write_column("Period", chart.x)
            for series in chart.series:
                cells = {a: chart.y.to_cell(b) for a, b in series.points}
                y_range = self._write_column(
                    series.name, [cells.get(a, "") for a in range(len(chart.x))]
                )
                native_chart.add_series(_build_series_options(series, x_range, y_range))
        y = _build_scale_options(chart.y) | {"crossing": chart.y.ticks[0]}
        style.style_chart(native_chart, chart.title, x, y)
        if hidden := [index for index, each in enumerate(chart.series) if not each.in_legend]:
            legend = {"position": "bottom", "font": style.build_chart_font()}
            native_chart.set_legend(legend | {"delete_series": hidden})
        return native_chart

    def _build_bar_chart(self, chart: BarChart) -> Any:
        """Build stacked bars, in which an invisible series offsets each bar to its start."""
        native_chart = self._book.add_chart({"type": "bar", "subtype": "stacked"})
        labels = self._write_column("Label", list(map(_format_bar_label, chart.bars)))
        if _has_wide_labels(chart):
            margin = _BAR_MARGIN / compute_bar_chart_height(chart)
            layout = {**_WIDE_LABEL_LAYOUT, "y": margin, "height": 1 - 2 * margin}
            native_chart.set_plotarea({"layout": layout})

        def add_stacked_series(name: str, values: Sequence[float], **options: Any) -> None:
            cells = self._write_column(name, [Amount(value, chart.currency) for value in values])
            native_chart.add_series(
                {"name": name, "categories": labels, "values": cells, "gap": 40, **options}
            )

        add_stacked_series(
            "Start", [max(b.start, 0) + min(b.end, 0) for b in chart.bars], **_INVISIBLE
        )
        for side, (name, sign) in enumerate((("Below zero", -1), ("Above zero", 1))):
            segments = [bar.segments[side] for bar in chart.bars]
            if side or any(end > start for start, end, _ in segments):
                points = [{"fill": {"color": colour}} for _, _, colour in segments]
                lengths = [sign * (end - start) for start, end, _ in segments]
                add_stacked_series(
                    name, lengths, points=points, **style.build_bar_options(segments[0][2])
                )
        category_axis = style.build_axis_options(
            "", reverse=True, label_position="low", interval_unit=1, crossing="max"
        )
        value_axis = _build_scale_options(chart.axis)
        value_axis["major_unit"] *= 2  # Captions give the values, and the chart may be narrow.
        style.style_chart(
            native_chart, chart.title, value_axis, category_axis | {"major_tick_mark": "none"}
        )
        native_chart.set_legend({"none": True})
        return native_chart

    def _write_column(self, heading: str, cells: Sequence[Cell]) -> list[Any]:
        """Write `cells` to the next column, and return its range in XlsxWriter's list form."""
        column, self._column = self._column, self._column + 1
        self._sheet.set_column(column, column, 50 if heading == "Label" else 14)
        self._cells.write(self._sheet, _FIRST_ROW - 1, (column, column), heading, style.HEADER)
        for row, cell in enumerate(cells, _FIRST_ROW):
            self._cells.write(self._sheet, row, (column, column), cell, {})
        return [_SHEET, _FIRST_ROW, column, _FIRST_ROW + len(cells) - 1, column]


def compute_bar_chart_height(chart: BarChart) -> int:
    """The height in pixels, with two lines for each label if any is wide."""
    return 2 * _BAR_MARGIN + (36 if _has_wide_labels(chart) else 24) * len(chart.bars)


def _has_wide_labels(chart: BarChart) -> bool:
    return any(len(bar.label + bar.caption) > _LABEL_LINE_LENGTH for bar in chart.bars)


def _format_bar_label(bar: Bar) -> str:
    caption = bar.caption.replace(" ", "\N{NO-BREAK SPACE}")
    return textwrap.fill(
        f"{bar.label}:  {caption}", _LABEL_LINE_LENGTH + 14, break_on_hyphens=False
    )


def _build_series_options(series: Series, x_range: list[Any], y_range: list[Any]) -> dict[str, Any]:
    stroke = _STROKES.get(series.stroke)
    options: dict[str, Any] = {
        "line": {"color": series.colour, **stroke} if stroke else {"none": True},
        "marker": {"type": "none"},
    }
    if series.marker:
        shape, size = series.marker.replace("dot", "circle"), _MARKERS[series.marker]
        options["marker"] = style.build_marker_options(series.colour, shape, size)["marker"]
    if label := series.label:
        custom: list[dict[str, Any]] = [{"delete": True} for _ in series.points]
        font = style.build_chart_font(8, series.colour, bold=bool(series.marker))
        custom[label.index] = {"value": label.text, "font": font}
        options["data_labels"] = {"value": True, "position": label.side, "custom": custom}
    return {"name": series.name, "categories": x_range, "values": y_range, **options}


def _build_scale_options(axis: Axis) -> dict[str, Any]:
    ticks = axis.ticks
    spacing = {"log_base": 10} if axis.is_log else {"major_unit": ticks[1] - ticks[0]}
    if axis.is_rate:
        number_format = "General"
    elif axis.currency is None:
        number_format = "[>=0.01]0%;[>=0.001]0.0%;0.0#######%"
    elif axis.is_log:
        number_format = style.build_axis_format(axis.currency).replace(".0,,", ",,")
    else:
        number_format = style.build_linear_axis_format(
            ticks[1] - ticks[0], max(map(abs, ticks)), axis.currency
        )
    return style.build_axis_options(
        axis.title, number_format, grid=True, min=ticks[0], max=axis.end, **spacing
    )
