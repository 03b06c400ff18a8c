"""Draws a block of years event by event, and sums a function of each event's loss over each year.

Each batch of years is a Latin hypercube sample: its counts and its largest severities are
stratified. The batches remain independent, so the method of batches gives the standard errors.
"""

from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from functools import partial
from itertools import accumulate, chain
from math import ceil, inf

import numpy as np
from numpy.typing import NDArray
from scipy import special

from riskxl.distributions import Distribution
from riskxl.distributions.truncation import truncate
from riskxl.errors import AccuracyError
from riskxl.losses.dependence.quantile_table import Scores, build_quantile_table
from riskxl.losses.events import fold_events
from riskxl.losses.portfolio import Member
from riskxl.losses.scenarios import ScenarioMixture
from riskxl.losses.simulation.simulated_loss import BATCH_COUNT, BLOCK_SIZE
from riskxl.numerics.cache import memoize
from riskxl.numerics.discrete_measure import Array

_MAX_EVENTS = 32  # Tuned: above this rate, only the largest events are drawn individually.
_LARGEST_EVENT_COUNT = 16  # Tuned: the expected number of those in a year.
_MIN_LARGE_EVENT_FRACTION = 1e-6  # Tuned: a more extreme severity quantile is inaccurate.
_MAX_ROW_AMOUNTS = 1000  # Tuned for run time: a year's occurrences times the event's rows.
_AMOUNTS_PER_CHUNK = 2**15  # Tuned: small enough for the processor's cache.
_BATCH_EDGES = np.linspace(0, BLOCK_SIZE, BATCH_COUNT + 1).astype(np.int64)
_STRATIFIED_EVENT_COUNT = 512  # Tuned: a batch's largest events, which decide its worst years.
_CELL_COUNT = 2**15  # Tuned: rounds a probability by far less than any standard error.
_MIN_UNIFORM = 1e-9  # Derived: beyond the quantile table, and its normal score is finite.

type Outcomes = dict[Hashable, Array]
type OutcomeFunction = Callable[[Array], Outcomes]  # Of event losses, with a column for each event.
type Years = NDArray[np.int64]  # Ascending indices into the block.
type _Chunks = Iterable[tuple[Years, Outcomes]]
type _Sampler = Callable[[Years], _Chunks]


def simulate_event_sums(
    loss: Distribution,
    compute_outcomes: OutcomeFunction,
    breakpoints: Sequence[float],
    rng: np.random.Generator,
) -> Outcomes:
    """Each year's sum of `compute_outcomes`, which is smooth between `breakpoints`, over the events
    of `loss`. An outcome that no event has may be missing."""

    def sample_scenarios(mixture: ScenarioMixture, years: Years) -> _Chunks:
        years, counts = _draw_counts(mixture.count, years, rng)
        class_counts = counts[None]
        if len(mixture.severities) > 1:
            shares = np.array(mixture.shares)[_draw_choices(mixture.weights, years, rng)]
            class_counts = rng.multinomial(counts, shares).T
        classes = zip(class_counts, mixture.severities, mixture.event_rates, strict=True)
        for counts, severity, rate in classes:
            if rate > _MAX_EVENTS:
                cutoff = severity.quantile(
                    1 - max(_LARGEST_EVENT_COUNT / rate, _MIN_LARGE_EVENT_FRACTION)
                )
                rule = severity.build_quadrature([cutoff, *breakpoints])
                rule = rule.select(rule.values <= cutoff)
                large = rng.binomial(counts, share := 1 - rule.mass if rule.mass < 1 - 1e-10 else 0)
                outcomes = compute_outcomes(rule.values)
                yield years, _draw_normal_sums(outcomes, rule.weights, counts - large, rng)
                counts, severity = large, truncate(severity, cutoff, inf) if share else severity
            for event_years, amounts in _draw_events(severity, years, counts, rng):
                yield event_years, compute_outcomes(amounts)

    def sample_sum(samplers: Sequence[_Sampler], years: Years) -> _Chunks:
        return chain.from_iterable(sampler(years) for sampler in samplers)

    def sample_mixture(
        weights: Sequence[float], samplers: Sequence[_Sampler], years: Years
    ) -> _Chunks:
        choices = _draw_choices(weights, years, rng)
        for index in np.unique(choices).tolist():
            yield from samplers[index](years[choices == index])

    sampler: _Sampler = fold_events(
        loss,
        lambda mixture: partial(sample_scenarios, mixture),
        lambda samplers: partial(sample_sum, samplers),
        lambda weights, samplers: partial(sample_mixture, weights, samplers),
    )
    return _sum_by_year(sampler(np.arange(BLOCK_SIZE)))


def simulate_row_sums(
    member: Member, compute_outcomes: OutcomeFunction, rng: np.random.Generator
) -> Outcomes:
    """As `simulate_event_sums`, for a function of the joint losses of the rows of `member`."""
    amounts_per_year = member.event_rate * len(member.row_keys)
    if amounts_per_year > _MAX_ROW_AMOUNTS:
        raise AccuracyError(
            f"The event of {', '.join(member.row_keys)} occurs {member.event_rate:,.0f} times a "
            f"year, and at most {_MAX_ROW_AMOUNTS:,} losses a year are simulated row by row.",
            "Cover all of its rows with the same policies, or state only its larger occurrences.",
        )
    chunk_count = ceil(BLOCK_SIZE * amounts_per_year / _AMOUNTS_PER_CHUNK)

    def iter_chunks() -> _Chunks:
        for years in np.array_split(np.arange(BLOCK_SIZE), min(max(chunk_count, 1), BLOCK_SIZE)):
            events = member.sample_events(rng, len(years))
            yield years[events.year_indices], compute_outcomes(events.amounts)

    return _sum_by_year(iter_chunks())


