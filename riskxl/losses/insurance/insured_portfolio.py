"""A portfolio's retained loss and recoveries under a programme of policies.

Statistics are computed unless they need a joint distribution: that of dependent risks, of the rows
of a shared event that different policies cover, or of a year's loss and its claims.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache, partial
from itertools import combinations, pairwise
from math import fsum, hypot, inf, isinf

import numpy as np

from riskxl.distributions import Distribution, Sum
from riskxl.errors import AccuracyError
from riskxl.losses.events import can_fold_events, map_severities
from riskxl.losses.insurance.claims import PolicyClaims, compute_layer_mean
from riskxl.losses.insurance.event_simulation import EventSimulation, InsuredSample, simulate_totals
from riskxl.losses.insurance.programme import (
    Contract,
    PolicyIndices,
    list_row_policies,
    merge_layers,
)
from riskxl.losses.insurance.terms import Layer, PolicyTerms, RetainedLoss
from riskxl.losses.measures import RiskMeasures
from riskxl.losses.portfolio_model import PortfolioModel
from riskxl.losses.result import Estimate, LossDistribution, LossResult
from riskxl.losses.simulation.simulated_loss import (
    BLOCK_SIZE,
    compute_standard_error,
    simulate_until_converged,
)
from riskxl.progress import track_progress

# Tuned: an annual limit that binds this rarely cannot change a reported fourth digit.
_NEGLIGIBLE_EXHAUSTION = 1e-9
_MAX_RECOVERED_FRACTION = 0.8  # Tuned: above it, subtracting the recovery loses too many digits.


@dataclass(frozen=True)
class InsuredPortfolio:
    """The portfolio of `model` under `contracts`. Statistics are evaluated lazily."""

    model: PortfolioModel
    contracts: tuple[Contract, ...]

    @classmethod
    def from_terms(cls, model: PortfolioModel, terms: PolicyTerms) -> InsuredPortfolio:
        """The portfolio under one policy on every risk."""
        return cls(model, (Contract("", terms, _get_row_keys(model)),))

    # The retained loss.

    @cached_property
    def retained(self) -> LossResult:
        """The annual loss net of recoveries."""
        if not self.contracts:
            return self.model.total
        if not self.model.groups:
            if self._insures_total:
                return LossResult(self._build_retained_total())
            if self._member_policies is not None and all(
                map(_has_inactive_annual_terms, self.claims)
            ):
                return LossResult(self._event_retained)
        return LossResult.from_simulation(replace(self._sample.retained, mean=self.retained_mean))

    @property
    def retained_measures(self) -> RiskMeasures:
        """The measures of `retained`, capped at the gross ones, which sampling error could pass."""
        net, gross = self.retained.measures, self.model.total.measures
        return RiskMeasures(*map(min, net.to_tuple(), gross.to_tuple(), strict=True))

    @cached_property
    def retained_mean(self) -> float:
        if len(self.contracts) == 1 and self._insures_total:
            return self.claims[0].unpaid_mean
        if self._insures_total and not self.model.groups:
            return self._build_retained_total().mean
        gross_mean = self.model.portfolio.independent_total.mean
        if self.recovery < _MAX_RECOVERED_FRACTION * gross_mean:
            return gross_mean - self.recovery
        if self._member_policies is not None and not self._shares_annual_terms:
            return self._event_retained.mean + fsum(each.unpaid_mean for each in self.claims)
        if isinf(self.recovery):
            raise AccuracyError(
                "The retained mean of an infinite expected loss cannot be computed for overlapping "
                "policies or a shared event.",
                "Cap the loss, or give each policy a limit.",
            )
        return max(gross_mean - self.recovery, 0.0)

    def _build_retained_total(self) -> LossDistribution:
        """The independent total, less each annual layer from the top down."""
        loss: LossDistribution = self.model.portfolio.independent_total
        for layer in merge_layers(contract.terms.per_year for contract in self.contracts):
            loss = RetainedLoss(loss, layer, layer.compute_retained_mean(loss))
        return loss

    @cached_property
    def _event_retained(self) -> Distribution:
        """The independent total of the parts of the events that lie in no policy's event layer."""

        def remove_layers(policies: PolicyIndices, severity: Distribution) -> Distribution:
            for layer in merge_layers(self.contracts[index].terms.per_event for index in policies):
                severity = layer.split_loss(severity)[0]
            return severity

        policies, parts = self._member_policies or {}, []
        losses = self.model.portfolio.annual_losses.items()
        for key, loss in track_progress(losses, "Applying the policies"):
            parts.append(
                map_severities(loss, partial(remove_layers, policies[key]))
                if policies[key]
                else loss
            )
        return Sum(tuple(parts))

    # Recoveries.

    @cached_property
    def claims(self) -> tuple[PolicyClaims, ...]:
        """For each of `contracts`, its claims as if it were the only policy."""
        return tuple(
            PolicyClaims(
                self.model.select_rows(contract.row_keys),
                contract.terms,
                partial(self._get_simulated_claims, index),
            )
            for index, contract in enumerate(self.contracts)
        )

    @cached_property
    def recoveries(self) -> tuple[Estimate, ...]:
        """For each of `contracts`, its expected payment, with overlapping layers shared."""
        return tuple(map(self._compute_recovery, range(len(self.contracts))))

    @property
    def recovery(self) -> float:
        """The expected annual payment of all the policies."""
        return fsum(each.value for each in self.recoveries)

    @property
    def recovery_error(self) -> float | None:
        """A bound on the standard error of `recovery` and `retained_mean`, if simulated."""
        errors = [each.error for each in self.recoveries if each.error is not None]
        return fsum(errors) if errors else None

    @property
    def exhaustion(self) -> float | None:
        """`PolicyClaims.exhaustion` of the only policy; None if there are several."""
        return self.claims[0].exhaustion if len(self.claims) == 1 else None

    @property
    def event_exhaustion(self) -> float | None:
        """`PolicyClaims.event_exhaustion` of the only policy; None if there are several."""
        return self.claims[0].event_exhaustion if len(self.claims) == 1 else None

    def estimate_probability_error(self, exhaustion: float | None) -> float | None:
        """The standard error of `exhaustion` or `event_exhaustion`, if it is simulated."""
        return None if exhaustion is None else self.claims[0].estimate_probability_error(exhaustion)

    def _compute_recovery(self, index: int) -> Estimate:
        claims = self.claims[index]
        if not claims.has_marginals:
            payments = self._sample.payments[index]
            return Estimate(float(payments.mean()), compute_standard_error(payments))
        standalone = Estimate(claims.recovery, claims.recovery_error)
        if index not in self._overlapping and not self._has_split_event:
            return standalone
        if self._member_policies is not None and not self._shares_annual_terms:
            return Estimate(self._compute_shared_recovery(index, self._member_policies))
        # A ratio estimator, which is exact if the policy's share of its claims is constant.
        paid, unshared = self._sample.payments[index], self._sample.standalone_payments[index]
        if np.array_equal(paid, unshared):
            return standalone
        share = float(paid.sum() / unshared.sum())
        share_error = compute_standard_error(share + (paid - share * unshared) / unshared.mean())
        error = hypot(
            standalone.value * share_error if share_error else 0, share * (standalone.error or 0)
        )
        return Estimate(share * standalone.value, error)

    def _compute_shared_recovery(self, index: int, policies: dict[str, PolicyIndices]) -> float:
        """The recovery of a policy that overlaps others, none of which has annual terms."""
        layers, means = [contract.terms.per_event for contract in self.contracts], []
        edges = {edge for layer in layers for edge in (layer.retention, layer.exhaustion_point)}
        for low, high in pairwise(sorted(edges)):
            spanning = {
                other
                for other, layer in enumerate(layers)
                if layer.retention <= low and high <= layer.exhaustion_point
            }
            means += [
                compute_layer_mean(loss, Layer(low, high - low)) / len(payers)
                for key, loss in self.model.portfolio.annual_losses.items()
                if index in (payers := policies[key] & spanning)
            ]
        return fsum(means)

    # The structure of the programme, which decides what can be computed.

    @cached_property
    def _insures_total(self) -> bool:
        """Whether every policy is a layer on the year's total loss."""
        keys = _get_row_keys(self.model)
        return all(
            each.terms.per_event.pays_all and each.row_keys >= keys for each in self.contracts
        )

    @cached_property
    def _row_policies(self) -> dict[str, set[PolicyIndices]]:
        members = self.model.portfolio.members
        return {member.key: set(list_row_policies(member, self.contracts)) for member in members}

    @cached_property
    def _has_split_event(self) -> bool:
        """Whether different policies cover different rows of some shared event."""
        return any(len(sets - {frozenset()}) > 1 for sets in self._row_policies.values())

    @cached_property
    def _member_policies(self) -> dict[str, PolicyIndices] | None:
        """The policies on each member; None unless each applies to a severity that is known."""
        if any(len(sets) > 1 for sets in self._row_policies.values()):
            return None
        policies = {key: min(sets) for key, sets in self._row_policies.items()}
        losses = self.model.portfolio.annual_losses
        is_known = all(can_fold_events(losses[key]) for key in policies if policies[key])
        return policies if is_known else None

    @cached_property
    def _overlapping(self) -> set[int]:
        return {
            index
            for pair in combinations(range(len(self.contracts)), 2)
            if self.contracts[pair[0]].has_overlap(self.contracts[pair[1]])
            for index in pair
        }

    @cached_property
    def _shares_annual_terms(self) -> bool:
        """Whether a policy with annual terms has a claim in common with another policy."""
        return any(
            not first.row_keys.isdisjoint(second.row_keys)
            and first.terms.per_event.has_overlap(second.terms.per_event)
            and not (first.terms.per_year.pays_all and second.terms.per_year.pays_all)
            for first, second in combinations(self.contracts, 2)
        )

    # Simulation.

    def _get_simulated_claims(self, index: int) -> tuple[LossResult, float]:
        claims, sample = self.claims[index], self._sample.claims[index]
        mean = claims.independent_total.mean if claims.has_marginals else sample.losses.mean()
        result = LossResult.from_simulation(replace(sample, mean=float(mean)))
        return result, float(self._sample.event_exhaustion[index])

    @cached_property
    def _sample(self) -> InsuredSample:
        sampler: Callable[[int], InsuredSample]
        if self._insures_total:
            sampler = partial(simulate_totals, self.model, self.contracts)
            min_year_count = self.model.total.year_count or BLOCK_SIZE
        else:
            recorded = [index for index, each in enumerate(self.claims) if each.is_simulated]
            sampler = EventSimulation(self.model, self.contracts, recorded).simulate
            min_year_count = BLOCK_SIZE
        simulate = lru_cache(maxsize=1)(sampler)
        retained = simulate_until_converged(lambda count: simulate(count).retained, min_year_count)
        return simulate(retained.year_count)


def _get_row_keys(model: PortfolioModel) -> frozenset[str]:
    return frozenset(key for member in model.portfolio.members for key in member.row_keys)


def _has_inactive_annual_terms(claims: PolicyClaims) -> bool:
    """Whether the annual terms have no effect, or a negligible one."""
    terms = claims.terms
    if terms.per_year.pays_all:
        return True
    if terms.annual_retention or terms.event_limit == inf:
        return False
    return (claims.annual_exhaustion or 0.0) <= _NEGLIGIBLE_EXHAUSTION * claims.claim_probability
