"""Posteriors against SciPy's distributions, integrated directly."""

import numpy as np
import pytest
from pytest import approx
from scipy import integrate, stats

from riskxl.distributions import Beta, Gamma
from riskxl.errors import InputError
from riskxl.register.evidence import apply_evidence
from riskxl.register.model import Factor
from tests.support.priors import compute_grid_posterior, make_lognormal, make_pert
from tests.support.register_workbooks import (
    make_control_row,
    make_evidence_row,
    make_register,
    make_risk_row,
)


def summarize_estimate(estimate):
    return [estimate.mean, estimate.quantile(0.05), estimate.quantile(0.95)]


def get_evidence_updates(register):
    return apply_evidence(register).evidence_updates


def compute_residual_risks(register):
    return tuple(apply_evidence(register).residual_risks.values())


def compute_posterior(*tables):
    (update,) = get_evidence_updates(make_register(*tables))
    return update.after


def test_beta_is_conjugate_and_rows_are_pooled():
    rows = [
        make_evidence_row("Vulnerability", 30, trials=600),
        make_evidence_row("Vulnerability", 45, trials=1000, key="E2"),
    ]
    posterior = compute_posterior([make_risk_row(frequency=1, v="beta(2, 5)")], rows)
    assert posterior == Beta(77, 1530)
    assert summarize_estimate(posterior) == approx([0.0479154, 0.0394853, 0.0569850], rel=1e-5)


def test_evidence_under_a_control_is_conjugate():
    rows, controls = (
        [make_evidence_row("Frequency", 3, years=2)],
        [make_control_row("Frequency", 0.5)],
    )
    assert compute_posterior([make_risk_row(frequency="gamma(2, 1)")], rows, controls) == Gamma(
        5, 0.25
    )


def test_residual_risk_applies_only_existing_controls():
    controls = [
        make_control_row("Loss", 0.5),
        make_control_row("Loss", 0.2, key="C2"),
        make_control_row("Vulnerability", 0.75, key="C3"),
        make_control_row("Frequency", 0.9, key="C4", status="Proposed"),
    ]
    (today,) = compute_residual_risks(make_register([make_risk_row(frequency=2)], (), controls))
    assert today.annual_loss.mean == approx(2 * 0.25 * 1000 * 0.5 * 0.8)


@pytest.mark.parametrize(
    ("text", "prior", "events", "years", "upper_bound"),
    [
        ("pert(0.05, 0.1, 0.2)", make_pert(0.05, 0.1, 0.2), 1, 3, (0.05, 0.2)),
        ("pert(0, 1, 10)", make_pert(0, 1, 10), 0, 0.25, (0, 10)),
        ("pert(1, 2, 5)", make_pert(1, 2, 5), 15, 2, (1, 5)),
        ("0.5 to 4", make_lognormal(0.5, 4), 7, 2.5, (0, 20)),
        ("0.5 to 4", make_lognormal(0.5, 4), 0, 40, (0, 2)),
        ("0.5 to 4", make_lognormal(0.5, 4), 5000, 10, (400, 600)),
        ("0.9 to 1.1", make_lognormal(0.9, 1.1), 60, 1, (0.8, 2)),
        ("100 to 100k", make_lognormal(100, 1e5), 1_000_000, 1, (0.99e6, 1.01e6)),
        ("triangular(0, 1, 6)", stats.triang(1 / 6, 0, 6), 2, 2, (0, 6)),
        ("normal(7, 1)", stats.norm(7, 1), 0, 100, (0, 0.3)),
        ("uniform(1, 3)", stats.uniform(1, 2), 9, 2, (1, 3)),
        ("weibull(0.7, 2)", stats.weibull_min(0.7, scale=2), 3, 1, (0, 40)),
        ("pareto(0.8, 0.5)", stats.pareto(0.8, scale=0.5), 3, 1, (0.5, 40)),
    ],
)
def test_nonconjugate_rate_prior(text, prior, events, years, upper_bound):
    posterior = compute_posterior(
        [make_risk_row(frequency=text)], [make_evidence_row("Frequency", events, years=years)]
    )
    expected = compute_grid_posterior(
        prior, lambda rate: stats.poisson.logpmf(events, rate * years), *upper_bound
    )
    assert summarize_estimate(posterior) == approx(expected, rel=2e-5)


