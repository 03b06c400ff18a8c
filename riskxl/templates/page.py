"""Components of every template's front page, on a grid of equal columns, B to P."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from riskxl.losses.measures import MEAN, MEASURES, TVAR99, Measure
from riskxl.reports import style
from riskxl.templates.builder import SheetBuilder, WorkbookBuilder
from riskxl.templates.inputs import ValidationRule, build_first_error_formula, highlight_invalid

TILE_COLUMNS = ("BD", "EG", "HJ", "KM", "NP")
_LEGEND = (
    "Cream cells with blue text are yours to change. The example in them is invented. "
    "The saved figures can be read anywhere; recalculating them needs the riskxl add-in."
)
_WARNING = "⚠"
_FIX_PROMPT = "Correct this first. "
_NOT_CALCULATED = "Not calculated: a cell holds an error, or the riskxl add-in is not loaded."
# A front page has no table header to say that these are annual, and averages.
_EXPANDED_CAPTIONS = {MEAN: f"{MEAN.label} a year", TVAR99: "Average of the worst 1% of years"}


def get_caption(measure: Measure) -> str:
    """Return the label of `measure` on a front page."""
    return _EXPANDED_CAPTIONS.get(measure, measure.long_label)


def get_span_address(columns: str, row: int) -> str:
    """Return the address of `columns`, such as "BD" or "B", in `row`."""
    return ":".join(f"{column}{row}" for column in columns)


def add_front_page(
    book: WorkbookBuilder, name: str, title: str, explanation: str, legend: str = _LEGEND
) -> SheetBuilder:
    """Add a sheet with `title`, `explanation` and `legend` in rows 1 to 3."""
    sheet = book.add_sheet(name, [1.5] + [10] * 15)
    sheet.worksheet.set_tab_color(style.NAVY)
    for row, height, text, style_names in (
        (1, 36, title, "title"),
        (2, 33, explanation, "wrap"),
        (3, 18, legend, "muted"),
    ):
        sheet.set_row_height(row, height)
        sheet.set_value(get_span_address("BP", row), text, style_names)
    return sheet


def add_verdict(
    sheet: SheetBuilder, sentence: str, problem: str = "Problem", main_call: str = ""
) -> None:
    """Write row 4: the error in `problem` or `main_call` if there is one, otherwise `sentence`."""
    failure = f'"{_NOT_CALCULATED}"'
    if main_call:
        reason = f"RISKXL_WHY({main_call})"
        failure = f'IFERROR(IF({reason}="",{failure},"{_FIX_PROMPT}"&{reason}),{failure})'
    sheet.set_row_height(4, 33)
    message_formula = f'IFERROR(IF({problem}&""="",{sentence},"{_FIX_PROMPT}"&{problem}),{failure})'
    sheet.set_formula("B4:P4", message_formula, "verdict")
    is_invalid = f'OR(LEFT($B4,{len(_FIX_PROMPT)})="{_FIX_PROMPT}",$B4="{_NOT_CALCULATED}")'
    sheet.highlight("B4:P4", is_invalid, font_color=style.RED)


def build_rounding_formula(amount: str) -> str:
    """Build a formula that formats `amount` to three significant digits."""
    return f"FIXED(ROUND({amount},2-INT(LOG10(MAX({amount},1)))),0)"


def add_tiles(sheet: SheetBuilder, row: int, tiles: Sequence[tuple[str, str, str]]) -> None:
    """Add five headline results in two rows. Each tile is (caption, formula, style names)."""
    sheet.set_row_height(row, 34)
    sheet.set_row_height(row + 1, 21)
    for columns, (caption, formula, style_names) in zip(TILE_COLUMNS, tiles, strict=True):
        sheet.set_formula(get_span_address(columns, row), formula, f"tile {style_names}")
        sheet.set_value(get_span_address(columns, row + 1), caption, "caption")


def add_annual_loss_tiles(sheet: SheetBuilder, row: int, formulas: Sequence[str]) -> None:
    """Add tiles whose `formulas` give the `MEASURES` of an annual loss."""
    captions = map(get_caption, MEASURES)
    add_tiles(sheet, row, list(zip(captions, formulas, ["headline"] * 5, strict=True)))


def add_heading(sheet: SheetBuilder, columns: str, row: int, text: str) -> None:
    sheet.set_row_height(row, 30)
    sheet.set_value(get_span_address(columns, row), text, "heading")


def add_table_row(
    sheet: SheetBuilder, row: int, cells: dict[str, Any], style_names: str = "row"
) -> None:
    """Add `cells`, keyed by column span. Each is a label, or (formula, style names)."""
    for index, (columns, cell) in enumerate(cells.items()):
        aligned = f"{style_names} {'right' if index else 'left'}"
        if isinstance(cell, tuple):
            sheet.set_formula(get_span_address(columns, row), cell[0], f"{aligned} {cell[1]}")
        else:
            sheet.set_value(get_span_address(columns, row), cell, aligned)


def add_input_cell(
    sheet: SheetBuilder, address: str, title: str, rule: ValidationRule, value: Any, name: str = ""
) -> None:
    """Add one input at `address`, merging it if it is a range."""
    sheet.set_value(address, value, name=name)
    rule.apply(sheet, address, title)


def add_validation_message(
    sheet: SheetBuilder, address: str, inputs: str, problem: str, hint: str = ""
) -> None:
    """Show `hint` at `address`. While `problem` is non-empty, show that and highlight `inputs`."""
    message_formula = f'IFERROR(IF({problem}="","{hint}","{_WARNING} "&{problem}),"{hint}")'
    sheet.set_formula(address, message_formula, "muted indent shrink")
    is_invalid = f'LEFT(${address.partition(":")[0]},1)="{_WARNING}"'
    sheet.highlight(address, is_invalid, font_color=style.RED)
    highlight_invalid(sheet, inputs, is_invalid)


class InputField(NamedTuple):
    """A required input. `extra_check` is a formula for an error that involves other inputs."""

    name: str
    label: str
    rule: ValidationRule
    example: Any
    hint: str
    extra_check: str = ""


def add_input_rows(sheet: SheetBuilder, first_row: int, *fields: InputField) -> None:
    """Add a row for each of `fields`, with its validation message in column I."""
    for row, (name, label, rule, example, hint, extra_check) in enumerate(fields, first_row):
        sheet.set_value(get_span_address("BF", row), label, "row")
        add_input_cell(
            sheet, get_span_address("GH", row), name.replace("_", " "), rule, example, name
        )
        problem = build_first_error_formula(
            filter(None, [rule.build_error_formula(name), extra_check])
        )
        add_validation_message(
            sheet, get_span_address("IP", row), get_span_address("GH", row), problem, hint
        )


def guard_formula(formula: str, problem: str = "Problem") -> str:
    """Wrap `formula` to return #N/A while `problem` is non-empty, so no blank is read as 0."""
    return f'IF({problem}="",{formula},NA())'


