"""An event source: occurrences, each of which may hit any of several rows."""

from dataclasses import dataclass, replace
from functools import cached_property
from math import fsum

import numpy as np

from riskxl.distributions import Distribution, Mixture
from riskxl.distributions.counting import compute_pgf_complement
from riskxl.distributions.decomposition import discretize
from riskxl.distributions.delegating import DelegatingDistribution
from riskxl.distributions.derived.product import clip_distribution, multiply_factors
from riskxl.distributions.hashing import get_cached_hash
from riskxl.errors import AccuracyError
from riskxl.losses.annual import AnnualLoss
from riskxl.losses.conditioned import MAX_COUNT, ConditionedTotal
from riskxl.losses.event_loss import ONE, EventLoss, Row, build_marginal_severity, is_constant
from riskxl.losses.occurrence import count_hits
from riskxl.losses.row_scenarios import (
    build_scenario_mixture,
    compute_scenario_exceedance,
    count_scenarios,
)
from riskxl.losses.scenarios import ScenarioMixture
from riskxl.numerics.discrete_measure import Array
from riskxl.numerics.lattice import Lattice

# All tuned for run time.
_MAX_CHEAP_SCENARIOS = 16
_MAX_SCENARIOS = 4096
_MAX_SEVERITIES = 64
_MAX_EXCEEDANCE_SCENARIOS = 2**22
_MAX_EXCEEDANCE_SEVERITIES = 256


@dataclass(frozen=True)
class SourceLoss(DelegatingDistribution):
    """The total loss of `rows` over `count` occurrences that they share."""

    count: Distribution
    rows: tuple[Row, ...]

    __hash__ = get_cached_hash

    @classmethod
    def from_rows(cls, frequency: Distribution, rows: tuple[Row, ...]) -> Distribution:
        """The loss for a `frequency` that is a rate or a count, in its simplest form."""
        frequency = clip_distribution(frequency)
        if len(rows) > 1:
            return cls(count_hits(frequency, ONE), rows)
        return Mixture.from_weighted_parts(
            (model.weight, cls._from_model(frequency, model)) for model in rows[0]
        )

    @classmethod
    def _from_model(cls, frequency: Distribution, model: EventLoss) -> Distribution:
        if model.has_uncertain_multiplier:
            row = (replace(model, vulnerability=ONE, weight=1.0),)
            return cls(count_hits(frequency, model.vulnerability), (row,))
        model = model.substitute_multipliers(
            model.loss_multiplier.mean, model.secondary_multiplier.mean
        )
        secondary = (model.secondary_chance, model.secondary_loss) if model.has_secondary else ()
        return AnnualLoss(frequency, model.loss, model.vulnerability, *secondary)

    @property
    def _models(self) -> list[EventLoss]:
        return [model for row in self.rows for model in row]

    @property
    def _is_single_event(self) -> bool:
        """Whether there is at most one occurrence, so that only the marginal severity matters."""
        return self.count.support[1] <= 1

    @cached_property
    def _sizes(self) -> tuple[int, int]:
        return (1, 1) if self._is_single_event else count_scenarios(self.count, self.rows)

    @cached_property
    def _has_multiplied_atom(self) -> bool:
        """Whether quadrature over a multiplier would turn an atom of a loss into steps."""
        return not self._is_single_event and any(
            not is_constant(multiplier) and loss.atoms.sf(0.0) > 0
            for model in self._models
            for loss, multiplier in (
                (model.loss, model.loss_multiplier),
                (model.secondary_loss, model.secondary_multiplier),
            )
        )

    def _is_within_limits(self, max_scenarios: int, max_severities: int) -> bool:
        if self._has_multiplied_atom:
            return False
        return self._sizes[0] <= max_scenarios and self._sizes[1] <= max_severities

    @property
    def has_scenarios(self) -> bool:
        """Whether `scenario_mixture` is small, and accurate for statistics of single events."""
        return self._is_within_limits(_MAX_SCENARIOS, _MAX_SEVERITIES)

    @cached_property
    def scenario_mixture(self) -> ScenarioMixture:
        if self._is_single_event:
            return ScenarioMixture(self.count, (build_marginal_severity(self.rows),))
        if self._sizes[0] > _MAX_SCENARIOS:
            raise AccuracyError(
                f"The uncertain inputs of this event combine into {self._sizes[0]:,} scenarios, "
                f"above the limit of {_MAX_SCENARIOS:,}.",
                "Give some of its vulnerabilities or reductions as numbers.",
            )
        return build_scenario_mixture(self.count, self.rows)

    @cached_property
    def delegate(self) -> Distribution:
        if self._is_single_event:
            return self.scenario_mixture.simplify()
        if any(model.has_uncertain_multiplier for model in self._models):
            return self._conditioned
        # Above MAX_COUNT, only the scenarios list the atoms of fixed losses.
        needs_atoms = self.count.mean > MAX_COUNT / 4 and all(
            is_constant(model.loss) for model in self._models
        )
        limit = _MAX_SCENARIOS if needs_atoms else _MAX_CHEAP_SCENARIOS
        return self.scenario_mixture.simplify() if self._sizes[0] <= limit else self._conditioned

    @cached_property
    def _conditioned(self) -> ConditionedTotal:
        return ConditionedTotal(self.count, self.rows)

    @cached_property
    def row_means(self) -> list[float]:
        return [
            multiply_factors([self.count.mean, fsum(model.weight * model.mean for model in row)])
            for row in self.rows
        ]

    @cached_property
    def mean(self) -> float:
        return fsum(self.row_means)

    @cached_property
    def variance(self) -> float:
        return self._conditioned.variance

    def compute_event_exceedance(self, amount: float) -> float | None:
        """The probability that some occurrence exceeds `amount`; None if it needs simulation."""
        model, *others = self._models
        if self._is_single_event:
            return self.scenario_mixture.compute_event_exceedance(amount)
        if others or model.has_secondary or model.vulnerability != ONE:
            if not self._is_within_limits(_MAX_EXCEEDANCE_SCENARIOS, _MAX_EXCEEDANCE_SEVERITIES):
                return None
            return compute_scenario_exceedance(self.count, self.rows, amount)
        edges = [*model.loss.atoms.values[:1000], *model.loss.support]
        edges += [model.loss.estimate_upper_quantile(tail) for tail in (0.99, 0.5, 1e-2, 1e-5)]
        rule = model.loss_multiplier.build_quadrature([amount / edge for edge in edges if edge])
        rule = rule.select(rule.values > 1e-12)
        exceedances = model.loss.sf(amount / rule.values).astype(complex)
        return float(compute_pgf_complement(self.count, exceedances).real @ rule.weights)


@discretize.register(ConditionedTotal)
def _discretize_conditioned_total(distribution: ConditionedTotal, lattice: Lattice) -> Array:
    source = SourceLoss(distribution.count, distribution.rows)
    mixture = source.scenario_mixture
    offset = lattice.get_origin(mixture.support) - lattice.get_origin(distribution.support)
    return np.asarray(lattice.shift_masses(discretize(mixture, lattice), offset))
