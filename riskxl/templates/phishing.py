"""From phishing campaigns to the click rate, the breach rate, and the annual loss."""

from datetime import date

from riskxl.losses.measures import MEAN, P95
from riskxl.reports import style
from riskxl.templates import inputs, page
from riskxl.templates.builder import SheetBuilder, WorkbookBuilder
from riskxl.templates.export_row import add_export_sheet

_EXPLANATION = (
    "How likely staff are to click, and a click to become a breach. Each starts from a prior "
    "belief, which your campaigns then update; together they give breaches a year and what those "
    "may cost. Add a row for each campaign. Clicks in an exercise say nothing about breaches."
)
_YES_NO = inputs.build_choice_rule("Yes", "No")
_INPUT_FIELDS = (
    page.InputField(
        "Trained",
        "Staff had phishing training in the last six months",
        _YES_NO,
        "Yes",
        "Sets the prior for clicks: beta(2, 5) with training, or else every rate equally likely.",
    ),
    page.InputField(
        "Benchmark",
        "Benchmark: share of clicks that lead to a breach",
        inputs.PROBABILITY,
        0.05,
        "From a report on your industry. It is the prior for breaches.",
    ),
    page.InputField(
        "Benchmark_weight",
        "How many of your own clicks it is worth",
        inputs.COUNT,
        100,
        "The higher, the more evidence it takes to move away from the benchmark.",
    ),
    page.InputField(
        "Emails_a_year",
        "Real phishing emails that reach staff in a year",
        inputs.RATE_ESTIMATE,
        "150 to 600",
        "After your filters. A number, or a range that you are 90% sure of.",
    ),
    page.InputField(
        "Breach_loss",
        "Loss from one breach",
        inputs.AMOUNT_ESTIMATE,
        "40k to 900k",
        "Everything that it costs. A number, a range or a distribution.",
    ),
)
_CAMPAIGNS = (
    ("Parcel notice", date(2026, 2, 10), 400, 24, None, "Yes"),
    ("Password expiry", date(2026, 5, 12), 400, 21, None, "Yes"),
    ("Shared document", date(2026, 8, 11), 400, 17, None, "Yes"),
    ("Payslip update", date(2026, 11, 10), 400, 13, None, "Yes"),
    *[(None,) * 6] * 8,
)
_FIRST_ROW, _LAST_ROW = 16, 15 + len(_CAMPAIGNS)
_POINT_COUNT = 81
_BENCHMARK_ONLY = "No click was in a real attack, so the breach rate is the benchmark."
_ANSWER_PROMPT = "For breaches and losses, say under Exercise? whether each campaign was one."


def _guard_unanswered(formula: str) -> str:
    """Wrap `formula` so that it returns "" while a campaign's Exercise cell is blank."""
    return f'IF(Unanswered>0,"",{formula})'


def _build_campaign_check(row: int) -> str:
    """A formula for the first problem of the campaign in `row`, or ""."""
    day, emails, clicks, breaches, exercise = (f"{column}{row}" for column in "DEFGH")
    problem = inputs.build_first_error_formula(
        [
            inputs.COUNT.build_error_formula(emails),
            inputs.COUNT.build_error_formula(clicks),
            _YES_NO.build_error_formula(exercise, required=False),
            f'IF(AND({exercise}<>"No",{breaches}=""),"",{inputs.COUNT.build_error_formula(breaches)})',
            f'IF({clicks}>{emails},"There are more clicks than emails. Count each email once.","")',
            f'IF({breaches}>{clicks},"There are more breaches than clicks.","")',
            f'IF(AND({exercise}="Yes",{breaches}>0),"An exercise cannot cause a breach.","")',
            f'IF(OR(ISNUMBER({day}),COUNTA(Dates)=0),"","Give every campaign a date, or none.")',
        ]
    )
    return f'IF(COUNTA({day}:{breaches})=0,"",{problem})'


