"""The cheapest set of controls that meets tolerance, against brute force."""

from dataclasses import replace
from itertools import combinations
from math import prod

import numpy as np
import pytest
from scipy import stats

from riskxl.errors import InputError
from riskxl.register.analysis import RegisterAnalysis
from riskxl.register.budget import ToleranceOutcome
from riskxl.register.model import Register, TolerancePoint
from riskxl.register.tolerance_plan import describe_tolerance_plan, find_tolerance_plan
from tests.support.model_registers import make_control, make_risk

RATES = {"A": 1.0, "B": 2.0, "C": 1.5}
LOSS_SCALE = 1000
LINE = (TolerancePoint(1000, 0.62), TolerancePoint(8000, 0.02))


def make_register(seed, tolerance=LINE):
    """Exponential losses of one scale, so any total is a Poisson mixture of gamma distributions."""
    rng = np.random.default_rng(seed)
    risks = tuple(
        replace(
            make_risk(key, frequency=rate, loss=f"gamma(1, {LOSS_SCALE})"),
            business_unit="Retail" if key == "A" else "",
        )
        for key, rate in RATES.items()
    )
    controls = tuple(
        replace(
            make_control(
                f"C{index}",
                float(rng.integers(1, 50)),
                *((key, "frequency", round(rng.uniform(0.3, 0.7), 2)) for key in keys),
            ),
            one_off_cost=float(rng.integers(0, 50)),
        )
        for index, keys in enumerate(["A", "B", "C", "AB", "BC", "AC", "A", "B"])
    )
    return Register(risks, controls=controls, tolerance=tolerance)


def is_within(chosen, points, keys):
    effects = [effect for control in chosen for effect in control.effects]
    rate = sum(
        RATES[key] * prod(1 - e.reduction.mean for e in effects if e.risk_id == key) for key in keys
    )
    losses = np.geomspace(points[0].loss, points[-1].loss, 200)
    counts = np.arange(1, 40)[:, None]
    curve = (stats.poisson.pmf(counts, rate) * stats.gamma.sf(losses / LOSS_SCALE, counts)).sum(0)
    return (curve <= np.geomspace(points[0].probability, points[-1].probability, 200)).all()


def sum_outlays(chosen):
    return sum(control.annual_cost + control.one_off_cost for control in chosen)


def find_plan(register, *arguments):
    return find_tolerance_plan(RegisterAnalysis(register).assessment, *arguments)


@pytest.mark.parametrize("unit_line", [(), (TolerancePoint(500, 0.15, business_unit="Retail"),)])
@pytest.mark.parametrize("seed", range(3))
def test_plan_is_the_cheapest_set_within_every_line(seed, unit_line):
    register = make_register(seed, LINE + unit_line)
    subsets = (chosen for size in range(9) for chosen in combinations(register.controls, size))

    def is_sufficient(chosen):
        return is_within(chosen, LINE, "ABC") and (
            not unit_line or is_within(chosen, unit_line, "A")
        )

    cheapest = next(filter(is_sufficient, sorted(subsets, key=sum_outlays)))
    plan = find_plan(register)
    assert (plan.outcome, plan.cost) == (ToleranceOutcome.CHEAPEST, sum_outlays(cheapest))
    assert is_sufficient(plan.chosen)
    assert "No cheaper set does" in describe_tolerance_plan(plan, "")


def test_unproved_plan_still_meets_tolerance():
    plan = find_plan(make_register(0), 4)
    assert plan.outcome is ToleranceOutcome.NOT_PROVED
    assert is_within(plan.chosen, LINE, "ABC")
    assert "not proved the cheapest" in describe_tolerance_plan(plan, "")


@pytest.mark.parametrize(
    ("probability", "outcome", "fragment"),
    [
        (0.99, ToleranceOutcome.ALREADY_WITHIN, "already within"),
        (0.001, ToleranceOutcome.NOT_ACHIEVABLE, "all of them, tolerance is still breached at 1"),
    ],
)
def test_no_control_is_chosen_if_none_is_needed_or_enough(probability, outcome, fragment):
    plan = find_plan(make_register(0, (TolerancePoint(1000, probability),)))
    assert (plan.outcome, plan.chosen, plan.mean_after) == (outcome, (), pytest.approx(4500))
    assert fragment in describe_tolerance_plan(plan, "")


@pytest.mark.parametrize(
    ("changes", "fragment"),
    [({"is_filtered": True}, "filter"), ({"tolerance": ()}, "no tolerance")],
)
def test_plan_requires_an_unfiltered_register_with_a_tolerance(changes, fragment):
    with pytest.raises(InputError, match=fragment):
        find_plan(replace(make_register(0), **changes))
