"""Worksheet functions that break a register's loss down, and show what its evidence changed."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Annotated
from weakref import WeakKeyDictionary

from riskxl.errors import AccuracyError
from riskxl.functions.catalogue import Example, worksheet_function
from riskxl.functions.cells import Cell, Rows
from riskxl.functions.kinds import make_choice_kind
from riskxl.functions.messages import format_diagnostic, format_sheet_error
from riskxl.functions.register_arguments import (
    CATEGORY,
    Controls,
    Evidence,
    Incidents,
    Insurance,
    RawCell,
    Risks,
    Scales,
    Settings,
    Statistics,
    Text,
    Tolerance,
    Years,
    build_example_arguments,
    build_table,
    get_measure_label,
)
from riskxl.functions.register_decisions import read_amount
from riskxl.functions.register_evaluation import (
    Evaluation,
    evaluate_ranges,
)
from riskxl.losses.measures import MEAN, P95, P99, Measure
from riskxl.notation.formatting import format_compact
lazy from riskxl.register.drivers import compute_contributions
lazy from riskxl.register.evidence import EvidenceUpdate, check_evidence_conflicts
lazy from riskxl.register.incidents import summarize_unmatched_incidents

# An edit keeps the other risks' updates, so their quantiles are not computed again.
_update_rows: WeakKeyDictionary[EvidenceUpdate, list[Cell]] = WeakKeyDictionary()

_FORM_RISK = [["ID", "Frequency", "Response loss", "Reputation loss"], ["A", 2, 1000, 3000]]
_PROBABILITY_RISK = [["ID", "Probability", "Loss"], ["A", "beta(1, 9)", 1000]]
_TRIALS = [["ID", "Risk ID", "Factor", "Events", "Trials"], ["E1", "A", "Probability", 3, 10]]


@worksheet_function(
    "REGISTER_SUBTOTALS", CATEGORY, Example(build_example_arguments("Owner"), 5000, (2, 3))
)
def register_subtotals(
    risks: Risks,
    evidence: Evidence = None,
    controls: Controls = None,
    scales: Scales = None,
    settings: Settings = None,
    incidents: Incidents = None,
    insurance: Insurance = None,
    tolerance: Tolerance = None,
    column: Annotated[
        str, Text, "The header of any column of Risks, such as Owner. The default is Category."
    ] = "Category",
    years: Years = 1,
    stat: Statistics = None,
) -> Rows:
    """A subtotal for each value in a column of Risks, each from its own distribution.

    The columns are the value, the number of risks, mean, p95, p99 and each statistic in `stat`.
    Only the means add up to the portfolio's.
    """
    ranges = risks, evidence, controls, scales, settings, incidents, insurance, tolerance
    further = tuple(filter(None, stat or ()))
    return evaluate_ranges(*ranges).get_table(_build_subtotals, column, years, further)


def _build_subtotals(
    evaluation: Evaluation, column: str, years: int, further: Sequence[Measure]
) -> Rows:
    measures = MEAN, P95, P99, *further
    rows = (
        [
            each.name or "(blank)",
            len(each.risk_ids),
            *(each.total.evaluate(m).value for m in measures),
        ]
        for each in evaluation.get_analysis(years).compute_subtotals(column)
    )
    return build_table((column, "Risks", *(get_measure_label(m, years) for m in measures)), rows)


@worksheet_function(
    "REGISTER_FORMS", CATEGORY, Example(build_example_arguments(risks=_FORM_RISK), 6000, (3, 4))
)
def register_forms(
    risks: Risks,
    evidence: Evidence = None,
    controls: Controls = None,
    scales: Scales = None,
    settings: Settings = None,
    incidents: Incidents = None,
    insurance: Insurance = None,
    tolerance: Tolerance = None,
    years: Years = 1,
) -> Rows:
    """Expected loss by form of loss, such as Response or Reputation.

    The columns are the form, its primary and its secondary loss, and their sum.
    """
    ranges = risks, evidence, controls, scales, settings, incidents, insurance, tolerance
    forms = evaluate_ranges(*ranges).get_analysis(years).loss_by_form
    rows = ([each.name, each.primary, each.secondary, each.mean] for each in forms)
    return build_table(("Form", "Primary", "Secondary", get_measure_label(MEAN, years)), rows)


@worksheet_function(
    "REGISTER_MATERIALITY",
    CATEGORY,
    Example(build_example_arguments("10k", 3), 0.259182, (2, 3)),  # 1 - exp(-0.1 x 3).
)
def register_materiality(
    risks: Risks,
    evidence: Evidence = None,
    controls: Controls = None,
    scales: Scales = None,
    settings: Settings = None,
    incidents: Incidents = None,
    insurance: Insurance = None,
    tolerance: Tolerance = None,
    amount: Annotated[
        Cell, RawCell, "The material amount. The default is Materiality threshold in Settings."
    ] = None,
    years: Years = 1,
) -> Rows:
    """The chance of at least one single event above an amount, before insurance.

    The columns are ID, name, the chance, and its standard error if it is simulated. The first row,
    All, is the portfolio's, and the risks follow, the likeliest first. With no amount here or in
    Settings, it gives an empty row.
    """
    ranges = risks, evidence, controls, scales, settings, incidents, insurance, tolerance
    return evaluate_ranges(*ranges).get_table(_build_materiality, amount, years)


def _build_materiality(evaluation: Evaluation, amount: Cell, years: int) -> Rows:
    header, analysis = ("ID", "Risk", "Chance", "Standard error"), evaluation.get_analysis(years)
    if amount is None:
        materiality = analysis.materiality
    else:
        materiality = analysis.compute_materiality(read_amount(evaluation, "amount", amount))
    if materiality is None:
        return build_table(header, ())
    label = f"Any single event above {format_compact(materiality.amount, analysis.currency)}"
    label += f" in {years} years" * (years > 1)
    rows: Rows = [[r.id, r.name, *materiality.by_risk[r.id]] for r in analysis.register.risks]
    rows.sort(key=lambda row: (-row[2], row[0]))
    return build_table(header, [["All", label, materiality.probability, materiality.error], *rows])


@worksheet_function(
    "REGISTER_DRIVERS",
    CATEGORY,
    # The 95th percentile of beta(1, 9) is 1 - 0.05^(1/9), and its mean is 0.1.
    Example(build_example_arguments("tornado", risks=_PROBABILITY_RISK), 183.129, (2, 7)),
)
def register_drivers(
    risks: Risks,
    evidence: Evidence = None,
    controls: Controls = None,
    scales: Scales = None,
    settings: Settings = None,
    incidents: Incidents = None,
    insurance: Insurance = None,
    tolerance: Tolerance = None,
    output: Annotated[
        str,
        make_choice_kind("tail", "tornado"),
        "tail (the default) for each risk's part of the worst years, or tornado for each input.",
    ] = "tail",
) -> Rows:
    """What drives the loss: each risk's part of the worst 1% of years, or each input's swing.

    `tail` gives ID, name, mean, the risk's average loss in the portfolio's worst 1% of years, and
    its standard error. That error is 0 unless the contribution is simulated. `tornado` gives
    ID, the input, its kind (parameter or variability), its 5th and 95th percentiles, and the change
    in expected loss at each.
    """
    ranges = risks, evidence, controls, scales, settings, incidents, insurance, tolerance
    return evaluate_ranges(*ranges).get_table(_build_drivers, output)


def _build_drivers(evaluation: Evaluation, output: str) -> Rows:
    analysis = evaluation.analysis
    if output == "tail":
        # A copy of the model takes the simulated years, so that the evaluation does not keep them.
        assessment = replace(analysis.assessment, model=replace(analysis.assessment.model))
        return build_table(
            ("ID", "Risk", MEAN.long_label, "Loss in the worst 1%", "Standard error"),
            (
                [c.risk.id, c.risk.name, c.mean, c.tail, c.tail_error]
                for c in compute_contributions(assessment)
            ),
        )
    return build_table(
        ("ID", "Input", "Kind", "Low", "High", "Change at low", "Change at high"),
        (
            [s.risk.id, s.subject, s.kind, s.low, s.high, s.change_at_low, s.change_at_high]
            for s in analysis.swings
        ),
    )


@worksheet_function(
    "REGISTER_EVIDENCE",
    CATEGORY,
    # The mean of beta(1 + 3, 9 + 7).
    Example(build_example_arguments(risks=_PROBABILITY_RISK, evidence=_TRIALS), 0.2, (2, 8)),
)
def register_evidence(
    risks: Risks,
    evidence: Evidence = None,
    controls: Controls = None,
    scales: Scales = None,
    settings: Settings = None,
    incidents: Incidents = None,
    insurance: Insurance = None,
    tolerance: Tolerance = None,
) -> Rows:
    """Each estimate before and after its evidence and incidents, with today's controls.

    The columns are the risk's ID, the estimate, what was seen, the mean and 90% interval before
    and after as text, any conflict, and the two means as numbers. A last row totals the incidents
    that match no open risk.
    """
    ranges = risks, evidence, controls, scales, settings, incidents, insurance, tolerance
    return evaluate_ranges(*ranges).get_table(_build_evidence)


def _build_evidence(evaluation: Evaluation) -> Rows:
    analysis = evaluation.analysis
    rows = list(map(_get_update_row, analysis.updated.evidence_updates))
    unmatched = summarize_unmatched_incidents(analysis.register)
    if count := len(unmatched.incidents):
        total = format_compact(unmatched.total_loss, analysis.currency)
        seen = f"{count:,} incident{'s' * (count > 1)}, costing "
        seen += f"at least {total}" if unmatched.unknown_count else total
        note = "No estimate includes these losses, so the register may be missing a risk."
        rows.append(["Unmatched", "No open risk", seen, None, None, note])
    header = "Risk ID", "Estimate", "Seen", "Before", "After", "Note", "Mean before", "Mean after"
    return build_table(header, rows)


def _get_update_row(update: EvidenceUpdate) -> list[Cell]:
    if update not in _update_rows:
        _update_rows[update] = _build_update_row(update)
    return _update_rows[update]


def _build_update_row(update: EvidenceUpdate) -> list[Cell]:
    estimates, texts = (update.before, update.after), []
    for estimate in estimates:
        try:
            texts.append(update.describe_estimate(estimate))
        except AccuracyError as error:
            texts.append(f"n/a. {format_sheet_error(error)}")
    note = " ".join(map(format_diagnostic, check_evidence_conflicts([update])))
    means = (estimate.mean for estimate in estimates)
    return [update.risk.id, update.subject, update.observation_text, *texts, note, *means]
