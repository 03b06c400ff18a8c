"""The probability that at least one single event exceeds an amount."""

from collections.abc import Iterable
from math import fsum, hypot, prod, sqrt

import numpy as np
from numpy.typing import NDArray

from riskxl.distributions import Distribution, Mixture
from riskxl.losses.dependence.protocol import DependenceModel
from riskxl.losses.event_sampling import EVENTS_PER_CHUNK
from riskxl.losses.events import (
    compute_event_exceedance,
    compute_event_rate,
    has_events,
    sample_events,
)
from riskxl.losses.portfolio import Member
from riskxl.losses.portfolio_model import PortfolioModel
from riskxl.losses.result import Estimate
from riskxl.losses.simulation.sampling import create_rng
from riskxl.losses.simulation.simulated_loss import ROUNDING_TOLERANCE
from riskxl.losses.source import SourceLoss
from riskxl.numerics.cache import memoize, memoize_total
from riskxl.numerics.discrete_measure import Array

# All tuned for run time.
_MAX_EVENTS = 2**23
_MIN_YEARS, _MAX_YEARS = 2**12, 2**18


def estimate_event_exceedance(loss: Distribution, amount: float, seed: int, key: str) -> Estimate:
    """The probability for one event source, simulated with `seed` and `key` if it must be."""
    if (probability := _compute_exceedance(loss, amount)) is not None:
        return Estimate(probability)
    _, exceeds = _simulate_years(loss, amount, _choose_year_count([loss]), seed, key)
    return _estimate_fraction(exceeds)


def estimate_portfolio_exceedance(model: PortfolioModel, amount: float) -> Estimate:
    """The probability for all members of `model`.

    A group's members are simulated event by event, and each one's years are put in the order of
    its copula scores, by their totals.
    """
    marginals = {
        member.key: estimate_event_exceedance(member.annual_loss, amount, model.seed, member.key)
        for member in model.portfolio.members
    }
    parts = []
    for group in model.groups:
        members = tuple(member for member in model.portfolio.members if member.group == group)
        value, error = _simulate_group(members, model.dependence, model.seed, amount)
        bounds = [marginals.pop(member.key).value for member in members]  # Boole and Frechet.
        parts.append(Estimate(min(max(value, *bounds), fsum(bounds)), error))
    parts += (marginals[key] for key in sorted(marginals))
    errors = [
        part.error * prod(1 - other.value for other in parts if other is not part)
        for part in parts
        if part.error is not None
    ]
    return Estimate(1 - prod(1 - part.value for part in parts), hypot(*errors) if errors else None)


@memoize_total
def _simulate_group(
    members: tuple[Member, ...], dependence: DependenceModel, seed: int, amount: float
) -> Estimate:
    year_count = _choose_year_count(member.annual_loss for member in members)
    any_exceeds = np.zeros(year_count, dtype=bool)
    for member, scores in dependence.draw_scores(members, seed, year_count):
        totals, exceeds = _simulate_years(member.annual_loss, amount, year_count, seed, member.key)
        if exceeds.any():
            any_exceeds[np.argsort(scores)[exceeds[np.argsort(totals, kind="stable")]]] = True
    return _estimate_fraction(any_exceeds)


@memoize
def _compute_exceedance(loss: Distribution, amount: float) -> float | None:
    if isinstance(loss, SourceLoss):
        return loss.compute_event_exceedance(amount)
    if isinstance(loss, Mixture) and has_events(loss):
        parts = [p for part in loss.parts if (p := _compute_exceedance(part, amount)) is not None]
        return float(np.dot(loss.weights, parts)) if len(parts) == len(loss.parts) else None
    return compute_event_exceedance(loss, amount)


def _choose_year_count(losses: Iterable[Distribution]) -> int:
    rate = max(fsum(map(compute_event_rate, losses)), 1)
    return int(np.clip(_MAX_EVENTS / rate, _MIN_YEARS, _MAX_YEARS))


def _simulate_years(
    loss: Distribution, amount: float, year_count: int, seed: int, key: str
) -> tuple[Array, NDArray[np.bool_]]:
    """Each year's total, and whether one of its events exceeds `amount`."""
    rng = create_rng(seed, f"materiality of {key}")
    totals, exceeds = np.zeros(year_count), np.zeros(year_count, dtype=bool)
    step = max(int(EVENTS_PER_CHUNK / max(compute_event_rate(loss), 1)), 1)
    for start in range(0, year_count, step):
        chunk = totals[start : start + step]
        years, amounts = sample_events(loss, rng, len(chunk))
        event_totals = amounts.sum(axis=0)
        chunk[:] = np.bincount(years, event_totals, len(chunk))
        exceeds[start + years[event_totals > amount * (1 + ROUNDING_TOLERANCE)]] = True
    return totals, exceeds


def _estimate_fraction(flags: NDArray[np.bool_]) -> Estimate:
    """With the Agresti-Coull standard error, which is positive even if no flag is set."""
    adjusted = (flags.sum() + 2) / (len(flags) + 4)
    return Estimate(float(flags.mean()), sqrt(adjusted * (1 - adjusted) / len(flags)))
