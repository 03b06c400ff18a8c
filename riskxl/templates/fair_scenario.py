"""One scenario through the whole FAIR tree, entered at any level."""

from typing import NamedTuple

from riskxl.losses.measures import MEAN, P50, P95, P99, TVAR99, Measure
from riskxl.reports import style
from riskxl.templates import inputs, page
from riskxl.templates.builder import SheetBuilder, WorkbookBuilder
from riskxl.templates.export_row import add_export_sheet
from riskxl.templates.inputs import (
    AMOUNT_ESTIMATE,
    PROBABILITY_ESTIMATE,
    RATE_ESTIMATE,
    ValidationRule,
)

_EXPLANATION = (
    "What one scenario may cost in a year. Estimate at whichever level of the tree you can: a "
    "filled line stands in for the lines under it. Type a number, a range that you are 90% sure "
    "of (50k to 2M), or a distribution such as pert(1, 4, 12)."
)


class _Level(NamedTuple):
    """A node of the tree, with formulas for whether it is used and whether it is required."""

    name: str
    label: str
    depth: int
    rule: ValidationRule
    used_condition: str
    required_condition: str = "FALSE"


_SPLIT, _DETAILED = 'Loss_events=""', 'Magnitude=""'
_BY_CONTACT = f'AND({_SPLIT},Threat_events="")'
_BY_STRENGTH = f'AND({_SPLIT},Vulnerability="")'
_HAS_SECONDARY = "COUNTA(Secondary,Secondary_forms)>0"
_LACKS_SECONDARY = 'AND(Secondary_chance<>"",COUNTA(Secondary_forms)=0)'
_TREE = (
    _Level("Loss_events", "Loss event frequency", 0, RATE_ESTIMATE, "TRUE"),
    _Level(
        "Threat_events", "Threat event frequency", 1, RATE_ESTIMATE, _SPLIT, 'Contacts&Action=""'
    ),
    _Level("Contacts", "Contact frequency", 2, RATE_ESTIMATE, _BY_CONTACT, 'Action<>""'),
    _Level("Action", "Probability of action", 2, PROBABILITY_ESTIMATE, _BY_CONTACT, 'Contacts<>""'),
    _Level(
        "Vulnerability",
        "Vulnerability",
        1,
        PROBABILITY_ESTIMATE,
        _SPLIT,
        'Capability&Resistance=""',
    ),
    _Level(
        "Capability", "Threat capability", 2, PROBABILITY_ESTIMATE, _BY_STRENGTH, 'Resistance<>""'
    ),
    _Level(
        "Resistance", "Resistance strength", 2, PROBABILITY_ESTIMATE, _BY_STRENGTH, 'Capability<>""'
    ),
    _Level("Magnitude", "Loss magnitude", 0, AMOUNT_ESTIMATE, "TRUE"),
    _Level("Primary", "Primary loss", 1, AMOUNT_ESTIMATE, _DETAILED, "COUNTA(Primary_forms)=0"),
    _Level(
        "Secondary_chance",
        "Secondary probability",
        1,
        PROBABILITY_ESTIMATE,
        _DETAILED,
        _HAS_SECONDARY,
    ),
    _Level("Secondary", "Secondary loss", 1, AMOUNT_ESTIMATE, _DETAILED, _LACKS_SECONDARY),
)
_HINTS = {
    "Loss_events": "How many times a year a loss occurs.",
    "Threat_events": "How many attempts are made in a year, successful or not.",
    "Contacts": "How many times a year the threat comes within reach.",
    "Action": "The probability that it then makes an attempt.",
    "Vulnerability": "The probability that an attempt succeeds.",
    "Capability": "How able this threat is among all attackers, from 0% to 100%.",
    "Resistance": "The share of all attackers that your defences stop.",
    "Magnitude": "Everything that one loss event costs.",
    "Primary": "What each event costs you directly. Or fill in its forms below.",
    "Secondary_chance": "The probability that customers, regulators or others react to an event.",
    "Secondary": "What their reaction costs. Or fill in its forms below.",
}
_EXAMPLE = {
    "Threat_events": "4 to 20",
    "Vulnerability": "4% to 20%",
    "Secondary_chance": "10% to 40%",
}
_FORMS = (
    ("Productivity", "20k to 400k", None, "Work and sales lost while things are down."),
    ("Response", "15k to 150k", None, "Investigating, notifying, legal advice."),
    ("Replacement", "5k to 60k", None, "Repairing or replacing what was damaged."),
    ("Fines and judgments", None, "20k to 500k", "Penalties and settlements."),
    ("Competitive advantage", None, None, "Secrets or position lost to rivals."),
    ("Reputation", None, "50k to 900k", "Customers who leave, and dearer capital."),
)
# The mean of each factor that is left blank and derived from the factors under it.
_DERIVED_MEANS = {
    "Loss_events": "Events_a_year",
    "Threat_events": "I11*I12",
    "Vulnerability": "Vulnerability_used",
    "Magnitude": 'I17+IF(Secondary_chance="",0,I18*I19)',
    "Primary": 'DIST_STAT(Primary_used,"mean")',
    "Secondary": 'IF(Secondary_chance="","",DIST_STAT(Secondary_used,"mean"))',
}
_BAR_COUNT = 20
_MEASURES = {
    MEAN.key: MEAN.label,
    "p25": "Good year (p25)",
    **{
        measure.key: page.get_caption(measure)
        for measure in (P50, Measure.from_percentile(90), P95, P99, TVAR99)
    },
}
_UNUSED = {"font_color": style.GREY, "font_strikeout": True}


