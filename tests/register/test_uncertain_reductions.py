"""The joint posterior of a factor and its reductions, against brute-force grids."""

from datetime import date

import numpy as np
import pytest
from pytest import approx
from scipy import stats

from riskxl.register.model import EventKind, Factor
from tests.support.learning import make_control, make_evidence, make_risk, update_single_risk

CAMPAIGNS = [
    make_evidence("Vulnerability", 75, date(2026, 9, 30), trials=1600),
    make_evidence("Vulnerability", 15, date(2027, 3, 31), trials=1600),
]
PHISHING = make_risk(frequency=100, vulnerability="beta(2, 38)")


def make_midpoints(high, count):
    return (np.arange(count) + 0.5) * high / count


def test_reference_figures_and_quantiles():
    control = make_control("Vulnerability", "beta(5, 4)", date(2027, 1, 1))
    updated = update_single_risk(PHISHING, evidence=CAMPAIGNS, controls=[control])
    assert updated.residual.annual_loss.mean == approx(11_014.27, rel=1e-6)
    reduction = updated.reductions["C1", Factor.VULNERABILITY]
    assert (reduction.before.mean, reduction.after.mean) == approx((0.5556, 0.7546), abs=5e-5)
    assert not any(update.prior_data_conflict for update in updated.updates)

    v, m = make_midpoints(0.1, 1500)[:, None], make_midpoints(1, 1500)
    weights = (
        stats.beta.pdf(v, 77, 1563) * stats.beta.pdf(m, 4, 5) * stats.binom.pmf(15, 1600, v * m)
    )
    weights /= weights.sum()
    today = updated.residual.estimates[Factor.VULNERABILITY]
    assert today.variance + today.mean**2 == approx((weights * (v * m) ** 2).sum(), rel=2e-5)
    assert float(today.sf(0.015)) == approx(weights[v * m > 0.015].sum(), rel=1e-3)
    assert updated.apply_controls([]).annual_loss.mean == approx(
        1e6 * (weights * v).sum(), rel=1e-5
    )
    draws = updated.sample_parameters(np.random.default_rng(1), 40_000, [control])
    product = draws.factors[Factor.VULNERABILITY] * draws.multipliers["C1", Factor.VULNERABILITY]
    assert (product.mean(), product.std()) == approx((today.mean, today.sd), rel=0.015)


@pytest.mark.parametrize("events", [0, 7, 4000])
def test_control_that_starts_within_a_count(events):
    scale = max(events / 5, 1)
    risk = make_risk(frequency=f"gamma(3, {scale})", loss=1)
    control = make_control("Frequency", "uniform(0.2, 0.9)", date(2026, 1, 1))
    row = make_evidence("Frequency", events, date(2026, 12, 31), years=2)
    updated = update_single_risk(risk, evidence=[row], controls=[control])
    m = 0.1 + make_midpoints(0.7, 20_000)
    weights = stats.nbinom.pmf(events, 3, 1 / (1 + scale * (1 + m)))
    expected = np.average(m * (3 + events) / (1 / scale + 1 + m), weights=weights)
    assert updated.residual.annual_loss.mean == approx(expected, rel=1e-5)


def test_two_uncertain_controls_on_one_factor():
    controls = [
        make_control("Vulnerability", "beta(5, 4)", date(2027, 1, 1)),
        make_control("Vulnerability", "beta(2, 6)", date(2027, 2, 1), "C2"),
    ]
    updated = update_single_risk(PHISHING, evidence=CAMPAIGNS, controls=controls)
    v, m, n = np.ix_(make_midpoints(0.1, 100), make_midpoints(1, 100), make_midpoints(1, 100))
    weights = stats.beta.pdf(v, 77, 1563) * stats.beta.pdf(m, 4, 5) * stats.beta.pdf(n, 6, 2)
    weights = weights * stats.binom.pmf(15, 1600, v * m * n)
    for kept, product in ((controls, v * m * n), (controls[1:], v * n)):
        expected = 1e6 * (weights * product).sum() / weights.sum()
        assert updated.apply_controls(kept).annual_loss.mean == approx(expected, rel=2e-3)


def test_loss_events_after_tests_of_the_vulnerability():
    risk = make_risk(frequency="gamma(4, 25)", vulnerability="beta(2, 38)", loss=1)
    control = make_control("Vulnerability", "beta(5, 4)", date(2027, 1, 1))
    losses = make_evidence(
        "Frequency", 3, date(2027, 12, 31), years=1, counted=EventKind.LOSS_EVENTS
    )
    updated = update_single_risk(risk, evidence=[*CAMPAIGNS, losses], controls=[control])
    v, m = make_midpoints(0.1, 400)[:, None], make_midpoints(1, 400)
    weights = (
        stats.beta.pdf(v, 77, 1563) * stats.beta.pdf(m, 4, 5) * stats.binom.pmf(15, 1600, v * m)
    )
    weights = weights * stats.nbinom.pmf(3, 4, 1 / (1 + 25 * v * m))
    expected = np.average(v * m * 7 / (1 / 25 + v * m), weights=weights)
    assert updated.residual.annual_loss.mean == approx(expected, rel=1e-4)


def test_fixed_factor_leaves_only_the_reduction_to_update():
    control = make_control("Vulnerability", "beta(5, 4)", date(2027, 1, 1))
    risk = make_risk(frequency=1, vulnerability=1, loss=1)
    updated = update_single_risk(risk, evidence=CAMPAIGNS[1:], controls=[control])
    after = updated.residual.estimates[Factor.VULNERABILITY]
    assert after.quantile([0.05, 0.95]) == approx(stats.beta.ppf([0.05, 0.95], 19, 1590), rel=5e-5)
