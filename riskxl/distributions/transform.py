"""Distributions whose statistics come from numerical inversion of their Laplace transform."""

from collections.abc import Sequence
from functools import singledispatch

import numpy as np

from riskxl.distributions.base import ContinuousComponents, Distribution
from riskxl.distributions.derived.tabulated import Tabulated
from riskxl.numerics.batching import Task, run_task
from riskxl.numerics.cache import memoize, memoize_task
from riskxl.numerics.discrete_measure import Array, Reals
from riskxl.numerics.inversion import LaplaceInverter
from riskxl.numerics.laplace_grid import LaplaceGrid
from riskxl.numerics.protocols import ConditionalEvaluator, TieSolver

# The inverter's fallbacks build sums and mixtures, which are themselves inverted. So they are
# declared here, and implemented above those types, in conditioning.py and ties.py.


@singledispatch
def find_conditioning(distribution: object, x: float) -> ConditionalEvaluator | None:
    """An evaluator that conditions on a summand with an atom or a density jump near `x`."""
    raise NotImplementedError


@singledispatch
def find_splits(distribution: object, tail: float) -> Sequence[TieSolver]:
    """The two-part mixtures whose upper part has a probability near `tail`, any gap first."""
    raise NotImplementedError


class TransformDistribution(Distribution):
    @property
    def has_closed_form(self) -> bool:
        return False

    def bound_lattice_error(self, grid: LaplaceGrid) -> float:
        """A bound on the quantile error from lattice structure that `grid` cannot resolve."""
        return self.lattice_span / 2

    def find_conditioning(self, x: float) -> ConditionalEvaluator | None:
        return find_conditioning(self, x)

    def find_splits(self, tail: float) -> Sequence[TieSolver]:
        return find_splits(self, tail)

    # A subclass with a closed form for a statistic overrides its task.

    def sf(self, x: Reals) -> Array:
        return run_task(self.solve_sf(x))

    def _quantile(self, p: float) -> float:
        return run_task(self._solve_quantile(p))

    def pdf(self, x: Reals) -> Array:
        task = LaplaceInverter(self).solve_pdf(np.array(x, dtype=float).ravel())
        return run_task(task).reshape(np.shape(x))

    def limited_expected_value(self, x: Reals) -> Array:
        task = LaplaceInverter(self).solve_limited_expected_value(np.array(x, dtype=float).ravel())
        return run_task(task).reshape(np.shape(x))

    def solve_sf(self, x: Reals) -> Task[Array]:
        values = yield from LaplaceInverter(self).solve_sf(np.array(x, dtype=float).ravel())
        return values.reshape(np.shape(x))[()]

    @memoize_task
    def _solve_quantile(self, p: float) -> Task[float]:
        return LaplaceInverter(self).solve_quantile(p)

    @memoize_task
    def _solve_tvar(self, p: float) -> Task[float]:
        return LaplaceInverter(self).solve_tvar(p)

    @property
    def continuous_components(self) -> ContinuousComponents:
        if LaplaceInverter(self).is_discrete:
            return ()
        return ((1 - self.atoms.mass, self._tabulate()),)

    @memoize
    def _tabulate(self) -> Tabulated:
        """Tabulate the continuous part, for operations that need a density, such as truncation."""
        atoms, mass = self.atoms, 1 - self.atoms.mass

        def compute_sf(x: Array) -> Array:
            return (self.sf(x) - atoms.sf(x)) / mass

        low, high = max(self.support[0], self.effective_minimum), self.support[1]
        upper = min(self.estimate_upper_quantile(1e-9 * mass), high)
        while upper < high and compute_sf(np.array(upper)) > 2e-8:
            upper = min(low + 2 * (upper - low), high)
        mean = (self.mean - atoms.first_moment) / mass
        second_moment = (
            self.variance + self.mean * self.mean - (atoms.weights * atoms.values**2).sum()
        )
        first_width = 1e-4 * (self.estimate_upper_quantile(mass / 2) - low)
        return Tabulated.from_survival(
            compute_sf, low, upper, first_width, 3e-6, (mean, second_moment / mass)
        )
