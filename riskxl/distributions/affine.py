"""Scaling and shifting. A family that is closed under scaling registers with `apply_scale`."""

from functools import singledispatch

from riskxl.distributions.base import Distribution
from riskxl.distributions.continuous import Affine, Continuous
from riskxl.distributions.delegating import DelegatingDistribution
from riskxl.distributions.derived.mixture import Mixture, assemble_distribution
from riskxl.distributions.derived.sum import Sum
from riskxl.distributions.discrete import Constant


def scale_distribution(distribution: Distribution, factor: float) -> Distribution:
    """The distribution of `factor` x X, for `factor` >= 0; in the same family where possible."""
    if factor == 1:
        return distribution
    return apply_scale(distribution, factor) if factor else Constant(0.0)


def shift_distribution(distribution: Distribution, offset: float) -> Distribution:
    """The distribution of X + `offset`."""
    return apply_affine(distribution, 1.0, offset) if offset else distribution


@singledispatch
def apply_scale(distribution: Distribution, factor: float) -> Distribution:
    """The distribution of `factor` x X, for `factor` > 0."""
    return apply_affine(distribution, factor, 0.0)


@singledispatch
def apply_affine(distribution: Distribution, scale: float, shift: float) -> Distribution:
    """The distribution of `scale` x X + `shift`, for `scale` > 0."""
    components = [
        (weight, apply_affine(component, scale, shift))
        for weight, component in distribution.continuous_components
    ]
    return assemble_distribution(distribution.atoms.apply_affine(scale, shift), components)


@apply_affine.register(Continuous)
def _apply_affine_to_continuous(
    distribution: Continuous, scale: float, shift: float
) -> Distribution:
    return Affine(distribution, scale, shift)


@apply_affine.register(Affine)
def _apply_affine_to_affine(distribution: Affine, scale: float, shift: float) -> Distribution:
    return Affine(distribution.base, distribution.scale * scale, distribution.shift * scale + shift)


@apply_affine.register(DelegatingDistribution)
def _apply_affine_to_delegating_distribution(
    distribution: DelegatingDistribution, scale: float, shift: float
) -> Distribution:
    return apply_affine(distribution.delegate, scale, shift)


@apply_affine.register(Constant)
def _apply_affine_to_constant(distribution: Constant, scale: float, shift: float) -> Distribution:
    return Constant(distribution.value * scale + shift)


@apply_scale.register(Sum)
def _apply_scale_to_sum(distribution: Sum, factor: float) -> Distribution:
    return Sum(tuple(scale_distribution(part, factor) for part in distribution.parts))


@apply_affine.register(Mixture)
def _apply_affine_to_mixture(distribution: Mixture, scale: float, shift: float) -> Distribution:
    return distribution.map_parts(lambda part: apply_affine(part, scale, shift))


@apply_scale.register(Mixture)
def _apply_scale_to_mixture(distribution: Mixture, factor: float) -> Distribution:
    return distribution.map_parts(lambda part: scale_distribution(part, factor))
