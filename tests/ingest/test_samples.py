"""Files from other tools, against figures worked out from their cells without riskxl."""

import csv
import json
from collections import defaultdict
from statistics import fmean

import openpyxl
import pytest
from pytest import approx

from tests.support.register_files import (
    compute_lognormal_mean,
    get_error_message,
    read_means,
)


def test_riskquant_needs_no_options(samples, riskxl):
    done = riskxl("run", samples / "riskquant_input.csv", "--json")
    found = {risk["id"]: risk["mean"] for risk in json.loads(done.stdout)["risks"]}
    expected = {"ALICE": 40_400.13, "BOB": 26_639_800.98, "CHARLIE": 1_010_003.21}
    assert found == approx(expected, abs=0.005)
    assert "(no header)" in done.stderr
    assert "Loss: D, E: p5 and p95 of a lognormal" in done.stderr


@pytest.mark.parametrize("treatment", ["None", "Replace"])
def test_quantrr(samples, treatment):
    path = samples / "quantrr_widgetsys.xlsx"
    assert "<where: Treatment=None>" in get_error_message(path)
    answers = defaultdict(list)
    for plan, risk, _, rate, _, high, low in openpyxl.load_workbook(path)["Estimates"].values:
        if plan == treatment and (rate or low):
            answers[risk].append((rate, low and compute_lognormal_mean(low, high)))
    expected = {}
    for risk, pairs in answers.items():
        mean_rate, mean_loss = (fmean(filter(None, column)) for column in zip(*pairs, strict=True))
        expected[risk] = fmean((rate or mean_rate) * (loss or mean_loss) for rate, loss in pairs)
    where = [f"Treatment={treatment}"]
    assert "<maps: Most Likely=ignore>" in get_error_message(path, where=where)
    assert read_means(path, where=where, maps=["Most Likely=ignore"]) == approx(expected)


def test_collector(samples):
    path = samples / "collector_scenario_answers.csv"
    assert get_error_message(path).startswith("Risks!C5, E2:E6, E8:E12")
    assert "low is 0, and no lognormal" in get_error_message(path)
    maps = ["freq_low=TEF min", "freq_high=TEF max", "imp_low=Loss min", "imp_high=Loss max"]
    expected = {f"RS-{n:02}": 25 * 1_500_000 for n in range(1, 57)}
    expected["RS-01"] = (4 * 25 + 20) / 5 * 1_500_000
    assert read_means(path, maps=maps, ends="bounds") == approx(expected)
    assert read_means(path, ends="bounds") == approx(expected)


def test_evaluator(samples):
    path, scales = samples / "evaluator_survey.xlsx", samples / "evaluator_qualitative_mappings.csv"
    assert "Several sheets could hold the risks: ISMP, AC" in get_error_message(path)
    assert '"TC" gives Vulnerability only together' in get_error_message(path, sheet="OPS")
    assert "Frequency,Frequent,\n" in get_error_message(path, sheet="OPS")
    with scales.open() as lines:
        _, *rows = csv.reader(lines)
    scale = {
        (factor, label): (float(low) + float(gamma) * float(mode) + float(high))
        / (float(gamma) + 2)
        for factor, label, low, mode, high, gamma in rows
    }
    for sheet in openpyxl.load_workbook(path).worksheets[3:]:
        expected = {
            row[5]: scale["tef", row[2].lower()] * scale["lm", row[4].lower()]
            for row in sheet.values
            if str(row[5]).startswith("RS-")
        }
        found = read_means(
            path,
            sheet=sheet.title,
            scales=scales,
            ends="bounds",
            maps=["TC=ignore", "Scales!conf=Gamma"],
        )
        assert found == approx(expected)


def test_files_that_hold_no_risks(samples):
    assert "seems to be a list of numbers" in get_error_message(samples / "danish_fire.csv")
    assert "no column is known as" in get_error_message(
        samples / "evaluator_qualitative_mappings.csv"
    )
