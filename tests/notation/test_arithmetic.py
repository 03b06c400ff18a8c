"""Operators, caps, floors, truncation and count tables."""

import re

import numpy as np
import pytest
from scipy import integrate, stats

from riskxl.distributions import (
    Beta,
    Capped,
    Constant,
    Product,
    Sum,
    scale_distribution,
    thin_count,
    thin_frequency,
)
from riskxl.errors import InputError
from riskxl.functions import CATALOGUE
from riskxl.losses import AnnualLoss
from riskxl.notation import parse_distribution, write_distribution
from riskxl.notation.numbers import detect_decimal_marks, find_currencies, find_multipliers

CAPPED_PRODUCT = "min((5k to 400k) * (20 to 150), 12M)"


@pytest.mark.parametrize(
    ("text", "equivalent"),
    [
        ("2 + 3 * 4", "14"),
        ("(2 + 3) × 4", "20"),
        ("2k x 3", "6000"),
        ("1e+5+1E+2", "100100"),
        ("+5 + +5", "10"),
        ("2 * +5", "10"),
        ("1 to +5", "1 to 5"),
        ("CHF 5.- + CHF 3.-", "8"),
        ("1/10 * 2", "0.2"),
        ("(1 in 10) * 2", "0.2"),
        ("1,500,000 + $2.5M", "4M"),
        ("100 * (1 + 50%)", "150"),
        ("((5k to 400k))", "5k to 400k"),
        ("5k to (400k * 20)", "5k to 8M"),
        ("(20-150) * (1 to 2)", "product(20 to 150, 1 to 2)"),
        ("2 * gamma(3, 4)", "gamma(3, 8)"),
        ("1 + poisson(2) * (1 to 2)", "sum(1, product(poisson(2), 1 to 2))"),
        ("MIN(12M, 5k to 400k)", "min(dist=5k to 400k, amount=3 * 4M)"),
    ],
)
def test_expression_equals_its_plain_form(text, equivalent):
    assert parse_distribution(text) == parse_distribution(equivalent)


@pytest.mark.parametrize(
    ("text", "readings"),
    [
        ("5k to 400k * 20", ["(5k to 400k) * 20", "5k to (400k * 20)"]),
        ("1 to 2 + 3", ["(1 to 2) + 3", "1 to (2 + 3)"]),
        ("2 × 3 to 50", ["2 * (3 to 50)", "(2 * 3) to 50"]),
        ("1-2+3", ["(1-2) + 3", "1 to (2 + 3)"]),
    ],
)
def test_ambiguous_range_is_refused_with_two_valid_readings(text, readings):
    with pytest.raises(InputError) as error:
        parse_distribution(text)
    assert re.findall('"(.*?)"', str(error.value))[1:] == readings
    assert len(set(map(parse_distribution, readings))) == 2


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("5k to 400k * 20 to 150", '"(5k to 400k) * (20 to 150)"'),
        ("min(2 * 3 to 5, 9)", '"2 * (3 to 5)" or "(2 * 3) to 5"'),
        ("1 in 10 * 2", '"(1 in 10) * 2" or "1 in (10 * 2)"'),
        ("1M +/- 200k", "margin of error"),
        ("1M +- 200k", "margin of error"),
        ("(1M to 2M) + 10%", "Multiply by (1 + 10%)"),
        ("(1 - 20%) * 5M", "or a subtraction"),
        ("(1M to 2M) / 2", "operator other than"),
        ("(500)", "its negative"),
        ("100k+", "nothing on one side"),
        ("2 ** 3", "nothing on one side"),
        ("1,500 * 3", "could be 1500 or 1.5"),
        ("min(50,000 to 200,000, 100,000)", "could separate two arguments"),
        ("(10 to 500k) * 2", "could start at 10 or at 10k"),
        ("(1 to 2)(3 to 4)", "not a number or a distribution"),
        ("(1 to 2) to 5", "uncertain bound"),
        ("min(1 to 2, -5)", "is -5. Give a cap of 0 or more"),
        ("min(1 to 2, 3 to 4)", "two uncertain arguments"),
        ("truncate(uniform(0, 1), 2, 3)", "low (2) and high (3). Widen"),
        ("truncate(1 to 2, 3, 2)", "Swap them"),
        ("count_table(0.5, 0.3)", "add up to 0.8. Make them add up to 1"),
        ("count_table(50, 50)", "p0 is 50"),
        ("count_table(1 to 2)", "numbers only"),
    ],
)
def test_error_names_value_and_remedy(text, message):
    with pytest.raises(InputError, match=re.escape(message)):
        parse_distribution(text)


def test_probability_expression_uses_betas_and_stays_within_one():
    beta = Beta.from_interval(0.05, 0.3)
    assert parse_distribution("min(5% to 30%, 25%)", True) == Capped(beta, 0.25)
    assert parse_distribution("(5% to 30%) * 50%", True) == Product((beta, Constant(0.5)))
    assert parse_distribution("min((1 to 4) * 10%, 1)", True).quantile(0.5) == pytest.approx(0.2)
    with pytest.raises(InputError, match="above 1"):
        parse_distribution("(5% to 30%) + 50%", True)


