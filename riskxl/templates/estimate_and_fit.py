"""Distributions for a model: from an expert's two quantiles, or fitted to counts and losses."""

from riskxl.reports import style
from riskxl.templates import inputs, page
from riskxl.templates.builder import SheetBuilder, WorkbookBuilder
from riskxl.templates.fit_sheets import add_fit_sheets

_EXPLANATION = (
    "Turn what you know into a distribution for the register or FAIR_ALE. With no data, ask an "
    "expert for two amounts here and check that they accept what follows from them. With data, "
    "paste it on the Data sheet, and read the Counts and Losses sheets."
)
_ORDER_CHECK = 'IF(Bad_{0}<=Typical_{0},"The bad case must be the larger. Swap the two.","")'
_INPUT_FIELDS = (
    page.InputField(
        "Typical_loss",
        "A typical loss",
        inputs.AMOUNT,
        50_000,
        "What would one such event usually cost?",
    ),
    page.InputField(
        "Typical_level",
        "Share of losses that are no larger",
        inputs.OPEN_PROBABILITY,
        0.5,
        "50% makes it the median.",
    ),
    page.InputField(
        "Bad_loss",
        "A bad case",
        inputs.AMOUNT,
        2_000_000,
        "Is it 3 times the typical loss, or 30 times?",
        _ORDER_CHECK.format("loss"),
    ),
    page.InputField(
        "Bad_level",
        "Share of losses that are no larger",
        inputs.OPEN_PROBABILITY,
        0.95,
        "95% means that one loss in 20 is worse.",
        _ORDER_CHECK.format("level"),
    ),
)
_STATISTICS = ("p5", "p25", "p50", "p75", "p90", "p95", "p99", "p99.9", "mean", "tvar99")


def _add_inputs(sheet: SheetBuilder) -> None:
    page.add_heading(sheet, "BP", 7, "Ask the expert")
    page.add_input_rows(sheet, 8, *_INPUT_FIELDS)
    sheet.set_value("B12:F12", "The distribution, to copy as a value", "row")
    sheet.set_formula("G12:P12", "Estimated_loss", "row left bold")


def _add_statistics(sheet: SheetBuilder) -> None:
    page.add_heading(sheet, "BP", 13, "What follows for one loss")
    page.add_table_row(sheet, 14, {"B": "Figure", "CD": "Loss"}, "subheader")
    for row, statistic in enumerate(_STATISTICS, 15):
        page.add_table_row(
            sheet, row, {"B": statistic, "CD": (f"DIST_STAT(Estimated_loss,B{row})", "amount")}
        )
    legend = "p95: 95 losses in 100 are smaller.\ntvar99: the average of the worst 1%."
    sheet.set_value("B26:D27", legend, "note")


def _add_charts(sheet: SheetBuilder, workings: SheetBuilder) -> None:
    table = 'DIST_TABLE(Estimated_loss,"{}",25,,,"log")'
    for address, columns, kind, title, measure in (
        ("E14:J27", "DE", "histogram", "How losses are spread", "Share of losses"),
        ("K14:P27", "GH", "exceedance", "Probability that a loss is larger", "Probability"),
    ):
        names = ["Loss", measure]
        points = page.add_chart_points(
            workings, columns, 25, names, table.format(kind), "amount precise_percent"
        )
        is_histogram = kind == "histogram"
        series_options = (
            style.build_bar_options(style.NAVY, 15)
            if is_histogram
            else style.build_line_options(style.NAVY)
        )
        sheet.add_chart(
            address,
            "column" if is_histogram else "line",
            title,
            [workings.build_series(measure, *points, series_options)],
            page.build_log_category_axis("Loss, up to" if is_histogram else "Loss"),
            style.build_axis_options(
                measure, "0%", grid=True, min=0, max=None if is_histogram else 1
            ),
        )


def build() -> bytes:
    book = WorkbookBuilder("Estimate and fit")
    sheet = page.add_front_page(book, "Estimate", "Estimate and fit", _EXPLANATION)
    sentence = (
        f'"Ask whether this is believable: one loss in 100 exceeds '
        f'"&{page.build_rounding_formula("C21")}&", and '
        'the average loss is "&FIXED(C23/C17,1)&" times the median."&IF(N5>2,'
        '" So wide a range lets rare, huge losses drive the average.","")'
    )
    page.add_verdict(sheet, sentence)
    tiles = [
        ("Median loss", "C17", "headline"),
        ("Average loss", "C23", "headline"),
        ("1-in-100 loss (p99)", "C21", "headline"),
        ("p95 as a multiple of the median", "C20/C17", "count"),
        ("Spread (sigma)", 'DIST_STAT(Estimated_loss,"sigma")', "amount"),
    ]
    page.add_tiles(sheet, 5, tiles)
    _add_inputs(sheet)
    _add_statistics(sheet)
    workings, steps = add_fit_sheets(book)
    page.add_steps(
        workings,
        Problem=page.build_first_message_formula("Estimate!I8:I11"),
        Estimated_loss=page.guard_formula(
            "LOGN_FROM_Q(Typical_loss,Typical_level,Bad_loss,Bad_level)"
        ),
        **steps,
    )
    _add_charts(sheet, workings)
    sheet.set_print_area("A1:P27")
    return book.to_bytes()
