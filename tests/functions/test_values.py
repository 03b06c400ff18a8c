"""Right answers, computed with SciPy or by hand, as the worksheet functions give them."""

import math

import pytest

from riskxl.errors import InputError
from riskxl.functions import CATALOGUE

MIXTURE = "mixture(0.9, lognormal(9, 0.8), 0.1, lognormal(14, 1))"
TEN_THOUSAND_PARETO = [1.1, 10_000 / 2 ** (1 / 1.1)]

DISTRIBUTIONS = [
    (
        ("LOGN_FROM_Q", 50_000, 0.5, 2_000_000, 0.95),
        {"mu": 10.819778, "sigma": 2.242679, "mean": 618_210.24, "p99": 9_221_339.74},
    ),
    (("LOGN_FROM_Q", 2_000_000, 0.95, 50_000, 0.5), {"sigma": 2.242679}),
    (("LOGN_FROM_Q", 1, 0.5, 3, 0.95), {"sigma": 0.667909}),
    (("LOGN_FROM_Q", 1, 0.5, 30, 0.95), {"sigma": 2.067781}),
    (("LOGN_FROM_CI", 10, 1000), {"p5": 10, "median": 100, "p95": 1000}),
    (("LOGN_FROM_CI", 10, 1000, 0.8), {"p10": 10, "p90": 1000}),
    (("LOGN_FROM_MEAN", 100, 10), {"mu": 4.60020, "sigma": 0.0997513}),
    (("BETA_FROM_Q", 0.0394853, 0.05, 0.0569850, 0.95), {"a": 77, "b": 1530}),
    (("BETA_FROM_RATE", 0.05), {"a": 6, "b": 96, "mode": 0.05}),
    (("BETA_FROM_RATE", 0.05, 20), {"a": 2, "b": 20}),
    (
        ("BETA_POST", 75, 1600, 2, 5),
        {"a": 77, "b": 1530, "mode": 0.0473520, "mean": 0.0479154}
        | {"p5": 0.0394853, "p95": 0.0569850},
    ),
    (("BETA_POST", 75, 1600), {"a": 76, "b": 1526, "mean": 0.0474407}),
    (("BETA_POST", [[30], [None], [45]], [[600], [""], [1000]]), {"a": 76, "b": 1526}),
    (("BETA_POST", 0, 75, 6, 96), {"a": 6, "b": 171, "mean": 0.0338983, "mode": 0.0285714}),
    (("BETA_POST", 0, 0, 6, 96), {"a": 6, "b": 96}),
    (("GAMMA_POST", 0, 5), {"shape": 0.5, "mean": 0.1}),
    (("GAMMA_POST", [1, 2], [1.5, 2.5], 2, 1), {"shape": 5, "scale": 0.2}),
    (("DIST_OF", "Poisson", [2.5, None, ""]), {"p95": 5, "mean": 2.5, "sd": 2.5**0.5}),
    (("DIST_OF", "negbin", [[2.5], [3]]), {"p95": 7, "sd": (1.83333 * 2.5) ** 0.5}),
    (("DIST_OF", "lognormal", [math.log(10_000), 1]), {"p95": 51_802.5, "p99": 102_404.7}),
    (("DIST_OF", "pareto", TEN_THOUSAND_PARETO), {"p95": 81_113.1, "p99": 350_363.0}),
    (("DIST_OF", "Zero-inflated", ["25%", "poisson(4)"]), {"mean": 3}),
    (("DIST_OF", "pert", ["10k", "20k", "60k"]), {"mean": 25_000}),
    (
        ("DIST_MIX", [0.9, 0.1, None], ["lognormal(9, 0.8)", "lognormal(14, 1)", None]),
        {"median": 9061.30, "p95": 1_202_604},
    ),
    (("DIST_PERT", 0, 10, 100, 1), {"p95": 80.6653}),
    (("DIST_PERT", 5, 5, 5), {"p1": 5, "p99": 5, "sd": 0}),
    (("DIST_PERT", 0, 10, 100, 0), {"p25": 25, "p95": 95}),
    (("DIST_PERT", 0, 0, 1), {"mean": 1 / 6, "median": 1 - 0.5 ** (1 / 5)}),
    (("DIST_SPLICE", "uniform(0, 100)", 90, "pareto(2, 90)"), {"median": 50, "mean": 58.5}),
    (("DIST_SUM", ["uniform(0, 1)", None, "uniform(0, 1)"]), {"p12.5": 0.5, "mean": 1}),
    (("DIST_SUM", [None, "uniform(0, 1)"]), {"p25": 0.25}),
    (("DIST_PRODUCT", "lognormal(1, 0.3)", "lognormal(2, 0.4)"), {"p95": 45.7153}),
    (("DIST_PRODUCT", 10, "60% to 99%"), {"p5": 6, "p95": 9.9, "p100": 10}),
    (("FAIR_LOSS", 4, f"lognormal({math.log(100)}, {math.log(3)})"), {"mean": 731.385}),
    (("FAIR_LOSS", 0.1, 1_000_000), {"median": 0, "p95": 1_000_000}),
    (("FAIR_LOSS", "bernoulli(1)", 100, None, 0.1, 1000), {"p89": 100, "p91": 1100}),
    (("FAIR_LOSS", "bernoulli(1)", 0, None, 1, "sum(10, 10)"), {"mean": 20}),
    (("FAIR_LOSS", "bernoulli(1)", 0, None, 0, "sum(10, 10)"), {"mean": 0}),
    (("FAIR_LOSS", "pert(0.05, 0.1, 0.2)", 1), {"mean": 0.108333}),
    (("FAIR_LOSS", "bernoulli(0.05)", 100), {"tvar95": 100}),
]

