"""The sheets of the estimate_and_fit template that diagnose and fit pasted counts and losses."""

import math
import random
from collections.abc import Sequence
from statistics import NormalDist

from riskxl.functions.fitting import TEXT_TOO_LONG_NOTE
from riskxl.reports import style
from riskxl.templates import inputs, page
from riskxl.templates.builder import (
    MIXED,
    MIXED_OR_BLANK,
    TEXT_FORMAT,
    SheetBuilder,
    WorkbookBuilder,
)
from riskxl.templates.inputs import ValidationRule

_ROW_CAPACITY = {"Count": 400, "Loss": 5000}
_MONTHLY_COUNTS = (
    *(1, 0, 3, 2, 7, 1, 0, 2, 4, 1, 0, 9),
    *(3, 1, 2, 0, 5, 2, 1, 6, 0, 2, 3, 1),
    *(0, 4, 1, 8, 2, 0, 3, 1, 5, 2, 1, 4),
)
_BAR_COUNT, _POINT_COUNT, _MARKER_COUNT = 12, 25, 60
_COUNTS_EXPLANATION = (
    "How often events come, from the counts on the Data sheet. The tests look first for a trend, "
    "then for bursts and for too many empty periods; a p-value below 0.05 is a finding."
)
_LOSSES_EXPLANATION = (
    "How large losses are, from the amounts on the Data sheet. On the chart a Pareto tail is a "
    "straight line, while a lognormal bends down. Few losses say little about the rare ones."
)


def _generate_example_losses() -> list[int]:
    """Lognormal draws from Python's own generator, which is the same in every version."""
    rng, log_distribution = random.Random(4), NormalDist(math.log(18_000), 1.4)
    return [int(round(math.exp(log_distribution.inv_cdf(rng.random())), -1)) for _ in range(120)]


def _add_data_sheet(book: WorkbookBuilder) -> None:
    sheet = book.add_sheet("Data", [19, 52, 19, 52])

    def add_column(
        column_letters: str,
        name: str,
        title: str,
        rule: ValidationRule,
        kind: str,
        values: Sequence,
    ) -> None:
        data, message_range = (
            f"{letter}2:{letter}{_ROW_CAPACITY[name] + 1}" for letter in column_letters
        )
        sheet.set_value(f"{column_letters[0]}1", title, "header centre")
        sheet.set_value(f"{column_letters[1]}1", "Check", "subheader indent")
        rule.apply(sheet, data, name, "Paste values. Blanks are skipped.")
        sheet.write_table(f"{column_letters[0]}2", [[value] for value in values])
        sheet.define_name(f"{name}_data", data)
        check = f'INPUT_CHECK({name}_data,"{kind}")'
        sheet.set_array_formula(
            message_range, check, "problem shrink", f"{name}_words", TEXT_FORMAT
        )
        inputs.highlight_invalid(sheet, data, f'${column_letters[1]}2<>""')

    add_column(
        "AB", "Count", "Events in each period, oldest first", inputs.COUNT, "count", _MONTHLY_COUNTS
    )
    add_column(
        "CD", "Loss", "Loss from each event", inputs.AMOUNT, "positive", _generate_example_losses()
    )
    sheet.set_row_height(1, 33)
    sheet.worksheet.freeze_panes(1, 0)
    sheet.worksheet.set_tab_color(style.AMBER)
    sheet.set_print_area("A1:D61", landscape=False)


def _build_data_check_formula(name: str, column: str, message_range: str) -> str:
    """Build a formula for the first error that prevents fitting the data in `column`."""
    capacity = _ROW_CAPACITY[name]
    data, first = f"{name}_data", f'MATCH("?*",{name}_words,0)'
    past_the_end = f"COUNTA(Data!{column}{capacity + 2}:{column}{capacity + 1000})>0"
    return inputs.build_first_error_formula(
        [
            page.build_first_message_formula(message_range),
            f'IFERROR("Data!{column}"&({first}+1)&": "&INDEX({name}_words,{first}),"")',
            f'IF({past_the_end},"The Data sheet has room for {capacity:,} values only.","")',
            f'IF(COUNT({data})=0,"Paste numbers into column {column} of the Data sheet.","")',
            f'IF(COUNTA({data})>COUNT({data}),"Data has cells of text. Convert or clear them.","")',
        ]
    )


