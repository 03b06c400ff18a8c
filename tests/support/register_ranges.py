"""An invented register with every table, as a spreadsheet passes it to the register functions."""

import datetime

from riskxl.functions import CATALOGUE
from riskxl.functions.register_evaluation import SHEETS


def build_tables():
    """The tables by sheet name. Dates are serial numbers and datetimes, and blanks None and ""."""
    return {
        "Risks": [
            ["ID", "Risk", "Business unit", "Shared event", "Frequency", "Loss", "Response loss"],
            ["A", "Phishing", "Retail", None, "0.5 to 3", "10k to 200k", None],
            ["B", "Outage", "Retail", "Storm", 0.4, "20k to 400k", ""],
            ["C", "Flood", "Bank", "Storm", "", "5k to 90k", None],
            ["D", "Fraud", "Bank", "", "gamma(4, 0.25)", None, "Major"],
            ["E", "Theft", "Bank", "", "0.2 to 2", "8k to 80k", None],
        ],
        "Evidence": [
            ["ID", "Risk ID", "Factor", "Events", "Years", "Date", "Counts"],
            ["E1", "A", "Frequency", 3.0, 2.0, datetime.datetime(2025, 6, 30), "Loss events"],
        ],
        "Controls": [
            ["ID", "Risk ID", "Factor", "Reduction", "Annual cost", "One-off cost", "Status"],
            ["C1", "A", "Frequency", 0.5, 30_000.0, 20_000.0, "Proposed"],
            ["C2", "B", "Loss", 0.4, 15_000.0, None, "Proposed"],
            ["C2", "E", "Loss", 0.3, None, None, None],
        ],
        "Scales": [["Factor", "Label", "Value"], ["Response loss", "Major", "10k to 150k"]],
        "Settings": [
            ["Setting", "Value"],
            ["Currency", "USD"],
            ["Incident log start", 46023.0],  # 2026-01-01.
            ["As of", datetime.datetime(2026, 12, 31)],
            ["Materiality threshold", "150k"],
        ],
        "Incidents": [
            ["Date", "Risk ID", "Loss"],
            [46100.0, "D", 40_000.0],
            [datetime.datetime(2026, 8, 1), "Unknown", 7000.0],
        ],
        "Insurance": [
            ["Policy", "Status", "Covers", "Premium", "Event retention", "Event limit"],
            ["P1", "In place", "A", 20_000.0, 50_000.0, 200_000.0],
            ["Q1", "Quote", "A", 30_000.0, 25_000.0, 300_000.0],
        ],
        "Tolerance": [
            ["Loss", "Chance", "Business unit"],
            [500_000.0, 0.05, None],
            [200_000.0, 0.5, "Bank"],
        ],
    }


def call_function(name, tables, *arguments):
    """Call REGISTER_`name` with `tables`, each padded with blank rows as a template's range is."""
    ranges = (tables.get(sheet) for sheet in SHEETS)
    padded = [rows and [*rows, *[[""] * len(rows[0])] * 3] for rows in ranges]
    return CATALOGUE[f"REGISTER_{name}"](*padded, *arguments)