def test_decimal_marks_currencies_and_multipliers_are_found_inside_expressions():
    text = "min((1.500 € to 2,5 Mio €) * 1,5; 3 Mio)"
    expected = parse_distribution("min((1500 to 2.5M) * 1.5, 3M)")
    assert parse_distribution(text, decimal_mark=",") == expected
    assert detect_decimal_marks(text) == {","}
    assert detect_decimal_marks("(1.5 to 3) * 2") == {"."}
    assert detect_decimal_marks("min(1 to 5,2)") == set()
    assert find_currencies("min((5 to 9) * $20 + 3 EUR, £1M)") == {"$", "EUR", "£"}
    assert find_multipliers("(5k to 9k) * 20% + 3") == {"k", "%"}
    with pytest.raises(InputError, match="250000 or 250"):
        parse_distribution("2 * (250.000 to 900.000)", may_be_grouped=True)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("min(lognormal(12, 2), 5M)", 682_256.62),
        ("truncate(lognormal(12, 2), 0, 5M)", 486_342.89),
        (CAPPED_PRODUCT, 4_190_015.84),
        ("max(pareto(1.1, 1), 10)", 10 + 10**-0.1 / 0.1),
        ("min(pareto(0.5, 1), 100)", 19),
        ("truncate(count_table(0.5, 0.3, 0.2), 1, 2)", 1.4),
        ("min(5, 3)", 3),
        ("min(1 to 2, 0)", 0),
    ],
)
def test_mean_matches_reference(text, expected):
    assert parse_distribution(text).mean == pytest.approx(expected, rel=2e-8)


@pytest.mark.parametrize(
    ("text", "compute_sf"),
    [
        (
            "uniform(1, 9) * gamma(2, 5)",
            lambda x: integrate.quad(lambda u: stats.gamma.sf(x / u, 2, scale=5) / 8, 1, 9)[0],
        ),
        ("gamma(2, 20) + gamma(1.5, 20)", stats.gamma(3.5, scale=20).sf),
    ],
)
def test_cap_is_an_exact_atom(text, compute_sf):
    capped = parse_distribution(f"min({text}, 100)")
    assert capped.atoms.values.tolist() == [100]
    assert capped.atoms.mass == pytest.approx(compute_sf(100), rel=1e-5)
    assert capped.mean == pytest.approx(integrate.quad(compute_sf, 0, 100)[0], rel=1e-5)
    assert compute_sf(capped.quantile(0.5)) == pytest.approx(0.5, rel=1e-5)
    assert capped.quantile(0.99) == 100
    assert capped.tvar(0.99) == pytest.approx(100)


@pytest.mark.parametrize("rate", [0.1, 0.5, 3])
def test_annual_capped_product_matches_fft(rate):
    z = stats.norm.ppf(0.95)
    sigma = np.hypot(np.log(80), np.log(7.5)) / (2 * z)
    severity = stats.lognorm(sigma, scale=np.sqrt(5e3 * 400e3 * 20 * 150))
    step, levels = 500, [0.95, 0.99, 0.999]
    masses = np.diff(severity.cdf((np.arange(24_000) + 0.5) * step), prepend=0, append=1)
    cdf = np.fft.irfft(np.exp(rate * (np.fft.rfft(masses, 2**19) - 1))).cumsum()
    actual = parse_distribution(f"fair({rate}, {CAPPED_PRODUCT})").quantile(levels)
    assert actual == pytest.approx(step * cdf.searchsorted(levels), rel=1e-4, abs=step)


def test_count_table_is_a_frequency():
    table = parse_distribution("count_table(0.5, 0.3, 0.2)")
    loss = AnnualLoss(table, Constant(1e5))
    assert (loss.cdf(0), loss.quantile(0.99)) == pytest.approx((0.5, 2e5))
    assert thin_frequency(table, 0.5).probabilities == pytest.approx([0.7, 0.25, 0.05])
    # Under beta(1, 1), n events leave 0 to n with equal probability.
    uncertain = AnnualLoss(table, Constant(1), Beta(1, 1))
    assert uncertain.sf([0, 1]) == pytest.approx([0.15 + 0.4 / 3, 0.2 / 3])
    two_years = thin_count(Sum((table, table)), Constant(0.5))
    assert two_years.cdf([0, 1]) == pytest.approx([0.49, 0.84])


