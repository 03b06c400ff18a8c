"""The sensitivity of the expected loss to each input: the tornado."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from enum import StrEnum
from math import fsum, isinf

import numpy as np

from riskxl.errors import error_context
from riskxl.numerics.discrete_measure import Array
from riskxl.progress import track_progress
from riskxl.register.evidence import UpdatedRegister
from riskxl.register.expected_loss import get_factor_means, multiply_factors
from riskxl.register.model import OCCURRENCE_FACTORS, Factor, Risk
from riskxl.register.parameters import (
    AMOUNT_FACTORS,
    Key,
    RiskParameters,
    Scenario,
    group_by_identity,
    list_risk_parameters,
)

_SWING_LEVELS = (0.05, 0.95)


class SwingKind(StrEnum):
    """What an input's range expresses. JSON uses the values."""

    PARAMETER = "parameter"  # An unknown constant, which measurement could narrow.
    VARIABILITY = "variability"  # The spread of a loss between events, or of a count between years.


@dataclass(frozen=True)
class Swing:
    """The change in expected loss with one input fixed at its 5th, then its 95th percentile.

    A reduction has a `control_id`, and lowers the loss as it rises. The occurrence of a shared
    event has one swing, over all its rows, and `risk` is the first of those.
    """

    risk: Risk
    factor: Factor
    subject: str  # The name of the factor, of the product that replaced it, or of a reduction.
    low: float
    high: float
    change_at_low: float
    change_at_high: float
    kind: SwingKind = SwingKind.PARAMETER
    control_id: str = ""

    @property
    def width(self) -> float:
        return abs(self.change_at_high - self.change_at_low)

    @property
    def is_fraction(self) -> bool:
        """Whether `low` and `high` lie from 0 to 1, as opposed to being rates or amounts."""
        return self.factor.is_probability or bool(self.control_id)


def compute_sensitivities(updated: UpdatedRegister) -> tuple[Swing, ...]:
    """Every uncertain input of the risks whose mean is finite, the widest swing first."""
    risks = [
        each for each in list_risk_parameters(updated).values() if not isinf(each.losses.sum())
    ]
    swings = [
        _compute_parameter_swing([risks[index] for index in indices], key)
        for key, indices in track_progress(group_by_identity(risks), "Varying inputs")
        if not key.control_id or key.control_id in risks[indices[0]].existing_ids
    ]
    for risk in risks:
        swings += [*_iter_variability_swings(risk.updated.residual), *_iter_expert_swings(risk)]
    swings.sort(key=lambda swing: (-swing.width, swing.risk.id))
    return tuple(swing for swing in swings if swing.width > 0)


def _compute_parameter_swing(rows: Sequence[RiskParameters], key: Key) -> Swing:
    """Vary `key` within every expert model at once. A factor's ends are after today's controls."""
    first = rows[0]
    with error_context(first.risk.cells.get(key.factor, first.risk.id)):
        tables = [
            np.array(
                [
                    _compute_model_swing(row, scenario, key)
                    for scenario in row.scenarios
                    if key in scenario.estimates
                ]
            )
            for row in rows
        ]
    ends = np.average(tables[0][:, 1:3], axis=0, weights=tables[0][:, 0])
    if not key.control_id and len(rows) == 1:
        ends *= _compute_mean_multiplier(first, key)
    changes = sum(table[:, 0] @ table[:, 3:] for table in tables)
    subject = first.describe_key(key) + f" of {first.risk.shared_event}" * (len(rows) > 1)
    low, high, change_at_low, change_at_high = np.append(ends, changes).tolist()
    return Swing(
        first.updated.residual,
        key.factor,
        subject,
        low,
        high,
        change_at_low,
        change_at_high,
        control_id=key.control_id,
    )


def _compute_model_swing(risk: RiskParameters, scenario: Scenario, key: Key) -> Array:
    """One model's weight, the two percentiles of `key`, and the change in its loss given each."""
    ends = scenario.estimates[key].quantile(np.array(_SWING_LEVELS))
    mean = sum(scenario.compute_losses(risk.existing_ids))
    losses = [sum(scenario.compute_losses(risk.existing_ids, {key: end})) for end in ends]
    return np.array([scenario.weight, *ends, *np.subtract(losses, mean)])


def _compute_mean_multiplier(risk: RiskParameters, key: Key) -> float:
    """The expected multiplier that the controls in place put on the factor of `key`."""
    factors = {*OCCURRENCE_FACTORS} if key.factor in OCCURRENCE_FACTORS else {key.factor}
    if risk.is_loss_event_rate(key):
        factors.add(Factor.VULNERABILITY)
    keys = [
        each
        for each in risk.prior_reductions
        if each.factor in factors and each.control_id in risk.existing_ids
    ]
    return fsum(s.weight * np.prod([1 - s.means[each] for each in keys]) for s in risk.scenarios)


def _iter_variability_swings(risk: Risk) -> Iterator[Swing]:
    """Vary each loss, and a frequency that is a count, within every model at once."""
    for factor in (Factor.FREQUENCY, *AMOUNT_FACTORS):
        models = [
            model
            for model in risk.models
            if factor in model.estimates
            and (factor in AMOUNT_FACTORS or model.estimates[factor].is_count)
        ]
        if not models:
            continue
        weights, changes = np.array([model.weight for model in models]), []
        with error_context(risk.cells.get(factor, risk.id)):
            ends = [model.estimates[factor].quantile(np.array(_SWING_LEVELS)) for model in models]
        for index, model in enumerate(models):
            if multiplier := model.loss_multipliers.get(factor):
                ends[index] *= multiplier.mean
            means = get_factor_means(model)
            losses = [sum(multiply_factors({**means, factor: end})) for end in ends[index]]
            changes.append(np.subtract(losses, sum(multiply_factors(means))))
        low, high = np.average(ends, axis=0, weights=weights).tolist()
        at_low, at_high = (weights @ changes).tolist()
        yield Swing(risk, factor, str(factor), low, high, at_low, at_high, SwingKind.VARIABILITY)


def _iter_expert_swings(risk: RiskParameters) -> Iterator[Swing]:
    """Vary the choice of expert model, if there are several."""
    if len(risk.scenarios) > 1:
        weights = np.array([scenario.weight for scenario in risk.scenarios])
        means = [sum(scenario.compute_losses(risk.existing_ids)) for scenario in risk.scenarios]
        ends = np.quantile(means, _SWING_LEVELS, weights=weights, method="inverted_cdf")
        (low, high), mean = ends.tolist(), float(weights @ means)
        yield Swing(
            risk.updated.residual, Factor.LOSS, "Expert", low, high, low - mean, high - mean
        )
