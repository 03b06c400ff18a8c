"""Shared events, horizons, materiality, subtotals and forms of loss, against closed forms."""

from dataclasses import replace
from math import exp, isnan, sqrt

import numpy as np
import pytest
from scipy import integrate, optimize, special, stats

from riskxl.distributions import Beta, Constant, Uniform
from riskxl.errors import InputError
from riskxl.losses.measures import Measure
from riskxl.register.analysis import ControlState, RegisterAnalysis
from riskxl.register.model import (
    ExpertModel,
    Factor,
    LossForm,
    Register,
    Risk,
    Settings,
    TolerancePoint,
)
from tests.support.model_registers import make_control, make_risk


def make_row(key, event="Outage", unit="", **estimates):
    return replace(make_risk(key, **estimates), shared_event=event, business_unit=unit)


def analyze(*risks, years=1, **fields):
    return RegisterAnalysis(Register(risks, **fields), years)


def test_one_occurrence_hits_every_row():
    analysis = analyze(*(make_row(key, probability=0.2, loss="2M") for key in "ABC"))
    assessment = analysis.assessment
    assert (assessment.portfolio.mean, assessment.portfolio.p95) == pytest.approx((1.2e6, 6e6))
    assert [risk.p95 for risk in assessment.risks] == [2e6] * 3
    assert [part.tail for part in analysis.contributions] == pytest.approx([2e6] * 3)
    materiality = analysis.compute_materiality(5e6)
    assert (materiality.probability, materiality.error) == (pytest.approx(0.2), None)
    assert materiality.by_risk["A"].value == 0


def test_different_occurrences_are_refused():
    rows = make_row("A", frequency=1, loss=1), make_row("B", "OUTAGE", frequency=2, loss=1)
    with pytest.raises(InputError, match="A and B differ in the frequency"):
        _ = analyze(*rows).assessment


def test_several_uncertain_vulnerabilities_are_computed():
    """Given n occurrences, each row's hits are an independent beta-binomial count."""
    shapes, n = [(2, 3), (1, 4), (0.5, 0.5), (6, 2)], np.arange(60)
    rows = [
        make_row(str(i), frequency="gamma(3, 1)", vulnerability=f"beta{shape}", loss="gamma(2, 10)")
        for i, shape in enumerate(shapes)
    ]
    hits = np.zeros(4 * len(n))
    for count, weight in zip(n, stats.nbinom.pmf(n, 3, 0.5), strict=True):
        pmf = [weight]
        for shape in shapes:
            pmf = np.convolve(pmf, stats.betabinom.pmf(n[: count + 1], count, *shape))
        hits[: len(pmf)] += pmf
    total, k = analyze(*rows).assessment.total, np.arange(1, len(hits))
    assert not total.is_simulated
    for p in (0.5, 0.99, 0.999):
        exceedance = hits[1:] @ stats.gamma.sf(total.quantile(p), 2 * k, scale=10)
        assert exceedance == pytest.approx(1 - p, rel=1e-4)
    second_moment = hits[1:] @ (2 * k * (2 * k + 1) * 100)
    assert total.sd == pytest.approx(sqrt(second_moment - total.mean**2))


@pytest.mark.parametrize(
    ("shape", "scale"), [(2, 200), pytest.param(40, 500, marks=pytest.mark.slow)]
)
def test_uncertain_vulnerabilities_of_a_frequent_event(shape, scale):
    """Given the vulnerabilities, the hits of two rows are a negative binomial sum of 0, 1 or 2."""
    rows = (
        make_row(
            key,
            frequency=f"gamma({shape}, {scale})",
            vulnerability=f"beta(4, {b})",
            loss="gamma(1, 10)",
        )
        for key, b in (("A", 20), ("B", 40))
    )
    total = analyze(*rows).assessment.total
    (x, x_weights), (y, y_weights) = (special.roots_sh_jacobi(40, b + 3, 4) for b in (20, 40))
    weights = np.outer(x_weights / x_weights.sum(), y_weights / y_weights.sum())
    for p in (0.5, 0.99):
        amount = total.quantile(p)

        def compute_integrand(t, amount=amount):
            """Gil-Pelaez inversion, with t in units of 1 / amount."""
            hit = 1 / (1 - 10j * t / amount) - 1
            pgf = (1 - scale * (np.outer(1 + x * hit, 1 + y * hit) - 1)) ** -float(shape)
            return ((weights * pgf).sum() * np.exp(-1j * t)).imag / t

        integral = integrate.quad(compute_integrand, 0, 100 * np.pi + np.pi / 2, limit=1000)[0]
        assert 0.5 + integral / np.pi == pytest.approx(1 - p, rel=3e-4)


