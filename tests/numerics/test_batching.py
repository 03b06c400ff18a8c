"""A batch gives each model the statistics that it has alone."""

from math import cos, exp, log

import numpy as np
import pytest
from scipy import integrate, stats

from riskxl.distributions.base import compute_laplace_complements
from riskxl.distributions.counting import compute_pgf_complements
from riskxl.distributions.derived.mixed_counts import MixedPoisson
from riskxl.errors import AccuracyError, InputError
from riskxl.notation import parse_distribution
from riskxl.numerics.batching import Request, run_task, run_tasks
from riskxl.numerics.cache import clear_caches
from riskxl.numerics.laplace_grid import LaplaceGrid
from riskxl.numerics.roots import find_root
from riskxl.udfs import FAIR_ALE

MODEL_FORMS = (
    "fair(pert({r}, {r2}, {r5}), pert({x}, {x3}, {x20}), pert(0.1, 0.3, 0.8))",
    "fair({r}, {x} to {x20})",
    "fair(bernoulli(0.3), {x} to {x20})",
    "fair({r} to {r5}, {x} to {x3}, 10% to 60%)",
    "fair(pert({r}, {r2}, {r5}), {x} to {x20}, 0.4, 0.2, pert({x}, {x3}, {x20}))",
    "fair({r}, {x} to {x3}, 1, beta(2, 5), {x3} to {x20})",
    "fair(negbin({r}, 3), mixture(0.3, {x}, 0.7, gamma(2, {x})))",
    "sum(fair({r}, uniform({x}, {x3})), fair(0.3, {x20}))",
    "sum(normal({x}, {x3}), triangular({x}, {x3}, {x20}))",
)


def build_models(copy_count):
    """New objects and an empty cache, so that nothing is reused from an earlier computation."""
    clear_caches()
    rng, models = np.random.default_rng(7), []
    for form in MODEL_FORMS * copy_count:
        r, x = round(10 ** rng.uniform(-1.3, 1.3), 3), round(10 ** rng.uniform(3, 6))
        rates = {"r": r, "r2": round(2 * r, 3), "r5": round(5 * r, 3)}
        models.append(parse_distribution(form.format(**rates, x=x, x3=3 * x, x20=20 * x)))
    return models


def solve_statistics(model):
    statistics = []
    for p in (0.5, 0.95, 0.99):
        statistics.append((yield from model.solve_quantile(p)))
    statistics.append((yield from model.solve_tvar(0.99)))
    return [*statistics, *(yield from model.solve_sf(model.mean * np.array([0.5, 3])))]


def test_statistics_do_not_depend_on_the_batch():
    alone = [run_task(solve_statistics(model)) for model in build_models(6)]
    together = run_tasks(map(solve_statistics, build_models(6)))
    reversed_subset = run_tasks(map(solve_statistics, build_models(6)[::-2]))
    np.testing.assert_allclose(together, alone, rtol=1e-12, atol=0)
    np.testing.assert_allclose(reversed_subset, alone[::-2], rtol=1e-12, atol=0)


def test_transforms_on_different_grids_match_closed_forms():
    parameters = [(0.5, 3.0, 200.0), (4.0, 1e-4, 50.0), (30.0, 2.0, 4096.0)]
    models = [parse_distribution(f"gamma({shape}, {scale})") for shape, scale, _ in parameters]
    grids = [LaplaceGrid(period, 256) for *_, period in parameters]
    complements = compute_laplace_complements([*models, models[0]], [*grids, grids[0]])
    for (shape, scale, _), grid, row in zip(parameters, grids, complements, strict=False):
        np.testing.assert_allclose(row[:128], 1 - (1 + scale * grid.s[:128]) ** -shape, rtol=1e-8)
    np.testing.assert_array_equal(complements[3], complements[0])


def test_mixed_poisson_power_series_matches_closed_form():
    bounds = [(1e-6, 3e-6), (0.5, 4.0), (20.0, 170.0)]
    counts = [MixedPoisson(parse_distribution(f"uniform({low}, {high})")) for low, high in bounds]
    c = np.array([1e-12, 1e-3 + 0.02j, 0.3 - 0.6j, 1, 1.9 + 0.1j])
    actual = compute_pgf_complements(counts, np.tile(c, (len(counts), 1)))
    nodes, weights = np.polynomial.legendre.leggauss(200)
    for (low, high), row in zip(bounds, actual, strict=True):
        rates = low + (high - low) * (nodes + 1) / 2
        np.testing.assert_allclose(row, -np.expm1(-np.outer(c, rates)) @ weights / 2, rtol=1e-8)


def test_kernel_error_ends_only_the_task_that_causes_it():
    def invert_values(values):
        if 0 in values:
            raise AccuracyError("values has a 0.")
        return [1 / value for value in values]

    def solve_inverse(value):
        return (yield Request(invert_values, 1, (value,)))

    first, second, failed, last = run_tasks(map(solve_inverse, [1, 2, 0, 4]))
    assert (first, second, last) == (1, 0.5, 0.25)
    assert isinstance(failed, AccuracyError)


def test_column_equals_its_cells():
    rates = np.geomspace(0.05, 50, 300).tolist()
    clear_caches()
    column = FAIR_ALE([[rate] for rate in rates], "10k to 1M", stat="p99")
    clear_caches()
    cells = [[FAIR_ALE(rate, "10k to 1M", stat="p99")] for rate in rates[::23]]
    np.testing.assert_allclose(column[::23], cells, rtol=1e-12)


def test_column_reports_its_first_error():
    with pytest.raises(InputError, match=r"2.*tvar99\.99999 is above the limit"):
        FAIR_ALE(2, "10k to 1M", stat=[["p99"], ["tvar99.99999"], ["p101"]])


@pytest.mark.parametrize("p", [1e-4, 0.5, 0.95, 0.9999])
@pytest.mark.parametrize(
    ("text", "factor"),
    [
        ("beta(3, 9)", stats.beta(3, 9)),
        ("lognormal(1, 2)", stats.lognorm(2, scale=exp(1))),
        ("pareto(1.1, 5)", stats.pareto(1.1, scale=5)),
    ],
)
def test_product_quantile_matches_adaptive_quadrature(text, factor, p):
    amount = parse_distribution(f"product(uniform(1, 20), {text})").quantile(p)
    kinks = [amount / bound for bound in factor.support() if bound and 1 < amount / bound < 20]
    integral, _ = integrate.quad(lambda x: factor.cdf(amount / x), 1, 20, points=kinks, epsabs=0)
    assert abs(integral / 19 - p) < 1e-6 * min(p, 1 - p)


@pytest.mark.parametrize(
    ("function", "low", "high", "expected"),
    [
        (lambda x: exp(x) - 5, 9, -30, log(5)),
        (cos, 0, 3, np.pi / 2),
        (lambda x: (x - 1) ** 9, 0, 5, 1),
        (lambda x: 1 if x > 0.3 else -1, 0, 1, 0.3),
        (lambda x: x, 0, 1, 0),
    ],
)
def test_root_is_within_the_tolerance(function, low, high, expected):
    assert find_root(function, low, high, 1e-13) == pytest.approx(expected, abs=3e-13)