def build_axis_end_steps(distribution: str) -> dict[str, str]:
    """Build the steps for a loss axis's maximum: 20 round intervals past p99, or the tail."""
    p99, tail_table = (
        f'DIST_STAT({distribution},"p99")',
        f'DIST_TABLE({distribution},"exceedance",2)',
    )
    unit = "10^INT(LOG10(Chart_reach/20))"
    return {
        "Chart_reach": f"IF({p99}>0,{p99},INDEX({tail_table},2,1))",
        "Chart_end": f"20*(INT(Chart_reach/20/{unit})+1)*{unit}",
    }


def add_chart_points(
    sheet: SheetBuilder,
    columns: str,
    rows: int,
    names: Sequence[str],
    formula: str,
    style_names: str,
) -> tuple[str, str]:
    """Add an array `formula` under headers in row 3. Returns its first and last columns."""
    left, right, end = columns[0], columns[-1], 3 + rows
    sheet.write_table(f"{left}3", [names], "header right")
    sheet.set_array_formula(f"{left}4:{right}{end}", formula, f"row {style_names.split()[0]}")
    sheet.set_style(f"{right}4:{right}{end}", f"row {style_names.split()[-1]}")
    return f"{left}4:{left}{end}", f"{right}4:{right}{end}"


def build_log_category_axis(name: str) -> dict:
    """Build an axis of geometric categories, which unlike a log axis starts at the first."""
    number_format = '[>=1000000]#,##0.0,,"M";[>=1000]0.0,"k";0.0'
    return style.build_axis_options(f"{name} (log scale)", number_format, interval_unit=4)


def build_probability_axis(minimum: float = 0) -> dict:
    """Build a probability axis, which is logarithmic if `minimum` is non-zero."""
    if not minimum:
        return style.build_axis_options("Probability", "0%", grid=True, min=0)
    scale = {"log_base": 10, "min": minimum, "max": 1, "crossing": "min"}
    return style.build_axis_options(
        "Probability (log scale)", "[>=0.01]0%;0.0#%", grid=True, **scale
    )


def add_exceedance_chart(
    sheet: SheetBuilder,
    address: str,
    series: list[dict],
    name: str = "Loss in a year",
    minimum: float = 0,
) -> None:
    losses = style.build_axis_options(name, style.build_axis_format(), min=0)
    title = "Probability of a year worse than each loss"
    sheet.add_chart(address, "scatter", title, series, losses, build_probability_axis(minimum))


def build_first_message_formula(*columns: str) -> str:
    """Build a formula for the first validation error in the ranges `columns`, or ""."""
    message_formula = '""'
    for cells in reversed(columns):
        message_formula = (
            f'IFERROR(MID(INDEX({cells},MATCH("{_WARNING}*",{cells},0)),3,999),{message_formula})'
        )
    return message_formula


def add_workings(book: WorkbookBuilder, widths: Sequence[float]) -> SheetBuilder:
    """Add the sheet for intermediate results and chart data, which start in row 3."""
    sheet = book.add_sheet("Workings", widths)
    sheet.worksheet.set_tab_color(style.GREY)
    sheet.set_row_height(1, 30)
    sheet.set_value("A1", "The steps and chart points behind the figures", "bold")
    sheet.set_value(
        "A2", "Nothing here is an input. Array formulas are in hidden columns.", "muted"
    )
    sheet.set_row_height(3, 33)
    style.fit_page(sheet.worksheet, landscape=False)
    return sheet


def add_steps(sheet: SheetBuilder, **named: str) -> None:
    """Add the `named` formulas down column B of Workings. Write their inputs first."""
    sheet.write_table("A3", [["Step", "Value"]], "header")
    for row, (name, formula) in enumerate(named.items(), 4):
        sheet.set_value(f"A{row}", name.replace("_", " "), "row")
        sheet.set_formula(f"B{row}", formula, "row left wrap", name)
    for row, name in enumerate(named, 4):
        sheet.set_row_height(row, 18 + 15 * (len(str(sheet.get_value(name))) // 75))
