"""Programmes of policies, against closed forms and an event-by-event simulation."""

from dataclasses import replace
from math import exp, inf

import numpy as np
import pytest
from scipy import stats

from riskxl.errors import AccuracyError
from riskxl.losses.insurance.programme import apply_layers
from riskxl.losses.insurance.terms import Layer, PolicyTerms
from riskxl.register.analysis import RegisterAnalysis
from riskxl.register.model import Policy, Register, Settings, TolerancePoint
from riskxl.reports.content import Table
from riskxl.reports.sections.insurance import build_insurance_section
from tests.support.model_registers import make_control, make_risk
from tests.support.portfolio_oracles import (
    PoissonGamma,
    approximate_by_simulation,
    compute_p99,
    compute_tvar99,
    draw_gaussian_ranks,
)

EXPONENTIAL_RISK = make_risk("A", frequency=3, loss="gamma(1, 100)")
YEAR_COUNT = 200_000


def make_policy(key, *terms, covers=None, **fields):
    return Policy(key, PolicyTerms(*terms), risk_ids=covers and frozenset(covers), **fields)


def analyze_insurance(risks, policies, **fields):
    register = Register(tuple(risks), policies=tuple(policies), **fields)
    return RegisterAnalysis(register).insurance


def make_shared_risks(**estimates):
    return [replace(make_risk(key, **estimates), shared_event="Outage") for key in "ABC"]


def compute_exponential_layer_mean(low, high):
    return 300 * (exp(-low / 100) - exp(-high / 100))


def test_shared_event_is_one_event():
    risks = make_shared_risks(probability=0.2, loss=2e6)
    [value] = analyze_insurance(
        risks, [], settings=Settings(insurance=PolicyTerms(25e4, 1e6))
    ).values
    assert (value.recovery, value.retained_p99) == pytest.approx((200_000, 5e6))
    assert (value.claim_probability, value.exhaustion) == pytest.approx((0.2, 0.2))


def test_wider_policy_attaches_above_narrower_policy_on_shared_event():
    policies = [make_policy("P", 0, 1e6, covers="B"), make_policy("X", 1e6, 10e6)]
    values = analyze_insurance(make_shared_risks(probability=0.2, loss=2e6), policies).values
    assert [value.recovery for value in values] == pytest.approx([0.2e6, 1e6])
    assert values[0].retained_p99 == 0


def test_overlapping_event_layers_share_equally():
    policies = [make_policy("P", 50, 150), make_policy("Q", 100, 200), make_policy("X", 300, 100)]
    insurance = analyze_insurance([EXPONENTIAL_RISK], policies)
    overlap = compute_exponential_layer_mean(100, 200)
    expected = [
        compute_exponential_layer_mean(50, 200) - overlap / 2,
        compute_exponential_layer_mean(100, 300) - overlap / 2,
        compute_exponential_layer_mean(300, 400),
    ]
    assert [value.recovery for value in insurance.values] == pytest.approx(expected, rel=1e-5)
    assert [value.overlaps for value in insurance.values] == [("Q",), ("P",), ()]
    assert insurance.values[2].claim_probability == pytest.approx(1 - exp(-3 * exp(-3)))
    assert insurance.insured.retained.mean == pytest.approx(300 - sum(expected), rel=1e-5)
    assert not insurance.insured.retained.is_simulated


def test_annual_layers_stack():
    policies = [make_policy("P", 0, inf, 100, 200), make_policy("X", 0, inf, 300, 400)]
    insurance, gross = analyze_insurance([EXPONENTIAL_RISK], policies), PoissonGamma(3, 1, 100)
    expected = -np.diff([gross.stop_loss(amount) for amount in (100, 300, 700)])
    assert [value.recovery for value in insurance.values] == pytest.approx(expected, rel=1e-4)
    assert insurance.values[0].retained_p99 == pytest.approx(gross.quantile(0.99) - 600, rel=1e-4)


def test_annual_limit_that_cannot_bind_is_computed():
    risk = make_risk("A", frequency=2, loss=100)
    retained = analyze_insurance([risk], [make_policy("P", 20, 50, 0, 5000)]).insured.retained
    assert not retained.is_simulated
    assert retained.quantile(0.99) == pytest.approx(50 * stats.poisson.ppf(0.99, 2))


@pytest.mark.parametrize("terms", [(50, 150), (50, 150, 10, 300)])
def test_renewal_quote_is_also_valued_as_replacement(terms):
    policies = [make_policy("P", *terms), make_policy("Q", *terms, in_place=False, premium=200)]
    current, quote = analyze_insurance([EXPONENTIAL_RISK], policies).values
    assert (quote.recovery, quote.overlaps) == (0, ("P",))
    assert quote.as_replacement.recovery == pytest.approx(current.recovery)
    assert quote.as_replacement.retained_p99 == pytest.approx(current.retained_p99)
    section = build_insurance_section(
        RegisterAnalysis(Register((EXPONENTIAL_RISK,), policies=tuple(policies)))
    )
    names = [row[0] for block in section.blocks if isinstance(block, Table) for row in block.rows]
    assert names[-2:] == ["Q instead of P", "Q as well as P"]


