"""The register template filled in for an invented manufacturer of about 1,600 people."""

from collections.abc import Iterable, Sequence
from datetime import date
from typing import Any

from riskxl.templates.register_sheets import RegisterContents, Row
from riskxl.templates.risk_register import build_register


def _build_rows(header: str, rows: Iterable[Sequence[Any]]) -> list[Row]:
    """Key each of `rows` by the comma-separated `header`. A final dict holds further columns."""
    return [
        dict(zip(header.split(", "), row[:-1], strict=False)) | row[-1]
        if isinstance(row[-1], dict)
        else dict(zip(header.split(", "), row, strict=False))
        for row in rows
    ]


# fmt: off
_RISKS = _build_rows("ID, Risk, Category, Owner, Business unit, Frequency, Vulnerability, Loss", [
    ("R01", "Ransomware halts production", "Extortion", "Head of Security", "Manufacturing",
     "0.5 to 3", "4% to 20%", None,
     {"Productivity loss": "200k to 4M", "Response loss": "100k to 1.2M",
      "Replacement loss": "30k to 500k", "Secondary chance": "30%",
      "Secondary reputation loss": "250k to 4M",
      "Rationale": "One to twenty days without production, at about 200k a day."}),
    ("R02", "Customer records stolen from the web shop", "Data breach", "Head of Digital", "Online",
     "1 to 6", "1% to 8%", "min((10k to 120k) * (10 to 40), 6M)",
     {"Secondary chance": "60%", "Secondary loss": "300k to 5M",
      "Rationale": "Records lost times the cost of each, capped at the whole database."}),
    ("R03", "Invoice fraud by a spoofed email", "Fraud", "Finance Director", "Corporate",
     "gamma(6, 2)", "beta(2, 18)", "20k to 400k"),
    ("R04", "Phished account used to read mail", "Data breach", "Head of Security", "Corporate",
     "150 to 500", "beta(2, 38)", "2k to 30k",
     {"Secondary chance": "2%", "Secondary loss": "50k to 900k",
      "Rationale": "Emails that pass the filter, and the fraction of them that is clicked."}),
    ("R05", "Software supplier ships a backdoor", "Third party", "Head of Procurement",
     "Manufacturing", None, None, "500k to 8M",
     {"Probability": "4%", "Expert": "Security team", "Weight": "2"}),
    ("R05", "Software supplier ships a backdoor", "Third party", "Head of Procurement",
     "Manufacturing", None, None, "300k to 5M",
     {"Probability": "7%", "Expert": "Internal audit", "Weight": "1"}),
    ("R06", "Cloud region outage stops the web shop", "Outage", "Head of IT", "Online",
     "pert(0.05, 0.2, 0.6)", None, "pert(100k, 450k, 2M)", {"Shared event": "Cloud outage"}),
    ("R07", "Leaver takes product designs", "Insider", "Head of Engineering", "Manufacturing",
     "Unlikely", None, "Major"),
    ("R08", "Cloud region outage stops dispatch", "Outage", "Head of IT", "Manufacturing",
     "pert(0.05, 0.2, 0.6)", "60%", "100k to 1.5M",
     {"Shared event": "Cloud outage",
      "Rationale": "The warehouse can work offline through four outages in ten."}),
    ("R09", "Denial of service on the web shop", "Outage", "Head of Digital", "Online",
     "2 to 8", "10% to 40%", "15k to 250k"),
    ("R10", "Unpatched remote access is exploited", "Intrusion", "Head of IT", "Manufacturing",
     "1 to 5", "3% to 15%", "150k to 2.5M"),
    ("R11", "Payroll provider leaks staff records", "Third party", "Head of HR", "Corporate",
     None, None, "50k to 450k",
     {"Probability": "3% to 12%", "Secondary chance": "50%", "Secondary loss": "100k to 900k",
      "Currency": "EUR", "Rationale": "The provider and the regulator are in the euro area."}),
    ("R12", "Laptop or phone is lost", "Lost device", "Head of IT", "Corporate",
     "18", None, "pert(800, 1500, 6000)",
     {"Secondary chance": "1%", "Secondary loss": "20k to 300k"}),
])

_EVIDENCE = _build_rows("ID, Risk ID, Factor, Date, Events, Trials, Years, Counts, Source", [
    ("E01", "R04", "Vulnerability", date(2026, 9, 30), 75, 1600, None, None, "Phishing exercise"),
    ("E02", "R03", "Frequency", date(2026, 12, 31), 17, None, "1", "Threat events", "Payments log"),
    ("E03", "R09", "Frequency", date(2026, 12, 31), 2, None, "3", "Loss events", "Uptime monitor"),
])

