"""An invented register that uses every feature, with four recorded periods."""

import datetime

import numpy as np

from riskxl.io.readers import load_register
from riskxl.io.xlsx.recording import prepare_recording
from riskxl.register.assessment import assess_register
from tests.support.model_registers import LONG_NAME, save_workbook
from tests.support.register_workbooks import edit_cells

PERIODS = {
    "2025-Q4": "2025-12-31",
    "2026-Q1": "2026-03-31",
    "2026-Q2": "2026-06-30",
    "2026-Q4": "2026-12-31",
}
COMMENTARY = (
    "Invented data. Expected loss rose this year because we now see more attempts on remote "
    "access. We ask the board to fund the first two proposed controls."
)
_RISK_COLUMNS = [
    *("ID", "Risk", "Frequency", "Vulnerability", "Loss", "Response loss", "Productivity loss"),
    *("Category", "Owner", "Business unit", "Group", "Shared event", "Expert", "Rationale"),
]


def _list_risk_rows(risk_count, rng):
    rows = []
    for index in range(risk_count):
        low, rate = round(rng.lognormal(10.3, 1.2), -2), round(rng.lognormal(-0.7, 1.1), 2) + 0.01
        loss = f"{low:.0f} to {low * rng.integers(5, 25):.0f}"
        is_shared = index in (4, 5)
        rows.append(
            [
                f"R{index + 1:03}",
                LONG_NAME if index % 7 == 1 else f"Outage of service {index + 1}",
                "0.2 to 1" if is_shared else f"{rate:.2f} to {4 * rate:.2f}",
                "20% to 60%",
                *([None, loss, "20k to 300k"] if index % 6 == 2 else [loss, None, None]),
                ("Cyber", "Operations", "Third parties and the wider supply chain")[index % 3],
                ("Head of IT", "Finance director")[index % 2],
                ("Retail", "Wholesale and distribution")[index % 2],
                "Suppliers" if index in (1, 2, 8) else None,
                "Cloud outage" if is_shared else None,
                "Expert A" if index == 0 else None,
                "From three years of tickets, and a supplier's survey." if index < 9 else None,
            ]
        )
    rows[0][2:5] = ["2 to 6", "20% to 60%", "100k to 900k"]
    second_expert = [*rows[0][:2], "1 to 3", "10% to 50%", "200k to 2M", *rows[0][5:12], "Expert B"]
    return [_RISK_COLUMNS, *rows, second_expert]


def make_feature_sheets(risk_count):
    rng = np.random.default_rng(risk_count)
    controls = [
        [
            *("ID", "Control", "Risk ID", "Factor", "Reduction", "Annual cost", "One-off cost"),
            *("Status", "Start date"),
        ],
        ["C01", "Mail filter", "R002", "Vulnerability", "30% to 80%", 9000, 0, "In place"],
    ]
    controls[1].append("2025-06-30")
    for index in range(min(risk_count - 1, 8)):
        name = LONG_NAME.replace("A supplier's", "Ensure that no") if index == 1 else "Safeguard"
        effect = (
            f"R{index + 1:03}",
            ("Frequency", "Loss")[index % 2],
            ("30% to 70%", 0.4)[index % 2],
        )
        costs = int(rng.integers(5, 40)) * 1000, 150_000 * (index % 3 == 0)
        controls.append([f"C{index + 2:02}", name, *effect, *costs, "Proposed"])
    incidents = [["ID", "Date", "Risk ID", "Loss"], ["I0", "2026-05-05", None, 85_000]]
    for index in range(max(risk_count // 2, 6)):
        date = datetime.date(2026, 1, 1) + datetime.timedelta(int(rng.integers(365)))
        risk_id = "R001" if index < 4 else f"R{rng.integers(risk_count) + 1:03}"
        amount = 9_000_000 if index == 0 else round(rng.lognormal(11.8, 0.6))
        incidents.append([f"I{index + 1}", date.isoformat(), risk_id, amount])
    scale = 130_000 * risk_count + 1_500_000
    return {
        "Risks": _list_risk_rows(risk_count, rng),
        "Controls": controls,
        "Evidence": [
            ["ID", "Risk ID", "Factor", "Events", "Trials", "Date"],
            ["E1", "R002", "Vulnerability", 45, 100, "2025-03-31"],
            ["E2", "R002", "Vulnerability", 9, 100, "2025-11-30"],
        ],
        "Incidents": incidents,
        "Insurance": [
            ["Policy", "Status", "Covers", "Premium", "Event retention", "Event limit"],
            ["Cyber policy", "In place", "Cyber", 400_000, 250_000, 2_000_000],
            ["Excess layer", "Quote", "Cyber", 150_000, 2_250_000, 5_000_000],
        ],
        "Tolerance": [
            ["Loss", "Probability", "Business unit"],
            *([scale, 0.5], [2 * scale, 0.05], [5 * scale, 0.005], [3 * scale, 0.1, "Retail"]),
        ],
        "Settings": [
            ["As of", "2026-12-31"],
            ["Incident log start", "2025-12-01"],
            ["Currency", "£"],
            ["Correlation", 0.4],
            ["Organisation", "Example Retail Group"],
            ["Prepared by", "The risk team"],
            ["Commentary", COMMENTARY],
            ["Materiality threshold", 2_000_000],
            ["Discount rate", 0.08],
        ],
    }


def save_feature_register(path, risk_count):
    """Save the register with `PERIODS` recorded, the last of which it still equals."""
    sheets = make_feature_sheets(risk_count)
    save_workbook(path, **sheets | {"Incidents": sheets["Incidents"][:1]})
    for index, (label, as_of) in enumerate(PERIODS.items()):
        edit_cells(path, "Risks", C2=f"{index + 1} to {2 * index + 3}")
        edit_cells(path, "Settings", B1=as_of)
        incidents = (row for row in sheets["Incidents"][1:] if row[1] <= as_of)
        cells = {
            f"{column}{row_number}": value
            for row_number, row in enumerate(sorted(incidents, key=lambda row: row[1]), 2)
            for column, value in zip("ABCD", row, strict=True)
            if value
        }
        edit_cells(path, "Incidents", **cells)
        assessment = assess_register(load_register(path))
        recording = prepare_recording(path, path.read_bytes(), label, assessment, False)
        path.write_bytes(recording.content)
    return path
