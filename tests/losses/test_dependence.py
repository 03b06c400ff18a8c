"""Dependent risks, against closed forms and an independent simulation."""

from dataclasses import replace

import numpy as np
import pytest
from scipy import stats

from riskxl.losses.dependence.copula import GaussianCopula
from riskxl.losses.dependence.quantile_table import build_quantile_table
from riskxl.losses.portfolio import Member
from riskxl.reports.sections.results import describe_dependence
from tests.support.model_registers import analyze_risks, make_risk
from tests.support.portfolio_oracles import (
    PoissonGamma,
    approximate_by_simulation,
    compute_p99,
    compute_tvar99,
    draw_event_years,
    draw_gaussian_ranks,
)

YEARS = 2**18


def make_member(key, group="", frequency=2, loss="gamma(2, 50000)"):
    return Member(key, make_risk(key, frequency=frequency, loss=loss).annual_loss, group)


def draw_losses(*members, correlation=0.5, seed=1):
    scored = GaussianCopula(dict.fromkeys("FGH", correlation)).draw_scores(members, seed, YEARS)
    return {m.key: build_quantile_table(m.annual_loss).interpolate(scores) for m, scores in scored}


@pytest.mark.parametrize("correlation", [0, 0.3, 0.8, 1])
def test_rank_correlation_holds_within_a_group_and_not_between(correlation):
    groups = {"A": "G", "B": "G", "C": "H"}
    drawn = draw_losses(
        *(make_member(key, group, 20) for key, group in groups.items()), correlation=correlation
    )
    within, between = (stats.spearmanr(drawn["A"], drawn[key]).statistic for key in "BC")
    assert (within, between) == pytest.approx((correlation, 0), abs=4 / YEARS**0.5)


@pytest.mark.parametrize("rate", [0.05, 2, 30])
def test_copula_preserves_marginals(rate):
    drawn = draw_losses(make_member("A", "G", rate), make_member("B", "G"), correlation=0.7)["A"]
    expected = PoissonGamma(rate, 2, 50_000)
    for amount in (0, expected.mean, expected.quantile(0.99), expected.quantile(0.999)):
        probability = expected.sf(amount)
        error = (probability * (1 - probability) / YEARS) ** 0.5
        assert np.mean(drawn > amount) == pytest.approx(probability, abs=4 * error + 1 / YEARS)


def test_draws_depend_on_the_seed_and_the_id_alone():
    a, b = make_member("A", "G"), make_member("B")
    alone = draw_losses(a) | draw_losses(b)
    crowded = draw_losses(
        make_member("Z", "G"), b, make_member("0", "F"), a, make_member("AA", "G")
    )
    assert all((alone[key] == crowded[key]).all() for key in "AB")
    for other in (draw_losses(b, seed=2)["B"], draw_losses(replace(b, key="C"))["C"]):
        assert abs(np.corrcoef(alone["B"], other)[0, 1]) < 4 / YEARS**0.5


INPUTS = {"A": (2, 10, 1), "B": (0.3, 12, 1.2), "C": (5, 9, 0.5), "D": (0.5, 11.5, 1)}
RISKS = [
    make_risk(key, "G" * (key != "D"), frequency=rate, loss=f"lognormal({mu}, {sigma})")
    for key, (rate, mu, sigma) in INPUTS.items()
]


@pytest.fixture(scope="module")
def grouped():
    return analyze_risks(*RISKS, correlations={"G": 0.6})


@pytest.fixture(scope="module")
def years_by_risk():
    """Events drawn one by one, and the years of A, B and C ranked as correlated normals are."""
    rng, years, rows = np.random.default_rng(3), 1_000_000, []
    for rate, mu, sigma in INPUTS.values():
        year = draw_event_years(rng, rate, years)
        rows.append(np.bincount(year, rng.lognormal(mu, sigma, len(year)), years))
    for index, ranks in enumerate(draw_gaussian_ranks(rng, 0.6, 3, years)):
        rows[index] = np.sort(rows[index])[ranks]
    return np.array(rows)


