"""The worksheet function for insurance."""

import re
from collections.abc import Iterator
from math import inf
from operator import methodcaller
from typing import Annotated

from riskxl.distributions import Distribution, Statistic, Sum
from riskxl.errors import AccuracyError, InputError, error_context
from riskxl.functions.catalogue import Example, worksheet_function
from riskxl.functions.cells import Rows
from riskxl.functions.fair import CATEGORY
from riskxl.functions.kinds import AmountDistribution, NonNegative, Positive, Stat
from riskxl.losses.events import has_events
from riskxl.losses.insurance.insured_portfolio import InsuredPortfolio
from riskxl.losses.insurance.terms import PolicyTerms
from riskxl.losses.measures import Measure
from riskxl.losses.portfolio import Member, Portfolio
from riskxl.losses.portfolio_model import PortfolioModel
from riskxl.losses.result import LossResult
from riskxl.numerics.cache import memoize_total

_TABLE_STATISTICS = ("mean", "p50", "p95", "p99", "tvar99", "recovery", "exhaustion")
_SUPPORT_BOUNDS = {"p0": methodcaller("quantile", 0.0), "p100": methodcaller("quantile", 1.0)}
_MAX_RELATIVE_ERROR = 0.025  # Tuned: the largest accepted standard error, relative to the value.


@worksheet_function(
    "INSURANCE_NET",
    CATEGORY,
    Example(("fair(2, 100k)", 20_000, 50_000, None, None, "mean"), 100_000),
)
def insurance_net(
    annual_loss: Annotated[
        AmountDistribution,
        "The annual loss before insurance, from FAIR_LOSS, or a DIST_SUM or DIST_MIX of several. "
        "Any other distribution is taken as one event a year.",
    ],
    event_retention: Annotated[
        NonNegative, "The deductible (retention) for each event. Default 0."
    ] = 0.0,
    event_limit: Annotated[Positive, "The most paid for one event. Default: no limit."] = inf,
    annual_retention: Annotated[
        NonNegative, "The aggregate deductible on the year's claims. Default 0."
    ] = 0.0,
    annual_limit: Annotated[Positive, "The most paid in a year. Default: no limit."] = inf,
    stat: Annotated[
        Stat | None,
        "A statistic of the retained loss (mean, VaR such as p99, TVaR such as tvar99), recovery "
        "(expected, a year) or exhaustion (the probability of using up the limit). Left out: a "
        "table of these.",
    ] = None,
) -> float | Rows:
    """The annual loss that is retained after insurance, the expected recovery, and the probability
    of exhausting the limit.

    The policy pays each event's loss above the event retention, up to the event limit. The annual
    retention and limit then apply to the year's sum of those amounts. `exhaustion` is the
    probability of reaching the annual limit or, with none, that some event reaches the event limit.

    With terms both for each event and for the year, VaR and TVaR come from a Monte Carlo simulation
    with a fixed seed, and a `stat` such as `se p99` gives a standard error, as does the table's
    last column. All else is computed without simulation.
    """
    terms = PolicyTerms(event_retention, event_limit, annual_retention, annual_limit)
    if terms == PolicyTerms():
        raise InputError(
            "event_retention, event_limit, annual_retention and annual_limit are all blank or 0, "
            "so the policy would pay everything.",
            "Give at least one.",
        )
    if stat is not None:
        with error_context("stat"):
            return _compute_statistic(annual_loss, terms, stat)
    rows = [
        [s.name, *_compute_statistic_with_error(annual_loss, terms, s)]
        for s in map(Statistic, _TABLE_STATISTICS)
    ]
    return [["Figure", "Value", "Standard error"], *rows]


def _build_insured_portfolio(annual_loss: Distribution, terms: PolicyTerms) -> InsuredPortfolio:
    members = (Member(str(index), part) for index, part in enumerate(_split_risks(annual_loss)))
    return InsuredPortfolio.from_terms(PortfolioModel(Portfolio(tuple(members))), terms)


def _compute_retained_loss(annual_loss: Distribution, terms: PolicyTerms) -> LossResult:
    return _build_insured_portfolio(annual_loss, terms).retained


def _estimate_result_size(result: LossResult) -> int:
    """The bytes of a simulation's losses, and of the sorted copy that a quantile caches."""
    return 2 * result.simulation.losses.nbytes if result.simulation else 0


_get_retained_loss = memoize_total(_compute_retained_loss, get_size=_estimate_result_size)


def _split_risks(loss: Distribution) -> Iterator[Distribution]:
    """Yield the risks of a sum of annual losses. A sum of loss forms is a single event."""
    if isinstance(loss, Sum) and has_events(loss):
        for part in loss.parts:
            yield from _split_risks(part)
    else:
        yield loss


def _compute_statistic(annual_loss: Distribution, terms: PolicyTerms, stat: Statistic) -> float:
    if stat.name.startswith("se "):
        return _compute_statistic_with_error(annual_loss, terms, Statistic.parse(stat.name[3:]))[1]
    value, error = _compute_statistic_with_error(annual_loss, terms, stat)
    if error > _MAX_RELATIVE_ERROR * value:
        raise AccuracyError(
            f"{stat.name} is simulated here, and its standard error is too large.",
            "Ask for a lower one, or give terms for each event or for the year but not both.",
        )
    return value


def _compute_statistic_with_error(
    annual_loss: Distribution, terms: PolicyTerms, stat: Statistic
) -> tuple[float, float]:
    """Compute `stat` and its standard error, which is 0 unless it is simulated."""
    insured = _build_insured_portfolio(annual_loss, terms)
    match stat.name:
        case "mean":
            return insured.retained_mean, insured.recovery_error or 0.0
        case "recovery":
            return insured.recovery, insured.recovery_error or 0.0
        case "exhaustion":
            error = insured.estimate_probability_error(insured.exhaustion)
            return insured.exhaustion or 0.0, error or 0.0
    if not re.match(r"(p|tvar) ?\d", stat.name):
        raise InputError(
            f'"{stat.name[:40]}" is not a statistic of insurance.',
            "Use mean, a percentile such as p99, TVaR such as tvar99, recovery or exhaustion.",
        )
    evaluate = _SUPPORT_BOUNDS.get(stat.name) or Measure.parse(stat.name).evaluate
    retained = _get_retained_loss(annual_loss, terms)
    return evaluate(retained), retained.estimate_standard_error(evaluate) or 0.0
