"""A register as typed values, each with the address of its source cell."""

import datetime
from collections import ChainMap
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from enum import StrEnum
from functools import cached_property
from typing import NamedTuple

from riskxl.diagnostics import CellAddress, Diagnostic
from riskxl.distributions import Distribution, Mixture
from riskxl.losses.insurance.terms import PolicyTerms
from riskxl.register.experts import (
    LOSS_FACTORS,
    MAX_MODELS_PER_RISK,
    OCCURRENCE_FACTORS,
    SECONDARY_FACTORS,
    ExchangeRate,
    ExpertModel,
    Factor,
    LossForm,
    build_complete_models,
    normalize_weights,
    to_distribution,
)

__all__ = [
    "LOSS_FACTORS",
    "MAX_MODELS_PER_RISK",
    "OCCURRENCE_FACTORS",
    "SECONDARY_FACTORS",
    "Control",
    "Effect",
    "EventKind",
    "Evidence",
    "ExchangeRate",
    "ExpertModel",
    "Factor",
    "Incident",
    "LossForm",
    "Policy",
    "Register",
    "Risk",
    "Settings",
    "SharedOccurrence",
    "TolerancePoint",
    "build_complete_models",
]


class SharedOccurrence(NamedTuple):
    """A shared event's uncontrolled frequency or probability, and one row's multipliers of it."""

    factor: Factor
    estimate: Distribution
    multipliers: tuple[tuple[str, Distribution], ...] = ()  # By control ID; "" if there is none.


@dataclass(frozen=True)
class Risk:
    """An open risk. Between them, `experts` give a frequency or a probability, and a loss."""

    id: str
    name: str
    experts: tuple[ExpertModel, ...]
    category: str = ""
    owner: str = ""
    status: str = ""
    group: str = ""
    address: CellAddress | None = field(default=None, compare=False)
    row: int = field(default=0, compare=False)  # Its first row on the sheet, from 1.
    shared_event: str = ""
    business_unit: str = ""
    shared_occurrence: SharedOccurrence | None = None  # Recorded by `apply_multipliers`.

    @cached_property
    def models(self) -> tuple[ExpertModel, ...]:
        """Complete models, of which exactly one holds. Their weights sum to 1."""
        return build_complete_models(self.experts)

    @cached_property
    def annual_loss(self) -> Distribution:
        return Mixture.from_weighted_parts(
            (model.weight, model.annual_loss) for model in self.models
        )

    def build_loss(self, years: int) -> Distribution:
        """The total loss over `years`, with the model and its parameters drawn once."""
        if years == 1:
            return self.annual_loss
        return Mixture.from_weighted_parts(
            (model.weight, model.build_loss(years)) for model in self.models
        )

    @cached_property
    def estimates(self) -> Mapping[Factor, Distribution]:
        """Each factor's marginal over `models`, for display: it omits the factors' dependence."""
        if len(self.models) == 1:
            return self.models[0].marginal_estimates
        return {
            factor: Mixture.from_weighted_parts(zip(pooled.values(), pooled, strict=True))
            for factor in Factor
            if (
                pooled := normalize_weights(
                    (model.marginal_estimates[factor], model.weight)
                    for model in self.models
                    if factor in model.estimates
                )
            )
        }

    @property
    def cells(self) -> Mapping[Factor, CellAddress]:
        """The address of each factor's first estimate."""
        return ChainMap(*(dict(expert.cells) for expert in self.experts))

    @property
    def other_columns(self) -> Mapping[str, str]:
        return self.experts[0].other_columns

    @property
    def occurrence(self) -> SharedOccurrence:
        """`shared_occurrence`, or else the estimate itself with no multipliers."""
        factor = self.models[0].occurrence_factor
        return self.shared_occurrence or SharedOccurrence(factor, self.estimates[factor])

    def apply_multipliers(
        self,
        multipliers: Mapping[Factor, float | Distribution],
        occurrence_by_control: Iterable[tuple[str, float | Distribution]] | None = None,
    ) -> Risk:
        """Apply `multipliers` to every model.

        `occurrence_by_control` lists the factors of the multiplier of the frequency or probability,
        each with its control's ID. A shared event needs them to find the controls on all its rows.
        """
        if all(to_distribution(each).support == (1, 1) for each in multipliers.values()):
            return self
        models = tuple(model.apply_multipliers(multipliers) for model in self.models)
        if not self.shared_event:
            return replace(self, experts=models)
        if occurrence_by_control is None:
            occurrence_by_control = (
                ("", multipliers[factor]) for factor in OCCURRENCE_FACTORS if factor in multipliers
            )
        added = tuple((key, to_distribution(value)) for key, value in occurrence_by_control)
        occurrence = self.occurrence._replace(multipliers=self.occurrence.multipliers + added)
        return replace(self, experts=models, shared_occurrence=occurrence)


class EventKind(StrEnum):
    """What a row of evidence about a frequency or a probability counts."""

    THREAT_EVENTS = "Threat events"
    LOSS_EVENTS = "Loss events"


@dataclass(frozen=True)
class Evidence:
    """The `events` observed in `trials` (for a probability) or in `years` (for a rate)."""

    id: str
    risk_id: str
    factor: Factor
    events: float
    trials: float | None = None
    years: float | None = None
    counted: EventKind | None = None
    date: datetime.date | None = None
    source: str = ""
    cells: Mapping[str, CellAddress] = field(default_factory=dict, compare=False)  # By column.


