"""Shared events, components, currencies, incidents and insurance, from cells to the model."""

from datetime import date, datetime

import pytest
from pytest import approx

from riskxl.errors import InputError
from riskxl.ingest import read_register_from_tables
from riskxl.register.model import Factor, LossForm
from tests.support.register_files import read, write_workbook

RISKS = """ID|Category|Business unit|Shared event|Frequency|Loss
A|Cyber|East|Outage|2|1000
B|Cyber|west|outage.||3000
C|Fraud|West||1|500"""
RATES = "Currency|USD\nExchange rate: EUR|1.25"
LOG = "Incident log start|2026-01-01\nAs of|2026-12-31"
INCIDENTS = "ID|Date|Risk ID|Loss\n"
POLICIES = "Policy|Status|Covers|Event limit\n"


def split_cells(text):
    return [line.split("|") for line in text.splitlines()]


def read_tables(**tables):
    tables = {"Risks": RISKS} | tables
    return read_register_from_tables({name: split_cells(text) for name, text in tables.items()})


@pytest.mark.parametrize(
    ("columns", "cells", "expected"),
    [
        ("Frequency|Loss", "2|€1000", 2500),
        ("Frequency|Loss (kEUR)", "2|15", 37_500),
        ("Frequency|Loss|Currency", "2|uniform(100, 300)|Euro", 500),
        ("Frequency|Loss", "2|$1000", 2000),
        ("Frequency|Loss", "0.5|4.000E+03", 2000),
        ("Frequency|Loss", "1|uniform(100, 300) * €20", 5000),
        ("Frequency|Loss", "1|uniform(1k, 3k) * 20%", 400),
        ("Contact frequency|Probability of action|Loss", "10|uniform(0.1, 0.3)|100", 200),
        ("Frequency|Threat capability|Resistance strength|Loss", "1|uniform(0, 100)|75|100", 25),
        ("Frequency|Response loss|Secondary chance|Secondary fines loss", "1|100|50%|400", 300),
        ("Frequency|Loss|Response|Response cost", "1|100|Mitigate|5000", 100),
    ],
)
def test_row_mean(columns, cells, expected):
    register = read_tables(Risks=f"ID|{columns}\nA|{cells}", Settings=RATES)
    assert register.risks[0].annual_loss.mean == approx(expected)


def test_forms_keep_their_shares_rate_and_text():
    risks = "ID|Frequency|Response loss|Reputation loss|Currency\nA|1|100|uniform(0, 600)|EUR"
    (model,) = read_tables(Risks=risks, Settings=RATES).risks[0].experts
    assert model.form_shares[Factor.LOSS] == {LossForm.RESPONSE: 0.25, LossForm.REPUTATION: 0.75}
    assert model.exchange_rates == {Factor.LOSS: ("EUR", 1.25)}
    assert model.typed[Factor.LOSS] == "Response loss: 100; Reputation loss: uniform(0, 600)"


def test_filter_keeps_the_shared_occurrence_and_unmatched_incidents(tmp_path):
    incidents = [["Number", "Opened", "Related risk", "Net loss", "Gross loss", "Priority"]]
    incidents += [[f"I{r}", datetime(2026, 3, 4, 9, 30), r, 10, 700, "P1"] for r in "ABZ"]
    path = write_workbook(tmp_path, {"Risks": split_cells(RISKS), "Incidents": incidents})
    register = read(path, where=["ID=B"])
    assert register.risks[0].annual_loss.mean == approx(6000)
    assert register.is_filtered
    assert register.partial_units == {"East", "west"}
    actual = [(each.risk_id, each.date, each.loss) for each in register.incidents]
    assert actual == [("B", date(2026, 3, 4), 700), (None, date(2026, 3, 4), 700)]


def test_other_sheets():
    register = read_tables(
        Settings=f"{RATES}\n{LOG}\nIncident threshold|€80\nDiscount rate|8%",
        Incidents=INCIDENTS + "1|05/Mar/26 2:10 PM|A|€800\n1|2026-03-05T14:10:00Z|B|TBD",
        Insurance="Policy|Status|Covers|Annual limit (kEUR)\nP|Quote|cyber|40",
        Controls="ID|Risk ID|Factor|Reduction|Status|One-off cost\nK|C|Loss|60% to 90%|Planned|€8k",
        Tolerance="Loss|Chance|Business unit\n1000|5%|\n1000|9%|EAST",
    )
    day = date(2026, 3, 5)
    assert [(each.date, each.loss) for each in register.incidents] == [(day, 1000), (day, None)]
    assert (register.settings.incident_threshold, register.settings.discount_rate) == (100, 0.08)
    assert register.policies[0].risk_ids == {"A", "B"}
    assert register.policies[0].terms.annual_limit == 50_000
    assert register.controls[0].one_off_cost == 10_000
    assert register.controls[0].effects[0].reduction.quantile(0.95) == approx(0.9)
    assert [point.business_unit for point in register.tolerance] == ["", "East"]


@pytest.mark.parametrize(
    ("tables", "message"),
    [
        ({"Risks": RISKS.replace("outage.|", "outage|3")}, 'E3: the shared event "Outage" has'),
        ({"Risks": "ID|Frequency|Loss|Response loss\nA|1|900|100"}, "both in total"),
        ({"Risks": "ID|Frequency|Loss ($k)\nA|1|(5 to 9) * 20"}, "could apply to any"),
        ({"Risks": "ID|Frequency|Loss\nA|1|£900", "Settings": RATES}, '"Exchange rate: GBP"'),
        ({"Risks": "ID|Frequency|Low|High\nA|1|€90|900", "Settings": RATES}, "different curr"),
        ({"Settings": LOG}, "there is no Incidents table"),
        ({"Settings": "Incident log start|2026-01-01", "Incidents": INCIDENTS}, "As of"),
        ({"Settings": LOG, "Incidents": INCIDENTS + "1|2025-03-05|A|90"}, "B2: 2025-03-05 is bef"),
        ({"Settings": LOG, "Incidents": INCIDENTS + "1|2027-03-05|A|90"}, "B2: 2027-03-05 is aft"),
        ({"Incidents": INCIDENTS + "1|2026-03-05|A|90\n1|2026-03-05|C|90"}, 'A3: "1" is a dup'),
        ({"Incidents": INCIDENTS + "1|2026-03-05|A|90\n" * 100_001}, "at most 100,000 incidents"),
        ({"Insurance": POLICIES + "P|Quote|Flood|1M"}, "C2: no risk has the ID or the category"),
        ({"Insurance": POLICIES + "P|In place||1M", "Settings": "Event limit|2M"}, "also states"),
        ({"Tolerance": "Loss|Chance|Business unit\n1000|5%|North"}, 'Business unit "North"'),
    ],
)
def test_invalid_input_is_refused(tables, message):
    with pytest.raises(InputError) as caught:
        read_tables(**tables)
    assert message in str(caught.value)
