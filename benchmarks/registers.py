"""Invented registers of any size, drawn from a seed."""

import csv
from pathlib import Path

import numpy as np
from xlsxwriter import Workbook

Triple = tuple[float, float, float]
Tables = dict[str, list[list]]


def generate_pert_risks(count: int, seed: int) -> list[tuple[Triple, Triple, Triple]]:
    """Draw (min, mode, max) of the frequency, vulnerability and loss of `count` risks."""
    rng = np.random.default_rng(seed)

    def draw_triple(
        mode: float, max_low_ratio: float, max_high_ratio: float, cap: float = np.inf
    ) -> Triple:
        low, high = (
            mode / rng.uniform(1.5, max_low_ratio),
            min(mode * rng.uniform(1.5, max_high_ratio), cap),
        )
        return tuple(float(f"{value:.3g}") for value in (low, mode, high))

    return [
        (
            draw_triple(10 ** rng.uniform(-1.5, 1.3), 5, 5),
            draw_triple(rng.uniform(0.05, 0.6), 4, 3, cap=0.99),
            draw_triple(10 ** rng.uniform(4, 6.5), 10, 20),
        )
        for _ in range(count)
    ]


def generate_mixed_register(count: int, seed: int, groups: int = 0) -> Tables:
    """Generate `count` risks of five forms, evidence on one in ten, and up to 50 controls."""
    rng = np.random.default_rng(seed)
    header = "ID,Risk,Category,Owner,Group,Frequency,Probability,Vulnerability,Loss"
    risks = [[*header.split(","), "Secondary chance", "Secondary loss"]]
    evidence = [["ID", "Risk ID", "Factor", "Events", "Years", "Counts"]]
    for index, (rate, probability, loss) in enumerate(generate_pert_risks(count, seed)):
        amounts = f"{loss[0]:.0f} to {loss[2]:.0f}"
        factors = [
            [f"pert{rate}", "", f"pert{probability}", f"pert{loss}", "", ""],
            [rate[1], "", "", amounts, "", ""],
            ["", probability[1], "", amounts, "", ""],
            [
                f"{rate[0]} to {rate[2]}",
                "",
                f"{probability[0]} to {probability[2]}",
                amounts,
                "",
                "",
            ],
            [f"pert{rate}", "", probability[1], amounts, probability[0], f"pert{loss}"],
        ][index % 5]
        group = f"Group {index % groups}" if groups else ""
        risks.append(
            [
                f"R{index}",
                f"Risk {index}",
                f"Kind {index % 7}",
                f"Team {index % 11}",
                group,
                *factors,
            ]
        )
        if index % 20 in (0, 8):
            event_count = int(rng.poisson(2 * rate[1]))
            evidence.append(
                [f"E{index}", f"R{index}", "Frequency", event_count, 2, "Threat events"]
            )
    controls = [["ID", "Control", "Risk ID", "Factor", "Reduction", "Annual cost", "Status"]]
    for index in range(min(count // 2, 50)):
        risk_ids = ", ".join(f"R{risk}" for risk in rng.choice(count, 3, replace=False))
        reduction, cost = round(rng.uniform(0.1, 0.7), 2), int(rng.uniform(10, 200)) * 1000
        status = "Proposed" if index % 5 else "In place"
        controls.append(
            [f"C{index}", f"Control {index}", risk_ids, "Loss", reduction, cost, status]
        )
    return {
        "Risks": risks,
        "Evidence": evidence,
        "Controls": controls,
        "Tolerance": [["Loss", "Chance"], [2e6 * count, 0.1], [5e6 * count, 0.01]],
        "Settings": [["Currency", "USD"], ["Correlation", 0.4 if groups else ""]],
    }


def save_register(tables: Tables, path: Path) -> Path:
    """Write `tables` to `path` as a workbook or, for a .csv path, only the Risks table."""
    if path.suffix == ".csv":
        with path.open("w", newline="") as stream:
            csv.writer(stream).writerows(tables["Risks"])
        return path
    with Workbook(path) as book:
        for name, rows in tables.items():
            sheet = book.add_worksheet(name)
            for number, row in enumerate(rows):
                sheet.write_row(number, 0, row)
    return path


def generate_feature_registers(count: int, seed: int) -> dict[str, Tables]:
    """Generate a register of `count` risks for each costly feature, by the feature's name."""
    base = generate_mixed_register(count, seed)
    (header, *risks), (control_header, *controls) = base["Risks"], base["Controls"]
    # Every fifth risk, from the second on, has a fixed frequency. Pairs of them share an event.
    shared = [[*row, ""] for row in risks]
    for first, second in zip(shared[1::10], shared[6::10], strict=False):
        first[-1] = second[-1] = f"Event of {first[0]}"
        second[5] = first[5]
    policy_header = "Policy,Status,Premium,Event retention,Event limit,Annual limit"
    policies = [
        policy_header.split(","),
        ["Primary", "In place", 4e6, 5e5, 5e6, 4e7],
        ["Excess", "In place", 1e6, 5.5e6, 2e7, 6e7],
        ["Top layer", "Proposed", 2e5, 2.55e7, 5e7, 5e7],
    ]
    uncertain = [[*row[:4], f"{row[4] / 2:.0%} to {row[4]:.0%}", *row[5:]] for row in controls]
    return {
        "mixed": base,
        "groups": generate_mixed_register(count, seed, groups=5),
        "shared": base | {"Risks": [[*header, "Shared event"], *shared]},
        "reductions": base | {"Controls": [control_header, *uncertain]},
        "policies": base | {"Insurance": policies},
    }
