"""The four calculator templates: their saved values, and recalculation in LibreOffice."""

import math
from contextlib import contextmanager
from datetime import datetime
from functools import cache

import numpy as np
import openpyxl
import pytest
from openpyxl.utils import get_column_letter
from scipy import stats

from riskxl.errors import InputError
from riskxl.functions import CATALOGUE
from tests.support.libreoffice import open_workbook, without_cached_values
from tests.support.template_workbooks import (
    get_address,
    get_template_path,
    load_saved_values,
)

ARTICLE_MODEL = {
    **dict.fromkeys(["D22", "D24", "G27"]),
    "F10": 40,
    "F13": "beta(1.05, 10)",
    "F18": 0.4,
    "D23": "lognormal(4.382027, 0.4054651)",
    "G25": "lognormal(4.60517, 1.252763)",
}
LEAF_FACTORS = {
    **dict.fromkeys(["F10", "F13"]),
    "F11": 10,
    "F12": "20% to 80%",
    "F14": "pert(0.6, 0.85, 0.98)",
    "F15": "pert(0.59, 0.84, 0.97)",
}


@cache
def copy_without_saved_values(template):
    """The copy is shared between tests, which open it and never save it."""
    return without_cached_values(get_template_path(template))


@contextmanager
def open_with_changes(template, cells=None, **named):
    with open_workbook(copy_without_saved_values(template)) as book:
        book.set(
            {get_address(template, name): new_value for name, new_value in named.items()}
            | (cells or {})
        )
        yield book


@pytest.mark.parametrize(
    ("template", "expected"),
    [
        (
            "phishing",
            {"E46": 0.047352, "F46": 0.0479154, "G46": 0.0394853, "E5": 6 / 102},
        ),
        (
            "alert_triage",
            {"E5": 0.067, "H5": 0.268657, "K5": 0.00214362, "O13": 180, "O14": 490, "G14": 20},
        ),
        ("estimate_and_fit", {"E5": 618_210.24, "H5": 9_221_339.74, "N5": 2.242679}),
    ],
)
def test_saved_values_match_reference(template, expected):
    front_page = load_saved_values(template).worksheets[0]
    assert {cell: front_page[cell].value for cell in expected} == pytest.approx(expected, rel=1e-4)


def test_article_model_matches_reference():
    with open_with_changes("fair_scenario", ARTICLE_MODEL) as book:
        actual = [book.get(f"{column}5") for column in "BEHKN"]
    assert actual == pytest.approx([663.3512, 366.1917, 2322.591, 3974.164, 5446.11], rel=1e-4)


def test_shortcut_matches_simulated_count_times_severity():
    rng, years = np.random.default_rng(1), 1_000_000
    events = rng.poisson(40 * rng.beta(1.05, 10, years))
    secondary = rng.lognormal(math.log(100), math.log(3.5), years) * (rng.random(years) < 0.4)
    shortcut = events * (rng.lognormal(math.log(80), math.log(1.5), years) + secondary)
    with open_with_changes("fair_scenario", ARTICLE_MODEL) as book:
        quantiles = {0.5: book.get("H47"), 0.95: book.get("H49"), 0.99: book.get("H50")}
    for p, quantile in quantiles.items():
        below = np.mean(shortcut <= quantile)
        assert below == pytest.approx(p, abs=4 * math.sqrt(p * (1 - p) / years))


def test_shortcut_equals_annual_loss_for_constant_severity():
    annual_loss, count = "fair(300, 1000)", stats.poisson(300)
    shortcut = CATALOGUE["FAIR_SHORTCUT"](annual_loss, ["mean", "p95", 320_500])
    assert shortcut == pytest.approx([300_000, 1000 * count.ppf(0.95), count.sf(320)], rel=1e-6)


def test_shortcut_tvar_matches_closed_form():
    annual_loss = "fair(binomial(2, 1), uniform(0, 100))"
    assert CATALOGUE["FAIR_SHORTCUT"](annual_loss, "tvar90") == pytest.approx(190)


def test_zero_input_is_not_blank():
    with open_with_changes("fair_scenario", Vulnerability=0) as book:
        assert (book.get("I13"), book.get("B5")) == (0, 0)


def test_parent_factor_overrides_children():
    with open_with_changes("fair_scenario", Loss_events=0.1, Magnitude="100k to 1M") as book:
        actual = [book.get(cell) for cell in ("B5", "H5", "K5")]
        assert actual == pytest.approx([40400.13, 314179.1, 809772.2], rel=1e-4)
        assert book.get("I10") == "not used"


