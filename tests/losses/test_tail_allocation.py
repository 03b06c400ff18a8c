"""Computed contributions to TVaR, against enumeration, closed forms and a plain simulation."""

from itertools import product
from math import prod

import numpy as np
import pytest
from scipy import integrate, optimize, stats

from riskxl import parse_distribution
from riskxl.losses.event_loss import EventLoss
from riskxl.losses.portfolio import Member, Portfolio
from riskxl.losses.source import SourceLoss
from riskxl.losses.tail_allocation import allocate_tvar


def allocate_texts(*texts, p=0.99):
    members = (Member(f"{i:03}", parse_distribution(text)) for i, text in enumerate(texts))
    return list(allocate_tvar(Portfolio(tuple(members)), p).values())


@pytest.mark.parametrize("shapes", [(0.5, 3), (1, 1, 40), (0.01, 900), tuple(range(1, 80))])
def test_gammas_of_one_scale_share_in_proportion_to_shape(shapes):
    total = sum(shapes)
    tail_ratio = stats.gamma(total + 1).sf(stats.gamma(total).ppf(0.99)) / 0.01
    parts = allocate_texts(*(f"gamma({shape}, 1000)" for shape in shapes))
    assert parts == pytest.approx([1000 * shape * tail_ratio for shape in shapes], rel=1e-4)


def test_heavy_and_light_tail_match_quadrature():
    heavy, light = stats.lognorm(2), stats.gamma(3, scale=20)

    def integrate_tail(threshold, power):
        def integrand(y):
            return y**power * light.pdf(y) * heavy.sf(threshold - y)

        return sum(
            integrate.quad(integrand, *span)[0] for span in ((0, threshold), (threshold, 9e3))
        )

    threshold = optimize.brentq(lambda x: integrate_tail(x, 0) - 0.01, 100, 1000)
    parts = allocate_texts("lognormal(0, 2)", "gamma(3, 20)")
    assert parts[1] == pytest.approx(integrate_tail(threshold, 1) / 0.01, rel=1e-4)


@pytest.mark.parametrize("amounts", [(100, 100, 200, 300), (1000, 730, 415, 90)])
def test_years_at_an_atom_share_the_rest_of_the_tail(amounts):
    rates = 0.3, 0.1, 0.05, 0.2
    counts = np.array(list(product(range(12), repeat=4)))
    weights = prod(stats.poisson(rate).pmf(counts[:, i]) for i, rate in enumerate(rates))
    totals = counts @ amounts
    threshold = min(x for x in np.unique(totals) if weights[totals > x].sum() <= 0.01)
    is_above, is_tied = totals > threshold, totals == threshold
    tied_share = (0.01 - weights[is_above].sum()) / weights[is_tied].sum()
    expected = (weights * (is_above + is_tied * tied_share)) @ (counts * amounts) / 0.01
    parts = allocate_texts(*(f"fair({r}, {a})" for r, a in zip(rates, amounts, strict=True)))
    assert parts == pytest.approx(expected, rel=1e-4)


def test_rows_of_a_shared_event_match_simulation():
    rng, year_count = np.random.default_rng(5), 1_000_000
    counts = rng.poisson(1.5, year_count)
    hits = rng.binomial(counts, rng.beta(2, 3, year_count))
    losses = np.array(
        [
            rng.gamma(2 * counts, 10),
            rng.gamma(hits, 60),
            rng.gamma(3 * rng.poisson(2, year_count), 15),
        ]
    )
    worst = losses[:, np.argsort(losses.sum(axis=0))[-year_count // 100 :]]
    rows = (
        (EventLoss(parse_distribution("gamma(2, 10)")),),
        (EventLoss(parse_distribution("gamma(1, 60)"), parse_distribution("beta(2, 3)")),),
    )
    shared = Member("A", SourceLoss.from_rows(parse_distribution("1.5"), rows), "", ("A", "B"))
    lone = Member("C", parse_distribution("fair(2, gamma(3, 15))"))
    parts = allocate_tvar(Portfolio((shared, lone)), 0.99)
    errors = worst.std(axis=1) / np.sqrt(worst.shape[1])
    assert (np.abs([parts[key] for key in "ABC"] - worst.mean(axis=1)) < 4 * errors).all()