@pytest.mark.parametrize(
    ("controls", "expected"),
    [
        ([{"A": 0.5, "B": 0.5}], 0.2),
        ([{"A": 0.5, "B": 0.75}], 0.1),
        ([{"A": 0.5}, {"B": 0.5}], 0.1),
        ([{"A": 0.5}], 0.2),
        ([{"A": "beta(2, 2)", "B": "beta(2, 2)"}], 0.2),
    ],
)
def test_only_a_control_on_every_row_thins_the_occurrence(controls, expected):
    proposed = tuple(
        make_control(f"C{i}", 1, *((key, "probability", cut) for key, cut in effects.items()))
        for i, effects in enumerate(controls)
    )
    analysis = analyze(*(make_row(k, probability=0.4, loss=100) for k in "AB"), controls=proposed)
    assert analysis.totals[ControlState.PROPOSED].sf(150) == pytest.approx(expected)


def test_p99_shift_includes_all_rows():
    control = make_control("C", 1, ("A", "loss", 0.25))
    rows = (make_row(key, probability=0.05, loss=100) for key in "AB")
    assert analyze(*rows, controls=(control,)).control_values[0].p99_removed == pytest.approx(25)


def test_tail_contributions_of_rows_follow_their_hits():
    """In the worst 1% of years both rows are hit half of the time, and otherwise A alone."""
    rows = (
        make_row("A", probability=0.05, loss=1000),
        make_row("B", probability=0.05, vulnerability=0.1, loss=100),
    )
    a, b = analyze(*rows).contributions
    assert a.tail + b.tail == pytest.approx(1050)
    assert b.tail_error == 0
    assert b.tail == pytest.approx(50, rel=1e-4)


def test_rate_is_drawn_once_for_the_horizon():
    portfolio = analyze(make_risk("A", frequency="gamma(2, 0.25)", loss="1M"), years=3).assessment
    assert (portfolio.portfolio.mean, portfolio.risks[0].p99) == pytest.approx((1.5e6, 7e6))
    analysis = analyze(make_risk("A", frequency="gamma(2, 0.25)", loss="200k to 8M"), years=3)
    assert analysis.compute_materiality(5e6).probability == pytest.approx(0.146799, abs=1e-6)


@pytest.mark.parametrize(
    ("estimates", "multiplier", "count"),
    [
        ({"probability": "beta(2, 5)"}, 1, stats.betabinom(10, 2, 5)),
        ({"probability": "beta(2, 5)"}, Beta(7, 1), stats.betabinom(10, 2, 6)),
        (
            {"probability": "beta(2, 5)", "vulnerability": "beta(7, 1)"},
            1,
            stats.betabinom(10, 2, 6),
        ),
        ({"frequency": "bernoulli(1)"}, Beta(2, 5), stats.betabinom(10, 2, 5)),
        ({"frequency": "negbin(0.5, 2)"}, 1, stats.nbinom(2, 2 / 7)),
        ({"frequency": "count_table(0.25, 0.5, 0.25)"}, 0.5, stats.binom(20, 0.25)),
    ],
)
def test_counts_over_ten_years(estimates, multiplier, count):
    """The product of beta(a, b) and beta(a + b, c) is beta(a, b + c)."""
    risk = make_risk("A", loss=1, **estimates).apply_multipliers({Factor.FREQUENCY: multiplier})
    n = np.arange(8)
    assert analyze(risk, years=10).assessment.total.sf(n + 0.5) == pytest.approx(count.sf(n), 1e-5)


@pytest.mark.parametrize("years", [0, 101, 2.5, float("nan")])
def test_bad_horizon_is_refused(years):
    with pytest.raises(InputError, match="whole number from 1 to 100"):
        analyze(make_risk("A", frequency=1, loss=1), years=years)


def compute_multiplied_sf(x, compute_sf, density, low, high, breakpoints=()):
    points = [x / point for point in breakpoints if low < x / point < high] or None
    return integrate.quad(
        lambda m: density(m) * compute_sf(x / m), low, high, points=points, limit=200
    )[0]


