"""NPV, payback and the probability that a control pays, against closed forms and simulation."""

from dataclasses import replace

import numpy as np
import pytest
from scipy import integrate, stats

from tests.support.decision_registers import make_expert_risk, make_shared_risks
from tests.support.model_registers import analyze_risks, make_control, make_risk

DRAW_COUNT = 1_000_000


def compute_backup_value(annual_cost=50_000, **settings):
    control = replace(make_control("C", annual_cost, ("A", "loss", 0.5)), one_off_cost=300_000)
    risk = make_risk("A", frequency=4, loss=100_000)
    return analyze_risks(risk, controls=(control,), **settings).control_values[0]


def test_one_off_cost_is_spread_over_the_planning_years():
    value = compute_backup_value()
    assert (value.npv, value.payback_years) == pytest.approx((150_000, 2))
    assert (value.annualized_cost, value.return_on_cost) == pytest.approx((150_000, 1 / 3))
    assert (value.payoff.probability, value.payoff.error) == (1, None)


def test_annual_flows_are_discounted_from_year_ends():
    value = compute_backup_value(planning_years=2, discount_rate=0.1)
    annuity = 1 / 1.1 + 1 / 1.21
    assert value.npv == pytest.approx(150_000 * annuity - 300_000)
    assert value.return_on_cost == pytest.approx(200_000 / (50_000 + 300_000 / annuity) - 1)
    assert (value.payback_years, value.payoff.probability) == pytest.approx((2, 0))


@pytest.mark.parametrize(("annual_cost", "years"), [(200_000, None), (250_000, None), (None, 1.5)])
def test_payback_depends_on_the_net_benefit(annual_cost, years):
    assert compute_backup_value(annual_cost).payback_years == years


def test_control_without_any_cost_has_no_financial_measures():
    controls = (make_control("C", None, ("A", "loss", 0.5)),)
    (value,) = analyze_risks(make_risk("A", frequency=1, loss=10), controls=controls).control_values
    assert [value.npv, value.payback_years, value.return_on_cost, value.payoff] == [None] * 4


def test_budget_limits_the_outlay_of_the_first_year():
    controls = (
        replace(make_control("Large", 10, ("A", "loss", "80% to 95%")), one_off_cost=600),
        make_control("Small", 100, ("A", "frequency", "beta(1, 3)")),
    )
    planner = analyze_risks(make_risk("A", frequency=1, loss=4000), controls=controls).planner
    small, large = planner.find_best_plan(609), planner.find_best_plan(610)
    assert (small.chosen, small.mean_after) == (controls[1:], pytest.approx(3000))
    assert (large.chosen, large.cost, large.annualized_cost) == (controls[:1], 610, 210)


def compute_payoff(risks, *controls):
    return analyze_risks(*risks, controls=controls).control_values[0].payoff


@pytest.mark.parametrize(
    ("frequency", "expected"),
    [
        ("gamma(2, 1)", stats.gamma.sf(1.5, 2)),
        ("negbin(2, 2)", stats.gamma.sf(1.5, 2)),
        ("poisson(2)", 1),
        ("binomial(4, 0.25)", 0),
    ],
)
def test_payoff_counts_rate_uncertainty_and_not_variability(frequency, expected):
    risks = [make_risk("A", frequency=frequency, loss="gamma(1, 100000)")]
    payoff = compute_payoff(risks, make_control("C", 75_000, ("A", "frequency", 0.5)))
    assert (payoff.probability, payoff.error) == (pytest.approx(expected), None)


@pytest.mark.parametrize("in_place", [False, True])
@pytest.mark.parametrize("shape", [(5, 4), (0.5, 0.5), (5000, 4000)])
def test_payoff_of_two_parameters_matches_quadrature(in_place, shape):
    control = make_control("C", 90, ("A", "frequency", f"beta{shape}"), in_place=in_place)
    payoff = compute_payoff([make_risk("A", frequency="gamma(2, 1)", loss=100)], control)
    reduction = stats.beta(*shape)
    expected = integrate.quad(lambda u: stats.gamma.sf(0.9 / reduction.ppf(u), 2), 0, 1)[0]
    assert (payoff.probability, payoff.error) == (pytest.approx(expected, rel=1e-5), None)


def test_payoff_weights_each_expert():
    risk = make_expert_risk("A", (1, "gamma(2, 1)", 100), (3, "gamma(3, 1)", 200))
    payoff = compute_payoff([risk], make_control("C", 150, ("A", "loss", 0.5)))
    expected = 0.25 * stats.gamma.sf(3, 2) + 0.75 * stats.gamma.sf(1.5, 3)
    assert payoff.probability == pytest.approx(expected)


def test_payoff_draws_a_shared_frequency_once():
    risks = make_shared_risks("gamma(2, 1)", A=100, B=300)
    control = make_control("C", 600, ("A", "loss", 0.5), ("B", "loss", 0.5))
    assert compute_payoff(risks, control).probability == pytest.approx(stats.gamma.sf(3, 2))


def test_payoff_of_many_parameters_matches_simulation():
    risks = [
        make_risk("A", frequency="gamma(2, 1)", vulnerability="beta(2, 3)", loss=500),
        make_expert_risk("B", (1, "gamma(2, 1)", 100), (1, 5, 100)),
    ]
    controls = (
        make_control("C", 250, ("A", "loss", "beta(5, 4)"), ("B", "frequency", 0.5)),
        make_control("Held", 1, ("A", "frequency", "beta(2, 2)"), in_place=True),
    )
    rng, size = np.random.default_rng(1), DRAW_COUNT
    removed = 500 * rng.gamma(2, 1, size) * rng.beta([2, 5, 2], [3, 4, 2], (size, 3)).prod(axis=1)
    removed += 50 * np.where(rng.random(size) < 0.5, rng.gamma(2, 1, size), 5)
    payoff = compute_payoff(risks, *controls)
    assert 0 < payoff.error < 0.004
    error = np.hypot(payoff.error, 0.5 / size**0.5)
    assert payoff.probability == pytest.approx((removed > 250).mean(), abs=4 * error)
    assert compute_payoff(risks[::-1], *controls) == payoff


def test_control_on_an_infinite_expected_loss_pays():
    risks = [make_risk("A", frequency="gamma(2, 1)", loss="pareto(0.9, 1000)")]
    assert compute_payoff(risks, make_control("C", 1e9, ("A", "loss", 0.5))).probability == 1
