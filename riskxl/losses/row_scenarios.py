"""Expands the uncertain parameters of an event's rows into the scenarios of a `ScenarioMixture`."""

from dataclasses import dataclass, replace
from functools import cached_property, reduce
from itertools import product
from math import prod

import numpy as np
lazy from scipy.interpolate import CubicSpline

from riskxl.distributions import Constant, DiscreteMeasure, Distribution
from riskxl.distributions.counting import compute_pgf_complement
from riskxl.losses.event_loss import ONE, ZERO, EventLoss, Row, add_losses
from riskxl.losses.multiplier_nodes import build_multiplier_nodes
from riskxl.losses.probability_nodes import build_probability_nodes
from riskxl.losses.scenarios import ScenarioMixture
from riskxl.numerics.discrete_measure import Array

_KNOT_COUNT = 256  # Tuned: the interpolation error is below 1e-7.

type _Scenario = tuple[float, dict[Distribution, float]]  # A weight, and each severity's share.


@dataclass(frozen=True)
class ModelNodes:
    """The quadrature rule of each parameter of `model`, for `count` occurrences."""

    model: EventLoss
    count: Distribution

    @cached_property
    def vulnerability(self) -> DiscreteMeasure:
        return build_probability_nodes(self.model.vulnerability, self.count)

    @cached_property
    def secondary_chance(self) -> DiscreteMeasure:
        return build_probability_nodes(self.model.secondary_chance, self.count)

    @cached_property
    def multipliers(self) -> tuple[DiscreteMeasure, DiscreteMeasure]:
        model = self.model
        return (
            build_multiplier_nodes(model.loss_multiplier, model.loss, self.count),
            build_multiplier_nodes(model.secondary_multiplier, model.secondary_loss, self.count),
        )

    @property
    def scenario_count(self) -> int:
        return prod(map(len, (self.vulnerability, self.secondary_chance, *self.multipliers)))

    @property
    def severity_count(self) -> int:
        """An upper bound on the number of distinct severities in `list_scenarios`."""
        hit_count = min(len(self.secondary_chance), 2) * prod(map(len, self.multipliers))
        return hit_count + (len(self.vulnerability) > 1)

    def list_scenarios(self) -> list[_Scenario]:
        """A known probability is part of a severity; an uncertain one is a share of two."""
        scenarios = []
        is_v_known, is_q_known = len(self.vulnerability) == 1, len(self.secondary_chance) == 1
        secondary_probabilities = [self.model.secondary_chance] if is_q_known else [ZERO, ONE]
        vulnerability = Constant(self.model.vulnerability.mean) if is_v_known else ONE
        for (m, m_weight), (m2, m2_weight) in product(*map(_list_nodes, self.multipliers)):
            model = replace(self.model.substitute_multipliers(m, m2), vulnerability=vulnerability)
            hits = [
                replace(model, secondary_chance=each).marginal for each in secondary_probabilities
            ]
            for (v, v_weight), (q, q_weight) in product(
                _list_nodes(self.vulnerability), _list_nodes(self.secondary_chance)
            ):
                shares: dict[Distribution, float] = {} if is_v_known else {ZERO: 1 - v}
                for hit, share in zip(hits, [1.0] if is_q_known else [1 - q, q], strict=True):
                    shares[hit] = shares.get(hit, 0.0) + share * (1.0 if is_v_known else v)
                weight = self.model.weight * m_weight * m2_weight * v_weight * q_weight
                scenarios.append((weight, shares))
        return scenarios


def _list_nodes(rule: DiscreteMeasure) -> list[tuple[float, float]]:
    return list(zip(rule.values.tolist(), rule.weights.tolist(), strict=True))


def count_scenarios(count: Distribution, rows: tuple[Row, ...]) -> tuple[int, int]:
    """The numbers of scenarios and of severities in `build_scenario_mixture`."""
    nodes = [[ModelNodes(model, count) for model in row] for row in rows]
    return (
        prod(sum(model.scenario_count for model in row) for row in nodes),
        prod(sum(model.severity_count for model in row) for row in nodes),
    )


def build_scenario_mixture(count: Distribution, rows: tuple[Row, ...]) -> ScenarioMixture:
    """A scenario for each combination of the rows' nodes. A severity is a sum over `rows`."""
    severities, weights, shares = zip(*(_tabulate_row(count, row) for row in rows), strict=True)
    return ScenarioMixture(
        count,
        tuple(add_losses(*parts) for parts in product(*severities)),
        tuple(reduce(np.kron, weights).tolist()),
        tuple(map(tuple, reduce(np.kron, shares).tolist())),
    )


def compute_scenario_exceedance(count: Distribution, rows: tuple[Row, ...], amount: float) -> float:
    """The probability that some occurrence exceeds `amount`, without listing the scenarios."""
    severities, weights, shares = zip(*(_tabulate_row(count, row) for row in rows), strict=True)
    exceedances = np.reshape(
        [add_losses(*parts).sf(amount) for parts in product(*severities)],
        list(map(len, severities)),
    )
    for row_shares in shares:  # Each step turns the first axis of severities into one of scenarios.
        exceedances = np.tensordot(exceedances, row_shares, axes=(0, 1))
    if (highest := exceedances.max()) <= 0:
        return 0.0
    # Interpolated in log(1 + c x), in which the generating function of any count is smooth.
    scale = max(count.estimate_upper_quantile(1e-6), 1)
    knots = np.linspace(0, np.log1p(scale * highest), _KNOT_COUNT)
    values = compute_pgf_complement(count, np.minimum(np.expm1(knots) / scale, 1) + 0j).real
    probabilities = CubicSpline(knots, values)(np.log1p(scale * exceedances))
    return float(np.clip(reduce(np.dot, reversed(weights), probabilities), 0, 1))


def _tabulate_row(count: Distribution, row: Row) -> tuple[list[Distribution], Array, Array]:
    """The severities of `row`, its scenarios' weights, and shares by scenario and severity."""
    scenarios = [each for model in row for each in ModelNodes(model, count).list_scenarios()]
    severities = list(dict.fromkeys(severity for _, shares in scenarios for severity in shares))
    weights = np.array([weight for weight, _ in scenarios])
    table = [[shares.get(severity, 0.0) for severity in severities] for _, shares in scenarios]
    return severities, weights / weights.sum(), np.array(table)