def _add_comparison(
    sheet: SheetBuilder, row: int, table: str, fits: int, mean: str, style_names: str
) -> None:
    page.add_heading(sheet, "BP", row, "Families compared: the lower the BIC, the better the fit")
    header = {"BC": "Family", "D": "Verdict", "E": "BIC", "FG": mean, "HI": "p95"}
    page.add_table_row(sheet, row + 1, header | {"JK": "p99", "LP": None}, "subheader")
    columns = {"BC": (1, ""), "D": (2, ""), "E": (3, "tenths"), "FG": (5, style_names)}
    columns |= {"HI": (6, style_names), "JK": (7, style_names)}
    for fit in range(2, fits + 2):
        cells = {
            key: (f"INDEX({table},{fit},{table_index})", cell_style)
            for key, (table_index, cell_style) in columns.items()
        }
        note = f"INDEX({table},{fit},9)"  # No distribution's text is shown here, long or short.
        cells["LP"] = (f'IF({note}="{TEXT_TOO_LONG_NOTE}","",{note})', "muted indent shrink")
        page.add_table_row(sheet, row + fit, cells)
    first = row + 2
    sheet.highlight(f"B{first}:K{first + fits - 1}", f'$D{first}="Chosen"', bold=True)


def _add_diagnostics(sheet: SheetBuilder, table: str, rows: dict[str, tuple[int, str]]) -> None:
    page.add_heading(sheet, "BP", 8, "What the data show")
    for row, (label, (table_index, style_names)) in enumerate(rows.items(), 9):
        page.add_table_row(
            sheet, row, {"BE": label, "FG": (f"INDEX({table},{table_index},2)", style_names)}
        )


def _add_fit_page(book: WorkbookBuilder, name: str, explanation: str, fit: str) -> SheetBuilder:
    sheet = page.add_front_page(book, name, f"Fitting {name.lower()}", explanation)
    sheet.set_value("B7:F7", "The fitted distribution, to copy as a value", "row")
    sheet.set_formula("G7:P7", fit, "row left bold shrink")
    return sheet


def _add_count_fit(sheet: SheetBuilder, workings: SheetBuilder) -> None:
    page.add_verdict(sheet, "INDEX(Count_checks,12,2)", "Count_problem", "Workings!AA18")
    hint = "12 for monthly counts, or 4 for quarterly. The fit is then for a whole year."
    page.add_input_rows(
        sheet, 6, page.InputField("Periods_a_year", "Periods in a year", inputs.PERIODS, 12, hint)
    )
    diagnostics = {
        "Periods": (1, "integer"),
        "Mean events in a period": (2, "amount"),
        "Variance over mean (Poisson: about 1)": (4, "amount"),
        "Trend, in events a period": (5, "decimal"),
        "Trend: p-value": (6, "p_value"),
        "Bursts: p-value": (7, "p_value"),
        "Empty periods seen": (8, "integer"),
        "Empty periods expected": (9, "tenths"),
        "Too many empty periods: p-value": (10, "p_value"),
    }
    _add_diagnostics(sheet, "Count_checks", diagnostics)
    _add_comparison(sheet, 24, "Count_fits", 4, "Mean a year", "tenths")

    end = 3 + _BAR_COUNT
    workings.write_table("J3", [["Events, up to", "Seen", "Fitted", "Poisson"]], "header right")
    workings.fill_down(f"J4:J{end}", "({n}+1)*Bar_width-1", "row integer")
    observed = '(COUNTIF(Count_data,"<="&J{row})-COUNTIF(Count_data,"<="&(J{row}-Bar_width)))'
    workings.fill_down(f"K4:K{end}", observed + "/COUNT(Count_data)", "row percent")
    for column, fit in (("L", "Fit_for_a_period"), ("M", "Poisson_for_a_period")):
        proportion = f"DIST_EXCEED({fit},J{{row}}-Bar_width)-DIST_EXCEED({fit},J{{row}})"
        workings.fill_down(f"{column}4:{column}{end}", proportion, "row percent")
    bar_series = (
        ("K", "Seen", style.NAVY),
        ("L", "Chosen fit", style.TEAL),
        ("M", "Poisson", style.GREY),
    )
    sheet.add_chart(
        "I9:P23",
        "column",
        "Events in a period: seen against fitted",
        [
            workings.build_series(
                name, f"J4:J{end}", f"{column}4:{column}{end}", style.build_bar_options(colour, 70)
            )
            for column, name, colour in bar_series
        ],
        style.build_axis_options("Events in a period, up to", "0"),
        style.build_axis_options("Share of periods", "0%", grid=True),
    )
    sheet.set_print_area("A1:P29")


