"""The value of perfect information, against closed forms and brute force."""

from dataclasses import replace
from itertools import product
from math import exp

import numpy as np
import pytest
from scipy import stats

from riskxl.errors import InputError
from riskxl.register.information import compute_information_values
from tests.support.decision_registers import make_expert_risk, make_shared_risks
from tests.support.model_registers import analyze_risks, make_control, make_risk

LEVELS = (np.arange(4000) + 0.5) / 4000


def compute_values(risks, *controls, **options):
    values = compute_information_values(analyze_risks(*risks, controls=controls, **options).updated)
    assert [each.value for each in values] == sorted((each.value for each in values), reverse=True)
    assert all(each.is_exact for each in values)
    return {(each.parameter.risk_id, each.parameter.subject): each.value for each in values}


@pytest.mark.parametrize("frequency", ["gamma(2, 1)", "negbin(2, 2)"])
@pytest.mark.parametrize(("annual", "one_off"), [(100_000, 0), (40_000, 180_000)])
def test_value_of_a_frequency_matches_closed_form(frequency, annual, one_off):
    control = replace(make_control("C", annual, ("A", "frequency", 0.5)), one_off_cost=one_off)
    values = compute_values([make_risk("A", frequency=frequency, loss=100_000)], control)
    assert values == {("A", "Frequency"): pytest.approx(27_067.06, abs=0.01)}


def test_shared_frequency_is_one_parameter():
    risks = make_shared_risks("gamma(2, 1)", A=40_000, B=60_000)
    controls = [make_control("C", 100_000, ("A", "loss", 0.5), ("B", "loss", 0.5))]
    assert compute_values(risks, *controls) == {("A", "Frequency"): pytest.approx(2e5 * exp(-2))}


def test_frequency_tells_which_expert_is_right():
    risk = make_expert_risk("A", (1, "gamma(2, 1)", 400), (3, "gamma(6, 0.5)", 100))
    values = compute_values([risk], make_control("C", 250, ("A", "loss", 0.5)))
    rate = np.linspace(0, 60, 600_001)
    gains = 0.25 * stats.gamma.pdf(rate, 2) * (200 * rate - 250)
    gains += 0.75 * stats.gamma.pdf(rate, 6, scale=0.5) * (50 * rate - 250)
    expected = {("A", "Frequency"): np.trapezoid(gains.clip(0), rate), ("A", "Expert"): 150 / 4}
    assert values == pytest.approx(expected, rel=1e-4)


def test_fixed_rates_of_experts_reveal_the_expert():
    risk = make_expert_risk("A", (1, 1, 1000), (1, 2, 100))
    values = compute_values([risk], make_control("C", 400, ("A", "loss", 0.5)))
    assert values == pytest.approx({("A", "Frequency"): 50, ("A", "Expert"): 50})


def test_information_needs_priced_proposals():
    risks = [make_risk("A", frequency="gamma(2, 1)", loss=100)]
    assert compute_values(risks) == {}
    with pytest.raises(InputError, match="C has no Annual cost"):
        compute_values(risks, make_control("C", None, ("A", "loss", 0.5)))


def test_infinite_loss_that_no_control_affects_is_ignored():
    risk = make_risk(
        "A",
        frequency="gamma(2, 1)",
        loss=100_000,
        secondary_chance=0.1,
        secondary_loss="pareto(0.9, 1000)",
    )
    values = compute_values([risk], make_control("C", 100_000, ("A", "loss", 0.5)))
    assert values == {("A", "Frequency"): pytest.approx(2e5 * exp(-2))}


@pytest.mark.parametrize("seed", range(4))
def test_values_match_brute_force_over_overlapping_sets(seed):
    """Every parameter is uniform, so the midpoint rule over `LEVELS` is the oracle."""
    rng = np.random.default_rng(seed)
    factors = ["Frequency", "Vulnerability", "Loss", "Secondary chance"]
    ranges = {(key, name): (0.1, 0.9) for key in "ABC" for name in factors if name != "Loss"}
    risks = [
        make_risk(
            key,
            **dict.fromkeys(
                ["frequency", "vulnerability", "secondary_chance"], "uniform(0.1, 0.9)"
            ),
            loss=1000,
            secondary_loss=2000,
        )
        for key in "ABC"
    ]
    controls, effects = [], []
    for index in range(7):
        rows = []
        for key in rng.choice([*"ABC"], 2, replace=False).tolist():
            name, high = factors[rng.integers(4)], round(rng.uniform(0.4, 1), 2)
            subject = key, f"Reduction of {name} by C{index}"
            ranges[subject] = (0, high)
            effects.append((index, name, subject))
            rows.append((key, name.replace(" ", "_"), f"uniform(0, {high})"))
        cost = float(rng.integers(40, 200))
        controls.append(make_control(f"C{index}", cost, *rows, in_place=index == 0))

    def compute_net_cost(selected, values):
        total = sum(c.annual_cost * bit for c, bit in zip(controls, selected, strict=True))
        for key in "ABC":
            f = {name: values.get((key, name), 1000) for name in factors}
            for index, name, subject in effects:
                if subject[0] == key and selected[index]:
                    f[name] = f[name] * (1 - values[subject])
            severity = f["Loss"] + 2000 * f["Secondary chance"]
            total = total + f["Frequency"] * f["Vulnerability"] * severity
        return total + np.zeros(len(LEVELS))

    means, expected = {subject: sum(ends) / 2 for subject, ends in ranges.items()}, {}
    for subject, (low, high) in ranges.items():
        values = means | {subject: low + (high - low) * LEVELS}
        costs = np.array([compute_net_cost((1, *s), values) for s in product((0, 1), repeat=6)])
        expected[subject] = costs.mean(axis=1).min() - costs.min(axis=0).mean()
    assert sum(value > 0.1 for value in expected.values()) > 5
    assert compute_values(risks, *controls) == pytest.approx(expected, rel=1e-5, abs=1e-4)


def test_500_risks_and_50_controls_match_closed_form():
    """Each control has ten risks of its own, so each frequency has the one-control value."""
    risks = [make_risk(f"R{n}", frequency="gamma(2, 1)", loss=100_000) for n in range(500)]
    controls = [
        make_control(f"C{n}", 1e6, *((risk.id, "loss", 0.5) for risk in risks[n::50]))
        for n in range(50)
    ]
    assert list(compute_values(risks, *controls).values()) == pytest.approx([2e5 * exp(-2)] * 500)
