"""Divides a shared event's part of the portfolio's worst years among its rows."""

import numpy as np
from numpy.typing import NDArray
from scipy.special import ndtr

from riskxl.losses.dependence.quantile_table import Scores
from riskxl.losses.event_sampling import sample_row_totals
from riskxl.losses.simulation.simulated_loss import BATCH_COUNT
from riskxl.losses.source import SourceLoss
from riskxl.numerics.discrete_measure import Array

# All tuned for run time.
_MAX_EVENTS = 2**21
_MIN_BATCH_SIZE, _MAX_BATCH_SIZE = 64, 4096


class RowShares:
    """Each row's fraction of the total, in simulated years that have an occurrence.

    Each batch has its own years, in descending order of total, so that the batches' standard
    errors include the error of this sample.
    """

    def __init__(self, source: SourceLoss, rng: np.random.Generator) -> None:
        count = source.count
        self._row_means, self._probability = np.array(source.row_means), float(count.sf(0.0))
        affordable = _MAX_EVENTS / BATCH_COUNT / max(count.mean / (self._probability or 1), 1)
        size = BATCH_COUNT * int(np.clip(affordable, _MIN_BATCH_SIZE, _MAX_BATCH_SIZE))
        if 0 < self._probability < 0.99 and count.atoms.mass > 1 - 1e-9:
            positive = count.atoms.select(count.atoms.values > 0)
            counts = rng.choice(positive.values, size, p=positive.weights / positive.mass)
        else:
            counts, self._probability = count.sample(rng, size), 1.0
        losses = sample_row_totals(source.rows, counts, rng).reshape(
            len(source.rows), BATCH_COUNT, -1
        )
        order = np.argsort(-losses.sum(axis=0), axis=1, kind="stable")
        losses = np.take_along_axis(losses, order[None], axis=2)
        self._totals = losses.sum(axis=0)
        self._fractions = losses / np.where(self._totals > 0, self._totals, 1)

    def get_fractions(self, scores: Scores, batches: NDArray[np.intp]) -> Array:
        """By row and year, the fractions in the years of `batches` at these normal `scores`."""
        ranks = ndtr(-scores.astype(float)) / self._probability * self._totals.shape[1]
        last = np.maximum((self._totals > 0).sum(axis=1) - 1, 0)
        return self._fractions[:, batches, np.minimum(ranks, last[batches]).astype(np.intp)]

    def divide_stop_loss(self, stop_loss: float, threshold: float) -> Array:
        """By row, the part of the total's `stop_loss`: overall, and then in each batch."""
        excess = np.maximum(self._totals - threshold, 0)
        parts = (self._fractions * excess).mean(axis=2)
        parts = np.column_stack([parts.mean(axis=1), parts])
        if np.isinf(stop_loss):
            return np.where(np.isinf(self._row_means)[:, None], np.inf, parts * self._probability)
        # With no year above the threshold, the worst year stands in for them.
        worst = self._fractions[:, :, 0]
        parts = np.where(parts.any(axis=0), parts, np.column_stack([worst.mean(axis=1), worst]))
        return stop_loss * parts / np.where(parts.any(axis=0), parts.sum(axis=0), 1)
