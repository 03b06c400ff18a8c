"""The risk register: estimates, evidence and controls in; each risk's and the total's loss out."""

from riskxl.losses.measures import MEASURES
from riskxl.register.assessment import CURVE_POINTS
from riskxl.register.tolerance import LINE_POINT_COUNT
from riskxl.reports import style
from riskxl.templates import page
from riskxl.templates.builder import MIXED_OR_BLANK, SheetBuilder, WorkbookBuilder
from riskxl.templates.register_analyses import add_analysis_sheets
from riskxl.templates.register_sheets import RegisterContents, add_input_sheets
from riskxl.templates.register_workings import TABLES, TOTAL_NAMES, Workings, add_register_steps

_MAX_LISTED_RISKS = 12
_EXPLANATION = (
    "What the risks on the Risks sheet may cost in a year, after the controls in place and the "
    "evidence so far, and before insurance."
)
_LEGEND = (
    "Cream cells on the amber tabs are inputs. The saved figures can be read anywhere; "
    "recalculating them needs the riskxl add-in."
)
_EMPTY_HINT = (
    "No risks yet. On the Risks sheet, type an ID, a frequency and a loss for each. "
    "To see a register filled in, open example_register.xlsx."
)
_INCOMPLETE = "Incomplete"
_NOT_CALCULATED = "Not calculated"
_GUIDE = {
    "Risks": "How often and how much. The +\nabove the table opens more columns.",
    "Evidence and Incidents": "What you have observed. Updates\nshows how each estimate moved.",
    "Controls and Insurance": "What each removes and costs.\nBudget and Quotes compare them.",
    "Tolerance": "The chance that you accept of\na year worse than each amount.",
    "Scales and Settings": "What labels such as Major mean;\ncurrency, dates and thresholds.",
}


def _add_verdict(sheet: SheetBuilder) -> None:
    sentence = (
        f'"There is a 1 in 20 chance of losing more than "&Currency&IF(Currency="",""," ")'
        f'&{page.build_rounding_formula("Total_p95")}&" in a year. "&Verdict'
        '&IF(Warnings="",""," See the warnings below.")'
    )
    failure = f'"{_NOT_CALCULATED}: the riskxl add-in is not loaded, or a call of it failed."'
    sheet.set_formula(
        "B4:P4",
        f'IF(Problem<>"","{_INCOMPLETE}, so there is no total. "&Problem,IF(Risk_entries=0,'
        f'"{_EMPTY_HINT}",IF(ISNUMBER(Total_p95),{sentence},{failure})))',
        "verdict",
    )
    sheet.set_row_height(4, 50)
    is_failed = f'OR(Problem<>"",LEFT($B4,{len(_NOT_CALCULATED)})="{_NOT_CALCULATED}")'
    sheet.highlight("B4:P5", is_failed.replace("$B4", "$B$4"), font_color=style.RED)


def _build_total_formula(name: str) -> str:
    return f'IF(Problem="",{name},"{_INCOMPLETE}")'


def _add_tiles(sheet: SheetBuilder) -> None:
    page.add_annual_loss_tiles(sheet, 5, list(map(_build_total_formula, TOTAL_NAMES)))
    for columns, measure in zip(page.TILE_COLUMNS, MEASURES, strict=True):
        caption = f'"{page.get_caption(measure)}"&In_currency'
        sheet.set_formula(f"{columns[0]}6", caption, "caption shrink")


