"""Cover for each event and for the year, against closed forms and event-by-event simulation."""

from math import exp, inf

import numpy as np
import pytest
from scipy import stats

from riskxl.io.json_documents import serialize_run
from riskxl.losses.insurance.terms import PolicyTerms
from riskxl.udfs import INSURANCE_NET
from tests.support.model_registers import analyze_risks, make_risk
from tests.support.portfolio_oracles import (
    PoissonGamma,
    approximate_by_simulation,
    compute_p99,
    compute_tvar99,
    draw_event_years,
    draw_gaussian_ranks,
)

INPUTS = {"A": (2, 11, 0.8), "B": (0.5, 12, 0.7)}
POLICIES = {
    "event": PolicyTerms(50_000, 300_000),
    "year": PolicyTerms(annual_retention=200_000, annual_limit=600_000),
    "both": PolicyTerms(50_000, 300_000, 20_000, 500_000),
    "unlimited": PolicyTerms(event_retention=50_000, annual_retention=100_000),
}


def serialize_insurance(analysis):
    return serialize_run(analysis, ["insurance"])["insurance"]


def compute_insurance_table(*arguments):
    """INSURANCE_NET's statistics, and their standard errors."""
    _, *rows = INSURANCE_NET(*arguments)
    return {name: value for name, value, _ in rows}, {name: error for name, _, error in rows}


def test_terms_for_each_event_on_exponential_losses():
    actual, errors = compute_insurance_table("fair(3, gamma(1, 100000))", 50_000, 200_000)
    recovery = 300_000 * (exp(-0.5) - exp(-2.5))
    assert actual["recovery"] == pytest.approx(recovery, rel=1e-6)
    assert actual["mean"] == pytest.approx(300_000 - recovery, rel=1e-6)
    assert actual["exhaustion"] == pytest.approx(1 - exp(-3 * exp(-2.5)), rel=1e-6)
    assert set(errors.values()) == {0}


def test_terms_for_the_year_on_gamma_losses():
    actual, _ = compute_insurance_table("fair(3, gamma(2, 50000))", None, None, 200_000, 500_000)
    gross = PoissonGamma(3, 2, 50_000)
    recovery = gross.stop_loss(200_000) - gross.stop_loss(700_000)
    expected = {
        "mean": gross.mean - recovery,
        "p50": 200_000,
        "p95": max(gross.quantile(0.95) - 500_000, 200_000),
        "p99": gross.quantile(0.99) - 500_000,
        "tvar99": gross.tvar(0.99) - 500_000,
        "recovery": recovery,
        "exhaustion": gross.sf(700_000),
    }
    assert actual == pytest.approx(expected, rel=1e-4)


def test_fixed_losses_that_reach_the_limit_exactly_exhaust_it():
    actual, _ = compute_insurance_table("fair(2, 100)", 20, 50, None, 150)
    assert actual["exhaustion"] == pytest.approx(stats.poisson.sf(2, 2))
    assert actual["recovery"] == pytest.approx(50 * stats.poisson.sf([0, 1, 2], 2).sum())
    assert actual["p99"] == 100 * stats.poisson.ppf(0.99, 2) - 150


def test_retention_applies_once_to_primary_and_secondary_loss_together():
    loss = "fair(frequency=1, loss=100, secondary_chance=0.1, secondary_loss=1000)"
    assert INSURANCE_NET(loss, 500, None, None, None, "recovery") == pytest.approx(0.1 * 600)


def test_unlimited_policy_makes_infinite_mean_finite():
    actual, _ = compute_insurance_table("fair(2, pareto(0.8, 1000))", 1000)
    assert (actual["mean"], actual["recovery"]) == (pytest.approx(2000), inf)


@pytest.mark.parametrize(
    ("loss", "limit", "beyond"),
    [("100k to 5M", 1e10, 0), ("pareto(1.5, 10000)", 1e12, 4), ("pareto(1.5, 10000)", 1e7, 1264.5)],
)
def test_retained_tvar99_with_rarely_exhausted_limit(loss, limit, beyond):
    """Each event costs the retention, and `beyond` is 2 E[(X - retention - limit)+]."""
    actual, errors = compute_insurance_table(f"fair(2, {loss})", 10_000, limit, 1e-3)
    counts = np.arange(7, 60)
    events_tvar99 = 6 + 100 * stats.poisson.pmf(counts, 2) @ (counts - 6)
    assert errors["tvar99"] < 0.01 * actual["tvar99"]
    expected = 10_000 * events_tvar99 + 100 * beyond
    assert actual["tvar99"] == pytest.approx(expected, abs=4 * errors["tvar99"])


