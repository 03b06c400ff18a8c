"""Tail diagnostics of a loss sample: tail index, Pareto against lognormal, quantile intervals."""

import math
from bisect import bisect_left
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import special

from riskxl.inference.fits import SIGNIFICANCE_LEVEL, require_at_least
from riskxl.inference.loss_fits import LossSample
from riskxl.inference.normal_mixture import LOG_ROOT_2PI

SMALL_SAMPLE_SIZE = 100  # Tuned: below this, the recommendation warns about p95 and p99.
HEAVY_TAIL_SHARE = 0.5  # Tuned: a `top_share` above this is reported as a heavy tail.


@dataclass(frozen=True)
class TailCheck:
    """Tail diagnostics of `sample`, with two-sided intervals at the level `confidence`."""

    sample: LossSample
    confidence: float

    def __post_init__(self) -> None:
        require_at_least(self.sample.size, 5, "losses")
        require_at_least(len(self.tail), 2, "losses in the tail")

    @cached_property
    def tail(self) -> np.ndarray:
        """The logarithms of the losses in the tail."""
        return self.sample.logs[self.sample.losses > self.sample.tail_start]

    @property
    def top_share(self) -> float:
        """The fraction of the total loss that the largest 5% of the losses contribute."""
        totals = np.cumsum([0, *self.sample.losses[::-1]])
        return float(np.interp(self.sample.size / 20, np.arange(len(totals)), totals) / totals[-1])

    def quantile(self, level: float) -> float:
        return float(np.quantile(self.sample.losses, level))

    @cached_property
    def tail_index(self) -> float:
        """Hill's estimate: the alpha of the Pareto that fits the tail best."""
        return 1 / (float(self.tail.mean()) - math.log(self.sample.tail_start))

    @property
    def tail_index_interval(self) -> list[float]:
        """Exact for a Pareto tail, whose summed log excesses are gamma distributed."""
        size = len(self.tail)
        return (self.tail_index * special.gammaincinv(size, self._interval_levels) / size).tolist()

    @cached_property
    def likelihood_ratio(self) -> tuple[float, float]:
        """The tail's log-likelihood ratio, positive in favour of Pareto, and Vuong's p-value.

        The alternative model is the lognormal fitted to the entire sample.
        """
        mu, sigma, z_start = self._lognormal
        excess = self.tail - math.log(self.sample.tail_start)
        pareto = math.log(self.tail_index) - self.tail_index * excess
        z = (self.tail - mu) / sigma
        log_ratios = pareto + z**2 / 2 + math.log(sigma) + LOG_ROOT_2PI + special.log_ndtr(-z_start)
        if np.ptp(log_ratios) == 0:
            return float(log_ratios.sum()), 1.0
        t = abs(log_ratios.mean()) * math.sqrt(len(log_ratios)) / log_ratios.std(ddof=1)
        return float(log_ratios.sum()), float(2 * special.stdtr(len(log_ratios) - 1, -t))

    def compute_quantile_interval(self, level: float) -> tuple[float, float]:
        """A distribution-free interval from order statistics. The upper bound may be inf."""
        size = self.sample.size
        low, high = (
            bisect_left(range(size + 1), end, key=lambda below: special.bdtr(below, size, level))
            for end in self._interval_levels
        )
        losses = self.sample.losses
        return (
            float(losses[low - 1]) if low else self.sample.threshold,
            float(losses[high]) if high < size else math.inf,
        )

    def compute_lognormal_interval(self, level: float) -> list[float]:
        """The interval for a quantile if the losses are lognormal and all were recorded."""
        logs, sqrt_size = self.sample.logs, math.sqrt(self.sample.size)
        factors = (
            special.nctdtrit(len(logs) - 1, special.ndtri(level) * sqrt_size, self._interval_levels)
            / sqrt_size
        )
        with np.errstate(over="ignore"):
            return np.exp(logs.mean() + factors * logs.std(ddof=1)).tolist()

    @property
    def recommendation(self) -> str:
        ratio, p_value = self.likelihood_ratio
        _, sigma, z_start = self._lognormal
        hazard = math.exp(-(z_start**2) / 2 - LOG_ROOT_2PI - special.log_ndtr(-z_start))
        is_heavier = 1 / self.tail_index > sigma * (hazard - z_start)  # Mean log excesses.
        if p_value >= SIGNIFICANCE_LEVEL:
            verdict = "These losses cannot tell a Pareto tail from a lognormal one: try both."
        elif ratio < 0:
            verdict = "Use a lognormal: it fits the tail better than a Pareto does."
        elif is_heavier:
            verdict = "Use a Pareto tail or a splice: the tail is heavier than a lognormal's."
        else:
            verdict = "The tail is lighter than a lognormal's: try a gamma or a Weibull."
        notes = {
            f"The tail is heavy: the top 5% are {self.top_share:.0%} of the total.": (
                self.top_share > HEAVY_TAIL_SHARE
            ),
            "A tail index of 2 or less would make averages unstable.": self.tail_index <= 2,
            f"{self.sample.size} losses say little about p95 and p99.": (
                self.sample.size < SMALL_SAMPLE_SIZE
            ),
        }
        return " ".join([verdict, *(note for note, applies in notes.items() if applies)])

    @cached_property
    def _lognormal(self) -> tuple[float, float, float]:
        """The fitted mu and sigma, and the z-score of `sample.tail_start`."""
        mu, sigma, _ = self.sample.estimate_lognormal_parameters()
        return mu, sigma, (math.log(self.sample.tail_start) - mu) / sigma

    @property
    def _interval_levels(self) -> np.ndarray:
        return np.array([1 - self.confidence, 1 + self.confidence]) / 2
