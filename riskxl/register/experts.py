"""The factors of a risk, one expert's estimates of them, and the pooling of several experts."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from enum import StrEnum
from functools import cached_property
from itertools import product
from math import fsum, prod
from typing import NamedTuple

from riskxl.diagnostics import CellAddress
from riskxl.distributions import Constant, Distribution, Product
from riskxl.distributions.affine import scale_distribution
from riskxl.distributions.thinning import thin_frequency
from riskxl.errors import InputError
from riskxl.losses import AnnualLoss
from riskxl.losses.event_loss import ONE, ZERO, EventLoss
from riskxl.losses.occurrence import extend_frequency, extend_probability, multiply_frequency
from riskxl.losses.source import SourceLoss


class Factor(StrEnum):
    """An input of the annual loss model, by the name of its column."""

    FREQUENCY = "Frequency"
    PROBABILITY = "Probability"
    VULNERABILITY = "Vulnerability"
    LOSS = "Loss"
    SECONDARY_CHANCE = "Secondary chance"
    SECONDARY_LOSS = "Secondary loss"

    @property
    def is_probability(self) -> bool:
        return self in (Factor.PROBABILITY, Factor.VULNERABILITY, Factor.SECONDARY_CHANCE)


class LossForm(StrEnum):
    """FAIR's six forms of loss."""

    PRODUCTIVITY = "Productivity"
    RESPONSE = "Response"
    REPLACEMENT = "Replacement"
    FINES = "Fines and judgments"
    COMPETITIVE_ADVANTAGE = "Competitive advantage"
    REPUTATION = "Reputation"


class ExchangeRate(NamedTuple):
    """An amount stated in `currency` was multiplied by `rate` when it was read."""

    currency: str
    rate: float


OCCURRENCE_FACTORS = (Factor.FREQUENCY, Factor.PROBABILITY)
SECONDARY_FACTORS = (Factor.SECONDARY_CHANCE, Factor.SECONDARY_LOSS)
LOSS_FACTORS = (Factor.LOSS, Factor.SECONDARY_LOSS)
MAX_MODELS_PER_RISK = 2000  # Tuned: each model costs about 3 ms.


@dataclass(frozen=True)
class ExpertModel:
    """One expert's estimates for a risk: a row of Risks, which may leave factors blank."""

    estimates: Mapping[Factor, Distribution]
    expert: str = ""
    weight: float = 1.0  # Relative to the risk's other rows.
    other_columns: Mapping[str, str] = field(default_factory=dict)
    cells: Mapping[Factor, CellAddress] = field(default_factory=dict, compare=False)
    # For a loss that is a sum of forms, each form's fraction of its mean.
    form_shares: Mapping[Factor, Mapping[LossForm, float]] = field(default_factory=dict)
    exchange_rates: Mapping[Factor, ExchangeRate] = field(default_factory=dict)
    # Each factor's cells as typed: "50k to 2M", or "Low: 50000; High: 2000000" for several.
    typed: Mapping[Factor, str] = field(default_factory=dict)
    rationale: str = ""
    # Uncertain multipliers of Loss and Secondary loss, each drawn once for all events.
    loss_multipliers: Mapping[Factor, Distribution] = field(default_factory=dict)

    @cached_property
    def annual_loss(self) -> Distribution:
        return self.build_loss(1)

    def build_loss(self, years: int) -> Distribution:
        """The total loss over `years`. Requires a frequency or a probability, and a loss."""
        if self.loss_multipliers:
            row = (replace(self.event_loss, weight=1.0),)
            return SourceLoss.from_rows(self.build_frequency(years), (row,))
        return AnnualLoss.from_factors(
            self.build_frequency(years),
            self.estimates[Factor.LOSS],
            self.estimates.get(Factor.VULNERABILITY),
            self.estimates.get(Factor.SECONDARY_CHANCE),
            self.estimates.get(Factor.SECONDARY_LOSS),
        )

    def build_frequency(self, years: int) -> Distribution:
        """The rate or the count of threat events over `years`."""
        if probability := self.estimates.get(Factor.PROBABILITY):
            return extend_probability(probability, years)
        return extend_frequency(self.estimates[Factor.FREQUENCY], years)

    @property
    def event_loss(self) -> EventLoss:
        """The model of the loss in one threat event."""
        return EventLoss(
            self.estimates[Factor.LOSS],
            self.estimates.get(Factor.VULNERABILITY, ONE),
            self.estimates.get(Factor.SECONDARY_CHANCE, ZERO),
            self.estimates.get(Factor.SECONDARY_LOSS, ZERO),
            self.loss_multipliers.get(Factor.LOSS, ONE),
            self.loss_multipliers.get(Factor.SECONDARY_LOSS, ONE),
            self.weight,
        )

    def apply_multipliers(self, multipliers: Mapping[Factor, float | Distribution]) -> ExpertModel:
        """Scale each factor in `multipliers`. A count is thinned; a blank vulnerability is 1.

        A distribution is an uncertain multiplier from 0 to 1, which is drawn once.
        """
        estimates, loss_multipliers = dict(self.estimates), dict(self.loss_multipliers)
        for target, value in multipliers.items():
            factor = self.occurrence_factor if target in OCCURRENCE_FACTORS else target
            multiplier = to_distribution(value)
            low, high = multiplier.support
            if low == high == 1 or (factor in SECONDARY_FACTORS and factor not in estimates):
                continue
            estimate = estimates.get(factor, Constant(1.0))
            if low == high:
                scale = thin_frequency if factor is Factor.FREQUENCY else scale_distribution
                estimates[factor] = scale(estimate, low)
            elif factor in LOSS_FACTORS:
                previous = loss_multipliers.get(factor, Constant(1.0))
                loss_multipliers[factor] = Product.from_factors(previous, multiplier)
            elif factor is Factor.FREQUENCY:
                estimates[factor] = multiply_frequency(estimate, multiplier)
            else:
                estimates[factor] = Product.from_factors(estimate, multiplier)
        return replace(self, estimates=estimates, loss_multipliers=loss_multipliers)

    @property
    def occurrence_factor(self) -> Factor:
        return Factor.PROBABILITY if Factor.PROBABILITY in self.estimates else Factor.FREQUENCY

    @cached_property
    def marginal_estimates(self) -> Mapping[Factor, Distribution]:
        """`estimates`, with each loss times its uncertain multiplier: the loss of one event."""
        return dict(self.estimates) | {
            factor: Product.from_factors(self.estimates[factor], multiplier)
            for factor, multiplier in self.loss_multipliers.items()
        }


