"""Evidence against start dates, its discounting by age, and its effect on several experts."""

from math import exp, inf
from pathlib import Path

import numpy as np
import pytest
from pytest import approx
from scipy import stats

from riskxl.distributions import Beta
from riskxl.errors import InputError
from riskxl.ingest import read_register_from_tables
from riskxl.io.readers import load_register
from riskxl.register.assessment import assess_register
from riskxl.register.attribution import attribute_change
from riskxl.register.controls import compute_control_values
from riskxl.register.evidence import apply_evidence
from riskxl.register.sensitivity import compute_sensitivities
from tests.support.register_workbooks import (
    make_control_row,
    make_evidence_row,
    make_register,
    make_risk_row,
    make_tables,
)

CASES = Path(__file__).parents[1] / "data" / "defaults"
QUARTER_ENDS = ["2026-03-31", "2026-06-30", "2026-09-30", "2026-12-31"]
PHISHING = make_risk_row(frequency=100, v="beta(2, 38)", loss=10_000)
FIRST_CAMPAIGN = make_evidence_row("Vulnerability", 75, trials=1600, date="2026-09-30")
TRAINING = make_control_row("Vulnerability", 0.5, start="2027-01-01")


def compute_mean(*rows):
    return assess_register(make_register(*rows)).portfolio.mean


def build_campaigns(clicks, dates=QUARTER_ENDS):
    return [
        make_evidence_row("Vulnerability", count, trials=1600, key=f"E{index}", date=date)
        for index, (count, date) in enumerate(zip(clicks, dates, strict=True))
    ]


def update_click_rate(rows, **settings):
    sheets = make_tables([PHISHING], rows) | {"Settings": [list(pair) for pair in settings.items()]}
    (update,) = assess_register(read_register_from_tables(sheets)).evidence_updates
    return update


def build_experts(*rows, evidence=()):
    header = ["ID", "Expert", "Weight", "Frequency", "Loss"]
    sheets = make_tables([], evidence) | {"Risks": [header, *(["A", *row] for row in rows)]}
    return read_register_from_tables(sheets)


def test_existing_control_removes_stated_reduction():
    proposed = make_control_row("Vulnerability", 0.5, status="Proposed", start=None)
    before, after = (
        assess_register(make_register([PHISHING], [FIRST_CAMPAIGN], [c]))
        for c in (proposed, TRAINING)
    )
    assert [before.portfolio.mean, after.portfolio.mean] == approx([46_951.22, 23_475.61])
    removed = [compute_control_values(each)[0].mean_removed for each in (before, after)]
    assert removed == approx([23_475.61] * 2)


def test_evidence_before_and_after_a_control():
    later = make_evidence_row("Vulnerability", 30, trials=1600, key="E2", date="2027-03-31")
    assert compute_mean([PHISHING], [FIRST_CAMPAIGN, later], [TRAINING]) == approx(21_951.28)


def test_multiplier_is_averaged_over_the_window():
    rows = (
        [make_risk_row(frequency="gamma(4, 0.5)", loss=10_000)],
        [make_evidence_row("Frequency", 5, years=2)],
    )
    assert compute_mean(*rows, [make_control_row("Frequency", 0.6, start="2026-01-01")]) == approx(
        10_588.24
    )


def test_loss_events_observe_the_product_of_both_multipliers():
    controls = [
        make_control_row("Frequency", 0.5, start="2025-01-01"),
        make_control_row("Vulnerability", 0.8, key="C2", start="2026-01-01"),
    ]
    rows = [make_evidence_row("Frequency", 2, years=3, counts="Loss events")]
    exposure = 0.25 * (1 + 0.5 + 0.1)
    expected = 1000 * (4 + 2) / (0.5 + exposure) * 0.25 * 0.1
    assert compute_mean([make_risk_row(frequency="gamma(4, 2)", v=0.25)], rows, controls) == approx(
        expected
    )


@pytest.mark.parametrize(
    ("date", "start", "cell"),
    [("2026-09-30", None, "Controls!H2"), (None, "2027-01-01", "Evidence!H2")],
)
def test_unknown_order_names_the_blank_cell(date, start, cell):
    rows = [make_evidence_row("Vulnerability", 75, trials=1600, date=date)]
    with pytest.raises(InputError, match=f"^{cell}: .*order is unknown"):
        compute_mean([PHISHING], rows, [make_control_row("Vulnerability", 0.5, start=start)])


def test_control_on_another_factor_needs_no_date():
    controls = [
        make_control_row("Loss", 0.5, start=None),
        make_control_row("Frequency", 0.5, key="C2", start=None),
    ]
    assert compute_mean([PHISHING], [FIRST_CAMPAIGN], controls) == approx(46_951.22 / 4)


def test_events_under_a_complete_control_are_refused():
    with pytest.raises(InputError, match="removes all such events"):
        compute_mean([PHISHING], [FIRST_CAMPAIGN], [make_control_row("Vulnerability", 1)])


@pytest.mark.parametrize(
    ("name", "message"), [("control_in_place.xlsx", "Start date"), ("counts_blank.xlsx", "Counts")]
)
def test_ambiguous_case_is_refused(name, message):
    with pytest.raises(InputError, match=message):
        assess_register(load_register(CASES / name))


