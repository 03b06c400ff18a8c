"""The options of `run` and `controls`, through their JSON, against closed forms."""

from math import exp

import pytest
from pytest import approx
from scipy import stats

from tests.support.model_registers import save_workbook

RISKS = [
    ["ID", "Business unit", "Frequency", "Loss"],
    ["A", "Retail", "gamma(2, 0.25)", 1_000_000],
    ["B", "Logistics", 3, 1000],
]
CONTROL_COLUMNS = ["ID", "Risk ID", "Factor", "Reduction", "Annual cost", "One-off cost", "Status"]


@pytest.fixture
def path(tmp_path):
    return save_workbook(
        tmp_path / "register.xlsx",
        Risks=RISKS,
        Controls=[CONTROL_COLUMNS, ["C", "A", "Frequency", 0.4, 50_000, 300_000, "Proposed"]],
        Tolerance=[["Loss", "Chance"], [500_000, 0.3]],
        Settings=[["Currency", "USD"], ["Exchange rate: EUR", 2]],
    )


def test_horizon_statistic_and_subtotals(cli, path):
    options = "--years", 3, "--stat", "p80", "--by", "business unit"
    document = cli("run", path, *options, "--json").json
    assert [(each["name"], each["p80"]) for each in document["subtotals"]] == [
        ("Retail", 1e6 * stats.nbinom.ppf(0.8, 2, 1 / 1.75)),
        ("Logistics", 1000 * stats.poisson.ppf(0.8, 9)),
    ]


@pytest.mark.parametrize(
    ("amount", "expected"), [("1500", 1 - 1.25**-2), ("€400", 1 - 1.25**-2 * exp(-3)), ("€600k", 0)]
)
def test_material_amount_is_read_as_a_cell(cli, path, amount, expected):
    materiality = cli("run", path, "--material", amount, "--json").json["materiality"]
    assert materiality["probability"] == approx(expected)


def test_filtered_run_has_no_verdict(cli, path):
    def get_verdict(*options):
        document = cli("run", path, "--show", "tolerance", "--json", *options).json
        return document["tolerance"]["today"]["breached"]

    assert (get_verdict(), get_verdict("--where", "ID=B")) == (True, None)


def test_control_costs_and_tolerance_plan(cli, path):
    (control,) = cli("controls", path, "--json").json["controls"]
    assert (control["npv"], control["payback_years"]) == approx((150_000, 2))
    plan = cli("controls", path, "--tolerance", "--json").json
    assert (plan["chosen"], plan["cost"], plan["outcome"]) == (["C"], 350_000, "cheapest")
    assert "not both" in cli("controls", path, "--tolerance", "--budget", "1M", code=1).err
