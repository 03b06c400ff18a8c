"""The atoms of a year whose events each cost one of two fixed amounts."""

from collections.abc import Iterator

import numpy as np
from scipy.special import gammaln, xlog1py, xlogy

from riskxl.distributions import DiscreteMeasure, Distribution
from riskxl.numerics.discrete_measure import Array, find_common_unit

_MAX_TABLE_SIZE = 2**27  # Tuned: about a second. Inversion treats the rest as a density.
_MAX_ATOM_COUNT = 2**21  # Tuned for memory.
_NEGLIGIBLE_PROBABILITY = 1e-17  # Derived: below the rounding error of a probability near 1.


def list_two_point_atoms(
    count: Distribution, first: float, second: float, probability: DiscreteMeasure
) -> DiscreteMeasure:
    """Each of `count` events costs `second` with a `probability` drawn once, and else `first`.

    More than `_MAX_ATOM_COUNT` distinct totals are rounded to that many steps, which moves none
    by more than 3e-7 of the largest.
    """
    counts = count.atoms
    row_counts = counts.values - counts.values[:1] + 1
    counts = counts.select(row_counts * counts.values <= _MAX_TABLE_SIZE)
    if counts.mass < 0.5:  # Then most years have so many events that their steps are negligible.
        return counts.select(counts.values == 0)
    rows = _generate_rows(counts, first, second, probability)
    if (counts.values + 1).sum() <= _MAX_ATOM_COUNT:
        return DiscreteMeasure.from_weighted_parts((1.0, row) for row in rows).merge_ties()
    lowest, highest = counts.values[0] * min(first, second), counts.values[-1] * max(first, second)
    unit = find_common_unit(np.array([amount for amount in (first, second) if amount]))
    step = max(unit, (highest - lowest) / _MAX_ATOM_COUNT)
    masses = np.zeros(round((highest - lowest) / step) + 2)
    for row in rows:
        np.add.at(masses, np.rint((row.values - lowest) / step).astype(np.intp), row.weights)
    indices = np.flatnonzero(masses > _NEGLIGIBLE_PROBABILITY)
    return DiscreteMeasure(lowest + step * indices, masses[indices])


def _generate_rows(
    counts: DiscreteMeasure, first: float, second: float, probability: DiscreteMeasure
) -> Iterator[DiscreteMeasure]:
    """The totals for each event count, from the highest count down."""
    event_count = int(counts.values[-1])
    pmf = compute_mixed_binomial_pmf(event_count, probability)
    k = np.arange(event_count + 1.0)
    for target, weight in zip(counts.values[::-1], counts.weights[::-1], strict=True):
        while event_count > target:
            # Events are exchangeable, so removing one at random gives the pmf for one fewer.
            removed = pmf * (k[: event_count + 1] / event_count)
            pmf = (pmf - removed)[:-1] + removed[1:]
            event_count -= 1
        seconds = k[: event_count + 1]
        yield DiscreteMeasure((event_count - seconds) * first + seconds * second, weight * pmf)


def compute_mixed_binomial_pmf(trial_count: int, probability: DiscreteMeasure) -> Array:
    k = np.arange(trial_count + 1.0)
    log_choices = gammaln(trial_count + 1) - gammaln(k + 1) - gammaln(trial_count - k + 1)
    pmf = np.zeros(len(k))
    for p, weight in zip(probability.values, probability.weights, strict=True):
        binomial = np.exp(log_choices + xlogy(k, p) + xlog1py(trial_count - k, -p))
        pmf += weight * binomial / binomial.sum()
    return pmf
