"""A risk's unknown constants, their joint posterior, and its expected loss as a function of them.

The joint posterior is a mixture of scenarios. Within one the parameters are independent, except
for those that evidence ties together. The expected primary and secondary loss are linear in each.
"""

from collections import Counter, defaultdict
from collections.abc import Collection, Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import product
from math import fsum, inf, prod
from typing import Any, NamedTuple, cast

import numpy as np
from scipy.special import ndtr

from riskxl.distributions import Constant, Distribution
from riskxl.distributions.derived.complement import build_complement
from riskxl.inference.joint import JointPosterior
from riskxl.numerics.discrete_measure import Array
from riskxl.register.evidence import UpdatedRegister, UpdatedRisk
from riskxl.register.joint_points import JointPoints
from riskxl.register.model import OCCURRENCE_FACTORS, SECONDARY_FACTORS, Control, Factor, Risk
from riskxl.register.posterior import ModelPosterior, compute_weights, has_rate, to_rate
from riskxl.register.shared_posterior import SharedRow

AMOUNT_FACTORS = (Factor.LOSS, Factor.SECONDARY_LOSS)
_MAX_SCORE = 6.0  # Tuned: a quantile grid leaves a probability of 1e-9 beyond each end.


class Key(NamedTuple):
    """A risk's uncontrolled `factor`, or the reduction of it by the control `control_id`."""

    factor: Factor
    control_id: str = ""
    repeat_index: int = 0  # Distinguishes one control's effects on the same factor.

    @property
    def parts(self) -> tuple[int, ...]:
        """The parts of the loss that it multiplies: 0 is the primary, and 1 the secondary."""
        if self.factor in SECONDARY_FACTORS:
            return (1,)
        return (0,) if self.factor is Factor.LOSS else (0, 1)


@dataclass(frozen=True)
class Scenario:
    """One expert model: its parameters' marginal `estimates`, and their `means` with the amounts'.

    The parameters of each of `joints` depend on each other, and the rest are independent.
    """

    weight: float
    estimates: Mapping[Key, Distribution]
    means: Mapping[Key, float]
    joints: tuple[JointPoints[Key], ...] = ()

    @cached_property
    def joint_keys(self) -> frozenset[Key]:
        return frozenset(key for joint in self.joints for key in joint.names)

    def is_uncertain(self, key: Key) -> bool:
        estimate = self.estimates.get(key)
        return estimate is not None and estimate.support[0] < estimate.support[1]

    def compute_losses(
        self, control_ids: Collection[str], values: Mapping[Key, Any] | None = None
    ) -> list[Any]:
        """The expected primary and secondary loss under `control_ids`, given `values`.

        A value may be an array. Of one joint's parameters, `values` has none, one or all.
        """
        values = values or {}
        keys = [key for key in self.means if not key.control_id or key.control_id in control_ids]
        factors: tuple[list[Any], list[Any]] = [], [Key(Factor.SECONDARY_LOSS) in self.means]
        for key in keys:
            if key not in self.joint_keys:
                value = values.get(key, self.means[key])
                for part in key.parts:
                    factors[part].append(1 - value if key.control_id else value)
        for joint, part in product(self.joints, (0, 1)):
            names = frozenset(key for key in keys if key in joint.names and part in key.parts)
            factors[part].append(joint.compute_product(names, values))
        return [multiply_values(each) for each in factors]

    def compute_removed(
        self, control_id: str, existing_ids: frozenset[str], values: Mapping[Key, Any] | None = None
    ) -> Any:
        """The expected loss that `control_id` removes, given the other `existing_ids`."""
        before = self.compute_losses(existing_ids - {control_id}, values)
        after = self.compute_losses(existing_ids | {control_id}, values)
        return sum(
            before[part] - np.where(np.isinf(before[part]), 0.0, after[part])
            for part in self.list_reduced_parts(control_id)
        )

    def list_reduced_parts(self, control_id: str) -> set[int]:
        keys = (key for key, mean in self.means.items() if key.control_id == control_id and mean)
        return {part for key in keys for part in key.parts}