def test_leaf_factors_and_loss_forms_combine():
    forms = {"D22": 100, "D23": 200, "D24": "uniform(0, 100)", "G25": 1000, "G27": 500}
    with open_with_changes("fair_scenario", forms | LEAF_FACTORS, Secondary_chance=0.4) as book:
        assert book.get("B5") == pytest.approx(10 * 0.5 * 0.539044 * (350 + 0.4 * 1500), rel=1e-4)
        derived_means = [book.get(f"I{row}") for row in (9, 10, 13, 16, 17, 19)]
        assert derived_means == pytest.approx([5 * 0.539044, 5, 0.539044, 950, 350, 1500], rel=1e-4)


def test_histogram_is_conditional_on_a_loss():
    with open_with_changes("fair_scenario", Loss_events=0.001, Magnitude="100k to 1M") as book:
        edges, shares = zip(*book.get("Workings!K4:L24"), strict=True)
    severity = stats.lognorm(math.log(10) / 2 / stats.norm.ppf(0.95), scale=10**5.5)
    assert shares == pytest.approx(np.diff(severity.cdf([0, *edges[:-1], np.inf])), abs=1e-3)
    assert max(shares) < 0.25


@pytest.mark.parametrize(
    ("template", "cells", "mean_address", "p95_address"),
    [
        ("fair_scenario", {}, "B5", "H5"),
        pytest.param(
            "fair_scenario", LEAF_FACTORS | {"F19": "1k to 9k"}, "B5", "H5", marks=pytest.mark.slow
        ),
        pytest.param(
            "fair_scenario", {"F9": 0.1, "F16": "100k to 1M"}, "B5", "H5", marks=pytest.mark.slow
        ),
        ("phishing", {}, "K5", "N5"),
    ],
)
def test_exported_row_gives_the_same_results_in_a_register(
    template, cells, mean_address, p95_address
):
    with open_with_changes(template, cells) as book:
        expected = [book.get(mean_address), book.get(p95_address)]
        header, row = book.get(get_address(template, "Export_table"))
    register = openpyxl.load_workbook(get_template_path("risk_register"), read_only=True)
    assert tuple(header) == next(register["Risks"].values)[: len(header)]
    register.close()
    with open_workbook(copy_without_saved_values("risk_register")) as book:
        book.set({f"Risks!A2:{get_column_letter(len(row))}2": [row]})
        actual = [book.get("Overview!B5"), book.get("Overview!H5")]
    assert actual == pytest.approx(expected, rel=1e-4)


def test_phishing_trend_has_one_point_per_campaign():
    rows = load_saved_values("phishing")["Workings"]["T4:U15"]
    expected = {(46_063, 0.06), (46_154, 0.0525), (46_245, 0.0425), (46_336, 0.0325)}
    assert {(x.value, y.value) for x, y in rows} == expected


def test_triage_scales_to_a_low_base_rate():
    with open_with_changes("alert_triage", Base_rate=1e-5) as book:
        assert book.get("B13") == "Intrusion  0.0010%"
        assert (book.get("O12"), book.get("O13")) == ("In 1,000,000 events", pytest.approx(9))
        assert book.get("Workings!G11") < 1e-5


def test_five_losses_are_five_points():
    losses = [90_000, 31_000, 12_000, 4000, 1500]
    cells = {"Data!C2:C121": [[loss] for loss in losses + [""] * 115]}
    with open_with_changes("estimate_and_fit", cells) as book:
        points = set(map(tuple, book.get("Workings!P32:Q91")))
    assert points == {(loss, rank / 5) for rank, loss in enumerate(losses, 1)}


def test_phishing_recalculates_from_inputs():
    campaign_cells = {
        "D20:G20": [[46_400, 400, 25, 1]],
        "G16:G19": [[0]] * 4,
        "H16:H20": [["No"]] * 5,
    }
    with open_with_changes(
        "phishing", campaign_cells, Trained="No", Emails_a_year=500, Breach_loss=1000
    ) as book:
        clicks, breaches = 101 / 2002, 7 / 202
        expected = [clicks, breaches, 500 * clicks * breaches, 500_000 * clicks * breaches]
        assert [book.get(f"{column}5") for column in "BEHK"] == pytest.approx(expected, rel=1e-5)
        assert book.get("E45") == "none"


def test_phishing_breach_results_require_exercise_flags():
    with open_with_changes("phishing", {"H19": None}) as book:
        assert [book.get(f"{column}5") for column in "EHKN"] == [""] * 4
        assert "Exercise?" in book.get("B4")
        assert book.get("Export!E5").startswith("#")
        book.set({"H19": "Yes"})
        assert book.get("E5") == pytest.approx(6 / 102)
        assert "the breach rate is the benchmark" in book.get("B28")
        book.set({"G19:H19": [[0, "No"]]})
        assert book.get("E5") == pytest.approx(6 / (102 + 13))
        book.set({"G16:H19": [[0, "No"]] * 4})
        assert book.get("E48:F48") == [pytest.approx([0.0285714, 0.0338983], rel=1e-5)]
        book.set({"G19:H19": [[1, "Yes"]]})
        assert "An exercise cannot cause a breach" in book.get("B4")


