"""An annual loss as a mixture of scenarios, which are drawn once a year.

A scenario fixes the uncertain parameters of the severity. Given the scenario, events are
independent, so the year's loss is a compound. (An uncertain rate is already part of the count.)
"""

from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np

from riskxl.distributions import DiscreteMeasure, Distribution, Mixture
from riskxl.distributions.base import Rows, compute_laplace_complements
from riskxl.distributions.counting import compute_pgf_complement
from riskxl.distributions.decomposition import discretize
from riskxl.distributions.derived.product import multiply_factors
from riskxl.distributions.hashing import get_cached_hash
from riskxl.distributions.transform import TransformDistribution
from riskxl.losses.compound import Compound
from riskxl.losses.two_point import list_two_point_atoms
from riskxl.numerics.batching import iter_blocks
from riskxl.numerics.cache import memoize, memoize_rows
from riskxl.numerics.discrete_measure import Array, ComplexArray
from riskxl.numerics.laplace_grid import LaplaceGrid
from riskxl.numerics.lattice import Lattice
from riskxl.numerics.singular import SingularTerm


class Scenario(NamedTuple):
    """A compound distribution that holds with probability `weight`."""

    weight: float
    event_count: Distribution
    severity: Distribution


@dataclass(frozen=True)
class ScenarioMixture(TransformDistribution):
    """The sum of `count` events. Scenario i has probability `weights[i]`, and in it each event
    is drawn from `severities[j]` with probability `shares[i][j]`."""

    count: Distribution
    severities: tuple[Distribution, ...]
    weights: tuple[float, ...] = (1.0,)
    shares: tuple[tuple[float, ...], ...] = ((1.0,),)

    __hash__ = get_cached_hash

    def simplify(self) -> Distribution:
        """The same distribution, as a plain compound if there is one scenario."""
        if len(self.weights) == len(self.severities) == 1:
            return Compound(self.count, self.severities[0])
        return self._compounds[0] if len(self.weights) == 1 else self

    def map_severities(self, transform: Callable[[Distribution], Distribution]) -> ScenarioMixture:
        return replace(self, severities=tuple(map(transform, self.severities)))

    @cached_property
    def scenarios(self) -> tuple[Scenario, ...]:
        return tuple(
            Scenario(
                weight,
                self.count,
                Mixture.from_weighted_parts(zip(shares, self.severities, strict=True)),
            )
            for weight, shares in zip(self.weights, self.shares, strict=True)
        )

    @cached_property
    def event_rates(self) -> list[float]:
        """The expected number of events a year from each of `severities`."""
        return [
            multiply_factors([self.count.mean, share])
            for share in np.dot(self.weights, self.shares)
        ]

    def compute_event_exceedance(self, amount: float) -> float:
        """The probability that some event of the year exceeds `amount`."""
        exceedances = np.dot(self.shares, [severity.sf(amount) for severity in self.severities])
        return float(
            compute_pgf_complement(self.count, exceedances.astype(complex)).real @ self.weights
        )

    @cached_property
    def _compounds(self) -> tuple[Compound, ...]:
        return tuple(Compound(count, severity) for _, count, severity in self.scenarios)

    @cached_property
    def _mixture(self) -> Mixture:
        return Mixture(self.weights, self._compounds)

    @cached_property
    def support(self) -> tuple[float, float]:
        return self._mixture.support

    @cached_property
    def mean(self) -> float:
        return self._mixture.mean

    @cached_property
    def variance(self) -> float:
        return self._mixture.variance

    @cached_property
    def lattice_span(self) -> float:
        return self._mixture.lattice_span

    @property
    def variates_per_sample(self) -> float:
        return self._mixture.variates_per_sample

    @property
    def singular_terms(self) -> tuple[SingularTerm, ...]:
        return self._mixture.singular_terms

    def sample(self, rng: np.random.Generator, size: int) -> Array:
        return self._mixture.sample(rng, size)

    @memoize
    def estimate_upper_quantile(self, tail: float) -> float:
        """The estimate for the scenario whose mean is exceeded with probability `tail`."""
        order = np.argsort([-compound.mean for compound in self._compounds], kind="stable")
        index = np.cumsum(np.take(self.weights, order))[:-1].searchsorted(tail)
        return self._compounds[order[index]].estimate_upper_quantile(tail)

    @property
    def batch_key(self) -> Hashable:
        return ScenarioMixture, len(self.severities)

    @classmethod
    def transform_batch(cls, models: Sequence[Self], grids: Sequence[LaplaceGrid]) -> Rows:
        return _transform_scenario_mixtures(models, grids)

    def _mix_transforms(self, severities: Rows, grid: LaplaceGrid) -> ComplexArray:
        """The Laplace complement from those of `severities`, with an axis of scenarios."""
        total = np.zeros(grid.terms + 1, dtype=complex)
        weights, shares = np.array(self.weights), np.array(self.shares)
        shares /= shares.sum(axis=1, keepdims=True)
        for block in iter_blocks(range(len(weights)), grid.terms // 4):
            complements = np.einsum("sj,jk->sk", shares[block], severities)
            for scenario, complement in zip(block, complements, strict=True):
                self._compounds[scenario].extrapolate_last_term(complement, grid)
            totals = compute_pgf_complement(self.count, complements.ravel())
            total += np.einsum("s,sk->k", weights[block], totals.reshape(complements.shape))
        return total / weights.sum()

    @property
    @memoize
    def atoms(self) -> DiscreteMeasure:
        amounts = [severity.support[0] for severity in self.severities]
        is_fixed = all(severity.support[0] == severity.support[1] for severity in self.severities)
        if is_fixed and len(set(amounts)) == len(amounts) == 2:
            probability = DiscreteMeasure(np.array(self.shares)[:, 1], np.array(self.weights))
            return list_two_point_atoms(self.count, amounts[0], amounts[1], probability)
        return self._mixture.atoms


@memoize_rows
def _transform_scenario_mixtures(
    models: Sequence[ScenarioMixture], grids: Sequence[LaplaceGrid]
) -> Rows:
    severities = [severity for model in models for severity in model.severities]
    repeated_grids = [grid for grid in grids for _ in models[0].severities]
    complements = compute_laplace_complements(severities, repeated_grids)
    by_model = complements.reshape(len(models), -1, complements.shape[1])
    return list(map(ScenarioMixture._mix_transforms, models, by_model, grids, strict=True))


@discretize.register(ScenarioMixture)
def _discretize_scenario_mixture(distribution: ScenarioMixture, lattice: Lattice) -> Array:
    return discretize(distribution._mixture, lattice)
