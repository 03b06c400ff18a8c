"""The probability, over the parameters' uncertainty, that a control removes more than it costs."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from itertools import product
from math import fsum, inf, isqrt, prod, sqrt
from typing import Any

import numpy as np
from scipy.special import ndtri

from riskxl.distributions import Distribution
from riskxl.losses.dependence.quantile_table import build_quantile_table
from riskxl.numerics.discrete_measure import Array
from riskxl.register.joint_points import JointPoints
from riskxl.register.parameters import Key, RiskParameters, Scenario, build_quantile_grid

_MAX_COMBINATION_COUNT = 512  # Tuned for run time: the combinations of scenarios to integrate.
_GRID_POINT_COUNT = 49  # Tuned: quadrature panels of 0.25 in either parameter's normal score.
_REPLICATE_COUNT = 16  # Tuned: enough for a standard error.
_POINT_COUNT = 2**11  # Tuned: standard errors of about 0.001.
_TIE_FACTOR = 1 + 1e-12  # Derived: a gain that is only rounding error is no gain.

type Identity = tuple[bool, str, Key]


@dataclass(frozen=True)
class PayoffProbability:
    """The `probability` of a positive NPV, and its standard `error` if it is simulated."""

    probability: float
    error: float | None = None


def compute_payoff_probability(
    control_id: str, risks: Sequence[RiskParameters], cost: float, seed: int
) -> PayoffProbability:
    """P(the expected loss that `control_id` removes from `risks` > the annualized `cost`)."""
    threshold = cost * _TIE_FACTOR
    if prod(len(risk.scenarios) for risk in risks) <= _MAX_COMBINATION_COUNT:
        combinations = [
            tuple(zip(risks, scenarios, strict=True))
            for scenarios in product(*(risk.scenarios for risk in risks))
        ]
        if all(_is_integrable(control_id, each) for each in combinations):
            probability = fsum(
                prod(scenario.weight for _, scenario in each)
                * _integrate_combination(control_id, each, threshold)
                for each in combinations
            )
            return PayoffProbability(min(max(probability, 0.0), 1.0))
    return _simulate_payoff(control_id, risks, threshold, seed)


def _list_relevant_keys(control_id: str, risk: RiskParameters, scenario: Scenario) -> list[Key]:
    """The uncertain parameters of `scenario` on which the loss that is removed depends."""
    parts = scenario.list_reduced_parts(control_id)
    keys = [
        key
        for key in scenario.estimates
        if (key.control_id in ("", control_id) or key.control_id in risk.existing_ids)
        and parts.intersection(key.parts)
        and scenario.is_uncertain(key)
    ]
    tied = (key for joint in scenario.joints if joint.names.keys() & keys for key in joint.names)
    return list(dict.fromkeys([*keys, *tied]))


def _list_estimates(
    control_id: str, combination: Sequence[tuple[RiskParameters, Scenario]]
) -> dict[Identity, Distribution]:
    return {
        risk.get_identity(key): scenario.estimates[key]
        for risk, scenario in combination
        for key in _list_relevant_keys(control_id, risk, scenario)
    }


def _is_integrable(control_id: str, combination: Sequence[tuple[RiskParameters, Scenario]]) -> bool:
    """Whether at most two parameters matter: independent ones, or those of a single joint."""
    estimates = _list_estimates(control_id, combination)
    joints = _list_joints(control_id, combination)
    if not joints:
        return len(estimates) <= 2
    joint = joints[0][1]
    return len(joints) == 1 and len(estimates) == len(joint.names) and joint.is_integrable


def _list_joints(
    control_id: str, combination: Sequence[tuple[RiskParameters, Scenario]]
) -> list[tuple[RiskParameters, JointPoints[Key]]]:
    return [
        (risk, joint)
        for risk, scenario in combination
        for joint in scenario.joints
        if joint.names.keys() & _list_relevant_keys(control_id, risk, scenario)
    ]


def _integrate_combination(
    control_id: str, combination: Sequence[tuple[RiskParameters, Scenario]], threshold: float
) -> float:
    """The probability for one scenario of each risk, with at most two uncertain parameters."""
    estimates = _list_estimates(control_id, combination)

    def compute_gain(*point: Any) -> Any:
        values = dict(zip(estimates, point, strict=True))
        return -threshold + sum(
            scenario.compute_removed(
                control_id, risk.existing_ids, _select_values(risk, scenario, values)
            )
            for risk, scenario in combination
        )

    gain = compute_gain(*(estimate.mean for estimate in estimates.values()))
    if not estimates or any(
        scenario.compute_removed(control_id, risk.existing_ids) == inf
        for risk, scenario in combination
    ):
        return float(gain > 0)
    if joints := _list_joints(control_id, combination):
        ((risk, joint),) = joints
        keys = {risk.get_identity(key): key for key in joint.names}
        return joint.compute_positive_probability(
            lambda values: compute_gain(*(values[keys[identity]] for identity in estimates))
        )
    if len(estimates) == 1:
        (estimate,) = estimates.values()
        return float(_compute_positive_probability(estimate, compute_gain))
    outer, inner = estimates.values()
    # The integrand changes fastest where the inner break-even value crosses the inner quantiles.
    inner_grid = build_quantile_grid(inner, _GRID_POINT_COUNT)
    at_zero, at_one = compute_gain(0.0, inner_grid), compute_gain(1.0, inner_grid)
    with np.errstate(divide="ignore", invalid="ignore"):
        roots = np.ravel(at_zero / (at_zero - at_one))
    rule = outer.build_quadrature(
        np.append(roots[np.isfinite(roots)], build_quantile_grid(outer, _GRID_POINT_COUNT))
    )
    probabilities = _compute_positive_probability(inner, lambda y: compute_gain(rule.values, y))
    return float((rule.weights * probabilities).sum())


def _select_values(
    risk: RiskParameters, scenario: Scenario, values: Mapping[Identity, Any]
) -> dict[Key, Any]:
    identities = {key: risk.get_identity(key) for key in scenario.estimates}
    return {key: values[identity] for key, identity in identities.items() if identity in values}


def _compute_positive_probability(estimate: Distribution, line: Callable[[float], Any]) -> Array:
    """P(line(X) > 0), for X distributed as `estimate` and an affine function `line`."""
    intercept = np.asarray(line(0.0))
    slope = line(1.0) - intercept
    root = -intercept / np.where(slope == 0, 1.0, slope)
    return np.select([slope > 0, slope < 0], [estimate.sf(root), estimate.cdf(root)], intercept > 0)


def _list_primes(count: int) -> Array:
    """The first `count` primes, by a sieve."""
    is_prime = np.ones(20 * count + 2, dtype=bool)  # Enough for the first ten million.
    for factor in range(2, isqrt(len(is_prime)) + 1):
        is_prime[factor * factor :: factor] = False
    return np.flatnonzero(is_prime)[2 : count + 2].astype(float)


def _simulate_payoff(
    control_id: str, risks: Sequence[RiskParameters], threshold: float, seed: int
) -> PayoffProbability:
    """Quasi-Monte Carlo: a Richtmyer sequence, with an independent shift for each replicate."""
    keys = [[_list_relevant_keys(control_id, risk, s) for s in risk.scenarios] for risk in risks]
    dimensions: dict[Identity | str, int] = {}
    for risk, keys_by_scenario in zip(risks, keys, strict=True):
        if len(risk.scenarios) > 1:
            dimensions[risk.risk.id] = len(dimensions)
        for key in (key for each in keys_by_scenario for key in each):
            dimensions.setdefault(risk.get_identity(key), len(dimensions))
    rng = np.random.default_rng(seed)
    steps = np.sqrt(_list_primes(len(dimensions)))
    shifts = rng.random((len(dimensions), _REPLICATE_COUNT, 1))

    def draw_uniforms(name: Identity | str) -> Array:
        points = steps[dimensions[name]] * np.arange(_POINT_COUNT) + shifts[dimensions[name]]
        # The tent map makes the integrand periodic.
        return 2 * np.abs(points - np.rint(points)).ravel().clip(1e-10, 0.5 - 1e-10)

    removed = np.zeros(_REPLICATE_COUNT * _POINT_COUNT)
    for risk, keys_by_scenario in zip(risks, keys, strict=True):
        scores = {
            key: ndtri(draw_uniforms(risk.get_identity(key))).astype(np.float32)
            for key in set().union(*keys_by_scenario)
        }
        choices = np.zeros(len(removed), dtype=np.intp)
        if len(risk.scenarios) > 1:
            bounds = np.cumsum([scenario.weight for scenario in risk.scenarios[:-1]])
            choices = bounds.searchsorted(draw_uniforms(risk.risk.id))
        for index in np.unique(choices):
            scenario, is_drawn = risk.scenarios[index], choices == index
            values = {
                key: build_quantile_table(scenario.estimates[key]).interpolate(
                    scores[key][is_drawn]
                )
                for key in keys_by_scenario[index]
                if key not in scenario.joint_keys
            }
            for joint in scenario.joints:
                if (first := next(iter(joint.names))) in keys_by_scenario[index]:
                    uniforms = draw_uniforms(risk.get_identity(first))[is_drawn]
                    points_drawn = np.cumsum(joint.weights[:-1]).searchsorted(uniforms)
                    values |= {key: each[points_drawn] for key, each in joint.values.items()}
            removed[is_drawn] += scenario.compute_removed(control_id, risk.existing_ids, values)
    estimates = (removed > threshold).reshape(_REPLICATE_COUNT, -1).mean(axis=1)
    error = float(estimates.std(ddof=1)) / sqrt(_REPLICATE_COUNT)
    return PayoffProbability(float(estimates.mean()), max(error, 1 / len(removed)))