@pytest.mark.parametrize(
    ("text", "left", "prior", "events", "trials"),
    [
        ("pert(0.01, 0.05, 0.3)", 1, make_pert(0.01, 0.05, 0.3), 75, 1600),
        ("pert(0.01, 0.05, 0.3)", 1, make_pert(0.01, 0.05, 0.3), 5000, 100_000),
        ("pert(0, 0.5, 1)", 1, make_pert(0, 0.5, 1), 20, 20),
        ("uniform(0, 1)", 1, stats.uniform(), 0, 75),
        ("beta(2, 5)", 0.4, stats.beta(2, 5, scale=0.4), 6, 50),
    ],
)
def test_nonconjugate_probability_prior(text, left, prior, events, trials):
    rows = [make_evidence_row("Vulnerability", events, trials=trials)]
    controls = [make_control_row("Vulnerability", 1 - left)] if left < 1 else []
    posterior = compute_posterior([make_risk_row(frequency=1, v=text)], rows, controls)
    expected = compute_grid_posterior(
        prior, lambda p: stats.binom.logpmf(events, trials, p), *prior.support()
    )
    assert summarize_estimate(posterior) == approx(expected, rel=2e-5)


def test_evidence_reweights_mixture_prior():
    posterior = compute_posterior(
        [make_risk_row(frequency="mixture(0.5, 1, 0.5, 4)")],
        [make_evidence_row("Frequency", 3, years=1)],
    )
    weights = stats.poisson.pmf(3, [1, 4])
    assert posterior.mean == approx(weights @ [1, 4] / weights.sum())


def test_each_year_is_a_trial_of_a_probability():
    assert compute_posterior(
        [make_risk_row(p="beta(1, 9)")], [make_evidence_row("Probability", 1, years=5)]
    ) == Beta(2, 13)


def test_secondary_probability_is_updated():
    risks = [make_risk_row(frequency=2, secondary=("beta(1, 1)", 5000))]
    (today,) = compute_residual_risks(
        make_register(risks, [make_evidence_row("Secondary chance", 1, trials=8)])
    )
    assert today.annual_loss.mean == approx(2 * (1000 + 0.2 * 5000))


@pytest.mark.parametrize(
    ("counts", "loss_events_a_year", "fragments"),
    [
        ("Threat events", 0.25 * 8 / 3, "6 threat events in 2 years"),
        ("Loss events", 0.25 * 8 / 1.5, "6 loss events in 2 years"),
    ],
)
def test_counts_selects_the_updated_estimate(counts, loss_events_a_year, fragments):
    rows = [make_evidence_row("Frequency", 6, years=2, counts=counts)]
    given = make_register([make_risk_row(frequency="gamma(2, 1)", v=0.25)], rows)
    (update,) = get_evidence_updates(given)
    assert compute_residual_risks(given)[0].annual_loss.mean == approx(1000 * loss_events_a_year)
    assert update.observation_text == fragments


def test_loss_events_update_the_vulnerability_of_a_fixed_frequency():
    rows = [make_evidence_row("Frequency", 4, years=2, counts="Loss events")]
    (today,) = compute_residual_risks(
        make_register([make_risk_row(frequency=10, v="beta(2, 18)")], rows)
    )
    mean, *_ = compute_grid_posterior(
        stats.beta(2, 18), lambda v: stats.poisson.logpmf(4, 20 * v), 0, 1
    )
    assert today.annual_loss.mean == approx(10 * mean * 1000, rel=1e-6)


