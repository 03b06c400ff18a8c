"""The tornado."""

import numpy as np
import pytest
from scipy import stats

from riskxl.register.analysis import RegisterAnalysis
from tests.support.decision_registers import make_shared_risks
from tests.support.model_registers import analyze_risks, make_control, make_risk
from tests.support.register_workbooks import make_evidence_row, make_register


def test_tornado_fixes_one_input_at_a_time():
    risks = (
        make_risk("A", frequency="uniform(1, 3)", vulnerability="beta(2, 6)", loss=1000),
        make_risk(
            "B", probability=0.5, loss=10, secondary_chance=0.1, secondary_loss="uniform(0, 2000)"
        ),
        make_risk("C", frequency="1 to 2", loss="pareto(0.9, 1000)"),
    )
    swings = analyze_risks(*risks).swings
    probabilities = stats.beta.ppf([0.05, 0.95], 2, 6)
    assert [(swing.risk.id, swing.factor) for swing in swings] == [
        ("A", "Vulnerability"),
        ("A", "Frequency"),
        ("B", "Secondary loss"),
    ]
    actual = [[s.low, s.high, s.change_at_low, s.change_at_high] for s in swings]
    expected = [
        [*probabilities, *(2000 * probabilities - 500)],
        [1.1, 2.9, -225, 225],
        [100, 1900, -45, 45],
    ]
    assert np.array(actual) == pytest.approx(np.array(expected))


def test_tornado_names_the_product_that_loss_events_updated():
    evidence = [make_evidence_row("Frequency", 3, years=2, counts="Loss events")]
    rows = [["A", "Fraud", "gamma(4, 2)", None, 0.25, 1000, None, None]]
    (swing,) = RegisterAnalysis(make_register(rows, evidence)).swings
    assert swing.subject == "Frequency × Vulnerability"
    assert swing.high == pytest.approx(stats.gamma.ppf(0.95, 7, scale=1 / 4))


def test_tornado_separates_parameters_from_variability():
    risk = make_risk("A", frequency="negbin(2, 2)", loss="uniform(0, 2000)")
    controls = (
        make_control("Held", 1, ("A", "loss", "uniform(0, 1)"), in_place=True),
        make_control("New", 1, ("A", "loss", "uniform(0, 1)")),
    )
    actual = {
        (swing.subject, swing.kind): (swing.change_at_low, swing.change_at_high)
        for swing in analyze_risks(risk, controls=controls).swings
    }
    levels = [0.05, 0.95]
    expected = {
        ("Frequency", "parameter"): 500 * stats.gamma.ppf(levels, 2) - 1000,
        ("Frequency", "variability"): 500 * stats.nbinom.ppf(levels, 2, 0.5) - 1000,
        ("Reduction of Loss by Held", "parameter"): (900, -900),
        ("Loss", "variability"): (-900, 900),
    }
    assert actual == {key: pytest.approx(tuple(pair)) for key, pair in expected.items()}


def test_shared_frequency_has_one_swing_over_all_rows():
    (swing,) = analyze_risks(*make_shared_risks("uniform(1, 3)", A=100, B=300)).swings
    assert swing.subject == "Frequency of Outage"
    assert (swing.high, swing.change_at_high) == pytest.approx((2.9, 360))
