"""Every analysis of a register, each evaluated lazily and once, and the register's diagnostics."""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import StrEnum
from functools import cached_property

from riskxl.diagnostics import Diagnostic, Severity
from riskxl.errors import MultipleInputErrors
from riskxl.losses.measures import MEASURES, Measure
from riskxl.losses.result import LossResult
from riskxl.register.assessment import Assessment, assess_updated_register, check_horizon
from riskxl.register.evidence import UpdatedRegister, apply_evidence, check_evidence_conflicts
from riskxl.register.expected_loss import FormLoss, compute_loss_by_form
from riskxl.register.insurance import InsuranceAnalysis, list_policies
from riskxl.register.model import Register, TolerancePoint
from riskxl.register.plausibility import check_plausibility
from riskxl.register.tolerance import (
    ToleranceCheck,
    UnitTolerance,
    check_tolerance,
    check_unit_tolerances,
)
from riskxl.register.verdict import describe_register_verdict
lazy from riskxl.losses.insurance.insured_portfolio import InsuredPortfolio
lazy from riskxl.register import controls, drivers, sensitivity
lazy from riskxl.register.budget import Planner
lazy from riskxl.register.information import InformationValue, compute_information_values
lazy from riskxl.register.materiality import Materiality, compute_materiality
lazy from riskxl.register.subtotals import ColumnSubtotal, compute_column_subtotals


class ControlState(StrEnum):
    """Which controls apply to a total. The value is its label."""

    BEFORE = "Before controls"
    TODAY = "Today"
    PROPOSED = "With proposed controls"


