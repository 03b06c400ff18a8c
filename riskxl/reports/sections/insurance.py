"""The Insurance section: the policies and quotes, their values, and the retained loss."""

from collections.abc import Iterator, Sequence
from functools import partial
from math import isfinite

from riskxl.losses.insurance.insured_portfolio import InsuredPortfolio
from riskxl.losses.measures import P99
from riskxl.notation.formatting import format_percent
from riskxl.register.analysis import RegisterAnalysis
from riskxl.register.insurance import InsuranceAnalysis, PolicyValue
from riskxl.register.model import Policy
from riskxl.register.tolerance import ToleranceCheck
from riskxl.register.verdict import classify_check, describe_verdict
from riskxl.reports.content import (
    Amount,
    Block,
    Cell,
    Percentage,
    Section,
    Table,
    Text,
    Tone,
    format_list,
)
from riskxl.reports.sections.results import (
    HEADLINES,
    MEASURE_LABELS,
    build_measures_row,
    describe_simulation_error,
)
from riskxl.reports.unavailable import build_blocks, guard_section

_TERM_LABELS = ("Event retention", "Event limit", "Annual retention", "Annual limit")
_VALUE_LABELS = (
    "Premium",
    "Expected recovery",
    "Recovery / premium",
    "Chance of a claim",
    "Chance of exhausting",
    f"Retained {HEADLINES[P99]}",
)
_TERMS_NOTE = Text(
    "A policy pays each event's loss, primary and secondary together, above the event retention "
    "and up to the event limit; the annual retention and limit then apply to the year's sum of "
    "those amounts. Exhausting means reaching the annual limit or, with none, the event limit. "
    "Retained losses do not include premiums.",
    "note",
)


@guard_section("Insurance")
def build_insurance_section(analysis: RegisterAnalysis) -> Section:
    """Build the loss before and after insurance, each policy's value, and the net tolerance."""
    if (insurance := analysis.insurance) is None:
        return Section("Insurance", [Text("The register gives no insurance.")])
    insured = insurance.insured
    blocks: list[Block] = [summarize_insurance(analysis, insured)]
    if analysis.register.is_filtered:
        text = (
            "Only the selected risks are counted. Others may use up the same limits and retentions."
        )
        blocks.append(Text(text, "bad"))
    if insured.contracts:
        rows = [
            build_measures_row(analysis, insurance.assessment.portfolio, "Before insurance"),
            build_measures_row(analysis, insured.retained_measures, "Retained after insurance"),
        ]
        blocks.append(Table("The year's total loss", ("Portfolio", *MEASURE_LABELS), rows))
    terms = [_build_terms_row(policy, analysis.currency) for policy in insurance.policies]
    blocks.append(Table("Terms", ("Policy", "Status", "Covers", *_TERM_LABELS), terms, 3))
    blocks += build_blocks("The policies' values", lambda: _iter_value_blocks(analysis, insurance))
    blocks.append(_TERMS_NOTE)
    if insured.contracts:
        blocks += build_blocks(
            "Tolerance after insurance", lambda: _iter_tolerance_blocks(analysis, insurance)
        )
        blocks += describe_simulation_error(analysis, "The retained loss's", insured.retained)
    return Section("Insurance", blocks)


def summarize_insurance(analysis: RegisterAnalysis, insured: InsuredPortfolio) -> Text:
    """Describe the expected recovery, the retained p99 and the exhaustion probability."""
    if not insured.contracts:
        return Text("No insurance is in place.")
    to_amount = partial(Amount, currency=analysis.currency)
    text = (
        f"Insurance is expected to recover {to_amount(insured.recovery)} a year, and leaves "
        f"{to_amount(insured.retained_measures.p99)} of a {HEADLINES[P99]}."
    )
    if insured.exhaustion is not None:
        is_annual = insured.claims[0].annual_exhaustion is not None
        limit = "annual limit" if is_annual else "limit for an event"
        text += f" The chance of exhausting its {limit} is {Percentage(insured.exhaustion)} a year."
    return Text(text)


def _build_terms_row(policy: Policy, currency: str) -> list[Cell]:
    layers = policy.terms.per_event, policy.terms.per_year
    amounts = [amount for layer in layers for amount in (layer.retention, layer.limit)]
    covers = "All risks" if policy.risk_ids is None else ", ".join(sorted(policy.risk_ids))
    return [
        policy.id,
        "In place" if policy.in_place else "Quote",
        policy.covers or covers,
        *(Amount(amount, currency) if isfinite(amount) else "None" for amount in amounts),
    ]


