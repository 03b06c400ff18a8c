"""`riskxl run` and `riskxl controls`, through the command line."""

import re
from dataclasses import replace
from math import exp, log

import pytest
from scipy import stats

from riskxl.errors import AccuracyError
from riskxl.losses import result as result_module
from riskxl.losses.measures import MEASURES
from tests.support.model_registers import CONTROL_COLUMNS, make_full_sheets, save_workbook
from tests.support.portfolio_oracles import PoissonGamma
from tests.support.register_workbooks import edit_cells, read_history_lines, snapshot_directory

RISKS = [
    ["ID", "Risk", "Frequency", "Loss"],
    ["A", "Outage", 1, "gamma(2, 50000)"],
    ["B", "Fraud", 2, "gamma(2, 50000)"],
]


@pytest.fixture
def register(tmp_path):
    sheets = {"Tolerance": [["Loss", "Chance"], [500_000, 0.1]], "Settings": [["Currency", "£"]]}
    return save_workbook(tmp_path / "register.xlsx", Risks=RISKS, **sheets)


@pytest.fixture
def knapsack(tmp_path):
    """Benefits of 60k, 100k and 120k for 10k, 20k and 30k."""
    risks = [[key, key, 1, loss] for key, loss in (("A", 60_000), ("B", 100_000), ("C", 120_000))]
    controls = [
        [f"C{n}", f"Stop {key}", key, "Frequency", 1, n * 10_000, "Proposed"]
        for n, key in enumerate("ABC", 1)
    ]
    return save_workbook(
        tmp_path / "register.xlsx",
        Risks=[RISKS[0], *risks],
        Controls=[CONTROL_COLUMNS, *controls],
        Settings=[["Currency", "$"]],
    )


def split_table(text):
    return [re.split(r" {2,}", line.strip()) for line in text.splitlines()]


def compute_expected_measures(rate):
    expected = PoissonGamma(rate, 2, 50_000)
    percentiles = {f"p{p}": expected.quantile(p / 100) for p in (50, 95, 99)}
    return {"mean": expected.mean, **percentiles, "tvar99": expected.tvar(0.99)}


def test_run_prints_json(cli, register):
    document = cli("run", register, "--json").json
    for risk, (key, name, rate, _) in zip(document["risks"], RISKS[1:], strict=True):
        assert (risk.pop("id"), risk.pop("name")) == (key, name)
        assert risk == pytest.approx(compute_expected_measures(rate), rel=1e-4)
    assert document["portfolio"] == pytest.approx(compute_expected_measures(3), rel=1e-4)
    comonotonic_tvar99 = (
        compute_expected_measures(1)["tvar99"] + compute_expected_measures(2)["tvar99"]
    )
    assert document["dependence"]["tvar99_if_all_move_together"] == pytest.approx(
        comonotonic_tvar99, rel=1e-4
    )


def test_run_prints_ranking_dependence_and_verdict(cli, register):
    result = cli("run", register)
    assert split_table(result.out)[3:5] == [
        [
            key,
            name,
            *(f"£{value / 1000:.3g}k" for value in compute_expected_measures(rate).values()),
        ]
        for key, name, rate, _ in RISKS[:0:-1]
    ]
    assert "independent" in result.out
    assert "Tolerance is breached at £500k." in result.out
    assert "Read 2 open risks" in result.err


def test_riskquant_sample_means(cli, samples):
    document = cli("run", samples / "riskquant_input.csv", "--json").json
    means = [risk["mean"] for risk in document["risks"]]
    assert means == pytest.approx([40_400.13, 26_639_800.98, 1_010_003.21], abs=0.01)


def test_headerless_five_column_csv(cli, tmp_path):
    (path := tmp_path / "risks.csv").write_text("X,Invented,0.2,10000,900000\n")
    sigma = log(90) / 2 / stats.norm.ppf(0.95)
    mean = 0.2 * (10_000 * 900_000) ** 0.5 * exp(sigma**2 / 2)
    assert cli("run", path, "--json").json["portfolio"]["mean"] == pytest.approx(mean)


def test_show_all_prints_every_topic(cli, tmp_path):
    sheets = make_full_sheets(3)
    sheets["Settings"] = [["Event retention", 100_000]]
    path = save_workbook(tmp_path / "register.xlsx", **sheets)
    lines = cli("run", path, "--show", "all").out.splitlines()
    titles = ["Chances against tolerance", "Proposed controls", "Terms", "By owner", "By risk"]
    assert {*titles, "The inputs that matter most"} <= set(lines)
    document = cli("run", path, "--show", "all", "--json").json
    assert list(document["tolerance"]) == ["before_controls", "today", "with_proposed"]
    assert [control["id"] for control in document["controls"]] == ["C01", "C02", "C03"]
    insured = document["insurance"]["recovery"] + document["insurance"]["retained"]["mean"]
    assert insured == pytest.approx(document["portfolio"]["mean"])
    for totals in ("risks", "categories", "owners"):
        tail = sum(each["tail"] for each in document["drivers"][totals])
        assert tail == pytest.approx(document["portfolio"]["tvar99"])


@pytest.mark.parametrize("name", ["report.xlsx", "report.html"])
def test_report_is_the_only_file_written_and_is_replaceable(cli, register, name):
    before, out = snapshot_directory(register.parent), register.with_name(name)
    for _ in range(2):
        assert f"Wrote {out}" in cli("run", register, "--out", out).err
    after = snapshot_directory(register.parent)
    assert after.pop(name)[0].startswith(b"PK" if name.endswith("xlsx") else b"<!DOCTYPE html>")
    assert after == before


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("register.xlsx", "is the register itself"),
        ("other.xlsx", "not a riskxl report"),
        ("report.pdf", "End it in .xlsx or .html"),
        ("missing/report.html", "folder does not exist"),
    ],
)
def test_report_does_not_replace_other_files(cli, register, name, message):
    save_workbook(register.with_name("other.xlsx"), Notes=[["Mine"]])
    before = snapshot_directory(register.parent)
    assert message in cli("run", register, "--out", register.parent / name, code=1).err
    assert snapshot_directory(register.parent) == before