def test_quote_counts_only_added_recovery():
    policies = [make_policy("P", 50, 150), make_policy("Q", 100, 300, in_place=False)]
    current, quote = analyze_insurance([EXPONENTIAL_RISK], policies).values
    assert current.recovery == pytest.approx(compute_exponential_layer_mean(50, 200), rel=1e-5)
    assert quote.recovery == pytest.approx(compute_exponential_layer_mean(200, 400), rel=1e-5)


def test_tolerance_net_of_insurance():
    risks = [replace(make_risk(k, frequency=1, loss=100), business_unit=f"Unit {k}") for k in "AB"]
    tolerance = (TolerancePoint(50, 0.5), TolerancePoint(50, 0.1, business_unit="unit a"))
    insurance = analyze_insurance(risks, [make_policy("P", 20)], tolerance=tolerance)
    assert insurance.tolerance_checks[0].probability == pytest.approx(stats.poisson.sf(2, 2))
    [check] = insurance.check_unit_tolerance("unit a")
    assert check.probability == pytest.approx(stats.poisson.sf(2, 1))
    annual = analyze_insurance(risks, [make_policy("P", 20, inf, 0, 100)], tolerance=tolerance)
    assert annual.check_unit_tolerance("unit a") is None


@pytest.mark.parametrize("seed", range(20))
def test_payments_never_exceed_loss(seed):
    rng = np.random.default_rng(seed)
    layers = [Layer(rng.choice([0, 1, 2.5]), rng.choice([0.5, 2, inf])) for _ in range(4)]
    covers = [frozenset(np.flatnonzero(rng.random(4) < 0.6).tolist()) for _ in range(5)]
    losses = {policies: rng.exponential(1, 500) * (rng.random(500) < 0.8) for policies in covers}
    claims = apply_layers(losses, layers)
    assert np.all(sum(claims.values()) <= sum(losses.values()) + 1e-12)
    for index, layer in enumerate(layers):
        covered = sum(amounts for policies, amounts in losses.items() if index in policies)
        claimed = sum(amounts for policies, amounts in claims.items() if index in policies)
        assert claimed == pytest.approx(np.clip(covered - layer.retention, 0, layer.limit))


def simulate_event_losses(rng, correlation):
    """The years and the losses by row of the events of A, of B, and of the shared rows C and D."""
    ranks, sources = draw_gaussian_ranks(rng, correlation, 2, YEAR_COUNT), []
    rates = rng.gamma(2, 0.5, YEAR_COUNT), np.where(rng.random(YEAR_COUNT) < 0.5, 0.5, 2)
    for key, rate, rank in zip("AB", rates, ranks, strict=True):
        years = np.repeat(np.arange(YEAR_COUNT), rng.poisson(rate))
        losses = rng.lognormal(4, 0.8, len(years))
        moved = np.empty(YEAR_COUNT, int)
        moved[np.bincount(years, losses, YEAR_COUNT).argsort()] = rank.argsort()
        sources.append((moved[years], {key: losses}))
    years = np.repeat(np.arange(YEAR_COUNT), rng.poisson(0.7, YEAR_COUNT))
    hits = rng.random(len(years)) < rng.beta(2, 2, YEAR_COUNT)[years]
    rows = {"C": rng.gamma(2, 40, len(years)), "D": rng.gamma(3, 30, len(years)) * hits}
    return [*sources, (years, rows)]


@pytest.mark.parametrize("seed", range(6))
def test_random_tower_agrees_with_simulation(seed):
    rng, correlation = np.random.default_rng(seed), 0.5 * (seed % 2)
    experts = [make_risk("B", frequency=f, loss="lognormal(4, 0.8)").experts[0] for f in (0.5, 2)]
    shared = (
        make_risk("C", frequency=0.7, loss="gamma(2, 40)"),
        make_risk("D", frequency=0.7, vulnerability="beta(2, 2)", loss="gamma(3, 30)"),
    )
    risks = [
        make_risk("A", "G", frequency="gamma(2, 0.5)", loss="lognormal(4, 0.8)"),
        replace(make_risk("B", "G"), experts=tuple(experts)),
        *(replace(risk, shared_event="Outage") for risk in shared),
    ]
    edges, covers = np.cumsum(rng.uniform(15, 70, 3)), ["AC", "ABC", "BD", "CD"][seed % 4]
    policies = [
        make_policy(
            f"P{index}",
            edges[index],
            edges[index + 1] - edges[index],
            rng.choice([0, 20]),
            rng.choice([90, inf]),
            covers=(covers, "ABCD")[index],
        )
        for index in range(2)
    ]
    settings = Settings(correlations={"G": correlation})
    insurance = analyze_insurance(risks, policies, settings=settings)
    sources = simulate_event_losses(rng, correlation)
    retained = sum(np.bincount(years, sum(rows.values()), YEAR_COUNT) for years, rows in sources)
    for value in insurance.values:
        terms, claims = value.policy.terms, np.zeros(YEAR_COUNT)
        for years, rows in sources:
            covered = sum(losses * (key in value.policy.risk_ids) for key, losses in rows.items())
            event_claims = np.clip(covered - terms.event_retention, 0, terms.event_limit)
            claims += np.bincount(years, event_claims, YEAR_COUNT)
        paid = np.clip(claims - terms.annual_retention, 0, terms.annual_limit)
        retained -= paid
        error = value.probability_error
        assert value.recovery == approximate_by_simulation(np.mean, paid, value.recovery_error)
        assert value.claim_probability == approximate_by_simulation(np.mean, paid > 0, error)
        if terms.annual_limit < inf:
            is_exhausted = paid == terms.annual_limit
            assert value.exhaustion == approximate_by_simulation(np.mean, is_exhausted, error)
    insured = insurance.insured
    actual, errors = insured.retained_measures, insured.retained.standard_errors
    assert actual.mean == approximate_by_simulation(np.mean, retained, insured.recovery_error)
    assert actual.p99 == approximate_by_simulation(compute_p99, retained, errors and errors.p99)
    error = errors and errors.tvar99
    assert actual.tvar99 == approximate_by_simulation(compute_tvar99, retained, error)


