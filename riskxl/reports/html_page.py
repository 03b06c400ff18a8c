"""Renders a report as one self-contained HTML file with no script."""

import jinja2

from riskxl.reports import style
from riskxl.reports.content import Axis, Report, format_tick
from riskxl.version import __version__


def render_html(report: Report) -> str:
    """Return the HTML document for `report`. All text in it is escaped."""
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("riskxl.reports", "html"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters.update(
        type_name=lambda block: type(block).__name__,
        scale_to_axis=_scale_to_axis,
        format_tick=format_tick,
    )
    environment.globals.update(style=style, version=__version__)
    return environment.get_template("report.html").render(report=report)


def _scale_to_axis(value: float, axis: Axis, start: float = 0, end: float = 100) -> float:
    """Map `value` to a coordinate on `axis`, which is drawn from `start` to `end`."""
    return round(start + (end - start) * axis.to_fraction(value), 2)