def _add_observed_losses(workings: SheetBuilder) -> dict:
    """Add the empirical exceedance probabilities, and return their chart series.

    Up to `_MARKER_COUNT` losses are all plotted, and spare rows repeat the smallest. A larger
    sample is thinned to geometrically spaced ranks, which keeps its largest losses.
    """
    ranks, x, y = (f"{column}32:{column}{31 + _MARKER_COUNT}" for column in "OPQ")
    workings.write_table("O31", [["Rank", "Loss", "Seen"]], "header right")
    geometric_rank = f"ROUND(COUNT(Loss_data)^({{n}}/{_MARKER_COUNT - 1}),0)"
    workings.fill_down(ranks, f"MIN(COUNT(Loss_data),MAX({{n}}+1,{geometric_rank}))", "row integer")
    descending = sorted(_generate_example_losses(), reverse=True)
    workings.book.define_formula(  # `formulas.calculate` has no LARGE, so the value is supplied.
        "Ranked_losses",
        f"LARGE(Loss_data,{workings.get_reference(ranks)})",
        [[float(descending[int(rank) - 1])] for (rank,) in workings.get_value(ranks)],
    )
    workings.set_array_formula(x, "Ranked_losses", "row amount")
    workings.fill_down(y, "O{row}/COUNT(Loss_data)", "row precise_percent")
    return workings.build_series("Seen", x, y, style.build_marker_options(style.NAVY))


def _add_loss_fit(sheet: SheetBuilder, workings: SheetBuilder) -> None:
    page.add_verdict(sheet, "INDEX(Loss_checks,22,2)", "Loss_problem", "Workings!AA31")
    hint = "0 if every loss was recorded. The fit describes the recorded ones."
    label = "Losses below this went unrecorded"
    page.add_input_rows(sheet, 6, page.InputField("Recorded_from", label, inputs.COST, 0, hint))
    diagnostics = {
        "Losses": (1, "integer"),
        "Share of the total in the top 5%": (2, "percent"),
        "p95 over p90": (3, "amount"),
        "p99 over p95 (heavy tail: much larger)": (4, "amount"),
        "Tail index (2 or less: very heavy)": (7, "amount"),
        "Pareto over lognormal: log-likelihood": (10, "amount"),
        "Pareto or lognormal: p-value": (11, "p_value"),
    }
    _add_diagnostics(sheet, "Loss_checks", diagnostics)
    header = {"BC": "90% sure", "D": "Seen", "E": "At least", "FG": "At most"}
    page.add_table_row(sheet, 17, header, "subheader")
    for row, (label, observed, low) in enumerate(
        [
            ("p95", 12, 13),
            ("p95, if lognormal", 0, 15),
            ("p99", 17, 18),
            ("p99, if lognormal", 0, 20),
        ],
        18,
    ):
        table_index = {"D": observed, "E": low, "FG": low + 1}
        cells = {
            key: (f"INDEX(Loss_checks,{row_number},2)", "amount shrink") if row_number else None
            for key, row_number in table_index.items()
        }
        page.add_table_row(sheet, row, {"BC": label, **cells})
    _add_comparison(sheet, 24, "Loss_fits", 6, "Mean loss", "amount")

    end = 3 + _POINT_COUNT
    workings.write_table("O3", [["Loss"]], "header right")
    ratio = f"(MAX(Loss_data)/MIN(Loss_data))^({{n}}/{_POINT_COUNT - 1})"
    workings.fill_down(f"O4:O{end}", f"MIN(Loss_data)*{ratio}", "row amount")
    x = f"O4:O{end}"
    series = [_add_observed_losses(workings)]
    for column, name, fit, series_options in (
        ("P", "Chosen fit", "Loss_fit", style.build_line_options(style.TEAL)),
        ("Q", "Lognormal", "Lognormal_fit", style.build_line_options(style.AMBER, dashed=True)),
    ):
        _, y = page.add_chart_points(
            workings, column, _POINT_COUNT, [name], f"DIST_EXCEED({fit},{x})", "precise_percent"
        )
        series.append(workings.build_series(name, x, y, series_options))
    index, start, size = (f"INDEX(Loss_checks,{row},2)" for row in (7, 5, 6))
    pareto = f"MIN(1,{size}/COUNT(Loss_data)*({start}/O{{row}})^{index})"
    workings.set_value("R3", "Pareto tail", "header right")
    workings.fill_down(f"R4:R{end}", pareto, "row precise_percent")
    series.append(
        workings.build_series(
            "Pareto tail", x, f"R4:R{end}", style.build_line_options(style.GREY, True)
        )
    )
    title = "Probability of a loss this large, on log-log scales"
    sheet.add_chart(
        "I9:P23",
        "scatter",
        title,
        series,
        style.build_axis_options(
            "Loss (log scale)", style.build_axis_format(), log_base=10, crossing="min"
        ),
        page.build_probability_axis(0.0001),
    )
    sheet.set_print_area("A1:P31")