_CONTROLS = _build_rows(
    "ID, Control, Risk ID, Factor, Reduction, Annual cost, One-off cost, Status, Start date", [
    ("C01", "Offline backups, restored monthly", "R01", "Loss", "35%", 60_000, None, "In place",
     date(2025, 4, 1)),
    ("C02", "Call-back on new bank details", "R03", "Vulnerability", "50%", 15_000, None,
     "In place", date(2025, 10, 1)),
    ("C03", "Security keys for all staff", "R04", "Vulnerability", "80%", 30_000, 70_000,
     "Proposed"),
    ("C03", "Security keys for all staff", "R01", "Vulnerability", "25%", 30_000, 70_000,
     "Proposed"),
    ("C04", "Round-the-clock detection service", "R01", "Vulnerability", "40%", 180_000, None,
     "Proposed"),
    ("C04", "Round-the-clock detection service", "R02", "Loss", "30%", 180_000, None, "Proposed"),
    ("C04", "Round-the-clock detection service", "R10", "Loss", "40%", 180_000, None, "Proposed"),
    ("C05", "Patch exposed systems in 48 hours", "R10", "Vulnerability", "35% to 80%", 45_000, None,
     "Proposed"),
    ("C06", "Standby in a second cloud region", "R06", "Loss", "70%", 110_000, 200_000, "Proposed"),
    ("C06", "Standby in a second cloud region", "R08", "Loss", "70%", 110_000, 200_000, "Proposed"),
])

_INCIDENTS = _build_rows("ID, Date, Risk ID, Loss, Description", [
    ("I01", date(2025, 3, 11), "R09", 64_000, "Web shop unreachable for five hours"),
    ("I02", date(2026, 2, 17), "R10", 340_000, "Intruder entered through an old VPN gateway"),
    ("I03", date(2026, 5, 6), "R03", 87_000, "Payment sent to a false supplier account"),
    ("I04", date(2026, 8, 24), "R03", 41_000, "Deposit paid on a forged order"),
    ("I05", date(2026, 11, 27), "R09", 118_000, "Web shop slow through a sales weekend"),
])

_INSURANCE = _build_rows(
    "Policy, Status, Covers, Premium, Event retention, Event limit, Annual limit", [
    ("Cyber policy", "In place", None, 1_200_000, 250_000, 5_000_000, 10_000_000),
    ("Higher retention", "Quote", None, 600_000, 1_000_000, 5_000_000, 10_000_000),
    ("Excess layer", "Quote", None, 110_000, 5_250_000, 10_000_000, 10_000_000),
])

_TOLERANCE = _build_rows("Loss, Chance, Business unit", [
    (2_000_000, "40%"), (4_000_000, "12%"), (7_000_000, "1.5%"), (12_000_000, "0.3%"),
    (1_000_000, "20%", "Online"), (5_000_000, "2%", "Online"),
])

_SCALES = _build_rows("Factor, Label, Value", [
    ("Frequency", "Rare", "0.01 to 0.05"),
    ("Frequency", "Unlikely", "0.03 to 0.2"),
    ("Frequency", "Likely", "0.2 to 1"),
    ("Frequency", "Frequent", "1 to 10"),
    ("Loss", "Minor", "5k to 50k"),
    ("Loss", "Moderate", "50k to 500k"),
    ("Loss", "Major", "300k to 3M"),
    ("Loss", "Severe", "2M to 20M"),
])
# fmt: on

CONTENTS = RegisterContents(
    {
        "Risks": _RISKS,
        "Evidence": _EVIDENCE,
        "Controls": _CONTROLS,
        "Incidents": _INCIDENTS,
        "Insurance": _INSURANCE,
        "Tolerance": _TOLERANCE,
        "Scales": _SCALES,
    },
    # As of is blank, so that any period can be recorded. The log therefore gives amounts only.
    {
        "Organisation": "Invented example: Example Ltd",
        "Currency": "USD",
        "Exchange rate: EUR": "1.1",
        "Materiality threshold": 5_000_000,
        "Discount rate": "8%",
        "Correlation": "0.5",
    },
)
_LEGEND = (
    "Everything in this workbook is invented. For your own register, choose New in the riskxl "
    "menu. Recalculating needs the riskxl add-in."
)


def build() -> bytes:
    return build_register(CONTENTS, "Risk register: an invented example", _LEGEND, "150k")
