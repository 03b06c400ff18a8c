"""What each risk's incidents came to, beside simulations of what its forecasts allowed.

Consecutive forecasts that did not learn from the log share their unknown parameters, so their
draws are paired by rank and summed into one outcome. A forecast that was updated from the log is
conditional on the earlier windows, so it starts an independent outcome.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import cache
from itertools import groupby
from math import fsum, isclose
from typing import NamedTuple

import numpy as np
from scipy.special import ndtri

from riskxl.distributions import Distribution, Gamma, NegBin, Poisson
from riskxl.inference.calibration import DRAW_COUNT, Outcome, Quantity, correlate_draws
from riskxl.losses.simulation.sampling import create_rng
from riskxl.numerics.discrete_measure import Array, Reals
from riskxl.register.backtest.windows import Window, compute_event_rate, expand_loss_multiplier
from riskxl.register.model import ExpertModel, Factor, Risk

_MIN_TAIL_PROBABILITY = 1e-5  # Tuned: bounds the score of a loss that its forecast ruled out.
_TIE_TOLERANCE = 1e-9  # Tuned: the relative distance within which a loss equals an atom.
_MAX_RATE = 1e15  # Derived: NumPy's Poisson sampler accepts it.

type RiskWindow = tuple[Window, Risk]


class RiskOutcome(NamedTuple):
    outcome: Outcome
    is_duplicate: bool  # A count of occurrences that another row of its shared event also has.


def iter_outcomes(
    risk_windows: dict[str, list[RiskWindow]], windows: Sequence[Window], seed: int
) -> Iterator[tuple[str, RiskOutcome]]:
    """Yield the outcomes of each risk, with its key in `risk_windows`."""
    blocks, representatives, block = {}, {}, 0
    for window in windows:
        block += window.forecast.updated.register.settings.incident_log_start is not None
        blocks[id(window)], representatives[id(window)] = block, _select_representatives(window)

    @cache
    def draw_group_scores(group: str, block: int) -> Array:
        return create_rng(seed, f"backtest group {group}", block).standard_normal(DRAW_COUNT)

    for key, pairs in risk_windows.items():
        rng = create_rng(seed, f"backtest {key}")
        for (block, is_representative), run in groupby(
            pairs, lambda pair: (blocks[id(pair[0])], pair[1].id in representatives[id(pair[0])])
        ):
            (window, risk), *_ = members = list(run)
            draws = sum(_draw_event_counts(*pair, rng) for pair in members) + np.zeros(DRAW_COUNT)
            correlation = window.forecast.register.settings.correlations.get(risk.group, 0.0)
            draws = correlate_draws(draws, draw_group_scores(risk.group, block), correlation, rng)
            observed = sum(len(each.incidents[row.id]) for each, row in members)
            expected = fsum(each.compute_expected_events(row) for each, row in members)
            outcome = Outcome(Quantity.EVENT_COUNT, observed, draws, expected)
            yield key, RiskOutcome(outcome, not is_representative)
        for outcome in _iter_loss_outcomes(pairs, rng):
            yield key, RiskOutcome(outcome, False)


def _select_representatives(window: Window) -> set[str]:
    """The IDs of the lone risks, and of the row of each shared event that is hit most often."""
    ordered = sorted(window.risks.values(), key=lambda r: (window.compute_expected_events(r), r.id))
    return set({risk.shared_event or (risk.id,): risk.id for risk in ordered}.values())


def _draw_event_counts(window: Window, risk: Risk, rng: np.random.Generator) -> Array:
    """Draws of the number of logged events, in ascending order of their parameters' mean."""
    sizes = rng.multinomial(DRAW_COUNT, _normalize([model.weight for model in risk.models]))
    means, counts = np.concatenate(
        [
            _draw_model_counts(model, window.year_count, size, rng)
            for model, size in zip(risk.models, sizes.tolist(), strict=True)
            if size
        ],
        axis=1,
    )
    return counts[means.argsort(kind="stable")]


