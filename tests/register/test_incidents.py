"""Updates from the incident log, against closed forms and simulated logs."""

from datetime import date
from math import exp, log

import numpy as np
import pytest
from pytest import approx
from scipy import stats

from riskxl.errors import InputError
from riskxl.register.evidence import check_evidence_conflicts
from riskxl.register.incidents import summarize_unmatched_incidents
from riskxl.register.model import EventKind, Factor, Risk
from tests.support.learning import (
    AS_OF,
    LOG_START,
    make_control,
    make_evidence,
    make_incidents,
    make_model,
    make_risk,
    update_register,
    update_single_risk,
)

GAMMA = "gamma(4, 0.5)"


def get_mean(updated, factor):
    return updated.residual.estimates[Factor(factor)].mean


def list_warnings(updated):
    return " ".join(map(str, check_evidence_conflicts(updated.updates)))


def test_amounts_update_the_loss_and_are_flagged():
    risk = make_risk(frequency=1, loss="15k to 300k")
    updated = update_single_risk(risk, make_incidents([480_000, 650_000]))
    (update,) = updated.updates
    assert (update.before.mean, update.after.mean) == approx((101_549.57, 184_666.92))
    assert update.observation_text == "2 incidents averaging 565k"
    assert "so high as to be very unlikely" in list_warnings(updated)


@pytest.mark.parametrize(("count", "expected"), [(5, 3), (0, 4 / 3)])
def test_complete_log_updates_the_frequency(count, expected):
    incidents = make_incidents([None] * count)
    updated = update_single_risk(make_risk(frequency=GAMMA), incidents, start=LOG_START)
    assert get_mean(updated, "Frequency") == approx(expected)
    assert updated.updates[0].observation_text == f"{count} incidents in 1 year"


@pytest.mark.parametrize("count", [0, 3, 500])
def test_range_times_vulnerability_matches_a_grid(count):
    risk = make_risk(frequency="lognormal(1, 1)", vulnerability="beta(2, 3)", loss=1)
    updated = update_single_risk(risk, make_incidents([None] * count), start=LOG_START)
    logs, v = np.linspace(-8, 12, 3000)[:, None], (np.arange(500) + 0.5) / 500
    rate = np.exp(logs) * v
    weights = stats.norm.pdf(logs, 1) * stats.beta.pdf(v, 2, 3) * stats.poisson.pmf(count, rate)
    assert updated.residual.annual_loss.mean == approx(np.average(rate, weights=weights), rel=3e-5)


def test_threshold_and_controls_scale_the_exposure():
    risk = make_risk(frequency=GAMMA, loss="lognormal(10, 1)")
    controls = [
        make_control("Loss", 0.5, date(2026, 1, 1)),
        make_control("Frequency", 0.6, date(2026, 1, 1), "C2"),
    ]
    incidents = make_incidents([None, 5.0, None])
    updated = update_single_risk(
        risk, incidents, (), controls, date(2025, 1, 1), incident_threshold=exp(10)
    )
    exposure = 0.5 + 0.4 * stats.norm.sf(log(2))
    assert get_mean(updated, "Frequency") == approx(0.4 * 6 / (2 + exposure))


def test_parameters_are_recovered_from_a_truncated_log():
    rng, incidents = np.random.default_rng(3), []
    for year in range(2017, 2027):
        losses = rng.lognormal(10, 1.2, rng.poisson(2000)) * (0.5 if year >= 2022 else 1)
        incidents += make_incidents(losses[losses >= 8000].tolist(), first=date(year, 1, 1))
    risk = make_risk(frequency="100 to 5000", loss="lognormal(10.5, 1)")
    control = make_control("Loss", 0.5, date(2022, 1, 1))
    updated = update_single_risk(
        risk, incidents, (), [control], date(2017, 1, 1), incident_threshold=8000
    )
    estimates = updated.uncontrolled.estimates
    assert (estimates[Factor.LOSS].mu, estimates[Factor.LOSS].sigma) == approx((10, 1.2), abs=0.06)
    assert estimates[Factor.FREQUENCY].mean == approx(2000, rel=0.04)


def test_danish_fire_losses_converge_to_the_published_fit(samples):
    losses = np.loadtxt(samples / "danish_fire.csv", skiprows=1)
    incidents = make_incidents(losses.tolist(), first=date(2016, 1, 1), days=4018)
    risk = make_risk(frequency="20 to 500", loss="0.5 to 20")
    updated = update_single_risk(risk, incidents, start=date(2016, 1, 1))
    loss = updated.residual.estimates[Factor.LOSS]
    deviance = -2 * stats.lognorm.logpdf(losses, loss.sigma, scale=exp(loss.mu)).sum()
    assert deviance + 2 * log(len(losses)) == approx(8131, abs=1)
    assert get_mean(updated, "Frequency") == approx(197, rel=0.002)


