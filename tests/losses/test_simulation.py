"""The simulation against the exact engine, and its promises about seeds and memory."""

import tracemalloc

import numpy as np
import pytest

from riskxl.errors import InputError
from riskxl.losses import simulate
from riskxl.notation import parse_distribution

FREQUENCIES = (
    "{n}",
    "negbin({n}, 1.5)",
    "binomial(12, {p})",
    "bernoulli({p})",
    "zero_inflated({p}, poisson({n}))",
    "pert(0, {n}, 12)",
    "0.05 to {n}",
    "gamma(0.5, {n})",
    "mixture(0.5, {n}, 0.5, poisson(3))",
    "sum(poisson(1), negbin({n}, 2))",
    "product(uniform(1, 9), beta(2, {n}))",
)
LOSSES = (
    "{x}",
    "lognormal(3, {s})",
    "pareto({s}, {x})",
    "gpd({p}, {x}, 5)",
    "gamma({s}, {x})",
    "weibull({s}, {x})",
    "pert(1, {x}, 5000)",
    "triangular(1, {x}, 5000)",
    "uniform(1, {x})",
    "normal({x}, 1)",
    "mixture(0.9, 1 to 9, 0.08, 50, 0.02, lognormal(13, {s}))",
    "splice(lognormal(2, 1), 30, pareto({s}, 30))",
    "sum({x}, gamma(2, 30), 1 to 90)",
    "product(poisson(4), 1 to {x})",
    "product(pert(1, 2, 9), 1 to {x})",
    "fair(2, 1 to {x})",
)
PROBABILITIES = ("", "{p}", "beta({s}, 3)", "pert(0, {p}, 1)", "product(beta(5, 2), {p})")


def make_random_model(seed):
    rng = np.random.default_rng(seed)

    def fill_template(form):
        n, x = 10 ** rng.uniform(-1, 1), 10 ** rng.uniform(1, 3)
        return form.format(n=n, x=x, p=rng.uniform(0.05, 0.95), s=rng.uniform(0.5, 3))

    forms = [
        FREQUENCIES[seed % len(FREQUENCIES)],
        LOSSES[seed % len(LOSSES)],
        rng.choice(PROBABILITIES),
    ]
    if rng.random() < 0.4:
        forms += [rng.choice(PROBABILITIES[1:]), rng.choice(LOSSES)]
    return f"fair({', '.join(fill_template(str(form)) for form in forms)})"


@pytest.mark.parametrize("text", [make_random_model(seed) for seed in range(80)])
def test_inversion_agrees_with_simulation(text):
    annual, years = parse_distribution(text), 100_000
    draws = simulate(annual, years, seed=7)
    for p in (0.5, 0.9, 0.99, 0.999):
        x, slack = annual.quantile(p), 4.5 * np.sqrt(p * (1 - p) / years)
        assert (draws < x * (1 - 1e-4)).mean() - slack <= p
        assert (draws <= x * (1 + 1e-4)).mean() + slack >= p
    limit = annual.quantile(0.99)
    capped = np.minimum(draws, limit)
    error = 4.5 * capped.std() / np.sqrt(years)
    assert annual.limited_expected_value(limit) == pytest.approx(capped.mean(), abs=error)


def test_draws_depend_on_the_seed_and_key_alone():
    annual = parse_distribution("fair(4, 1 to 90, beta(2, 3), 0.4, 5 to 50)")
    first = simulate(annual, 150_000, 5, "R-1", threads=1)
    assert np.array_equal(first, simulate(annual, 150_000, 5, "R-1", threads=3))
    for other in (simulate(annual, 150_000, 6, "R-1"), simulate(annual, 150_000, 5, "R-2")):
        assert abs(np.corrcoef(first, other)[0, 1]) < 4.5 / np.sqrt(150_000)


def test_high_rate_sampling_has_bounded_memory():
    tracemalloc.start()
    draws = simulate(parse_distribution("fair(binomial(5000000, 1), 2)"), 9, seed=1)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert draws.tolist() == [10_000_000] * 9
    assert peak < 20e6


def test_oversized_simulation_is_rejected():
    with pytest.raises(InputError, match="random draws"):
        simulate(parse_distribution("fair(1e6, 1 to 9)"), 1_000_000, seed=1)
