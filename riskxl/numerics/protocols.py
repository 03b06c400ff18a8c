"""What the Laplace inverter requires of a distribution."""

from collections.abc import Sequence
from typing import Any, Protocol

from riskxl.numerics.discrete_measure import ComplexArray, DiscreteMeasure
from riskxl.numerics.laplace_grid import LaplaceGrid
from riskxl.numerics.singular import SingularTerm


class ConditionalEvaluator(Protocol):
    """Evaluates a sum by conditioning on one summand, where no Fourier grid is fine enough."""

    @property
    def is_discrete(self) -> bool:
        """Whether that summand is discrete, as `limited_expected_value` requires."""

    def sf(self, x: float) -> float: ...
    def limited_expected_value(self, x: float) -> float: ...


class TieSolver(Protocol):
    """Finds a quantile at which the survival function is flat."""

    @property
    def lower_bound(self) -> float: ...
    @property
    def is_gap(self) -> bool:
        """Whether `lower_bound` is the quantile."""

    def solve_quantile(self) -> float | None: ...


class Invertible(Protocol):
    """A hashable distribution with a known Laplace transform."""

    @property
    def support(self) -> tuple[float, float]: ...
    @property
    def mean(self) -> float: ...
    @property
    def variance(self) -> float: ...
    @property
    def sd(self) -> float: ...
    @property
    def effective_minimum(self) -> float: ...
    @property
    def atoms(self) -> DiscreteMeasure: ...
    @property
    def singular_terms(self) -> tuple[SingularTerm, ...]: ...

    @staticmethod
    def transform_models(models: Sequence[Any], grids: Sequence[LaplaceGrid]) -> ComplexArray:
        """The Laplace complement of each of `models`, of any types, on its own grid."""

    def estimate_upper_quantile(self, tail: float) -> float: ...
    def bound_lattice_error(self, grid: LaplaceGrid) -> float: ...
    def find_conditioning(self, x: float) -> ConditionalEvaluator | None: ...
    def find_splits(self, tail: float) -> Sequence[TieSolver]: ...