def test_three_kinds_of_count_give_the_joint_posterior():
    rows = [
        make_evidence_row("Frequency", 9, years=2, counts="Loss events"),
        make_evidence_row("Vulnerability", 3, trials=20, key="E2"),
        make_evidence_row("Frequency", 11, years=1, counts="Threat events", key="E3"),
    ]
    (today,) = compute_residual_risks(
        make_register([make_risk_row(frequency="4 to 30", v="pert(0.02, 0.1, 0.6)")], rows)
    )

    rate, v = np.meshgrid(np.linspace(0.01, 60, 801), np.linspace(0.02, 0.6, 801), sparse=True)
    joint = (
        make_lognormal(4, 30).pdf(rate)
        * stats.poisson.pmf(11, rate)
        * make_pert(0.02, 0.1, 0.6).pdf(v)
    )
    joint = joint * stats.binom.pmf(3, 20, v) * stats.poisson.pmf(9, 2 * rate * v)
    joint /= joint.sum()
    assert today.annual_loss.mean == approx(1000 * (joint * rate * v).sum(), rel=2e-5)
    # The tail shows whether the dependence was kept: two separate posteriors would overstate it.
    six_or_more = (joint * stats.poisson.sf(5, rate * v)).sum()
    assert today.annual_loss.sf(np.array([5500.0]))[0] == approx(six_or_more, rel=1e-4)


def test_loss_events_of_a_probability():
    rows = [make_evidence_row("Probability", 1, years=6, counts="Loss events")]
    (today,) = compute_residual_risks(
        make_register([make_risk_row(p="beta(2, 2)", v="beta(2, 3)")], rows)
    )

    def compute_moment(power):
        def compute_integrand(p, v):
            return p * (1 - p) * v * (1 - v) ** 2 * (p * v) ** (1 + power) * (1 - p * v) ** 5

        return integrate.dblquad(compute_integrand, 0, 1, 0, 1)[0]

    assert today.annual_loss.mean == approx(1000 * compute_moment(1) / compute_moment(0), rel=1e-5)


@pytest.mark.parametrize("events", [0, 1, 2, 3, 9, 30, 34, 35, 36, 37, 60])
def test_conflict_follows_predictive_p_value(events):
    rows = [make_evidence_row("Vulnerability", events, trials=100)]
    (update,) = get_evidence_updates(
        make_register([make_risk_row(frequency=1, v="beta(6, 34)")], rows)
    )
    predicted = stats.betabinom(100, 6, 34)
    unlikely = min(predicted.cdf(events), predicted.sf(events - 1)) < 0.005
    assert ("very unlikely" in str(update.prior_data_conflict)) == unlikely


def test_conflict_states_odds():
    rows = [make_evidence_row("Frequency", 12, years=1)]
    (update,) = get_evidence_updates(make_register([make_risk_row(frequency="gamma(2, 1)")], rows))
    assert round(1 / stats.nbinom.sf(11, 2, 0.5), -1) == 590
    assert "Evidence!D2: 12 events in 1 year is very unlikely (1 in 590)" in str(
        update.prior_data_conflict
    )


def test_latest_count_is_tested_against_earlier_rows():
    rows = [
        make_evidence_row("Vulnerability", 300, trials=1000, key="E1", date="2027-06-30"),
        make_evidence_row("Vulnerability", 50, trials=1000, key="E2", date="2027-03-31"),
    ]
    (update,) = get_evidence_updates(
        make_register([make_risk_row(frequency=1, v="beta(1, 1)")], rows)
    )
    assert str(update.prior_data_conflict).startswith(
        "Evidence!D2: 300 events in 1,000 trials is very unlikely"
    )


