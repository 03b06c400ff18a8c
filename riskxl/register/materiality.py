"""Materiality: the probability of at least one single event above an amount, within a horizon."""

from collections.abc import Mapping
from dataclasses import dataclass
from math import inf

from riskxl.errors import InputError, error_context
from riskxl.losses.materiality import estimate_event_exceedance, estimate_portfolio_exceedance
from riskxl.losses.result import Estimate
from riskxl.register.assessment import Assessment


@dataclass(frozen=True)
class Materiality:
    """The `probability` of an event above `amount` within `years`, before insurance.

    For the portfolio, an occurrence of a shared event is one event, and costs the sum over its
    rows. In `by_risk`, each row has only its own part. `error` is None unless simulated.
    """

    amount: float
    years: int
    probability: float
    error: float | None
    by_risk: Mapping[str, Estimate]


def compute_materiality(assessment: Assessment, amount: float) -> Materiality:
    if not 0 <= amount < inf:
        raise InputError(f"The material amount is {amount:,.6g}.", "Give an amount of 0 or more.")
    by_risk, model = {}, assessment.model
    for risk_id, risk in assessment.residual_risks.items():
        with error_context(f"Risk {risk_id}"):
            loss = risk.build_loss(assessment.years)
            by_risk[risk_id] = estimate_event_exceedance(loss, amount, model.seed, risk_id)
    probability, error = estimate_portfolio_exceedance(model, amount)
    return Materiality(amount, assessment.years, probability, error, by_risk)
