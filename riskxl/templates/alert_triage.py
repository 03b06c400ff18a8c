"""The probability that an alert is a true positive: its tree, inverse and further signals."""

from riskxl.reports import style
from riskxl.templates import inputs, page
from riskxl.templates.builder import MIXED, SheetBuilder, WorkbookBuilder

_EXPLANATION = (
    "How likely an alert is to be real. When intrusions are rare, even a good detector raises "
    "mostly false alarms. Give the three probabilities below, then add the other signals that you "
    "checked to see how far each should move your belief."
)
_INPUT_FIELDS = (
    page.InputField(
        "Base_rate",
        "Base rate",
        inputs.OPEN_PROBABILITY,
        0.02,
        "The share of all events that are intrusions, whether or not they raise an alert.",
    ),
    page.InputField(
        "Detection",
        "Detection rate",
        inputs.PROBABILITY,
        0.9,
        "The probability of an alert if an event is an intrusion.",
    ),
    page.InputField(
        "False_alarms",
        "False alarm rate",
        inputs.OPEN_PROBABILITY,
        0.05,
        "The probability of an alert if an event is benign.",
    ),
)
_SIGNALS = (
    ("Sign-in from a new country", 0.6, 0.08, "Yes"),
    ("Malware found on the device", 0.5, 0.01, "No"),
    ("Unusual outbound traffic", 0.7, 0.1, "Yes"),
    *[(None, None, None, None)] * 3,
)
_OBSERVED_RULE = inputs.build_choice_rule("Yes", "No")
_FIRST_ROW, _LAST_ROW = 21, 20 + len(_SIGNALS)
_POINT_COUNT = 41
_AXIS_FORMAT = "[>=0.1]0%;0.0#######%"


def _build_percent_formula(probability: str) -> str:
    """Build a formula for `probability` as text that rounds to neither 0% nor 100%."""
    distance = f"MIN({probability},1-{probability})"
    decimals = f"IF({distance}>1E-14,MAX(2,-1-INT(LOG10({distance}))),2)"
    return f'FIXED(100*{probability},{decimals})&"%"'


def _add_small_percent_formats(sheet: SheetBuilder, address: str) -> None:
    """Show two significant digits of each probability below 0.1% in `address`."""
    cell = address.partition(":")[0]
    for exponent in range(12, 2, -1):  # The first matching rule applies.
        condition = f"AND({cell}>0,{cell}<1E-{exponent})"
        sheet.highlight(address, condition, num_format=f"0.{'0' * exponent}%")


def _add_tree(
    sheet: SheetBuilder, columns: str, title: str, paths: tuple[int, ...], flipped: bool
) -> None:
    """Add a binary tree of depth 2. `paths` are rows of BAYES_TREE's table, top to bottom."""
    first, second, joint, count = columns[:2], columns[2:4], columns[4], columns[5:]
    page.add_heading(sheet, columns[0] + columns[-1], 11, title)
    state, signal = ("What is true", 2), ("What you see", 1)
    stages = ((*signal, 6), (*state, 7)) if flipped else ((*state, 3), (*signal, 4))
    header = {first: stages[0][0], second: stages[1][0], joint: "Both"}
    for span, label in header.items():
        sheet.set_value(page.get_span_address(span, 12), label, "muted centre")
    count_header = '"In "&FIXED(Event_count,0)&" events"'
    sheet.set_formula(page.get_span_address(count, 12), count_header, "muted centre shrink")
    for row, path in enumerate(paths, 13):
        sheet.set_row_height(row, 24)
        parent_formula, child_formula = (
            f'INDEX(Tree,{path},{name})&"  "&'
            + _build_percent_formula(f"INDEX(Tree,{path},{probability})")
            for _, name, probability in stages
        )
        if row % 2:
            sheet.set_formula(
                f"{first[0]}{row}:{first[1]}{row + 1}", parent_formula, "node bold shrink"
            )
        style_names = "node strong" if flipped and row == 13 else "node"
        sheet.set_formula(
            page.get_span_address(second, row),
            f'"→  "&{child_formula}',
            f"{style_names} indent shrink",
        )
        sheet.set_formula(
            f"{joint}{row}", f"INDEX(Tree,{path},5)", "row precise_percent centre shrink"
        )
        sheet.set_formula(
            page.get_span_address(count, row), f"Event_count*{joint}{row}", "row count centre"
        )


