"""Tests whether forecasts were calibrated, from outcomes and simulations of their forecasts.

Each outcome becomes the normal score of its mid-rank among its forecast's draws (Czado, Gneiting
and Held 2009). Sums of scores test for bias and for dispersion. The tests share one error rate, by
the null distribution of their least p-value (Westfall and Young 1993).
"""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from enum import Enum, StrEnum, auto
from math import log, sqrt

import numpy as np
from scipy.special import ndtri

from riskxl.numerics.discrete_measure import Array, Reals

DRAW_COUNT = 4000  # Tuned: the standard error of a p-value of 0.05 is then 0.003.
SIGNIFICANCE_LEVEL = 0.05

_MAX_WEIGHT = 3.0  # Tuned: so that one frequent risk does not decide for the whole register.
# Derived: the information at which a threefold bias is found four times in five, at a quarter of
# SIGNIFICANCE_LEVEL. Below it, the absence of a finding means little.
_MIN_INFORMATION = ((ndtri(1 - SIGNIFICANCE_LEVEL / 8) + ndtri(0.8)) / log(3)) ** 2


class Quantity(Enum):
    EVENT_COUNT = auto()
    LOSS_LEVEL = auto()  # The sum of the normal scores of the events' losses.
    LOSS_SPREAD = auto()  # The sum of their squares.


class Verdict(StrEnum):
    LOW = "low"
    HIGH = "high"
    TOO_NARROW = "too narrow"
    TOO_WIDE = "too wide"
    CONSISTENT = "consistent"
    TOO_LITTLE_DATA = "too little data"


@dataclass(frozen=True)
class Outcome:
    """An observed `quantity`, and `DRAW_COUNT` draws from its forecast.

    `sensitivity` is the change in its mean for a unit of bias. Outcomes are independent, unless
    their draws were ordered by correlated scores.
    """

    quantity: Quantity
    observed: float
    draws: Array
    sensitivity: float

    @property
    def score(self) -> float:
        """The normal score of `observed`: positive if the forecast was low."""
        return float(_compute_normal_scores(self.draws, self.observed))


@dataclass(frozen=True)
class Calibration:
    """The `verdict`, the `quantity` that is furthest off if any is, and all tests' `p_value`."""

    verdict: Verdict
    quantity: Quantity | None
    p_value: float


def assess_calibration(outcomes: Iterable[Outcome]) -> Calibration:
    """Test `outcomes` for bias and dispersion, with one false alarm rate of 5% for all tests."""
    # Element 0 of each statistic is observed, and the rest are its null distribution.
    statistics: defaultdict[tuple[bool, Quantity], Array] = defaultdict(
        lambda: np.zeros(DRAW_COUNT + 1)
    )
    information = 0.0
    for outcome in outcomes:
        values = np.append(outcome.observed, outcome.draws)
        scores = _compute_normal_scores(values, values)
        sd = float(outcome.draws.std())
        weight = min(outcome.sensitivity / sd, _MAX_WEIGHT) if sd else _MAX_WEIGHT
        statistics[outcome.quantity is Quantity.LOSS_SPREAD, outcome.quantity] += weight * scores
        if outcome.quantity is Quantity.EVENT_COUNT:
            statistics[True, outcome.quantity] += scores**2
            information += weight**2 if outcome.sensitivity else 0.0
    if not statistics:
        return Calibration(Verdict.TOO_LITTLE_DATA, None, 1.0)

    # Rounding restores the ties that the order of summation broke.
    rounded = {key: values.round(9) for key, values in statistics.items()}
    test_scores = {key: _compute_normal_scores(values, values) for key, values in rounded.items()}
    extremes = np.abs(list(test_scores.values())).max(axis=0)

    def compute_p_value(key: tuple[bool, Quantity]) -> float:
        return float(np.mean(extremes >= abs(test_scores[key][0])))

    p_values = {key: compute_p_value(key) for key in test_scores}
    p_value = min(p_values.values())
    if p_value > SIGNIFICANCE_LEVEL:
        has_power = information >= _MIN_INFORMATION
        return Calibration(
            Verdict.CONSISTENT if has_power else Verdict.TOO_LITTLE_DATA, None, p_value
        )
    # A bias also inflates the squared scores, so it takes precedence over dispersion.
    is_dispersion, quantity = key = min(
        (key for key in p_values if p_values[key] <= SIGNIFICANCE_LEVEL),
        key=lambda key: (key[0], p_values[key], key[1].value),
    )
    verdicts = (
        (Verdict.TOO_WIDE, Verdict.TOO_NARROW) if is_dispersion else (Verdict.HIGH, Verdict.LOW)
    )
    return Calibration(verdicts[bool(test_scores[key][0] > 0)], quantity, p_value)


def correlate_draws(
    draws: Array, common_scores: Array, correlation: float, rng: np.random.Generator
) -> Array:
    """Reorder `draws` by normal scores that have `correlation` with others of the same group."""
    own_scores = rng.standard_normal(len(draws))
    scores = sqrt(correlation) * common_scores + sqrt(1 - correlation) * own_scores
    return np.sort(draws)[scores.argsort().argsort()]


def _compute_normal_scores(sample: Array, values: Reals) -> Array:
    """The normal score of the mid-rank of each of `values` in `sample`. All are finite."""
    ordered = np.sort(sample)
    ranks = (ordered.searchsorted(values, "left") + ordered.searchsorted(values, "right")) / 2
    return ndtri((ranks + 0.5) / (len(ordered) + 1))
