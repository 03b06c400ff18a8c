"""The terms of an insurance policy, and how they split a loss."""

from dataclasses import dataclass
from math import inf, isclose

import numpy as np

from riskxl.distributions import DiscreteMeasure, Distribution
from riskxl.distributions.affine import shift_distribution
from riskxl.distributions.derived.mixture import assemble_distribution
from riskxl.distributions.truncation import truncate
from riskxl.errors import AccuracyError, format_number
from riskxl.losses.result import LossDistribution
from riskxl.numerics.cache import memoize
from riskxl.numerics.discrete_measure import Array, Reals

_NEGLIGIBLE_PROBABILITY = 1e-15  # Derived: the rounding error of a difference of probabilities.
_MEAN_TOLERANCE = 1e-4  # Derived: four digits.
_OVERLAP_RATIO = 1 - 1e-12  # Just below 1, so that layers that meet up to rounding do not overlap.


@dataclass(frozen=True)
class Layer:
    """The insurer pays the excess over `retention` (the deductible), up to `limit`."""

    retention: float = 0.0
    limit: float = inf

    @property
    def exhaustion_point(self) -> float:
        return self.retention + self.limit

    @property
    def pays_all(self) -> bool:
        return self == Layer()

    def compute_ceded(self, loss: Reals) -> Array:
        return np.clip(np.subtract(loss, self.retention), 0, self.limit)

    def compute_retained(self, loss: Reals) -> Array:
        above = (
            np.maximum(np.subtract(loss, self.exhaustion_point), 0)
            if self.exhaustion_point < inf
            else 0
        )
        return np.minimum(loss, self.retention) + above

    def compute_ceded_mean(self, loss: LossDistribution) -> float:
        top = loss.mean
        if self.limit < inf:
            top = min(float(loss.limited_expected_value(self.exhaustion_point)), top)
        return max(top - self._compute_mean_below(loss), 0.0)

    def compute_retained_mean(self, loss: LossDistribution) -> float:
        above = 0.0
        if self.limit < inf:
            above = max(loss.mean - float(loss.limited_expected_value(self.exhaustion_point)), 0.0)
        return self._compute_mean_below(loss) + above

    def _compute_mean_below(self, loss: LossDistribution) -> float:
        return float(loss.limited_expected_value(self.retention)) if self.retention else 0.0

    def has_overlap(self, other: Layer) -> bool:
        top = min(self.exhaustion_point, other.exhaustion_point)
        return max(self.retention, other.retention) < top * _OVERLAP_RATIO

    @memoize
    def split_loss(self, loss: Distribution) -> tuple[Distribution, Distribution]:
        """The distributions of the retained and the ceded part of `loss`."""
        retention, exhaustion_point, atoms = self.retention, self.exhaustion_point, loss.atoms

        def slice_components(
            low: float, high: float, shift: float
        ) -> list[tuple[float, Distribution]]:
            return [
                (weight * probability, shift_distribution(truncate(component, low, high), shift))
                for weight, component in loss.continuous_components
                if low < high
                and (probability := component.compute_interval_probability(low, high))
                > _NEGLIGIBLE_PROBABILITY
            ]

        def build_atoms(values: Array, *constant_parts: tuple[float, list]) -> DiscreteMeasure:
            """The atoms at `values`, plus one for each interval on which the part is constant."""
            point_masses = [
                (sum(w for w, _ in components), DiscreteMeasure.from_point(value))
                for value, components in constant_parts
                if components
            ]
            return DiscreteMeasure.from_weighted_parts(
                [(1.0, DiscreteMeasure(values, atoms.weights)), *point_masses]
            )

        below, above = (
            slice_components(-inf, retention, 0),
            slice_components(exhaustion_point, inf, -self.limit),
        )
        inside = slice_components(retention, exhaustion_point, -retention)
        retained = assemble_distribution(
            build_atoms(self.compute_retained(atoms.values), (retention, inside)), below + above
        )
        ceded = assemble_distribution(
            build_atoms(self.compute_ceded(atoms.values), (0, below), (self.limit, above)), inside
        )
        if not isclose(retained.mean + ceded.mean, loss.mean, rel_tol=_MEAN_TOLERANCE):
            raise AccuracyError(
                f"Cover from {format_number(retention)} to {format_number(exhaustion_point)} lies "
                "too far into this heavy tail to compute.",
                "Give lower amounts, and leave out a limit that means unlimited.",
            )
        return retained, ceded


@dataclass(frozen=True)
class RetainedLoss:
    """The part of `loss` that `layer` retains: a monotone function, so quantiles map to it."""

    loss: LossDistribution
    layer: Layer
    mean: float

    @property
    def sd(self) -> float:
        raise AccuracyError(
            "The standard deviation net of annual terms is not computed.", "Ask for a percentile."
        )

    def quantile(self, p: float) -> float:
        return float(self.layer.compute_retained(self.loss.quantile(p)))

    def sf(self, x: Reals) -> Array:
        # The retained loss stays at the retention until the layer is exhausted.
        return self.loss.sf(
            np.where(np.less(x, self.layer.retention), x, np.add(x, self.layer.limit))
        )

    def limited_expected_value(self, x: float) -> float:
        layer, limited_mean = self.layer, self.loss.limited_expected_value
        if x <= layer.retention or layer.limit == inf:
            return float(limited_mean(min(x, layer.retention)))
        ceded_mean = limited_mean(layer.exhaustion_point) - limited_mean(layer.retention)
        return float(limited_mean(x + layer.limit) - ceded_mean)

    def tvar(self, p: float) -> float:
        threshold, layer, limited_mean = (
            self.loss.quantile(p),
            self.layer,
            self.loss.limited_expected_value,
        )
        excess = (
            limited_mean(layer.retention) - limited_mean(threshold)
            if threshold < layer.retention
            else 0
        )
        if layer.exhaustion_point < inf:
            excess += np.maximum(
                self.loss.mean - limited_mean(max(threshold, layer.exhaustion_point)), 0
            )
        return float(layer.compute_retained(threshold) + excess / (1 - p))


@dataclass(frozen=True)
class PolicyTerms:
    """The retentions (deductibles) and limits of a policy.

    The annual terms apply to the year's sum of the payments under the per-event terms.
    """

    event_retention: float = 0.0
    event_limit: float = inf
    annual_retention: float = 0.0
    annual_limit: float = inf

    @property
    def per_event(self) -> Layer:
        return Layer(self.event_retention, self.event_limit)

    @property
    def per_year(self) -> Layer:
        return Layer(self.annual_retention, self.annual_limit)

    @property
    def is_limited(self) -> bool:
        return self._limit < inf

    @property
    def last_breakpoint(self) -> float:
        """The event loss above which any increase is either all retained or all ceded."""
        retentions = self.event_retention + self.annual_retention
        return retentions + (self._limit if self.is_limited else 0)

    @property
    def _limit(self) -> float:
        return min(self.event_limit, self.annual_limit)