def _add_signal_chain(sheet: SheetBuilder) -> None:
    page.add_heading(sheet, "BP", 17, "Further signals, each taken as independent of the others")
    header = {"BD": "Signal", "E": "Detection", "F": "False alarms", "G": "Seen?"}
    page.add_table_row(
        sheet, 18, header | {"HI": "Probability of intrusion", "JP": None}, "subheader"
    )
    sheet.set_style("E18:G18", "subheader centre shrink")
    start = page.guard_formula("Base_rate")
    page.add_table_row(sheet, 19, {"BG": "Base rate", "HI": (start, "precise_percent bold")})
    page.add_table_row(
        sheet, 20, {"BG": "The alert", "HI": ("INDEX(Tree,2,7)", "precise_percent bold")}
    )
    columns = {
        "E": ("Detection", inputs.PROBABILITY),
        "F": ("False alarms", inputs.OPEN_PROBABILITY),
        "G": ("Seen?", _OBSERVED_RULE),
    }
    for column, (title, rule) in columns.items():
        rule.apply(sheet, f"{column}{_FIRST_ROW}:{column}{_LAST_ROW}", title)
    for row, (name, *values) in enumerate(_SIGNALS, _FIRST_ROW):
        page.add_input_cell(
            sheet,
            page.get_span_address("BD", row),
            "Signal",
            inputs.build_text_rule("Any name."),
            name,
        )
        sheet.write_table(f"E{row}", [values])
        is_unused = f"COUNTA(E{row}:G{row})=0"
        problem = inputs.build_first_error_formula(
            rule.build_error_formula(f"{column}{row}") for column, (_, rule) in columns.items()
        )
        page.add_validation_message(
            sheet,
            page.get_span_address("JP", row),
            page.get_span_address("EG", row),
            f'IF({is_unused},"",{problem})',
        )
        posterior = f'IF({is_unused},"",Workings!E{row - 15})'
        sheet.set_formula(
            page.get_span_address("HI", row), posterior, "row precise_percent bold right"
        )


def _add_workings_sheet(book: WorkbookBuilder) -> SheetBuilder:
    sheet = page.add_workings(book, [24, 20, 3, 38, 12, 3, 12, 12, 12, 12, 12, 12, 12])
    page.add_steps(
        sheet,
        Problem=page.build_first_message_formula(
            "Triage!I8:I10", f"Triage!J{_FIRST_ROW}:J{_LAST_ROW}"
        ),
        Probability_of_intrusion=page.guard_formula("Base_rate"),
        Probability_of_benign="1-Probability_of_intrusion",
        Alert_if_intrusion="Detection",
        Alert_if_benign="False_alarms",
        Real_given_alert="BAYES_FLIP(Probability_of_intrusion,Detection,False_alarms)",
        # A power of 10 that is large enough to contain 10 intrusions.
        Event_count="10^MAX(4,1-INT(LOG10(Probability_of_intrusion)))",
    )
    sheet.write_table("A12", [["Intrusion", "Alert"], ["Benign", "No alert"]], "row")
    sheet.write_table("A11", [["States", "Outcomes"]], "header")
    sheet.set_array_formula(
        "G3:M7",
        page.guard_formula("BAYES_TREE(B5:B6,B7:B8,A12:A13,B12:B13)"),
        "row precise_percent",
        "Tree",
        MIXED,
    )
    sheet.set_style("G3:H3", "header")
    sheet.set_style("I3:M3", "header right")

    sheet.write_table("D3", [["After", "Probability of intrusion"]], "header")
    sheet.write_table("D4", [["Base rate"], ["The alert"]], "row")
    sheet.set_formula("E4", "Probability_of_intrusion", "row precise_percent")
    sheet.set_formula("E5", "Real_given_alert", "row precise_percent")
    for row, signal in enumerate(range(_FIRST_ROW, _LAST_ROW + 1), 6):
        name, detection, false_alarms, observed = (f"Triage!{column}{signal}" for column in "BEFG")
        label = f'IF({observed}="","",IF({observed}="No","Not seen: ","")&{name})'
        sheet.set_formula(f"D{row}", label, "row shrink")
        flipped = f"BAYES_FLIP(E{row - 1},{detection},{false_alarms},{observed})"
        sheet.set_formula(
            f"E{row}", f'IF({observed}="",E{row - 1},{flipped})', "row precise_percent"
        )
    return sheet


