"""Contributions to the worst years and their totals."""

from dataclasses import replace
from math import inf

import pytest

from riskxl.register.drivers import compute_subtotals
from tests.support.model_registers import analyze_risks, make_risk
from tests.support.portfolio_oracles import PoissonGamma

RATES = {"A": 0.5, "B": 3, "C": 1.5}


@pytest.fixture(scope="module")
def parts():
    """With one size of loss, each risk's part of any year is in proportion to its rate."""
    labels = {"A": ("Cyber", "Ann"), "B": ("Fraud", "Ann"), "C": ("cyber", "")}
    risks = (
        make_risk(k, "", *labels[k], frequency=n, loss="gamma(2, 50000)") for k, n in RATES.items()
    )
    return analyze_risks(*risks).contributions


def test_contributions_match_closed_form_and_sum_to_tvar99(parts):
    tvar99 = PoissonGamma(5, 2, 50_000).tvar(0.99)
    assert [part.risk.id for part in parts] == ["B", "C", "A"]
    assert sum(part.tail for part in parts) == pytest.approx(tvar99, rel=1e-4)
    for part in parts:
        assert part.tail_error == 0
        assert part.tail == pytest.approx(tvar99 * RATES[part.risk.id] / 5, rel=1e-4)


def test_totals_by_category_and_owner(parts):
    tail = {part.risk.id: part.tail for part in parts}
    categories = compute_subtotals(parts, lambda risk: risk.category)
    owners = compute_subtotals(parts, lambda risk: risk.owner)
    assert [(t.name.lower(), t.risks, t.mean, t.tail) for t in (*categories, *owners)] == [
        ("fraud", 1, 300_000, tail["B"]),
        ("cyber", 2, 200_000, tail["A"] + tail["C"]),
        ("ann", 2, 350_000, tail["A"] + tail["B"]),
        ("", 1, 150_000, tail["C"]),
    ]


def test_subtotal_standard_error_accounts_for_covariance():
    """The three add up to an exact figure, so two together are as uncertain as the third."""
    owners = {"A": "Ann", "B": "Ann", "C": ""}
    risks = (
        replace(make_risk(k, frequency=n, loss="gamma(2, 50000)"), owner=owners[k], group="G")
        for k, n in RATES.items()
    )
    parts = analyze_risks(*risks, correlations={"G": 0.3}).contributions
    ann, nobody = compute_subtotals(parts, lambda risk: risk.owner)
    assert 0 < ann.tail_error == pytest.approx(nobody.tail_error)
    assert compute_subtotals(parts, lambda risk: "All")[0].tail_error == 0


def test_ties_at_p99_share_remaining_tail_weight():
    """Both happen in 0.4% of years; the other 0.6% are years of A alone."""
    risks = make_risk("A", probability=0.02, loss=1000), make_risk("B", probability=0.2, loss=100)
    a, b = analyze_risks(*risks).contributions
    assert a.tail + b.tail == pytest.approx(1040)
    assert b.tail == pytest.approx(40, rel=1e-4)


def test_unsampled_rare_risk_has_tail_contribution():
    risks = make_risk("A", probability=1e-6, loss=1e10), make_risk("B", probability=1, loss=1000)
    assert [part.tail for part in analyze_risks(*risks).contributions] == pytest.approx(
        [1e6, 1000], rel=1e-4
    )


def test_infinite_contribution_affects_only_its_risk():
    risks = (
        make_risk("A", frequency=1, loss="pareto(0.9, 1000)"),
        make_risk("B", probability=1, loss=50),
    )
    assert [part.tail for part in analyze_risks(*risks).contributions] == [inf, pytest.approx(50)]
