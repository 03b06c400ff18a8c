"""The risk measures of a register: for each residual risk, and for the portfolio."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from math import floor, fsum, isnan, log10, nan

import numpy as np

from riskxl.diagnostics import Diagnostic, Severity
from riskxl.distributions import Constant
from riskxl.errors import AccuracyError, InputError, error_context
from riskxl.losses.dependence.copula import GaussianCopula
from riskxl.losses.dependence.independent import Independent
from riskxl.losses.measures import MEASURES, Measure, RiskMeasures
from riskxl.losses.portfolio import Portfolio
from riskxl.losses.portfolio_model import PortfolioModel
from riskxl.losses.result import LossResult
from riskxl.numerics.batching import (
    Task,
    iter_outcomes,
    unwrap_outcome,
)
from riskxl.numerics.discrete_measure import Array, Reals
from riskxl.progress import track_progress
from riskxl.register.evidence import UpdatedRegister, apply_evidence
from riskxl.register.model import Register, Risk, Settings
from riskxl.register.sources import build_member, group_by_source

MAX_YEARS = 100

# All tuned for the loss exceedance chart.
CURVE_POINTS = 60
_MAX_CURVE_RATIO = 1e4  # The highest amount over the lowest, unless the tolerance is wider.
_CURVE_MARGIN = 1.25
_DEFAULT_CURVE_END = 1000.0
_MIN_LOSS_PROBABILITY = 1e-9
# The curve's ends, as exceedance probabilities. They are not round, since a quantile at a risk's
# own probability can lie in a gap of the total's support, where it is ill-conditioned.
_CURVE_START_FRACTION, _CURVE_END_FRACTION = 0.9513, 0.0937  # Of the probability of any loss.
_CURVE_END_PROBABILITY = 0.001873


@dataclass(frozen=True)
class AssessedRisk:
    """A residual risk, and its loss over the horizon. `RiskMeasures` defines each measure."""

    risk: Risk
    measures: RiskMeasures
    result: LossResult = field(compare=False, repr=False)

    @classmethod
    def from_result(cls, risk: Risk, result: LossResult) -> AssessedRisk:
        return cls(risk, result.measures, result)

    @property
    def id(self) -> str:
        return self.risk.id

    @property
    def name(self) -> str:
        return self.risk.name

    @property
    def mean(self) -> float:
        return self.measures.mean

    @property
    def p50(self) -> float:
        return self.measures.p50

    @property
    def p95(self) -> float:
        return self.measures.p95

    @property
    def p99(self) -> float:
        return self.measures.p99

    @property
    def tvar99(self) -> float:
        return self.measures.tvar99


@dataclass(frozen=True)
class Assessment(UpdatedRegister):
    """A register after its evidence and existing controls, with its risk measures.

    Attributes
    ----------
    register : Register
        The input.
    risks : tuple of AssessedRisk
        In the register's order.
    model : PortfolioModel
        The joint distribution of the residual risks.
    portfolio : RiskMeasures
        The measures of the total annual loss.
    unavailable_measures : tuple of Diagnostic
        A warning for each measure that is nan.
    years : int
        The horizon: every loss is the total over this many years.
    """

    risks: tuple[AssessedRisk, ...]
    model: PortfolioModel
    portfolio: RiskMeasures
    unavailable_measures: tuple[Diagnostic, ...]
    years: int = 1

    @property
    def total(self) -> LossResult:
        return self.model.total

    @cached_property
    def ranked(self) -> list[AssessedRisk]:
        """`risks` in descending order of expected loss."""
        return sorted(self.risks, key=lambda each: (-each.measures.mean, each.risk.id))

    @property
    def standard_errors(self) -> RiskMeasures | None:
        """The standard errors of `portfolio`; None unless it is simulated."""
        return self.total.standard_errors

    @property
    def comonotonic_tvar99(self) -> float:
        """The sum of the risks' tvar99, which bounds the portfolio's under any dependence."""
        return fsum(each.measures.tvar99 for each in self.risks)

    def compute_exceedance(self, amounts: Reals) -> Array:
        """The probability that the total annual loss exceeds each of `amounts`."""
        return self.total.sf(np.asarray(amounts, dtype=float))

    def compute_exceedance_curve(
        self, point_count: int = CURVE_POINTS
    ) -> list[tuple[float, float]]:
        """(amount, exceedance probability) pairs, evenly spaced on a logarithmic axis."""
        amounts = np.geomspace(*self.get_curve_range([self.total]), point_count)
        return list(zip(amounts.tolist(), self.compute_exceedance(amounts).tolist(), strict=True))

    def get_curve_range(self, totals: Sequence[LossResult]) -> tuple[float, float]:
        """The range of amounts that covers the curves of `totals` and the tolerance points."""
        points = self.register.portfolio_tolerance if self.years == 1 else ()
        tolerance_losses = [point.loss for point in points if point.loss > 0]
        lows, highs = [], []
        for total in totals:
            if (probability := float(total.sf(0.0))) > _MIN_LOSS_PROBABILITY:
                lows.append(total.quantile(1 - _CURVE_START_FRACTION * probability))
                tail = min(_CURVE_END_PROBABILITY, _CURVE_END_FRACTION * probability)
                highs.append(total.quantile(1 - tail))
        high = max(highs + tolerance_losses, default=_DEFAULT_CURVE_END)
        low = min([max(min(lows, default=0.0), high / _MAX_CURVE_RATIO), *tolerance_losses])
        return low / _CURVE_MARGIN, high * _CURVE_MARGIN

    def select_model(self, risk_ids: Collection[str]) -> PortfolioModel:
        """The joint distribution of the risks with `risk_ids` alone."""
        key = frozenset(risk_ids)
        if key not in self._selected_models:
            self._selected_models[key] = self.model.select_rows(key)
        return self._selected_models[key]

    @cached_property
    def _selected_models(self) -> dict[frozenset[str], PortfolioModel]:
        return {frozenset(self.residual_risks): self.model}

    def compute_total_with(self, risks: Mapping[str, Risk], business_unit: str = "") -> LossResult:
        """The total with `risks` replacing the residual risks of the same IDs.

        It is that of `business_unit`, or of the whole portfolio for "".
        """
        model, members = self.model, self._rebuild_members(risks)
        if business_unit:
            risk_ids = self.register.list_unit_risks(business_unit)
            if not risk_ids:
                return LossResult(Constant(0.0))
            model, members = self.select_model(risk_ids), members.select_rows(risk_ids)
        return model.compute_total_with(members.annual_losses) if members.members else model.total

    def _rebuild_members(self, risks: Mapping[str, Risk]) -> Portfolio:
        """The members that have a row in `risks`, with those rows replaced."""
        return Portfolio(
            tuple(
                build_member(
                    [risks.get(key) or self.residual_risks[key] for key in member.row_keys],
                    self.years,
                )
                for member in self.model.portfolio.members
                if not risks.keys().isdisjoint(member.row_keys)
            )
        )

    def compute_p99_shift(self, risks: Mapping[str, Risk]) -> tuple[float, float | None]:
        """The absolute change in p99 with `risks` replaced, and its standard error if simulated.

        The change is rounded to p99's fourth digit. It is nan if p99 cannot be computed.
        """
        if isnan(self.portfolio.p99):
            return nan, None
        try:
            shift, error = self.model.compute_p99_shift(self._rebuild_members(risks).annual_losses)
        except AccuracyError:
            return nan, None
        scale = max(self.portfolio.p99, abs(shift))
        return round(abs(shift), 3 - floor(log10(scale))) if scale else 0.0, error


def assess_register(register: Register, years: int = 1) -> Assessment:
    """Apply a register's evidence and existing controls, and compute its risk measures.

    Parameters
    ----------
    register : Register
        The register to assess.
    years : int, optional
        The horizon, from 1 to 100. Uncertain parameters are drawn once for all of it.

    Returns
    -------
    Assessment
        The measures of each risk and of the portfolio.

    Raises
    ------
    InputError
        If evidence cannot be applied, or `years` is out of range.
    """
    return assess_updated_register(apply_evidence(register), years)


def check_horizon(years: float) -> int:
    """`years` as an integer. Raises `InputError` unless it is a whole number in range."""
    if years not in range(1, MAX_YEARS + 1):
        raise InputError(f"years is {years}.", f"Give a whole number from 1 to {MAX_YEARS}.")
    return int(years)


def assess_updated_register(
    updated: UpdatedRegister, years: int = 1, measures: Sequence[Measure] = ()
) -> Assessment:
    """`assess_register` for a register whose evidence is already applied.

    Each of the further `measures` that is unavailable also gets a warning.
    """
    years = check_horizon(years)
    unavailable: list[Diagnostic] = []

    def solve_risk(risk: Risk) -> Task[AssessedRisk]:
        result = LossResult(risk.build_loss(years))
        with error_context(f"Risk {risk.id}"):
            return AssessedRisk.from_result(risk, (yield from result.solve_measures(measures)))

    risks = list(updated.residual_risks.values())
    tasks = map(solve_risk, track_progress(risks, "Assessing risks"))
    assessed = tuple(map(unwrap_outcome, iter_outcomes(tasks)))
    for each in assessed:
        unavailable.extend(_iter_unavailable_measures(each.result, f"Risk {each.id}", measures))
    model = build_portfolio_model(risks, updated.register.settings, years)
    total = model.total
    with error_context("The portfolio"):
        unavailable.extend(_iter_unavailable_measures(total, "The portfolio", measures))
    return Assessment(
        updated.register,
        updated.updated_risks,
        assessed,
        model,
        total.measures,
        tuple(unavailable),
        years,
    )


def _iter_unavailable_measures(
    result: LossResult, subject: str, measures: Sequence[Measure]
) -> Iterator[Diagnostic]:
    further = {m: e for m in measures if m not in MEASURES and (e := result.find_measure_error(m))}
    for measure, error in {**result.measure_errors, **further}.items():
        for cause in error.diagnostics:
            yield replace(
                cause,
                severity=Severity.WARNING,
                message=f"{measure.key} is not given. {cause.message}",
                context=(subject, *cause.context),
            )


def build_portfolio_model(risks: Sequence[Risk], settings: Settings, years: int) -> PortfolioModel:
    """The joint distribution of the losses of `risks` over `years`."""
    portfolio = Portfolio(tuple(build_member(rows, years) for rows in group_by_source(risks)))
    dependence = GaussianCopula(settings.correlations) if settings.correlations else Independent()
    return PortfolioModel(portfolio, dependence, settings.seed)