def _add_charts(sheet: SheetBuilder, workings: SheetBuilder) -> None:
    labels = {
        "value": True,
        "num_format": "[>=0.001]0.00%;[>0]0.000##%;",
        "font": style.build_chart_font(colour=style.INK),
    }
    bar_options = style.build_bar_options(style.NAVY, 60) | {"data_labels": labels}
    chain = sheet.build_series(
        "Probability of intrusion", "B19:B26", f"H19:H{_LAST_ROW}", bar_options
    )
    sheet.add_chart(
        "B28:H42",
        "bar",
        "Probability of intrusion after each signal",
        [chain | {"categories": f"={workings.get_reference('D4:D11')}"}],
        style.build_axis_options("Probability of intrusion", min=0, label_position="none"),
        style.build_axis_options("Signal", reverse=True, crossing="max"),
    )
    rates, real = f"G11:G{10 + _POINT_COUNT}", f"H11:H{10 + _POINT_COUNT}"
    workings.write_table("G10", [["Base rate", "Real"]], "header right")
    rate = f"Event_count^({{n}}/{_POINT_COUNT - 1}-1)"
    workings.fill_down(rates, rate, "row precise_percent")
    for address in ("E4:E11", "I4:M7", f"G11:H{10 + _POINT_COUNT}"):
        _add_small_percent_formats(workings, address)
    workings.set_array_formula(
        real,
        page.guard_formula(f"BAYES_FLIP({rates},Detection,False_alarms)"),
        "row precise_percent",
    )
    series = [
        workings.build_series("This detector", rates, real, style.build_line_options(style.NAVY)),
        workings.build_series(
            "Your base rate", "B5", "B9", style.build_marker_options(style.AMBER, size=10)
        ),
    ]
    sheet.add_chart(
        "I28:P42",
        "scatter",
        "The rarer the intrusion, the fewer alerts are real",
        series,
        style.build_axis_options(
            "Base rate (log scale)", _AXIS_FORMAT, log_base=10, max=1, crossing="min"
        ),
        style.build_axis_options(
            "Real alerts (log scale)", _AXIS_FORMAT, grid=True, log_base=10, max=1, crossing="min"
        ),
    )


def build() -> bytes:
    book = WorkbookBuilder("Alert triage")
    sheet = page.add_front_page(book, "Triage", "Alert triage", _EXPLANATION)
    sentence = (
        '"In "&FIXED(Event_count,0)&" events expect "&FIXED(O13+O14,0)&" alerts, of which "'
        '&FIXED(O13,1)&" are real, and "&FIXED(O15,1)&" missed intrusions. Most alerts are "'
        '&IF(Real_given_alert<0.5,"false alarms.","real.")'
    )
    page.add_verdict(sheet, sentence)
    tiles = [
        ("Intrusion, before any alert", "Probability_of_intrusion", "precise_percent"),
        ("Events that raise an alert", "INDEX(Tree,2,6)", "precise_percent"),
        ("Intrusion, given an alert", "Real_given_alert", "precise_percent"),
        ("Intrusion, given no alert", "INDEX(Tree,4,7)", "precise_percent"),
        ("Intrusion, given every signal", "Workings!E11", "precise_percent"),
    ]
    page.add_tiles(sheet, 5, tiles)
    page.add_heading(sheet, "BP", 7, "Your detector")
    page.add_input_rows(sheet, 8, *_INPUT_FIELDS)
    _add_tree(sheet, "BCDEFGH", "The tree, from cause to alert", (2, 4, 3, 5), flipped=False)
    _add_tree(sheet, "JKLMNOP", "Flipped, from alert to cause", (2, 3, 4, 5), flipped=True)
    _add_signal_chain(sheet)
    for address in ("B5:P5", "F13:F16", "N13:N16", f"H19:I{_LAST_ROW}"):
        _add_small_percent_formats(sheet, address)
    _add_charts(sheet, _add_workings_sheet(book))
    sheet.set_print_area("A1:P42", landscape=False)
    return book.to_bytes()