@pytest.mark.parametrize("rate", [0.3, 4, 60])
@pytest.mark.parametrize("shape", [1.5, 25, None, pytest.param(400, marks=pytest.mark.slow)])
@pytest.mark.parametrize(
    ("multiplier", "reference"),
    [(Uniform(0.1, 0.4), stats.uniform(0.1, 0.3)), (Beta(2, 5), stats.beta(2, 5))],
)
def test_uncertain_loss_multiplier(rate, shape, multiplier, reference):
    """Each loss has a mean of 100: gamma with this `shape`, or fixed for None."""
    n = np.arange(1, int(3 * rate) + 20)
    pmf = stats.poisson.pmf(n, rate)
    loss = f"gamma({shape}, {100 / shape})" if shape else 100
    risk = make_risk("A", frequency=rate, loss=loss).apply_multipliers({Factor.LOSS: multiplier})
    m = np.linspace(*reference.support(), 1601)[1::2]
    weights = reference.pdf(m) / reference.pdf(m).sum()

    def compute_sf(x):
        if shape:
            return weights @ stats.gamma.sf(x / m[:, None], n * shape, scale=100 / shape) @ pmf
        return pmf @ reference.sf(x / (100 * n))

    for p in (0.8, 0.99):
        quantile = risk.annual_loss.quantile(p)
        assert compute_sf(quantile * 0.9999) > 1 - p > compute_sf(quantile * 1.0001)


def test_multiplier_of_fixed_loss_beside_fixed_secondary_loss():
    risk = make_risk("A", frequency=2, loss=100, secondary_chance=0.3, secondary_loss=70)
    loss = risk.apply_multipliers({Factor.LOSS: Beta(3, 4)}).annual_loss
    n, k = np.arange(1, 30)[:, None], np.arange(30)
    weights = stats.poisson.pmf(n, 2) * stats.binom.pmf(k, n, 0.3)
    for p in (0.5, 0.99):
        expected = optimize.brentq(
            lambda x, p=p: (weights * stats.beta.sf((x - 70 * k) / (100 * n), 3, 4)).sum() - 1 + p,
            1,
            5000,
        )
        assert loss.quantile(p) == pytest.approx(expected, rel=1e-4)


def test_multiplier_of_capped_loss():
    """With two events, the capped sum has an atom, a jump and a kink."""
    risk = make_risk("A", frequency="binomial(2, 1)", loss="min(uniform(0, 200), 100)")
    loss = risk.apply_multipliers({Factor.LOSS: Uniform(0.2, 0.6)}).annual_loss

    def compute_sf(y):
        one_capped = np.clip(2 - y / 100, 0, 1)
        return 0.25 * (y < 200) + 0.5 * one_capped + 0.25 * stats.triang.sf(y, 0.5, scale=200)

    for p in (0.5, 0.95, 0.99):
        low, high = (
            compute_multiplied_sf(
                loss.quantile(p) * ratio, compute_sf, lambda m: 2.5, 0.2, 0.6, [100, 200]
            )
            for ratio in (0.9999, 1.0001)
        )
        assert low > 1 - p > high


def test_materiality_of_multiplied_fixed_loss():
    risk = make_risk("A", frequency=2, loss=100).apply_multipliers({Factor.LOSS: Beta(2, 5)})
    materiality = analyze(risk, years=2).compute_materiality(40)
    assert materiality.error is None
    assert materiality.probability == pytest.approx(stats.beta.sf(0.4, 2, 5) * (1 - exp(-4)))


def test_materiality_with_several_uncertain_vulnerabilities():
    """Only a hit on all four rows is material, and the vulnerabilities' product is beta(2, 4)."""
    rows = (
        make_row(str(a), frequency=5, vulnerability=f"beta({a}, 1)", loss=10) for a in range(2, 6)
    )
    materiality = analyze(*rows).compute_materiality(30)
    assert materiality.error is None
    assert materiality.probability == pytest.approx(1 - special.hyp1f1(2, 6, -5), rel=1e-5)


def test_materiality_of_group_is_simulated():
    risks = [make_risk(key, "G", probability=p, loss=100) for key, p in (("A", 0.1), ("B", 0.2))]
    analysis = analyze(*risks, settings=Settings(correlations={"G": 0.5}, materiality_threshold=50))
    rho = 2 * np.sin(np.pi * 0.5 / 6)
    neither = stats.multivariate_normal.cdf(stats.norm.ppf([0.9, 0.8]), cov=[[1, rho], [rho, 1]])
    materiality = analysis.materiality
    assert materiality.probability == pytest.approx(1 - neither, abs=4 * materiality.error)
    assert materiality.error < 0.001


UNIT_RISKS = (
    make_row("A", unit="North", probability=0.1, loss=100),
    make_row("B", unit="north", probability=0.1, loss=100),
    make_row("C", unit="South", probability=0.1, loss=50),
    make_row("D", "", probability=0.5, loss=4),
)
UNIT_TOLERANCE = (
    TolerancePoint(300, 0.05),
    TolerancePoint(150, 0.05, business_unit="North"),
    TolerancePoint(150, 0.05, business_unit="South"),
)