NUMBERS = [
    (("BAYES_FLIP", 0.02, 0.9, 0.05), 0.268657),
    (("BAYES_FLIP", 0.02, 0.9, 0.05, False), 0.00214362),
    (("BAYES_FLIP", 0.02, 0.9, 0.05, 0.0), 0.00214362),
    (("BAYES_FLIP", 0.02, 0.9, 0.05, "Yes"), 0.268657),
    (("BAYES_POST", 0.01, 0.98, 0.05), 0.196),
    (("BAYES_POST", 0.1, 0.9, 0.09), 1),
    (("FAIR_ALE", 3.1, "100k to 1M"), 1_252_404),
    (("FAIR_ALE", 0.5, "1 to 100k"), 72_200),
    (("FAIR_ALE", 0.5, "1000 to 100k"), 13_320),
    (("FAIR_ALE", 1, "pareto(0.9, 1000)"), math.inf),
    (("FAIR_VULN", "pert(0.6, 0.85, 0.98)", "pert(0.59, 0.84, 0.97)"), 0.539044),
    (("FAIR_VULN", "pert(0.6, 0.85, 0.98)", "pert(0.63, 0.87, 0.99)"), 0.421411),
    (("FAIR_VULN", "pert(60, 85, 98)", "pert(63, 87, 99)"), 0.421411),
    (("FAIR_VULN", "normal(53, 3)", "normal(48, 4)"), 0.841345),
    (("FAIR_VULN", "lognormal(0, 0.6)", "lognormal(4, 0.8)"), 3.16712e-5),
    (("FAIR_VULN", "normal(0.3, 0.0001)", "uniform(0, 1)"), 0.3),
    (("FAIR_VULN", "sum(gamma(1, 1), gamma(1, 1))", "gamma(1, 1)"), 0.75),
    (("FAIR_VULN", "poisson(3)", "poisson(3)"), 0.416671),
    (("FAIR_VULN", "pareto(0.5, 1)", "pareto(1.5, 1)"), 0.75),
    (("FAIR_VULN", "uniform(0, 1)", 0.3), 0.7),
    (("FAIR_VULN", 0.3, "uniform(0, 1)"), 0.3),
    (("FAIR_VULN", 0.5, 0.5), 0),
    (("FAIR_VULN", "60% to 99%", 0.99), 0.05),
    (("FAIR_VULN", "60% to 99%", 1), 0),
    (("DIST_EXCEED", "fair(0.1, 1000000)", 0), 1 - 0.904837),
    (("DIST_STAT", MIXTURE, "median"), 9061.30),
]