def _add_campaigns(sheet: SheetBuilder) -> None:
    page.add_heading(sheet, "BP", 14, "Campaigns: oldest first, or each with its date")
    columns = {
        "D": ("Date", "Dates", inputs.DATE, "Older campaigns are discounted if the rate drifts."),
        "E": ("Emails", "Emails", inputs.COUNT, ""),
        "F": ("Clicks", "Clicks", inputs.COUNT, ""),
        "G": ("Breaches", "Breaches", inputs.COUNT, ""),
        "H": ("Exercise?", "Exercises", _YES_NO, "Yes for a simulation, No for a real attack."),
    }
    header = {column: title for column, (title, *_) in columns.items()}
    page.add_table_row(
        sheet, 15, {"BC": "Campaign", **header, "IO": None, "P": "Click rate"}, "subheader"
    )
    sheet.set_style("D15:H15", "subheader centre")
    for row, (name, *values) in enumerate(_CAMPAIGNS, _FIRST_ROW):
        page.add_input_cell(
            sheet,
            page.get_span_address("BC", row),
            "Campaign",
            inputs.build_text_rule("Any name."),
            name,
        )
        sheet.write_table(f"D{row}", [values])
        page.add_validation_message(
            sheet,
            page.get_span_address("IO", row),
            page.get_span_address("DH", row),
            _build_campaign_check(row),
        )
        sheet.set_formula(f"P{row}", f'IF(AND(I{row}="",E{row}>0),F{row}/E{row},"")', "row percent")
    for column, (title, name, rule, hint) in columns.items():
        address = f"{column}{_FIRST_ROW}:{column}{_LAST_ROW}"
        rule.apply(sheet, address, title, hint)
        sheet.define_name(name, address)
    sheet.set_formula(
        page.get_span_address("BP", _LAST_ROW + 1),
        'IF(Problem="",Click_method&Breach_method,"")',
        "muted",
    )


def _build_posterior(subject: str, events: str, trials: str) -> str:
    """A formula for the posterior from the prior named after `subject` and two ranges."""
    prior = f'DIST_STAT({subject}_prior,"a"),DIST_STAT({subject}_prior,"b")'
    return f"BETA_DRIFT({events},{trials},{prior},Dates)"


def _describe_method(subject: str, trials: str, unit: str) -> str:
    """A formula for a sentence on whether the posterior pooled or discounted `trials`."""
    size = 'DIST_STAT({0},"a")+DIST_STAT({0},"b")'.format
    effective = f"({size(f'{subject}_posterior')}-({size(f'{subject}_prior')}))"
    return (
        f'IF({effective}<0.9999*SUM({trials}),"The {subject.lower()} rate drifts, so older '
        f'campaigns are discounted: all count as "&FIXED({effective},0)&" {unit}. ",'
        f'"The {subject.lower()} rate is steady, so campaigns are pooled. ")'
    )


def _add_real_attacks(sheet: SheetBuilder) -> None:
    """Each campaign's clicks and breaches on the workings, with 0 for an exercise."""
    sheet.write_table("O3", [["Real clicks", "Real breaches", "Not answered"]], "header right")
    formulas = {
        "Real_clicks": 'IF({0}H{1}="No",{0}F{1},0)',
        "Real_breaches": 'IF({0}H{1}="No",{0}G{1},0)',
        "Missing_answers": 'IF({0}H{1}="",1,0)',
    }
    for column, (name, formula) in zip("OPQ", formulas.items(), strict=True):
        for row, source_row in enumerate(range(_FIRST_ROW, _LAST_ROW + 1), 4):
            value = formula.format("Phishing!", source_row)
            sheet.set_formula(f"{column}{row}", f'IF(Phishing!E{source_row}="","",{value})', "row")
        sheet.define_name(name, f"{column}4:{column}{3 + len(_CAMPAIGNS)}")


def _add_workings_sheet(book: WorkbookBuilder) -> SheetBuilder:
    sheet = page.add_workings(
        book, [24, 70, 3, *[11, 11, 11, 3] * 2, 11, 11, 3, 11, 11, 11, 3, 11, 11, 11]
    )
    _add_real_attacks(sheet)
    breach_method = _describe_method("Breach", "Real_clicks", "clicks")
    breach_steps = {
        "Breach_posterior": _build_posterior("Breach", "Real_breaches", "Real_clicks"),
        "Breach_method": f'IF(SUM(Real_clicks)=0,"{_BENCHMARK_ONLY}",{breach_method})',
        "Breach_per_email": "DIST_PRODUCT(Click_posterior,Breach_posterior)",
        "Breaches_a_year": "FAIR_ALE(Emails_a_year,1,Breach_per_email)",
        "Annual_loss": "FAIR_LOSS(Emails_a_year,Breach_loss,Breach_per_email)",
        **page.build_axis_end_steps("Annual_loss"),
    }
    page.add_steps(
        sheet,
        Problem=page.build_first_message_formula(f"Phishing!I8:I{_LAST_ROW}"),
        Unanswered="SUM(Missing_answers)",
        Click_prior=page.guard_formula('IF(Trained="Yes","beta(2, 5)","beta(1, 1)")'),
        Click_posterior=_build_posterior("Click", "Clicks", "Emails"),
        Click_method=_describe_method("Click", "Emails", "emails"),
        Breach_prior=page.guard_formula("BETA_FROM_RATE(Benchmark,Benchmark_weight)"),
        **{name: _guard_unanswered(formula) for name, formula in breach_steps.items()},
    )
    return sheet