@pytest.mark.parametrize(
    ("the_risk", "rows", "fragments"),
    [
        (
            make_risk_row(frequency=2),
            [make_evidence_row("Frequency", 1, years=1)],
            ["D2", "C2", "fixed", "range"],
        ),
        (
            make_risk_row(frequency="poisson(2)"),
            [make_evidence_row("Frequency", 1, years=1)],
            ["D2", "fixed"],
        ),
        (
            make_risk_row(frequency="binomial(9, 0.2)"),
            [make_evidence_row("Frequency", 1, years=1)],
            ["D2", "gamma("],
        ),
        (
            make_risk_row(frequency="1 to 3", v=0.2),
            [make_evidence_row("Frequency", 1, years=1)],
            ["G2", "Counts"],
        ),
        (
            make_risk_row(frequency=2, v=0.2),
            [make_evidence_row("Vulnerability", 1, trials=9)],
            ["D2", "E2", "fixed"],
        ),
        (
            make_risk_row(frequency=2, v=0.2),
            [make_evidence_row("Frequency", 1, years=1, counts="Loss events")],
            ["D2", "fixed"],
        ),
        (
            make_risk_row(frequency=2, v="pert(0.01, 0.02, 0.03)"),
            [make_evidence_row("Vulnerability", 500, trials=1000)],
            ["D2", "rules it out", "widen"],
        ),
        (
            make_risk_row(frequency=2, v="mixture(0.5, 0, 0.5, 1)"),
            [make_evidence_row("Vulnerability", 1, trials=2)],
            ["D2", "rules"],
        ),
        (
            make_risk_row(frequency="0.9 to 1.1"),
            [make_evidence_row("Frequency", 100_000, years=10)],
            ["D2", "rules"],
        ),
        (
            make_risk_row(frequency="mixture(0.5, binomial(9, 0.2), 0.5, 1 to 3)"),
            [make_evidence_row("Frequency", 1, years=1)],
            ["count distribution"],
        ),
        (
            make_risk_row(frequency="1 to 3"),
            [make_evidence_row("Frequency", 1, years=1, on="Z")],
            ["B2", "Z"],
        ),
        (
            make_risk_row(frequency="1 to 3"),
            [make_evidence_row("Frequency", 1, years=1)] * 2,
            ["A3", "E1"],
        ),
        (
            make_risk_row(frequency="1 to 3"),
            [make_evidence_row("Vulnerability", 1, trials=4)],
            ["Vulnerability"],
        ),
        (
            make_risk_row(frequency=1, loss="1k to 9k"),
            [make_evidence_row("Loss", 1, trials=4)],
            ["Loss"],
        ),
        (
            make_risk_row(frequency="1 to 3"),
            [make_evidence_row("Frequency", 1, trials=4)],
            ["Years"],
        ),
        (
            make_risk_row(frequency=1, v="5% to 20%"),
            [make_evidence_row("Vulnerability", 1, years=4)],
            ["Trials"],
        ),
        (make_risk_row(p="5% to 20%"), [make_evidence_row("Probability", 3, years=2)], ["3"]),
    ],
)
def test_unusable_evidence_is_refused_by_cell(the_risk, rows, fragments):
    with pytest.raises(InputError, match="Evidence!") as error_info:
        compute_residual_risks(make_register([the_risk], rows))
    assert [word for word in fragments if word not in str(error_info.value)] == []


def test_every_unusable_row_is_listed_at_once():
    rows = [
        make_evidence_row("Frequency", 1, years=1),
        make_evidence_row("Frequency", 1, years=1, on="B", key="E2"),
    ]
    with pytest.raises(InputError, match=r"(?s)Evidence!D2.*Evidence!D3"):
        compute_residual_risks(make_register([make_risk_row("A", 1), make_risk_row("B", 2)], rows))


def test_evidence_does_not_mutate_register():
    given = make_register(
        [make_risk_row(frequency="gamma(2, 1)")], [make_evidence_row("Frequency", 3, years=1)]
    )
    assert compute_residual_risks(given)[0].estimates[Factor.FREQUENCY] == Gamma(5, 0.5)
    assert given.risks[0].estimates[Factor.FREQUENCY] == Gamma(2, 1)