def test_dependent_portfolio_retains_retention_under_high_limit():
    risks = (make_risk(key, "G", frequency=20, loss="100k to 5M") for key in "AB")
    terms = PolicyTerms(annual_retention=10_000, annual_limit=1e11)
    actual = serialize_insurance(analyze_risks(*risks, correlations={"G": 0.5}, insurance=terms))
    assert list(actual["retained"].values()) == pytest.approx([10_000] * 5, rel=1e-4)


def simulate_insured_years(terms, correlation, inputs=INPUTS, years=400_000):
    """Rows of what is retained, what is recovered, and whether each limit is exhausted."""
    rng, totals = np.random.default_rng(8), np.zeros((3, years))
    ranks = draw_gaussian_ranks(rng, correlation, len(inputs), years)
    for (rate, mu, sigma), order in zip(inputs.values(), ranks, strict=True):
        year = draw_event_years(rng, rate, years)
        loss = rng.lognormal(mu, sigma, len(year))
        claim = np.clip(loss - terms.event_retention, 0, terms.event_limit)
        own = np.array(
            [np.bincount(year, x, years) for x in (loss, claim, claim == terms.event_limit)]
        )
        totals += own[:, own[0].argsort()[order]]
    paid = np.clip(totals[1] - terms.annual_retention, 0, terms.annual_limit)
    return np.array([totals[0] - paid, paid, totals[2] > 0, paid == terms.annual_limit])


def assert_agrees(inputs, terms, correlation, years):
    risks = (
        make_risk(key, "G", frequency=rate, loss=f"lognormal({mu}, {sigma})")
        for key, (rate, mu, sigma) in inputs.items()
    )
    analysis = analyze_risks(*risks, correlations={"G": correlation}, insurance=terms)
    actual = serialize_insurance(analysis)
    errors = actual["simulation"]["standard_errors"] if actual["simulation"] else {}
    retained, paid, by_event, by_year = simulate_insured_years(terms, correlation, inputs, years)
    for name, statistic in (("mean", np.mean), ("p99", compute_p99), ("tvar99", compute_tvar99)):
        assert actual["retained"][name] == approximate_by_simulation(
            statistic, retained, errors.get(name)
        )
    assert actual["recovery"] == approximate_by_simulation(np.mean, paid, actual["recovery_error"])
    gross = analysis.assessment.portfolio
    assert actual["recovery"] + actual["retained"]["mean"] == pytest.approx(gross.mean)
    assert all(actual["retained"][name] <= value for name, value in vars(gross).items())
    for name, limit, exhausted in (
        ("event_exhaustion", terms.event_limit, by_event),
        ("exhaustion", terms.annual_limit, by_year),
    ):
        if limit < inf:
            assert actual[name] == approximate_by_simulation(
                np.mean, exhausted, actual[f"{name}_error"]
            )
            assert (actual[f"{name}_error"] is None) == (correlation == 0)


@pytest.mark.parametrize("correlation", [0, 0.6])
@pytest.mark.parametrize("terms", POLICIES)
def test_portfolio_agrees_with_a_simulation(terms, correlation):
    assert_agrees(INPUTS, POLICIES[terms], correlation, 400_000)


def test_risk_of_many_events_agrees_with_a_simulation():
    assert_agrees({"A": (100, 8, 1)}, PolicyTerms(2000, 60_000, 0, 450_000), 0, 60_000)


def test_sum_of_annual_losses_is_insured_event_by_event():
    total = f"sum({', '.join(f'fair({n}, lognormal({m}, {s}))' for n, m, s in INPUTS.values())})"
    actual, errors = compute_insurance_table(total, *vars(POLICIES["both"]).values())
    retained, paid, _, exhausted = simulate_insured_years(POLICIES["both"], 0)
    assert actual["p99"] == approximate_by_simulation(compute_p99, retained, errors["p99"])
    assert 0 < errors["p99"] <= 0.005 * actual["p99"]
    assert actual["recovery"] == approximate_by_simulation(np.mean, paid)
    assert actual["exhaustion"] == approximate_by_simulation(np.mean, exhausted)


@pytest.mark.parametrize(
    ("arguments", "fragments"),
    [
        ((), "would pay everything"),
        ((-5,), "event_retention"),
        ((10, None, None, None, "sd"), "not a statistic of insurance"),
    ],
)
def test_invalid_terms_are_rejected(arguments, fragments):
    with pytest.raises(ValueError, match=fragments):
        INSURANCE_NET("fair(2, 100)", *arguments)