def test_overlap_with_annual_terms_is_independent_of_row_order():
    """Each event's claim is 50, of which P pays half until the year's claims reach 100."""
    risks = [make_risk("A", frequency=2, loss=100), make_risk("B", frequency=1, loss=10)]
    policies = [make_policy("P", 20, 50, 0, 100), make_policy("Q", 20, 50, covers="A")]
    values = analyze_insurance(risks, policies).values
    share = 25 * stats.poisson.sf([0, 1], 2).sum()
    for value, expected in zip(values, (share, 100 - share), strict=True):
        assert value.recovery == pytest.approx(expected, abs=4 * value.recovery_error + 1e-9)
    assert analyze_insurance(risks[::-1], policies[::-1]).values == values[::-1]


def test_uncertain_reduction_of_loss_is_drawn_once_a_year():
    control = make_control("C", 0, ("A", "loss", "uniform(0.2, 0.8)"), in_place=True)
    policy = make_policy("P", 30, 100, 0, 150)
    [value] = analyze_insurance([EXPONENTIAL_RISK], [policy], controls=(control,)).values
    rng = np.random.default_rng(3)
    years = np.repeat(np.arange(YEAR_COUNT), rng.poisson(3, YEAR_COUNT))
    losses = rng.exponential(100, len(years)) * rng.uniform(0.2, 0.8, YEAR_COUNT)[years]
    paid = np.minimum(np.bincount(years, np.clip(losses - 30, 0, 100), YEAR_COUNT), 150)
    retained = np.bincount(years, losses, YEAR_COUNT) - paid
    assert value.recovery == approximate_by_simulation(np.mean, paid, value.recovery_error)
    error = value.retained_p99_error
    assert value.retained_p99 == approximate_by_simulation(compute_p99, retained, error)


def test_shared_event_with_many_uncertain_rows_is_simulated():
    """Each row is hit with probability 1/2, so an occurrence hits a binomial count of rows."""
    risks = [make_risk(key, frequency=2, vulnerability="beta(2, 2)", loss=10) for key in "ABCDEFGH"]
    risks = [replace(risk, shared_event="Outage") for risk in risks]
    [value] = analyze_insurance(risks, [make_policy("P", 20)]).values
    expected = 2 * 10 * stats.binom.sf(range(2, 8), 8, 0.5).sum()
    assert value.recovery == pytest.approx(expected, abs=4 * value.recovery_error)
    assert 0 < value.recovery_error < 0.005 * expected


def test_shared_event_too_frequent_to_simulate_by_row_is_refused():
    risks = make_shared_risks(frequency=5000, loss="gamma(1, 100)")
    with pytest.raises(AccuracyError, match="5,000 times a year"):
        analyze_insurance(risks, [make_policy("P", 20, covers="A")]).insured.retained.quantile(0.99)


def test_policy_on_no_open_risk_recovers_nothing():
    [value] = analyze_insurance(
        [EXPONENTIAL_RISK], [make_policy("P", 20, 50, 0, 90, covers="Z")]
    ).values
    assert (value.recovery, value.claim_probability) == (0, 0)
    assert value.retained_p99 == pytest.approx(PoissonGamma(3, 1, 100).quantile(0.99), rel=1e-4)


def test_net_exceedance_is_not_above_gross():
    """The policy never pays, so only sampling error separates the simulated and computed curves."""
    risks = [EXPONENTIAL_RISK, make_risk("B", frequency=1, loss="uniform(0, 10)")]
    points = tuple(TolerancePoint(100.0 * index, 1 / index) for index in range(2, 14))
    policies = [make_policy("P", 9.99, inf, 5, covers="B")]
    analysis = RegisterAnalysis(Register(tuple(risks), policies=tuple(policies), tolerance=points))
    assert analysis.insured.retained.is_simulated
    for check in analysis.insurance.tolerance_checks:
        gross = float(analysis.assessment.total.sf(check.loss))
        assert gross - 4 * check.error <= check.probability <= gross
