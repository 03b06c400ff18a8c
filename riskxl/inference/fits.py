"""Fit results, model comparison by BIC, and a shared one-dimensional optimiser."""

import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass

import numpy as np
from scipy import optimize

from riskxl.distributions import Distribution
from riskxl.errors import InputError

SIGNIFICANCE_LEVEL = 0.05  # Conventional.
# Derived: a BIC difference of 6 approximates a Bayes factor of exp(3), or 20.
MIN_BIC_DIFFERENCE = 6


@dataclass(frozen=True)
class Fit:
    """A maximum-likelihood estimate, with the terms of its Bayesian information criterion."""

    distribution: Distribution
    log_likelihood: float
    free_parameters: int
    observations: int

    @property
    def bic(self) -> float:
        return self.free_parameters * math.log(self.observations) - 2 * self.log_likelihood

    def is_clearly_better_than(self, other: Fit) -> bool:
        return self.bic + MIN_BIC_DIFFERENCE <= other.bic


@dataclass(frozen=True)
class FitComparison:
    """Fits to one sample in ascending order of BIC, and the error of each failed family."""

    fits: dict[str, Fit]
    failures: dict[str, str]

    @classmethod
    def from_families(cls, families: Iterable[str], fit: Callable[[str], Fit]) -> FitComparison:
        fits, failures = {}, {}
        for family in families:
            try:
                fits[family] = fit(family)
            except InputError as error:
                failures[family] = str(error)
        return cls(dict(sorted(fits.items(), key=lambda item: item[1].bic)), failures)


def maximize_on_grid(objective: Callable[[float], float], grid: np.ndarray) -> float:
    """Find the argmax of `objective` on `grid`, and refine it between the adjacent points."""
    best = int(np.argmax([objective(x) for x in grid]))
    bounds = grid[max(best - 1, 0)], grid[min(best + 1, len(grid) - 1)]
    result = optimize.minimize_scalar(
        lambda x: -objective(x), bounds=bounds, method="bounded", options={"xatol": 1e-9}
    )
    return float(result.x)


def require_at_least(size: int, minimum: int, description: str) -> None:
    """Raise InputError if `size`, a count of `description`, is below `minimum`."""
    if size < minimum:
        raise InputError(
            f"at least {minimum} {description} are needed, and there are {size}.", "Add more."
        )