def _iter_value_blocks(analysis: RegisterAnalysis, insurance: InsuranceAnalysis) -> Iterator[Block]:
    insured = insurance.insured
    in_place = [(value.policy.id, value) for value in insurance.values if value.policy.in_place]
    quotes: list[tuple[str, PolicyValue]] = []
    for value in (value for value in insurance.values if not value.policy.in_place):
        name, others = value.policy.id, format_list(value.overlaps) if value.overlaps else ""
        if value.as_replacement:
            quotes.append((f"{name} instead of {others}", value.as_replacement))
        quotes.append((f"{name} as well as {others}" if others else name, value))
    quotes_title = "Quotes, on top of the policies in place" if in_place else "Quotes"
    for title, values in (("Policies in place", in_place), (quotes_title, quotes)):
        if values:
            rows = [_build_value_row(name, value, analysis.currency) for name, value in values]
            yield Table(title, ("Policy", *_VALUE_LABELS), rows)
    if event_limits := [
        f"{contract.key} {Percentage(claims.event_exhaustion)}"
        for contract, claims in zip(insured.contracts, insured.claims, strict=True)
        if claims.annual_exhaustion is not None and claims.event_exhaustion is not None
    ]:
        text = (
            f"The chance a year that an event reaches the event limit: {'; '.join(event_limits)}."
        )
        yield Text(text, "note")
    if overlapping := [value.policy.id for value in insurance.values if value.overlaps]:
        yield Text(
            f"Overlapping a policy in place: {format_list(overlapping)}. No loss is recovered "
            "twice: policies in place share an overlap equally, and a quote counts only what it "
            "adds. The chances are those of losses reaching each policy's own layer.",
            "note",
        )
    if errors := [
        f"{name}: {format_list(phrases)}"
        for name, value in in_place + quotes
        if (phrases := list(_describe_standard_errors(value, analysis.currency)))
    ]:
        yield Text(f"Standard errors of simulated figures. {'; '.join(errors)}.", "note")


def _build_value_row(name: str, value: PolicyValue, currency: str) -> list[Cell]:
    premium = value.policy.premium
    return [
        name,
        "" if premium is None else Amount(premium, currency),
        Amount(value.recovery, currency),
        "" if value.loss_ratio is None else Percentage(value.loss_ratio),
        Percentage(value.claim_probability),
        "" if value.exhaustion is None else Percentage(value.exhaustion),
        Amount(value.retained_p99, currency),
    ]


def _describe_standard_errors(value: PolicyValue, currency: str) -> Iterator[str]:
    if value.recovery_error:
        yield f"recovery ±{Amount(value.recovery_error, currency)}"
    if value.probability_error:
        yield f"chances ±{format_percent(value.probability_error)}"
    if value.retained_p99_error and not value.policy.in_place:
        yield f"retained ±{Amount(value.retained_p99_error, currency)}"


def _iter_tolerance_blocks(
    analysis: RegisterAnalysis, insurance: InsuranceAnalysis
) -> Iterator[Block]:
    rows, undefined = [], []
    if net := insurance.tolerance_checks:
        tone: Tone = "bad" if any(check.breached for check in net) else "good"
        yield Text(f"After insurance: {describe_verdict(net, analysis.currency)}", tone)
        rows += _build_tolerance_rows(
            "Portfolio", analysis.check_tolerance(), net, analysis.currency
        )
    for unit in (unit for unit in analysis.unit_tolerances if unit.checks):
        if (unit_net := insurance.check_unit_tolerance(unit.name)) is None:
            undefined.append(unit.name)
        elif unit_net:
            rows += _build_tolerance_rows(unit.name, unit.checks, unit_net, analysis.currency)
    if rows:
        header = ("Total", "Insurance", "A year worse than", "Tolerance", "Chance", "Verdict")
        yield Table("Tolerance before and after insurance", header, rows, 2)
    if undefined:
        yield Text(
            f"No tolerance after insurance is given for {format_list(undefined)}: retentions or "
            "limits may be shared with other risks, so a unit's own recovery is not defined.",
            "note",
        )


def _build_tolerance_rows(
    name: str, gross: Sequence[ToleranceCheck], net: Sequence[ToleranceCheck], currency: str
) -> list[list[Cell]]:
    return [
        [
            name,
            basis,
            Amount(check.loss, currency),
            *map(Percentage, (check.acceptable, check.probability)),
            Text(classify_check(check), "bad")
            if check.breached or check.is_inconclusive
            else classify_check(check),
        ]
        for basis, checks in (("Before", gross), ("After", net))
        for check in checks
    ]
