"""Replaces the part of a report that raises AccuracyError with the reason, and keeps the rest."""

from collections.abc import Callable, Iterable
from functools import wraps

from riskxl.errors import AccuracyError
from riskxl.register.evidence import EvidenceUpdate
from riskxl.reports.content import Block, Section, Text


def describe_unavailable(subject: str, error: AccuracyError) -> str:
    return f"{subject}: not available. {error}"


def format_cell(format_value: Callable[..., str], *arguments: object) -> str:
    """Return `format_value(*arguments)`, or the reason if it raises AccuracyError."""
    try:
        return format_value(*arguments)
    except AccuracyError as error:
        return f"n/a. {error}"


def describe_update(update: EvidenceUpdate) -> list[str]:
    """Return the cell texts for the prior and the posterior of `update`."""
    return [
        format_cell(update.describe_estimate, estimate)
        for estimate in (update.before, update.after)
    ]


def build_blocks(subject: str, build: Callable[[], Iterable[Block]]) -> list[Block]:
    """Collect the blocks from `build`, ending with the reason if it raises AccuracyError."""
    blocks: list[Block] = []
    try:
        blocks.extend(build())
    except AccuracyError as error:
        blocks.append(Text(describe_unavailable(subject, error), "bad"))
    return blocks


def guard_section[**P](name: str) -> Callable[[Callable[P, Section]], Callable[P, Section]]:
    """Decorate a function that builds the section called `name`."""

    def decorator(build: Callable[P, Section]) -> Callable[P, Section]:
        @wraps(build)
        def build_guarded(*args: P.args, **kwargs: P.kwargs) -> Section:
            return Section(name, build_blocks(name, lambda: build(*args, **kwargs).blocks))

        return build_guarded

    return decorator
