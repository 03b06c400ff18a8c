"""A spliced severity: one distribution for the body, and another for the tail."""

from dataclasses import dataclass
from functools import cached_property
from math import inf

from riskxl.distributions.affine import apply_scale, scale_distribution
from riskxl.distributions.base import Distribution
from riskxl.distributions.delegating import DelegatingDistribution
from riskxl.distributions.derived.above import Above
from riskxl.distributions.derived.mixture import Mixture
from riskxl.distributions.domains import ANY
from riskxl.distributions.truncation import truncate
from riskxl.errors import InputError, error_context, format_number


@dataclass(frozen=True)
class Splice(DelegatingDistribution):
    """`body` up to `threshold`, and `tail` above it.

    The density is that of `body` for x <= threshold. Above it, it is the conditional density of
    `tail` times P(body > threshold).

    Parameters
    ----------
    body, tail : Distribution
        Each must be able to exceed `threshold`.
    threshold : float
    """

    body: Distribution
    threshold: float
    tail: Distribution

    family = "splice"
    domains = {"threshold": ANY}

    def __post_init__(self) -> None:
        super().__post_init__()
        if not self.body.sf(self.threshold):
            raise InputError(
                "The splice's body does not reach past the threshold "
                f"({format_number(self.threshold)}), so the tail would never apply.",
                "Lower the threshold.",
            )
        with error_context("The splice's tail"):
            Above(self.tail, self.threshold)

    @property
    def arguments(self) -> tuple[tuple[str, float | Distribution], ...]:
        return ("body", self.body), ("threshold", self.threshold), ("tail", self.tail)

    @cached_property
    def delegate(self) -> Distribution:
        tail = float(self.body.sf(self.threshold)), truncate(self.tail, self.threshold, inf)
        if tail[0] >= 1 - 1e-15:
            return tail[1]
        return Mixture.from_weighted_parts(
            [(1 - tail[0], truncate(self.body, -inf, self.threshold)), tail]
        )


@apply_scale.register(Splice)
def _apply_scale_to_splice(distribution: Splice, factor: float) -> Distribution:
    return Splice(
        scale_distribution(distribution.body, factor),
        distribution.threshold * factor,
        scale_distribution(distribution.tail, factor),
    )