def _add_posterior_table(sheet: SheetBuilder) -> None:
    page.add_heading(sheet, "BH", 43, "Before and after the campaigns")
    stats = {"E": "mode", "F": "mean", "G": "p5", "H": "p95"}
    page.add_table_row(
        sheet,
        44,
        {"BD": "Probability", "E": "Mode", "F": "Mean", "G": "p5", "H": "p95"},
        "subheader",
    )
    labels = {
        "Click_prior": "A click, before",
        "Click_posterior": "A click, after",
        "Breach_prior": "A breach from a click, before",
        "Breach_posterior": "A breach from a click, after",
    }
    for row, (name, label) in enumerate(labels.items(), 45):
        cells = {
            column: (f'DIST_STAT({name},"{stat}")', "precise_percent")
            for column, stat in stats.items()
        }
        flat = f'DIST_STAT({name},"a")+DIST_STAT({name},"b")=2'
        cells["E"] = (f'IF({flat},"none",{cells["E"][0]})', "precise_percent")
        if name == "Breach_posterior":
            cells = {
                key: (_guard_unanswered(text), style_names)
                for key, (text, style_names) in cells.items()
            }
        page.add_table_row(
            sheet, row, {"BD": label, **cells}, "row bold" if "after" in label else "row"
        )
    wilson = 'IF(SUM(Emails)=0,"",INDEX(WILSON_CI(SUM(Clicks),SUM(Emails),0.9),1,{}))'
    bounds = {
        "G": (wilson.format(1), "precise_percent"),
        "H": (wilson.format(2), "precise_percent"),
    }
    page.add_table_row(
        sheet, 49, {"BF": "A click, all pooled, no prior (Wilson's 90% interval)", **bounds}
    )
    notes = (
        "The mode is the single most likely value. The mean is the one to plan with, and the "
        "annual loss uses the whole curve. You can be 90% sure of a value between p5 and p95."
    )
    sheet.set_value("B51:H55", notes, "note")


def _add_posterior_chart(
    sheet: SheetBuilder, address: str, subject: str, columns: str, row: int
) -> None:
    """Chart the prior and posterior densities in `columns`. `row` holds the mode and mean."""
    workings, posterior = sheet.book.sheets["Workings"], f"{subject}_posterior"
    mode, mean = f"Phishing!E{row}", f"Phishing!F{row}"
    half_width = f'6*DIST_STAT({posterior},"sd")'
    bounds = f"MAX(0,{mean}-{half_width}),MIN(1,{mean}+{half_width})"
    table = f'DIST_TABLE({{}},"density",{_POINT_COUNT},{bounds})'
    guard = _guard_unanswered if subject == "Breach" else str
    names = [f"{subject} rate", "After"]
    x, y = page.add_chart_points(
        workings,
        columns[:2],
        _POINT_COUNT,
        names,
        guard(table.format(posterior)),
        "precise_percent decimal",
    )
    prior_density = f"INDEX({table.format(f'{subject}_prior')},0,2)"
    _, prior = page.add_chart_points(
        workings, columns[2], _POINT_COUNT, ["Before"], guard(prior_density), "decimal"
    )
    series = [
        workings.build_series("Prior", x, prior, style.build_line_options(style.GREY)),
        workings.build_series("Posterior", x, y, style.build_line_options(style.NAVY)),
    ]
    left, middle, right = list(columns)
    markers = (
        ("Mode", f"IF(ISNUMBER({mode}),{mode},NA())", style.AMBER),
        ("Mean", mean, style.TEAL),
    )
    for top, (label, value, colour) in zip(
        (_POINT_COUNT + 5, _POINT_COUNT + 7), markers, strict=True
    ):
        xs, ys = f"{left}{top}:{left}{top + 1}", f"{middle}{top}:{middle}{top + 1}"
        workings.fill_down(xs, guard(value), "row precise_percent")
        workings.fill_down(ys, guard(f"{{n}}*MAX({y})"), "row decimal")
        name = f'IFERROR("{label} "&FIXED(100*{left}{top},2)&"%","No {label.lower()}")'
        workings.set_formula(f"{right}{top}", guard(name), "row right shrink")
        named = f"={workings.get_reference(f'{right}{top}')}"
        series.append(
            workings.build_series(named, xs, ys, style.build_line_options(colour, dashed=True))
        )
    title = {"Click": "an email is clicked", "Breach": "a click leads to a breach"}[subject]
    x_axis = style.build_axis_options(f"{subject} rate", "0.0%")
    y_axis = style.build_axis_options("Density", "0", grid=True, min=0)
    sheet.add_chart(address, "scatter", f"Probability that {title}", series, x_axis, y_axis)