def test_total_agrees_with_a_simulation(grouped, years_by_risk):
    actual, errors = grouped.assessment.portfolio, grouped.assessment.standard_errors
    total = years_by_risk.sum(axis=0)
    mean = sum(rate * np.exp(mu + sigma**2 / 2) for rate, mu, sigma in INPUTS.values())
    assert (actual.mean, errors.mean) == pytest.approx((mean, 0))
    assert actual.p50 == approximate_by_simulation(np.median, total, errors.p50)
    assert actual.p95 == approximate_by_simulation(
        lambda x: np.quantile(x, 0.95), total, errors.p95
    )
    assert actual.p99 == approximate_by_simulation(compute_p99, total, errors.p99)
    assert actual.tvar99 == approximate_by_simulation(compute_tvar99, total, errors.tvar99)


def test_contributions_in_a_group_agree_with_a_simulation_and_add_up(grouped, years_by_risk):
    parts = sorted(grouped.contributions, key=lambda part: part.risk.id)
    for row, part in enumerate(parts):
        assert part.tail == approximate_by_simulation(
            lambda x, row=row: x[row, x.sum(axis=0) > compute_p99(x.sum(axis=0))].mean(),
            years_by_risk,
            part.tail_error,
        )
    assert sum(part.tail for part in parts) == pytest.approx(grouped.assessment.portfolio.tvar99)


def test_measures_are_independent_of_row_order(grouped):
    turned = analyze_risks(*reversed(RISKS), correlations={"G": 0.6}).assessment
    assert turned.portfolio == grouped.assessment.portfolio
    assert turned.risks[::-1] == grouped.assessment.risks


def test_standard_errors_match_variation_between_seeds():
    """With a correlation of 1, the total's percentiles and tail means are sums of the risks'."""
    risks = [
        make_risk(key, "G", frequency=n, loss="gamma(2, 50000)") for n, key in enumerate("AB", 1)
    ]
    expected = [PoissonGamma(rate, 2, 50_000) for rate in (1, 2)]
    expected_values = np.array([[each.quantile(0.99), each.tvar(0.99)] for each in expected]).sum(
        axis=0
    )
    runs = [analyze_risks(*risks, seed=s, correlations={"G": 1}).assessment for s in range(40)]
    misses = np.array([[run.portfolio.p99, run.portfolio.tvar99] for run in runs]) - expected_values
    scores = misses / [[run.standard_errors.p99, run.standard_errors.tvar99] for run in runs]
    assert scores.mean(axis=0) == pytest.approx([0, 0], abs=4 / 40**0.5)
    assert scores.std(axis=0) == pytest.approx([1, 1], abs=4 / 80**0.5)
    assert np.mean(np.abs(misses[:, 0]) < 0.01 * expected_values[0]) >= 0.9
    assert runs[0].comonotonic_tvar99 == pytest.approx(expected_values[1], rel=1e-4)


def test_heavy_tail_increases_sample_size():
    risks = (make_risk(key, "G", probability=1, loss="pareto(1.2, 1000)") for key in "AB")
    run = analyze_risks(*risks, correlations={"G": 1}).assessment
    expected = 2000 * 100 ** (1 / 1.2)
    assert run.total.year_count > 2**20
    assert 2 * run.standard_errors.p99 <= 0.01 * run.portfolio.p99
    assert run.portfolio.p99 == pytest.approx(expected, abs=4 * run.standard_errors.p99)
    assert run.portfolio.tvar99 == pytest.approx(6 * expected, abs=4 * run.standard_errors.tvar99)
    assert run.standard_errors.tvar99 < 0.02 * run.portfolio.tvar99


def test_independent_risks_are_exact_and_the_bound_is_stated():
    risks = (make_risk(key, key, frequency=1, loss="gamma(2, 50000)") for key in "AB")
    analysis = analyze_risks(*risks, correlations={"A": 0.9, "B": 0.9})  # Each alone in its group.
    apart = PoissonGamma(2, 2, 50_000).tvar(0.99)
    together = 2 * PoissonGamma(1, 2, 50_000).tvar(0.99)
    assert analysis.assessment.standard_errors is None
    assert analysis.assessment.portfolio.tvar99 == pytest.approx(apart, rel=1e-4)
    assert [text.text for text in describe_dependence(analysis)] == [
        f"The risks are taken to be independent. The worst 1% of years then average "
        f"{apart / 1e3:.0f}k (tvar99); if all risks moved together, they would average "
        f"{together / 1e6:.2f}M."
    ]


def test_group_and_the_errors_are_stated(grouped):
    assumed, errors = (text.text for text in describe_dependence(grouped))
    assert "within G (3 risks, rank correlation 0.6)" in assumed
    assert (
        f"{grouped.assessment.total.year_count:,} simulated years. Standard errors: p50 ±" in errors
    )
