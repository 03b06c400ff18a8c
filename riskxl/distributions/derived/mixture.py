"""Finite mixtures."""

from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from math import fsum, inf
from typing import Any, Self

import numpy as np

from riskxl.distributions.base import (
    Branches,
    ContinuousComponents,
    Distribution,
    Rows,
    compute_laplace_complements,
)
from riskxl.distributions.counting import compute_pgf_complement
from riskxl.distributions.decomposition import discretize, list_branches
from riskxl.distributions.discrete import Constant, Discrete
from riskxl.distributions.domains import PROBABILITY
from riskxl.distributions.transform import TransformDistribution, find_splits
from riskxl.errors import InputError, format_number
from riskxl.numerics.batching import Task, iter_blocks, wrap_result
from riskxl.numerics.discrete_measure import (
    TIE_TOLERANCE,
    Array,
    ComplexArray,
    DiscreteMeasure,
    Mask,
    Reals,
)
from riskxl.numerics.laplace_grid import LaplaceGrid
from riskxl.numerics.lattice import Lattice
from riskxl.numerics.singular import SingularTerm, convolve_terms


@dataclass(frozen=True)
class Mixture(TransformDistribution):
    """A finite mixture, with cdf F(x) = sum(weights[i] F_i(x)).

    Parameters
    ----------
    weights : tuple of float
        Probabilities that sum to 1.
    parts : tuple of Distribution
        One component for each weight.
    """

    weights: tuple[float, ...]
    parts: tuple[Distribution, ...]

    family = "mixture"

    def __post_init__(self) -> None:
        if len(self.weights) != len(self.parts) or not self.parts:
            raise InputError(
                "A mixture takes a weight before each distribution.", "Give them in pairs."
            )
        total = fsum(PROBABILITY.check("A mixture's weight", weight) for weight in self.weights)
        if abs(total - 1) > 1e-6:
            raise InputError(
                f"A mixture's weights add up to {format_number(total)}.", "Make them add up to 1."
            )

    @classmethod
    def from_weighted_parts(
        cls, weighted_parts: Iterable[tuple[float, Distribution]]
    ) -> Distribution:
        """Normalise the weights and drop those of 0. A single part is returned as it is."""
        weights, parts = zip(*((w, part) for w, part in weighted_parts if w > 0), strict=True)
        total = fsum(weights)
        return cls(tuple(w / total for w in weights), parts) if len(parts) > 1 else parts[0]

    @classmethod
    def from_arguments(cls, *arguments: Any) -> Distribution:
        weights = arguments[::2]
        if any(weight.support[0] != weight.support[1] for weight in weights):
            raise InputError(
                "A mixture takes a number before each distribution, as its weight.",
                "Replace each uncertain weight by a number.",
            )
        return cls(tuple(weight.mean for weight in weights), arguments[1::2])

    @property
    def arguments(self) -> tuple[tuple[str, float | Distribution], ...]:
        pairs: Iterator[tuple[float, Distribution]] = zip(self.weights, self.parts, strict=True)
        return tuple(("", argument) for pair in pairs for argument in pair)

    @cached_property
    def _weighted_parts(self) -> list[tuple[float, Distribution]]:
        total = fsum(self.weights)
        return [(w / total, part) for w, part in zip(self.weights, self.parts, strict=True) if w]

    @cached_property
    def support(self) -> tuple[float, float]:
        lows, highs = zip(*(part.support for _, part in self._weighted_parts), strict=True)
        return min(lows), max(highs)

    @cached_property
    def mean(self) -> float:
        return fsum(w * part.mean for w, part in self._weighted_parts)

    @cached_property
    def variance(self) -> float:
        if self.mean == inf:
            return inf
        return fsum(
            w * (part.variance + (part.mean - self.mean) ** 2) for w, part in self._weighted_parts
        )

    @cached_property
    def atoms(self) -> DiscreteMeasure:
        return DiscreteMeasure.from_weighted_parts(
            (w, part.atoms) for w, part in self._weighted_parts
        ).merge_ties()

    @property
    def continuous_components(self) -> ContinuousComponents:
        return tuple(
            (w * v, component)
            for w, part in self._weighted_parts
            for v, component in part.continuous_components
        )

    @cached_property
    def singular_terms(self) -> tuple[SingularTerm, ...]:
        return tuple(
            term
            for w, part in self._weighted_parts
            for term in convolve_terms(part.singular_terms, DiscreteMeasure.from_point(0.0, w))
        )

    @property
    def is_count(self) -> bool:
        return all(part.is_count for _, part in self._weighted_parts)

    @property
    def variates_per_sample(self) -> float:
        return 1 + sum(w * part.variates_per_sample for w, part in self._weighted_parts)

    @property
    def effective_minimum(self) -> float:
        return min(part.effective_minimum for _, part in self._weighted_parts)

    @property
    def lattice_span(self) -> float:
        return max(part.lattice_span for _, part in self._weighted_parts)

    def _average(self, evaluate: Callable[[Distribution], Any]) -> Any:
        return sum(w * evaluate(part) for w, part in self._weighted_parts)

    def solve_sf(self, x: Reals) -> Task[Array]:
        total: Any = 0.0
        for w, part in self._weighted_parts:
            total += w * (yield from part.solve_sf(x))
        return np.minimum(total, 1.0)

    def cdf(self, x: Reals) -> Array:
        return np.minimum(self._average(lambda part: part.cdf(x)), 1.0)

    def pdf(self, x: Reals) -> Array:
        return self._average(lambda part: part.pdf(x))

    def limited_expected_value(self, x: Reals) -> Array:
        return self._average(lambda part: part.limited_expected_value(x))

    @property
    def batch_key(self) -> Hashable:
        return Mixture, len(self._weighted_parts)

    @classmethod
    def transform_batch(cls, models: Sequence[Self], grids: Sequence[LaplaceGrid]) -> Rows:
        total = np.zeros((len(models), grids[0].terms + 1), dtype=complex)
        columns = list(zip(*(model._weighted_parts for model in models), strict=True))
        for block in iter_blocks(columns, grids[0].terms):
            weights, parts = zip(*(pair for column in block for pair in column), strict=True)
            complements = compute_laplace_complements(parts, [*grids] * len(block))
            complements *= np.array(weights)[:, None]
            for complement in complements.reshape(len(block), *total.shape):
                total += complement
        return total

    def estimate_upper_quantile(self, tail: float) -> float:
        likely = [(w, part) for w, part in self._weighted_parts if w > tail] or self._weighted_parts
        return max(part.estimate_upper_quantile(min(tail / w, 0.5)) for w, part in likely)

    @property
    def has_closed_form(self) -> bool:
        return all(part.has_closed_form for _, part in self._weighted_parts)

    def _solve_quantile(self, p: float) -> Task[float]:
        if not self.has_closed_form:
            return super()._solve_quantile(p)
        return wrap_result(self._bisect_quantile(p))

    def _bisect_quantile(self, p: float) -> float:
        if (splits := find_splits(self, 1 - p)) and splits[0].is_gap:
            return splits[0].lower_bound
        bounds = [part.quantile(p) for _, part in self._weighted_parts]
        low, high = min(bounds), max(bounds)
        if self._is_below_quantile(p, np.array([low]))[0]:
            while high - low > 1e-14 * abs(high):
                is_wide = low > 0 and high > 4 * low
                x = np.geomspace(low, high, 65) if is_wide else np.linspace(low, high, 65)
                index = min(int(self._is_below_quantile(p, x).sum()), 64)
                if index == 0 or (x[index - 1], x[index]) == (low, high):
                    break
                low, high = x[index - 1], x[index]
            low = high
        atom = np.isclose(self.atoms.values, low, rtol=1e-12, atol=1e-290)
        return self.atoms.values[atom][0] if atom.any() else low

    def _is_below_quantile(self, p: float, x: Array) -> Mask:
        """Whether P(X <= x) < `p`.

        Each part contributes its smaller tail, so nothing cancels where `p` is a sum of weights.
        """
        lower_weight, tails = np.zeros(len(x)), np.zeros(len(x))
        for w, part in self._weighted_parts:
            above = part.sf(x)
            lower_weight += w * (above < 0.5)
            tails += w * np.where(above < 0.5, -above, part.cdf(x))
        excess = lower_weight - p
        excess[np.abs(excess) < 1e-15] = 0
        return excess + tails < -(TIE_TOLERANCE - 1) * 1e-5 * np.abs(excess)

    def _solve_tvar(self, p: float) -> Task[float]:
        return wrap_result(self._tvar(p)) if self.has_closed_form else super()._solve_tvar(p)

    def sample(self, rng: np.random.Generator, size: int) -> Array:
        values, choice, start = np.zeros(size), rng.random(size), 0.0
        for w, part in self._weighted_parts:
            if part.support != (0, 0):
                chosen = np.flatnonzero((choice >= start) & (choice < start + w))
                values[chosen] = part.sample(rng, len(chosen))
            start += w
        return values

    def map_parts(self, function: Callable[[Distribution], Distribution]) -> Mixture:
        """The mixture of `function(part)` for each part, with the same weights."""
        return Mixture(self.weights, tuple(map(function, self.parts)))


