"""The workbook that proves an installation: each function's example beside its right answer.

Unlike the other templates it is saved uncalculated, so that it cannot pass on its saved values.
"""

from riskxl.functions import CATALOGUE
from riskxl.reports import style
from riskxl.templates.builder import SheetBuilder, WorkbookBuilder

NOT_RUN = "NOT RUN: enable editing, so that the workbook calculates."
_FIRST_ROW = 7
_LONG_TEXT = '"sum("&REPT("uniform(0, 2), ",29)&"uniform(0, 2))"'
# Behaviour common to all hosts. H7 is blank, H8 is 0, and H9 and H10 are errors.
_HOST_TESTS = (
    ("A blank cell", "FAIR_ALE(2, 1000, $H$7)", 2000),
    ("A zero", "FAIR_ALE(3, 1000, $H$8)", 0),
    ("Omitted arguments", 'FAIR_ALE(0.1, 1000000, , , , "p95")', 1_000_000),
    ("FALSE", "BAYES_FLIP(0.02, 0.9, 0.05, FALSE)", 0.002 / 0.933),
    ("Rows", 'BETA_POST({25,50}, {600,1000}, , , "mean")', 76 / 1602),
    ("Columns", 'BETA_POST({25;50}, {600;1000}, , , "mean")', 76 / 1602),
    ("Long text", f'DIST_STAT(DIST_PRODUCT({_LONG_TEXT}, 2), "mean")', 60),
    ("Bad input is #VALUE!", "ERROR.TYPE($H$9)", 3),
    ("Infinity is #NUM!", "ERROR.TYPE($H$10)", 6),
    ("#N/A is passed on", "ERROR.TYPE(FAIR_ALE(4, 1000, NA()))", 7),
    ("RISKXL_WHY", "LEFT(RISKXL_WHY($H$9), 5)", "prior"),
    # Excel shows a link as "!", an unbound name as "_xludf." and implicit intersection as "@".
    ("Names are plain", 'SUM(--ISNUMBER(FIND({"!","_xludf","@"}, FORMULATEXT($H$9))))', 0),
)
# Tests that need Excel. J1:K2 hold the counts for the whole-column test.
_EXCEL_TESTS = (
    ("Whole columns", 'BETA_POST($J:$J, $K:$K, , , "mean")', 76 / 1602),
    ("Add-in has no window", 'RISKXL_CHECK_EXCEL("hidden")', 1),
    ("Python restarts", 'RISKXL_CHECK_EXCEL("restart")', 1),
)
_IS_EXCEL = 'INFO("system")="pcdos"'
_SKIPPED = "skipped"


def build() -> bytes:
    examples = [
        (name, function.example.format_formula(name).removeprefix("="), function.example.expected)
        for name, function in CATALOGUE.items()
    ]
    tests = [*examples, *_HOST_TESTS, *_EXCEL_TESTS]
    book = WorkbookBuilder("riskxl self-test", recalculate=True)
    sheet = book.add_sheet("Self-test", [22, 62, 24, 24, 9, 3, 22, 11])
    sheet.set_row_height(1, 36)
    sheet.set_value("A1", "Self-test", "title")
    explanation = "Each function's example is calculated by the add-in and set beside its answer."
    sheet.set_value("A2", explanation, "muted")
    sheet.write_table(
        "A6", [["Test", "Formula", "Expected", "Calculated", "Result"]], "header left"
    )
    for row, (name, formula, expected) in enumerate(tests, _FIRST_ROW):
        sheet.set_value(f"A{row}", name, "row")
        sheet.set_value(f"B{row}", f"={formula}", "row muted wrap")
        sheet.set_value(f"C{row}", expected, "row left shrink")
        sheet.set_row_height(row, 4 + 14 * (1 + len(formula) // 65))
        is_near = f"ABS(D{row}-C{row})<=0.00001*ABS(C{row})"
        agrees = f"EXACT(D{row},C{row})" if isinstance(expected, str) else is_near
        call = formula.replace("FORMULATEXT", "_xlfn.FORMULATEXT")
        result = f'IF(IFERROR({agrees},FALSE),"pass","FAIL")'
        if (name, formula, expected) in _EXCEL_TESTS:
            call = f'IF({_IS_EXCEL},{call},"Excel only")'
            result = f'IF({_IS_EXCEL},{result},"{_SKIPPED}")'
        _add_volatile_formula(sheet, f"D{row}", call, "row left shrink")
        _add_uncached_formula(sheet, f"E{row}", result, "row", "not run")
    sheet.write_table("J1", [[25, 600], [50, 1000]])
    sheet.worksheet.set_column("J:K", 8, None, {"hidden": True})
    sheet.write_table("G6", [["Used by the tests", ""]], "header")
    sheet.write_table("G7", [["A blank cell", None], ["A zero", 0]], "row")
    sheet.write_table("G9", [["Bad input, on purpose"], ["An infinite mean"]], "row")
    _add_volatile_formula(sheet, "H9", "BAYES_FLIP(20, 0.9, 0.05)", "row shrink")
    _add_volatile_formula(sheet, "H10", 'DIST_STAT("pareto(0.9, 1)", "mean")', "row shrink")
    _add_verdict(sheet, f"E{_FIRST_ROW}:E{_FIRST_ROW + len(tests) - 1}", len(tests))
    sheet.worksheet.freeze_panes(_FIRST_ROW - 1, 0)
    style.fit_page(sheet.worksheet, landscape=False)
    return book.to_bytes()


def _add_verdict(sheet: SheetBuilder, results: str, count: int) -> None:
    run_count = f'({count}-COUNTIF({results},"{_SKIPPED}"))'
    failed_count = f'({run_count}-COUNTIF({results},"pass"))'
    verdict = (
        f'IF({failed_count}=0,"PASSED: all "&{run_count}&" tests.","FAILED: "&{failed_count}&'
        f'" of "&{run_count}&" tests. Run riskxl addin doctor in a terminal.")'
    )
    sheet.set_row_height(4, 36)
    _add_uncached_formula(sheet, "A4", verdict, "title", NOT_RUN)
    sheet.define_name("Verdict", "A4")
    sheet.highlight("A4", 'LEFT($A$4,6)="PASSED"', font_color=style.TEAL)
    sheet.highlight("A4", 'LEFT($A$4,6)<>"PASSED"', font_color=style.RED)
    sheet.highlight(results, f'E{_FIRST_ROW}="FAIL"', font_color=style.RED, bold=True)


def _add_volatile_formula(
    sheet: SheetBuilder, address: str, formula: str, style_names: str
) -> None:
    """NOW() makes every spreadsheet calculate it on opening, even if someone saved it passing."""
    cell_format = sheet.book.format(style_names)
    text = f"=IF(NOW()>0,{formula})"
    sheet.worksheet.write_dynamic_array_formula(address, text, cell_format, "not calculated")


def _add_uncached_formula(
    sheet: SheetBuilder, address: str, formula: str, style_names: str, placeholder: str
) -> None:
    sheet.worksheet.write_formula(address, formula, sheet.book.format(style_names), placeholder)
