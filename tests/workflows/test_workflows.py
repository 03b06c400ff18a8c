"""The workflows print nothing and apply evidence once, and each front end names its own options."""

import re

import pytest

import riskxl
from riskxl.cli.messages import format_cli_option
from riskxl.diagnostics import Option
from riskxl.errors import InputError
from riskxl.functions import CATALOGUE
from riskxl.hosts.marshalling import Failure
from riskxl.numerics.cache import clear_caches
from riskxl.register import evidence
from tests.support.menu_actions import check_with_menu
from tests.support.register_files import write_text_file, write_workbook

SHEETS = {
    "Risks": [["ID", "Frequency", "Vulnerability", "Loss"], ["R1", 2.0, "beta(2, 5)", 1000.0]],
    "Evidence": [
        ["ID", "Risk ID", "Factor", "Events", "Trials"],
        ["E1", "R1", "Vulnerability", 3.0, 13.0],
    ],
    "Controls": [
        ["ID", "Control", "Risk ID", "Factor", "Reduction", "Annual cost", "Status"],
        ["C1", "Backups", "R1", "Loss", 0.25, 10.0, "Proposed"],
    ],
}


@pytest.fixture
def updated_risk_ids(monkeypatch):
    """The ID of the risk in each call that applies evidence."""
    risk_ids, update_rows = [], evidence._update_rows

    def record_call(rows):
        risk_ids.extend(inputs.risk.id for inputs in rows)
        return update_rows(rows)

    monkeypatch.setattr(evidence, "_update_rows", record_call)
    return risk_ids


@pytest.mark.parametrize(
    "arguments",
    [
        "check",
        "run --show all --out report.html",
        "run --show all --json",
        "controls --out report.html",
        "controls --budget 100 --json --out report.html",
        "update --period Q1",
    ],
)
def test_command_applies_evidence_once(arguments, cli, updated_risk_ids, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    cli(*arguments.split(), write_workbook(tmp_path, SHEETS))
    assert updated_risk_ids == ["R1"]


def test_comparison_applies_evidence_once_for_each_side(cli, updated_risk_ids, tmp_path):
    path = write_workbook(tmp_path, SHEETS)
    cli("compare", path, path, "--json")
    assert updated_risk_ids == ["R1", "R1"]


def test_worksheet_functions_share_one_application_of_evidence(updated_risk_ids):
    clear_caches()
    for name in ("ASSESS", "CURVE", "CHECK", "TOLERANCE"):
        CATALOGUE[f"REGISTER_{name}"](*SHEETS.values())
    assert updated_risk_ids == ["R1"]


def test_api_gives_posterior_results_and_prints_nothing(tmp_path, capfd):
    path = str(write_workbook(tmp_path, SHEETS))
    expected = pytest.approx(2 * (2 + 3) / (7 + 13) * 1000)
    assert riskxl.check_register(path) == ()
    assert riskxl.assess_register(path).risks[0].mean == expected
    assert riskxl.plan_controls(path, 10).plan.mean_after / 0.75 == expected
    assert riskxl.plan_controls(path).controls[0].mean_removed / 0.25 == expected
    assert riskxl.record_period(path, "Q1").period.portfolio.mean == expected
    comparison = riskxl.compare_registers(f"{path}@Q1", riskxl.read_register(path))
    assert (comparison.attribution.before, comparison.attribution.changes) == (expected, ())
    assert riskxl.write_report(path, str(tmp_path / "report.html")).path.is_file()
    assert capfd.readouterr() == ("", "")


@pytest.mark.parametrize(
    ("rows", "flag", "setting", "keyword"),
    [
        (["ID;Frequency;Loss;Fines", "R1;1;1000;5000"], "--map", "Map", "maps"),
        (["ID;Frequency;Hit", "R1;1;1000"], "--map", "Map", "maps"),
        (["ID;Status;Frequency;Loss", "R1;Xyzzy;1;1000"], "--open-status", "Open", "open_statuses"),
        (
            ["ID;Frequency;Loss low;Loss most likely;Loss high", "R1;1;1;20;90"],
            "--ends",
            "Ends",
            "ends",
        ),
    ],
)
def test_each_front_end_names_its_own_option(rows, flag, setting, keyword, tmp_path, riskxl_check):
    path = write_text_file(tmp_path, "\n".join(rows))
    table = [row.split(";") for row in rows]
    assert flag in riskxl_check(path)
    python_message = " ".join(map(str, riskxl.check_register(path)))
    assert keyword in python_message
    sheet_messages = [" ".join(check_with_menu(path)), CATALOGUE["REGISTER_CHECK"](table)]
    try:
        CATALOGUE["REGISTER_ASSESS"](table)
    except InputError as error:
        sheet_messages.append(Failure.from_exception(error).reason)
    for message in sheet_messages:
        assert f'Settings row "{setting}' in message
        assert f"{keyword}=" not in message
    assert not re.search(r"--\w", " ".join([python_message, *sheet_messages]))


@pytest.fixture
def riskxl_check(cli):
    def run_check(path):
        has_errors = any(each.severity == "error" for each in riskxl.check_register(path))
        return cli("check", path, code=int(has_errors)).out

    return run_check


def test_suggested_command_does_not_expand_a_header():
    assert format_cli_option(Option("maps", "Cost=ignore")) == '--map "Cost=ignore"'
    assert format_cli_option(Option("maps", "$(id)=ignore")) == "--map '$(id)=ignore'"
