"""Tests of a count series for trend, overdispersion and zero inflation."""

import math
from dataclasses import dataclass

import numpy as np
from scipy import fft, special

from riskxl.inference.count_fits import FAMILIES, CountSeries
from riskxl.inference.fits import SIGNIFICANCE_LEVEL, FitComparison

MAX_EXACT_TABLE_SIZE = 40_000  # Tuned: the largest events × pairs table for the exact test.
SHORT_SERIES_LENGTH = 24  # Tuned: fewer periods give the tests little power.
_MIN_LOG_RATIO = 1e-9  # Tuned: a smaller log-likelihood ratio is rounding error.


@dataclass(frozen=True)
class CountCheck:
    """Test results for a count series. Attributes that end in `_p` are p-values."""

    periods: int
    mean: float
    variance: float
    trend: float
    trend_p: float
    dispersion_p: float
    zeros: int
    zeros_expected: float
    zeros_p: float
    family: str

    @classmethod
    def from_counts(cls, counts: np.ndarray, times: np.ndarray) -> CountCheck:
        series = CountSeries(counts)
        fits = FitComparison.from_families(FAMILIES, series.fit).fits
        dispersion_p = compute_overdispersion_p_value(counts)
        # Overdispersion also adds zeros, so it is part of the null model if significant.
        null_family, inflated_family = (
            ("negbin", "zinb") if dispersion_p < SIGNIFICANCE_LEVEL else ("poisson", "zip")
        )
        log_ratio = fits[inflated_family].log_likelihood - fits[null_family].log_likelihood
        # The null, p0 = 0, is on the boundary, which halves the chi-squared tail probability.
        zeros_p = (
            float(special.ndtr(-math.sqrt(2 * log_ratio))) if log_ratio > _MIN_LOG_RATIO else 1.0
        )
        is_poisson = min(dispersion_p, zeros_p) >= SIGNIFICANCE_LEVEL
        return cls(
            series.size,
            series.mean,
            float(counts.var(ddof=1)),
            *_fit_trend(counts, times),
            dispersion_p,
            series.zeros,
            series.size * float(fits[null_family].distribution.cdf(0.0)),
            zeros_p,
            "poisson" if is_poisson else next(name for name in fits if name != "poisson"),
        )

    @property
    def variance_over_mean(self) -> float:
        return self.variance / self.mean

    @property
    def recommendation(self) -> str:
        if self.trend_p < SIGNIFICANCE_LEVEL:
            return (
                f"The counts show a {'rising' if self.trend > 0 else 'falling'} trend, which "
                "itself raises the variance: fit only the recent periods, or estimate next "
                "year's rate, before choosing a family."
            )
        ratio = f"the variance is {self.variance_over_mean:,.2f} times the mean"
        caveat = (
            ", though so short a series can hide a lot"
            if self.periods < SHORT_SERIES_LENGTH
            else ""
        )
        return {
            "poisson": f"Use a Poisson: {ratio}, which is no more than chance explains{caveat}.",
            "negbin": f"Use a negative binomial: {ratio}, so events come in bursts.",
            "zip": f"Use a zero-inflated Poisson: {ratio}, and extra zeros explain that best.",
            "zinb": f"Use a zero-inflated negative binomial: {ratio}, with both extra zeros and "
            "bursts.",
        }[self.family]


def _fit_trend(counts: np.ndarray, times: np.ndarray) -> tuple[float, float]:
    """Compute the least-squares slope and its p-value.

    The score is scaled by its permutation variance, so the test is robust to overdispersion.
    """
    if np.ptp(counts) == 0:
        return 0.0, 1.0
    correlation = np.corrcoef(times, counts)[0, 1]
    z = abs(correlation) * math.sqrt(len(counts) - 1)
    return float(correlation * counts.std() / times.std()), float(2 * special.ndtr(-z))


def compute_overdispersion_p_value(counts: np.ndarray) -> float:
    """Test the variance of `counts` against a uniform multinomial with the same total."""
    n, total = len(counts), int(counts.sum())
    pairs = int(counts @ (counts - 1)) // 2
    if pairs == 0:
        return 1.0
    if total * pairs <= MAX_EXACT_TABLE_SIZE:
        return max(1 - _compute_pair_count_cdf(n, total, pairs), 0.0)
    # A chi-squared with the exact first three moments (Haldane), corrected for continuity.
    statistic = n * (n * counts.var() - 1) / total
    variance = 2 * (n - 1) * (1 - 1 / total)
    third_moment = 4 * (n - 1) * (2 + (n - 8) / total - (n - 6) / total**2)
    scale = third_moment / (4 * variance)
    degrees_of_freedom = variance / (2 * scale**2)
    return float(
        special.chdtrc(
            degrees_of_freedom, max(degrees_of_freedom + (statistic - (n - 1)) / scale, 0)
        )
    )


def _compute_pair_count_cdf(periods: int, total: int, pairs: int) -> float:
    """Compute the exact P(fewer than `pairs` pairs of events share a period | `total`).

    Given `total`, the variance increases with the pair count. The joint pmf of (events, pairs)
    in one Poisson period is convolved `periods` times, and conditioned on `total`.
    """
    padded = fft.next_fast_len(2 * total + 1), fft.next_fast_len(2 * pairs, real=True)

    def convolve(first: np.ndarray, second: np.ndarray) -> np.ndarray:
        product = fft.rfft2(first, padded) * fft.rfft2(second, padded)
        return fft.irfft2(product, padded)[: total + 1, :pairs]

    def compute_poisson_pmf(x: np.ndarray, mean: float) -> np.ndarray:
        return np.exp(x * math.log(mean) - mean - special.gammaln(x + 1))

    events = np.arange(total + 1)
    events = events[events * (events - 1) // 2 < pairs]
    single_period = np.zeros((total + 1, pairs))
    single_period[events, events * (events - 1) // 2] = compute_poisson_pmf(events, total / periods)
    table = single_period
    for bit in f"{periods:b}"[1:]:
        table = convolve(table, table)
        if bit == "1":
            table = convolve(table, single_period)
    return max(float(table[total].sum() / compute_poisson_pmf(np.array(total), total)), 0.0)