def multiply_values(values: Sequence[Any]) -> Any:
    """The product of numbers or arrays, with 0 x infinity defined as 0."""
    with np.errstate(invalid="ignore"):
        result = prod(values)
    if isinstance(result, np.ndarray):
        return np.where(np.isnan(result), 0.0, result)
    return 0.0 if np.isnan(result) else float(result)


@dataclass(frozen=True, eq=False)
class RiskParameters:
    """The parameters of one risk, and of the `controls`, in place or proposed, that act on it."""

    updated: UpdatedRisk
    controls: tuple[Control, ...]

    @property
    def risk(self) -> Risk:
        return self.updated.inputs.risk

    @cached_property
    def existing_ids(self) -> frozenset[str]:
        return frozenset(control.id for control in self.controls if control.in_place)

    @cached_property
    def prior_reductions(self) -> dict[Key, Distribution]:
        """Before any count. That of a loss is after the amounts of the incidents."""
        reductions, counts = {}, Counter[tuple[str, Factor]]()
        updated = {
            (each.control.id, each.factor, each.prior): each.effective_reduction
            for each in self.updated.loss_reductions
        }
        for control in self.controls:
            for effect in control.effects:
                if effect.risk_id == self.risk.id:
                    key = Key(effect.factor, control.id, counts[control.id, effect.factor])
                    reductions[key] = updated.get(
                        (control.id, effect.factor, effect.reduction), effect.reduction
                    )
                    counts[control.id, effect.factor] += 1
        return reductions

    @cached_property
    def scenarios(self) -> tuple[Scenario, ...]:
        posteriors = self.updated.posteriors
        weights = compute_weights(posteriors)
        return tuple(map(self._build_scenario, posteriors, weights, strict=True))

    def _build_scenario(self, posterior: ModelPosterior, weight: float) -> Scenario:
        estimates = {
            Key(factor): to_expected_count(estimate) if factor is Factor.FREQUENCY else estimate
            for factor, estimate in posterior.model.estimates.items()
        } | self.prior_reductions
        joints = []
        for joint in posterior.joints:
            names: dict[Key, Hashable] = {
                key: name
                for key in sorted(estimates)
                if (name := (key.control_id, key.factor) if key.control_id else key.factor)
                in joint.keys
                and not key.repeat_index
            }
            for key, unknown in names.items():
                marginal = joint.build_product([unknown])
                estimates[key] = build_complement(marginal) if key.control_id else marginal
            if isinstance(joint, SharedRow):
                # Its weight is a share of the occurrences, where a probability is needed.
                probability = fsum(case.weight for case in joint.cases)
                weight *= probability / joint.weight
                cases = [(case.weight / probability, case.joint) for case in joint.cases]
                names = {key: joint.names[name] for key, name in names.items()}
            else:
                cases = [(1.0, cast("JointPosterior", joint))]
            if len(names) > 1:
                reductions = frozenset(key for key in names if key.control_id)
                joints.append(JointPoints(tuple(cases), names, estimates, reductions))
        means = {key: estimate.mean for key, estimate in estimates.items()}
        for factor in AMOUNT_FACTORS:
            estimates.pop(Key(factor), None)
        return Scenario(weight, estimates, means, tuple(joints))

    @cached_property
    def uncertain_keys(self) -> tuple[Key, ...]:
        """The parameters that are uncertain within a scenario, or differ between scenarios."""
        keys = dict.fromkeys(key for scenario in self.scenarios for key in scenario.estimates)
        return tuple(
            key
            for key in keys
            if any(scenario.is_uncertain(key) for scenario in self.scenarios)
            or len({scenario.means[key] for scenario in self.scenarios if key in scenario.means})
            > 1
        )

    @cached_property
    def losses(self) -> Array:
        """The expected primary and secondary loss with the controls in place."""
        return self.sum_losses(self.scenarios)

    def sum_losses(
        self, scenarios: Iterable[Scenario], values: Mapping[Key, Any] | None = None
    ) -> Array:
        """The weighted sum over `scenarios` of the two losses, with the controls in place."""
        totals: Any = 0.0
        for scenario in scenarios:
            losses = np.broadcast_arrays(*scenario.compute_losses(self.existing_ids, values))
            totals = totals + scenario.weight * np.stack(losses, axis=-1)
        return totals

    def group_scenarios(self, key: Key) -> dict[Distribution, list[Scenario]]:
        """The scenarios by their distribution of `key`, which is 0 where they do not have it."""
        groups = defaultdict(list)
        for scenario in self.scenarios:
            groups[scenario.estimates.get(key, Constant(0.0))].append(scenario)
        return groups

    def condition_losses(self, key: Key, edges: Array) -> tuple[Array, Array]:
        """For each interval (left, right] of `edges`: P(`key` in it), and E[losses | that]."""
        masses, totals = np.zeros(len(edges) - 1), np.zeros((len(edges) - 1, 2))
        for estimate, group in self.group_scenarios(key).items():
            tails = estimate.sf(edges)
            probabilities = np.maximum(-np.diff(tails), 0)
            moments = estimate.limited_expected_value(edges) - np.where(tails > 0, edges, 0) * tails
            means = np.diff(moments) / np.where(probabilities > 0, probabilities, inf)
            values = {key: means.clip(edges[:-1], edges[1:])}
            masses += sum(scenario.weight for scenario in group) * probabilities
            totals += probabilities[:, None] * self.sum_losses(group, values)
        return masses, totals / np.where(masses > 0, masses, inf)[:, None]

    def get_identity(self, key: Key) -> tuple[bool, str, Key]:
        """A register-wide name for `key`. The rows of a shared event have one occurrence."""
        is_occurrence = key.factor in OCCURRENCE_FACTORS and not key.control_id
        is_shared = is_occurrence and bool(self.risk.shared_event)
        return is_shared, self.risk.shared_event if is_shared else self.risk.id, key

    def describe_key(self, key: Key) -> str:
        if key.control_id:
            return f"Reduction of {key.factor} by {key.control_id}"
        return f"{key.factor} × Vulnerability" if self.is_loss_event_rate(key) else str(key.factor)

    def is_loss_event_rate(self, key: Key) -> bool:
        """Whether evidence on loss events replaced the factor `key` by it times Vulnerability."""
        return (
            key.factor in OCCURRENCE_FACTORS
            and Factor.VULNERABILITY in self.risk.estimates
            and Key(Factor.VULNERABILITY) not in self.scenarios[0].means
        )


