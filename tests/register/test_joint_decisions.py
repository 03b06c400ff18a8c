"""Decisions about controls where evidence ties a reduction to its factor, against a dense grid."""

import datetime
from dataclasses import replace

import numpy as np
import pytest
from scipy import stats

from riskxl.register.controls import list_reduction_updates
from riskxl.register.information import compute_information_values
from riskxl.register.model import EventKind, Evidence, Factor
from tests.support.decision_registers import make_shared_risks
from tests.support.model_registers import analyze_risks, make_control, make_risk

POINT_COUNT = 1500
VULNERABILITY = (np.arange(POINT_COUNT)[:, None] + 0.5) / POINT_COUNT * 0.09
REDUCTION = (np.arange(POINT_COUNT)[None, :] + 0.5) / POINT_COUNT
RESIDUAL = 1e6 * VULNERABILITY * (1 - REDUCTION)


@pytest.fixture(scope="module")
def weights():
    density = stats.beta.pdf(VULNERABILITY, 2, 38) * stats.binom.pmf(75, 1600, VULNERABILITY)
    density = density * stats.beta.pdf(REDUCTION, 5, 4) * stats.binom.pmf(15, 1600, RESIDUAL / 1e6)
    return density / density.sum()


@pytest.fixture(scope="module")
def analysis():
    existing = make_control("Held", 33_000, ("A", "vulnerability", "beta(5, 4)"), in_place=True)
    controls = (
        replace(existing, start_date=datetime.date(2027, 1, 1)),
        make_control("New", 5500, ("A", "loss", 0.5)),
        make_control("Uncertain", 1e9, ("A", "loss", "uniform(0, 1)")),
    )
    evidence = (
        Evidence("E1", "A", Factor.VULNERABILITY, 75, 1600, date=datetime.date(2026, 9, 30)),
        Evidence("E2", "A", Factor.VULNERABILITY, 15, 1600, date=datetime.date(2027, 3, 31)),
    )
    risk = make_risk("A", frequency=100, vulnerability="beta(2, 38)", loss=10_000)
    return analyze_risks(risk, controls=controls, evidence=evidence)


def test_reduction_is_given_before_and_after_evidence(analysis):
    (update,) = list_reduction_updates(analysis.updated)
    assert (update.before.mean, update.after.mean) == pytest.approx((0.5556, 0.7546), abs=1e-4)


def test_values_use_the_joint_posterior(analysis, weights):
    existing, proposed, _ = analysis.control_values
    removed = 1e6 * VULNERABILITY * REDUCTION
    assert existing.mean_removed == pytest.approx((weights * removed).sum(), rel=1e-5)
    assert proposed.mean_removed == pytest.approx(11_014.27 / 2, rel=1e-5)
    for value, gain in ((existing, removed - 33_000), (proposed, RESIDUAL / 2 - 5500)):
        expected = pytest.approx(weights[gain > 0].sum(), abs=1e-4)
        assert (value.payoff.probability, value.payoff.error) == (expected, None)


def test_simulated_payoff_uses_the_joint_posterior(analysis, weights):
    value = analysis.control_values[2]
    payoff = replace(value, control=replace(value.control, annual_cost=6000)).payoff
    expected = (weights * np.maximum(1 - 6000 / RESIDUAL, 0)).sum()
    assert payoff.probability == pytest.approx(expected, abs=4 * payoff.error)


def test_information_and_tornado_use_conditional_expectations(analysis, weights):
    values = {v.parameter.subject: v.value for v in compute_information_values(analysis.updated)}
    swings = {swing.subject: swing for swing in analysis.swings}
    gains = weights * (RESIDUAL / 2 - 5500)
    for subject, axis in (("Vulnerability", 1), ("Reduction of Vulnerability by Held", 0)):
        expected = gains.sum(axis).clip(0).sum() - max(gains.sum(), 0)
        assert values[subject] == pytest.approx(expected, rel=1e-3)  # The documented three digits.
        masses = weights.sum(axis)
        means = (weights * RESIDUAL).sum(axis) / np.maximum(masses, 1e-300)
        at_high = np.interp(0.95, masses.cumsum() - masses / 2, means)
        assert swings[subject].change_at_high == pytest.approx(at_high - 11_014.27, rel=2e-3)


def test_evidence_on_one_row_updates_the_shared_parameter():
    """The posterior is gamma(5, 1/3), and the control breaks even at a frequency of 2."""
    analysis = analyze_risks(
        *make_shared_risks("gamma(2, 1)", A=100, B=300),
        controls=(make_control("C", 400, ("A", "frequency", 0.5), ("B", "frequency", 0.5)),),
        evidence=(Evidence("E", "A", Factor.FREQUENCY, 3, years=2),),
    )
    posterior = stats.gamma(5, scale=1 / 3)
    (information,) = compute_information_values(analysis.updated)
    expected = posterior.expect(lambda rate: 200 * rate - 400, lb=2)
    assert information.value == pytest.approx(expected, rel=1e-4)
    assert analysis.control_values[0].payoff.probability == pytest.approx(posterior.sf(2), rel=1e-4)


def test_shared_rows_keep_their_mean_with_experts_and_loss_events():
    """Removing every loss is worth the portfolio's mean, whatever ties its parameters together."""
    first, second = make_shared_risks("gamma(2, 1)", A=100, B=300)
    experts = tuple(
        make_risk("A", frequency="gamma(2, 1)", vulnerability=estimate, loss=loss).experts[0]
        for estimate, loss in (("beta(36, 44)", 100), ("beta(44, 36)", 500))
    )
    analysis = analyze_risks(
        replace(first, experts=experts),
        second,
        controls=(make_control("C", 900, ("A", "loss", 1), ("B", "loss", 1)),),
        evidence=(Evidence("E", "A", Factor.FREQUENCY, 3, years=2, counted=EventKind.LOSS_EVENTS),),
    )
    rng, size = np.random.default_rng(1), 1_000_000
    rate, is_first = rng.gamma(2, 1, size), rng.random(size) < 0.5
    hit = np.where(is_first, rng.beta(36, 44, size), rng.beta(44, 36, size))
    likelihood = stats.poisson.pmf(3, 2 * rate * hit)
    removed = rate * (hit * np.where(is_first, 100, 500) + 300)
    (value,) = analysis.control_values
    assert value.mean_removed == pytest.approx(analysis.assessment.portfolio.mean, rel=1e-4)
    assert value.mean_removed == pytest.approx(np.average(removed, weights=likelihood), rel=3e-3)
    expected = np.average(removed > 900, weights=likelihood)
    assert value.payoff.probability == pytest.approx(expected, abs=0.003)
