"""The Evidence section: each estimate before and after its evidence and incidents."""

from collections.abc import Iterator
from functools import partial

from riskxl.errors import AccuracyError
from riskxl.register.analysis import RegisterAnalysis
from riskxl.register.evidence import EvidenceUpdate
from riskxl.register.incidents import summarize_unmatched_incidents
from riskxl.register.model import Risk
from riskxl.reports.content import (
    Amount,
    Block,
    Cell,
    Section,
    Table,
    Text,
    pluralize,
    truncate_label,
)
from riskxl.reports.unavailable import build_blocks, describe_update

_MAX_UPDATES = 40  # Tuned: about one page. Each row needs four quantiles.
_MAX_NAME_LENGTH = 48  # Tuned: a name is repeated on each of its risk's rows.


def iter_evidence_sections(analysis: RegisterAnalysis) -> Iterator[Section]:
    """Yield the Evidence section, unless the register has neither evidence nor incidents."""
    if blocks := build_blocks("Evidence", partial(iter_evidence_blocks, analysis, _MAX_UPDATES)):
        yield Section("Evidence", blocks)


def iter_evidence_blocks(
    analysis: RegisterAnalysis, max_row_count: int | None = None
) -> Iterator[Block]:
    """Yield the table of updated estimates, and the total of the incidents that match no risk.

    Beyond `max_row_count`, it keeps the flagged estimates, then those of the largest risks.
    """
    updates = list(analysis.updated.evidence_updates)
    title = "Evidence, with each estimate as its mean (5th to 95th percentile)"
    if max_row_count and len(updates) > max_row_count:
        ranks = {each.id: rank for rank, each in enumerate(analysis.assessment.ranked)}
        updates.sort(key=lambda each: (not _is_flagged(each), ranks[each.risk.id]))
        title += f": {max_row_count} of {len(updates):,}, flagged ones and the largest risks first"
    rows: list[list[Cell]] = [
        [
            update.risk.id,
            _format_name(update.risk),
            Text(f"{update.subject} (!)", "bad") if _is_flagged(update) else update.subject,
            update.observation_text,
            *describe_update(update),
        ]
        for update in updates[:max_row_count]
    ]
    if rows:
        header = ("ID", "Risk", "Estimate", "Seen", "Before", "After")
        yield Table.from_risk_rows(title, header, rows, len(header))
    if any(map(_is_flagged, updates)):
        yield Text("(!) What was seen conflicts with the estimate: see the warnings.", "note")
    yield from _describe_unmatched_incidents(analysis)


def _format_name(risk: Risk) -> str:
    return risk.name if risk.name == risk.id else truncate_label(risk.name, _MAX_NAME_LENGTH)


def _is_flagged(update: EvidenceUpdate) -> bool:
    try:
        return update.prior_data_conflict is not None
    except AccuracyError:  # `check_evidence_conflicts` reports this as a warning.
        return False


def _describe_unmatched_incidents(analysis: RegisterAnalysis) -> Iterator[Text]:
    unmatched = summarize_unmatched_incidents(analysis.register)
    if not unmatched.incidents:
        return
    total = f"{'at least ' * bool(unmatched.unknown_count)}"
    total += str(Amount(unmatched.total_loss, analysis.currency))
    yield Text(
        f"{pluralize(len(unmatched.incidents), 'incident')}, costing {total}, matched no open "
        "risk. No estimate includes such losses, so the register may be missing a risk.",
        "bad",
    )
