"""The columns of the register template's input tables, and the rows of its Settings."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

from riskxl.ingest.layout.vocabulary import LOSS_FORMS
from riskxl.register.model import EventKind, Factor
from riskxl.templates import inputs
from riskxl.templates.inputs import ValidationRule, build_choice_rule


class Column(NamedTuple):
    """An input column. Those with an `outline_level` are grouped and collapsed."""

    name: str
    width: float
    rule: ValidationRule
    outline_level: int = 0


class ResultColumn(NamedTuple):
    """A column that displays the one-based column `source_index` of REGISTER_ROWS."""

    name: str
    source_index: int
    style: str = "integer right"
    width: float = 12


class InputTable(NamedTuple):
    """An input sheet. `row_count` is the minimum number of rows below its header."""

    name: str
    row_count: int
    columns: Sequence[Column]
    results: Sequence[ResultColumn] = ()
    check_width: float = 50

    @property
    def range_name(self) -> str:
        return f"{self.name.removesuffix('s')}_table"

    @property
    def results_name(self) -> str:
        return f"{self.name.removesuffix('s')}_results"


def build_prose_rule(description: str) -> ValidationRule:
    return ValidationRule(description, "left wrap", {"validate": "any"})


def _build_verbatim_rule(description: str) -> ValidationRule:
    """A text-formatted cell, in which the host converts nothing to a date, time or number."""
    validation = {
        "validate": "custom",
        "value": '=LEFT(@,1)<>"="',
        "error_message": "This cell is formatted as text, so a formula is not calculated. Leave "
        "out the =, or set the cell's format to General first.",
    }
    return ValidationRule(description, "text centre wrap", validation)


def build_open_list_rule(description: str, source: str | list[str], style: str) -> ValidationRule:
    """A drop-down list that accepts another entry after a confirmation.

    Without the confirmation, LibreOffice 25.2 discards such an entry and shows nothing.
    """
    validation = {
        "validate": "list",
        "source": source,
        "error_type": "information",
        "error_message": "This entry is not in the list. Choose OK to keep it.",
    }
    return ValidationRule(description, style, validation)


def get_labels_name(factor: Factor) -> str:
    """Return the defined name of the labels that Scales gives `factor`."""
    return f"{factor.replace(' ', '_')}_labels"


def _build_factor_column(factor: Factor, width: float, hint: str, outline_level: int = 0) -> Column:
    rule = _build_verbatim_rule(f"{hint}\nA range is your 5th and 95th percentile.")
    return Column(str(factor), width, rule, outline_level)


def _build_amount_rule(hint: str) -> ValidationRule:
    description = f"{hint} Type an amount, such as 80000 or 80k."
    return replace(inputs.AMOUNT_ESTIMATE, description=description, style="amount right")


def _add_hint(rule: ValidationRule, hint: str) -> ValidationRule:
    return replace(rule, description=f"{hint} {rule.description}")


_RISK_ID = ValidationRule(
    "Choose an ID from the Risks sheet.",
    "text centre wrap",
    {"validate": "list", "source": "=Risk_IDs"},
)
_FACTOR = build_choice_rule(*map(str, Factor))
_CURRENCY = _build_verbatim_rule("Blank: the Currency in Settings. Another needs an Exchange rate.")

RISKS = InputTable(
    "Risks",
    500,
    (
        Column("ID", 6, _build_verbatim_rule("A unique ID. Only experts' rows share one.")),
        Column("Risk", 29, build_prose_rule("Say what happens, and to what.")),
        _build_factor_column(Factor.FREQUENCY, 13, "Events a year: 0.5, 1/10 or 0.2 to 3."),
        _build_factor_column(Factor.PROBABILITY, 13, "Instead of Frequency: at most once a year."),
        _build_factor_column(Factor.VULNERABILITY, 15, "That an event is a loss. Blank: 100%."),
        _build_factor_column(Factor.LOSS, 19, "The cost of one loss event: 80k or 50k to 2M."),
        _build_factor_column(Factor.SECONDARY_CHANCE, 13, "That a secondary loss follows.", 1),
        _build_factor_column(Factor.SECONDARY_LOSS, 18, "Fines or lost sales, if they follow.", 1),
        Column("Status", 9, _add_hint(build_choice_rule("Open", "Closed"), "Blank: Open."), 1),
        Column("Category", 13, build_prose_rule("For subtotals and a policy's Covers."), 1),
        Column("Owner", 20, build_prose_rule("For subtotals."), 1),
        Column("Business unit", 14, build_prose_rule("A unit may have its own Tolerance."), 1),
        Column("Group", 10, build_prose_rule("Risks in a group are correlated: see Settings."), 1),
        Column("Shared event", 15, build_prose_rule("Rows with one name occur together."), 1),
        Column("Currency", 11, _CURRENCY, 1),
        Column("Expert", 16, build_prose_rule("One row for each expert, all with one ID."), 1),
        Column("Weight", 9, _build_verbatim_rule("This expert's relative weight. Blank: 1."), 1),
        *(
            Column(name, 16, _build_verbatim_rule(f"An estimate. The forms add up to {factor}."), 2)
            for factor, names in LOSS_FORMS.items()
            for name in names
        ),
        Column("Rationale", 70, build_prose_rule("The basis of the estimates."), 1),
    ),
    (ResultColumn("Expected loss", 2, width=11), ResultColumn("1-in-100 year", 3, width=11)),
    check_width=33,
)
EVIDENCE = InputTable(
    "Evidence",
    300,
    (
        Column("ID", 6, _build_verbatim_rule("A unique ID.")),
        Column("Risk ID", 8, _RISK_ID),
        Column(
            "Factor",
            16,
            build_choice_rule(
                *(str(f) for f in Factor if f.is_probability or f is Factor.FREQUENCY)
            ),
        ),
        Column("Date", 11, _add_hint(inputs.DATE, "The end of the observed period.")),
        Column("Events", 9, _add_hint(inputs.COUNT, "How many were observed.")),
        Column("Trials", 8, _add_hint(inputs.COUNT, "For a probability: out of how many.")),
        Column("Years", 8, _build_verbatim_rule("For a frequency: how long. A quarter is 0.25.")),
        Column(
            "Counts", 13, _add_hint(build_choice_rule(*map(str, EventKind)), "For a frequency.")
        ),
        Column("Source", 20, build_prose_rule("Where the figures came from.")),
    ),
    (
        ResultColumn("Mean before", 2, "significant right", 9),
        ResultColumn("Mean after", 3, "significant right", 9),
    ),
    check_width=42,
)
CONTROLS = InputTable(
    "Controls",
    300,
    (
        Column(
            "ID", 6, _build_verbatim_rule("A control has a row for each risk, all with its ID.")
        ),
        Column("Control", 21, build_prose_rule("Say what is done.")),
        Column("Risk ID", 7, _RISK_ID),
        Column("Factor", 12, replace(_FACTOR, style="centre wrap")),
        Column("Reduction", 12, _build_verbatim_rule("What it removes: 40%, or 20% to 60%.")),
        Column("Annual cost", 9, _build_amount_rule("Counted once for each control.")),
        Column("One-off cost", 9, _build_amount_rule("Spread over Planning years.")),
        Column("Status", 9, build_choice_rule("Proposed", "In place")),
        Column("Start date", 11, _add_hint(inputs.DATE, "When it took effect.")),
        Column("Currency", 11, _CURRENCY, 1),
    ),
    (
        ResultColumn("Loss avoided a year", 2, width=10),
        ResultColumn("Net benefit a year", 3, "signed_integer right", 10),
        ResultColumn("NPV", 4, "signed_integer right", 10),
        ResultColumn("Payback years", 5, "tenths right", 10),
    ),
    check_width=22,
)
INCIDENTS = InputTable(
    "Incidents",
    500,
    (
        Column("ID", 8, _build_verbatim_rule("A unique ID.")),
        Column("Date", 12, inputs.DATE),
        Column("Risk ID", 9, _RISK_ID),
        Column("Loss", 12, _build_amount_rule("Before insurance.")),
        Column("Secondary loss", 13, _build_amount_rule("Blank if there was none.")),
        Column("Description", 48, build_prose_rule("Say what happened.")),
        Column("Currency", 11, _CURRENCY),
    ),
)
INSURANCE = InputTable(
    "Insurance",
    30,
    (
        Column("Policy", 18, build_prose_rule("A unique name.")),
        Column("Status", 9, build_choice_rule("In place", "Quote", "Expired")),
        Column("Covers", 14, _build_verbatim_rule("Risk IDs or categories. Blank: all.")),
        Column("Premium", 11, _build_amount_rule("For a year.")),
        Column("Event retention", 11, _build_amount_rule("What you bear of each event.")),
        Column("Event limit", 11, _build_amount_rule("The most paid for one event.")),
        Column("Annual retention", 11, _build_amount_rule("What you bear of a year's claims.")),
        Column("Annual limit", 11, _build_amount_rule("The most paid in a year.")),
        Column("Currency", 11, _CURRENCY),
    ),
)
TOLERANCE = InputTable(
    "Tolerance",
    30,
    (
        Column("Loss", 15, _build_amount_rule("A year's total loss.")),
        Column(
            "Chance", 12, _build_verbatim_rule("The highest acceptable chance of a worse year.")
        ),
        Column("Business unit", 18, build_prose_rule("Blank: the whole portfolio.")),
        Column("Currency", 11, _CURRENCY),
    ),
    (
        ResultColumn("Chance of a worse year today", 2, "precise_percent right", 17),
        ResultColumn("Verdict", 3, "indent", 32),
    ),
)
SCALES = InputTable(
    "Scales",
    60,
    (
        Column("Factor", 18, _FACTOR),
        Column("Label", 18, _build_verbatim_rule("A word that Risks may use as an estimate.")),
        Column("Value", 28, _build_verbatim_rule("The estimate that the label stands for.")),
    ),
    check_width=70,
)
_SETTING_VALUE = _build_verbatim_rule("A number or a word, as the setting needs.")
SETTINGS = InputTable(
    "Settings",
    36,
    (
        Column("Setting", 25, build_prose_rule("Such as Exchange rate: GBP, or Correlation: IT.")),
        Column("Value", 34, _SETTING_VALUE),
    ),
    check_width=42,
)
INPUT_TABLES = (RISKS, EVIDENCE, CONTROLS, INCIDENTS, INSURANCE, TOLERANCE, SCALES, SETTINGS)

_SETTING_AMOUNT = replace(_build_amount_rule("In the Currency."), style="amount centre")
# The validation and the description of each standard row of Settings.
SETTING_ROWS = {
    "Organisation": (_SETTING_VALUE, "Shown under the title of each report."),
    "Prepared by": (_SETTING_VALUE, "Shown in each report."),
    "Commentary": (build_prose_rule("Free text."), "Shown in the report's summary."),
    "Currency": (_SETTING_VALUE, "Of every result, and of each amount that names no other."),
    "Exchange rate: EUR": (
        _SETTING_VALUE,
        "Units of Currency for one EUR. Add a row for any other.",
    ),
    "As of": (inputs.DATE, "The date that the register describes. Blank: the latest observation."),
    "Incident log start": (inputs.DATE, "Incidents is complete from this date to As of."),
    "Incident threshold": (_SETTING_AMOUNT, "Smaller losses are not logged."),
    "Estimate weight": (_SETTING_VALUE, "How many incidents a loss estimate is worth. Blank: 10."),
    "Evidence half-life": (_SETTING_VALUE, "In years. Blank: chosen from the evidence."),
    "Materiality threshold": (_SETTING_AMOUNT, "A single event above this is material."),
    "Planning years": (_SETTING_VALUE, "Over which a one-off cost is spread. Blank: 3."),
    "Discount rate": (_SETTING_VALUE, "For one-off costs and NPV, such as 8%. Blank: 0."),
    "Correlation": (_SETTING_VALUE, "Rank correlation of the risks within each Group."),
    "Decimal mark": (build_choice_rule("point", "comma"), "Of estimates. Blank: inferred."),
    "Date order": (build_choice_rule("dmy", "mdy"), "Of dates pasted as text. Blank: inferred."),
    "Seed": (inputs.COUNT, "The same seed gives the same simulated figures."),
    "Event retention": (_SETTING_AMOUNT, "These four state one policy that covers every risk."),
    "Event limit": (_SETTING_AMOUNT, "For premiums, quotes or several policies, use Insurance."),
    "Annual retention": (_SETTING_AMOUNT, ""),
    "Annual limit": (_SETTING_AMOUNT, ""),
}
