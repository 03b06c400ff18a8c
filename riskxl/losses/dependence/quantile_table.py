"""An annual loss as a table from normal scores to amounts, for drawing many years quickly."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray
from scipy import special

from riskxl.distributions import Distribution
from riskxl.numerics.batching import Task, run_task, run_tasks
from riskxl.numerics.cache import memoize_total_task
from riskxl.numerics.discrete_measure import Array
from riskxl.progress import track_progress

type Scores = NDArray[np.float32]  # Standard normal, one for each year or event.

_MAX_SCORE = 5.0  # Tuned: scores are clipped here, where the tail probability is 3e-7.
_CELL_COUNT = 2**13  # Tuned: a table of 64 kB, with steps of 0.0012 in the score.
_EDGES = np.linspace(-_MAX_SCORE, _MAX_SCORE, _CELL_COUNT + 1)
_CENTRES = (_EDGES[:-1] + _EDGES[1:]) / 2
_PROBABILITIES = np.diff(special.ndtr(_EDGES[1:-1]), prepend=0, append=1)
_MIN_TAIL_PROBABILITY = float(special.ndtr(-_MAX_SCORE))

# All tuned.
_FAR_TAIL_PROBABILITY = 1e-4  # The TVaR of this tail gives the excess beyond the table.
_INTERPOLATION_TOLERANCE = 1e-3  # Relative, before the last bisection, which quarters it.
_MAX_SCORE_STEP = 0.5  # Between the scores of neighbouring amounts.
_MIN_SPACING = 1 - 1e-4  # An interval whose ends have a ratio nearer to 1 is not bisected.
_MIN_RELATIVE_AMOUNT = 1e-15  # Nor is one below this fraction of the largest amount.
_MIN_ATOM_FRACTION = 1e-4  # An atom below this fraction of its tail probability is smoothed.
_INITIAL_OCTAVES, _POINTS_PER_OCTAVE = 12, 8


@dataclass(frozen=True, eq=False)
class QuantileTable:
    """Ascending `amounts` with their normal `scores`. An atom has an entry for each end."""

    amounts: Array
    scores: Array
    tail_excess: float  # The stop-loss transform at the last amount.

    @property
    def nbytes(self) -> int:
        return self.amounts.nbytes + self.scores.nbytes

    def interpolate(self, scores: Scores) -> Array:
        """The loss at each of `scores`."""
        cells = (scores * np.float32(_CELL_COUNT / (2 * _MAX_SCORE)) + _CELL_COUNT // 2).astype(
            np.int32
        )
        return _tabulate_cells(self).take(cells, mode="clip")

    def stop_loss(self, threshold: float) -> float:
        return (
            float(_PROBABILITIES @ np.maximum(_tabulate_cells(self) - threshold, 0))
            + self.tail_excess
        )


@lru_cache(maxsize=2)
def _tabulate_cells(table: QuantileTable) -> Array:
    return np.interp(_CENTRES, table.scores, table.amounts)


def build_quantile_table(loss: Distribution) -> QuantileTable:
    """The table of `loss`, as a batch of one."""
    return run_task(_solve_quantile_table(loss))


def prepare_quantile_tables(losses: Iterable[Distribution]) -> None:
    """Cache the tables of `losses` in batches. `build_quantile_table` raises any error."""
    run_tasks(map(_solve_quantile_table, track_progress(list(losses), "Tabulating risks")))


@memoize_total_task  # Rebuilding a table needs many transforms, so they must not evict it.
def _solve_quantile_table(loss: Distribution) -> Task[QuantileTable]:
    """Tabulate `loss.sf` by adaptive bisection, until linear interpolation is accurate."""
    atoms, (low, high) = loss.atoms, loss.support
    atoms = atoms.select(
        atoms.weights > _MIN_ATOM_FRACTION * (atoms.tail_weights[:-1] + _MIN_TAIL_PROBABILITY)
    )
    max_amount = min(loss.estimate_upper_quantile(_MIN_TAIL_PROBABILITY), high)
    while max_amount < high and (yield from loss.solve_sf(max_amount)) > 2 * _MIN_TAIL_PROBABILITY:
        max_amount = min(max(2 * max_amount, 1.0), high)
    geometric_grid = max_amount / 2.0 ** np.arange(0, _INITIAL_OCTAVES, 1 / _POINTS_PER_OCTAVE)
    amounts = np.unique(
        [
            max(low, 0),
            *geometric_grid[geometric_grid > low],
            *atoms.values[atoms.values < max_amount],
            max_amount,
        ]
    )
    sf_values = yield from loss.solve_sf(amounts)
    mass = atoms.sf(amounts * (1 - 1e-12) - 1e-300) - atoms.sf(amounts)
    amounts, exceedances = (
        np.repeat(amounts, 2),
        np.column_stack([sf_values + mass, sf_values]).ravel(),
    )
    pending = np.flatnonzero(np.diff(amounts))
    while len(pending):
        start, end = exceedances[pending], exceedances[pending + 1]
        tolerance = (
            _INTERPOLATION_TOLERANCE * np.minimum(end, 1.01 - start) + _MIN_TAIL_PROBABILITY / 10
        )
        is_open = (start - end > tolerance) & (
            amounts[pending] < amounts[pending + 1] * _MIN_SPACING
        )
        pending = pending[is_open]
        start, end, tolerance = start[is_open], end[is_open], tolerance[is_open]
        midpoints = (amounts[pending] + amounts[pending + 1]) / 2
        midpoint_exceedances = yield from loss.solve_sf(midpoints)
        first, last = _compute_z_score(start), _compute_z_score(end)
        error = np.abs(midpoint_exceedances - special.ndtr(-(first + last) / 2))
        needs_split = ((error > tolerance) | (last - first > _MAX_SCORE_STEP)) & (
            midpoints > _MIN_RELATIVE_AMOUNT * max_amount
        )
        amounts = np.insert(amounts, pending + 1, midpoints)
        exceedances = np.insert(exceedances, pending + 1, midpoint_exceedances)
        halves = (pending + np.arange(len(pending)))[needs_split]
        pending = np.column_stack([halves, halves + 1]).ravel()
    table = QuantileTable(amounts, np.maximum.accumulate(_compute_z_score(exceedances)), 0.0)
    threshold = float(np.interp(-special.ndtri(_FAR_TAIL_PROBABILITY), table.scores, amounts))
    tvar = yield from loss.solve_tvar(1 - _FAR_TAIL_PROBABILITY)
    excess = _FAR_TAIL_PROBABILITY * (tvar - threshold)
    return replace(table, tail_excess=max(excess - table.stop_loss(threshold), 0))


def compute_tail_stop_loss(loss: Distribution, threshold: float) -> float:
    """E[(loss - threshold)+], for a `threshold` that may exceed the table's last amount."""
    table = build_quantile_table(loss)
    if threshold <= table.amounts[-1]:
        return table.stop_loss(threshold)
    return min(
        max(loss.mean - float(loss.limited_expected_value(threshold)), 0.0), table.tail_excess
    )


def _compute_z_score(exceedance: Array) -> Array:
    return -special.ndtri(
        np.clip(exceedance, _MIN_TAIL_PROBABILITY / 2, 1 - _MIN_TAIL_PROBABILITY / 2)
    )
