"""Left truncation, as of losses that are recorded only above a threshold."""

from dataclasses import dataclass
from functools import cached_property
from math import inf

from riskxl.distributions.affine import apply_scale, scale_distribution
from riskxl.distributions.base import MAX_OUT_OF_RANGE_PROBABILITY, Distribution
from riskxl.distributions.delegating import DelegatingDistribution
from riskxl.distributions.domains import ANY
from riskxl.distributions.truncation import truncate
from riskxl.errors import InputError, format_number


@dataclass(frozen=True)
class Above(DelegatingDistribution):
    """`dist` conditional on exceeding `threshold`.

    The density is f(x) / P(X > threshold), for x > threshold.

    Parameters
    ----------
    dist : Distribution
    threshold : float
        Must be exceeded with a probability of at least 1e-6.
    """

    dist: Distribution
    threshold: float

    family = "above"
    domains = {"threshold": ANY}

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.dist.sf(self.threshold) < MAX_OUT_OF_RANGE_PROBABILITY:
            raise InputError(
                "The distribution hardly ever exceeds the threshold "
                f"({format_number(self.threshold)}).",
                "Lower the threshold.",
            )

    @property
    def arguments(self) -> tuple[tuple[str, float | Distribution], ...]:
        return ("dist", self.dist), ("threshold", self.threshold)

    @property
    def parameters(self) -> dict[str, float]:
        return self.dist.parameters | {"threshold": self.threshold}

    @cached_property
    def delegate(self) -> Distribution:
        return truncate(self.dist, self.threshold, inf)


@apply_scale.register(Above)
def _apply_scale_to_above(distribution: Above, factor: float) -> Distribution:
    return Above(scale_distribution(distribution.dist, factor), distribution.threshold * factor)
