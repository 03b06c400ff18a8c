"""Warnings about estimates that are valid, but that a reviewer should check."""

from collections.abc import Iterator, Sequence
from math import fsum, isinf

from riskxl.diagnostics import Diagnostic, Severity
from riskxl.distributions import Distribution
from riskxl.errors import AccuracyError
from riskxl.notation.formatting import format_compact, format_percent
from riskxl.numerics.cache import memoize
from riskxl.progress import track_progress
from riskxl.register.model import Risk

# Tuned: the fraction of a mean that comes from the top 5% of outcomes. A lognormal exceeds it when
# its 95th percentile is about 1,000 times its 5th.
_MAX_TAIL_FRACTION = 2 / 3
_MIN_RISKS_FOR_DOMINANCE = 3  # Derived: one of two risks is always at least half of the total.


def check_plausibility(risks: Sequence[Risk], is_complete: bool = True) -> list[Diagnostic]:
    """Warn of heavy-tailed estimates and, if `risks` `is_complete`, of a dominant risk."""
    warnings = [
        warning
        for risk in track_progress(risks, "Checking risks")
        for warning in _check_wide_estimates(risk)
    ]
    return [*warnings, *_check_dominant_risk(risks if is_complete else ())]


def _check_wide_estimates(risk: Risk) -> Iterator[Diagnostic]:
    for factor, estimate in risk.estimates.items():
        if factor.is_probability or estimate.is_count:
            continue
        if finding := _describe_heavy_tail(estimate):
            predicate, remedy = finding
            message = f"the {factor.lower()} of {risk.id} {predicate}"
            address = risk.cells.get(factor, risk.address)
            yield Diagnostic.create(Severity.WARNING, address, message, remedy)


@memoize
def _describe_heavy_tail(estimate: Distribution) -> tuple[str, str] | None:
    """The predicate of a warning and its remedy, if the tail of `estimate` dominates its mean."""
    if isinf(estimate.mean):
        return (
            "has an infinite mean, so expected loss and tail means are infinite too; percentiles "
            "still hold.",
            "If there is a worst case, use a lighter tail.",
        )
    if (fraction := _compute_tail_fraction(estimate)) <= _MAX_TAIL_FRACTION:
        return None
    try:
        low, median, high = (format_compact(estimate.quantile(p)) for p in (0.05, 0.5, 0.95))
    except AccuracyError:
        return f"owes {format_percent(fraction)} of its mean to the top 5% of outcomes.", ""
    return (
        f"has so wide a range ({low} to {high}) that its mean, {format_compact(estimate.mean)}, "
        f"is far above its median, {median}: {format_percent(fraction)} of the mean comes from "
        f"outcomes above {high}.",
        "Check the low end, since lowering it raises the mean.",
    )


def _compute_tail_fraction(estimate: Distribution) -> float:
    if estimate.sd <= estimate.mean:  # The top 5% then hold under 27% of the mean.
        return 0.0
    try:
        return 0.05 * estimate.tvar(0.95) / estimate.mean if estimate.quantile(0.05) else 0.0
    except AccuracyError:
        return 0.0


def _check_dominant_risk(risks: Sequence[Risk]) -> Iterator[Diagnostic]:
    if len(risks) < _MIN_RISKS_FOR_DOMINANCE:
        return
    total = fsum(risk.annual_loss.mean for risk in risks)
    largest = max(risks, key=lambda risk: risk.annual_loss.mean)
    if largest.annual_loss.mean > total / 2:
        yield Diagnostic.create(
            Severity.WARNING,
            largest.address,
            f"{largest.id} is {format_percent(largest.annual_loss.mean / total)} of the total "
            "expected loss, so the total is as sound as this one row.",
            "Check its units and its estimates.",
        )
