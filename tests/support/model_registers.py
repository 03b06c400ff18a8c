"""Invented registers for the tests, as model values and as workbooks."""

import datetime

import numpy as np
import xlsxwriter

from riskxl.notation import parse_distribution
from riskxl.register.analysis import RegisterAnalysis
from riskxl.register.model import (
    Control,
    Effect,
    ExpertModel,
    Factor,
    Register,
    Risk,
    Settings,
    TolerancePoint,
)

LONG_NAME = (
    "A supplier's remote maintenance account is taken over and used to reach the payment systems "
    "of every regional subsidiary during the year-end close, when change control is suspended"
)
HOSTILE = [
    "=cmd|' /C calc'!A0",
    "<script>document.title='run'</script>",
    '"><img src=x onerror=alert(1)>',
    "<r><t>Not & markup</r>",
    "{=1+1}",
    "https://example.invalid/",
]
RISK_COLUMNS = ["ID", "Risk", "Category", "Owner", "Group", "Frequency", "Vulnerability", "Loss"]
CONTROL_COLUMNS = ["ID", "Control", "Risk ID", "Factor", "Reduction", "Annual cost", "Status"]


def make_risk(key, group="", category="", owner="", **estimates):
    """risk("A", frequency=2, loss="10k to 1M")"""
    factors = {Factor[name.upper()]: value for name, value in estimates.items()}
    parsed = {
        f: parse_distribution(value, is_probability=f.is_probability)
        for f, value in factors.items()
    }
    return Risk(key, f"Risk {key}", (ExpertModel(parsed),), category, owner, group=group)


def make_control(key, cost, *effects, in_place=False):
    """control("C", 1000, ("A", "frequency", 0.5))"""
    parsed = tuple(
        Effect(risk_id, Factor[name.upper()], parse_distribution(reduction, True))
        for risk_id, name, reduction in effects
    )
    return Control(key, f"Control {key}", parsed, cost, in_place, start_date=datetime.date.min)


def save_workbook(path, **sheets):
    with xlsxwriter.Workbook(
        path, {"strings_to_formulas": False, "strings_to_urls": False}
    ) as book:
        for name, rows in sheets.items():
            sheet = book.add_worksheet(name)
            for row_index, row in enumerate(rows):
                sheet.write_row(row_index, 0, row)
    return path


def make_full_sheets(size, currency="€"):
    """A register with every sheet, a group, long names, and controls that overlap."""
    rng = np.random.default_rng(size)
    risks, controls = [RISK_COLUMNS], [CONTROL_COLUMNS]
    for n in range(size):
        low = round(rng.lognormal(10, 1), -2)
        risks.append(
            [
                f"R{n + 1:03}",
                LONG_NAME if n % 5 == 0 else f"Outage of service {n + 1}",
                ("Cyber", "Operations", "Third parties and the wider supply chain")[n % 3],
                ("Head of IT", "Finance director")[n % 2],
                "Suppliers" if n % 5 < 2 and n < 50 else "",
                round(rng.uniform(0.3, 3), 2),
                "20% to 60%",
                f"{low:.0f} to {low * rng.integers(5, 25):.0f}",
            ]
        )
    for n in range(min(size, 20)):
        name = (
            LONG_NAME.replace("A supplier's", "Ensure that no") if n == 1 else f"Safeguard {n + 1}"
        )
        cost, status = int(rng.integers(5, 60)) * 1000, "Proposed" if n % 4 else "In place"
        for risk_index in rng.choice(size, 2, replace=False):
            factor, reduction = ("Frequency", "Loss")[n % 2], round(rng.uniform(0.1, 0.5), 2)
            controls.append(
                [f"C{n + 1:02}", name, risks[risk_index + 1][0], factor, reduction, cost, status]
            )
    scale = 100_000 * size + 300_000
    return {
        "Risks": risks,
        "Controls": controls,
        "Evidence": [
            ["ID", "Risk ID", "Factor", "Events", "Trials"],
            ["E1", "R001", "Vulnerability", 9, 40],
        ],
        "Tolerance": [["Loss", "Chance"], [scale, 0.5], [2 * scale, 0.02], [5 * scale, 0.005]],
        "Settings": [
            ["Currency", currency],
            ["Correlation", 0.5],
            ["Event retention", 100_000],
            ["Event limit", 1_000_000],
            ["Annual limit", 2_000_000],
        ],
    }


def analyze_risks(*risks, controls=(), evidence=(), tolerance=(), **settings):
    points = tuple(TolerancePoint(*point) for point in tolerance)
    return RegisterAnalysis(Register(risks, evidence, controls, points, Settings(**settings)))