def _draw_model_counts(
    model: ExpertModel, year_count: int, size: int, rng: np.random.Generator
) -> tuple[Array, Array]:
    """Draws of the mean count given the parameters, and of the count."""
    vulnerability = model.estimates.get(Factor.VULNERABILITY)
    retained = vulnerability.sample(rng, size).clip(0, 1) if vulnerability else np.ones(size)
    occurrence = model.estimates[model.occurrence_factor]
    if model.occurrence_factor is Factor.PROBABILITY:
        probabilities = occurrence.sample(rng, size).clip(0, 1) * retained
        return year_count * probabilities, rng.binomial(year_count, probabilities).astype(float)
    if isinstance(occurrence, NegBin) and occurrence.mean:
        occurrence = Gamma(occurrence.k, occurrence.mean / occurrence.k)
    if not occurrence.is_count:
        rates = (year_count * occurrence.sample(rng, size) * retained).clip(0, _MAX_RATE)
        return rates, rng.poisson(rates).astype(float)
    threat_counts = sum(occurrence.sample(rng, size).astype(np.int64) for _ in range(year_count))
    counts = rng.binomial(threat_counts, retained).astype(float)
    if isinstance(occurrence, Poisson) or occurrence.variance <= occurrence.mean:
        return year_count * occurrence.mean * retained, counts
    return counts, counts  # The parts of an overdispersed year are dependent: take the worst case.


def _iter_loss_outcomes(pairs: Sequence[RiskWindow], rng: np.random.Generator) -> Iterator[Outcome]:
    """The level and the spread of the primary losses, over all windows."""
    parts = defaultdict(list)
    for window, risk in pairs:
        amounts = np.array([each.loss for each in window.incidents[risk.id] if each.loss])
        for part in _score_losses(risk, amounts, rng) if len(amounts) else ():
            parts[part.quantity].append(part)
    for quantity, outcomes in parts.items():
        yield Outcome(
            quantity,
            fsum(each.observed for each in outcomes),
            rng.permutation(np.sum([each.draws for each in outcomes], axis=0)),
            fsum(each.sensitivity for each in outcomes),
        )


def _score_losses(risk: Risk, amounts: Array, rng: np.random.Generator) -> Iterator[Outcome]:
    """Yield one window's outcomes, with draws in ascending order of their model's mean."""
    weights: defaultdict[Distribution, float] = defaultdict(float)
    for model in (each for row in risk.models for each in expand_loss_multiplier(row)):
        if weight := model.weight * compute_event_rate(model):
            weights[model.estimates[Factor.LOSS]] += weight
    if not weights:
        return
    losses, probabilities, count = list(weights), _normalize(list(weights.values())), len(amounts)
    if len(losses) == 1 and losses[0].support[0] == losses[0].support[1]:
        # A fixed loss states only a mean, so amounts that vary are taken to be exponential.
        ratios = amounts / losses[0].mean
        if not all(isclose(ratio, 1, rel_tol=_TIE_TOLERANCE) for ratio in ratios):
            draws = rng.gamma(count, size=DRAW_COUNT)
            yield Outcome(Quantity.LOSS_LEVEL, ratios.sum(), draws, count)
        return

    def compute_scores(values: Reals) -> Array:
        sides = np.multiply.outer([1 - _TIE_TOLERANCE, 1 + _TIE_TOLERANCE], values).ravel()
        tails = probabilities @ np.array([loss.sf(sides) for loss in losses])
        mid_tails = tails.reshape(2, -1).mean(axis=0)
        return -ndtri(mid_tails.clip(_MIN_TAIL_PROBABILITY, 1 - _MIN_TAIL_PROBABILITY))

    rules = [loss.build_quadrature() for loss in losses]
    node_scores, observed = [compute_scores(r.values) for r in rules], compute_scores(amounts)
    for quantity, power in (Quantity.LOSS_LEVEL, 1), (Quantity.LOSS_SPREAD, 2):
        means, second_moments = (
            np.array([r.weights @ s**k for r, s in zip(rules, node_scores, strict=True)])
            for k in (power, 2 * power)
        )
        indices = rng.choice(len(losses), DRAW_COUNT, p=probabilities)
        indices = indices[means[indices].argsort(kind="stable")]
        mean = count * means[indices]
        variance = count * np.maximum(second_moments - means**2, _TIE_TOLERANCE)[indices]
        if power == 1:
            draws = rng.normal(mean, np.sqrt(variance))
        else:  # Exactly chi-squared if there is one continuous model.
            mean = np.maximum(mean, _TIE_TOLERANCE)
            draws = rng.gamma(mean**2 / variance, variance / mean)
        yield Outcome(quantity, float((observed**power).sum()), draws, count)


def _normalize(weights: Sequence[float]) -> Array:
    return np.divide(weights, fsum(weights))
