"""An event-by-event simulator of a register, which uses nothing of riskxl."""

from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
from scipy import stats


class Spec(NamedTuple):
    """An estimate as notation `text`, and as an independent function `draw(rng, size)`."""

    text: str
    draw: object
    is_count: bool = False


def make_constant(value):
    return Spec(repr(value), lambda rng, size: np.full(size, float(value)))


def make_beta(a, b):
    return Spec(f"beta({a}, {b})", lambda rng, size: rng.beta(a, b, size))


def make_uniform(low, high):
    return Spec(f"uniform({low}, {high})", lambda rng, size: rng.uniform(low, high, size))


def make_gamma(shape, scale):
    return Spec(f"gamma({shape}, {scale})", lambda rng, size: rng.gamma(shape, scale, size))


def make_lognormal(mu, sigma):
    return Spec(f"lognormal({mu}, {sigma})", lambda rng, size: rng.lognormal(mu, sigma, size))


def make_capped(spec, cap):
    return Spec(f"min({spec.text}, {cap})", lambda rng, size: np.minimum(spec.draw(rng, size), cap))


def make_product(left, right):
    text = f"{left.text} * {right.text}"
    return Spec(text, lambda rng, size: left.draw(rng, size) * right.draw(rng, size))


def make_count_table(*probabilities):
    def draw(rng, size):
        return rng.choice(len(probabilities), size, p=probabilities)

    return Spec(f"count_table({', '.join(map(str, probabilities))})", draw, is_count=True)


@dataclass
class Row:
    """`experts` are (weight, {factor: Spec}); `multipliers` are {factor: Spec}, drawn once."""

    id: str
    experts: list
    multipliers: dict = field(default_factory=dict)
    unit: str = ""


@dataclass
class Source:
    """`factor` is "frequency" or "probability". `multiplier` thins the occurrences of all rows."""

    factor: str
    occurrence: Spec
    rows: list
    multiplier: Spec | None = None
    group: str = ""


class Simulation(NamedTuple):
    """By row ID, the total in each trial; and by source, each event's trial and amounts by row."""

    totals: dict
    events: list

    def sum_totals(self, row_ids):
        return sum(self.totals[row_id] for row_id in row_ids)

    def flag_material_trials(self, row_ids, amount):
        flags = np.zeros(len(next(iter(self.totals.values()))), dtype=bool)
        for trials, amounts in self.events:
            cost = sum((amounts[key] for key in row_ids if key in amounts), np.zeros(len(trials)))
            flags[trials[cost > amount]] = True
        return flags


def simulate_sources(sources, years, trial_count, seed, rank_correlation=0.0):
    """Simulate `trial_count` horizons. Sources with a group share one Gaussian factor."""
    rng, totals, events = np.random.default_rng(seed), {}, []
    common_scores = rng.standard_normal(trial_count)
    linear = 2 * np.sin(np.pi * rank_correlation / 6)
    for source in sources:
        trials = np.repeat(np.arange(trial_count), _draw_counts(source, years, trial_count, rng))
        amounts = {row.id: _draw_row(row, trials, trial_count, rng) for row in source.rows}
        if source.group:
            noise = rng.standard_normal(trial_count)
            scores = np.sqrt(linear) * common_scores + np.sqrt(1 - linear) * noise
            total = np.bincount(trials, sum(amounts.values()), trial_count)
            trials = np.argsort(scores)[stats.rankdata(total, "ordinal").astype(int) - 1][trials]
        totals |= {key: np.bincount(trials, each, trial_count) for key, each in amounts.items()}
        events.append((trials, amounts))
    return Simulation(totals, events)


def _draw_counts(source, years, size, rng):
    if source.occurrence.is_count:
        counts = sum(source.occurrence.draw(rng, size) for _ in range(years))
    elif source.factor == "probability":
        counts = rng.binomial(years, source.occurrence.draw(rng, size))
    else:
        counts = rng.poisson(years * source.occurrence.draw(rng, size))
    return rng.binomial(counts, source.multiplier.draw(rng, size)) if source.multiplier else counts


def _draw_row(row, trials, trial_count, rng):
    weights = np.array([weight for weight, _ in row.experts], dtype=float)
    chosen = rng.choice(len(weights), trial_count, p=weights / weights.sum())[trials]
    amounts, event_count = np.zeros(len(trials)), len(trials)

    def draw_once(specs, factor, default=1.0):
        return specs[factor].draw(rng, trial_count)[trials] if factor in specs else default

    for index, (_, specs) in enumerate(row.experts):
        probability = draw_once(specs, "vulnerability")
        for factor in ("frequency", "vulnerability"):
            probability = probability * draw_once(row.multipliers, factor)
        cost = specs["loss"].draw(rng, event_count) * draw_once(row.multipliers, "loss")
        if "secondary_loss" in specs:
            has_secondary = rng.random(event_count) < draw_once(specs, "secondary_chance")
            secondary = specs["secondary_loss"].draw(rng, event_count)
            cost += has_secondary * secondary * draw_once(row.multipliers, "secondary_loss")
        amounts += cost * (rng.random(event_count) < probability) * (chosen == index)
    return amounts
