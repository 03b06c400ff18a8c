"""Risk measures and loss results, against closed forms."""

from math import exp, inf, log

import numpy as np
import pytest

from riskxl.distributions import Gamma
from riskxl.losses.insurance.terms import Layer, RetainedLoss
from riskxl.losses.measures import MEASURES, Measure
from riskxl.losses.result import LossResult, Method
from riskxl.losses.simulation.simulated_loss import SimulatedLoss

EXPONENTIAL = Gamma(1, 1)
EXPECTED = {"mean": 1, "p50": log(2), "p95": log(20), "p99": log(100), "tvar99": log(100) + 1}


def test_computed_result_has_no_standard_errors():
    result = LossResult(EXPONENTIAL)
    assert result.measures.to_dict() == pytest.approx(EXPECTED)
    assert (result.method, result.standard_errors, result.year_count) == (
        Method.COMPUTED,
        None,
        None,
    )


def test_simulated_result_has_asymptotic_standard_error():
    size = 2**17
    losses = np.random.default_rng(1).exponential(size=size)
    result = LossResult.from_simulation(SimulatedLoss.from_losses(losses, 1.0))
    expected_error = (0.99 / 0.01 / size) ** 0.5
    assert (result.method, result.year_count) == (Method.SIMULATED, size)
    assert result.measures.p99 == pytest.approx(EXPECTED["p99"], abs=4 * expected_error)
    assert result.standard_errors.p99 == pytest.approx(expected_error, rel=4 / 62**0.5)


def test_released_labels_are_unchanged():
    assert [(m.label, m.sheet_label, m.long_label) for m in MEASURES] == [
        ("Expected loss", "Expected loss", "Expected loss (mean)"),
        ("p50", "Median year", "Median year (p50)"),
        ("p95", "1 in 20 (p95)", "1-in-20 year (p95)"),
        ("p99", "1 in 100 (p99)", "1-in-100 year (p99)"),
        ("tvar99", "Worst 1% (tvar99)", "Worst 1% (tvar99)"),
    ]


def test_any_percentile_is_a_measure():
    measure = Measure.from_percentile(80)
    assert (measure.key, measure.long_label) == ("p80", "1-in-5 year (p80)")
    assert measure.evaluate(LossResult(EXPONENTIAL)) == pytest.approx(log(5))


@pytest.mark.parametrize("limit", [2, inf])
def test_retained_loss_distribution(limit):
    mean = 1 - exp(-1) + exp(-1 - limit)
    retained = RetainedLoss(EXPONENTIAL, Layer(1, limit), mean)
    assert retained.sf([0.5, 1, 2]) == pytest.approx([exp(-0.5), exp(-1 - limit), exp(-2 - limit)])
    assert retained.limited_expected_value(0.5) == pytest.approx(1 - exp(-0.5))
    assert retained.limited_expected_value(2) == pytest.approx(mean - exp(-2 - limit))
