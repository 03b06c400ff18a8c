"""The update of a loss estimate, against closed forms, SciPy fits and simulated logs."""

import numpy as np
import pytest
from scipy import optimize, stats

from riskxl.distributions import Constant, Lognormal
from riskxl.errors import InputError
from riskxl.inference.severity_update import (
    compute_lower_tail_probabilities,
    compute_tail_probabilities,
    update_severity,
)
from riskxl.notation import parse_distribution, write_distribution

FAMILIES = [
    "pert(10k, 50k, 300k)",
    "uniform(10k, 300k)",
    "gamma(2, 50k)",
    "pareto(2.5, 50k)",
    "quantiles(5%, 10k, 50%, 100k, 95%, 300k)",
    "sum(15k to 300k, pert(1k, 5k, 30k))",
    "product(pert(100, 500, 3k), 50 to 200)",
    "min(15k to 300k, 250k)",
    "mixture(0.3, 0, 0.7, 15k to 300k)",
]


def test_lognormal_matches_reference():
    posterior, _ = update_severity(parse_distribution("15k to 300k"), [480e3, 650e3], 10)
    assert (posterior.mu, posterior.sigma) == pytest.approx((11.466915, 1.148385), abs=1e-6)
    assert posterior.mean == pytest.approx(184_666.92, abs=0.01)


def test_product_of_lognormals_updates_as_a_lognormal():
    product = parse_distribution("product(lognormal(5, 0.3), lognormal(6, 0.4))")
    actual, expected = (update_severity(p, [9e4], 10)[0] for p in (product, Lognormal(11, 0.5)))
    assert actual.parameters == pytest.approx(expected.parameters)


def test_lognormal_maximises_weighted_truncated_likelihood():
    amounts, thresholds = np.array([480e3, 650e3, 90e3]), np.array([100e3, 200e3, 0])

    def compute_loss(parameters):
        mu, sigma = parameters
        prior_term = -np.log(sigma) - (0.9**2 + (11 - mu) ** 2) / (2 * sigma**2)
        model = stats.lognorm(sigma, scale=np.exp(mu))
        return -10 * prior_term - (model.logpdf(amounts) - model.logsf(thresholds)).sum()

    expected = optimize.fmin(compute_loss, [11, 1], xtol=1e-8, ftol=1e-12, disp=False)
    posterior, _ = update_severity(Lognormal(11, 0.9), amounts, 10, thresholds)
    assert [posterior.mu, posterior.sigma] == pytest.approx(expected, abs=1e-5)


@pytest.mark.parametrize("highest_threshold", [0, 200e3])
def test_lognormal_recovers_parameters_from_100_000_amounts(highest_threshold):
    rng = np.random.default_rng(1)
    amounts, thresholds = rng.lognormal(12, 1.4, 100_000), rng.uniform(0, 1, 100_000)
    posterior, _ = update_severity(Lognormal(10, 0.7), amounts, 10, highest_threshold * thresholds)
    assert [posterior.mu, posterior.sigma] == pytest.approx([12, 1.4], abs=0.03)


def test_danish_fire_losses_converge_to_published_and_truncated_fits(samples):
    amounts = np.loadtxt(samples / "danish_fire.csv", skiprows=1)
    prior = parse_distribution("1 to 20")

    def compute_loss(parameters, threshold):
        model = stats.lognorm(parameters[1], scale=np.exp(parameters[0]))
        return len(amounts) * model.logsf(threshold) - model.logpdf(amounts).sum()

    posterior, _ = update_severity(prior, amounts, 10)
    bic = 2 * compute_loss([posterior.mu, posterior.sigma], 0) + 2 * np.log(len(amounts))
    assert round(bic) == 8131
    expected = optimize.fmin(compute_loss, [0, 1], (1,), xtol=1e-6, ftol=1e-10, disp=False)
    posterior, _ = update_severity(prior, amounts, 1e-6, 1)
    assert [posterior.mu, posterior.sigma] == pytest.approx(expected, rel=1e-3)


