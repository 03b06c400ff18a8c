"""Exceedance probabilities at a large atom or density jump that far smaller losses smooth slightly.

No Fourier grid spans both scales. So the large summand's atoms are enumerated, and its singular
terms integrated directly, against the other summands, which are computed at their own scale.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from riskxl.distributions.base import Distribution
from riskxl.distributions.decomposition import list_summands
from riskxl.distributions.derived.sum import Sum
from riskxl.distributions.transform import TransformDistribution, find_conditioning
from riskxl.errors import AccuracyError
from riskxl.numerics.discrete_measure import FULL_MASS, Array, ComplexArray
from riskxl.numerics.inversion import MIN_PROBABILITY, TOLERANCE
from riskxl.numerics.laplace_grid import LaplaceGrid
from riskxl.numerics.singular import NEAR_JUMP, Density

_MAX_SINGULARITIES = 64  # Tuned: each costs one evaluation of the other summands.
_MIN_LOCATION = 0.125  # Tuned, relative to x: smaller summands barely shorten the grid.
_NODE_COUNTS = (2**9, 2**11, 2**13)  # Tuned.


@dataclass(frozen=True)
class RegularPart(TransformDistribution):
    """`base`, conditional on lying outside its atoms and its singular terms."""

    base: Distribution

    @cached_property
    def probability(self) -> float:
        return (
            1 - self.base.atoms.mass - sum(term.offsets.mass for term in self.base.singular_terms)
        )

    @cached_property
    def support(self) -> tuple[float, float]:
        return self.base.support

    @cached_property
    def mean(self) -> float:
        terms = self.base.singular_terms
        singular = sum(t.offsets.first_moment + t.offsets.mass * t.component.mean for t in terms)
        return max(self.base.mean - self.base.atoms.first_moment - singular, 0) / self.probability

    @cached_property
    def variance(self) -> float:
        """That of `base`: it only selects the first grid."""
        return self.base.variance

    @property
    def lattice_span(self) -> float:
        return self.base.lattice_span

    def estimate_upper_quantile(self, tail: float) -> float:
        return self.base.estimate_upper_quantile(tail)

    def compute_laplace_complement(self, grid: LaplaceGrid) -> ComplexArray:
        singular = sum(term.compute_laplace_complement(grid) for term in self.base.singular_terms)
        discrete = grid.transform_atoms(self.base.atoms) if len(self.base.atoms) else 0
        return (self.base.compute_laplace_complement(grid) - discrete - singular) / self.probability

    def sample(self, rng: np.random.Generator, size: int) -> Array:
        raise NotImplementedError("RegularPart exists only inside Conditioning.sf.")


class Conditioning(NamedTuple):
    """A sum, as one summand and the sum of the others."""

    summand: Distribution
    rest: Sum

    @property
    def is_discrete(self) -> bool:
        return self.summand.atoms.mass >= FULL_MASS

    def sf(self, x: float) -> float:
        atoms, regular = self.summand.atoms, RegularPart(self.summand)
        total = float(atoms.weights @ self.rest.sf(x - atoms.values))
        for offsets, component in self.summand.singular_terms:
            for offset, weight in zip(offsets.values, offsets.weights, strict=True):
                total += weight * _integrate_sf(component, self.rest, x - offset)
        if regular.probability > 1 - FULL_MASS:
            total += regular.probability * float(Sum((regular, *self.rest.parts)).sf(x))
        return total

    def limited_expected_value(self, x: float) -> float:
        """Requires a discrete `summand`."""
        atoms = self.summand.atoms
        return float(
            atoms.weights @ (atoms.values + self.rest.limited_expected_value(x - atoms.values))
        )


@find_conditioning.register(Distribution)
def _separate_singular_summand(distribution: Distribution, x: float) -> Conditioning | None:
    """Separate the summand with the largest atom or density jump up to `x`, if it is near `x`."""
    summands = list(list_summands(distribution))
    if len(summands) < 2 or distribution.effective_minimum:
        return None
    locations = [_locate_singularity(summand, x) for summand in summands]
    if max(locations) < _MIN_LOCATION * x:
        return None
    summand = summands.pop(int(np.argmax(locations)))
    return Conditioning(summand, Sum(tuple(summands)))


def _locate_singularity(summand: Distribution, x: float) -> float:
    """The largest atom or density jump up to about `x`; 0 if there are too many to condition on."""
    terms = summand.singular_terms
    if len(summand.atoms) + sum(len(term.offsets) for term in terms) > _MAX_SINGULARITIES:
        return 0.0
    values = np.concatenate([summand.atoms.values, *(term.jumps for term in terms)])
    return float(values[values < x * (1 + NEAR_JUMP)].max(initial=0))


def _integrate_sf(component: Density, rest: Distribution, x: float) -> float:
    """E[component.sf(x - rest)], with that sf linear between nodes. `rest` is non-negative."""
    low, high = component.support[0], min(component.support[1], x)
    if x <= low * (1 + 1e-9):
        return 1.0

    def integrate(nodes: Array, limited_means: Array) -> float:
        slopes = np.diff(component.sf(x - nodes)) / np.diff(nodes)
        return float(component.sf(x) + slopes @ np.diff(limited_means))

    for node_count in _NODE_COUNTS:
        fractions = np.sin(np.linspace(0, np.pi / 2, node_count + 1)) ** 2
        nodes = np.unique(x - high + (high - low) * fractions)
        means = rest.limited_expected_value(nodes)
        subset = np.unique(np.append(np.arange(0, len(nodes), 2), len(nodes) - 1))
        fine, coarse = integrate(nodes, means), integrate(nodes[subset], means[subset])
        if abs(fine - coarse) <= TOLERANCE * max(fine, MIN_PROBABILITY):
            return fine + (fine - coarse) / 3  # Richardson extrapolation.
    raise AccuracyError(
        f"The probability of exceeding {x:,.6g} did not converge at a density jump.",
        "Ask for a slightly different amount.",
    )