def test_negative_binomial_is_a_gamma_rate():
    rows = [make_risk_row(frequency="negbin(2, 4)")], [make_evidence_row("Frequency", 5, years=1)]
    assert compute_mean(*rows) == approx(1000 * (4 + 5) / (2 + 1))


@pytest.mark.parametrize("quarters", [[1], [0, 1, 0, 0]])
def test_event_in_partial_year_counts_as_full_trial(quarters):
    rows = [
        make_evidence_row("Probability", count, years=0.25, key=date, date=date)
        for count, date in zip(quarters, QUARTER_ENDS, strict=False)
    ]
    assert compute_mean([make_risk_row(p="beta(1, 9)")], rows) == approx(1000 * 2 / 11)


def test_falling_click_rate_is_discounted():
    update = update_click_rate(build_campaigns([146, 98, 55, 29]))
    assert update.after.mean < 0.03
    assert update.after.quantile(0.05) < 0.018 < update.after.quantile(0.95)
    assert "discounted by age" in update.observation_text
    assert not update.prior_data_conflict


def test_steady_click_rate_is_pooled():
    update = update_click_rate(build_campaigns([75, 81, 70, 77]))
    assert update.after == Beta(2 + 303, 38 + 6097)
    assert update.observation_text.endswith("pooled")


def test_drop_that_a_control_explains_is_not_drift():
    controls = [make_control_row("Vulnerability", 0.5, start="2026-07-01")]
    given = make_register([PHISHING], build_campaigns([160, 160, 80, 80]), controls)
    assert assess_register(given).evidence_updates[0].half_life == inf


def test_half_life_setting_discounts_from_as_of():
    rows = build_campaigns([160, 80], ["2025-01-01", "2026-01-01"])
    update = update_click_rate(rows, **{"Evidence half-life": 1, "As of": "2027-01-01"})
    assert (update.after.a, update.after.b) == approx((2 + 40 + 40, 38 + 360 + 760))


def test_undated_rows_are_refused_only_if_they_disagree():
    assert update_click_rate(build_campaigns([75, 81], [None, None])).after == Beta(158, 3082)
    with pytest.raises(InputError, match=r"Evidence!H2: .*more than sampling explains"):
        update_click_rate(build_campaigns([146, 29], [None, None]))


@pytest.mark.parametrize(
    ("name", "statistic", "expected"),
    [
        ("experts.csv", "mean", 200_000),
        ("experts.csv", "p99", 1e6),
        ("experts_loss.csv", "p99", 1_196_940),
    ],
)
def test_experts_are_mixed_as_whole_models(name, statistic, expected):
    portfolio = assess_register(load_register(CASES / name)).portfolio
    assert getattr(portfolio, statistic) == approx(expected, rel=1e-4)


def test_blank_factor_comes_from_each_other_expert():
    given = build_experts(["X", 1, 1, 100], ["Y", 3, 2, 1000], ["Z", 4, 5, None])
    expected = (1 * 100 + 3 * 2000 + 4 * 5 * (100 + 3 * 1000) / 4) / 8
    assessment = assess_register(given)
    assert assessment.portfolio.mean == approx(expected)
    no_loss = (exp(-1) + 3 * exp(-2) + 4 * exp(-5)) / 8
    assert assessment.compute_exceedance([0])[0] == approx(1 - no_loss)


def test_evidence_reweights_experts_by_marginal_likelihood():
    rows = ["X", 1, "gamma(2, 0.5)", 1000], ["Y", 2, 4, 100], ["Z", 1, "uniform(1, 9)", 10]
    given = build_experts(*rows, evidence=[make_evidence_row("Frequency", 6, years=2)])
    rates = np.linspace(1, 9, 80_001)
    likelihood = stats.poisson.pmf(6, 2 * rates)
    area = np.trapezoid(likelihood, rates)
    weights = np.array([stats.nbinom.pmf(6, 2, 0.5), 2 * stats.poisson.pmf(6, 8), area / 8])
    means = [1000 * 8 / 4, 400, 10 * np.trapezoid(likelihood * rates, rates) / area]
    assert assess_register(given).portfolio.mean == approx(weights @ means / weights.sum())


def test_expert_ruled_out_by_evidence_gets_no_weight():
    given = build_experts(
        ["X", 1, 0, 1000], ["Y", 1, 4, 100], evidence=[make_evidence_row("Frequency", 6, years=2)]
    )
    assert assess_register(given).portfolio.mean == approx(400)


def test_tornado_varies_the_expert_and_not_their_factors():
    (swing,) = compute_sensitivities(
        assess_register(build_experts(["X", 1, 10, 100], ["Y", 1, 0.2, 15_000]))
    )
    assert (swing.subject, swing.change_at_low, swing.change_at_high) == ("Expert", -1000, 1000)


@pytest.mark.parametrize(
    ("second_row", "label", "amount"),
    [
        (["Y", 1, 2, 500], "re-estimated loss", 200),
        (["Y", 3, 2, 300], "re-estimated", 125),
        (["Z", 1, 3, 100], "re-estimated", -150),
    ],
)
def test_change_of_an_expert_is_attributed(second_row, label, amount):
    old, new = (build_experts(["X", 1, 1, 100], row) for row in (["Y", 1, 2, 300], second_row))
    assert [
        (each.label, each.amount)
        for each in attribute_change(apply_evidence(old), apply_evidence(new)).changes
    ] == [(label, approx(amount))]
