"""Registers that combine every modelling feature at random, against an independent simulation."""

import datetime
from random import Random

import numpy as np
import pytest

from riskxl.losses.measures import SD
from riskxl.notation import parse_distribution
from riskxl.register.analysis import RegisterAnalysis
from riskxl.register.model import Control, Effect, ExpertModel, Factor, Register, Risk, Settings
from tests.support import event_simulator as simulator
from tests.support.event_simulator import Row, Source

TRIAL_COUNT = 200_000
MAX_Z = 4.5  # Some 1,500 comparisons then fail by chance 1% of the time.
RANK_CORRELATION = 0.6
OCCURRENCES = [
    ("frequency", simulator.make_constant(0.8)),
    ("frequency", simulator.make_gamma(2, 0.5)),
    ("frequency", simulator.make_lognormal(-0.5, 0.5)),
    ("frequency", simulator.make_count_table(0.5, 0.3, 0.2)),
    ("probability", simulator.make_constant(0.3)),
    ("probability", simulator.make_beta(2, 3)),
]
PROBABILITIES = [simulator.make_constant(0.4), simulator.make_beta(2, 2), simulator.make_beta(1, 3)]
LOSSES = [
    simulator.make_constant(150_000),
    simulator.make_lognormal(11.5, 0.9),
    simulator.make_gamma(3, 60_000),
    simulator.make_capped(simulator.make_lognormal(12, 1), 400_000),
    simulator.make_product(simulator.make_lognormal(7, 0.6), simulator.make_lognormal(4.5, 0.5)),
]
# Each multiplier, and the reduction that gives it.
REDUCTIONS = {
    simulator.make_constant(0.6): "0.4",
    simulator.make_beta(4, 5): "beta(5, 4)",
    simulator.make_uniform(0.3, 0.8): "uniform(0.2, 0.7)",
}


def draw_estimates(random):
    estimates = {"loss": random.choice(LOSSES)}
    estimates["vulnerability"] = random.choice([*PROBABILITIES, simulator.make_constant(1)])
    if random.random() < 0.3:
        estimates["secondary_chance"] = random.choice(PROBABILITIES)
        estimates["secondary_loss"] = random.choice(LOSSES)
    return estimates


def draw_sources(random, group):
    sources = []
    for name, row_count in zip("AB", (random.randint(2, 3), random.randint(1, 2)), strict=True):
        rows = []
        for number in range(row_count):
            experts = [
                (weight, draw_estimates(random)) for weight in random.choice([[1], [1], [1, 3]])
            ]
            factors = random.sample(
                ["frequency", "vulnerability", "loss", "secondary_loss"], random.randint(0, 1)
            )
            multipliers = {factor: random.choice(list(REDUCTIONS)) for factor in factors}
            if "secondary_loss" in experts[0][1] or "secondary_loss" in experts[-1][1]:
                experts = experts[:1]  # A blank secondary loss would be borrowed.
            if "secondary_loss" not in experts[0][1]:
                multipliers.pop("secondary_loss", None)
            rows.append(Row(f"{name}{number}", experts, multipliers, random.choice(["North", ""])))
        multiplier = random.choice([None, None, *REDUCTIONS])
        sources.append(Source(*random.choice(OCCURRENCES), rows, multiplier, group))
    return sources


