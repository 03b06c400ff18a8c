"""Distributions that have their own parameters, and delegate computation to an equivalent one."""

from abc import abstractmethod
from collections.abc import Sequence
from functools import cached_property
from typing import Self

import numpy as np

from riskxl.distributions.base import (
    Branches,
    ContinuousComponents,
    Distribution,
    Rows,
    compute_laplace_complements,
)
from riskxl.distributions.counting import compute_count_pmf, compute_pgf_complement
from riskxl.distributions.decomposition import discretize, list_branches, list_summands
from riskxl.distributions.gauss_rule import build_gauss_rule
from riskxl.distributions.mode import find_mode
from riskxl.numerics.batching import Task
from riskxl.numerics.discrete_measure import Array, ComplexArray, DiscreteMeasure, Reals
from riskxl.numerics.laplace_grid import LaplaceGrid
from riskxl.numerics.lattice import Lattice
from riskxl.numerics.singular import SingularTerm


class DelegatingDistribution(Distribution):
    @cached_property
    @abstractmethod
    def delegate(self) -> Distribution: ...

    @cached_property
    def support(self) -> tuple[float, float]:
        return self.delegate.support

    @cached_property
    def mean(self) -> float:
        return self.delegate.mean

    @cached_property
    def variance(self) -> float:
        return self.delegate.variance

    @property
    def atoms(self) -> DiscreteMeasure:
        return self.delegate.atoms

    @property
    def continuous_components(self) -> ContinuousComponents:
        return self.delegate.continuous_components

    @property
    def singular_terms(self) -> tuple[SingularTerm, ...]:
        return self.delegate.singular_terms

    @property
    def has_closed_form(self) -> bool:
        return self.delegate.has_closed_form

    @property
    def variates_per_sample(self) -> float:
        return self.delegate.variates_per_sample

    @property
    def effective_minimum(self) -> float:
        return self.delegate.effective_minimum

    @property
    def lattice_span(self) -> float:
        return self.delegate.lattice_span

    def sf(self, x: Reals) -> Array:
        return self.delegate.sf(x)

    def cdf(self, x: Reals) -> Array:
        return self.delegate.cdf(x)

    def pdf(self, x: Reals) -> Array:
        return self.delegate.pdf(x)

    def _quantile(self, p: float) -> float:
        return self.delegate._quantile(p)

    def solve_sf(self, x: Reals) -> Task[Array]:
        return self.delegate.solve_sf(x)

    def _solve_quantile(self, p: float) -> Task[float]:
        return self.delegate._solve_quantile(p)

    def _solve_tvar(self, p: float) -> Task[float]:
        return self.delegate._solve_tvar(p)

    def limited_expected_value(self, x: Reals) -> Array:
        return self.delegate.limited_expected_value(x)

    def estimate_upper_quantile(self, tail: float) -> float:
        return self.delegate.estimate_upper_quantile(tail)

    def sample(self, rng: np.random.Generator, size: int) -> Array:
        return self.delegate.sample(rng, size)

    @classmethod
    def transform_batch(cls, models: Sequence[Self], grids: Sequence[LaplaceGrid]) -> Rows:
        return compute_laplace_complements([model.delegate for model in models], grids)


@find_mode.register(DelegatingDistribution)
def _find_delegating_distribution_mode(distribution: DelegatingDistribution) -> float:
    return find_mode(distribution.delegate)


@list_summands.register(DelegatingDistribution)
def _list_delegating_distribution_summands(
    distribution: DelegatingDistribution,
) -> tuple[Distribution, ...]:
    return list_summands(distribution.delegate)


@list_branches.register(DelegatingDistribution)
def _list_delegating_distribution_branches(distribution: DelegatingDistribution) -> Branches:
    return list_branches(distribution.delegate)


@discretize.register(DelegatingDistribution)
def _discretize_delegating_distribution(
    distribution: DelegatingDistribution, lattice: Lattice
) -> Array:
    return discretize(distribution.delegate, lattice)


@compute_count_pmf.register(DelegatingDistribution)
def _compute_delegating_distribution_count_pmf(distribution: DelegatingDistribution) -> Array:
    return compute_count_pmf(distribution.delegate)


@build_gauss_rule.register(DelegatingDistribution)
def _build_delegating_distribution_gauss_rule(
    distribution: DelegatingDistribution, count: int
) -> DiscreteMeasure:
    return build_gauss_rule(distribution.delegate, count)


@compute_pgf_complement.register(DelegatingDistribution)
def _compute_delegating_distribution_pgf_complement(
    distribution: DelegatingDistribution, complement: ComplexArray
) -> ComplexArray:
    return compute_pgf_complement(distribution.delegate, complement)
