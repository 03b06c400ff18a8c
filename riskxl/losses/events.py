"""The events inside an annual loss that may be a sum, a mixture or a multiple of other ones."""

from collections.abc import Callable, Sequence
from math import fsum, prod

import numpy as np

from riskxl.distributions import (
    Above,
    Bernoulli,
    Between,
    Capped,
    Distribution,
    Floored,
    Mixture,
    Product,
    Splice,
    Sum,
)
from riskxl.distributions.affine import scale_distribution
from riskxl.errors import InputError
from riskxl.losses.annual import AnnualLoss
from riskxl.losses.event_loss import ONE, ZERO, EventLoss
from riskxl.losses.event_sampling import EventSample, sample_rows
from riskxl.losses.scenarios import Scenario, ScenarioMixture
from riskxl.losses.source import SourceLoss


def has_events(loss: Distribution) -> bool:
    """Whether `loss` is or contains an annual loss."""
    if isinstance(loss, Mixture | Sum | Product):
        return any(map(has_events, loss.parts))
    if isinstance(loss, Above | Between | Capped | Floored | Splice):
        return any(has_events(part) for _, part in loss.arguments if isinstance(part, Distribution))
    return isinstance(loss, AnnualLoss | ScenarioMixture | SourceLoss)


def can_fold_events(loss: Distribution) -> bool:
    """Whether `fold_events` is quick and accurate for `loss`. If not, use `sample_events`."""
    if isinstance(loss, Mixture | Sum):
        return all(map(can_fold_events, loss.parts))
    return not isinstance(loss, SourceLoss) or loss.has_scenarios


def fold_events[Result](
    loss: Distribution,
    evaluate: Callable[[ScenarioMixture], Result],
    add: Callable[[Sequence[Result]], Result],
    mix: Callable[[Sequence[float], Sequence[Result]], Result],
) -> Result:
    """`evaluate` each stream of events in `loss`; `add` the results of independent parts, and
    `mix` those of alternatives, of which one is drawn each year.

    An amount that is not made of events is one event a year.
    """
    if isinstance(loss, AnnualLoss | SourceLoss):
        return evaluate(loss.scenario_mixture)
    if isinstance(loss, ScenarioMixture):
        return evaluate(loss)
    if not has_events(loss):
        return evaluate(AnnualLoss(Bernoulli(1.0), loss).scenario_mixture)
    if not isinstance(loss, Mixture | Sum | Product):
        raise InputError(
            f"{loss.family}(...) of an annual loss has no loss for each event.",
            "Apply it to the loss inside the annual loss, or give annual terms only.",
        )
    if isinstance(loss, Product):
        return fold_events(_apply_factors(loss), evaluate, add, mix)
    results = [fold_events(part, evaluate, add, mix) for part in loss.parts]
    if isinstance(loss, Sum):
        return add(results)
    total = sum(loss.weights)
    return mix([weight / total for weight in loss.weights], results)


def _apply_factors(product: Product) -> Distribution:
    annual_loss, *factors = sorted(product.parts, key=has_events, reverse=True)
    if any(factor.support[0] != factor.support[1] for factor in factors):
        raise InputError(
            "A product of an annual loss and an uncertain factor has no loss for each event.",
            "Apply the factor to the frequency or the loss inside the annual loss.",
        )
    return scale_distribution(annual_loss, prod(factor.mean for factor in factors))


def map_severities(
    loss: Distribution, transform: Callable[[Distribution], Distribution]
) -> Distribution:
    """The annual loss with the same events and scenarios, and each severity transformed."""
    return fold_events(
        loss,
        lambda mixture: mixture.map_severities(transform).simplify(),
        lambda parts: Sum(tuple(parts)),
        lambda weights, parts: Mixture.from_weighted_parts(zip(weights, parts, strict=True)),
    )


def compute_event_exceedance(loss: Distribution, amount: float) -> float:
    """The probability that some event of the year exceeds `amount`."""
    return fold_events(
        loss,
        lambda mixture: mixture.compute_event_exceedance(amount),
        lambda probabilities: 1 - prod(1 - p for p in probabilities),
        compute_weighted_sum,
    )


def compute_weighted_sum(weights: Sequence[float], values: Sequence[float]) -> float:
    return sum(weight * value for weight, value in zip(weights, values, strict=True) if weight)


def list_scenarios(loss: Distribution) -> tuple[Scenario, ...]:
    """The scenarios of one risk, those of every alternative of a mixture included."""

    def reject_sum(parts: Sequence[tuple[Scenario, ...]]) -> tuple[Scenario, ...]:
        raise InputError(f"This is a sum of {len(parts)} annual losses.", "Give one at a time.")

    return fold_events(
        loss,
        lambda mixture: mixture.scenarios,
        reject_sum,
        lambda weights, alternatives: tuple(
            scenario._replace(weight=weight * scenario.weight)
            for weight, scenarios in zip(weights, alternatives, strict=True)
            for scenario in scenarios
        ),
    )


def compute_event_rate(loss: Distribution) -> float:
    """The expected number of occurrences in a year of one event source."""
    if isinstance(loss, Mixture) and has_events(loss):
        return compute_weighted_sum(loss.weights, list(map(compute_event_rate, loss.parts)))
    return _to_source(loss).count.mean


def sample_events(loss: Distribution, rng: np.random.Generator, year_count: int) -> EventSample:
    """Simulate the occurrences of one event source, with its parameters drawn once a year."""
    if not (isinstance(loss, Mixture) and has_events(loss)):
        source = _to_source(loss)
        return sample_rows(source.rows, source.count.sample(rng, year_count), rng)
    choices = rng.choice(len(loss.parts), year_count, p=np.divide(loss.weights, fsum(loss.weights)))
    samples = []
    for index in np.unique(choices).tolist():
        years = np.flatnonzero(choices == index)
        sample = sample_events(loss.parts[index], rng, len(years))
        samples.append((years[sample.year_indices], sample.amounts))
    return EventSample(*map(np.hstack, zip(*samples, strict=True)))


def _to_source(loss: Distribution) -> SourceLoss:
    if isinstance(loss, SourceLoss):
        return loss
    if isinstance(loss, AnnualLoss):
        secondary = loss.secondary_chance or ZERO, loss.secondary_loss or ZERO
        return SourceLoss(loss.loss_event_count, ((EventLoss(loss.loss, ONE, *secondary),),))
    if has_events(loss):
        raise InputError("This is a combination of annual losses.", "Give one at a time.")
    return SourceLoss(Bernoulli(1.0), ((EventLoss(loss),),))
