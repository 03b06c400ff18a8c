"""Finds the one occurrence, a frequency or a probability, of each shared event."""

from collections.abc import Sequence

from riskxl.ingest.cells.estimates import Estimate
from riskxl.ingest.diagnostics import DiagnosticCollector
from riskxl.register.model import Risk


def select_occurrence(
    event: str, occurrences: Sequence[Estimate], diagnostics: DiagnosticCollector
) -> Estimate:
    """The first of `occurrences`, which the rows of `event` give. Any that differs is an error."""
    first, *others = occurrences
    for other in others:
        if first.distribution is None or other.distribution is None:
            continue
        if (other.factor, other.distribution) != (first.factor, first.distribution):
            diagnostics.add_error(
                other.address,
                f'the shared event "{event}" has a {other.factor} of "{other.typed}" here, and a '
                f'{first.factor} of "{first.typed}" in {first.address}.',
                "Give it once, or the same on each row. If the event does not always hit this "
                "risk, give the probability that it does under Vulnerability.",
            )
    return first


def check_shared_events(risks: Sequence[Risk], diagnostics: DiagnosticCollector) -> None:
    """Refuse a shared event whose `risks` are in different groups."""
    firsts: dict[str, Risk] = {}
    for risk in risks:
        first = firsts.setdefault(risk.shared_event, risk)
        if risk.shared_event and risk.group != first.group:
            diagnostics.add_error(
                risk.address,
                f'the shared event "{risk.shared_event}" has the Group "{risk.group}" here, and '
                f'"{first.group}" in row {first.row}.',
                "Give all of its rows the same Group, or none.",
            )
