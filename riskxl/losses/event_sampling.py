"""Simulates the occurrences of an event one by one, with each row's part of each."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from riskxl.losses.event_loss import Row
from riskxl.numerics.discrete_measure import Array

EVENTS_PER_CHUNK = 2**19  # Tuned for memory.


class EventSample(NamedTuple):
    """Simulated occurrences: the year of each, and `amounts` by row and occurrence."""

    year_indices: NDArray[np.intp]
    amounts: Array


def sample_rows(rows: tuple[Row, ...], counts: Array, rng: np.random.Generator) -> EventSample:
    """The losses of `rows` in years with these `counts` of occurrences."""
    years = np.flatnonzero(counts)
    year_counts = np.rint(counts[years]).astype(np.intp)
    amounts = np.zeros((len(rows), year_counts.sum()))
    for row, row_amounts in zip(rows, amounts, strict=True):
        choices = rng.choice(len(row), len(years), p=[model.weight for model in row])
        for index in np.unique(choices).tolist():
            is_chosen = choices == index
            losses = row[index].sample(rng, year_counts[is_chosen])
            row_amounts[np.repeat(is_chosen, year_counts)] = losses
    return EventSample(np.repeat(years, year_counts), amounts)


def sample_row_totals(rows: tuple[Row, ...], counts: Array, rng: np.random.Generator) -> Array:
    """The total loss by row and year, in years with these `counts` of occurrences."""
    starts = np.flatnonzero(np.diff(np.cumsum(counts) // EVENTS_PER_CHUNK)) + 1
    totals = []
    for chunk in np.split(counts, starts):
        years, amounts = sample_rows(rows, chunk, rng)
        totals.append([np.bincount(years, row, len(chunk)) for row in amounts])
    return np.concatenate(totals, axis=1, dtype=float)
