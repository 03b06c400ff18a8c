"""A register's insurance: the loss that the policies in place retain, and each policy's value."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from math import isfinite

import numpy as np

from riskxl.losses.insurance.insured_portfolio import InsuredPortfolio
from riskxl.losses.insurance.programme import Contract
from riskxl.losses.result import Estimate, LossResult
from riskxl.numerics.discrete_measure import Array, Reals
from riskxl.register.assessment import Assessment
from riskxl.register.model import Policy, Register
from riskxl.register.tolerance import ToleranceCheck, check_tolerance

SETTINGS_POLICY_ID = "Settings"
_ROUNDING_RATIO = 1e-6  # Derived: the relative error of a limited mean.


def list_policies(register: Register) -> tuple[Policy, ...]:
    """The policy of the four Settings keys, if they are set, and those of the Insurance sheet."""
    terms = register.settings.insurance
    return (*([Policy(SETTINGS_POLICY_ID, terms)] if terms else []), *register.policies)


@dataclass(frozen=True)
class PolicyValue:
    """The value of a policy in place, or of a quote on top of the policies in place.

    Attributes
    ----------
    policy : Policy
        The input.
    recovery, recovery_error : float
        The expected annual payment; for a quote, the increase in that of all policies. Each
        standard error is None unless its value is simulated.
    claim_probability : float
        The probability that a year's losses reach the policy's layer.
    exhaustion : float or None
        The probability that they reach its annual limit or, with none, its event limit.
    probability_error : float or None
        The larger standard error of those two.
    retained_p99, retained_p99_error : float
        The 1-in-100 year net of the policies in place, and of this one if it is a quote.
    overlaps : tuple of str
        The IDs of the other policies in place that insure part of the same layer.
    as_replacement : PolicyValue or None
        For a quote with `overlaps`, its value if those policies lapse.
    """

    policy: Policy
    recovery: float
    recovery_error: float | None
    claim_probability: float
    exhaustion: float | None
    probability_error: float | None
    retained_p99: float
    retained_p99_error: float | None
    overlaps: tuple[str, ...] = ()
    as_replacement: PolicyValue | None = None

    @property
    def loss_ratio(self) -> float | None:
        """`recovery` divided by the premium; None without a positive premium."""
        return self.recovery / self.policy.premium if self.policy.premium else None


@dataclass(frozen=True)
class _RetainedCurve:
    """The curve of `retained`, capped at that of `gross`, which sampling error could pass."""

    retained: LossResult
    gross: LossResult

    def sf(self, x: Reals) -> Array:
        return np.minimum(self.retained.sf(x), self.gross.sf(x))

    def estimate_probability_error(self, probability: float) -> float | None:
        return self.retained.estimate_probability_error(probability)


@dataclass(frozen=True)
class InsuranceAnalysis:
    """The insurance of a one-year `assessment`. Each result is evaluated lazily and once."""

    assessment: Assessment

    @cached_property
    def policies(self) -> tuple[Policy, ...]:
        return list_policies(self.assessment.register)

    @cached_property
    def existing_policies(self) -> tuple[Policy, ...]:
        return tuple(policy for policy in self.policies if policy.in_place)

    @property
    def insured(self) -> InsuredPortfolio:
        """The portfolio under the policies in place."""
        return self._get_insured_portfolio(self.existing_policies)

    @cached_property
    def values(self) -> tuple[PolicyValue, ...]:
        """The value of each of `policies`."""
        return tuple(map(self._compute_value, self.policies))

    @cached_property
    def tolerance_checks(self) -> tuple[ToleranceCheck, ...]:
        """The retained total against the whole portfolio's tolerance; none in a filtered run."""
        points = self.assessment.register.portfolio_tolerance
        if not points:
            return ()
        return check_tolerance(_RetainedCurve(self.insured.retained, self.assessment.total), points)

    def compute_unit_retained(self, business_unit: str) -> LossResult | None:
        """The retained loss of `business_unit`; None if it depends on how payments are allocated.

        It does if a policy's annual terms, or its event terms on a shared event, span two units.
        """
        keys = frozenset(self.assessment.register.list_unit_risks(business_unit))
        contracts = [each for each in self.insured.contracts if each.row_keys & keys]
        for contract in contracts:
            members = self.assessment.model.portfolio.members
            sums: list[Collection[str]] = [
                contract.row_keys.intersection(m.row_keys) for m in members
            ]
            if not contract.terms.per_year.pays_all:
                sums = [contract.row_keys]
            if any(not keys.isdisjoint(rows) and not keys.issuperset(rows) for rows in sums):
                return None
        restricted = tuple(replace(each, row_keys=each.row_keys & keys) for each in contracts)
        return InsuredPortfolio(self.assessment.model.select_rows(keys), restricted).retained

    def check_unit_tolerance(self, business_unit: str) -> tuple[ToleranceCheck, ...] | None:
        """`compute_unit_retained` against the unit's tolerance; None in a filtered run too."""
        register = self.assessment.register
        if not register.list_unit_risks(business_unit):
            return ()
        # A filter hides the other rows that erode a limit or a retention.
        if register.is_filtered:
            return None
        points = register.get_tolerance(business_unit)
        retained = self.compute_unit_retained(business_unit)
        if retained is None:
            return None
        gross = self.assessment.compute_total_with({}, business_unit)
        return check_tolerance(_RetainedCurve(retained, gross), points)

    def _compute_value(self, policy: Policy) -> PolicyValue:
        contract = self._build_contract(policy)
        others = [other for other in self.existing_policies if other is not policy]
        overlapped = [
            other for other in others if contract.has_overlap(self._build_contract(other))
        ]
        value = self._compute_value_with(policy, others)
        value = replace(value, overlaps=tuple(other.id for other in overlapped))
        if policy.in_place or not overlapped:
            return value
        remaining = [other for other in others if other not in overlapped]
        return replace(value, as_replacement=self._compute_value_with(policy, remaining))

    def _compute_value_with(self, policy: Policy, others: list[Policy]) -> PolicyValue:
        insured = self._get_insured_portfolio([*others, policy])
        index = insured.contracts.index(self._build_contract(policy))
        claims, recovery = insured.claims[index], insured.recoveries[index]
        if not policy.in_place and recovery.value != claims.recovery:
            recovery = _compute_added_recovery(self._get_insured_portfolio(others), insured)
        probabilities = claims.claim_probability, claims.exhaustion
        errors = filter(None, map(claims.estimate_probability_error, probabilities))
        retained_errors = insured.retained.standard_errors
        return PolicyValue(
            policy,
            *recovery,
            *probabilities,
            max(errors, default=None),
            insured.retained_measures.p99,
            retained_errors.p99 if retained_errors else None,
        )

    def _build_contract(self, policy: Policy) -> Contract:
        keys = frozenset(risk.id for risk in self.assessment.register.risks)
        return Contract(
            policy.id, policy.terms, keys if policy.risk_ids is None else keys & policy.risk_ids
        )

    def _get_insured_portfolio(self, policies: Iterable[Policy]) -> InsuredPortfolio:
        """Contracts are sorted by ID, so that no result depends on the order of the rows."""
        contracts = tuple(sorted(map(self._build_contract, policies), key=lambda each: each.key))
        return self._portfolios.setdefault(
            contracts, InsuredPortfolio(self.assessment.model, contracts)
        )

    @cached_property
    def _portfolios(self) -> dict[tuple[Contract, ...], InsuredPortfolio]:
        return {}


def _compute_added_recovery(before: InsuredPortfolio, after: InsuredPortfolio) -> Estimate:
    """The increase in the expected recovery, with a bound on its standard error."""
    if isfinite(after.recovery):
        added, scale = after.recovery - before.recovery, after.recovery
    else:
        added, scale = before.retained_mean - after.retained_mean, after.retained_mean
    errors = [each.recovery_error for each in (before, after) if each.recovery_error is not None]
    return Estimate(
        added if added > _ROUNDING_RATIO * scale else 0.0, sum(errors) if errors else None
    )
