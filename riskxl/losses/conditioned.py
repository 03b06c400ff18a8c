"""The total of an event's rows, by conditioning on the number of occurrences.

Given n occurrences the rows are independent, whatever each has drawn once. So the cost is the sum
of the rows' costs, where a scenario for each combination of their parameters would be the product.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, cached_property, reduce
from math import ceil, fsum, inf

import numpy as np

from riskxl.distributions import DiscreteMeasure, Distribution
from riskxl.distributions.derived.product import multiply_factors
from riskxl.distributions.hashing import get_cached_hash
from riskxl.distributions.transform import TransformDistribution
from riskxl.losses.compound import Compound
from riskxl.losses.event_loss import EventLoss, Row, build_marginal_severity
from riskxl.losses.event_sampling import sample_row_totals
from riskxl.losses.high_counts import COUNT_TAIL, build_high_count_rule, compute_model_complements
from riskxl.losses.multiplied_sums import ComplementTable, MultipliedSums
from riskxl.losses.row_scenarios import ModelNodes
from riskxl.losses.two_point import compute_mixed_binomial_pmf
from riskxl.numerics.cache import memoize
from riskxl.numerics.discrete_measure import Array, ComplexArray
from riskxl.numerics.exponential_sum import require_product_limit
from riskxl.numerics.laplace_grid import LaplaceGrid, convolve_transforms

MAX_COUNT = 512  # Tuned: the highest count that is treated on its own.
_MAX_TABLE_SIZE = 2**18  # Tuned: complex numbers in one slice of a table.
_MAX_ENUMERATION_COST = 2**23  # Tuned for run time, in atoms.
_PART_OVERHEAD = 32  # Tuned: the fixed cost of one measure, in atoms.
_NEGLIGIBLE_PROBABILITY = 1e-16  # Derived: the rounding error of a probability near 1.


@dataclass(frozen=True)
class ConditionedTotal(TransformDistribution):
    """The sum of the losses of `rows` over `count` occurrences."""

    count: Distribution
    rows: tuple[Row, ...]

    __hash__ = get_cached_hash

    @cached_property
    def _pmf(self) -> Array:
        """P(N = n) up to `MAX_COUNT`. A negligible tail is added to the last element."""
        atoms = self.count.atoms.select(self.count.atoms.values <= MAX_COUNT)
        pmf = np.bincount(np.rint(atoms.values).astype(int), atoms.weights, 1).astype(float)
        tails = 1 - np.cumsum(pmf)
        if (is_negligible := tails <= max(COUNT_TAIL * tails[0], 1e-13)).any():
            pmf = pmf[: is_negligible.argmax() + 1]
            pmf[-1] += 1 - pmf.sum()
        return pmf

    @cached_property
    def _high_counts(self) -> DiscreteMeasure:
        mass = 1 - float(self._pmf.sum())
        return build_high_count_rule(self.count, MAX_COUNT, mass if mass > 1e-14 else 0.0)

    def _combine_high_counts(
        self, transform: Callable[[MultipliedSums], ComplexArray]
    ) -> ComplexArray:
        """The part of the complement from `_high_counts`, given those of single losses."""
        counts = self._high_counts

        def evaluate_model(model: EventLoss) -> ComplexArray:
            primary, secondary = map(transform, self._build_sums(model))
            nodes = ModelNodes(model, self.count)
            return model.weight * compute_model_complements(nodes, primary, secondary, counts)

        rows = (reduce(np.add, map(evaluate_model, row)) for row in self.rows)
        return counts.weights @ reduce(convolve_transforms, rows)

    @cached_property
    def _proxy(self) -> Distribution:
        """A compound with the same bounds, and much the same scale."""
        rows = tuple(
            tuple(
                model.substitute_multipliers(
                    model.loss_multiplier.estimate_upper_quantile(0.01),
                    model.secondary_multiplier.estimate_upper_quantile(0.01),
                )
                for model in row
            )
            for row in self.rows
        )
        return Compound(self.count, build_marginal_severity(rows))

    @cached_property
    def support(self) -> tuple[float, float]:
        return Compound(self.count, build_marginal_severity(self.rows)).support

    @cached_property
    def _row_means(self) -> list[float]:
        return [fsum(model.weight * model.mean for model in row) for row in self.rows]

    @cached_property
    def mean(self) -> float:
        return multiply_factors([self.count.mean, fsum(self._row_means)])

    @cached_property
    def variance(self) -> float:
        """By the law of total variance, given the count."""
        count, moments = self.count, np.zeros(2)
        for model in (model for row in self.rows for model in row):
            moments += model.weight * np.array(model.compute_product_moments())
        if inf in (moments[0], count.variance):
            return inf
        parameter_variance = max(moments[1] - fsum(mean**2 for mean in self._row_means), 0)
        return float(
            count.mean * (moments[0] - moments[1])
            + (count.variance + count.mean**2) * parameter_variance
            + count.variance * fsum(self._row_means) ** 2
        )

    @cached_property
    def lattice_span(self) -> float:
        return self._proxy.lattice_span

    @property
    def variates_per_sample(self) -> float:
        return self._proxy.variates_per_sample

    def estimate_upper_quantile(self, tail: float) -> float:
        return min(self._proxy.estimate_upper_quantile(tail), self.support[1])

    def sample(self, rng: np.random.Generator, size: int) -> Array:
        return sample_row_totals(self.rows, self.count.sample(rng, size), rng).sum(axis=0)

    def _build_sums(self, model: EventLoss) -> tuple[MultipliedSums, MultipliedSums]:
        limits = self.count, len(self._pmf) - 1
        return (
            MultipliedSums(model.loss, model.loss_multiplier, *limits),
            MultipliedSums(model.secondary_loss, model.secondary_multiplier, *limits),
        )

    def _thin_table(self, probability: Distribution, table: ComplexArray) -> ComplexArray:
        """From a value for each count of retained events, the mean for each count of trials."""
        if probability.support == (1, 1):
            return table
        matrix = _build_thinning_matrix(probability, len(self._pmf) - 1)
        return (matrix @ table.view(float)).view(complex)

    def _combine_tables(
        self, tables: dict[EventLoss, list[ComplementTable]], columns: slice
    ) -> ComplexArray:
        def evaluate_model(model: EventLoss) -> ComplexArray:
            table = tables[model][0](columns)
            if model.has_secondary:
                secondary = self._thin_table(model.secondary_chance, tables[model][1](columns))
                table = convolve_transforms(table, secondary)
            return model.weight * self._thin_table(model.vulnerability, table)

        rows = (reduce(np.add, map(evaluate_model, row)) for row in self.rows)
        return self._pmf @ reduce(convolve_transforms, rows)

    @memoize
    def compute_laplace_complement(self, grid: LaplaceGrid) -> ComplexArray:
        models = [model for row in self.rows for model in row]
        require_product_limit(16 * len(models) * len(self._pmf) * grid.terms)
        if len(self._high_counts):
            node_count = sum(ModelNodes(model, self.count).scenario_count for model in models)
            require_product_limit(node_count * len(self._high_counts) * grid.terms)
        build_table = cache(lambda sums: sums.build_complement_table(grid))
        tables = {
            model: list(map(build_table, self._build_sums(model)[: 1 + model.has_secondary]))
            for model in models
        }
        step = min(_MAX_TABLE_SIZE // len(self._pmf), 2**10)

        def evaluate_columns(columns: slice) -> ComplexArray:
            complement = self._combine_tables(tables, columns)
            if len(self._high_counts):
                complement += self._combine_high_counts(lambda sums: transform(sums)[:, columns])
            return complement

        transform = cache(lambda sums: sums.transform_nodes(grid))
        starts = range(0, grid.terms + 1, step)
        return np.concatenate([evaluate_columns(slice(start, start + step)) for start in starts])

    @property
    @memoize
    def atoms(self) -> DiscreteMeasure:
        """The atoms for each count, until the rest are so many that they count as a density."""
        cost = 0

        def mix(weights: Array, get_atoms: Callable[[int], DiscreteMeasure]) -> DiscreteMeasure:
            nonlocal cost
            indices = np.flatnonzero(weights > _NEGLIGIBLE_PROBABILITY).tolist()
            parts = [(weights[i], atoms) for i in indices if len(atoms := get_atoms(i))]
            cost += sum(len(atoms) + _PART_OVERHEAD for _, atoms in parts)
            return DiscreteMeasure.from_weighted_parts(parts).merge_ties()

        def build_model_table(model: EventLoss) -> Callable[[int], DiscreteMeasure]:
            primary, secondary = (sums.build_atom_table() for sums in self._build_sums(model))
            hits, secondary_probabilities = (
                _build_thinning_matrix(probability, len(self._pmf) - 1)
                for probability in (model.vulnerability, model.secondary_chance)
            )

            @cache
            def get_hit_atoms(k: int) -> DiscreteMeasure:
                atoms = primary(k)
                return (
                    atoms.convolve(mix(secondary_probabilities[k], secondary))
                    if len(atoms)
                    else atoms
                )

            return lambda n: mix(hits[n], get_hit_atoms)

        tables = [[(m.weight, build_model_table(m)) for m in row] for row in self.rows]
        terms = []
        if len(self._high_counts):
            nonzero = self._combine_high_counts(lambda sums: sums.nonzero_probabilities)[0].real
            terms.append((max(self._high_counts.mass - nonzero, 0), DiscreteMeasure.from_point(0)))
        for n in np.flatnonzero(self._pmf > _NEGLIGIBLE_PROBABILITY).tolist():
            rows = [
                DiscreteMeasure.from_weighted_parts((w, table(n)) for w, table in row).merge_ties()
                for row in tables
            ]
            terms.append((self._pmf[n], atoms := DiscreteMeasure.convolve_all(rows)))
            cost += len(atoms)
            if cost > _MAX_ENUMERATION_COST or atoms.mass < _NEGLIGIBLE_PROBABILITY:
                break
        return DiscreteMeasure.from_weighted_parts(terms).merge_ties()


@memoize
def _build_thinning_matrix(probability: Distribution, max_count: int) -> Array:
    """P(k of n events are retained) at [n, k], with `probability` drawn once."""
    breakpoints = np.sin(np.linspace(0, np.pi / 2, ceil(max_count**0.5) + 1)) ** 2
    rule = probability.build_quadrature(breakpoints).merge_ties()
    rule = DiscreteMeasure(rule.values.clip(0, 1), rule.weights / rule.mass)
    matrix, k = np.zeros((max_count + 1, max_count + 1)), np.arange(max_count + 1.0)
    matrix[-1] = compute_mixed_binomial_pmf(max_count, rule)
    for n in range(max_count, 0, -1):
        # Events are exchangeable, so removing one at random gives the pmf for one fewer.
        removed = matrix[n, : n + 1] * (k[: n + 1] / n)
        matrix[n - 1, :n] = matrix[n, :n] - removed[:-1] + removed[1:]
    return matrix