def _build_estimate_formula(name: str, arguments: str = '"chance"') -> str:
    """Build a formula for the estimate `name`, passing numbers through: Calc's 0 may be blank."""
    return f"IF(ISNUMBER({name}),{name},DIST_READ({name},{arguments}))"


def _add_tree(sheet: SheetBuilder) -> None:
    page.add_heading(sheet, "BP", 7, "The FAIR tree")
    header = {"BE": "Factor", "FH": "Your estimate", "I": "Mean", "JP": None}
    page.add_table_row(sheet, 8, header, "subheader")
    sheet.set_style("F8", "subheader centre")
    for row, level in enumerate(_TREE, 9):
        name, cell = level.name, page.get_span_address("FH", row)
        is_probability = level.rule is PROBABILITY_ESTIMATE
        indent = ("bold", "indent2", "indent3")[level.depth]
        sheet.set_value(page.get_span_address("BE", row), level.label, f"row {indent}")
        page.add_input_cell(sheet, cell, level.label, level.rule, _EXAMPLE.get(name), name)
        sheet.highlight(cell, f"NOT({level.used_condition})", **_UNUSED)
        missing = '"Missing. Estimate this, or a level above or below it."'
        problem = (
            f'IF(AND({name}="",{level.required_condition}),{missing}'
            f",{level.rule.build_error_formula(name, False)})"
        )
        page.add_validation_message(
            sheet,
            page.get_span_address("JP", row),
            cell,
            f'IF({level.used_condition},{problem},"")',
            _HINTS[name],
        )
        mean = _build_estimate_formula(
            name, '"chance","mean"' if is_probability else '"amount","mean"'
        )
        derived = page.guard_formula(_DERIVED_MEANS[name]) if name in _DERIVED_MEANS else '""'
        sheet.set_formula(
            f"I{row}",
            f'IF({level.used_condition},IF({name}="",{derived},{mean}),'
            f'IF({name}="","","not used"))',
            f"row right shrink {'precise_percent' if is_probability else 'significant'}",
        )
    sheet.highlight("I9:I19", '$F9=""', italic=True)
    sheet.set_value("B20:P20", "A mean in italics is derived from the lines under it.", "muted")


def _add_loss_forms(sheet: SheetBuilder) -> None:
    header = {"BC": "Form of loss", "DF": "Primary", "GI": "Secondary", "JP": None}
    page.add_table_row(sheet, 21, header, "subheader")
    for row, (form, *examples, hint) in enumerate(_FORMS, 22):
        sheet.set_value(page.get_span_address("BC", row), form, "row shrink")
        problems = []
        for columns, side, example in zip(
            ("DF", "GI"), ("Primary", "Secondary"), examples, strict=True
        ):
            cell, used_condition = (
                page.get_span_address(columns, row),
                f'AND({_DETAILED},{side}="")',
            )
            page.add_input_cell(sheet, cell, form, AMOUNT_ESTIMATE, example)
            sheet.highlight(cell, f"NOT({used_condition})", **_UNUSED)
            error_formula = AMOUNT_ESTIMATE.build_error_formula(f"{columns[0]}{row}", False)
            problems.append(f'IF({used_condition},{error_formula},"")')
        problem = inputs.build_first_error_formula(problems)
        page.add_validation_message(
            sheet, page.get_span_address("JP", row), page.get_span_address("DI", row), problem, hint
        )
    for side, column in (("Primary", "D"), ("Secondary", "G")):
        sheet.define_name(f"{side}_forms", f"{column}22:{column}27")
        sheet.set_style(f"{column}21", "subheader centre")