def group_by_identity(risks: Sequence[RiskParameters]) -> list[tuple[Key, list[int]]]:
    """Each uncertain parameter of `risks`, with the indices of those that have it."""
    indices = defaultdict(list)
    for index, risk in enumerate(risks):
        for key in risk.uncertain_keys:
            indices[risk.get_identity(key)].append(index)
    return [(identity[2], each) for identity, each in indices.items()]


def list_risk_parameters(updated: UpdatedRegister) -> dict[str, RiskParameters]:
    """By risk ID, in the order of the IDs, so that no result depends on the order of the rows."""
    controls = defaultdict(list)
    for control in sorted(updated.register.controls, key=lambda control: control.id):
        for risk_id in {effect.risk_id for effect in control.effects}:
            controls[risk_id].append(control)
    return {
        risk_id: RiskParameters(updated.updated_risks[risk_id], tuple(controls[risk_id]))
        for risk_id in sorted(updated.updated_risks)
    }


def to_expected_count(frequency: Distribution) -> Distribution:
    """The unknown mean of `frequency`. The rest of a count's spread is variability."""
    return to_rate(frequency) if has_rate(frequency) else Constant(frequency.mean)


def build_quantile_grid(estimate: Distribution, point_count: int) -> Array:
    """The atoms of `estimate`, and each component's quantiles at evenly spaced normal scores."""
    tails = ndtr(np.linspace(-_MAX_SCORE, _MAX_SCORE, point_count))
    quantiles = (component.isf(tails) for _, component in estimate.continuous_components)
    return np.unique(np.concatenate([estimate.atoms.values, *quantiles]))
