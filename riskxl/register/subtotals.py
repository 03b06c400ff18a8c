"""Subtotals by any column, each from the joint distribution of its own risks."""

from collections import defaultdict
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from operator import attrgetter

from riskxl.errors import InputError
from riskxl.losses.result import LossResult
from riskxl.register.assessment import Assessment
from riskxl.register.model import Risk

_STANDARD_COLUMNS = {
    "Business unit": "business_unit",
    "Owner": "owner",
    "Category": "category",
    "Status": "status",
    "Group": "group",
    "Shared event": "shared_event",
    "ID": "id",
    "Risk": "name",
}


@dataclass(frozen=True)
class ColumnSubtotal:
    """The total loss of the risks whose column holds `name`, which is empty for blank cells."""

    name: str
    risk_ids: tuple[str, ...]
    total: LossResult


def compute_column_subtotals(assessment: Assessment, column: str) -> tuple[ColumnSubtotal, ...]:
    """A subtotal for each value of `column`, ignoring case, in descending order of mean."""
    risks = assessment.register.risks
    get_label, groups = _find_column(risks, column), defaultdict(list)
    for risk in risks:
        groups[get_label(risk).strip().casefold()].append(risk)
    subtotals = []
    for group in groups.values():
        risk_ids = tuple(risk.id for risk in group)
        total = assessment.select_model(risk_ids).total
        subtotals.append(ColumnSubtotal(get_label(group[0]).strip(), risk_ids, total))
    return tuple(sorted(subtotals, key=lambda each: (-each.total.mean, each.name)))


def _find_column(risks: Iterable[Risk], column: str) -> Callable[[Risk], str]:
    """The function from a risk to its text in `column`: a standard column, or a carried one."""
    carried = {name: None for risk in risks for name in risk.other_columns}
    for name in carried:
        if _normalize_heading(name) == _normalize_heading(column):
            return lambda risk: risk.other_columns.get(name, "")
    for name, attribute in _STANDARD_COLUMNS.items():
        if _normalize_heading(name) == _normalize_heading(column):
            return attrgetter(attribute)
    raise InputError(
        f'The register has no column "{column[:60]}" to subtotal by.',
        f"Use one of {', '.join([*_STANDARD_COLUMNS, *carried])}.",
    )


def _normalize_heading(heading: str) -> str:
    return "".join(heading.casefold().replace("_", " ").replace("-", " ").split())