def test_calibrated_long_logs_are_seldom_flagged():
    rng, risk = np.random.default_rng(5), make_risk(frequency=1, loss="lognormal(10, 1)")
    logs = (make_incidents(rng.lognormal(10, 1, 300).tolist()) for _ in range(60))
    assert sum(bool(list_warnings(update_single_risk(risk, each))) for each in logs) <= 4


@pytest.mark.parametrize("frequency", ["2", "poisson(2)", "binomial(4, 0.5)"])
def test_fixed_estimates_stay_fixed_and_conflicts_are_flagged(frequency):
    risk = make_risk(frequency=frequency)
    updated = update_single_risk(risk, make_incidents([50_000] * 12), start=LOG_START)
    assert updated.residual.estimates == risk.estimates
    assert all(update.prior_data_conflict for update in updated.updates)
    assert len(updated.updates) == 2


def test_probability_counts_a_year_once():
    risk = make_risk(probability="beta(2, 8)")
    updated = update_single_risk(risk, make_incidents([None] * 2), start=date(2024, 1, 1))
    assert get_mean(updated, "Probability") == approx(3 / 13)
    assert "allows one a year" in list_warnings(updated)


def test_secondary_probability_and_loss():
    risk = make_risk(frequency=4, secondary_chance="beta(1, 3)", secondary_loss="lognormal(10, 1)")
    incidents = make_incidents([10_000] * 4, secondary=[0.0, exp(12), 0.0, 0.0])
    updated = update_single_risk(risk, incidents, start=LOG_START)
    assert get_mean(updated, "Secondary chance") == approx(2 / 8)
    assert updated.residual.estimates[Factor.SECONDARY_LOSS].mu == approx(112 / 11)


def test_experts_of_different_families_are_reweighted():
    experts = (
        make_model(frequency=GAMMA),
        make_model(frequency="uniform(0, 10)"),
        make_model(frequency=6),
    )
    updated = update_single_risk(
        Risk("A", "A", experts), make_incidents([None] * 5), start=LOG_START
    )
    marginals = np.array(
        [stats.nbinom.pmf(5, 4, 2 / 3), stats.gamma.cdf(10, 6) / 10, stats.poisson.pmf(5, 6)]
    )
    actual = [model.weight for model in updated.residual.models]
    assert actual == approx(marginals / marginals.sum(), rel=1e-5)


def test_log_follows_drift():
    incidents = make_incidents([None] * 10, first=date(2025, 1, 1)) + make_incidents([None] * 100)
    updated = update_single_risk(make_risk(frequency="5 to 200"), incidents, start=date(2025, 1, 1))
    assert get_mean(updated, "Frequency") == approx(100, rel=0.1)


def test_threat_events_in_the_log_are_trials_of_the_vulnerability():
    risk = make_risk(frequency=GAMMA, vulnerability="beta(2, 3)")
    row = make_evidence("Frequency", 8, AS_OF, years=1, counted=EventKind.THREAT_EVENTS)
    updated = update_single_risk(risk, make_incidents([None] * 3), [row], start=LOG_START)
    assert get_mean(updated, "Frequency") == approx(4)
    assert get_mean(updated, "Vulnerability") == approx(5 / 13)


def test_evidence_that_counts_the_same_losses_is_refused():
    risk = make_risk(frequency=GAMMA)
    earlier = make_evidence("Frequency", 2, date(2025, 12, 31), years=1)
    updated = update_single_risk(risk, (), [earlier], start=LOG_START)
    assert get_mean(updated, "Frequency") == approx(6 / 4)
    with pytest.raises(InputError, match="counts the same losses as the incident log"):
        update_single_risk(risk, (), [earlier], start=date(2025, 6, 1))


@pytest.mark.parametrize("factor", ["Frequency", "Loss"])
def test_control_with_no_start_date_is_refused(factor):
    arguments = make_incidents([5.0]), (), [make_control(factor, 0.5, None)], LOG_START
    with pytest.raises(InputError, match=f"incident log both bear on the {factor}"):
        update_single_risk(make_risk(frequency=GAMMA), *arguments)


def test_unmatched_incidents_are_totalled():
    incidents = make_incidents([5.0, None, 7.0], None, secondary=[1.0, 0.0, 0.0])
    register = update_register([make_risk(frequency=1)], incidents).register
    unmatched = summarize_unmatched_incidents(register)
    assert (len(unmatched.incidents), unmatched.total_loss, unmatched.unknown_count) == (3, 13, 1)
