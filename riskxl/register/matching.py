"""Matches the risks of two versions of a register."""

from collections import Counter
from collections.abc import Iterator, Sequence

from riskxl.diagnostics import Diagnostic, Severity
from riskxl.register.model import Risk

type RiskPair = tuple[Risk | None, Risk | None]  # Old and new; None if absent from that register.

_MAX_LISTED_RISKS = 5  # Tuned for readability.


def match_risks(old: Sequence[Risk], new: Sequence[Risk]) -> list[RiskPair]:
    """Match by ID, or by name where an ID was reassigned, as when rows are renumbered."""
    old_by_id, new_by_id = ({to_match_key(risk.id): risk for risk in risks} for risks in (old, new))
    shared_ids = old_by_id.keys() & new_by_id.keys()
    pairs: list[RiskPair] = []
    new_ids_by_name = _index_by_name(new)
    for name, old_id in _index_by_name(old).items():
        new_id = new_ids_by_name.get(name, old_id)
        if new_id != old_id and (old_id in shared_ids or new_id in shared_ids):
            pairs.append((old_by_id.pop(old_id), new_by_id.pop(new_id)))
    return pairs + [(old_by_id.get(key), new_by_id.get(key)) for key in old_by_id | new_by_id]


def check_renumbering(pairs: Sequence[RiskPair]) -> Iterator[Diagnostic]:
    """Yield one warning if any of `pairs` was matched by name."""
    moves = [
        f"{old.id} is now {new.id}"
        for old, new in pairs
        if old and new and to_match_key(old.id) != to_match_key(new.id)
    ]
    if moves:
        more = f", and {len(moves) - _MAX_LISTED_RISKS:,} more" if moves[_MAX_LISTED_RISKS:] else ""
        yield Diagnostic.create(
            Severity.WARNING,
            None,
            f"Renumbered risks are matched by name: {', '.join(moves[:_MAX_LISTED_RISKS])}{more}.",
            "Check that the rows of Evidence and Controls give the new IDs.",
        )


def _index_by_name(risks: Sequence[Risk]) -> dict[str, str]:
    """The key of each risk's ID by the key of its name, for the names that are unique."""
    name_counts = Counter(to_match_key(risk.name) for risk in risks)
    return {
        name: to_match_key(risk.id)
        for risk in risks
        if (name := to_match_key(risk.name)) and name_counts[name] == 1
    }


def to_match_key(text: str) -> str:
    """`text` without regard to case or spacing."""
    return " ".join(text.split()).casefold()
