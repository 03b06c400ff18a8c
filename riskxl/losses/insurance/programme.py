"""Several policies together: which risks each covers, and how overlapping layers share a loss.

A policy's layer is an interval of the losses that it covers, stacked in a fixed order. Where the
intervals of several policies coincide, each policy takes an equal share. The rule applies to the
rows of an event under the event terms, and then to the year's claims under the annual terms.
"""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import compress, pairwise
from math import inf

import numpy as np

from riskxl.losses.insurance.terms import Layer, PolicyTerms
from riskxl.losses.portfolio import Member
from riskxl.numerics.discrete_measure import Array

type PolicyIndices = frozenset[int]  # Indices into a sequence of contracts or of their layers.
type Claims = dict[PolicyIndices, Array]  # Disjoint amounts, by the policies that claim each.


@dataclass(frozen=True)
class Contract:
    """A policy with `terms` on the risks in `row_keys`."""

    key: str
    terms: PolicyTerms
    row_keys: frozenset[str]

    def has_overlap(self, other: Contract) -> bool:
        """Whether both policies insure some layer of one risk's loss."""
        first, second = self.terms, other.terms
        if self.row_keys.isdisjoint(other.row_keys):
            return False
        if self.row_keys == other.row_keys and first.per_event == second.per_event:
            return first.per_year.has_overlap(second.per_year)
        return first.per_event.has_overlap(second.per_event)


def list_row_policies(member: Member, contracts: Sequence[Contract]) -> list[PolicyIndices]:
    """The policies that cover each row of `member`."""
    return [
        frozenset(index for index, contract in enumerate(contracts) if key in contract.row_keys)
        for key in member.row_keys
    ]


def merge_layers(layers: Iterable[Layer]) -> list[Layer]:
    """The union of `layers`, as disjoint layers in descending order."""
    merged: list[Layer] = []
    for layer in sorted(layers, key=lambda layer: layer.retention):
        if not merged or layer.retention > merged[-1].exhaustion_point:
            merged.append(layer)
        elif layer.exhaustion_point > merged[-1].exhaustion_point:
            merged[-1] = Layer(merged[-1].retention, layer.exhaustion_point - merged[-1].retention)
    return merged[::-1]


def apply_layers(losses: Mapping[PolicyIndices, Array], layers: Sequence[Layer]) -> Claims:
    """The parts of `losses` that lie in the layer of at least one policy that covers them.

    Parameters
    ----------
    losses : mapping
        Disjoint amounts of equal shape, by the policies that cover each.
    layers : sequence of Layer
        Each policy's layer on the sum of the amounts that it covers. That sum is stacked with the
        amounts under the lowest retention first, so that a wider policy attaches above a narrower.
    """

    def get_stacking_key(policies: PolicyIndices) -> tuple[float, int, list[int]]:
        return min(layers[index].retention for index in policies), -len(policies), sorted(policies)

    offsets: list[Array] = [np.zeros(1)] * len(layers)
    claims: Claims = {}
    for policies in sorted(filter(None, losses), key=get_stacking_key):
        indices, amounts = sorted(policies), losses[policies]
        starts = np.array(np.broadcast_arrays(*(offsets[index] for index in indices)))
        lows = np.array([[layers[index].retention] for index in indices]) - starts
        highs = np.array([[layers[index].exhaustion_point] for index in indices]) - starts
        for is_claimant, widths in _iter_slices(amounts, np.maximum(lows, 0), np.maximum(highs, 0)):
            claimants = frozenset(compress(indices, is_claimant.tolist()))
            claims[claimants] = claims[claimants] + widths if claimants in claims else widths
        for index in indices:
            offsets[index] = offsets[index] + amounts
    return claims


def _iter_slices(amounts: Array, lows: Array, highs: Array) -> Iterator[tuple[Array, Array]]:
    """Cut `amounts` at `lows` and `highs`. Yield a mask of the rows that span each slice, and its
    width. The bounds have a row for each interval, and one column or one for each amount."""
    edges = np.sort(np.concatenate([lows, highs]), axis=0)
    for low, high in pairwise(edges):
        is_spanned = (lows <= low) & (high <= highs) & (low < high)
        is_pending = is_spanned.any(axis=0)
        if not is_pending.any():
            continue
        widths = np.maximum(np.minimum(amounts, high) - np.where(low < inf, low, 0), 0)
        while is_pending.any():
            mask = is_spanned[:, is_pending.argmax()]
            is_selected = (is_spanned == mask[:, None]).all(axis=0)
            is_pending &= ~is_selected
            yield mask, widths if is_selected.all() else widths * is_selected
