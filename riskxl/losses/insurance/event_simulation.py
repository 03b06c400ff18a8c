"""Simulates a portfolio under a programme, for the joint distribution of losses and payments."""

from collections.abc import Collection, Hashable, Iterator, Sequence
from dataclasses import dataclass, replace
from math import fsum, inf
from typing import NamedTuple

import numpy as np

from riskxl.losses.dependence.quantile_table import Scores
from riskxl.losses.events import can_fold_events
from riskxl.losses.insurance.claims import EXHAUSTION_RATIO, compute_layer_mean
from riskxl.losses.insurance.event_sampling import Outcomes, simulate_event_sums, simulate_row_sums
from riskxl.losses.insurance.programme import (
    Claims,
    Contract,
    PolicyIndices,
    apply_layers,
    list_row_policies,
)
from riskxl.losses.insurance.terms import Layer
from riskxl.losses.portfolio import Member
from riskxl.losses.portfolio_model import CONTROL_VARIATE_TAIL, PortfolioModel
from riskxl.losses.simulation.sampling import create_rng
from riskxl.losses.simulation.simulated_loss import BATCH_COUNT, BLOCK_SIZE, SimulatedLoss
from riskxl.numerics.discrete_measure import Array
from riskxl.progress import track_progress

_RETAINED_DECIMALS = 6  # Tuned: years that retain exactly a retention are equal at this precision.
# The keys of an event's outcomes. A set of policies is the key of the amount that they claim, and
# one policy's index is the key of the indicator that the event exhausts its event limit.
_LOSS, _EXCESS = "loss", "excess"


@dataclass(frozen=True)
class InsuredSample:
    """Simulated years under a programme.

    Attributes
    ----------
    retained : SimulatedLoss
        The loss net of all payments. The caller must set its `mean`.
    claims : dict of int to SimulatedLoss
        For each requested policy, the year's claims before its annual terms; `mean` likewise.
    payments, standalone_payments : ndarray
        By policy and batch, the mean annual payment: in the programme, and as the only policy.
    event_exhaustion : ndarray
        For each requested policy, the fraction of years in which an event exhausts its limit.
    """

    retained: SimulatedLoss
    claims: dict[int, SimulatedLoss]
    payments: Array
    standalone_payments: Array
    event_exhaustion: Array


class _Settlement(NamedTuple):
    """The fields of `InsuredSample` that the annual terms determine."""

    retained: Array
    claims: dict[int, Array]
    payments: Array
    standalone_payments: Array


class _Block(NamedTuple):
    settlement: _Settlement
    event_exhaustion: Array
    excess_sums: dict[str, Array]  # By member, the control variate's sum in each batch.


def simulate_totals(
    model: PortfolioModel, contracts: Sequence[Contract], year_count: int
) -> InsuredSample:
    """Apply `contracts`, which cover every risk and have no event terms, to the simulated total."""
    total = model.simulate_total(year_count, max(c.terms.last_breakpoint for c in contracts))
    settlement = _apply_annual_terms(
        total.losses, {frozenset(range(len(contracts))): total.losses}, contracts, ()
    )
    retained = replace(total, losses=settlement.retained)
    if not all(contract.terms.is_limited for contract in contracts):
        retained = SimulatedLoss.from_losses(settlement.retained, 0)
    return InsuredSample(
        retained,
        dict.fromkeys(range(len(contracts)), total),
        settlement.payments,
        settlement.standalone_payments,
        np.zeros(len(contracts)),
    )