def test_phishing_discounts_drifting_rate_and_pools_steady_rate():
    falling = [[1600, clicks] for clicks in (146, 98, 55, 29)]
    with open_with_changes("phishing", {"E16:F19": falling}) as book:
        mean, p5, p95 = book.get("F46:H46")[0]
        assert mean < 0.03
        assert p5 < 0.018 < p95
        assert "older campaigns are discounted" in book.get("B28")
        newest_first = [[46_000 - 90 * index, *row] for index, row in enumerate(falling[::-1])]
        book.set({"D16:F19": newest_first})
        assert book.get("F46") == pytest.approx(mean)
        book.set({"F16:F19": [[75], [81], [70], [77]]})
        assert book.get("F46") == pytest.approx(305 / 6407)
        assert "pooled" in book.get("B28")


def test_beta_drift_sorts_by_datetime():
    beta_drift = CATALOGUE["BETA_DRIFT"]
    dates = [datetime(2026, 12, day) for day in (22, 15, 8, 1)]
    assert beta_drift([29, 55, 98, 146], [1600] * 4, 2, 5, dates, "mean") < 0.03
    with pytest.raises(InputError, match="dates: cell 4"):
        beta_drift([29, 55, 98, 146], [1600] * 4, 2, 5, [*dates[:3], None], "mean")


def test_signal_chain_multiplies_odds():
    with open_with_changes(
        "alert_triage", {"E25": 0.3, "F25": 0.1, "G25": "Yes"}, Base_rate=0.001
    ) as book:
        odds = 0.001 / 0.999 * (0.9 / 0.05) * (0.6 / 0.08) * (0.5 / 0.99) * (0.7 / 0.1) * 3
        assert book.get("N5") == pytest.approx(odds / (1 + odds))
        assert book.get("O13") == pytest.approx(9)


def test_estimates_and_fits_recalculate_from_inputs():
    losses = stats.lognorm(1, scale=5000).ppf((np.arange(300) + 0.5) / 300)
    pasted = {"Data!C2:C301": losses[:, None].tolist(), "Data!A2:A37": [[2], [3], [4]] * 12}
    with open_with_changes("estimate_and_fit", pasted, Bad_loss=150_000) as book:
        assert book.get("N5") == pytest.approx(0.667909, rel=1e-5)
        assert book.get("Counts!G7") == "poisson(mean=36)"
        p95 = 5000 * math.exp(np.log(losses).std() * stats.norm.ppf(0.95))
        assert book.get("Losses!B26") == "lognormal"
        assert book.get("Losses!H26") == pytest.approx(p95, rel=1e-4)
        book.set(
            {"Losses!B40": "=MATCH(B28,B26:B31,0)", "Losses!B41": '=COUNTIF(D26:D31,"Chosen")'}
        )
        assert book.get("Losses!B40:B41") == [[3], [1]]


def test_fit_omitted_from_table_is_refitted():
    with open_with_changes("estimate_and_fit", {"Workings!K61": ""}) as book:
        assert book.get("Losses!G7").startswith("lognormal(mu=9.70")


def test_fit_error_is_displayed():
    with open_with_changes("estimate_and_fit", Recorded_from=1000) as book:
        assert ". losses: " in book.get("Losses!B4")


@pytest.mark.parametrize(
    ("template", "cell", "value", "message_address", "expected_text", "result_address"),
    [
        ("fair_scenario", "F13", 20, "J13", "20%", "B5"),
        ("fair_scenario", "F18", None, "J18", "Missing", "B5"),
        ("fair_scenario", "D22", "2M to 50k", "J22", "2,000,000", "B5"),
        ("phishing", "F16", 500, "I16", "more clicks than emails", "B5"),
        ("phishing", "G9", None, "I9", "Missing", "B5"),
        ("alert_triage", "G8", 2, "I8", "below 100%", "H5"),
        ("alert_triage", "G22", "Maybe", "J22", "Choose Yes or No", "N5"),
        ("estimate_and_fit", "G10", 100, "I10", "must be the larger", "E5"),
        ("estimate_and_fit", "Data!C5", -3, "Data!D5", "not above 0", "Losses!G7"),
    ],
)
def test_invalid_input_gives_message_and_no_result(
    template, cell, value, message_address, expected_text, result_address
):
    with open_with_changes(template, {cell: value}) as book:
        assert expected_text in book.get(message_address)
        assert book.get(result_address).startswith("#")
        assert expected_text in book.get(result_address[:-2] + "B4")