@dataclass(frozen=True)
class RegisterAnalysis:
    """The analyses of `register`, which share one application of its evidence.

    Attributes
    ----------
    register : Register
        The input.
    years : int
        The horizon of `assessment`, and of the contributions, subtotals, materiality and forms of
        loss. Tolerance, controls and insurance are always for one year.
    statistics : sequence of str
        The names of further measures, such as ``p80``, ``tvar95``, ``sd`` and ``median``.
    subtotal_column : str or None
        The column of `subtotals`.
    """

    register: Register
    years: int = 1
    statistics: Sequence[str] = ()
    subtotal_column: str | None = None

    def __post_init__(self) -> None:
        self.__dict__["years"] = check_horizon(self.years)
        self.__dict__["statistics"] = tuple(Measure.parse(name).key for name in self.statistics)

    @cached_property
    def measures(self) -> tuple[Measure, ...]:
        """The distinct measures in `statistics` that are not among the standard `MEASURES`."""
        parsed = dict.fromkeys(map(Measure.parse, self.statistics))
        return tuple(measure for measure in parsed if measure not in MEASURES)

    @cached_property
    def updated(self) -> UpdatedRegister:
        """The register after its evidence, without the cost of computing any risk measure."""
        return apply_evidence(self.register)

    @cached_property
    def assessment(self) -> Assessment:
        return assess_updated_register(self.updated, self.years, self.measures)

    @cached_property
    def annual_assessment(self) -> Assessment:
        return self.assessment if self.years == 1 else assess_updated_register(self.updated)

    @cached_property
    def diagnostics(self) -> tuple[Diagnostic, ...]:
        """`collect_diagnostics` for a register that was read without errors."""
        return collect_diagnostics(self)

    @property
    def warnings(self) -> tuple[Diagnostic, ...]:
        return tuple(each for each in self.diagnostics if each.severity is Severity.WARNING)

    @property
    def currency(self) -> str:
        return self.register.settings.currency

    @cached_property
    def totals(self) -> dict[ControlState, LossResult]:
        """The total annual loss today, and in each other state for which there are controls."""
        assessment, totals = self.annual_assessment, {}
        if existing := controls.get_existing_controls(self.register):
            risks = controls.remove_controls(assessment, existing)
            totals[ControlState.BEFORE] = assessment.compute_total_with(risks)
        totals[ControlState.TODAY] = assessment.total
        if proposed := controls.get_proposed_controls(self.register):
            risks = controls.add_controls(assessment, proposed)
            totals[ControlState.PROPOSED] = assessment.compute_total_with(risks)
        return totals

    def check_tolerance(
        self, state: ControlState = ControlState.TODAY
    ) -> tuple[ToleranceCheck, ...]:
        """Compare the total in `state` with the whole portfolio's tolerance line."""
        if state not in self._checks_by_state:
            is_today = state == ControlState.TODAY
            total = self.annual_assessment.total if is_today else self.totals[state]
            self._checks_by_state[state] = check_tolerance(total, self.tolerance_points)
        return self._checks_by_state[state]

    @property
    def tolerance_points(self) -> tuple[TolerancePoint, ...]:
        """The whole portfolio's tolerance line, which is empty for a filtered register."""
        return self.register.portfolio_tolerance

    @cached_property
    def unit_tolerances(self) -> tuple[UnitTolerance, ...]:
        """Each business unit that has a tolerance, checked against it today."""
        return check_unit_tolerances(self.annual_assessment)

    def describe_verdict(self) -> str:
        """Today's verdict on the portfolio and its business units."""
        checks = self.check_tolerance()
        return describe_register_verdict(self.register, checks, self.unit_tolerances)

    def compute_subtotals(self, column: str) -> tuple[ColumnSubtotal, ...]:
        """The total for each value of `column`, from its own distribution."""
        return compute_column_subtotals(self.assessment, column)

    @cached_property
    def subtotals(self) -> tuple[ColumnSubtotal, ...]:
        """`compute_subtotals` by `subtotal_column`; empty if that is None."""
        return () if self.subtotal_column is None else self.compute_subtotals(self.subtotal_column)

    def compute_materiality(self, amount: float) -> Materiality:
        """The probability of at least one single event above `amount` within the horizon."""
        return compute_materiality(self.assessment, amount)

    @cached_property
    def materiality(self) -> Materiality | None:
        """`compute_materiality` at the threshold in the settings, if there is one."""
        threshold = self.register.settings.materiality_threshold
        return None if threshold is None else self.compute_materiality(threshold)

    @cached_property
    def loss_by_form(self) -> tuple[FormLoss, ...]:
        return compute_loss_by_form(self.updated.residual_risks.values(), self.years)

    @cached_property
    def _checks_by_state(self) -> dict[ControlState, tuple[ToleranceCheck, ...]]:
        return {}

    @cached_property
    def control_values(self) -> tuple[controls.ControlValue, ...]:
        return controls.compute_control_values(self.annual_assessment)

    @cached_property
    def planner(self) -> Planner:
        return Planner(self.updated)

    @cached_property
    def contributions(self) -> tuple[drivers.Contribution, ...]:
        return drivers.compute_contributions(self.assessment)

    @cached_property
    def swings(self) -> tuple[sensitivity.Swing, ...]:
        return sensitivity.compute_sensitivities(self.updated)

    @cached_property
    def information_values(self) -> tuple[InformationValue, ...]:
        return compute_information_values(self.updated)

    @cached_property
    def insurance(self) -> InsuranceAnalysis | None:
        """The register's policies and quotes, if it has any."""
        return InsuranceAnalysis(self.annual_assessment) if list_policies(self.register) else None

    @property
    def insured(self) -> InsuredPortfolio | None:
        """The portfolio under the policies in place."""
        return self.insurance.insured if self.insurance else None


def collect_diagnostics(
    analysis: RegisterAnalysis, read_errors: Sequence[Diagnostic] = ()
) -> tuple[Diagnostic, ...]:
    """Collect every error, warning and note about a register in one pass.

    Parameters
    ----------
    analysis : RegisterAnalysis
        The analysis of the rows that could be read. Their evidence is checked in any case.
    read_errors : sequence of Diagnostic
        The errors in the other rows.

    Returns
    -------
    tuple of Diagnostic
        `read_errors`, evidence errors, `Register.diagnostics`, evidence conflicts and plausibility
        warnings, in that order.
    """
    register, errors = analysis.register, tuple(read_errors)
    try:
        risks = tuple(analysis.updated.residual_risks.values())
        updates = analysis.updated.evidence_updates
    except MultipleInputErrors as error:
        risks, updates, errors = register.risks, (), errors + error.diagnostics
    return (
        *errors,
        *register.diagnostics,
        *check_evidence_conflicts(updates),
        *check_plausibility(risks, is_complete=not errors),
    )
