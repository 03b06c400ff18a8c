"""Distributions that consist only of atoms."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from riskxl.distributions.base import Branches, Distribution
from riskxl.distributions.decomposition import list_branches
from riskxl.distributions.domains import ANY
from riskxl.numerics.discrete_measure import (
    Array,
    ComplexArray,
    DiscreteMeasure,
    Reals,
)
from riskxl.numerics.laplace_grid import LaplaceGrid


@dataclass(frozen=True)
class Constant(Distribution):
    """The degenerate distribution, with P(X = `value`) = 1."""

    value: float

    domains = {"value": ANY}

    @cached_property
    def support(self) -> tuple[float, float]:
        return self.value, self.value

    @cached_property
    def mean(self) -> float:
        return self.value

    @cached_property
    def variance(self) -> float:
        return 0.0

    @cached_property
    def atoms(self) -> DiscreteMeasure:
        return DiscreteMeasure.from_point(self.value)

    def sf(self, x: Reals) -> Array:
        return self.atoms.sf(x)

    def _quantile(self, p: float) -> float:
        return self.value

    def sample(self, rng: np.random.Generator, size: int) -> Array:
        return np.full(size, self.value)

    def compute_laplace_complement(self, grid: LaplaceGrid) -> ComplexArray:
        if not self.value:
            return np.zeros(grid.terms + 1, dtype=complex)
        return grid.transform_atoms(self.atoms)


@dataclass(frozen=True)
class Discrete(Distribution):
    """A finite distribution: `points` holds the sorted values and their probabilities."""

    points: DiscreteMeasure

    @cached_property
    def support(self) -> tuple[float, float]:
        return float(self.points.values[0]), float(self.points.values[-1])

    @property
    def atoms(self) -> DiscreteMeasure:
        return self.points

    def sf(self, x: Reals) -> Array:
        return self.points.sf(x)

    def _quantile(self, p: float) -> float:
        return self.points.quantile(p)

    def sample(self, rng: np.random.Generator, size: int) -> Array:
        return rng.choice(self.points.values, size, p=self.points.weights)

    def compute_laplace_complement(self, grid: LaplaceGrid) -> ComplexArray:
        return grid.transform_atoms(self.points)


@list_branches.register(Discrete)
def _list_discrete_branches(distribution: Discrete) -> Branches:
    return tuple(
        zip(
            distribution.points.weights.tolist(),
            map(Constant, distribution.points.values),
            strict=True,
        )
    )