def to_distribution(value: float | Distribution) -> Distribution:
    return value if isinstance(value, Distribution) else Constant(value)


class _FactorEstimate(NamedTuple):
    """One factor of an `ExpertModel`, with the fields that describe it."""

    factor: Factor
    estimate: Distribution
    form_shares: tuple[tuple[LossForm, float], ...]
    multiplier: Distribution | None
    exchange_rate: ExchangeRate | None


def _list_factor_estimates(row: ExpertModel) -> list[_FactorEstimate]:
    return [
        _FactorEstimate(
            factor,
            estimate,
            tuple(row.form_shares.get(factor, {}).items()),
            row.loss_multipliers.get(factor),
            row.exchange_rates.get(factor),
        )
        for factor, estimate in row.estimates.items()
    ]


def _assemble_model(parts: Sequence[_FactorEstimate], weight: float) -> ExpertModel:
    return ExpertModel(
        {part.factor: part.estimate for part in parts},
        weight=weight,
        form_shares={part.factor: dict(part.form_shares) for part in parts if part.form_shares},
        exchange_rates={part.factor: part.exchange_rate for part in parts if part.exchange_rate},
        loss_multipliers={part.factor: part.multiplier for part in parts if part.multiplier},
    )


def build_complete_models(rows: Sequence[ExpertModel]) -> tuple[ExpertModel, ...]:
    """Expand `rows` into distinct complete models whose weights sum to 1.

    A factor that a row leaves blank is taken from each row that gives it, by that row's weight.
    """
    rows = [row for row in rows if row.weight > 0]
    if len(rows) == 1:
        return (rows[0] if rows[0].weight == 1 else replace(rows[0], weight=1.0),)
    slots = [OCCURRENCE_FACTORS, *((f,) for f in Factor if f not in OCCURRENCE_FACTORS)]
    row_parts = [(row.weight, _list_factor_estimates(row)) for row in rows]
    donors = [
        normalize_weights(
            (part, weight) for weight, parts in row_parts for part in parts if part.factor in slot
        )
        for slot in slots
    ]
    total_weight = fsum(row.weight for row in rows)
    weights: defaultdict[tuple[_FactorEstimate, ...], float] = defaultdict(float)
    for weight, parts in row_parts:
        choices = [
            next(({part: 1.0} for part in parts if part in donor), donor)
            for donor in donors
            if donor
        ]
        if prod(map(len, choices)) + len(weights) > MAX_MODELS_PER_RISK:
            raise InputError(
                f"the experts' blank factors combine into over {MAX_MODELS_PER_RISK:,} models.",
                "Have each expert fill in every factor.",
            )
        for combination in product(*(choice.items() for choice in choices)):
            chosen, shares = zip(*combination, strict=True)
            weights[chosen] += prod(shares) * weight / total_weight
    return tuple(_assemble_model(parts, weight) for parts, weight in weights.items())


def normalize_weights[Key](pairs: Iterable[tuple[Key, float]]) -> dict[Key, float]:
    """The total weight of each distinct key of `pairs`, scaled to sum to 1."""
    weights: defaultdict[Key, float] = defaultdict(float)
    for key, weight in pairs:
        weights[key] += weight
    total_weight = fsum(weights.values())
    return {key: weight / total_weight for key, weight in weights.items()}