def _add_largest_risks(sheet: SheetBuilder, workings: Workings) -> None:
    workings.add_array("Ranking", f"REGISTER_RANKING({TABLES})", 1 + _MAX_LISTED_RISKS, 5)
    page.add_heading(sheet, "BI", 7, "")
    sheet.set_formula("B7", '"Largest risks, by expected loss"&In_currency', "heading")
    page.add_table_row(
        sheet, 8, {"BF": "Risk", "G": "Expected", "H": "1-in-100", "I": "Share"}, "subheader"
    )
    for rank in range(1, _MAX_LISTED_RISKS + 1):
        risk_id, name, *numbers = (f"INDEX(Ranking,{rank + 1},{index})" for index in range(1, 6))
        mean, p99, share = (MIXED_OR_BLANK.format(cell=cell) for cell in numbers)
        cells = {
            "BF": (f'IFERROR(IF({risk_id}&""="","",{risk_id}&"   "&{name}),"")', "shrink"),
            "G": (mean, "integer shrink"),
            "H": (p99, "integer shrink"),
            "I": (f'IF(Problem="",{share},"")', "percent"),
        }
        page.add_table_row(sheet, 8 + rank, cells)
    count = f'IF(ISNUMBER(Open_risks),IF(Open_risks>{_MAX_LISTED_RISKS},Open_risks&" ",""),"")'
    total = {
        "BF": (f'"All "&{count}&"open risks (bad years do not add up)"', ""),
        "G": (_build_total_formula("Total_mean"), "integer shrink"),
        "H": (_build_total_formula("Total_p99"), "integer shrink"),
        "I": None,
    }
    page.add_table_row(sheet, 9 + _MAX_LISTED_RISKS, total, "row bold panel")


def _add_exceedance_chart(sheet: SheetBuilder, workings: Workings) -> None:
    call, skip_if = f"REGISTER_CHART({TABLES})", 'OR(Risk_entries=0,Problem<>"")'
    workings.add_array("Curve", call, 1 + LINE_POINT_COUNT, 4, skip_if)
    series = [
        workings.sheet.build_series(
            name,
            workings.add_chart_column("Curve", first_index, point_count),
            workings.add_chart_column("Curve", first_index + 1, point_count),
            options,
        )
        for name, first_index, point_count, options in (
            ("Today", 1, CURVE_POINTS, style.build_line_options(style.NAVY)),
            ("Tolerance", 3, LINE_POINT_COUNT, style.build_line_options(style.RED, dashed=True)),
        )
    ]
    axis_name = f"={sheet.book.names['Loss_axis']}"
    page.add_exceedance_chart(sheet, "J7:P21", series, axis_name, minimum=0.001)


def _add_guide(sheet: SheetBuilder, row: int) -> None:
    page.add_heading(sheet, "BP", row, "Where to type")
    sheet.set_row_height(row + 2, 33)
    for columns, (name, text) in zip(page.TILE_COLUMNS, _GUIDE.items(), strict=True):
        sheet.set_value(page.get_span_address(columns, row + 1), name, "bold")
        sheet.set_value(page.get_span_address(columns, row + 2), text, "note")
    quarterly = (
        "Each quarter, add evidence and incidents, then choose Record period in the riskxl menu. "
        "Report, in the same menu, writes the board's report."
    )
    sheet.set_value(page.get_span_address("BP", row + 3), quarterly, "muted")


def build_register(
    contents: RegisterContents,
    title: str = "Risk register",
    legend: str = _LEGEND,
    budget: str = "",
    calculate: bool = True,
) -> bytes:
    """Build the register workbook.

    Parameters
    ----------
    contents : RegisterContents
        The rows of the input sheets.
    title, legend : str
        The texts at the top of Overview.
    budget : str
        The entry on the Budget sheet.
    calculate : bool
        If false, formulas are saved without values, and the host calculates them on opening.
    """
    book = WorkbookBuilder(title, recalculate=not calculate, saves_values=calculate)
    sheet = page.add_front_page(book, "Overview", title, _EXPLANATION, legend)
    sheet.set_row_height(2, 18)
    input_sheets = add_input_sheets(book, contents)
    workings = Workings(book)
    add_register_steps(workings, input_sheets)
    add_analysis_sheets(workings, budget)
    _add_verdict(sheet)
    _add_tiles(sheet)
    _add_largest_risks(sheet, workings)
    _add_exceedance_chart(sheet, workings)
    _add_guide(sheet, 22)
    sheet.set_row_height(26, 120)
    sheet.set_formula("B26:P26", "Warnings", "warning")
    sheet.set_print_area("A1:P26")
    return book.to_bytes()


def build() -> bytes:
    return build_register(RegisterContents())