def build_register(sources):
    risks, controls = [], []

    def add_control(source, rows, name, multiplier):
        factor = Factor[(source.factor if name == "frequency" else name).upper()]
        reduction = parse_distribution(REDUCTIONS[multiplier], True)
        effects = tuple(Effect(row.id, factor, reduction) for row in rows)
        key = f"C{len(controls)}"
        controls.append(Control(key, key, effects, None, True, start_date=datetime.date.min))

    for source in sources:
        if source.multiplier:
            add_control(source, source.rows, "frequency", source.multiplier)
        for row in source.rows:
            experts = []
            for weight, specs in row.experts:
                texts = {
                    Factor[k.upper()]: v.text
                    for k, v in (specs | {source.factor: source.occurrence}).items()
                }
                estimates = {
                    f: parse_distribution(text, f.is_probability) for f, text in texts.items()
                }
                experts.append(ExpertModel(estimates, weight=weight))
            event = source.rows[0].id if len(source.rows) > 1 else ""
            risks.append(
                Risk(
                    row.id,
                    row.id,
                    tuple(experts),
                    group=source.group,
                    shared_event=event,
                    business_unit=row.unit,
                )
            )
            for name, multiplier in row.multipliers.items():
                add_control(source, [row], name, multiplier)
    settings = Settings(correlations={"G": RANK_CORRELATION} if sources[0].group else {})
    return Register(tuple(risks), controls=tuple(controls), settings=settings)


def assert_matches_mean(actual, values, error=None):
    tolerance = MAX_Z * np.hypot(np.std(values) / np.sqrt(len(values)), error or 0)
    assert actual == pytest.approx(np.mean(values), abs=tolerance + 3 / len(values))


def assert_matches_sample(result, totals):
    assert_matches_mean(result.mean, totals)
    sd, error = result.evaluate(SD)
    assert_matches_mean(sd**2, (totals - totals.mean()) ** 2, 2 * sd * (error or 0))
    for p in (0.8, 0.99):
        quantile = result.quantile(p)
        error = np.sqrt(p * (1 - p) * (1 / len(totals) + 1 / (result.year_count or np.inf)))
        assert np.mean(totals < quantile * (1 - 1e-4)) <= p + MAX_Z * error
        assert np.mean(totals <= quantile * (1 + 1e-4)) >= p - MAX_Z * error
    error = result.standard_errors and result.standard_errors.tvar99
    assert_matches_mean(
        result.tvar(0.99), quantile + np.maximum(totals - quantile, 0) / 0.01, error
    )


@pytest.mark.parametrize(
    "seed", [*range(4), *(pytest.param(seed, marks=pytest.mark.slow) for seed in range(4, 24))]
)
def test_random_register_matches_simulation(seed):
    random = Random(seed)
    group, years = "G" if seed % 4 == 3 else "", random.choice([1, 2, 3])
    sources = draw_sources(random, group)
    simulation = simulator.simulate_sources(sources, years, TRIAL_COUNT, seed, RANK_CORRELATION)
    analysis = RegisterAnalysis(build_register(sources), years)
    assessment, row_ids = analysis.assessment, list(simulation.totals)
    assert not assessment.unavailable_measures
    assert assessment.total.is_simulated == bool(group)
    assert_matches_sample(assessment.total, simulation.sum_totals(row_ids))
    for risk in assessment.risks:
        assert_matches_sample(risk.result, simulation.totals[risk.id])
    for subtotal in () if group else analysis.compute_subtotals("Business unit"):
        assert_matches_sample(subtotal.total, simulation.sum_totals(subtotal.risk_ids))

    amount = random.choice([110_000, 320_000])
    materiality = analysis.compute_materiality(amount)
    flags = simulation.flag_material_trials(row_ids, amount)
    assert_matches_mean(materiality.probability, flags, materiality.error)
    for row_id, (probability, error) in materiality.by_risk.items():
        assert_matches_mean(probability, simulation.flag_material_trials([row_id], amount), error)

    contributions = analysis.contributions
    assert sum(part.tail for part in contributions) == pytest.approx(assessment.portfolio.tvar99)
    worst = np.argsort(simulation.sum_totals(row_ids), kind="stable")[-TRIAL_COUNT // 100 :]
    for part in contributions:
        # The sample's own threshold adds about as much variance as its worst years have.
        losses = simulation.totals[part.risk.id][worst]
        error = np.hypot(part.tail_error, losses.std() / np.sqrt(len(worst)))
        assert_matches_mean(part.tail, losses, error)
