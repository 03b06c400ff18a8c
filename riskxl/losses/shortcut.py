"""Frequency times one magnitude: a common approximation whose tail is wrong."""

from functools import cached_property

import numpy as np
lazy from scipy.optimize import brentq

from riskxl.distributions import Distribution, Product
from riskxl.errors import AccuracyError
from riskxl.losses.annual import AnnualLoss
from riskxl.numerics.discrete_measure import Array, DiscreteMeasure, Reals

# All tuned to keep four digits.
_MAX_UNLISTED_MASS = 1e-6
_RARE_COUNT_TAIL = 1e-4
_BINS_PER_LOG_UNIT = 200


class Shortcut(Product):
    """A year's count of loss events times the loss from a single one, summed count by count."""

    @classmethod
    def from_annual_loss(cls, annual_loss: AnnualLoss) -> Shortcut:
        return cls((annual_loss.loss_event_count, annual_loss.loss_per_event))

    @cached_property
    def _counts(self) -> DiscreteMeasure:
        counts = self.parts[0].atoms
        if counts.mass < 1 - _MAX_UNLISTED_MASS:
            raise AccuracyError(
                f"The shortcut cannot be computed for {self.parts[0].mean:,.0f} loss events a year."
            )
        counts = counts.select(counts.values > 0)
        # The many rare high counts are pooled at their mean, in steps of 0.5%.
        is_rare = counts.weights[::-1].cumsum()[::-1] < _RARE_COUNT_TAIL * counts.mass
        steps = np.where(
            is_rare, -1 - np.floor(_BINS_PER_LOG_UNIT * np.log(counts.values)), counts.values
        )
        bins = np.unique(steps, return_inverse=True)[1]
        probabilities = np.bincount(bins, counts.weights).astype(float)
        return DiscreteMeasure(
            np.bincount(bins, counts.weights * counts.values) / probabilities, probabilities
        )

    def sf(self, x: Reals) -> Array:
        severities = np.divide.outer(x, self._counts.values)
        return np.where(np.less(x, 0), 1.0, self.parts[1].sf(severities) @ self._counts.weights)

    def limited_expected_value(self, x: Reals) -> Array:
        counts, probabilities = self._counts.values, self._counts.weights
        return self.parts[1].limited_expected_value(np.divide.outer(x, counts)) @ (
            counts * probabilities
        )

    def _quantile(self, p: float) -> float:
        if self.sf(0.0) <= 1 - p:
            return 0.0
        # P(NM > nm) <= P(N > n) + P(M > m), which brackets the percentile.
        count, loss = (part.quantile(1 - (1 - p) / 4) for part in self.parts)
        high = count * loss * 1.01
        return brentq(lambda x: self.sf(x) - (1 - p), 0, high, xtol=1e-14 * high, rtol=1e-9)

    # The tasks use the methods above, and not those of the product's delegate.
    solve_sf = Distribution.solve_sf
    _solve_quantile = Distribution._solve_quantile
    _solve_tvar = Distribution._solve_tvar
