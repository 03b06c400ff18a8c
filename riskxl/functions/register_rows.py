"""Worksheet functions that give diagnostics and results beside the rows of a register's tables."""

from collections.abc import Callable, Iterator, Sequence
from typing import Annotated

from riskxl.diagnostics import CellAddress
from riskxl.errors import InputError
from riskxl.functions.catalogue import Example, worksheet_function
from riskxl.functions.cells import Cell, Rows
from riskxl.functions.kinds import make_choice_kind
from riskxl.functions.messages import format_diagnostic, format_sheet_error, format_sheet_option
from riskxl.functions.register_arguments import (
    CATEGORY,
    EXAMPLE_RISKS,
    MAX_CELL_LENGTH,
    Controls,
    Evidence,
    Incidents,
    Insurance,
    Risks,
    Scales,
    Settings,
    Tolerance,
    build_example_arguments,
    build_table,
)
from riskxl.functions.register_decisions import get_net_benefit, list_expected_values
from riskxl.functions.register_evaluation import (
    SHEETS,
    Evaluation,
    evaluate_ranges,
)
from riskxl.functions.register_tolerance import iter_policy_values, iter_tolerance_rows
from riskxl.losses.measures import MEAN, P99

_DEFAULT_WARNING_ADDRESS = CellAddress("Risks", 1, 0)  # For a warning about no one cell.
# The row counts of Scales and Settings in the first release's template, whose Overview replaces
# its verdict with any text from REGISTER_CHECK. It shows warnings beside their rows instead.
_FIRST_TEMPLATE_ROW_COUNTS = (101, 31)

type RowResults = Iterator[tuple[int, Sequence[Cell]]]


@worksheet_function(
    "REGISTER_CHECK",
    CATEGORY,
    Example((EXAMPLE_RISKS, None, None, None, None, "Risks"), "What is wrong", (1, 1)),
)
def register_check(
    risks: Risks,
    evidence: Evidence = None,
    controls: Controls = None,
    scales: Scales = None,
    settings: Settings = None,
    table: Annotated[
        str | None,
        make_choice_kind(*map(str.lower, SHEETS), "errors", "warnings"),
        "A table's name, such as Risks or Settings, for a column to put beside that table; "
        "or errors or warnings, for only those.",
    ] = None,
    incidents: Incidents = None,
    insurance: Insurance = None,
    tolerance: Tolerance = None,
) -> str | Rows:
    """The errors and warnings that `riskxl check` gives for these tables. Empty if there are none.

    Without `table` it returns the first error or, if there is none, all the warnings. A warning
    starts with "Warning:" and stops no result; `errors` gives only what stops REGISTER_ASSESS.
    With a table's name, it returns a header and then each row's errors and warnings. Cells are
    named as if every range began at A1.
    """
    ranges = risks, evidence, controls, scales, settings, incidents, insurance, tolerance
    evaluation = evaluate_ranges(*ranges)
    if table is None:
        is_first_template = (len(scales or ()), len(settings or ())) == _FIRST_TEMPLATE_ROW_COUNTS
        table = "errors" if evaluation.errors or is_first_template else "warnings"
    if table == "errors":
        return evaluation.describe_errors()
    if table == "warnings":
        return "\n".join(map(format_diagnostic, evaluation.warnings))[:MAX_CELL_LENGTH]
    sheet = table.title()
    row_count = len(ranges[SHEETS.index(sheet)] or [[]])
    pairs = zip(*_group_messages(evaluation, sheet, row_count), strict=True)
    header, *rows = (" ".join(errors + warnings)[:MAX_CELL_LENGTH] for errors, warnings in pairs)
    return [[header or "What is wrong"], *([row] for row in rows)]


def _group_messages(
    evaluation: Evaluation, sheet: str, row_count: int
) -> tuple[list[list[str]], list[list[str]]]:
    """The errors and the warnings of each of the `row_count` rows of `sheet`."""
    errors: list[list[str]] = [[] for _ in range(row_count)]
    warnings: list[list[str]] = [[] for _ in range(row_count)]
    for error in evaluation.errors:
        if (address := error.address) and address.sheet == sheet:
            body = ": ".join((*error.context, error.format_body(format_sheet_option)))
            errors[min(address.row, row_count - 1)].append(f"{address.reference}: {body}")
    for warning in evaluation.warnings:
        addresses = warning.address or _DEFAULT_WARNING_ADDRESS, *warning.related_addresses
        for row in {min(each.row, row_count - 1) for each in addresses if each.sheet == sheet}:
            warnings[row].append(format_diagnostic(warning))
    return errors, warnings