def _build_fit_formula(row: str) -> str:
    """Build a formula for the distribution in `row` of Loss_fits, refitting if it is omitted."""
    family, text = (f"INDEX(Loss_fits,{row},{column})" for column in (1, 8))
    return f'IF({text}="",FIT_LOSSES(Loss_data,{family},Recorded_from),{text})'


def add_fit_sheets(book: WorkbookBuilder) -> tuple[SheetBuilder, dict[str, str]]:
    """Add Counts, Losses, Data and Workings. Returns Workings and the steps to add to it."""
    counts = _add_fit_page(book, "Counts", _COUNTS_EXPLANATION, "Count_fit")
    losses = _add_fit_page(book, "Losses", _LOSSES_EXPLANATION, "Loss_fit")
    _add_data_sheet(book)
    workings = page.add_workings(book, [26, 70, *[12] * 8, 60, 30, *[12] * 7])
    _add_count_fit(counts, workings)
    _add_loss_fit(losses, workings)
    workings.set_array_formula(
        "A18:B29", "COUNT_CHECK(Count_data)", "row left wrap", "Count_checks", MIXED
    )
    workings.set_array_formula(
        "A31:B52", "TAIL_CHECK(Loss_data,Recorded_from)", "row left wrap", "Loss_checks", MIXED
    )
    for name, top, fits, formula in (
        ("Count_fits", 54, 4, 'FIT_COUNTS(Count_data,"compare",Periods_a_year)'),
        ("Loss_fits", 60, 6, 'FIT_LOSSES(Loss_data,"compare",Recorded_from)'),
    ):
        workings.set_array_formula(
            f"D{top}:L{top + fits}", formula, "row amount shrink", name, MIXED_OR_BLANK
        )
        workings.set_style(f"D{top}:L{top}", "header")
        workings.set_style(f"F{top}:J{top}", "header right")
        workings.set_style(f"K{top}:L{top}", "header indent")
        workings.set_style(f"F{top + 1}:J{top + fits}", "row amount right shrink")
        workings.set_style(f"K{top + 1}:L{top + fits}", "row muted indent wrap")
        for row in range(top, top + fits + 1):
            workings.set_row_height(row, 42)
    for recommendation in (29, 52):
        workings.set_row_height(recommendation, 63)
    style.fit_page(workings.worksheet)
    return workings, {
        "Count_problem": _build_data_check_formula("Count", "A", "Counts!I6:I7"),
        "Count_fit": 'FIT_COUNTS(Count_data,"best",Periods_a_year)',
        "Fit_for_a_period": "FIT_COUNTS(Count_data)",
        "Poisson_for_a_period": 'FIT_COUNTS(Count_data,"poisson")',
        "Bar_width": f"INT(MAX(Count_data)/{_BAR_COUNT})+1",
        "Loss_problem": _build_data_check_formula("Loss", "C", "Losses!I6:I7"),
        "Loss_fit": _build_fit_formula('MATCH("Chosen",E60:E66,0)'),
        "Lognormal_fit": _build_fit_formula('MATCH("lognormal",D60:D66,0)'),
    }
