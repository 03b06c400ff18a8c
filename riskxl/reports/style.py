"""The palette, font, number formats and chart options that templates and reports share."""

from collections.abc import Mapping
from math import floor, log10
from typing import Any

FONT = "Calibri"

INK = "#1F2933"
MUTED = "#616E7C"
GREY = "#9AA5B1"
RULE = "#DDE2E8"
PANEL = "#F2F5F8"
WHITE = "#FFFFFF"
NAVY = "#1F3A5F"
BLUE = "#2F6FB0"
TEAL = "#23867B"
AMBER = "#D08A1D"
RED = "#B5382E"
RED_TINT = "#FBE6E3"
INPUT_TINT = "#FFF9E6"
SERIES = (NAVY, TEAL, AMBER, BLUE, GREY, RED)

# Text stays text: nothing that a user typed becomes a formula, a link or a number.
WORKBOOK_OPTIONS = {
    "in_memory": True,
    "strings_to_formulas": False,
    "strings_to_urls": False,
    "default_format_properties": {"font_name": FONT, "font_size": 11},
}

INTEGER_FORMAT = "#,##0"
PERCENT = "0.0%"
DATE = "yyyy-mm-dd"

TITLE = {"font_size": 20, "bold": True, "font_color": NAVY}
HEADING = {"font_size": 12, "bold": True, "font_color": NAVY, "bottom": 1, "bottom_color": NAVY}
NOTE = {"font_size": 10, "font_color": MUTED, "text_wrap": True, "valign": "top"}
HEADER = {"bold": True, "font_color": WHITE, "bg_color": NAVY, "text_wrap": True}
ROW = {"font_color": INK, "bottom": 1, "bottom_color": RULE}


def _format_currency_prefix(currency: str) -> str:
    """Return `currency` as the literal prefix of a number format: "$" or "CHF "."""
    sign = currency.replace('"', "")
    return f'"{sign}{" " * sign[-1].isalpha()}"' if sign else ""


def build_axis_format(currency: str = "") -> str:
    """Build a compact number format for amounts of any magnitude: 500, 20k, 1.5M."""
    sign = _format_currency_prefix(currency)
    return f'[>=1000000]{sign}#,##0.0,,"M";[>=10000]{sign}0,"k";{sign}#,##0'


def build_amount_format(amount: float, currency: str = "") -> str:
    """Build the format that shows `amount` to three significant digits: 663, 12.3k, 1.25M."""
    size = float(f"{abs(amount):.3g}")
    return _build_scaled_format(size, size / 100, currency)


def build_linear_axis_format(step: float, largest: float, currency: str = "") -> str:
    """Build the format for ticks `step` apart, up to `largest`: 0, 0.5M, 1.0M."""
    amounts = _build_scaled_format(largest, step, currency)
    return f"{amounts};-{amounts};{_format_currency_prefix(currency)}0"


def _build_scaled_format(size: float, resolution: float, currency: str) -> str:
    """Build a format in the unit that suits `size`, to the leading digit of `resolution`."""
    thousands = sum(size >= 1000**power for power in (1, 2, 3, 4))
    decimal_count = min(3 * thousands - floor(log10(resolution) + 1e-9), 12) if resolution else 0
    unit = ("", ',"k"', ',,"M"', ',,,"B"', ',,,,"T"')[thousands]
    decimals = "." * (decimal_count > 0) + "0" * decimal_count
    return f"{_format_currency_prefix(currency)}#,##0{decimals}{unit}"


def build_chart_font(size: int = 9, colour: str = MUTED, bold: bool = False) -> dict[str, Any]:
    return {"name": FONT, "size": size, "color": colour, "bold": bold}


def build_axis_options(
    name: str, number_format: str = "General", grid: bool = False, **overrides: Any
) -> dict:
    """Build XlsxWriter options for a labelled axis. `overrides` take precedence."""
    return {
        "name": name,
        "name_font": build_chart_font(),
        "num_font": build_chart_font(),
        "num_format": number_format,
        "line": {"none": True} if grid else {"color": GREY},
        "major_gridlines": {"visible": grid, "line": {"color": RULE, "width": 0.75}},
        "major_tick_mark": "none" if grid else "outside",
        **overrides,
    }


def build_line_options(colour: str, dashed: bool = False) -> dict[str, Any]:
    """Build the options of a series drawn as a plain line."""
    stroke = {"width": 1.5, "dash_type": "dash"} if dashed else {"width": 2.25}
    return {"line": {"color": colour, **stroke}, "marker": {"type": "none"}}


def build_marker_options(colour: str, shape: str = "circle", size: int = 6) -> dict[str, Any]:
    """Build the options of a series drawn as markers alone."""
    marker = {"type": shape, "size": size, "fill": {"color": colour}, "border": {"color": colour}}
    return {"line": {"none": True}, "marker": marker}


def build_bar_options(colour: str, gap: int = 40) -> dict[str, Any]:
    """Build the options of a series drawn as bars or columns."""
    return {"fill": {"color": colour}, "border": {"none": True}, "gap": gap}


def style_chart(chart: Any, title: str, x: Mapping, y: Mapping) -> None:
    """Set the title, axes, legend and border of `chart`. Add its series first."""
    chart.set_title({"name": title, "name_font": build_chart_font(11, NAVY, bold=True)})
    chart.set_x_axis(dict(x))
    chart.set_y_axis(dict(y))
    legend = {"position": "bottom", "font": build_chart_font()}
    chart.set_legend(legend if len(chart.series) > 1 else {"none": True})
    chart.set_chartarea({"border": {"color": RULE}, "fill": {"color": WHITE}})


def fit_page(worksheet: Any, landscape: bool = True, pages_tall: int = 1) -> None:
    """Print `worksheet` on A4, one page wide. A `pages_tall` of 0 sets no height limit."""
    worksheet.hide_gridlines(2)
    worksheet.set_paper(9)
    if landscape:
        worksheet.set_landscape()
    worksheet.fit_to_pages(1, pages_tall)
    worksheet.center_horizontally()
    worksheet.set_margins(left=0.5, right=0.5, top=0.5, bottom=0.7)
    worksheet.set_footer("&L&8&A&R&8Page &P of &N")
