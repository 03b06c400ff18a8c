"""A complete log updates the uncertain vulnerability of a risk whose frequency is a count."""

import numpy as np
import pytest
from scipy import stats

from riskxl.register.assessment import assess_updated_register
from tests.support.learning import LOG_START, make_incidents, make_risk, update_register

VULNERABILITIES = (np.arange(4000) + 0.5) / 4000


@pytest.mark.parametrize(
    ("frequency", "probabilities", "incident_count"),
    [
        ("binomial(200, 0.5)", stats.binom.pmf(np.arange(201), 200, 0.5), 20),
        ("binomial(9, 0.2)", stats.binom.pmf(np.arange(10), 9, 0.2), 0),
        ("count_table(0.2, 0.3, 0.3, 0.2)", np.array([0.2, 0.3, 0.3, 0.2]), 2),
    ],
)
def test_vulnerability_is_near_its_exact_posterior(frequency, probabilities, incident_count):
    risk = make_risk(frequency=frequency, vulnerability="beta(2, 2)", loss=1)
    updated = update_register([risk], make_incidents([None] * incident_count), start=LOG_START)
    counts = np.arange(len(probabilities))
    likelihood = stats.binom.pmf(incident_count, counts, VULNERABILITIES[:, None]) @ probabilities
    weights = stats.beta.pdf(VULNERABILITIES, 2, 2) * likelihood
    expected = counts @ probabilities * np.average(VULNERABILITIES, weights=weights)
    assert assess_updated_register(updated).total.mean == pytest.approx(expected, rel=0.03)
    assert "stays fixed" not in updated.evidence_updates[0].observation_text
