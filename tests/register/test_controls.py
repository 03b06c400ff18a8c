"""What controls are worth, alone and in sets, against arithmetic and brute force."""

from itertools import combinations
from math import prod

import numpy as np
import pytest

from riskxl.errors import InputError
from riskxl.register.analysis import ControlState
from riskxl.register.budget import Planner
from riskxl.register.controls import add_controls
from riskxl.register.model import EventKind, Evidence, Factor
from riskxl.reports.sections.controls import iter_plan_blocks
from tests.support.model_registers import analyze_risks, make_control, make_risk
from tests.support.portfolio_oracles import (
    PoissonGamma,
    approximate_by_simulation,
    compute_p99,
    draw_gaussian_ranks,
)

GAMMA = "gamma(2, 50000)"


def test_expected_loss_removed_p99_and_return():
    controls = (
        make_control("Rate", 20_000, ("A", "frequency", 0.5), ("B", "vulnerability", 0.25)),
        make_control("Size", 200_000, ("A", "loss", 0.3), ("B", "loss", 0.3)),
        make_control("Held", 40_000, ("A", "frequency", 0.2), in_place=True),
        make_control("Free", 0, ("B", "frequency", 1)),
    )
    risks = make_risk("A", frequency=2.5, loss=GAMMA), make_risk("B", frequency=1, loss=GAMMA)
    values = analyze_risks(*risks, controls=controls).control_values
    today = PoissonGamma(3, 2, 50_000)
    pairs = [
        (today, PoissonGamma(1.75, 2, 50_000)),
        (today, PoissonGamma(3, 2, 35_000)),
        (PoissonGamma(3.5, 2, 50_000), today),
        (today, PoissonGamma(2, 2, 50_000)),
    ]
    for value, (without, with_it) in zip(values, pairs, strict=True):
        assert value.mean_removed == pytest.approx(without.mean - with_it.mean)
        lowered = without.quantile(0.99) - with_it.quantile(0.99)
        assert value.p99_removed == pytest.approx(lowered, abs=1e-4 * today.quantile(0.99))
    assert [v.return_on_cost for v in values] == pytest.approx([5.25, -0.55, 0.25, None])


def test_control_affects_only_its_loss_form():
    both = make_risk("A", frequency=2, loss=100, secondary_chance=0.1, secondary_loss=5000)
    factors = ("loss", "secondary_chance", "secondary_loss", "frequency")
    controls = tuple(make_control(factor, 1, ("A", factor, 0.5)) for factor in factors)
    values = analyze_risks(both, controls=controls).control_values
    assert [value.mean_removed for value in values] == pytest.approx([100, 500, 500, 600])


def test_controls_combine_multiplicatively():
    controls = tuple(make_control(key, 1, ("A", "frequency", 0.6)) for key in "XY")
    analysis = analyze_risks(make_risk("A", frequency=10, loss=1000), controls=controls)
    assert analysis.totals[ControlState.PROPOSED].mean == pytest.approx(10_000 * 0.4 * 0.4)


@pytest.mark.parametrize("correlation", [0, 0.6])
def test_adding_control_increases_no_measure(correlation):
    risks = (
        make_risk("A", "G", frequency="negbin(3, 2)", loss="10k to 500k"),
        make_risk("B", "G", probability="10% to 40%", loss="100k to 2M"),
    )
    controls = [
        make_control("1", 1, ("A", "frequency", 0.001)),
        make_control("2", 1, ("B", "probability", 0.3), ("A", "vulnerability", 0.1)),
        make_control("3", 1, ("B", "loss", 0.002)),
    ]
    assessment = analyze_risks(*risks, correlations={"G": correlation}).assessment
    totals = (
        assessment.compute_total_with(add_controls(assessment, controls[:n])) for n in range(4)
    )
    measures = np.array([total.measures.to_tuple() for total in totals])
    assert (np.diff(measures, axis=0) <= 0).all()


def test_effect_on_p99_in_a_group_agrees_with_a_simulation():
    risks = (make_risk(key, "G", probability=1, loss="lognormal(10, 1)") for key in "AB")
    controls = (make_control("C", 1, ("A", "loss", 0.5)),)
    (value,) = analyze_risks(*risks, controls=controls, correlations={"G": 0.5}).control_values
    rng, years = np.random.default_rng(1), 1_000_000
    ranks = draw_gaussian_ranks(rng, 0.5, 2, years)
    losses = np.array([np.sort(rng.lognormal(10, 1, years))[each] for each in ranks])
    assert value.p99_removed == approximate_by_simulation(
        lambda x: compute_p99(x[0] + x[1]) - compute_p99(x[0] / 2 + x[1]), losses, value.p99_error
    )