def _add_trend_chart(sheet: SheetBuilder, workings: SheetBuilder) -> None:
    """Chart each campaign's click rate by date, or by its index if there are no dates."""
    last_row = 3 + len(_CAMPAIGNS)
    indices, x, y = (f"{column}4:{column}{last_row}" for column in "STU")
    workings.write_table("S3", [["Campaign", "Date", "Click rate"]], "header right")
    workings.fill_down(indices, 'IF(INDEX(Emails,{n}+1)>0,{n}+1,"")', "row integer")
    # A blank row repeats the first campaign, since one text cell makes Excel ignore all x values.
    index = f'IF(S{{row}}="",MIN({indices}),S{{row}})'
    for address, formula, style_names in (
        (x, f"IF(COUNT(Dates)=0,{index},INDEX(Dates,{index}))", "row integer"),
        (y, f"INDEX(Clicks,{index})/INDEX(Emails,{index})", "row precise_percent"),
    ):
        guarded = page.guard_formula(f"IF(COUNT({indices})>0,{formula},NA())")
        workings.fill_down(address, guarded, style_names)
    workings.set_formula("T17", f"MIN({x})", "row integer")
    workings.set_formula("T18", f"MAX({x})", "row integer")
    workings.fill_down("U17:U18", "Phishing!F46", "row precise_percent")
    line_options = style.build_line_options(style.TEAL, dashed=True)
    series = [
        workings.build_series("Campaigns", x, y, style.build_marker_options(style.NAVY, size=9)),
        workings.build_series("Current estimate (mean)", "T17:T18", "U17:U18", line_options),
    ]
    sheet.add_chart(
        "B56:P69",
        "scatter",
        "Click rate over time",
        series,
        style.build_axis_options("Campaign date, or number", "[<1000]General;yyyy-mm-dd"),
        style.build_axis_options("Click rate", "0.0%", grid=True, min=0),
    )


def build() -> bytes:
    book = WorkbookBuilder("Phishing")
    sheet = page.add_front_page(book, "Phishing", "Phishing: from clicks to losses", _EXPLANATION)
    sentence = (
        '"The click rate is now between "&FIXED(100*G46,1)&"% and "&FIXED(100*H46,1)&"% (90% '
        f'sure). "&IF(Unanswered>0,"{_ANSWER_PROMPT}","The probability of a loss from a breach '
        'within a year is "&FIXED(100*DIST_EXCEED(Annual_loss,0),0)&"%.")'
    )
    page.add_verdict(sheet, sentence)
    tiles = [
        ("Emails that are clicked (mean)", "F46", "precise_percent"),
        ("Clicks that lead to a breach (mean)", "F48", "precise_percent"),
        ("Breaches a year", "Breaches_a_year", "amount"),
        (page.get_caption(MEAN), _guard_unanswered('DIST_STAT(Annual_loss,"mean")'), "headline"),
        (page.get_caption(P95), _guard_unanswered('DIST_STAT(Annual_loss,"p95")'), "headline"),
    ]
    page.add_tiles(sheet, 5, tiles)
    page.add_heading(sheet, "BP", 7, "Assumptions")
    page.add_input_rows(sheet, 8, *_INPUT_FIELDS)
    _add_campaigns(sheet)
    factors = {
        "Frequency": "Emails_a_year",
        "Vulnerability": "Breach_per_email",
        "Loss": "Breach_loss",
    }
    # The register would read a blank vulnerability as 100%, so an incomplete row is withheld.
    problem = f'IF(Problem<>"",Problem,IF(Unanswered>0,"{_ANSWER_PROMPT}",""))'
    add_export_sheet(book, "P1", "Breach through phishing", factors, problem)
    workings = _add_workings_sheet(book)
    _add_trend_chart(sheet, workings)
    _add_posterior_chart(sheet, "B29:H42", "Click", "DEF", 46)
    _add_posterior_chart(sheet, "I29:P42", "Breach", "HIJ", 48)
    _add_posterior_table(sheet)
    table = _guard_unanswered('DIST_TABLE(Annual_loss,"exceedance",51,0,Chart_end)')
    curve = page.add_chart_points(
        workings, "LM", 51, ["Loss", "Probability of more"], table, "amount precise_percent"
    )
    series = [workings.build_series("Annual loss", *curve, style.build_line_options(style.NAVY))]
    page.add_exceedance_chart(sheet, "I43:P55", series)
    sheet.set_print_area("A1:P69", landscape=False)
    return book.to_bytes()