REFUSED = [
    (("LOGN_FROM_Q", 2_000_000, 0.5, 50_000, 0.95), "2,000,000"),
    (("LOGN_FROM_Q", 0, 0.05, 100, 0.95), "x1: 0 is not above 0"),
    (("LOGN_FROM_Q", 1, 0.5, 100, 1), "p2: 1 is a certainty"),
    (("LOGN_FROM_CI", 900_000, 50_000), r"low \(900,000\).*high \(50,000\)"),
    (("DIST_PERT", 10, 5, 20), r"most likely value \(5\) is outside"),
    (("BETA_POST", 1600, 75), r"events \(1,600\) is more than trials \(75\)"),
    (("BETA_POST", [9, 0], [5, 100]), r"events \(9\) is more than trials \(5\)"),
    (("BETA_POST", 0.05, 100), "events: 0.05 is not a whole number"),
    (("BETA_POST", -1, 100), "events: -1 is negative"),
    (("BETA_POST", [3, 5], 100), "events and trials differ in size"),
    (("BETA_POST", [3, None], [10, 10]), "events: cell 2 of the range is blank"),
    (("BETA_POST", 1, 2, 1, 1, "sigma"), "stat: .*sigma"),
    (("GAMMA_POST", 1, 0), "years: 0 is not above 0"),
    (("WILSON_CI", 0, 0), "trials: 0"),
    (("BAYES_FLIP", 0.5, 0, 0), "never comes"),
    (("BAYES_FLIP", 0.5, 1, 1, False), "always comes"),
    (("BAYES_POST", 0.1, 0.9, 0.05), "marginal: 0.05 is impossible.*between 0.09 and 0.99"),
    (("BAYES_POST", 0.9, 0.1, 0.5), "marginal: 0.5 is impossible.*between 0.09 and 0.19"),
    (("BAYES_POST", 0, 0.9, 0), "marginal: 0 means"),
    (("BAYES_TREE", [0.5, 0.4], [0.9, 0.1]), "priors: the probabilities add up to 0.9"),
    (("BAYES_TREE", [0.5, 0.5], [[0.9, 0.1], [0.5, 0.2]]), "likelihoods: row 2: .* 0.7"),
    (("BAYES_TREE", [0.5, 0.5], [[0.9], [0.5], [0.1]]), "likelihoods: 3 rows"),
    (("BAYES_TREE", [0.5, 0.5], [[0.9], [None]]), "likelihoods: a cell of the range is blank"),
    (("BAYES_TREE", [0.5, 0.5], [0.9, 0.1], ["a", "b", "c"]), "hypotheses: 3 names"),
    (("FAIR_ALE", 1, "normal(100, 50)"), "loss: .*negative"),
    (("FAIR_ALE", -1, 100), "frequency: .*-1"),
    (("FAIR_ALE", 1, 100, None, 0.1), "secondary"),
    (("FAIR_ALE", 1, 100, None, None, 1000), "secondary"),
    (("FAIR_VULN", "pert(60, 85, 98)", 0.8), "different scales"),
    (("FAIR_VULN", "0.5 to 0.8", "60 to 90"), "different scales"),
    (("DIST_OF", "cauchy", [1, 2]), "family: 'cauchy'.*lognormal"),
    (("DIST_OF", "pert", [1, None, 3, 4]), "parameters: a blank"),
    (("DIST_OF", "lognormal", [1, 2, 3]), "parameters: "),
    (("DIST_MIX", [0.9, 0.2], [1, 2]), "weights: .*1.1"),
]