@pytest.mark.parametrize("counted", list(EventKind))
def test_total_before_controls_uses_uncontrolled_posterior(counted):
    """The vulnerability is blank, and so exists only under the control."""
    analysis = analyze_risks(
        make_risk("A", frequency="gamma(2, 4)", loss=1000),
        controls=(make_control("C", 1, ("A", "vulnerability", 0.75), in_place=True),),
        evidence=(Evidence("E", "A", Factor.FREQUENCY, 7, years=2, counted=counted),),
    )
    # Conjugate updates: of gamma(2, 4) for threat events, and of gamma(2, 1) for loss events.
    today = 9 / 2.25 / 4 if counted is EventKind.THREAT_EVENTS else 9 / 3
    assert analysis.assessment.portfolio.mean == pytest.approx(1000 * today)
    assert analysis.totals[ControlState.BEFORE].mean == pytest.approx(4000 * today)
    assert analysis.control_values[0].mean_removed == pytest.approx(3000 * today)


@pytest.fixture(scope="module")
def overlapping():
    """A planner, and by brute force the cost and expected loss of every set of its controls."""
    rng = np.random.default_rng(5)
    sizes = dict(zip("ABCD", rng.integers(1, 90, 4) * 1000.0, strict=True))
    risks = [
        make_risk(key, frequency=2, loss=size, secondary_chance=0.2, secondary_loss=3 * size)
        for key, size in sizes.items()
    ]
    factors = ["frequency", "vulnerability", "loss", "secondary_chance", "secondary_loss"]
    effects = {
        f"C{n}": [(k, rng.choice(factors), rng.uniform(0.1, 0.8)) for k in rng.choice([*sizes], 2)]
        for n in range(9)
    }
    costs = {key: float(rng.integers(5, 60) * 1000) for key in effects}

    def mean(chosen):
        def compute_residual_mean(key, *names):
            cuts = (e[2] for c in chosen for e in effects[c] if e[0] == key and e[1] in names)
            return prod(1 - cut for cut in cuts)

        return sum(
            2
            * compute_residual_mean(k, *factors[:2])
            * size
            * (compute_residual_mean(k, "loss") + 0.6 * compute_residual_mean(k, *factors[3:]))
            for k, size in sizes.items()
        )

    sets = (chosen for n in range(10) for chosen in combinations(effects, n))
    outcomes = {chosen: (sum(map(costs.get, chosen)), mean(chosen)) for chosen in sets}
    controls = tuple(make_control(key, costs[key], *effects[key]) for key in effects)
    return Planner(analyze_risks(*risks, controls=controls).updated), outcomes


@pytest.mark.parametrize("budget", [0, 20_000, 75_000, 150_000, 1e9])
def test_plan_matches_brute_force(overlapping, budget):
    planner, outcomes = overlapping
    plan = planner.find_best_plan(budget)
    assert plan.mean_after == pytest.approx(min(m for c, m in outcomes.values() if c <= budget))
    chosen = tuple(control.id for control in plan.chosen)
    assert (plan.cost, plan.mean_after) == pytest.approx(outcomes[chosen])
    assert (plan.mean_before, plan.gap) == pytest.approx((outcomes[()][1], 0))


def test_frontier_spans_all_budgets_with_optimal_plans(overlapping):
    planner, outcomes = overlapping
    frontier = planner.compute_frontier()
    assert (frontier[0].cost, len(frontier[-1].chosen)) == (0, 9)
    for plan in frontier:
        best = min(mean for cost, mean in outcomes.values() if cost <= plan.cost)
        assert plan.mean_after == pytest.approx(best)


def test_unproved_plan_reports_optimality_gap(overlapping):
    planner, outcomes = overlapping
    plans = (
        planner.find_best_plan(budget, max_search_cost=1)
        for budget in range(10_000, 200_000, 10_000)
    )
    plan = max(plans, key=lambda plan: plan.gap)
    assert plan.mean_after - plan.gap <= min(m for c, m in outcomes.values() if c <= plan.budget)
    assert (
        "not proved the best: another might remove"
        in next(iter_plan_blocks(analyze_risks(), plan, [])).text
    )


@pytest.mark.parametrize(
    ("loss", "controls", "fragments"),
    [
        (1000, (), "no proposed controls"),
        (1000, (make_control("C", None, ("A", "loss", 0.5)),), "C has no Annual cost"),
        ("pareto(0.9, 1000)", (make_control("C", 1, ("A", "loss", 0.5)),), "loss is infinite"),
    ],
)
def test_planner_rejects_invalid_candidates(loss, controls, fragments):
    with pytest.raises(InputError, match=fragments):
        Planner(analyze_risks(make_risk("A", frequency=1, loss=loss), controls=controls).updated)
