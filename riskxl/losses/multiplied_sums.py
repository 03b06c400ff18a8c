"""M (X1 + ... + Xk) for each k up to a limit, where the multiplier M is drawn once."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, cached_property

import numpy as np

from riskxl.distributions import DiscreteMeasure, Distribution, scale_distribution
from riskxl.losses.event_loss import is_constant
from riskxl.losses.multiplier_nodes import build_multiplier_nodes
from riskxl.numerics.cache import memoize
from riskxl.numerics.discrete_measure import EMPTY_MEASURE, FULL_MASS, ComplexArray
from riskxl.numerics.laplace_grid import LaplaceGrid

_MAX_EXACT_ATOMS = 2048  # Tuned for run time: each takes a transform of the multiplier.
_NEGLIGIBLE_MASS = 1e-7  # Tuned: lighter atoms are left to the multiplier's nodes.

type ComplementTable = Callable[[slice], ComplexArray]  # From grid indices to a row for each k.


@dataclass(frozen=True)
class MultipliedSums:
    """The sums of 0 to `max_count` draws of `loss`, each times `multiplier`.

    Quadrature over the multiplier serves for the density of a sum, but would turn an atom into a
    comb. So the atoms of each sum are multiplied exactly.
    """

    loss: Distribution
    multiplier: Distribution
    count: Distribution
    max_count: int

    @cached_property
    def _exact_atoms(self) -> list[DiscreteMeasure]:
        """The atoms of the sums of k = 0, 1, ... losses, for as many k as are treated exactly."""
        powers, size = [DiscreteMeasure.from_point(0.0)], 0
        while not is_constant(self.multiplier) and len(powers) <= self.max_count:
            if powers[-1].mass * self.loss.atoms.mass < _NEGLIGIBLE_MASS:
                break
            power = powers[-1].convolve(self.loss.atoms)
            if (size := size + len(power)) > _MAX_EXACT_ATOMS:
                break
            powers.append(power)
        return powers

    def build_atom_table(self) -> Callable[[int], DiscreteMeasure]:
        """A function from k to the atoms of the multiplied sum of k losses."""
        powers = [DiscreteMeasure.from_point(0.0)]
        factors = self.multiplier.atoms
        continuous_mass = 1 - factors.mass

        @cache
        def get_atoms(k: int) -> DiscreteMeasure:
            while len(powers) <= k:
                powers.append(powers[-1].convolve(self.loss.atoms))
            zero = powers[k].select(powers[k].values == 0)
            scaled = powers[k].combine_pairwise(factors, np.multiply) if k else EMPTY_MEASURE
            parts = [(1.0, scaled), (continuous_mass if k else 1.0, zero)]
            return DiscreteMeasure.from_weighted_parts(parts).merge_ties()

        return get_atoms

    @property
    def _nodes(self) -> DiscreteMeasure:
        return build_multiplier_nodes(self.multiplier, self.loss, self.count)

    def _scale_grid(self, grid: LaplaceGrid) -> list[LaplaceGrid]:
        """The transform of mX on a grid is that of X on a grid whose period is 1 / m as long."""
        return [LaplaceGrid(grid.period / max(m, 1e-30), grid.terms) for m in self._nodes.values]

    @memoize
    def transform_nodes(self, grid: LaplaceGrid) -> ComplexArray:
        """The Laplace complement of one loss, at each node of the multiplier."""
        return np.array(list(map(self.loss.compute_laplace_complement, self._scale_grid(grid))))

    @property
    def nonzero_probabilities(self) -> ComplexArray:
        """The limit of `transform_nodes` at infinity, as one column."""
        zero_mass = self.loss.atoms.weights[self.loss.atoms.values == 0].sum()
        return np.where(self._nodes.values > 0, 1 - zero_mass, 0).astype(complex)[:, None]

    def build_complement_table(self, grid: LaplaceGrid) -> ComplementTable:
        """The Laplace complements on `grid`, evaluated in slices to bound the memory."""
        atoms, exact_atoms = self.loss.atoms, self._exact_atoms

        @cache
        def transform_atom(amount: float) -> ComplexArray:
            return scale_distribution(self.multiplier, amount).compute_laplace_complement(grid)

        def transform_exactly(power: DiscreteMeasure, columns: slice) -> ComplexArray:
            terms = [transform_atom(amount)[columns] for amount in power.values.tolist()]
            return power.weights @ np.array(terms)

        if atoms.mass >= FULL_MASS and len(exact_atoms) > self.max_count:
            return lambda columns: np.array([transform_exactly(p, columns) for p in exact_atoms])
        nodes, grids, complements = self._nodes, self._scale_grid(grid), self.transform_nodes(grid)
        atomic = np.zeros((0, grid.terms + 1), dtype=complex)
        if len(exact_atoms) > 1:
            atomic = np.array([atoms.mass - each.transform_atoms(atoms) for each in grids])

        def evaluate_columns(columns: slice) -> ComplexArray:
            complement = complements[:, columns]
            table = np.zeros((self.max_count + 1, complement.shape[1]), dtype=complex)
            power, transform = np.zeros_like(complement), 1 - complement
            for row in table[1:]:
                power *= transform
                power += complement
                row[:] = nodes.weights @ power
            for k, exact in enumerate(exact_atoms[1:], 1):
                approximate = exact.mass - nodes.weights @ atomic[:, columns] ** k
                table[k] += transform_exactly(exact, columns) - approximate
            return table

        return evaluate_columns
