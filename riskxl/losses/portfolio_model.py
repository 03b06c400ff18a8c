"""A portfolio's total under a dependence model: computed if independent, otherwise simulated."""

from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from math import fsum, isinf

import numpy as np

from riskxl.distributions import Distribution
from riskxl.errors import error_context
from riskxl.losses.dependence.independent import Independent
from riskxl.losses.dependence.protocol import DependenceModel
from riskxl.losses.dependence.quantile_table import (
    Scores,
    build_quantile_table,
    compute_tail_stop_loss,
    prepare_quantile_tables,
)
from riskxl.losses.portfolio import Member, Portfolio
from riskxl.losses.result import Estimate, LossResult
from riskxl.losses.row_shares import RowShares
from riskxl.losses.simulation.sampling import create_rng
from riskxl.losses.simulation.simulated_loss import (
    BATCH_COUNT,
    BLOCK_SIZE,
    ROUNDING_TOLERANCE,
    SimulatedLoss,
    compute_control_variate_sums,
    compute_standard_error,
    simulate_until_converged,
)
from riskxl.losses.tail_allocation import allocate_tvar
from riskxl.numerics.discrete_measure import Array

CONTROL_VARIATE_TAIL = 0.005  # Tuned: the total's exceedance probability at the threshold.
_PILOT_YEAR_COUNT = 2**13  # Tuned: enough to locate that threshold.
# Tuned for run time: the size of the sample in which every member is drawn separately.
_MAX_MEMBER_DRAWS = 2**27
_MAX_MEMBER_BLOCKS = 16


