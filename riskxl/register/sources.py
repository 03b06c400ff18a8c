"""Turns risks into a portfolio's members: one for each lone risk, and one for each shared event."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import replace
from math import isclose

from riskxl.distributions import Constant, Distribution, Product, scale_distribution
from riskxl.errors import InputError
from riskxl.losses.portfolio import Member
from riskxl.losses.source import SourceLoss
from riskxl.register.model import ExpertModel, Risk


def group_by_source(risks: Iterable[Risk]) -> list[list[Risk]]:
    """The rows of each event source, sorted by ID. Names of shared events ignore case."""
    sources = defaultdict(list)
    for risk in risks:
        sources[risk.shared_event.casefold(), "" if risk.shared_event else risk.id].append(risk)
    return [sorted(rows, key=lambda risk: risk.id) for rows in sources.values()]


def build_member(rows: Sequence[Risk], years: int = 1) -> Member:
    """The loss over `years` of the `rows` of one event source. Its key is the first row's ID."""
    first = rows[0]
    if len(rows) == 1:
        return Member(first.id, first.build_loss(years), first.group)
    factor, estimate, _ = first.occurrence
    for row in rows:
        if row.occurrence.factor != factor or not isclose(
            row.occurrence.estimate.mean, estimate.mean, rel_tol=1e-6
        ):
            raise InputError(
                f"Risks {first.id} and {row.id} differ in the {factor.lower()} of the shared event "
                f'"{first.shared_event}".',
                "Give it on one row only.",
            )
    common, remainders = _split_multipliers(rows)
    occurrence = ExpertModel({factor: estimate}).apply_multipliers({factor: common})
    losses = tuple(
        tuple(
            replace(loss, vulnerability=Product.from_factors(loss.vulnerability, *remainder))
            for loss in (model.event_loss for model in row.models)
        )
        for row, remainder in zip(rows, remainders, strict=True)
    )
    loss = SourceLoss.from_rows(occurrence.build_frequency(years), losses)
    return Member(first.id, loss, first.group, tuple(row.id for row in rows))


def _split_multipliers(rows: Sequence[Risk]) -> tuple[Distribution, list[list[Distribution]]]:
    """The multiplier of the shared occurrence, and the multipliers of each row's hits.

    A control on the frequency of every row thins the occurrence by its least reduction: the
    estimate itself if all rows give the same, and otherwise the least value that any allows.
    """
    by_row = []
    for row in rows:
        factors = defaultdict(list)
        for control_id, multiplier in row.occurrence.multipliers:
            factors[control_id].append(multiplier)
        by_row.append({key: Product.from_factors(*parts) for key, parts in factors.items()})
    row_counts = Counter(control_id for multipliers in by_row for control_id in multipliers)
    common = []
    for control_id in sorted(key for key, count in row_counts.items() if count == len(rows)):
        values = [multipliers.pop(control_id) for multipliers in by_row]
        if len(set(values)) == 1:
            common.append(values[0])
            continue
        highest = min(max(value.support[1] for value in values), 1.0)
        common.append(Constant(highest))
        for multipliers, value in zip(by_row, values, strict=True):
            if value != common[-1]:
                multipliers[control_id] = scale_distribution(value, 1 / highest)
    return Product.from_factors(*common), [list(multipliers.values()) for multipliers in by_row]
