"""Weighted points: the atoms of a distribution, or a rule for integrating against it."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from math import prod, sqrt
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
lazy from scipy import fft
lazy from scipy.linalg.lapack import dstev

Array = NDArray[np.float64]
Vector = Sequence[float] | Array
Reals = float | Vector
Mask = NDArray[np.bool_]
ComplexArray = NDArray[np.complex128]

# Tuned: the largest ratio of tied probabilities, such as 1 - 0.95 and 0.05.
TIE_TOLERANCE = 1 + 1e-10
FULL_MASS = 1 - 1e-11  # Tuned: atoms with this total mass make a distribution discrete.
MAX_ATOMS = 2**22  # Tuned: bounds memory.
_MAX_PAIRS = 2**18  # Tuned: bounds the work of a pairwise convolution.
_NEGLIGIBLE_MASS = 1e-18  # Derived: below the rounding error of a total mass of 1.
_MIN_ATOM_WEIGHT = 1e-10  # Tuned: lighter atoms are dropped when a sum has too many to list.
_BREAKDOWN_NORM = 1e-12  # Tuned, relative to the largest value: Lanczos iteration ends there.
_FFT_NOISE = 1e-15  # Derived: an FFT's rounding error, relative to the largest weight.


@dataclass(frozen=True, eq=False)
class DiscreteMeasure:
    """Point masses `weights` at `values`. The total mass need not be 1."""

    values: Array
    weights: Array

    @classmethod
    def from_point(cls, value: float, weight: float = 1.0) -> DiscreteMeasure:
        point = cls(np.array([value], dtype=float), np.array([weight], dtype=float))
        vars(point).update(mass=float(weight), has_positive_point=bool(value > 0))
        return point

    @classmethod
    def from_weighted_parts(cls, parts: Iterable[tuple[float, DiscreteMeasure]]) -> DiscreteMeasure:
        """The points of several parts, each part with a weight."""
        weighted_parts = [(1.0, EMPTY_MEASURE), *parts]
        return cls(
            np.concatenate([part.values for _, part in weighted_parts]),
            np.concatenate([weight * part.weights for weight, part in weighted_parts]),
        )

    @classmethod
    def from_recurrence(cls, diagonal: Vector, off_diagonal: Vector) -> DiscreteMeasure:
        """The Gauss rule of a three-term recurrence (Golub-Welsch, as in `scipy.special`)."""
        # Not eigh: its threaded BLAS calls are a hundred times slower on a busy machine.
        values, vectors, _ = dstev(diagonal, off_diagonal if len(off_diagonal) else [0.0])
        return cls(values, vectors[0] ** 2)

    def __len__(self) -> int:
        return len(self.values)

    def __eq__(self, other: object) -> bool:
        return (
            isinstance(other, DiscreteMeasure)
            and np.array_equal(self.values, other.values)
            and np.array_equal(self.weights, other.weights)
        )

    def __hash__(self) -> int:
        return hash((len(self), self.mass, self.first_moment))

    @property
    def nbytes(self) -> int:
        return 4 * self.values.nbytes

    @cached_property
    def mass(self) -> float:
        return float(self.weights.sum())

    @cached_property
    def has_positive_point(self) -> bool:
        """Whether the last of the sorted points is above 0."""
        return len(self.values) > 0 and bool(self.values[-1] > 0)

    @cached_property
    def first_moment(self) -> float:
        return float((self.weights * self.values).sum())

    @cached_property
    def tail_weights(self) -> Array:
        """The total weight from each sorted point onwards, followed by 0."""
        return np.append(np.cumsum(self.weights[::-1])[::-1], 0.0)

    def sf(self, x: Reals) -> Array:
        """The weight of the sorted points above x; 3 x 0.1 is not above 0.3."""
        x = np.asarray(x, dtype=float)
        return self.tail_weights[
            self.values.searchsorted(x * (1 + 1e-13 * np.sign(x)), side="right")
        ]

    def quantile(self, p: float) -> float:
        """The least of the sorted points with at most 1 - `p` of weight above it."""
        return float(self.values[np.argmax(self.tail_weights[1:] <= (1 - p) * TIE_TOLERANCE)])

    def limited_expected_value(self, x: Array) -> Array:
        """The weighted sum of min(value, x) over the sorted points."""
        below = self.values.searchsorted(x)
        return self._cumulative_moments[below] + x * self.tail_weights[below]

    @cached_property
    def _cumulative_moments(self) -> Array:
        return np.append(0.0, np.cumsum(self.values * self.weights))

    def select(self, selector: NDArray | slice) -> DiscreteMeasure:
        return DiscreteMeasure(self.values[selector], self.weights[selector])

    def apply_affine(self, scale: float, shift: float = 0.0) -> DiscreteMeasure:
        return DiscreteMeasure(self.values * scale + shift, self.weights)

    def merge_ties(self) -> DiscreteMeasure:
        """Sort the points, and merge values that differ only by rounding error."""
        points = self.select(self.weights > _NEGLIGIBLE_MASS)
        if len(points) < 2:
            return points
        points = points.select(np.argsort(points.values, kind="stable"))
        distinct = np.diff(points.values, prepend=-np.inf) > 1e-14 * np.abs(points.values)
        starts = np.flatnonzero(distinct)
        return DiscreteMeasure(points.values[starts], np.add.reduceat(points.weights, starts))

    def combine_pairwise(self, other: DiscreteMeasure, operation: np.ufunc) -> DiscreteMeasure:
        return DiscreteMeasure(
            operation.outer(self.values, other.values).ravel(),
            np.multiply.outer(self.weights, other.weights).ravel(),
        )

    def convolve(self, other: DiscreteMeasure) -> DiscreteMeasure:
        """The atoms of an independent sum: all of them, or else the heaviest."""
        pairs = len(self) * len(other)
        if not pairs:
            return EMPTY_MEASURE
        if pairs <= 1:
            return self.combine_pairwise(other, np.add)
        if pairs > 256 and (summed := self._convolve_on_lattice(other)) is not None:
            return summed
        if pairs <= 4 * _MAX_PAIRS:
            return self.combine_pairwise(other, np.add).merge_ties()
        min_weight_ratio = _MIN_ATOM_WEIGHT / (self.weights.max() * other.weights.max())
        pruned = (
            part.select(part.weights > min_weight_ratio * part.weights.max())
            for part in (self, other)
        )
        smaller, larger = sorted(pruned, key=len)
        if not len(smaller):
            return smaller
        smaller = smaller._select_heaviest(round(sqrt(_MAX_PAIRS)))
        return smaller.combine_pairwise(
            larger._select_heaviest(_MAX_PAIRS // len(smaller)), np.add
        ).merge_ties()

    def _select_heaviest(self, count: int) -> DiscreteMeasure:
        return self if len(self) <= count else self.select(np.argsort(self.weights)[-count:])

    def _convolve_on_lattice(self, other: DiscreteMeasure) -> DiscreteMeasure | None:
        """Convolve by FFT; None if the values share no unit, or if pairwise sums are cheaper."""
        unit = find_common_unit(np.append(np.diff(self.values), np.diff(other.values)))
        if not unit:
            return None
        offsets = [np.rint((part.values - part.values[0]) / unit) for part in (self, other)]
        size = int(offsets[0][-1] + offsets[1][-1]) + 1
        if size > min(MAX_ATOMS, 2 * len(self) * len(other)):
            return None
        length = fft.next_fast_len(size, real=True)
        left, right = (
            fft.rfft(np.bincount(offset.astype(np.int64), part.weights), length)
            for offset, part in zip(offsets, (self, other), strict=True)
        )
        weights = fft.irfft(left * right, length)[:size]
        steps = np.flatnonzero(weights > _FFT_NOISE * weights.max())
        return DiscreteMeasure(
            self.values[0] + other.values[0] + steps * round(100 * unit) / 100, weights[steps]
        )

    @staticmethod
    def convolve_all(parts: Sequence[DiscreteMeasure]) -> DiscreteMeasure:
        """Convolve `parts` by divide and conquer, in about n log n operations."""
        if len(parts) == 1:
            return parts[0]
        if prod([part.mass for part in parts]) < _NEGLIGIBLE_MASS or _is_too_dense(parts):
            return EMPTY_MEASURE
        middle = len(parts) // 2
        return DiscreteMeasure.convolve_all(parts[:middle]).convolve(
            DiscreteMeasure.convolve_all(parts[middle:])
        )

    def reduce_to_gauss_rule(self, count: int) -> DiscreteMeasure:
        """`count` points with the same first 2 x count moments, by Lanczos iteration."""
        if len(self) <= count:
            return self
        scale = float(np.abs(self.values).max()) or 1.0
        values = self.values / scale
        # The last two Lanczos vectors, not normalised, and the later one times `values`.
        vectors = np.zeros((3, len(self)))
        vectors[0] = np.sqrt(self.weights / self.mass)
        diagonal, norms = [], [1.0]
        for index in range(count):
            vector = vectors[current := index % 2]
            np.multiply(values, vector, out=vectors[2])
            products = vectors.dot(vector).tolist()
            if (norm := sqrt(products[current])) <= _BREAKDOWN_NORM:
                break
            diagonal.append(products[2] / products[current])
            factors = [-norm / norms[-1], -norm / norms[-1], 1 / norm]
            factors[current] = -diagonal[-1] / norm
            vectors[1 - current] = np.dot(factors, vectors)
            norms.append(norm)
        return DiscreteMeasure.from_recurrence(diagonal, norms[2:]).apply_affine(scale)


class MeasureBatch(NamedTuple):
    """Several discrete measures in flat arrays. `rows`, ascending, has each point's measure."""

    values: Array
    weights: Array
    rows: NDArray[np.intp]


def _is_too_dense(parts: Sequence[DiscreteMeasure]) -> bool:
    """Whether the atoms of the sum are individually negligible, and too many for a lattice."""
    if len(parts) < 32 or prod(part.weights.max() for part in parts) > _MIN_ATOM_WEIGHT:
        return False
    unit = find_common_unit(np.concatenate([np.diff(part.values) for part in parts]))
    variance = sum(
        part.weights @ (part.values - part.first_moment / part.mass) ** 2 for part in parts
    )
    return 16 * sqrt(variance) > unit * MAX_ATOMS / 4


def find_common_unit(distances: Array) -> float:
    """The greatest common divisor of `distances` in multiples of 0.01, or 0 if there is none."""
    cents = np.rint(100 * distances)
    if not len(cents) or not 0 < cents.min() <= cents.max() < 2**52:
        return 0.0
    if np.abs(cents - 100 * distances).max() > 1e-4:
        return 0.0
    return int(np.gcd.reduce(cents.astype(np.int64))) / 100


EMPTY_MEASURE = DiscreteMeasure(np.empty(0), np.empty(0))
