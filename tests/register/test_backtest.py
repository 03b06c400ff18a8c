"""Back-tests against closed forms, and their error rates on simulated incident logs."""

from collections import Counter
from dataclasses import replace
from datetime import date, timedelta
from math import exp

import numpy as np
import pytest
from pytest import approx
from scipy import stats

from riskxl.inference.calibration import Verdict
from riskxl.register.backtest import Forecast, backtest_forecasts
from riskxl.register.model import Incident, Register, Settings
from tests.support.model_registers import make_control, make_risk

START = date(2025, 1, 1)
QUARTER_ENDS = [
    date(2025 + index // 4, 1 + 3 * (index % 4), 1) - timedelta(days=1) for index in range(9)
]
YEARS = 90 / 365  # Of the first quarter.
FINDINGS = (Verdict.LOW, Verdict.HIGH, Verdict.TOO_NARROW, Verdict.TOO_WIDE)


def make_incident(risk_id, loss, day=date(2025, 2, 1), **fields):
    return Incident("", day, risk_id, loss, **fields)


def run_backtest(risks, incidents, as_of=QUARTER_ENDS[1], known=(), current=None, **settings):
    settings = Settings(**{"as_of": as_of, "incident_log_start": START, **settings})
    register = Register(tuple(current or risks), settings=settings, incidents=tuple(incidents))
    recorded = Register(tuple(risks), incidents=tuple(known))
    return backtest_forecasts(register, [Forecast("2024", QUARTER_ENDS[0], recorded)])


@pytest.mark.parametrize("count", [0, 1, 4])
def test_part_year_percentile_is_negative_binomial(count):
    risk = make_risk("A", frequency="gamma(4, 2)", loss=1000)
    (score,) = run_backtest([risk], [make_incident("A", 1000)] * count).periods
    expected = stats.nbinom(4, 1 / (1 + 2 * YEARS))
    assert (score.years, score.expected) == approx((YEARS, 8000 * YEARS))
    assert score.percentile == approx(expected.cdf(count) - expected.pmf(count) / 2, abs=1e-4)
    assert (score.low, score.high) == approx(1000 * expected.ppf([0.05, 0.95]))


def test_threshold_applies_to_forecast_and_incidents():
    risk = make_risk("A", frequency=8, loss="lognormal(10, 1)")
    backtest = run_backtest([risk], [make_incident("A", 500)], incident_threshold=30_000)
    loss = stats.lognorm(1, scale=exp(10))
    events = 8 * YEARS * loss.sf(30_000)
    tail_mean = loss.mean() * stats.lognorm(1, scale=exp(11)).sf(30_000)
    assert (backtest.risks[0].expected_events, backtest.risks[0].events) == approx((events, 0))
    assert backtest.periods[0].expected == approx(8 * YEARS * tail_mean, rel=1e-4)
    assert backtest.periods[0].percentile == approx(exp(-events) / 2, abs=1e-4)


def test_threshold_applies_to_each_expert_separately():
    rows = tuple(make_risk("A", frequency=4, loss=loss).experts[0] for loss in (100, 5000))
    backtest = run_backtest([replace(make_risk("A"), experts=rows)], [], incident_threshold=1000)
    assert backtest.periods[0].expected == approx(0.5 * 4 * YEARS * 5000)


def test_threshold_applies_after_an_uncertain_reduction():
    control = make_control("C", 1, ("A", "loss", "beta(5, 4)"), in_place=True)
    settings = Settings(as_of=QUARTER_ENDS[1], incident_log_start=START, incident_threshold=400)
    register = Register((make_risk("A", frequency=3, loss=1000),), (), (control,), (), settings)
    backtest = backtest_forecasts(register, [Forecast("2024", QUARTER_ENDS[0], register)])
    multiplier = stats.beta(4, 5)
    assert backtest.risks[0].expected_events == approx(3 * YEARS * multiplier.sf(0.4), rel=1e-4)
    assert backtest.periods[0].expected == approx(
        3000 * YEARS * multiplier.expect(lb=0.4), rel=1e-4
    )


def test_probability_is_prorated_and_is_binomial_over_whole_years():
    risks = [make_risk("A", probability=0.4, loss=1000)]
    assert run_backtest(risks, []).periods[0].percentile == approx((1 - 0.4 * YEARS) / 2)
    assert run_backtest(risks, [], QUARTER_ENDS[8]).periods[0].percentile == approx(0.6**2 / 2)


def test_shared_event_is_one_occurrence():
    risks = [replace(make_risk(key, frequency=2, loss=1000), shared_event="Cloud") for key in "AB"]
    (score,) = run_backtest(risks, [make_incident(key, 1000) for key in "AB"]).periods
    expected = stats.poisson(2 * YEARS)
    assert score.percentile == approx(expected.cdf(1) - expected.pmf(1) / 2, abs=1e-4)


def test_forecast_ignores_later_incidents_that_it_recorded():
    risks = [make_risk("A", frequency=2, loss="lognormal(10, 1)")]
    incidents = [make_incident("A", 5e6)]
    backtest = run_backtest(risks, incidents, known=incidents)
    assert backtest.periods[0].expected == approx(2 * YEARS * exp(10.5))
    assert backtest.periods[0].is_outside


def test_closed_risk_is_scored_and_unmatched_incidents_are_shown():
    kept, closed, added = (make_risk(key, frequency=2, loss=1000) for key in "ABC")
    incidents = [
        make_incident(None, 1000, risk_reference="b"),
        make_incident("C", 300),
        make_incident(None, 40, risk_reference="Flood"),
    ]
    backtest = run_backtest([kept, closed], incidents, current=[kept, added])
    assert (backtest.periods[0].actual, backtest.periods[0].unmatched_loss) == (1000, 340)
    assert "too little data" in backtest.summary
    assert "no risk for 2 of the incidents (340)" in backtest.summary


def test_window_starts_where_the_log_is_complete():
    risks = [make_risk("A", frequency=2, loss=1000)]
    backtest = run_backtest(risks, [], incident_log_start=date(2025, 3, 1))
    assert (backtest.periods[0].years, backtest.last_year) == (approx(31 / 365), None)
    assert run_backtest(risks, [], incident_log_start=None) is None


def test_furthest_expert_is_named():
    rows = tuple(
        replace(make_risk("A", frequency=frequency, loss=1000).experts[0], expert=name)
        for name, frequency in (("First", 20), ("Second", 2))
    )
    risk = replace(make_risk("A"), experts=rows)
    backtest = run_backtest([risk], [make_incident("A", 1000)] * 21, QUARTER_ENDS[4])
    assert [(e.name, e.expected_events) for e in backtest.experts] == [("Second", 2), ("First", 20)]
    assert "experts furthest off: Second (low)." in backtest.summary
    assert backtest.last_year.expected == approx(11_000)


def simulate_verdict(seed, is_updated=False, rate_factor=1, loss_factor=1, sigma=1):
    """Eight quarters of six risks, whose true rates are drawn once from their estimates."""
    rng = np.random.default_rng(seed)
    scales = dict(zip("ABCDEF", (0.1, 0.25, 0.5, 1, 1, 2), strict=True))
    risks = tuple(
        make_risk(key, frequency=f"gamma(4, {scale})", loss="lognormal(10, 1)")
        for key, scale in scales.items()
    )
    incidents = tuple(
        make_incident(key, loss_factor * rng.lognormal(10, sigma), START + timedelta(int(day)))
        for key, scale in scales.items()
        for day in rng.integers(730, size=rng.poisson(2 * rate_factor * rng.gamma(4, scale)))
    )
    settings = Settings(seed=seed, as_of=QUARTER_ENDS[-1], incident_log_start=START)
    current = Register(risks, settings=settings, incidents=incidents)
    recorded = current if is_updated else Register(risks)
    forecasts = [Forecast(str(end), end, recorded) for end in QUARTER_ENDS[:-1]]
    return backtest_forecasts(current, forecasts).calibration.verdict


@pytest.mark.slow
@pytest.mark.parametrize("is_updated", [False, True])
def test_false_alarm_rate_is_one_in_twenty(is_updated):
    verdicts = Counter(simulate_verdict(seed, is_updated) for seed in range(150))
    low, high = stats.binom(150, 0.05).interval(0.99)
    assert low <= sum(verdicts[each] for each in FINDINGS) <= high, verdicts


@pytest.mark.parametrize(
    ("truth", "expected"),
    [
        ({"rate_factor": 3}, Verdict.LOW),
        ({"rate_factor": 3, "is_updated": True}, Verdict.LOW),
        ({"rate_factor": 0.2}, Verdict.HIGH),
        ({"loss_factor": 3}, Verdict.LOW),
        ({"sigma": 1.8}, Verdict.TOO_NARROW),
        ({"sigma": 0.4}, Verdict.TOO_WIDE),
    ],
)
def test_miscalibration_is_found(truth, expected):
    verdicts = Counter(simulate_verdict(seed, **truth) for seed in range(10))
    assert verdicts[expected] >= 8, verdicts