def test_invalid_input_writes_no_report(riskxl, tmp_path):
    path = save_workbook(tmp_path / "register.xlsx", Risks=[RISKS[0], ["A", "Outage", -1, 1000]])
    result = riskxl("run", path, "--out", tmp_path / "report.html")
    assert (result.returncode, result.stdout, list(tmp_path.iterdir())) == (1, "", [path])
    assert "Risks!C2" in result.stderr


def test_controls_selects_optimal_set_over_greedy_set(cli, knapsack):
    document = cli("controls", knapsack, "--budget", "50k", "--json").json
    expected = {"cost": 50_000, "mean_before": 280_000, "mean_after": 60_000, "gap": 0}
    assert document["chosen"] == ["C2", "C3"]
    assert {key: document[key] for key in expected} == expected
    frontier = [(plan["cost"] / 1000, plan["mean_after"] / 1000) for plan in document["frontier"]]
    assert frontier == [(0, 280), (10, 220), (20, 180), (30, 120), (40, 100), (50, 60), (60, 0)]


def test_controls_prints_plan_and_frontier(cli, knapsack):
    out = cli("controls", knapsack, "--budget", "$50,000").out
    assert "buy 2 controls for $50.0k. Expected loss falls by $220k, from $280k to $60.0k" in out
    assert ["$50.0k", "$60.0k", "$220k", "#" * 31 + " chosen"] in split_table(out)
    assert "No proposed control" in cli("controls", knapsack, "--budget", "9999").out


def test_controls_reports_marginal_cost_above_benefit(cli, knapsack):
    assert "The last" not in cli("controls", knapsack, "--budget", "1M").out
    edit_cells(knapsack, "Controls", F2=90_000)
    message = "The last $90.0k of that removes only $60.0k of expected loss: spending $50.0k would"
    assert message in cli("controls", knapsack, "--budget", "1M").out


def test_controls_without_budget_values_each_control(cli, knapsack):
    document = cli("controls", knapsack, "--json").json["controls"]
    assert [control["return_on_cost"] for control in document] == [5, 4, 3]
    assert [row[-1] for row in split_table(cli("controls", knapsack).out)[3:6]] == [
        "300%",
        "400%",
        "500%",
    ]


def test_controls_writes_a_report(cli, knapsack):
    cli("controls", knapsack, "--budget", "50k", "--out", out := knapsack.with_name("plan.html"))
    page = out.read_text(encoding="utf-8")
    assert all(
        message in page for message in ("Controls to buy", "Chosen", "all risks moved together")
    )


@pytest.mark.parametrize("budget", ["-5", "lots", "20%", "€50k", "50.000"])
def test_invalid_budget_is_rejected(cli, knapsack, budget):
    result = cli("controls", knapsack, "--budget", budget, code=1)
    assert (result.out, "--budget: " in result.err) == ("", True)


def test_unavailable_percentile_is_handled_by_every_command(cli, tmp_path, monkeypatch):
    def raise_accuracy_error(loss):
        raise AccuracyError("Injected failure.")

    measures = [
        replace(each, evaluate=raise_accuracy_error, _start_task=None)
        if each.key == "p99"
        else each
        for each in MEASURES
    ]
    monkeypatch.setattr(result_module, "MEASURES", measures)
    risks = [
        ["ID", "Risk", "Frequency", "Probability", "Loss"],
        ["A", "Small", 1000, None, "10 to 100"],
        ["B", "Large", None, 0.01, "pert(10M, 20M, 30M)"],
    ]
    path, out = save_workbook(tmp_path / "register.xlsx", Risks=risks), tmp_path / "report.html"
    result = cli("run", path)
    assert split_table(result.out)[5][-2:] == ["n/a", "20.0M"]
    assert "The portfolio: p99 is not given." in result.err
    assert cli("run", path, "--json").json["portfolio"]["p99"] is None

    assert "The portfolio: p99 is not given." in cli("update", path, "--period", "Q1").err
    assert "Nothing to change" in cli("update", path, "--period", "Q1").out
    cli("update", path, "--period", "Q2")
    totals = [line["p99"] for line in read_history_lines(path) if line["Record"] == "Total"]
    assert totals == ["undefined"] * 2
    assert cli("compare", f"{path}@Q1", path, "--json").json["portfolio"]["before"]["p99"] is None

    cli("run", path, "--out", out.with_suffix(".xlsx"))
    cli("run", path, "--out", out)
    page = out.read_text(encoding="utf-8")
    assert "Cannot be computed" in page
    assert not re.search(r"\bnan\b", page)


def test_currency_change_is_recorded_but_not_compared(cli, register, tmp_path):
    cli("update", register, "--period", "Pounds")
    edit_cells(register, "Settings", B1="EUR")
    result = cli("update", register, "--period", "First")
    assert "Pounds is in £ and this period in EUR" in result.err
    assert "Pounds" not in result.out
    cli("update", register, "--period", "Second")
    cli("run", register, "--out", tmp_path / "report.html")
    page = (tmp_path / "report.html").read_text(encoding="utf-8")
    assert "First" in page
    assert "Pounds" not in page