@dataclass(frozen=True)
class PortfolioModel:
    """The joint distribution of a portfolio's annual losses.

    Attributes
    ----------
    portfolio : Portfolio
        The members and their marginal distributions.
    dependence : DependenceModel
        Their copula. The default is `Independent`.
    seed : int
        The seed of every simulation.
    """

    portfolio: Portfolio
    dependence: DependenceModel = field(default_factory=Independent)
    seed: int = 1

    @cached_property
    def groups(self) -> dict[str, int]:
        """The size of each group of dependent members."""
        return self.dependence.count_dependent_members(self.portfolio)

    @property
    def dependent_members(self) -> list[Member]:
        return [member for member in self.portfolio.members if member.group in self.groups]

    @cached_property
    def total(self) -> LossResult:
        if self.groups:
            sample = simulate_until_converged(self.simulate_total)
            return LossResult(sample, sample, self._estimate_sd)
        return LossResult(self.portfolio.independent_total)

    def select_rows(self, keys: Collection[str]) -> PortfolioModel:
        """The model of the rows in `keys` alone, with the same dependence and random numbers."""
        return replace(self, portfolio=self.portfolio.select_rows(keys))

    def _estimate_sd(self, year_count: int) -> Estimate:
        """The total's standard deviation, from computed variances and simulated covariances."""
        variance = self.portfolio.independent_total.variance
        if isinf(variance):
            return Estimate(variance, 0.0)
        sums = {group: np.zeros(year_count) for group in self.groups}
        cross_products = np.zeros(year_count)
        for member, scores in self.draw_scores(self.dependent_members, year_count):
            deviations = member.quantile_table.interpolate(scores) - member.annual_loss.mean
            cross_products += 2 * deviations * sums[member.group]
            sums[member.group] += deviations
        variances = variance + cross_products.reshape(BATCH_COUNT, -1).mean(axis=1)
        sd = float(np.sqrt(max(variances.mean(), variance)))
        return Estimate(sd, compute_standard_error(variances) / (2 * sd) if sd else 0.0)

    def compute_total_with(self, losses: Mapping[str, Distribution]) -> LossResult:
        """The total with `losses` replaced by key. A simulation uses common random numbers."""
        changed = replace(self, portfolio=self.portfolio.replace_losses(losses))
        if year_count := self.total.year_count:
            return LossResult.from_simulation(changed.simulate_total(year_count))
        return changed.total

    def compute_p99_shift(self, losses: Mapping[str, Distribution]) -> tuple[float, float | None]:
        """The change in p99 with `losses` replaced by key, and its standard error if simulated."""
        if not self.groups:
            return self.compute_total_with(losses).quantile(0.99) - self.total.quantile(0.99), None
        before = self._member_sample
        totals = before.losses.copy()
        members = [member for member in self.portfolio.members if member.key in losses]
        for member, scores in self.draw_scores(members, before.year_count):
            totals -= member.quantile_table.interpolate(scores)
            totals += build_quantile_table(losses[member.key]).interpolate(scores)
        after = replace(before, losses=totals)
        pairs = zip((before, *before.iter_batches()), (after, *after.iter_batches()), strict=True)
        shift, *batch_shifts = (new.quantile(0.99) - old.quantile(0.99) for old, new in pairs)
        return shift, compute_standard_error(batch_shifts)

    def compute_tail_contributions(self, p: float) -> dict[str, Array]:
        """By row key, each row's mean loss in the worst 1 - `p` of the total's years.

        Element 0 is the estimate, and the rest are its values in each batch, which are all equal
        if it is computed. The contributions sum to the total's own TVaR.
        """
        if not self.groups and (parts := allocate_tvar(self.portfolio, p)):
            return {key: np.full(1 + BATCH_COUNT, part) for key, part in parts.items()}
        sample, members = self._member_sample, self.portfolio.members
        batch_weights = [_compute_tail_weights(batch, p) for batch in sample.iter_batches()]
        weights = np.stack([_compute_tail_weights(sample, p), np.concatenate(batch_weights)])
        tail_years = np.flatnonzero(weights.any(axis=0))
        weights, batches = weights[:, tail_years], tail_years // (sample.year_count // BATCH_COUNT)
        threshold, contributions = sample.quantile(p), {}
        for member, scores in self.draw_scores(members, sample.year_count):
            table = member.quantile_table
            # A year in which one member exceeds the threshold is always in the tail, so the
            # member's excess contributes its known mean.
            limited = np.minimum(table.interpolate(scores[tail_years]), threshold) * weights
            fractions, excesses = np.ones((1, 1)), np.array([table.stop_loss(threshold)])
            if member.shared_loss:
                shares = RowShares(member.shared_loss, create_rng(self.seed, f"rows {member.key}"))
                fractions = shares.get_fractions(scores[tail_years], batches)
                excesses = shares.divide_stop_loss(excesses[0], threshold)
            for key, fraction, excess in zip(member.row_keys, fractions, excesses, strict=True):
                part = limited * fraction
                estimates = np.append(part[0].sum(), np.bincount(batches, part[1], BATCH_COUNT))
                contributions[key] = estimates + excess / (1 - p)
        estimates = np.array(list(contributions.values()))
        if np.isfinite(sums := estimates.sum(axis=0)).all():
            estimates *= self.total.tvar(p) / np.where(sums > 0, sums, 1)
        return dict(zip(contributions, estimates, strict=True))

    def draw_scores(
        self, members: Collection[Member], year_count: int, block: int = 0
    ) -> Iterator[tuple[Member, Scores]]:
        return self.dependence.draw_scores(members, self.seed, year_count, block)

    def simulate_total(self, year_count: int, min_threshold: float = 0.0) -> SimulatedLoss:
        """Simulate the dependent members, and the computed sum of the rest as one more member.

        The control variate's threshold is at least `min_threshold`, the top of any insured layer.
        """
        members = self.dependent_members
        if independent := tuple(m for m in self.portfolio.members if m.group not in self.groups):
            members.append(Member("", Portfolio(independent).independent_total))
        return self._simulate_members(members, year_count, min_threshold)

    @cached_property
    def _member_sample(self) -> SimulatedLoss:
        """A sample of the total in which every member is drawn separately."""
        members = self.portfolio.members
        block_count = max(_MAX_MEMBER_DRAWS // BLOCK_SIZE // len(members), 1)
        return self._simulate_members(members, min(block_count, _MAX_MEMBER_BLOCKS) * BLOCK_SIZE)

    def _simulate_members(
        self, members: Collection[Member], year_count: int, min_threshold: float = 0.0
    ) -> SimulatedLoss:
        prepare_quantile_tables(member.annual_loss for member in members)
        pilot = np.zeros(_PILOT_YEAR_COUNT)
        for member, scores in self.draw_scores(members, _PILOT_YEAR_COUNT):
            with error_context(f"Risk {member.key}" if member.key else "The independent risks"):
                pilot += member.quantile_table.interpolate(scores)
        threshold = max(float(np.quantile(pilot, 1 - CONTROL_VARIATE_TAIL)), min_threshold)
        totals, excess_sums, excess_mean = np.zeros(year_count), np.zeros(BATCH_COUNT), 0.0
        for member, scores in self.draw_scores(members, year_count):
            losses = member.quantile_table.interpolate(scores)
            totals += losses
            excess_sums += compute_control_variate_sums(losses, threshold)
            if min_threshold:
                excess_mean += compute_tail_stop_loss(member.annual_loss, threshold)
            else:
                excess_mean += member.quantile_table.stop_loss(threshold)
        mean = fsum(member.annual_loss.mean for member in members)
        return SimulatedLoss(totals, mean, excess_sums, excess_mean)


def _compute_tail_weights(sample: SimulatedLoss, p: float) -> Array:
    """Each year's weight in the TVaR at `p`. Years tied at the quantile share the remainder."""
    threshold = sample.quantile(p)
    is_tied = np.abs(sample.losses - threshold) <= ROUNDING_TOLERANCE * threshold
    is_above = (sample.losses > threshold) & ~is_tied
    tail_count = (1 - p) * sample.year_count
    return (is_above + is_tied * (tail_count - is_above.sum()) / is_tied.sum()) / tail_count
