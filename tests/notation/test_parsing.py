"""Distributions to and from text."""

from contextlib import suppress

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats

from riskxl import distributions as d
from riskxl.errors import InputError
from riskxl.losses import AnnualLoss
from riskxl.notation import FAMILIES, parse_distribution, write_distribution


@pytest.mark.parametrize(
    "text",
    [
        "pert(1000, 2500.5, 90000)",
        " PERT ( Max = 90k, MIN=$1k, mode=2500.5 ) ",
        "pert(1000,2500.5,90000,4)",
        "pert(1 000; 2500,5; 90 000)",
    ],
)
def test_spellings_of_one_distribution(text):
    assert write_distribution(parse_distribution(text)) == (
        "pert(min=1000, mode=2500.5, max=90000, gamma=4)"
    )


@pytest.mark.parametrize(
    "text", ["50k to 2M", "$50k - $2M", "50000–2000000", "50 000 TO 2 000 000"]
)
def test_a_range_is_the_lognormal_through_p5_and_p95(text):
    found = parse_distribution(text)
    assert stats.lognorm(found.sigma).ppf([0.05, 0.95]) * 2.718281828459045**found.mu == (
        pytest.approx([50_000, 2_000_000])
    )


@pytest.mark.parametrize(
    ("text", "ends"),
    [
        ("5% to 20%", [0.05, 0.2]),
        ("5 to 20%", [0.05, 0.2]),
        ("1 in 10000 to 1 in 100", [1e-4, 0.01]),
        ("0.1% to 99.9%", [0.001, 0.999]),
        ("0.5 to 0.501", [0.5, 0.501]),
    ],
)
def test_probability_range_is_beta(text, ends):
    found = parse_distribution(text, is_probability=True)
    assert stats.beta(found.a, found.b).ppf([0.05, 0.95]) == pytest.approx(ends, rel=1e-8)


@pytest.mark.parametrize(
    ("frequency", "loss", "mean"),
    [(3.1, "100k to 1M", 1_252_404), (0.5, "1 to 100k", 72_200), (0.5, "1000 to 100k", 13_320)],
)
def test_reference_means_of_ranges(frequency, loss, mean):
    assert frequency * parse_distribution(loss).mean == pytest.approx(mean, rel=5e-4)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("2M to 50k", r"low \(2,000,000\) is above high \(50,000\). Swap them"),
        ("0 to 50k", "low is 0. A lognormal stays above 0"),
        ("1 to 2M", "could start at 1 or at 1M"),
        ("0.1 to 20%", r"could start at 0\.1 or at 0\.1%"),
        ("pert(9, 5, 1)", "Swap them"),
        ("pert(1, 50, 9)", "most likely value"),
        ("pert(1,000, 2,000)", "could separate two arguments"),
        ("uniform(1,000)", "could separate two arguments"),
        ("pert(1, 2)", "lacks its max"),
        ("pert(1, 2, 3, min=1)", "min twice"),
        ("beta(1, c=2)", 'no argument "c"'),
        ("lognorm(1, 2)", "Did you mean lognormal"),
        ("lognormal(50000, 2000)", "logarithm of the amount"),
        ("lognormal(1, 2", "do not pair up"),
        ("poisson(1) - poisson(2)", "operator other than"),
        ("mixture(0.5, 1, 0.6, 2)", "add up to 1.1"),
        ("mixture(0.5, 1, 0.5)", "in pairs"),
        ("binomial(2.5, 0.1)", "whole number"),
        ("zero_inflated(0.5, 3)", "takes a count"),
        ("splice(uniform(0, 1), 5, pareto(2, 5))", "never apply"),
        ("__import__('os').getcwd()", "not a number or a distribution"),
        ("sum(" * 21 + "1" + ")" * 21, "nested over 20 deep"),
        ("1" * 40_000, "characters long"),
    ],
    ids=lambda value: value[:30],
)
def test_invalid_text_error_names_cause(text, message):
    with pytest.raises(InputError, match=message):
        parse_distribution(text)


positive, is_probability = st.floats(1e-3, 1e5), st.floats(0, 1)
ordered = st.lists(positive, min_size=3, max_size=3).map(sorted)
simple = st.one_of(
    st.builds(d.Constant, positive),
    st.builds(d.Lognormal, st.floats(-20, 20), st.floats(0.01, 5)),
    st.builds(d.Gamma, positive, positive),
    st.builds(d.Gpd, st.floats(-2, 2), positive, positive),
    st.builds(d.ZeroInflated, is_probability, st.builds(d.NegBin, positive, positive)),
    ordered.map(lambda bounds: d.Pert(*bounds)),
)
nested = st.recursive(
    simple,
    lambda inner: st.one_of(
        st.builds(d.Sum, st.tuples(inner, inner)),
        st.builds(d.Product, st.tuples(inner, inner)),
        st.builds(lambda w, a, b: d.Mixture((w, 1 - w), (a, b)), is_probability, inner, inner),
        st.builds(AnnualLoss, inner, inner, st.none() | st.builds(d.Beta, positive, positive)),
    ),
    max_leaves=6,
)


@settings(max_examples=50)
@given(nested.map(lambda inner: d.Sum((inner,))), st.sampled_from([None, ".", ","]))
def test_written_text_round_trips_in_every_locale(distribution, mark):
    assert parse_distribution(write_distribution(distribution), decimal_mark=mark) == distribution


numbers = st.sampled_from(
    ["0", "1", "-1", "0.5", "7", "1e30", "1e-300", "20%", "1 to 9", "", "a=1"]
)
calls = st.recursive(
    numbers,
    lambda inner: st.builds(
        lambda name, arguments: f"{name}({', '.join(arguments)})",
        st.sampled_from(sorted(FAMILIES)),
        st.lists(inner, min_size=1, max_size=4),
    ),
    max_leaves=6,
)


@settings(max_examples=600)
@given(calls | st.text() | st.text("sumpert(),;=0123 to%k.-"), st.booleans())
def test_nothing_but_an_input_error_is_raised(text, is_probability):
    with suppress(InputError):
        found = parse_distribution(text, is_probability)
        assert found.support[0] <= found.support[1]
