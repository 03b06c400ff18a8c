"""The sum of independent amounts: forms of loss, or a portfolio of risks."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from functools import cached_property, reduce
from math import dist, fsum
from typing import Any, Self

import numpy as np

from riskxl.distributions.base import Distribution, Rows, compute_laplace_complements
from riskxl.distributions.counting import combines_to_count, compute_pgf_complement
from riskxl.distributions.decomposition import discretize, list_summands
from riskxl.distributions.hashing import get_cached_hash
from riskxl.distributions.transform import TransformDistribution
from riskxl.errors import InputError
from riskxl.numerics.batching import Task, iter_blocks
from riskxl.numerics.cache import memoize, memoize_total
from riskxl.numerics.discrete_measure import FULL_MASS, Array, ComplexArray, DiscreteMeasure, Reals
from riskxl.numerics.laplace_grid import LaplaceGrid, convolve_transforms
from riskxl.numerics.lattice import Lattice
from riskxl.numerics.lattice_error import bound_lattice_error_by_frequency
from riskxl.numerics.singular import SingularTerm, convolve_terms
from riskxl.progress import track_progress

_CHUNK_SIZE = 128  # Tuned: the number of parts whose joint transform is cached as one entry.


@dataclass(frozen=True)
class Sum(TransformDistribution):
    """The sum of independent variables: its Laplace transform is the product of theirs.

    Parameters
    ----------
    parts : tuple of Distribution
        At least one summand.
    """

    parts: tuple[Distribution, ...]

    family = "sum"

    def __post_init__(self) -> None:
        if not self.parts:
            raise InputError("A sum has nothing to add.", "Give it at least one distribution.")

    __hash__ = get_cached_hash

    @classmethod
    def from_arguments(cls, *arguments: Any) -> Distribution:
        return cls(arguments)

    @property
    def arguments(self) -> tuple[tuple[str, float | Distribution], ...]:
        return tuple(("", part) for part in self.parts)

    @cached_property
    def support(self) -> tuple[float, float]:
        lows, highs = zip(*(part.support for part in self.parts), strict=True)
        return fsum(lows), fsum(highs)

    @cached_property
    def mean(self) -> float:
        return fsum(part.mean for part in self.parts)

    @cached_property
    def variance(self) -> float:
        return fsum(part.variance for part in self.parts)

    @property
    @memoize
    def atoms(self) -> DiscreteMeasure:
        return DiscreteMeasure.convolve_all([part.atoms for part in self.parts])

    @cached_property
    def singular_terms(self) -> tuple[SingularTerm, ...]:
        if len(self.parts) == 1:
            return self.parts[0].singular_terms
        middle = len(self.parts) // 2
        halves = Sum(self.parts[:middle]), Sum(self.parts[middle:])
        return tuple(
            term
            for half, other in (halves, halves[::-1])
            if half.singular_terms
            for term in convolve_terms(half.singular_terms, other.atoms)
        )

    @property
    def is_count(self) -> bool:
        return combines_to_count(self.parts)

    @property
    def variates_per_sample(self) -> float:
        return sum(part.variates_per_sample for part in self.parts)

    @cached_property
    def effective_minimum(self) -> float:
        return fsum(part.effective_minimum for part in self.parts)

    @cached_property
    def lattice_span(self) -> float:
        return fsum(part.lattice_span for part in self.parts)

    @memoize
    def estimate_upper_quantile(self, tail: float) -> float:
        quantiles = [part.estimate_upper_quantile(tail) for part in self.parts]
        centres = [
            min(part.mean, quantile) for part, quantile in zip(self.parts, quantiles, strict=True)
        ]
        return fsum(centres) + dist(quantiles, centres)

    def solve_sf(self, x: Reals) -> Task[Array]:
        """P(X > x). A discrete sum with too many atoms is evaluated from those of its halves."""
        if len(self.atoms) < 2**16 or self.atoms.mass >= FULL_MASS:
            return (yield from super().solve_sf(x))
        smaller, larger = sorted((Sum(self.parts[::2]).atoms, Sum(self.parts[1::2]).atoms), key=len)
        if smaller.mass * larger.mass < FULL_MASS:
            return (yield from super().solve_sf(x))
        return np.vectorize(
            lambda x: smaller.weights @ larger.sf(x - smaller.values), otypes=[float]
        )(x)

    def bound_lattice_error(self, grid: LaplaceGrid) -> float:
        if self._parts_with_several_atoms < 16:
            return super().bound_lattice_error(grid)
        shifts = self._bound_lattice_error_by_frequency(grid.period)
        return min(super().bound_lattice_error(grid), shifts[min(grid.terms // 2, len(shifts) - 1)])

    @cached_property
    def _parts_with_several_atoms(self) -> int:
        return sum(len(part.atoms) > 1 for part in self.parts)

    @memoize
    def _bound_lattice_error_by_frequency(self, period: float) -> Array:
        return bound_lattice_error_by_frequency([part.atoms for part in self.parts], period)

    @property
    def batch_key(self) -> Hashable:
        return Sum, len(self.parts)

    @classmethod
    def transform_batch(cls, models: Sequence[Self], grids: Sequence[LaplaceGrid]) -> Rows:
        if len(models[0].parts) > _CHUNK_SIZE:
            return list(map(cls._transform_chunks, models, grids, strict=True))
        total = np.zeros((len(models), grids[0].terms + 1), dtype=complex)
        columns = list(zip(*(model.parts for model in models), strict=True))
        for block in iter_blocks(columns, grids[0].terms // 8):
            parts = [part for column in block for part in column]
            complements = compute_laplace_complements(parts, [*grids] * len(block))
            total = reduce(convolve_transforms, complements.reshape(-1, *total.shape), total)
        return total

    def _transform_chunks(self, grid: LaplaceGrid) -> ComplexArray:
        chunks = track_progress(self._chunks, "Adding up")
        return reduce(convolve_transforms, (_transform_chunk(chunk, grid) for chunk in chunks))

    @cached_property
    def _chunks(self) -> list[Sum]:
        """Consecutive groups of parts. Their transforms fit the cache, and an edit changes one."""
        return [
            Sum(self.parts[start : start + _CHUNK_SIZE])
            for start in range(0, len(self.parts), _CHUNK_SIZE)
        ]

    def sample(self, rng: np.random.Generator, size: int) -> Array:
        return reduce(np.add, (part.sample(rng, size) for part in self.parts))


_transform_chunk = memoize_total(Sum.compute_laplace_complement)


@list_summands.register(Sum)
def _list_sum_summands(distribution: Sum) -> tuple[Distribution, ...]:
    return tuple(summand for part in distribution.parts for summand in list_summands(part))


@discretize.register(Sum)
def _discretize_sum(distribution: Sum, lattice: Lattice) -> Array:
    return lattice.convolve_masses(discretize(part, lattice) for part in distribution.parts)


@compute_pgf_complement.register(Sum)
def _compute_sum_pgf_complement(distribution: Sum, complement: ComplexArray) -> ComplexArray:
    return reduce(
        convolve_transforms,
        (compute_pgf_complement(part, complement) for part in distribution.parts),
    )
