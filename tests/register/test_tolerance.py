"""The chances held against the Tolerance sheet, and the words for them."""

import math

import numpy as np
import pytest
from scipy import stats

from riskxl.register.analysis import ControlState
from riskxl.reports.sections.tolerance import (
    build_exceedance_chart,
    build_tolerance_section,
    build_verdict_text,
)
from tests.support.model_registers import analyze_risks, make_control, make_risk
from tests.support.portfolio_oracles import PoissonGamma

RATES = {ControlState.BEFORE: 4, ControlState.TODAY: 2, ControlState.PROPOSED: 1}
TOLERANCE = [(900_000, 0.001), (100_000, 0.7), (500_000, 0.05)]


@pytest.fixture(scope="module")
def analysis():
    controls = (
        make_control("Held", 1, ("A", "frequency", 0.5), in_place=True),
        make_control("New", 1, ("A", "frequency", 0.5)),
    )
    loss = make_risk("A", frequency=4, loss="gamma(2, 50000)")
    return analyze_risks(loss, controls=controls, tolerance=TOLERANCE, currency="$")


@pytest.mark.parametrize("state", RATES)
def test_exceedance_in_each_control_state(analysis, state):
    expected = PoissonGamma(RATES[state], 2, 50_000)
    checks = [check for check in analysis.check_tolerance(state) if not check.segment]
    for check, (loss, acceptable) in zip(checks, sorted(TOLERANCE), strict=True):
        assert (check.loss, check.acceptable, check.error) == (loss, acceptable, None)
        assert check.probability == pytest.approx(expected.sf(loss), rel=1e-4)
        assert check.breached == (expected.sf(loss) > acceptable)


def test_every_point_of_the_chart_is_on_its_curve(analysis):
    *drawn, dots = build_exceedance_chart(analysis).series
    assert [series.name for series in drawn] == list(RATES)
    assert list(dots.points) == sorted(TOLERANCE)
    for series in drawn:
        expected = PoissonGamma(RATES[series.name], 2, 50_000)
        for loss, probability in series.points:
            assert probability == pytest.approx(expected.sf(loss), rel=1e-3)


def test_verdict_locates_breach_with_and_without_proposals(analysis):
    text = build_verdict_text(analysis, with_proposed=True)
    assert text.tone == "bad"
    assert text.text.startswith(
        "Tolerance is breached at $500k and $900k, and between $100k and $500k. "
    )
    assert text.text.endswith("With all proposed controls, tolerance would be met.")


def test_peak_between_points_matches_a_dense_scan():
    loss = make_risk("A", frequency=2, loss="gamma(2, 50000)")
    start, peak, end = analyze_risks(
        loss, tolerance=[(100_000, 0.7), (900_000, 0.003)]
    ).check_tolerance()
    assert (start.breached, peak.breached, end.breached) == (False, True, False)
    exact = PoissonGamma(2, 2, 50_000)
    ratios = [exact.sf(x) for x in np.geomspace(1e5, 9e5, 200)] / np.geomspace(0.7, 0.003, 200)
    assert peak.probability == pytest.approx(exact.sf(peak.loss), rel=1e-4)
    assert peak.ratio == pytest.approx(ratios.max(), rel=0.01)


@pytest.mark.parametrize("loss", [1.01e6, 2e6, 9e6, 1e7])
@pytest.mark.parametrize(("multiplier", "is_breached"), [(1.0005, True), (0.9995, False)])
def test_step_just_across_the_line_between_points(loss, multiplier, is_breached):
    line_probability = 0.4 * (0.01 / 0.4) ** math.log10(loss / 1e6)
    fixed = make_risk("A", probability=multiplier * line_probability, loss=loss)
    checks = analyze_risks(fixed, tolerance=[(1e6, 0.4), (1e7, 0.01)]).check_tolerance()
    assert [check.segment for check in checks if check.breached] == [(1e6, 1e7)] * is_breached


@pytest.mark.parametrize(("probability", "is_breached"), [(0.201, True), (0.199, False)])
def test_line_is_linear_where_a_coordinate_is_zero(probability, is_breached):
    analysis = analyze_risks(
        make_risk("A", probability=probability, loss=500), tolerance=[(0, 0.4), (1000, 0)]
    )
    assert any(check.breached for check in analysis.check_tolerance()) == is_breached
    middle = build_exceedance_chart(analysis).series[-1].points[60]
    assert middle == pytest.approx((500, 0.2))


def test_chart_has_log_axes_on_which_the_line_is_straight(analysis):
    chart = build_exceedance_chart(analysis)
    assert (chart.x.is_log, chart.y.is_log) == (True, True)


def test_equality_is_within_tolerance():
    counted = analyze_risks(make_risk("A", frequency=2, loss=1000), tolerance=[(3000, 0.2)])
    assert counted.check_tolerance()[0].probability == pytest.approx(stats.poisson.sf(3, 2))
    equal = analyze_risks(make_risk("A", probability=0.1, loss=5000), tolerance=[(1000, 0.1)])
    assert build_verdict_text(equal).text == "Risk is within tolerance at 1.00k."


def _analyze_correlated_pair(*tolerance):
    twins = (make_risk(key, "G", probability=0.1, loss=1000) for key in "AB")
    return analyze_risks(*twins, tolerance=tolerance, correlations={"G": 1})


def test_simulated_check_within_standard_error_is_inconclusive():
    analysis = _analyze_correlated_pair((1500, 0.1), (1600, 0.5))
    close, clear = analysis.check_tolerance()
    years = analysis.assessment.total.year_count
    assert close.error == pytest.approx((0.1 * 0.9 / years) ** 0.5, rel=0.02)
    assert close.probability == pytest.approx(0.1, abs=4 * close.error)
    assert not clear.is_inconclusive
    assert (
        "At 1.50k the margin is within the simulation's error." in build_verdict_text(analysis).text
    )
    assert [str(row[-1]) for row in build_tolerance_section(analysis).blocks[1].rows] == [
        "Too close",
        "Within",
    ]


def test_tolerance_below_simulation_resolution_is_inconclusive():
    (check,) = _analyze_correlated_pair((5000, 1e-7)).check_tolerance()
    assert check.probability == 0
    assert check.is_inconclusive