def assemble_distribution(
    atoms: DiscreteMeasure, components: Sequence[tuple[float, Distribution]]
) -> Distribution:
    """The normalised mixture of `atoms` and the weighted `components`."""
    if not atoms.mass > 0:
        return Mixture.from_weighted_parts(components)
    points = DiscreteMeasure(atoms.values, atoms.weights / atoms.mass).merge_ties()
    discrete = Discrete(points) if len(points) > 1 else Constant(points.values[0])
    return Mixture.from_weighted_parts([(atoms.mass, discrete), *components])


@list_branches.register(Mixture)
def _list_mixture_branches(distribution: Mixture) -> Branches:
    return tuple(distribution._weighted_parts)


@discretize.register(Mixture)
def _discretize_mixture(distribution: Mixture, lattice: Lattice) -> Array:
    origin, masses = lattice.get_origin(distribution.support), np.zeros(lattice.cell_count)
    for w, part in distribution._weighted_parts:
        offset = lattice.get_origin(part.support) - origin
        masses += w * lattice.shift_masses(discretize(part, lattice), offset)
    return masses


@compute_pgf_complement.register(Mixture)
def _compute_mixture_pgf_complement(
    distribution: Mixture, complement: ComplexArray
) -> ComplexArray:
    return distribution._average(lambda part: compute_pgf_complement(part, complement))