@pytest.mark.parametrize("text", FAMILIES)
def test_any_family_moves_by_the_credibility_weight(text):
    prior = parse_distribution(text)
    assert update_severity(prior, [], 10) == (prior, 0)
    posterior, log_marginal = update_severity(prior, [480e3, 650e3], 10)
    positive_share = float(prior.sf(0))  # Each recorded amount implies some losses of 0.
    expected = (10 * prior.mean + 1130e3) / (10 + 2 / positive_share)
    assert posterior.mean == pytest.approx(expected, rel=1e-4)
    assert posterior.sf(650e3) > 0.02
    assert np.isfinite(log_marginal)
    assert parse_distribution(write_distribution(posterior)) == posterior


@pytest.mark.parametrize("threshold", [0, 120e3])
@pytest.mark.parametrize("text", FAMILIES)
def test_any_family_converges_to_the_recorded_amounts(text, threshold):
    amounts = np.random.default_rng(2).lognormal(12.5, 0.8, 20_000)
    amounts = amounts[amounts > threshold]
    posterior, _ = update_severity(parse_distribution(text), amounts, 10, threshold)
    levels = np.array([0.25, 0.5, 0.95, 0.99])
    actual = posterior.sf(np.quantile(amounts, levels)) / posterior.sf(threshold)
    assert actual == pytest.approx(1 - levels, rel=0.05)


@pytest.mark.parametrize("scale", [50e3, 100e3])
def test_gamma_is_recovered_below_several_thresholds(scale):
    rng = np.random.default_rng(3)
    amounts, thresholds = rng.gamma(2, scale, 50_000), rng.uniform(80e3, 120e3, 50_000)
    posterior, _ = update_severity(parse_distribution("gamma(2, 50k)"), amounts, 10, thresholds)
    levels = [0.1, 0.5, 0.95]
    expected = stats.gamma(2, scale=scale).ppf(levels)
    assert posterior.quantile(levels) == pytest.approx(expected, rel=0.03)


def test_amount_counts_when_the_threshold_is_above_the_estimate():
    posterior, _ = update_severity(parse_distribution("pert(1k, 5k, 30k)"), [60e3], 10, 50e3)
    assert posterior.mean == pytest.approx((10 * 8500 + 60e3) / 11, rel=0.01)


def test_cap_holds_until_an_amount_exceeds_it():
    prior = parse_distribution("min(15k to 300k, 250k)")
    posterior, _ = update_severity(prior, [250e3, 240e3], 10)
    assert posterior.support[1] == 250e3
    assert posterior.atoms.mass > (10 * prior.atoms.mass + 1) / 12


def test_fixed_estimate_stays_fixed():
    posterior, log_marginal = update_severity(Constant(5e4), [9e4], 10)
    assert posterior == Constant(5e4)
    assert -np.inf < log_marginal < update_severity(Constant(9e4), [9e4], 10)[1]


def test_log_marginal_is_the_density_of_one_amount_in_any_family():
    for text, model in {
        "gamma(2, 50k)": stats.gamma(2, scale=50e3),
        "lognormal(11, 1)": stats.lognorm(1, scale=np.exp(11)),
        "sum(gamma(1, 50k), gamma(2, 50k))": stats.gamma(3, scale=50e3),
    }.items():
        _, actual = update_severity(parse_distribution(text), [90e3], 10, 40e3)
        assert actual == pytest.approx(model.logpdf(90e3) - model.logsf(40e3), abs=0.005)


def test_tail_probabilities_are_conditional_and_include_atoms():
    estimate = parse_distribution("min(uniform(0, 100), 80)")
    amounts = [60, 80, 81]
    assert compute_tail_probabilities(estimate, amounts, 50) == pytest.approx([0.8, 0.4, 0])
    assert compute_lower_tail_probabilities(estimate, amounts, 50) == pytest.approx([0.2, 1, 1])
    assert compute_tail_probabilities(estimate, [95], 90) == [0]


def test_weight_must_be_positive():
    with pytest.raises(InputError, match="weight is 0"):
        update_severity(Lognormal(0, 1), [1], 0)
