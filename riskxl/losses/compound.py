"""The compound distribution: the sum of a random number of independent severities."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from math import ceil, exp, expm1, hypot, inf, log2
from typing import Self

import numpy as np

from riskxl.distributions import Constant, DiscreteMeasure, Distribution, Mixture, Poisson, Sum
from riskxl.distributions.base import NARROW_PEAK_RATIO, Branches, Rows, compute_laplace_complements
from riskxl.distributions.counting import (
    compute_count_pmf,
    compute_pgf_complement,
    compute_pgf_complements,
    tabulate_count_sf,
)
from riskxl.distributions.decomposition import discretize, list_branches, list_summands
from riskxl.distributions.derived.product import multiply_factors
from riskxl.distributions.hashing import get_cached_hash
from riskxl.distributions.thinning import thin_frequency
from riskxl.distributions.transform import TransformDistribution
from riskxl.errors import InputError
from riskxl.numerics.batching import Task, wrap_result
from riskxl.numerics.cache import memoize, memoize_rows
from riskxl.numerics.discrete_measure import TIE_TOLERANCE, Array, ComplexArray, Reals
from riskxl.numerics.laplace_grid import LaplaceGrid
from riskxl.numerics.lattice import Lattice
from riskxl.numerics.singular import SingularTerm, convolve_terms

_EVENTS_PER_BLOCK = 2**16  # Tuned: small enough for the processor's cache.
_MAX_EVENTS_PER_DRAW = 1e10  # Tuned for run time.
_MAX_ENUMERATION_COST = 2**22  # Tuned for run time, in atoms.
_CONVOLUTION_OVERHEAD = 256  # Tuned: the fixed cost of one convolution, in atoms.
_NEGLIGIBLE_PROBABILITY = 1e-17  # Derived: below the rounding error of a probability near 1.
_HIGH_RATE = 100  # Tuned: above this many events a year, the last transform term is extrapolated.
_DECAY_FACTOR = 1.6  # Tuned: the scale of that extrapolation.
_MAX_SCALED_EVENTS = 24  # Derived: at a rate of 1/16, more have a probability below 1e-52.
_MAX_EXPANDED_EVENTS = 16  # Tuned: up to this many events are treated one by one.


@dataclass(frozen=True)
class Compound(TransformDistribution):
    """X1 + ... + XN, whose Laplace transform is the pgf of N at the transform of X.

    Parameters
    ----------
    frequency : Distribution
        The distribution of the count N.
    severity : Distribution
        The distribution of each X, independent of the others and of N.
    """

    frequency: Distribution
    severity: Distribution

    __hash__ = get_cached_hash

    @cached_property
    def support(self) -> tuple[float, float]:
        low, high = map(
            multiply_factors, zip(self.frequency.support, self.severity.support, strict=True)
        )
        return low, high

    @cached_property
    def mean(self) -> float:
        return multiply_factors([self.frequency.mean, self.severity.mean])

    @cached_property
    def variance(self) -> float:
        count, severity = self.frequency, self.severity
        return multiply_factors([count.mean, severity.variance]) + multiply_factors(
            [count.variance, severity.mean, severity.mean]
        )

    @property
    def variates_per_sample(self) -> float:
        return (
            self.frequency.variates_per_sample
            + self.frequency.mean * self.severity.variates_per_sample
        )

    @cached_property
    def lattice_span(self) -> float:
        severity = self.severity
        return max(
            severity.lattice_span,
            severity.mean + severity.sd if severity.sd < NARROW_PEAK_RATIO * severity.mean else 0.0,
        )

    @cached_property
    def _fixed_severity(self) -> float:
        """The severity if it is constant, and otherwise 0."""
        low, high = self.severity.support
        return low if low == high else 0.0

    @cached_property
    def singular_terms(self) -> tuple[SingularTerm, ...]:
        """Of n events, any one is the continuous loss and the other n - 1 are atoms."""
        if not (terms := self.severity.singular_terms):
            return ()
        counts = self.frequency.atoms
        counts = counts.select((counts.values > 0) & (counts.values <= _MAX_EXPANDED_EVENTS))
        offsets = DiscreteMeasure.from_weighted_parts(
            (n * weight, _convolve_power(self.severity.atoms, int(n) - 1))
            for n, weight in zip(counts.values, counts.weights, strict=True)
        )
        return convolve_terms(terms, offsets.merge_ties())

    @cached_property
    def _is_single_event(self) -> bool:
        """Whether a year has at most one event, so that the severity's formulas apply."""
        return self.frequency.support[1] == 1 and self.severity.support[0] >= 0

    def limited_expected_value(self, x: Reals) -> Array:
        if self._is_single_event:
            return self.frequency.mean * self.severity.limited_expected_value(
                np.maximum(x, 0)
            ) + np.minimum(x, 0)
        return super().limited_expected_value(x)

    def _solve_tvar(self, p: float) -> Task[float]:
        if self._is_single_event and self.severity.has_closed_form:
            return wrap_result(self._tvar(p))
        return super()._solve_tvar(p)

    def solve_sf(self, x: Reals) -> Task[Array]:
        if self._is_single_event:
            severity_sf = yield from self.severity.solve_sf(x)
            return np.where(np.less(x, 0), 1.0, self.frequency.mean * severity_sf)
        if self._fixed_severity:
            return self.frequency.sf(np.divide(x, self._fixed_severity) * (1 + 1e-13))
        return (yield from super().solve_sf(x))

    def _solve_quantile(self, p: float) -> Task[float]:
        if self._fixed_severity:
            return self._fixed_severity * self.frequency.quantile(p)
        if self._is_single_event and self.severity.has_closed_form:
            if self.frequency.mean <= (1 - p) * TIE_TOLERANCE:
                return 0.0
            # Rounded, so that a tie at an atom of the severity survives the division.
            return self.severity.quantile(round(1 - (1 - p) / self.frequency.mean, 14))
        return (yield from super()._solve_quantile(p))

    @memoize
    def estimate_upper_quantile(self, tail: float) -> float:
        """A typical year, plus the norm of one extreme severity and of the excess event count."""
        high_count = self.frequency.estimate_upper_quantile(tail)
        typical_count = min(self.frequency.mean, high_count)
        if not typical_count:
            return 0.0
        high_loss, typical_loss = (
            self.severity.estimate_upper_quantile(min(tail / typical_count, 0.5)),
            self.severity.mean,
        )
        if (
            high_count * typical_loss > 4 * high_loss
        ):  # The mean may come from losses far beyond this tail.
            typical_loss = min(
                typical_loss,
                max(
                    10 * self.severity.estimate_upper_quantile(0.1), high_loss / max(high_count, 1)
                ),
            )
        return typical_count * typical_loss + hypot(
            high_loss, max(high_count - typical_count - 1, 0) * typical_loss
        )

    @classmethod
    def transform_batch(cls, models: Sequence[Self], grids: Sequence[LaplaceGrid]) -> Rows:
        return _transform_compounds(models, grids)

    def extrapolate_last_term(self, complement: ComplexArray, grid: LaplaceGrid) -> None:
        """At a high rate, move the last entry of the severity's `complement` to its resonance."""
        if self.frequency.mean <= _HIGH_RATE:
            return
        # The first lattice resonance is at a wavelength of at most `lattice_span`. At far
        # lower frequencies, the log of the transform decays as the frequency squared.
        decay_scale = _DECAY_FACTOR * (grid.period / grid.terms / (self.lattice_span or inf)) ** 2
        if decay_scale > 1:
            base, decay = complement[0].real, max(complement[-1].real - complement[0].real, 0)
            complement[-1] = base - (1 - base) * expm1(-decay * decay_scale)

    @property
    def atoms(self) -> DiscreteMeasure:
        """The years in which every event's loss is an atom of the severity."""
        return self._enumerate_atoms() if self._zero_atom is None else self._zero_atom

    @cached_property
    def _nonzero_probability(self) -> float:
        atoms = self.severity.atoms
        return 1 - float(atoms.weights[atoms.values == 0].sum()) if len(atoms) else 1.0

    @cached_property
    def _zero_atom(self) -> DiscreteMeasure | None:
        """The atom at 0, if the severity has no positive atom. It needs no shared cache."""
        if self.severity.atoms.has_positive_point:
            return None
        return DiscreteMeasure.from_point(
            0.0, _compute_zero_probability(self.frequency, self._nonzero_probability)
        )

    @memoize
    def _enumerate_atoms(self) -> DiscreteMeasure:
        severity_atoms, nonzero_probability = self.severity.atoms, self._nonzero_probability
        # Poisson thinning: the events of each severity have independent counts.
        if isinstance(self.frequency, Poisson):
            rates = self.frequency.mean * severity_atoms.weights
            parts = [
                Poisson(r).atoms.apply_affine(v)
                for r, v in zip(rates, severity_atoms.values, strict=True)
                if v
            ]
            all_atomic_probability = (
                exp(-self.frequency.mean * (1 - severity_atoms.mass))
                if severity_atoms.mass < 1 - 1e-14
                else 1.0
            )
            return DiscreteMeasure.from_weighted_parts(
                [(all_atomic_probability, DiscreteMeasure.convolve_all(parts))]
            ).merge_ties()
        counts, severity_atoms = self._split_nonzero_events(nonzero_probability)
        counts = counts.select(
            counts.weights * min(severity_atoms.mass, 1) ** counts.values > _NEGLIGIBLE_PROBABILITY
        )
        if len(severity_atoms) == 1:
            masses = counts.weights * min(severity_atoms.mass, 1) ** counts.values
            return DiscreteMeasure(counts.values * severity_atoms.values[0], masses)
        terms, total, events, cost = [], DiscreteMeasure.from_point(0.0), 0, 0
        for count, probability in zip(counts.values.astype(int), counts.weights, strict=True):
            total, events = total.convolve(_convolve_power(severity_atoms, count - events)), count
            terms.append((probability, total))
            if (cost := cost + len(total) + _CONVOLUTION_OVERHEAD) > _MAX_ENUMERATION_COST:
                break  # The other atoms are many and small; inversion treats them as a density.
        return DiscreteMeasure.from_weighted_parts(terms).merge_ties()

    def _split_nonzero_events(
        self, nonzero_probability: float
    ) -> tuple[DiscreteMeasure, DiscreteMeasure]:
        """The atoms of the count of events with a positive loss, and of those losses."""
        severity_atoms = self.severity.atoms.select(self.severity.atoms.values > 0)
        count = (
            self.frequency
            if nonzero_probability == 1
            else thin_frequency(self.frequency, nonzero_probability)
        )
        return count.atoms, DiscreteMeasure(
            severity_atoms.values, severity_atoms.weights / nonzero_probability
        )

    def sample(self, rng: np.random.Generator, size: int) -> Array:
        """Draw events in blocks, so that memory does not grow with the rate."""
        counts = self.frequency.sample(rng, size)
        if counts.sum() > _MAX_EVENTS_PER_DRAW:
            raise InputError(
                f"Simulation needs {counts.sum():.2g} events, above the limit of "
                f"{_MAX_EVENTS_PER_DRAW:.0g}.",
                "Reduce the frequency, or use DIST_STAT.",
            )
        years = np.flatnonzero(counts > 0)
        ends = np.cumsum(counts[years].astype(np.int64))
        starts = np.append(0, ends[:-1])
        events, totals = int(ends[-1]) if len(ends) else 0, np.zeros(len(years))
        for first in range(0, events, _EVENTS_PER_BLOCK):
            last = min(first + _EVENTS_PER_BLOCK, events)
            span = slice(ends.searchsorted(first, side="right"), starts.searchsorted(last))
            losses = self.severity.sample(rng, last - first)
            totals[span] += np.add.reduceat(losses, np.maximum(starts[span] - first, 0))
        result = np.zeros(size)
        result[years] = totals
        return result


