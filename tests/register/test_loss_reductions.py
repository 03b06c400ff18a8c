"""An uncertain reduction of a loss is updated from the amounts before and after its start date."""

from datetime import date

import numpy as np
import pytest
from scipy import stats

from riskxl.register.assessment import assess_updated_register
from riskxl.register.controls import compute_control_values
from riskxl.register.model import Factor
from tests.support.learning import (
    LOG_START,
    make_control,
    make_incidents,
    make_risk,
    update_register,
    update_single_risk,
)

START = date(2026, 7, 2)
LOSS = "lognormal(11, 0.8)"
MEAN_LOSS = np.exp(11 + 0.8**2 / 2)
KEY = "C1", Factor.LOSS


def list_amounts(count, multiplier=1.0, threshold=0.0):
    amounts = multiplier * np.exp(11 + 0.8 * stats.norm.ppf((np.arange(count) + 0.5) / count))
    return amounts[amounts >= threshold].tolist()


def list_incidents(before, after):
    return [*make_incidents(before, days=180), *make_incidents(after, first=START, days=180)]


def test_reduction_matches_the_posterior_on_a_grid():
    before, after = list_amounts(6), list_amounts(8, 0.25)
    controls = [make_control("Loss", "beta(4, 4)", START)]
    risk = make_risk(frequency=2, loss=LOSS)
    updated = update_single_risk(risk, list_incidents(before, after), controls=controls)

    multiplier, mu, sigma = np.ix_(
        np.linspace(0.0025, 0.9975, 200), np.linspace(9, 13, 81), np.linspace(0.3, 2, 69)
    )
    squares = 10 * (0.8**2 + (mu - 11) ** 2) + sum((np.log(x) - mu) ** 2 for x in before)
    squares = squares + sum((np.log(x / multiplier) - mu) ** 2 for x in after)
    weights = (sigma**-24.0 * np.exp(-squares / (2 * sigma**2))).max(axis=(1, 2))
    weights *= stats.beta(4, 4).pdf(multiplier.ravel())
    expected = 1 - np.average(multiplier.ravel(), weights=weights)
    assert updated.reductions[KEY].before.mean == 0.5
    assert updated.reductions[KEY].after.mean == pytest.approx(expected, rel=2e-3)


@pytest.mark.parametrize(("multiplier", "threshold"), [(0.2, 12_000), (0.9, 0)])
def test_long_log_recovers_the_reduction_and_the_residual_loss(multiplier, threshold):
    incidents = list_incidents(
        list_amounts(1000, 1, threshold), list_amounts(1000, multiplier, threshold)
    )
    updated = update_register(
        [make_risk(frequency="500 to 5000", loss=LOSS)],
        incidents,
        controls=[make_control("Loss", "uniform(0, 1)", START)],
        start=LOG_START,
        incident_threshold=threshold,
    )
    assessment = assess_updated_register(updated)
    reduction = updated.updated_risks["A"].reductions[KEY].after
    assert reduction.mean == pytest.approx(1 - multiplier, abs=0.04)
    assert assessment.total.mean == pytest.approx(2000 * multiplier * MEAN_LOSS, rel=0.05)
    (value,) = compute_control_values(assessment)
    expected = 2000 * (1 - multiplier) * MEAN_LOSS
    assert value.mean_removed == pytest.approx(expected, abs=0.05 * 2000 * MEAN_LOSS)


def test_amounts_only_after_the_start_determine_the_residual_loss():
    controls = [make_control("Loss", "20% to 80%", date.min)]
    incidents = make_incidents(list_amounts(2000, 0.5))
    updated = update_single_risk(make_risk(frequency=1, loss=LOSS), incidents, controls=controls)
    after = updated.factor_updates[0].after
    expected = 0.5 * np.exp(11 + 0.8 * stats.norm.ppf([0.05, 0.95]))
    assert after.quantile([0.05, 0.95]) == pytest.approx(expected, rel=0.01)
    assert updated.reductions[KEY].after.variance > 0.05**2


def test_two_controls_that_start_together_share_the_reduction():
    controls = [make_control("Loss", "20% to 60%", START, name) for name in ("C1", "C2")]
    incidents = list_incidents(list_amounts(1000), list_amounts(1000, 0.16))
    updated = update_single_risk(make_risk(frequency=1, loss=LOSS), incidents, controls=controls)
    assert updated.factor_updates[0].after.mean == pytest.approx(0.16 * MEAN_LOSS, rel=0.05)


def test_amounts_before_the_start_leave_the_reduction_as_estimated():
    controls = [make_control("Loss", "20% to 60%", START)]
    incidents = make_incidents(list_amounts(5), days=100)
    updated = update_single_risk(make_risk(frequency=1, loss=LOSS), incidents, controls=controls)
    assert not updated.reductions


def test_amounts_are_shown_in_the_currency():
    risk = make_risk(frequency=1, loss="15k to 300k")
    (update,) = update_single_risk(risk, make_incidents([480_000]), currency="€").updates
    assert update.observation_text == "1 incident of €480k"
    assert update.describe_estimate(update.before) == "€102k (€15.0k to €300k)"


@pytest.mark.parametrize("loss", ["mixture(0.5, 0, 0.5, 10k)", "9999 to 10001"])
def test_narrow_loss_determines_the_reduction(loss):
    controls = [make_control("Loss", "20% to 80%", START)]
    incidents = list_incidents([10_000] * 2, [3000] * 2)
    updated = update_single_risk(make_risk(frequency=1, loss=loss), incidents, controls=controls)
    assert updated.reductions[KEY].after.mean == pytest.approx(0.7, abs=0.01)
