"""Evidence and incidents on the rows of a shared event, against closed forms and grids."""

from dataclasses import replace
from datetime import date

import numpy as np
import pytest
from pytest import approx
from scipy import stats

from riskxl.errors import InputError
from riskxl.register.assessment import assess_updated_register
from riskxl.register.evidence import update_risk
from riskxl.register.model import EventKind, Factor
from tests.support.learning import (
    AS_OF,
    LOG_START,
    make_control,
    make_evidence,
    make_incidents,
    make_model,
    make_risk,
    update_register,
)

# Three occurrences: one hits both rows, on one date.
INCIDENTS = [
    *make_incidents([None, None]),
    *make_incidents([None, None], "B", days=100),
]


def make_rows(first=0.5, second=0.4, frequency="gamma(4, 0.5)"):
    return [
        make_risk(key, "Outage", frequency=frequency, vulnerability=vulnerability, loss=1)
        for key, vulnerability in (("A", first), ("B", second))
    ]


def get_means(updated):
    first, second = updated.residual_risks.values()
    assert first.occurrence.estimate == second.occurrence.estimate
    means = [first.annual_loss.mean, second.annual_loss.mean]
    assert assess_updated_register(updated).portfolio.mean == approx(sum(means))
    return means


def test_evidence_on_one_row_updates_all():
    row = make_evidence("Frequency", 5, AS_OF, years=2, counted=EventKind.LOSS_EVENTS)
    updated = update_register(make_rows(), evidence=[row])
    assert get_means(updated) == approx([0.5 * 3, 0.4 * 3], rel=1e-5)
    assert update_risk(updated.updated_risks["B"].inputs).residual.annual_loss.mean == approx(1.2)


def test_log_counts_each_occurrence_once():
    controls = [make_control("Frequency", 0.5, LOG_START, risk_ids="AB")]
    updated = update_register(make_rows(), INCIDENTS, (), controls, LOG_START)
    rate = 0.5 * 7 / (2 + 0.5 * 0.7)
    assert get_means(updated) == approx([0.5 * rate, 0.4 * rate], rel=1e-5)
    assert updated.evidence_updates[0].observation_text.startswith("3 ")


def test_uncertain_vulnerability_keeps_the_mean_and_variance():
    updated = update_register(make_rows("beta(2, 3)"), INCIDENTS, start=LOG_START)
    v = (np.arange(4000) + 0.5) / 4000
    rate = 2 + 1 - (1 - v) * 0.6
    weights = stats.beta.pdf(v, 2, 3) * v**2 * (1 - v) / rate**7
    expected = [np.average(hit * 7 / rate, weights=weights) for hit in (v, 0.4)]
    assert get_means(updated) == approx(expected, rel=1e-5)
    estimates = updated.residual_risks["A"].estimates
    parts = estimates[Factor.FREQUENCY], estimates[Factor.VULNERABILITY]
    square = np.prod([each.variance + each.mean**2 for each in parts])
    assert square == approx(np.average(v**2 * 56 / rate**2, weights=weights), rel=1e-4)


def test_experts_on_one_row():
    first, second = make_rows()
    other = make_model(frequency="gamma(4, 0.5)", vulnerability=0.9, loss=1)
    first = replace(first, experts=(*first.experts, other))
    v = np.array([0.5, 0.9])
    rate = 2 + 1 - (1 - v) * 0.6
    expected = [np.average(hit * 7 / rate, weights=v**2 * (1 - v) / rate**7) for hit in (v, 0.4)]
    updated = update_register([first, second], INCIDENTS, start=LOG_START)
    assert get_means(updated) == approx(expected, rel=1e-5)


def test_uncertain_control_on_every_row():
    controls = [make_control("Frequency", "beta(5, 4)", LOG_START, risk_ids="AB")]
    updated = update_register(make_rows(), INCIDENTS, (), controls, LOG_START)
    m = (np.arange(4000) + 0.5) / 4000
    weights = stats.beta.pdf(m, 4, 5) * m**3 / (2 + 0.7 * m) ** 7
    rate = np.average(m * 7 / (2 + 0.7 * m), weights=weights)
    assert get_means(updated) == approx([0.5 * rate, 0.4 * rate], rel=1e-5)


def test_overlapping_windows_on_different_rows_are_refused():
    evidence = [
        make_evidence("Frequency", 1, end, key, years=1, counted=EventKind.THREAT_EVENTS)
        for key, end in (("A", AS_OF), ("B", date(2026, 6, 30)))
    ]
    with pytest.raises(InputError, match="both count its occurrences from 2026-01-01"):
        update_register(make_rows(), evidence=evidence)


def test_occurrence_missing_from_a_certain_row_is_flagged():
    updated = update_register(make_rows(1, 1), make_incidents([None] * 2), start=LOG_START)
    assert get_means(updated) == approx([2, 2], rel=1e-5)
    first, second = (update.prior_data_conflict for update in updated.evidence_updates)
    assert first is None
    assert "hits risk B, but the log has 2 with no incident" in str(second)


def test_two_uncertain_vulnerabilities_keep_the_variance_of_the_total():
    incidents = [
        *make_incidents([None] * 14),
        *make_incidents([None] * 3, "B", date(2026, 1, 2), 99),
    ]
    rows = make_rows("beta(1, 10)", "beta(1, 20)", "gamma(2, 20)")
    updated = update_register(rows, incidents, start=LOG_START, evidence_half_life=np.inf)
    a, b = np.ix_(*[(np.arange(1000) + 0.5) / 1000] * 2)
    rate = 1 / 20 + 1 - (1 - a) * (1 - b)
    weights = a**14 * (1 - a) ** (9 + 3) * b**3 * (1 - b) ** (19 + 14) / rate**19
    mean = np.average((a + b) * 19 / rate, weights=weights)
    square = np.average(
        (a + b + 2 * a * b) * 19 / rate + (a + b) ** 2 * 19 * 20 / rate**2, weights=weights
    )
    total = assess_updated_register(updated).total
    assert total.mean == approx(mean, rel=1e-3)
    assert total.sd == approx(np.sqrt(square - mean**2), rel=5e-3)


def test_more_than_64_combinations_of_experts_are_refused():
    experts = tuple(make_model(frequency="gamma(4, 0.5)", vulnerability=v) for v in (0.2, 0.4, 0.6))
    rows = [replace(make_risk(key, "Outage", frequency=1), experts=experts) for key in "ABCD"]
    with pytest.raises(InputError, match="combine into 81 cases, above the limit of 64"):
        update_register(rows, INCIDENTS, start=LOG_START)


def test_different_uncertain_reductions_of_one_control_are_refused():
    first, second = (
        make_control("Frequency", reduction, LOG_START, risk_ids=key)
        for key, reduction in (("A", "20% to 50%"), ("B", "40% to 80%"))
    )
    controls = [replace(first, effects=first.effects + second.effects)]
    with pytest.raises(InputError, match="C1 has different uncertain reductions"):
        update_register(make_rows(), INCIDENTS, (), controls, LOG_START)


def test_count_that_would_misstate_another_rows_variance_is_refused():
    row = make_evidence("Frequency", 300, AS_OF, years=10, counted=EventKind.LOSS_EVENTS)
    with pytest.raises(InputError, match="too closely to keep them apart"):
        update_register(make_rows("beta(2, 3)", 0.9, "gamma(2, 50)"), evidence=[row])
