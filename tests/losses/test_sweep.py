"""Seeded small registers with round probabilities, against exact enumeration."""

import random
from fractions import Fraction

import pytest
from typer.testing import CliRunner

from riskxl.cli.app import app
from riskxl.distributions import Sum
from riskxl.losses import portfolio_model
from riskxl.notation import parse_distribution
from tests.support.enumeration_oracle import Enumeration

PERCENTAGES = (1, 1, 1, 2, 5, 5, 5, 10, 10, 20, 25, 50, 50)
AMOUNTS = (10_000, 50_000, 100_000, 250_000, 1_000_000, 5_000_000, 50_000_000)
MAX_PERT_COUNT = 3  # The oracle's cost is exponential in it.
REGISTER_COUNT, QUICK_COUNT = 200, 12
SEEDS = [
    pytest.param(seed, marks=[pytest.mark.slow] * (seed >= QUICK_COUNT))
    for seed in range(REGISTER_COUNT)
]


def generate_risks(seed):
    rng, risks = random.Random(seed), []
    pert_count = rng.randint(0, MAX_PERT_COUNT)
    for index in range(rng.randint(max(pert_count, 1), 5)):
        low = mode = high = rng.choice(AMOUNTS)
        if index < pert_count:
            low = rng.choice([0, high // 10, high // 5, high // 2, high * 4 // 5])
            mode = rng.choice([low, high, (low + high) // 2, (3 * low + high) // 4])
        risks.append((Fraction(rng.choice(PERCENTAGES), 100), (low, mode, high)))
    return risks


def format_loss(loss):
    return f"pert{loss}" if loss[0] < loss[2] else str(loss[0])


@pytest.mark.parametrize("seed", SEEDS)
def test_total_matches_enumeration(seed):
    risks = generate_risks(seed)
    oracle = Enumeration(risks)
    texts = (f"fair(bernoulli({float(p)}), {format_loss(loss)})" for p, loss in risks)
    total = Sum(tuple(map(parse_distribution, texts)))
    for percent in (50, 90, 95, 99):
        actual, tail = total.quantile(percent / 100), Fraction(100 - percent, 100)
        assert oracle.compute_excess(actual * (1 + 1e-4), tail) <= 0, percent
        assert actual == 0 or oracle.compute_excess(actual * (1 - 1e-4), tail) > 0, percent
    p99 = total.quantile(0.99)
    expected = p99 + 100 * oracle.compute_stop_loss(p99)
    assert total.tvar(0.99) == pytest.approx(expected, rel=1e-4)
    bounds = {bound for _, loss in risks for bound in loss}
    for x in {*bounds, risks[0][1][2] + risks[-1][1][2]}:
        assert total.sf(x) == pytest.approx(oracle.compute_excess(x), rel=1e-4, abs=5e-9), x


@pytest.mark.parametrize("seed", SEEDS)
def test_report_has_every_statistic(seed, tmp_path, monkeypatch):
    # The simulated tail contributions would take most of the time, and are tested elsewhere.
    monkeypatch.setattr(portfolio_model, "_MAX_MEMBER_BLOCKS", 1)
    register, report = tmp_path / "register.csv", tmp_path / "report.html"
    rows = (
        f'R{index},{p * 100}%,"{format_loss(loss)}"'
        for index, (p, loss) in enumerate(generate_risks(seed))
    )
    register.write_text("\n".join(["ID,Probability,Loss", *rows]))
    result = CliRunner().invoke(app, ["run", str(register), "--out", str(report)])
    assert result.exit_code == 0, result.output
    assert "n/a" not in result.output
    assert "n/a" not in report.read_text(encoding="utf-8")
