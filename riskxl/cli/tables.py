"""Prints the tables of risk measures, evidence updates and change attribution."""

from collections.abc import Sequence
from math import floor, isfinite, isnan, log10

from riskxl.cli.console import print_stderr, print_stdout, print_table
from riskxl.cli.messages import print_diagnostics
from riskxl.losses.measures import MEASURES, RiskMeasures
from riskxl.notation.formatting import format_compact
from riskxl.register.attribution import Attribution
from riskxl.register.evidence import EvidenceUpdate
from riskxl.reports.unavailable import describe_update


def print_evidence(updates: Sequence[EvidenceUpdate]) -> None:
    if not updates:
        return
    print_stdout()
    print_stdout("Evidence, with each estimate as its mean (5th to 95th percentile)")
    rows = [(u.risk.id, u.subject, u.observation_text, *describe_update(u)) for u in updates]
    print_table(("ID", "Estimate", "Seen", "Before", "After"), rows, text_columns=5)


def print_risk_measures(totals: Sequence[tuple[str, RiskMeasures]], currency: str) -> None:
    rows = [
        (
            name,
            *("n/a" if isnan(x) else format_compact(x, currency) for x in measures.to_tuple()),
        )
        for name, measures in totals
    ]
    print_table(("All risks", *(measure.label for measure in MEASURES)), rows)


def print_attribution(attribution: Attribution, old: str, new: str) -> None:
    """Print the changes from `old` to `new`, rounded so that they sum to the difference."""
    print_stdout()
    print_diagnostics(attribution.warnings)
    if not attribution.changes:
        print_stdout(f"No change in expected loss from {old} to {new}.")
        return
    amounts = [change.amount for change in attribution.changes]
    magnitude = max(
        (x for x in (attribution.before, attribution.after) if 0 < x < float("inf")), default=1e6
    )
    decimals = max(0, 4 - floor(log10(magnitude)))
    if isfinite(attribution.after - attribution.before):
        change = round(attribution.after, decimals) - round(attribution.before, decimals)
        amounts = _round_to_total(amounts, change, 10.0**-decimals)

    def format_amount(amount: float, sign: str = "+") -> str:
        if isnan(amount):
            return "undefined"
        return f"{amount:{sign},.{decimals}f}".replace("inf", "infinite")

    pairs = list(zip(attribution.changes, amounts, strict=True))
    rows = [
        ("", old, "", format_amount(attribution.before, "")),
        *(
            (change.id, change.name, change.label, format_amount(amount))
            for change, amount in pairs
        ),
        ("", new, "", format_amount(attribution.after, "")),
    ]
    print_table(("ID", "Risk", "Cause", "Expected loss"), rows, text_columns=3)
    _print_values(attribution)
    print_stdout()
    causes = [
        cause for cause in attribution.sum_by_cause() if any(c.cause is cause for c, _ in pairs)
    ]
    sums = (
        f"{cause} {format_amount(sum(a for c, a in pairs if c.cause is cause))}" for cause in causes
    )
    print_stdout(f"By cause: {'; '.join(sums)}")
    if not all(map(isfinite, amounts)):
        print_stderr(
            "An infinite expected loss has no parts that add up. Compare the percentiles instead."
        )


def _print_values(attribution: Attribution) -> None:
    rows = [
        (
            change.id,
            change.factor or change.label,
            change.old_value,
            change.new_value,
            change.rationale,
        )
        for change in attribution.changes
        if change.old_value or change.new_value
    ]
    if rows:
        print_stdout()
        print_table(("ID", "Input", "Was", "Now", "Rationale"), rows, text_columns=5)


def _round_to_total(amounts: Sequence[float], total: float, unit: float) -> list[float]:
    """Round `amounts` to multiples of `unit` that sum to `total`, by largest remainder."""
    units = [round(amount / unit) for amount in amounts]
    shortfall = round(total / unit) - sum(units)
    direction = 1 if shortfall > 0 else -1
    nearest = sorted(range(len(units)), key=lambda i: direction * (units[i] - amounts[i] / unit))
    for index in nearest[: abs(shortfall)]:
        units[index] += direction
    return [count * unit for count in units]
