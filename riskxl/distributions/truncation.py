"""Conditioning a distribution on an interval."""

from functools import singledispatch

from riskxl.distributions.base import Distribution
from riskxl.distributions.continuous import Continuous
from riskxl.distributions.derived.mixture import assemble_distribution
from riskxl.distributions.derived.truncated import Truncated
from riskxl.errors import InputError, format_number


@singledispatch
def truncate(distribution: Distribution, low: float, high: float) -> Distribution:
    """The distribution of X conditional on `low` < X <= `high`.

    Raises
    ------
    InputError
        If the interval has probability 0.
    """
    components = [
        (weight * probability, truncate(component, low, high))
        for weight, component in distribution.continuous_components
        if (probability := component.compute_interval_probability(low, high)) > 0
    ]
    values = distribution.atoms.values
    atoms = distribution.atoms.select((low < values) & (values <= high))
    if not components and not len(atoms):
        raise _build_empty_interval_error(low, high)
    return assemble_distribution(atoms, components)


@truncate.register(Continuous)
def _truncate_continuous(distribution: Continuous, low: float, high: float) -> Distribution:
    minimum, maximum = distribution.support
    if low <= minimum and high >= maximum:
        return distribution
    if not distribution.compute_interval_probability(low, high) > 0:
        raise _build_empty_interval_error(low, high)
    return Truncated(distribution, max(low, minimum), min(high, maximum))


def _build_empty_interval_error(low: float, high: float) -> InputError:
    return InputError(
        f"No value lies between {format_number(low)} and {format_number(high)}.", "Widen them."
    )