@worksheet_function("REGISTER_ROWS", CATEGORY, Example(build_example_arguments(), 5000, (3, 2)))
def register_rows(
    risks: Risks,
    evidence: Evidence = None,
    controls: Controls = None,
    scales: Scales = None,
    settings: Settings = None,
    incidents: Incidents = None,
    insurance: Insurance = None,
    tolerance: Tolerance = None,
    table: Annotated[
        str,
        make_choice_kind(*map(str.lower, SHEETS)),
        "The table to put the results beside: Risks (the default), Evidence, Controls, Scales, "
        "Settings, Incidents, Insurance or Tolerance.",
    ] = "risks",
) -> Rows:
    """Each row's error or warning and its results, to put beside a table. A bad row marks that row.

    It returns a header and a row for each further row of the table, up to the last filled one. The
    first column has the row's errors, or else why it has no result, or else its warnings. The
    others are:

    | table | columns |
    |---|---|
    | Risks | mean, p99, rank, ID |
    | Evidence | the estimate's mean before and after, and its name |
    | Controls | loss avoided a year, net benefit a year, NPV, payback years, ID |
    | Insurance | expected recovery, chance of a claim, retained p99, a note |
    | Tolerance | today's chance, the verdict |

    A risk has no results while its own row, its evidence, controls, incidents or scale labels, or
    another row of its shared event has an error. An error in a header or in Settings withholds
    every risk's. Insurance and Tolerance depend on all rows, so any error leaves them empty.
    """
    ranges = risks, evidence, controls, scales, settings, incidents, insurance, tolerance
    return evaluate_ranges(*ranges).get_table(_build_rows, table.title())


def _build_rows(evaluation: Evaluation, sheet: str) -> Rows:
    row_count = max(len(evaluation.tables.by_sheet.get(sheet, ())), 2)
    errors, warnings = _group_messages(evaluation, sheet, row_count)
    notes = dict(_iter_notes(evaluation, sheet))
    rows: Rows = [
        [" ".join(errors[index]) or notes.get(index) or " ".join(warnings[index])]
        for index in range(row_count)
    ]
    headings, iter_results = _RESULTS.get(sheet, ((), None))
    if iter_results and evaluation.has_results:
        try:
            for index, results in iter_results(evaluation):
                rows[index][1:] = results
        except InputError as error:
            rows[1][0] = f"{rows[1][0]} No result: {format_sheet_error(error)}".strip()
    return build_table(((rows[0][0] or "Check")[:MAX_CELL_LENGTH], *headings), rows[1:])


def _iter_notes(evaluation: Evaluation, sheet: str) -> Iterator[tuple[int, str]]:
    """Explain each row that has no error of its own, but adds nothing to the results."""
    causes = evaluation.causes
    for index in evaluation.scope.list_skipped_rows(sheet):
        yield index, "Warning: not counted, since it reads as a heading or a total."
    if sheet == "Risks" and causes:
        for index, key in evaluation.scope.keys_by_row.items():
            if cause := causes.get(key):
                reason = f"see {cause.address}." if cause.address else format_diagnostic(cause)
                yield index, f"No result: {reason}"
    for incident in evaluation.partial.register.incidents if sheet == "Incidents" else ():
        address = incident.address
        if address and incident.risk_id is None and not _has_excluded_risk(evaluation, address):
            yield address.row, "Warning: matches no open risk, so no estimate includes it."


def _has_excluded_risk(evaluation: Evaluation, address: CellAddress) -> bool:
    causes = evaluation.causes
    return bool(causes and evaluation.scope.find_referenced_keys(address) & causes.keys())


def _iter_risk_results(evaluation: Evaluation) -> RowResults:
    for rank, each in enumerate(evaluation.partial.assessment.ranked, 1):
        yield each.risk.row - 1, (each.mean, each.p99, rank, each.id)


def _iter_evidence_results(evaluation: Evaluation) -> RowResults:
    analysis = evaluation.partial
    for row in analysis.register.evidence:
        updates = analysis.updated.updated_risks[row.risk_id].factor_updates
        matches = [each for each in updates if row.factor in each.factors]
        if matches and row.cells:
            update = max(matches, key=lambda each: each.factor is row.factor)
            index = next(iter(row.cells.values())).row
            yield index, (update.before.mean, update.after.mean, update.subject)


def _iter_control_results(evaluation: Evaluation) -> RowResults:
    for value in list_expected_values(evaluation.partial):
        address = value.control.address
        if address and not _has_excluded_risk(evaluation, address):
            amounts = value.mean_removed, get_net_benefit(value), value.npv, value.payback_years
            yield address.row, (*amounts, value.control.id)


def _iter_policy_results(evaluation: Evaluation) -> RowResults:
    for value, note in () if evaluation.errors else iter_policy_values(evaluation.analysis):
        if address := value.policy.address:
            yield address.row, (value.recovery, value.claim_probability, value.retained_p99, note)


def _iter_tolerance_results(evaluation: Evaluation) -> RowResults:
    if not evaluation.errors:
        yield from iter_tolerance_rows(evaluation.analysis)


_RESULTS: dict[str, tuple[Sequence[str], Callable[[Evaluation], RowResults] | None]] = {
    "Risks": ((MEAN.long_label, P99.long_label, "Rank", "Result for"), _iter_risk_results),
    "Evidence": (("Before", "After", "Estimate"), _iter_evidence_results),
    "Controls": (
        ("Loss avoided a year", "Net benefit a year", "NPV", "Payback years", "Result for"),
        _iter_control_results,
    ),
    "Insurance": (
        ("Expected recovery", "Chance of a claim", "Retained p99", "Note"),
        _iter_policy_results,
    ),
    "Tolerance": (("Chance today", "Verdict"), _iter_tolerance_results),
}