class EventSimulation:
    """Simulates event by event. Blocks are cached, as the sample may grow.

    The claims of the policies in `recorded` are kept year by year. The control variate of a tail
    mean is the excess of events over a high threshold, for each member whose tail it contains.
    """

    def __init__(
        self, model: PortfolioModel, contracts: Sequence[Contract], recorded: Collection[int]
    ) -> None:
        self._model, self._contracts, self._recorded = model, contracts, recorded
        self._layers = [contract.terms.per_event for contract in contracts]
        self._members = sorted(model.portfolio.members, key=lambda member: member.key)
        self._row_policies = {m.key: list_row_policies(m, contracts) for m in self._members}
        self._threshold = max(
            model.portfolio.independent_total.estimate_upper_quantile(CONTROL_VARIATE_TAIL),
            *(contract.terms.last_breakpoint for contract in contracts),
        )
        self._excess_means = {
            member.key: compute_layer_mean(member.annual_loss, Layer(self._threshold))
            for member in self._members
            if can_fold_events(member.annual_loss)
        }
        self._blocks: list[_Block] = []

    def simulate(self, year_count: int) -> InsuredSample:
        new_indices = range(len(self._blocks), year_count // BLOCK_SIZE)
        self._blocks += map(self._simulate_block, track_progress(new_indices, "Simulating"))
        blocks, contracts = self._blocks[: year_count // BLOCK_SIZE], self._contracts
        retained, claims, *payments = zip(*(block.settlement for block in blocks), strict=True)

        def build_loss(losses: Sequence[Array], keys: Sequence[str]) -> SimulatedLoss:
            sums = np.zeros(BATCH_COUNT * len(blocks))
            for key in keys:
                sums += np.concatenate([block.excess_sums[key] for block in blocks])
            mean = fsum(self._excess_means[key] for key in keys)
            return SimulatedLoss(np.concatenate(losses), 0.0, _sum_batches(sums), mean)

        def list_ceded_tails(index: int) -> list[str]:
            if contracts[index].terms.event_limit < inf:
                return []
            return [k for k in self._excess_means if all(index in p for p in self._row_policies[k])]

        unlimited = {index for index, each in enumerate(contracts) if not each.terms.is_limited}
        retained_tails = [
            key
            for key in self._excess_means
            if all(map(unlimited.isdisjoint, self._row_policies[key]))
        ]
        paid, standalone = (_sum_batches(np.hstack(each)) / len(blocks) for each in payments)
        return InsuredSample(
            build_loss(retained, retained_tails),
            {
                index: build_loss([each[index] for each in claims], list_ceded_tails(index))
                for index in self._recorded
            },
            paid,
            standalone,
            np.mean([block.event_exhaustion for block in blocks], axis=0),
        )

    def _simulate_block(self, block: int) -> _Block:
        totals: Outcomes = {_LOSS: np.zeros(BLOCK_SIZE)}
        excess_sums = dict.fromkeys(self._excess_means, np.zeros(BATCH_COUNT))
        for key, outcomes in self._iter_members(block):
            if _EXCESS in outcomes:
                excess_sums[key] = _sum_batches(outcomes.pop(_EXCESS))
            _add_outcomes(totals, outcomes)
        claims = {key: values for key, values in totals.items() if isinstance(key, frozenset)}
        exhaustion = [np.mean(totals.get(index, 0) > 0.5) for index in range(len(self._layers))]
        settlement = _apply_annual_terms(totals[_LOSS], claims, self._contracts, self._recorded)
        return _Block(settlement, np.array(exhaustion), excess_sums)

    def _iter_members(self, block: int) -> Iterator[tuple[str, Outcomes]]:
        model = self._model
        for member, scores in model.draw_scores(model.dependent_members, BLOCK_SIZE, block):
            yield member.key, _reorder_by_scores(self._simulate_member(member, block), scores)
        for member in self._members:
            if member.group not in model.groups:
                yield member.key, self._simulate_member(member, block)

    def _simulate_member(self, member: Member, block: int) -> Outcomes:
        rng = create_rng(self._model.seed, f"events of {member.key}", block)
        row_policies = self._row_policies[member.key]
        if len(set(row_policies)) == 1 and member.key in self._excess_means:
            layers = [self._layers[index] for index in row_policies[0]]
            return simulate_event_sums(
                member.annual_loss,
                lambda amounts: self._compute_outcomes({row_policies[0]: amounts}),
                [edge for layer in layers for edge in (layer.retention, layer.exhaustion_point)],
                rng,
            )
        rows = {each: np.array([row == each for row in row_policies]) for each in set(row_policies)}
        return simulate_row_sums(
            member,
            lambda amounts: self._compute_outcomes(
                {policies: amounts[is_row].sum(axis=0) for policies, is_row in rows.items()}
            ),
            rng,
        )

    def _compute_outcomes(self, losses: dict[PolicyIndices, Array]) -> Outcomes:
        """The outcomes of events, whose `losses` are split by the policies that cover them."""
        total = _sum_arrays(list(losses.values()))
        outcomes: Outcomes = {_LOSS: total, _EXCESS: np.maximum(total - self._threshold, 0)}
        outcomes.update(apply_layers(losses, self._layers).items())
        for index in self._recorded:
            if covered := [amounts for policies, amounts in losses.items() if index in policies]:
                point = self._layers[index].exhaustion_point * EXHAUSTION_RATIO
                outcomes[index] = (_sum_arrays(covered) > point).astype(float)
        return outcomes


def _apply_annual_terms(
    losses: Array, claims: Claims, contracts: Sequence[Contract], recorded: Collection[int]
) -> _Settlement:
    """Apply the annual terms of `contracts` to the year's `claims` under their event terms."""
    layers, batch_size = [each.terms.per_year for each in contracts], len(losses) // BATCH_COUNT
    payments, standalone = np.zeros((2, len(contracts), BATCH_COUNT))
    retained, recorded_claims = losses, {}
    for payers, amounts in apply_layers(claims, layers).items():
        retained = retained - amounts
        payments[list(payers)] += _sum_batches(amounts) / (batch_size * len(payers))
        standalone[list(payers)] += _sum_batches(amounts) / batch_size
    for index in recorded:
        own_claims = [amounts for policies, amounts in claims.items() if index in policies]
        recorded_claims[index] = _sum_arrays(own_claims or [np.zeros(len(losses))])
    retained = np.maximum(retained, 0).round(_RETAINED_DECIMALS)
    return _Settlement(retained, recorded_claims, payments, standalone)


def _sum_batches(values: Array) -> Array:
    """Sum the last axis in `BATCH_COUNT` consecutive groups."""
    return values.reshape(*values.shape[:-1], BATCH_COUNT, -1).sum(axis=-1)


def _sum_arrays(arrays: Sequence[Array]) -> Array:
    return sum(arrays[1:], arrays[0])


def _add_outcomes(totals: Outcomes, outcomes: Outcomes) -> None:
    for key, values in outcomes.items():
        if key in totals:
            totals[key] += values
        else:
            totals[key] = values


def _reorder_by_scores(outcomes: Outcomes, scores: Scores) -> Outcomes:
    """Permute the years of `outcomes` so that their losses have the ranks of `scores`."""
    if not outcomes:
        return outcomes
    loss_years = np.flatnonzero(outcomes[_LOSS])
    sources = loss_years[np.argsort(outcomes[_LOSS][loss_years])]
    targets = np.argsort(scores)[len(scores) - len(sources) :]
    reordered: dict[Hashable, Array] = {key: np.zeros(len(scores)) for key in outcomes}
    for key, values in outcomes.items():
        reordered[key][targets] = values[sources]
    return reordered
