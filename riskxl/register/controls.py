"""The value of each control, and the risks with controls added or removed."""

from collections import defaultdict
from collections.abc import Collection, Iterable
from dataclasses import dataclass, field
from functools import cached_property
from math import fsum

from riskxl.errors import error_context
from riskxl.progress import track_progress
from riskxl.register.assessment import Assessment
from riskxl.register.costs import compute_annualized_cost, compute_annuity_factor, has_cost
from riskxl.register.evidence import ReductionUpdate, UpdatedRegister
from riskxl.register.expected_loss import multiply_factors
from riskxl.register.model import Control, Factor, Register, Risk, Settings
from riskxl.register.multipliers import group_multipliers
from riskxl.register.parameters import RiskParameters, list_risk_parameters
from riskxl.register.payoff import PayoffProbability, compute_payoff_probability


@dataclass(frozen=True)
class ControlValue:
    """A control's marginal effect, given all other existing controls."""

    control: Control
    mean_removed: float
    p99_removed: float
    p99_error: float | None  # The standard error, if the portfolio is simulated.
    settings: Settings = field(repr=False, compare=False)
    risks: tuple[RiskParameters, ...] = field(repr=False, compare=False)  # Those it acts on.

    @property
    def annualized_cost(self) -> float | None:
        """The annual cost, plus the one-off cost spread over the planning years."""
        is_priced = has_cost(self.control)
        return compute_annualized_cost(self.control, self.settings) if is_priced else None

    @property
    def return_on_cost(self) -> float | None:
        """(`mean_removed` - `annualized_cost`) / `annualized_cost`; None if that is None or 0."""
        cost = self.annualized_cost
        return (self.mean_removed - cost) / cost if cost else None

    @property
    def npv(self) -> float | None:
        """The net present value over the planning years; None if no cost is stated."""
        if not has_cost(self.control):
            return None
        return self._net_benefit * compute_annuity_factor(self.settings) - self.control.one_off_cost

    @property
    def payback_years(self) -> float | None:
        """The undiscounted time to recover the one-off cost; None if never, or if no cost."""
        if not has_cost(self.control) or self._net_benefit <= 0:
            return None
        return self.control.one_off_cost / self._net_benefit

    @cached_property
    def payoff(self) -> PayoffProbability | None:
        """The probability that the true NPV is positive; None if no cost is stated."""
        if (cost := self.annualized_cost) is None:
            return None
        with error_context(self.control.address or self.control.id):
            return compute_payoff_probability(self.control.id, self.risks, cost, self.settings.seed)

    @property
    def _net_benefit(self) -> float:
        return self.mean_removed - (self.control.annual_cost or 0.0)


def get_proposed_controls(register: Register) -> tuple[Control, ...]:
    return tuple(control for control in register.controls if not control.in_place)


def get_existing_controls(register: Register) -> tuple[Control, ...]:
    return tuple(control for control in register.controls if control.in_place)


def add_controls(updated: UpdatedRegister, added: Iterable[Control]) -> dict[str, Risk]:
    """By ID, the risks that the proposed controls `added` act on, with those controls."""
    added = tuple(added)
    return _apply_controls(updated, added, (*get_existing_controls(updated.register), *added))


def remove_controls(updated: UpdatedRegister, removed: Collection[Control]) -> dict[str, Risk]:
    """By ID, the risks that the controls in place `removed` act on, without those controls."""
    removed_ids = {control.id for control in removed}
    kept = [each for each in get_existing_controls(updated.register) if each.id not in removed_ids]
    return _apply_controls(updated, removed, kept)


def list_reduction_updates(updated: UpdatedRegister) -> tuple[ReductionUpdate, ...]:
    """Each uncertain reduction that evidence has updated, with its `before` and `after`."""
    risks = updated.updated_risks.values()
    return tuple(update for risk in risks for update in risk.reductions.values())


def _apply_controls(
    updated: UpdatedRegister, changed: Iterable[Control], active: Iterable[Control]
) -> dict[str, Risk]:
    """By ID, the risks that `changed` act on, under exactly the controls `active`."""
    multipliers = group_multipliers(active)
    return {
        risk_id: updated.updated_risks[risk_id].apply_controls(
            {each.control.id: each.control for each in multipliers[risk_id]}.values()
        )
        for risk_id in group_multipliers(changed)
    }


def compute_control_values(assessment: Assessment) -> tuple[ControlValue, ...]:
    """The marginal value of each control, in the register's order."""
    values, parameters = [], list_risk_parameters(assessment)
    for control in track_progress(assessment.register.controls, "Valuing controls"):
        with error_context(control.address or control.id):
            changed = (remove_controls if control.in_place else add_controls)(assessment, [control])
            risks = tuple(parameters[risk_id] for risk_id in sorted(changed))
            mean_removed = fsum(
                scenario.weight * scenario.compute_removed(control.id, risk.existing_ids)
                for risk in risks
                for scenario in risk.scenarios
            )
            shift, error = assessment.compute_p99_shift(changed)
        settings = assessment.register.settings
        values.append(ControlValue(control, mean_removed, shift, error, settings, risks))
    return tuple(values)


def compute_part_multipliers(control: Control) -> dict[str, tuple[float, float]]:
    """By risk ID, the multipliers of `control` on the expected primary and secondary loss."""
    multipliers: defaultdict[str, dict[Factor, float]] = defaultdict(
        lambda: dict.fromkeys(Factor, 1.0)
    )
    for effect in control.effects:
        multipliers[effect.risk_id][effect.factor] *= 1 - effect.reduction.mean
    return {risk_id: multiply_factors(remaining) for risk_id, remaining in multipliers.items()}