def _add_workings_sheet(book: WorkbookBuilder) -> SheetBuilder:
    sheet = page.add_workings(book, [26, 70, 3, 12, 12, 12, 3, 12, 12, 3, 12, 12])
    strength = (
        f"FAIR_VULN({_build_estimate_formula('Capability')}"
        f",{_build_estimate_formula('Resistance')})"
    )
    secondary = 'IF(Secondary<>"",Secondary,DIST_SUM(Secondary_forms))'
    no_secondary = 'OR(Magnitude<>"",Secondary_chance="")'
    page.add_steps(
        sheet,
        Problem=page.build_first_message_formula("Scenario!J9:J27"),
        Attempts=page.guard_formula(
            'IF(Loss_events<>"",Loss_events,IF(Threat_events<>"",Threat_events,Contacts))'
        ),
        Vulnerability_used='IF(Loss_events<>"",1,'
        f'IF(Vulnerability<>"",{_build_estimate_formula("Vulnerability")},{strength}))',
        # Action thins the contacts as vulnerability does, which is right for a count or a rate.
        Success=f"IF({_BY_CONTACT},DIST_PRODUCT({_build_estimate_formula('Action')},Vulnerability_used),"
        "Vulnerability_used)",
        Primary_used=page.guard_formula(
            'IF(Magnitude<>"",Magnitude,IF(Primary<>"",Primary,DIST_SUM(Primary_forms)))'
        ),
        Secondary_probability_used=f"IF({no_secondary},0,Secondary_chance)",
        Secondary_used=f"IF({no_secondary},0,{secondary})",
        Annual_loss="FAIR_LOSS(Attempts,Primary_used,Success,Secondary_probability_used,Secondary_used)",
        Events_a_year="FAIR_ALE(Attempts,1,Success)",
        **page.build_axis_end_steps("Annual_loss"),
        Loss_probability="DIST_EXCEED(Annual_loss,0)",
        # For a rare loss, p99 of all years omits most of the years with a loss.
        Histogram_range="IF(OR(Loss_probability=0,Loss_probability>0.2),Chart_reach,"
        'IFERROR(4*DIST_STAT(Annual_loss,"mean")/Loss_probability,Chart_reach))',
        Bin_unit=f"10^INT(LOG10(Histogram_range/{_BAR_COUNT}))",
        Bin_width=f"(INT(Histogram_range/{_BAR_COUNT}/Bin_unit)+1)*Bin_unit",
    )
    return sheet


def _add_percentiles(sheet: SheetBuilder) -> None:
    page.add_heading(sheet, "BP", 43, "Why frequency times one magnitude is not the annual loss")
    header = {"BE": "Figure", "FG": "True sum of events", "HI": "Frequency × one loss"}
    page.add_table_row(sheet, 44, header | {"JK": "The shortcut's error"}, "subheader")
    for row, (statistic, label) in enumerate(_MEASURES.items(), 45):
        cells = {
            "BE": label,
            "FG": (f'DIST_STAT(Annual_loss,"{statistic}")', "amount bold"),
            "HI": (f'FAIR_SHORTCUT(Annual_loss,"{statistic}")', "amount"),
            "JK": (f'IF(F{row}>0,ROUND(H{row}/F{row}-1,3),"")', "change"),
        }
        page.add_table_row(sheet, row, cells)
    explanation = (
        "A year's loss is the sum of its events, each with a loss of its own. Multiplying the "
        "number of events by one loss makes them all equally cheap or equally dear. The mean "
        "survives that, but good and bad years do not. The shortcut is here only to show the "
        "difference: report the true sum."
    )
    sheet.set_value("M45:P51", explanation, "note")