@pytest.mark.parametrize(
    ("frequency", "zero_probability", "thinned_zero_probability"),
    [
        ("2 * bernoulli(0.2)", 0.8, 0.85),
        ("poisson(2) + 1", 0, np.exp(-1) / 2),
        ("min(poisson(1), 1)", np.exp(-1), (1 + np.exp(-1)) / 2),
        ("2 * gamma(1, 1)", 1 / 3, 1 / 2),
        ("uniform(0, 1) * gamma(2, 1)", 1 / 2, 2 / 3),  # The product is exponential.
    ],
)
def test_expression_as_a_frequency(frequency, zero_probability, thinned_zero_probability):
    frequency = parse_distribution(frequency)
    actual = [
        AnnualLoss(each, parse_distribution("1k to 9k")).cdf(0)
        for each in (frequency, thin_frequency(frequency, 0.5))
    ]
    assert actual == pytest.approx([zero_probability, thinned_zero_probability], abs=1e-6)


@pytest.mark.parametrize("text", ["beta(2, 3)", "poisson(2)", "min(count_table(0.5, 0.5), 1)"])
def test_scaled_form_without_a_family_has_text(text):
    original = parse_distribution(text)
    restored = parse_distribution(write_distribution(scale_distribution(original, 1.1)))
    assert restored.mean == pytest.approx(1.1 * original.mean)
    assert restored.quantile(0.9) == pytest.approx(1.1 * original.quantile(0.9))


def generate_expression(rng, depth, size):
    """Return random notation, and `size` draws of it that use NumPy alone."""
    if depth == 0:
        low = int(rng.integers(1, 20))
        high = low * int(rng.integers(2, 20))
        log_sd = np.log(high / low) / (2 * stats.norm.ppf(0.95))
        return [
            lambda: (f"({low} to {high})", rng.lognormal(np.log(low * high) / 2, log_sd, size)),
            lambda: (f"uniform({low}, {high})", rng.uniform(low, high, size)),
            lambda: (f"gamma(2, {low})", rng.gamma(2, low, size)),
            lambda: (f"pert(0, {low}, {4 * low})", 4 * low * rng.beta(2, 4, size)),
            lambda: ("count_table(0.2, 0.5, 0.3)", rng.choice(3, size, p=[0.2, 0.5, 0.3])),
        ][rng.integers(5)]()
    text, draws = generate_expression(rng, depth - 1, size)
    other_text, other = generate_expression(rng, 0, size)
    low, high = (float(f"{x:.3g}") for x in np.quantile(draws, [0.2, 0.8]))
    inside = draws[(low <= draws) & (draws <= high)]
    return [
        (f"({text} + {other_text})", draws + other),
        (f"{text} * {other_text}", draws * other),
        (f"(2.5 * {text} + 3)", 2.5 * draws + 3),
        (f"min({text}, {high})", np.minimum(draws, high)),
        (f"max({text}, {low})", np.maximum(draws, low)),
        (f"truncate({text}, {low}, {high})", np.resize(inside, size)),
    ][rng.integers(6)]


@pytest.mark.parametrize("seed", range(40))
def test_random_expression_matches_simulation_and_round_trips(seed):
    size = 100_000
    text, draws = generate_expression(np.random.default_rng(seed), 2 + seed % 2, size)
    distribution = parse_distribution(text)
    assert parse_distribution(write_distribution(distribution)) == distribution
    restored = parse_distribution(write_distribution(scale_distribution(distribution, 1.25)))
    amounts = np.quantile(draws, [0.1, 0.5, 0.9]) * 1.001 + 1e-3
    tolerance = 8 / np.sqrt(size)  # Truncation repeats draws, which inflates the standard error.
    for candidate, scale in ((distribution, 1), (restored, 1.25)):
        assert abs(candidate.mean / scale - draws.mean()) <= tolerance * draws.std() + 1e-9, text
        expected = (draws[:, None] > amounts).mean(axis=0)
        assert candidate.sf(scale * amounts) == pytest.approx(expected, abs=tolerance / 2), text


@pytest.mark.parametrize(
    ("name", "arguments", "text"),
    [
        ("DIST_CAP", ["1 to 9", 5], "min(1 to 9, 5)"),
        ("DIST_FLOOR", ["1 to 9", 5], "max(1 to 9, 5)"),
        ("DIST_TRUNCATE", ["1 to 9", 2], "truncate(1 to 9, 2, 1e30)"),
        ("DIST_QUANTILES", [[0.1, None, 0.9], [1, None, 5]], "quantiles(10%, 1, 90%, 5)"),
        ("DIST_COUNT_TABLE", [[0.5, None, 0.5, None]], "count_table(0.5, 0, 0.5)"),
        ("LOSS_POST", ["pert(1, 2, 5)", [None, None]], "pert(1, 2, 5)"),
    ],
)
def test_worksheet_function_writes_the_notation(name, arguments, text):
    assert parse_distribution(CATALOGUE[name](*arguments)) == parse_distribution(text)


def test_loss_post_refuses_a_loss_below_the_threshold():
    with pytest.raises(InputError, match=r"losses: 40 is below the threshold \(50\)"):
        CATALOGUE["LOSS_POST"]("10 to 90", [40, 60], None, 50)