def test_subtotals_keep_shared_events():
    subtotals = analyze(*UNIT_RISKS).compute_subtotals("business_unit")
    assert [(each.name, each.risk_ids, each.total.measures.p95) for each in subtotals] == [
        ("North", ("A", "B"), 200),
        ("South", ("C",), 50),
        ("", ("D",), 4),
    ]


def test_subtotals_by_carried_column():
    first, second = UNIT_RISKS[2:]
    expert = replace(first.experts[0], other_columns={"Site": "Leeds"})
    analysis = analyze(replace(first, experts=(expert,)), second)
    assert [each.name for each in analysis.compute_subtotals("site")] == ["Leeds", ""]
    with pytest.raises(InputError, match=r'no column "Region".*Site'):
        analysis.compute_subtotals("Region")


@pytest.mark.parametrize("years", [1, 5])
def test_verdict_covers_units_for_one_year(years):
    assert analyze(*UNIT_RISKS, tolerance=UNIT_TOLERANCE, years=years).describe_verdict() == (
        "As a whole: risk is within tolerance at 300. North: tolerance is breached at 150. The "
        "chance of a year worse than 150 is 10%, against 5% acceptable. South is within its own "
        "tolerance."
    )


def test_filtered_register_checks_only_complete_units():
    fields = {"is_filtered": True, "partial_units": frozenset({"North"})}
    analysis = analyze(*UNIT_RISKS[1:], tolerance=UNIT_TOLERANCE, **fields)
    assert analysis.check_tolerance() == ()
    assert analysis.describe_verdict() == (
        "A filter leaves out some risks, so the total is not held against the whole portfolio's "
        "tolerance. South is within its own tolerance. The filter leaves out part of North, so it "
        "is not held against its own tolerance."
    )


def test_forms_travel_with_borrowed_loss_and_sum_to_mean():
    shares = {Factor.LOSS: {LossForm.RESPONSE: 0.25, LossForm.FINES: 0.75}}
    estimates = make_risk("A", frequency=1, loss=100, secondary_chance=0.5, secondary_loss=40)
    experts = (
        ExpertModel(estimates.estimates, form_shares=shares),
        ExpertModel({Factor.FREQUENCY: Constant(3)}),
    )
    control = make_control("C", 1, ("A", "loss", "uniform(0.4, 0.6)"), in_place=True)
    analysis = analyze(Risk("A", "A", experts), controls=(control,), years=2)
    assert [(each.name, each.primary, each.secondary) for each in analysis.loss_by_form] == [
        ("Response", pytest.approx(50), 0),
        ("Fines and judgments", pytest.approx(150), 0),
        ("Not itemised", 0, pytest.approx(80)),
    ]
    assert analysis.assessment.portfolio.mean == pytest.approx(280)


def test_further_statistics():
    register = Register((make_risk("A", probability=1, loss="normal(100, 10)"),))
    analysis = RegisterAnalysis(
        register, statistics=("P80", "sd", "median", "tvar95", "p99", "p80")
    )
    actual = {each.key: analysis.assessment.total.evaluate(each) for each in analysis.measures}
    expected = {"p80": 108.4162, "sd": 10, "median": 100, "tvar95": 120.6271}
    assert actual == {key: (pytest.approx(value, 1e-5), None) for key, value in expected.items()}


def test_further_statistics_of_simulated_total():
    risks = tuple(make_risk(key, "G", probability=1, loss="normal(100, 10)") for key in "AB")
    register = Register(risks, settings=Settings(correlations={"G": 0.5}))
    assessment = RegisterAnalysis(register, statistics=["p99.9999"]).assessment
    sd = 10 * sqrt(2 + 4 * np.sin(np.pi * 0.5 / 6))
    for name, expected in (("sd", sd), ("p80", stats.norm.ppf(0.8, 200, sd))):
        value, error = assessment.total.evaluate(Measure.parse(name))
        assert 0 < error < 0.1
        assert value == pytest.approx(expected, abs=4 * error)
    assert isnan(assessment.total.evaluate(Measure.parse("p99.9999")).value)
    assert "p99.9999 is not given" in assessment.unavailable_measures[0].message


@pytest.mark.parametrize("name", ["p0", "p100", "tvar101", "mode", ""])
def test_bad_statistic_is_refused(name):
    with pytest.raises(InputError):
        RegisterAnalysis(Register(()), statistics=[name])
