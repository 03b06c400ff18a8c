"""A Monte Carlo sample of an annual loss, with standard errors by the method of batches."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property
from math import ceil, isclose, isinf, sqrt

import numpy as np

from riskxl.numerics.discrete_measure import Array, Reals

BLOCK_SIZE = 2**17  # Tuned. A sample is a positive whole number of blocks of this many years.
MAX_YEARS = 64 * BLOCK_SIZE  # Tuned: 64 MB for each array of losses.
MAX_P99_RELATIVE_ERROR = 0.005  # Derived: two standard errors are then 1% of p99.
BATCH_COUNT = 32  # Tuned: it divides BLOCK_SIZE, and gives a standard error to about 13%.
ROUNDING_TOLERANCE = 1e-12  # Tuned: the relative effect of the order of summation is below this.


@dataclass(frozen=True, eq=False)
class SimulatedLoss:
    """The loss in each simulated year.

    The sample mean of a heavy tail converges too slowly to use. Tail means therefore use a control
    variate: the excess of single risks or events over a high threshold, whose mean is known.

    Attributes
    ----------
    losses : ndarray
        One loss for each year.
    mean : float
        The computed mean, not the sample's.
    control_variate_sums : ndarray
        The sum of the control variate in each batch of years.
    control_variate_mean : float
        The control variate's expected value in one year.
    """

    losses: Array
    mean: float
    control_variate_sums: Array
    control_variate_mean: float

    @classmethod
    def from_losses(cls, losses: Array, mean: float) -> SimulatedLoss:
        """A sample with no control variate."""
        return cls(losses, mean, np.zeros(BATCH_COUNT), 0.0)

    @property
    def year_count(self) -> int:
        return len(self.losses)

    @property
    def sd(self) -> float:
        return float(self.losses.std(ddof=1))

    @cached_property
    def _sorted_losses(self) -> Array:
        return np.sort(self.losses)

    def quantile(self, p: float) -> float:
        return float(self._sorted_losses[max(ceil(p * self.year_count) - 1, 0)])

    def sf(self, x: Reals) -> Array:
        amounts = np.asarray(x, dtype=float) * (1 + ROUNDING_TOLERANCE)
        return 1 - np.searchsorted(self._sorted_losses, amounts, side="right") / self.year_count

    def limited_expected_value(self, limit: float) -> float:
        """E[min(X, limit)], from the part below or above `limit`, whichever has less variance."""
        if isinf(limit):
            return self.mean
        limited = np.minimum(self.losses, limit)
        if isinf(self.mean) or limited.var() <= (self.losses - limited).var():
            return float(limited.mean())
        return min(max(self.mean - self._stop_loss(limit), 0.0), limit)

    def tvar(self, p: float) -> float:
        threshold = self.quantile(p)
        return threshold + self._stop_loss(threshold) / (1 - p)

    def _stop_loss(self, threshold: float) -> float:
        excess = (self.losses[self.losses > threshold] - threshold).sum()
        residual = (excess - self.control_variate_sums.sum()) / self.year_count
        return max(float(residual + self.control_variate_mean), 0.0)

    def estimate_probability_error(self, probability: float) -> float:
        """The Agresti-Coull standard error, which is positive even if `probability` is 0."""
        adjusted = (probability * self.year_count + 2) / (self.year_count + 4)
        return sqrt(adjusted * (1 - adjusted) / self.year_count)

    def iter_batches(self) -> Iterator[SimulatedLoss]:
        for losses, sums in zip(
            np.split(self.losses, BATCH_COUNT),
            np.split(self.control_variate_sums, BATCH_COUNT),
            strict=True,
        ):
            yield SimulatedLoss(losses, self.mean, sums, self.control_variate_mean)

    def estimate_standard_error(self, statistic: Callable[[SimulatedLoss], float]) -> float:
        return compute_standard_error([statistic(batch) for batch in self.iter_batches()])

    @cached_property
    def p99_relative_error(self) -> float:
        """The standard error of p99, divided by p99. It is at most 1."""
        error = self.estimate_standard_error(lambda batch: batch.quantile(0.99))
        return error / max(self.quantile(0.99), error) if error else 0.0


def compute_control_variate_sums(losses: Array, threshold: float) -> Array:
    """The total excess of `losses` over `threshold` in each batch of years."""
    years = np.flatnonzero(losses > threshold)
    batches = years // (len(losses) // BATCH_COUNT)
    return np.bincount(batches, losses[years] - threshold, BATCH_COUNT).astype(float)


def compute_standard_error(batch_values: Reals) -> float:
    """The standard error of a statistic from its `batch_values`; 0 if all are equal or infinite."""
    values = np.asarray(batch_values)
    if isclose(values.min(), values.max(), rel_tol=ROUNDING_TOLERANCE):
        return 0.0
    return float(values.std(ddof=1)) / sqrt(len(values))


def simulate_until_converged(
    simulate: Callable[[int], SimulatedLoss], min_year_count: int = BLOCK_SIZE
) -> SimulatedLoss:
    """Call `simulate` with more years until p99 is within 1%, or `MAX_YEARS` is reached."""
    sample = simulate(min_year_count)
    while sample.p99_relative_error > MAX_P99_RELATIVE_ERROR and sample.year_count < MAX_YEARS:
        # With powers of two, a small edit seldom changes the sample size, and with it the noise.
        doublings = ceil(2 * np.log2(sample.p99_relative_error / MAX_P99_RELATIVE_ERROR))
        sample = simulate(min(sample.year_count * 2**doublings, MAX_YEARS))
    return sample
