"""Worksheet functions that hold a register against its tolerance, and value its insurance."""

from collections.abc import Iterator, Sequence
from typing import Annotated

from riskxl.errors import InputError
from riskxl.functions.catalogue import Example, worksheet_function
from riskxl.functions.cells import Rows
from riskxl.functions.kinds import make_choice_kind
from riskxl.functions.register_arguments import (
    CATEGORY,
    EXAMPLE_RISKS,
    EXAMPLE_TOLERANCE,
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
from riskxl.functions.register_evaluation import (
    Evaluation,
    evaluate_ranges,
)
lazy from riskxl.register.analysis import RegisterAnalysis
lazy from riskxl.register.insurance import PolicyValue
lazy from riskxl.register.tolerance import ToleranceCheck, sample_tolerance_line
lazy from riskxl.register.verdict import classify_check

_EXAMPLE_INSURANCE = [
    ["Policy", "Status", "Premium", "Event retention"],
    ["P1", "In place", 5000, 10_000],
]


@worksheet_function(
    "REGISTER_TOLERANCE",
    CATEGORY,
    Example(
        (EXAMPLE_RISKS, None, None, None, None, [["Loss", "Chance"], [4e4, 0.2], [2e5, 0.01]]),
        "Risk is within tolerance from 40.0k to 200k.",
    ),
)
def register_tolerance(
    risks: Risks,
    evidence: Evidence = None,
    controls: Controls = None,
    scales: Scales = None,
    settings: Settings = None,
    tolerance: Tolerance = None,
    output: Annotated[
        str | None,
        make_choice_kind("verdict", "rows", "line"),
        "verdict (the default) for a sentence, rows for a column of verdicts, or line for a chart.",
    ] = None,
    incidents: Incidents = None,
) -> str | Rows:
    """Whether the loss exceedance curve stays under the whole tolerance line, and if not, where.

    The verdict is the sentence that `riskxl run` prints, for the portfolio and each business
    unit. With `rows` it returns a header and each row's verdict, to put beside the table. With
    `line` it returns a header and 121 rows of loss and chance along
    [the portfolio's line](decisions.md#tolerance).
    """
    ranges = risks, evidence, controls, scales, settings, incidents, None, tolerance
    analysis = evaluate_ranges(*ranges).analysis
    if output == "line":
        if not analysis.tolerance_points:
            raise InputError(
                "tolerance: the table has no rows for the portfolio, so there is no line.",
                "Add a row.",
            )
        return [["Loss", "Tolerance"], *map(list, sample_tolerance_line(analysis.tolerance_points))]
    if output != "rows":
        return analysis.describe_verdict()
    column: Rows = [["Verdict"], *([""] for _ in (tolerance or ())[1:])]
    for row, (_, verdict) in iter_tolerance_rows(analysis):
        column[row] = [verdict]
    return column


def iter_tolerance_rows(analysis: RegisterAnalysis) -> Iterator[tuple[int, tuple[float, str]]]:
    """The index of each row of Tolerance, with today's exceedance probability and its verdict."""
    for unit, checks in _list_gross_checks(analysis):
        results = dict(_classify_points(checks))
        for point in analysis.register.get_tolerance(unit):
            if point.address and point.loss in results:
                yield point.address.row, results[point.loss]


def _list_gross_checks(analysis: RegisterAnalysis) -> list[tuple[str, Sequence[ToleranceCheck]]]:
    """The checks of each business unit, after those of the portfolio, whose name is empty."""
    units = ((unit.name, unit.checks) for unit in analysis.unit_tolerances)
    return [("", analysis.check_tolerance()), *units]


def _classify_points(checks: Sequence[ToleranceCheck]) -> Iterator[tuple[float, tuple[float, str]]]:
    """Each stated loss, its probability, and a verdict on the line up to the next stated loss."""
    interior = {check.segment[0]: check for check in checks if check.segment}
    for check in checks:
        if not check.segment:
            verdict = classify_check(check)
            if verdict != "Breached" and check.loss in interior:
                verdict = f"{classify_check(interior[check.loss])} before the next point"
            yield check.loss, (check.probability, verdict)


@worksheet_function(
    "REGISTER_LIMITS",
    CATEGORY,
    # 1 - exp(-0.1): only an event of B takes a year above 40,000.
    Example(build_example_arguments(tolerance=EXAMPLE_TOLERANCE), 0.0951626, (2, 4)),
)
def register_limits(
    risks: Risks,
    evidence: Evidence = None,
    controls: Controls = None,
    scales: Scales = None,
    settings: Settings = None,
    incidents: Incidents = None,
    insurance: Insurance = None,
    tolerance: Tolerance = None,
    basis: Annotated[
        str,
        make_choice_kind("gross", "net"),
        "gross (the default) for losses before insurance, or net for those after the policies in "
        "place.",
    ] = "gross",
) -> Rows:
    """Each test of the tolerance, for the portfolio and each business unit, gross or net.

    The columns are the business unit, the loss, the acceptable chance, today's chance, the verdict
    and, if it is simulated, that chance's standard error. A breach between two stated points has a
    row of its own.
    """
    ranges = risks, evidence, controls, scales, settings, incidents, insurance, tolerance
    return evaluate_ranges(*ranges).get_table(_build_limits, basis)


def _build_limits(evaluation: Evaluation, basis: str) -> Rows:
    analysis = evaluation.analysis
    lines: Sequence[tuple[str, Sequence[ToleranceCheck] | None]] = _list_gross_checks(analysis)
    if basis == "net":
        if (policies := analysis.insurance) is None:
            raise InputError(
                "basis: is net, but neither insurance nor settings has a policy.",
                "Give the Insurance table, or use gross.",
            )
        units = ((name, policies.check_unit_tolerance(name)) for name, _ in lines[1:])
        lines = [("", policies.tolerance_checks), *units]
    rows: Rows = []
    for unit, checks in lines:
        if checks is None:
            rows.append([unit, None, None, None, "Not defined: a policy's terms span other risks"])
        for check in checks or ():
            verdict = classify_check(check) + " between points" * bool(check.segment)
            values = check.loss, check.acceptable, check.probability
            rows.append([unit or "Portfolio", *values, verdict, check.error])
    header = "Business unit", "Loss", "Acceptable", "Chance", "Verdict", "Standard error"
    return build_table(header, rows)


@worksheet_function(
    "REGISTER_INSURANCE",
    CATEGORY,
    Example(build_example_arguments(insurance=_EXAMPLE_INSURANCE), 4000, (2, 4)),  # 0.1 x 40,000.
)
def register_insurance(
    risks: Risks,
    evidence: Evidence = None,
    controls: Controls = None,
    scales: Scales = None,
    settings: Settings = None,
    incidents: Incidents = None,
    insurance: Insurance = None,
    tolerance: Tolerance = None,
) -> Rows:
    """Each policy and quote, with what it is expected to pay and the bad year that remains.

    The columns are the policy, its status, premium, expected recovery, chance of a claim, chance
    of exhaustion, retained p99, a note and the recovery's standard error if it is simulated. A
    quote is valued on top of the policies in place, but instead of any that it overlaps, which the
    note names.
    """
    ranges = risks, evidence, controls, scales, settings, incidents, insurance, tolerance
    return evaluate_ranges(*ranges).get_table(_build_insurance)


def iter_policy_values(analysis: RegisterAnalysis) -> Iterator[tuple[PolicyValue, str]]:
    """Each policy's value, as a replacement where it is one, and a note on what it overlaps."""
    for value in analysis.insurance.values if analysis.insurance else ():
        relation = "instead of" if value.as_replacement else "overlaps"
        note = f"{relation} {', '.join(value.overlaps)}" if value.overlaps else ""
        yield value.as_replacement or value, note


def _build_insurance(evaluation: Evaluation) -> Rows:
    header = (
        *("Policy", "Status", "Premium", "Expected recovery", "Chance of a claim"),
        *("Chance of exhaustion", "Retained p99", "Note", "Standard error of recovery"),
    )
    rows = (
        [
            *(value.policy.id, "In place" if value.policy.in_place else "Quote"),
            *(value.policy.premium, value.recovery, value.claim_probability, value.exhaustion),
            *(value.retained_p99, note, value.recovery_error),
        ]
        for value, note in iter_policy_values(evaluation.analysis)
    )
    return build_table(header, rows)
