"""The terms of a distribution in which its density jumps, so that they can be evaluated exactly.

A Fourier series converges only as 1 / terms at a density jump, such as the maximum of a PERT whose
mode is its maximum. The jump survives only in outcomes with exactly one continuous loss. Those
have a closed form, and without them the series converges as 1 / terms^2.
"""

from collections.abc import Sequence
from math import inf
from typing import NamedTuple, Protocol

import numpy as np

from riskxl.numerics.discrete_measure import Array, ComplexArray, DiscreteMeasure, Reals
from riskxl.numerics.laplace_grid import LaplaceGrid

_EDGE_FRACTION = 1e-3  # Tuned: the width of an edge, as a fraction of the interquartile range.
NEAR_JUMP = 1e-3  # Tuned: the distance from a jump, relative to the amount.
_MAX_OFFSETS = 2**10  # Tuned. Lighter offsets stay in the series, whose error estimate covers them.


class Density(Protocol):
    """A continuous distribution with closed-form probabilities."""

    @property
    def support(self) -> tuple[float, float]: ...
    @property
    def mean(self) -> float: ...

    def sf(self, x: Reals) -> Array: ...
    def cdf(self, x: Reals) -> Array: ...
    def isf(self, tail: Reals) -> Array: ...
    def compute_laplace_complement(self, grid: LaplaceGrid) -> ComplexArray: ...


class SingularTerm(NamedTuple):
    """The measure of `component` plus an independent offset. Its mass is that of `offsets`."""

    offsets: DiscreteMeasure
    component: Density

    def convolve_offsets(self, atoms: DiscreteMeasure) -> SingularTerm:
        offsets = self.offsets.convolve(atoms)
        if len(offsets) > _MAX_OFFSETS:
            offsets = offsets.select(np.sort(np.argsort(offsets.weights)[-_MAX_OFFSETS:]))
        return SingularTerm(offsets, self.component)

    def sf(self, x: Array) -> Array:
        return self.component.sf(np.subtract.outer(x, self.offsets.values)) @ self.offsets.weights

    @property
    def jumps(self) -> Array:
        """The values at which the density may jump."""
        return np.add.outer(self.offsets.values, self.component.support).ravel()

    def compute_laplace_complement(self, grid: LaplaceGrid) -> ComplexArray:
        offset_complement = grid.transform_atoms(self.offsets)
        remainder = self.offsets.mass - offset_complement
        return offset_complement + remainder * self.component.compute_laplace_complement(grid)


def has_density_jump(component: Density) -> bool:
    """Whether the density rises from a bound of the support faster than linearly."""
    low, high = component.support
    width = _EDGE_FRACTION * float(component.isf(0.25) - component.isf(0.75))
    lower_mass = float(component.cdf(low + width)) if low > -inf else 0.0
    upper_mass = float(component.sf(high - width)) if high < inf else 0.0
    return max(lower_mass, upper_mass) > _EDGE_FRACTION**2


def convolve_terms(
    terms: Sequence[SingularTerm], atoms: DiscreteMeasure
) -> tuple[SingularTerm, ...]:
    """Add independent `atoms` to each of `terms`, and drop the terms left with no mass."""
    convolved = (term.convolve_offsets(atoms) for term in terms if len(atoms))
    return tuple(term for term in convolved if term.offsets.mass > 0)