def call_function(name, *arguments, **named):
    return CATALOGUE[name](*arguments, **named)


@pytest.mark.parametrize(("formula", "statistics"), DISTRIBUTIONS, ids=str)
def test_statistics_match_directly_and_via_notation(formula, statistics):
    expected = pytest.approx(list(statistics.values()), rel=5e-5)
    names = [[word] for word in statistics]
    for result in (
        call_function(*formula, stat=names),
        call_function("DIST_STAT", call_function(*formula), names),
    ):
        assert ([row[0] for row in result] if len(names) > 1 else [result]) == expected


@pytest.mark.parametrize(("formula", "expected"), NUMBERS, ids=str)
def test_scalar_results(formula, expected):
    assert call_function(*formula) == pytest.approx(expected, rel=5e-5)


@pytest.mark.parametrize(("formula", "message"), REFUSED, ids=lambda value: str(value)[:60])
def test_impossible_input_is_refused(formula, message):
    with pytest.raises(InputError, match=message):
        call_function(*formula)


def test_functions_compose():
    loss = call_function("LOGN_FROM_Q", 50_000, 0.5, 2_000_000, 0.95)
    mean = call_function("FAIR_ALE", 0.3, loss, call_function("BETA_POST", 75, 1600))
    assert mean == pytest.approx(0.3 * 618_210.24 * 76 / 1602)


def test_wilson_intervals_follow_range_orientation():
    article, none, every = [0.0375589, 0.0583617], [0, 0.277533], [0.722467, 1]
    rows = [pytest.approx(ends, rel=1e-5) for ends in (article, none, every)]
    assert call_function("WILSON_CI", 75, 1600) == rows[:1]
    assert call_function("WILSON_CI", [[75], [0], [10]], [[1600], [10], [10]]) == rows
    lows, highs = call_function("WILSON_CI", [[75, 0, 10]], [[1600, 10, 10]])
    assert [list(ends) for ends in zip(lows, highs, strict=True)] == rows


def test_the_tree_of_one_signal():
    header, *paths = call_function(
        "BAYES_TREE", [0.02, 0.98], [0.9, 0.05], ["Intrusion", "Benign"], "Alert"
    )
    assert header[4:] == ["Joint", "Marginal", "Posterior"]
    assert [path[:2] for path in paths] == [
        [outcome, cause] for outcome in ("Alert", "No signal") for cause in ("Intrusion", "Benign")
    ]
    assert [path[2:] for path in paths] == [
        pytest.approx(path, rel=1e-5)
        for path in (
            [0.02, 0.9, 0.018, 0.067, 0.268657],
            [0.98, 0.05, 0.049, 0.067, 0.731343],
            [0.02, 0.1, 0.002, 0.933, 0.00214362],
            [0.98, 0.95, 0.931, 0.933, 0.997856],
        )
    ]


def test_the_tree_of_monty_hall():
    # The guest has picked the first door. Rows: where the car is. Columns: the door opened.
    opens = [[0, 0.5, 0.5], [0, 0, 1], [0, 1, 0]]
    _, *paths = call_function("BAYES_TREE", [1 / 3] * 3, opens)
    assert paths[5][:2] == ["Outcome 2", "Hypothesis 3"]
    posteriors = ["", "", "", 1 / 3, 0, 2 / 3, 1 / 3, 2 / 3, 0]
    assert [path[6] for path in paths] == pytest.approx(posteriors)


def test_insurance_percentile_and_tvar_of_a_capped_uniform():
    # The insurer pays up to 50 above a deductible of 20, so a loss x above 70 retains x - 50.
    arguments = "uniform(0, 100)", 20, 50, None, None
    actual = call_function("INSURANCE_NET", *arguments, ["p90", "tvar90"])
    assert actual == pytest.approx([40, 45], rel=1e-4)