@memoize_rows
def _transform_compounds(models: Sequence[Compound], grids: Sequence[LaplaceGrid]) -> Rows:
    severities = compute_laplace_complements([model.severity for model in models], grids)
    for model, complement, grid in zip(models, severities, grids, strict=True):
        model.extrapolate_last_term(complement, grid)
    complements = compute_pgf_complements([model.frequency for model in models], severities)
    return [row.copy() for row in complements]  # A view would keep the whole batch in the cache.


@memoize
def _compute_zero_probability(count: Distribution, nonzero_probability: float) -> float:
    """P(no event has a positive loss). Cached, as each recalculation builds new Compounds."""
    if nonzero_probability == 1 and (table := tabulate_count_sf(count)) is not None:
        return max(1 - float(table[0]), 0)
    return max(1 - compute_pgf_complement(count, np.array([nonzero_probability + 0j]))[0].real, 0)


def _convolve_power(severity_atoms: DiscreteMeasure, count: int) -> DiscreteMeasure:
    """The atoms of a sum of `count` copies, by doubling."""
    if count <= 1:
        return severity_atoms if count else DiscreteMeasure.from_point(0.0)
    half = _convolve_power(severity_atoms, count // 2)
    return half.convolve(half).convolve(severity_atoms) if count % 2 else half.convolve(half)


@list_summands.register(Compound)
def _list_compound_summands(distribution: Compound) -> tuple[Distribution, ...]:
    low, high = distribution.frequency.support
    if low == high <= _MAX_EXPANDED_EVENTS:
        return list_summands(distribution.severity) * int(low) or (Constant(0.0),)
    return (distribution,)


@list_branches.register(Compound)
def _list_compound_branches(distribution: Compound) -> Branches:
    return tuple(
        (w, Compound(count, distribution.severity))
        for w, count in list_branches(distribution.frequency)
    )


@discretize.register(Compound)
def _discretize_compound(distribution: Compound, lattice: Lattice) -> Array:
    if distribution.support == (0, 0):
        return lattice.convolve_masses([])
    if len(list_summands(distribution)) > 1 or list_summands(distribution)[0] is not distribution:
        return discretize(Sum(list_summands(distribution)), lattice)
    if list_branches(distribution):
        return discretize(Mixture.from_weighted_parts(list_branches(distribution)), lattice)
    if isinstance(
        distribution.frequency, Poisson
    ):  # Infinitely divisible, so by scaling and squaring.
        squaring_count = max(ceil(log2(distribution.frequency.mean or 1)), 2) + 4
        pmf = compute_count_pmf(Poisson(distribution.frequency.mean / 2**squaring_count))
        severity = lattice.shift_masses(
            discretize(distribution.severity, lattice), distribution.severity.support[0]
        )
        total = lattice.compound_masses(pmf[:_MAX_SCALED_EVENTS], severity)
        for _ in range(squaring_count):
            total = lattice.convolve_masses([total, total])
        return total
    # With n events, the distance from the bound is that of each of them, plus the full
    # bound of the severity for each event more or fewer than the bound of the count.
    severity_origin, severity = (
        lattice.get_origin(distribution.severity.support),
        discretize(distribution.severity, lattice),
    )
    pmf = compute_count_pmf(distribution.frequency)
    if lattice.step > 0:
        min_count = int(distribution.frequency.support[0])
        extra = lattice.compound_masses(
            pmf[min_count:], lattice.shift_masses(severity, severity_origin)
        )
        return lattice.convolve_masses([extra, *[severity] * min_count])
    origin, total, power = distribution.support[1], np.zeros(lattice.cell_count), np.ones(1)
    for n, weight in enumerate(pmf):
        power = lattice.convolve_masses([power, severity] if n else [])
        total += weight * lattice.shift_masses(power, n * severity_origin - origin)
    return total