@dataclass(frozen=True, slots=True)
class Incident:
    """A loss event in the log, with amounts in the register's currency.

    `risk_id` is None if `risk_reference`, the cell as typed, matches no open risk. `loss` is None
    if it is not known, and `secondary_loss` if the log has no such column.
    """

    id: str
    date: datetime.date
    risk_id: str | None
    loss: float | None
    secondary_loss: float | None = None
    description: str = ""
    risk_reference: str = ""
    exchange_rate: ExchangeRate | None = None
    address: CellAddress | None = field(default=None, compare=False)


@dataclass(frozen=True)
class Policy:
    """An insurance policy, or a quote for one if it is not `in_place`."""

    id: str
    terms: PolicyTerms
    in_place: bool = True
    risk_ids: frozenset[str] | None = None  # None covers every risk.
    premium: float | None = None
    covers: str = ""  # The risk IDs or categories, as typed.
    address: CellAddress | None = field(default=None, compare=False)


@dataclass(frozen=True)
class Effect:
    """The fraction `reduction` of one risk's `factor` that a control removes."""

    risk_id: str
    factor: Factor
    reduction: Distribution
    address: CellAddress | None = field(default=None, compare=False)


@dataclass(frozen=True)
class Control:
    """An existing (`in_place`) or proposed control, with its effects on risks."""

    id: str
    name: str
    effects: tuple[Effect, ...]
    annual_cost: float | None
    in_place: bool
    address: CellAddress | None = field(default=None, compare=False)
    start_date: datetime.date | None = None  # date.min if it predates all evidence, dated or not.
    start_date_cell: CellAddress | None = field(default=None, compare=False)
    one_off_cost: float = 0.0


@dataclass(frozen=True)
class TolerancePoint:
    """The highest acceptable `probability` that the annual loss exceeds `loss`."""

    loss: float
    probability: float
    address: CellAddress | None = field(default=None, compare=False)
    business_unit: str = ""  # Empty for the whole portfolio.


@dataclass(frozen=True)
class Settings:
    """The values of the Settings sheet that affect results."""

    currency: str = ""
    seed: int = 1
    correlations: Mapping[str, float] = field(default_factory=dict)  # Rank correlation by group.
    insurance: PolicyTerms | None = None
    as_of: datetime.date | None = None  # As stated; Register.as_of has the default.
    evidence_half_life: float | None = None  # In years. None estimates it, and inf pools.
    organisation: str = ""
    prepared_by: str = ""
    commentary: str = ""
    incident_log_start: datetime.date | None = None
    incident_threshold: float = 0.0
    estimate_weight: float = 10.0  # The number of incidents that a loss estimate is worth.
    exchange_rates: Mapping[str, float] = field(default_factory=dict)  # In `currency`.
    planning_years: float = 3.0
    discount_rate: float = 0.0
    materiality_threshold: float | None = None


@dataclass(frozen=True)
class Register:
    """The open risks, with the evidence and controls that concern them.

    Attributes
    ----------
    risks : tuple of Risk
        The estimates before evidence and before any listed control.
    evidence : tuple of Evidence
        Observed counts.
    controls : tuple of Control
        Existing and proposed controls.
    tolerance : tuple of TolerancePoint
        The risk appetite, as points of a loss exceedance curve.
    settings : Settings
        The currency, dependence, insurance and other settings.
    closed : tuple of str
        The IDs of the closed risks, which are excluded.
    diagnostics : tuple of Diagnostic
        The notes and warnings from reading the register.
    incidents : tuple of Incident
        The incident log.
    policies : tuple of Policy
        The rows of the Insurance sheet.
    is_filtered : bool
        Whether a filter left out some open risks, so that `risks` is not the whole portfolio.
    partial_units : frozenset of str
        The business units from which a filter left out some open risks.
    """

    risks: tuple[Risk, ...]
    evidence: tuple[Evidence, ...] = ()
    controls: tuple[Control, ...] = ()
    tolerance: tuple[TolerancePoint, ...] = ()
    settings: Settings = field(default_factory=Settings)
    closed: tuple[str, ...] = ()
    diagnostics: tuple[Diagnostic, ...] = field(default=(), compare=False)
    incidents: tuple[Incident, ...] = ()
    policies: tuple[Policy, ...] = ()
    is_filtered: bool = False
    partial_units: frozenset[str] = frozenset()

    @property
    def portfolio_tolerance(self) -> tuple[TolerancePoint, ...]:
        """The points that apply to the total of `risks`: none if the register `is_filtered`."""
        return () if self.is_filtered else self.get_tolerance("")

    def get_tolerance(self, business_unit: str) -> tuple[TolerancePoint, ...]:
        """The points of `business_unit`, ignoring case; those of the whole portfolio for ""."""
        name = business_unit.casefold()
        return tuple(point for point in self.tolerance if point.business_unit.casefold() == name)

    def list_unit_risks(self, business_unit: str) -> tuple[str, ...]:
        """The IDs of the risks of `business_unit`, ignoring case."""
        name = business_unit.casefold()
        return tuple(risk.id for risk in self.risks if risk.business_unit.casefold() == name)

    @cached_property
    def as_of(self) -> datetime.date | None:
        """The `As of` setting, or else the latest date in the evidence or the incidents."""
        dates = (row.date for row in self.evidence if row.date)
        incident_dates = (incident.date for incident in self.incidents)
        return self.settings.as_of or max((*dates, *incident_dates), default=None)