def _sum_by_year(chunks: _Chunks) -> Outcomes:
    sums: Outcomes = {}
    for years, outcomes in chunks:
        for key, values in outcomes.items():
            if key not in sums:
                sums[key] = np.zeros(BLOCK_SIZE)
            np.add.at(sums[key], years, values)
    return sums


def _list_batch_sizes(years: Years) -> list[int]:
    """The number of `years` in each batch that has any."""
    return [size for size in np.diff(years.searchsorted(_BATCH_EDGES)).tolist() if size]


def _draw_positions(sizes: Sequence[int], counts: Sequence[int], rng: np.random.Generator) -> Years:
    """`counts[i]` distinct positions in random order, in each consecutive range of `sizes[i]`."""
    ranges = zip(accumulate(sizes, initial=0), sizes, counts, strict=False)
    return np.concatenate([start + rng.choice(size, n, replace=False) for start, size, n in ranges])


def _draw_choices(
    weights: Sequence[float] | Array, years: Years, rng: np.random.Generator
) -> NDArray[np.intp]:
    """An index into `weights` for each of `years`. The n in a batch come one from each nth."""
    cumulative, mode = np.cumsum(weights), np.argmax(weights)
    choices = np.full(len(years), mode)
    if sizes := _list_batch_sizes(years):
        ends = np.outer(sizes, cumulative / cumulative[-1]) - rng.random((len(sizes), 1))
        counts = np.diff(np.ceil(ends).astype(np.intp), prepend=0)
        counts[:, mode] = 0  # Only the other choices need positions.
        indices = np.tile(np.arange(len(cumulative)), len(sizes)).repeat(counts.ravel())
        choices[_draw_positions(sizes, counts.sum(axis=1).tolist(), rng)] = indices
    return choices


def _draw_counts(
    count: Distribution, years: Years, rng: np.random.Generator
) -> tuple[Years, NDArray[np.int64]]:
    """Those of `years` that have an event, and their counts.

    A short pmf is sampled directly, which avoids drawing each year's rate.
    """
    if count.mean > _MAX_EVENTS or (table := count.atoms).mass < 1 - 1e-9:
        counts = count.sample(rng, len(years))
    else:
        counts = table.values[_draw_choices(table.weights, years, rng)]
    selected = np.flatnonzero(counts)
    return years[selected], np.rint(counts[selected]).astype(np.int64)


def _draw_events(
    severity: Distribution, years: Years, counts: NDArray[np.int64], rng: np.random.Generator
) -> Iterator[tuple[Years, Array]]:
    """Yield the year and the loss of each event, in chunks of whole batches.

    The largest of a batch's n events come one from each of the top nths of `severity`. The others
    are independent draws from the rest of it.
    """
    table = build_quantile_table(severity)
    cells = table.interpolate(_compute_cell_scores())
    batches_per_chunk = max(_AMOUNTS_PER_CHUNK * BATCH_COUNT // max(int(counts.sum()), 1), 1)
    splits = years.searchsorted(_BATCH_EDGES[batches_per_chunk:-1:batches_per_chunk])
    for chunk in zip(np.split(years, splits), np.split(counts, splits), strict=True):
        event_years = np.repeat(*chunk)
        if not (sizes := _list_batch_sizes(event_years)):
            continue
        top_counts = [min(size, _STRATIFIED_EVENT_COUNT) for size in sizes]
        indices, tails = [], []
        for size, top_count in zip(sizes, top_counts, strict=True):
            cell_count = max(round(len(cells) * (1 - top_count / size)), 1)
            indices.append(rng.integers(cell_count, size=size, dtype=np.uint32))
            tails.append((np.arange(top_count) + rng.random()) / size)
        amounts = cells.take(np.concatenate(indices))
        scores = -special.ndtri(np.clip(np.concatenate(tails), _MIN_UNIFORM, 1 - _MIN_UNIFORM))
        positions = _draw_positions(sizes, top_counts, rng)
        amounts[positions] = table.interpolate(scores.astype(np.float32))
        yield event_years, amounts


@memoize
def _compute_cell_scores() -> Scores:
    """The normal scores at the centres of cells of equal probability."""
    return special.ndtri((np.arange(_CELL_COUNT) + 0.5) / _CELL_COUNT).astype(np.float32)


def _draw_normal_sums(
    outcomes: Outcomes, weights: Array, counts: NDArray[np.int64], rng: np.random.Generator
) -> Outcomes:
    """The sums of `counts` bounded outcomes, by the central limit theorem.

    `outcomes` are at the nodes of a quadrature rule with `weights`.
    """
    values = np.array(list(outcomes.values()))
    covariance = np.atleast_2d(np.cov(values, aweights=weights, ddof=0))
    noise = rng.multivariate_normal(
        np.zeros(len(values)), covariance, len(counts), check_valid="ignore"
    ).T
    mean = np.average(values, axis=1, weights=weights)[:, None]
    return dict(zip(outcomes, np.maximum(counts * mean + np.sqrt(counts) * noise, 0), strict=True))