def _add_histogram(sheet: SheetBuilder, workings: SheetBuilder) -> None:
    """Chart the annual loss conditional on a loss. The last bar is the overflow bin."""
    table = f'DIST_TABLE(Annual_loss,"exceedance",{_BAR_COUNT + 1},0,{_BAR_COUNT}*Bin_width)'
    names = ["Bin edge", "Exceedance"]
    page.add_chart_points(workings, "HI", _BAR_COUNT + 1, names, table, "amount precise_percent")
    workings.write_table("K3", [["Loss up to", "Share"]], "header right")
    last_row = 4 + _BAR_COUNT
    for row in range(4, last_row + 1):
        is_overflow = row == last_row
        probability = f"I{row}" if is_overflow else f"MAX(0,I{row}-I{row + 1})"
        workings.set_formula(
            f"K{row}", '"More"' if is_overflow else f"H{row + 1}", "row amount right"
        )
        workings.set_formula(f"L{row}", f"IF(I4>0,{probability}/I4,0)", "row precise_percent")
    label, options = "Share of years with a loss", style.build_bar_options(style.NAVY, 15)
    sheet.add_chart(
        "B29:H42",
        "column",
        "Annual loss, in the years with a loss",
        [workings.build_series(label, f"K4:K{last_row}", f"L4:L{last_row}", options)],
        style.build_axis_options(
            "Loss in a year, up to", style.build_axis_format(), interval_unit=2
        ),
        style.build_axis_options(label, "0%", grid=True),
    )


def _build_export_formulas() -> dict[str, str]:
    """Build the register's cells by header. Forms of loss stay separate where they are used."""
    formulas = {
        "Frequency": "Attempts",
        "Vulnerability": 'IF(AND(Loss_events="",Threat_events<>"",Vulnerability<>""),'
        "Vulnerability,Success)",
        "Loss": 'IF(Magnitude&Primary="","",Primary_used)',
        "Secondary chance": 'IF(OR(Magnitude<>"",Secondary_chance=""),"",Secondary_chance)',
        "Secondary loss": 'IF(OR(Magnitude<>"",Secondary=""),"",Secondary)',
    }
    for row, (form, *_) in enumerate(_FORMS, 22):
        for header, side, cell in (
            (f"{form} loss", "Primary", f"Scenario!D{row}"),
            (f"Secondary {form.lower()} loss", "Secondary", f"Scenario!G{row}"),
        ):
            formulas[header] = f'IF(OR(Magnitude&{side}<>"",{cell}=""),"",{cell})'
    return formulas


def _add_exceedance_chart(sheet: SheetBuilder, workings: SheetBuilder) -> None:
    table = 'DIST_TABLE(Annual_loss,"{}",{},0,Chart_end)'
    names = ["Loss", "True sum"]
    curve = page.add_chart_points(
        workings, "DE", 51, names, table.format("exceedance", 51), "amount precise_percent"
    )
    shortcut = f"FAIR_SHORTCUT(Annual_loss,{curve[0]})"
    _, shortcut_range = page.add_chart_points(
        workings, "F", 51, ["Shortcut"], shortcut, "precise_percent"
    )
    series = [
        workings.build_series("True sum of events", *curve, style.build_line_options(style.NAVY)),
        workings.build_series(
            "Frequency × one loss",
            curve[0],
            shortcut_range,
            style.build_line_options(style.AMBER, True),
        ),
    ]
    page.add_exceedance_chart(sheet, "I29:P42", series)


def build() -> bytes:
    book = WorkbookBuilder("FAIR scenario")
    sheet = page.add_front_page(book, "Scenario", "FAIR scenario", _EXPLANATION)
    sentence = (
        '"Expect "&FIXED(Events_a_year,IF(Events_a_year<1,3,1))&" loss events a year. '
        'The probability of a year with any loss is "&FIXED(100*Loss_probability,1)&"%."'
    )
    page.add_verdict(sheet, sentence)
    page.add_annual_loss_tiles(sheet, 5, ["F45", "F47", "F49", "F50", "F51"])
    _add_tree(sheet)
    _add_loss_forms(sheet)
    add_export_sheet(book, "S1", "Ransomware on a file server", _build_export_formulas())
    workings = _add_workings_sheet(book)
    _add_histogram(sheet, workings)
    _add_exceedance_chart(sheet, workings)
    _add_percentiles(sheet)
    sheet.set_print_area("A1:P51", landscape=False)
    return book.to_bytes()
