"""riskxl.exe, from a new register to its report."""

import html
import json

import openpyxl
import pytest

from tests.support.file_handles import open_like_excel


def test_new_update_and_run(run_riskxl, tmp_path):
    register, report = tmp_path / "Zoë's Łódź register.xlsx", tmp_path / "report.html"
    run_riskxl("new", "example_register", register.name)
    original = register.read_bytes()
    run_riskxl("update", register.name, "--period", "2027-Q1")
    assert "riskxl History" in openpyxl.load_workbook(register).sheetnames
    run_riskxl("run", register.name, "--out", report.name)
    assert register.name in html.unescape(report.read_text("utf-8"))
    backup = register.with_stem(f"{register.stem}.before-2027-Q1")
    assert backup.read_bytes() == original
    assert set(tmp_path.iterdir()) == {register, backup, report}


def test_run_reads_an_open_csv_and_asks_to_close_a_locked_one(run_riskxl, tmp_path):
    register = tmp_path / "risks.csv"
    register.write_text("ID,Frequency,Loss\nFraud,2,1000\n")
    with open_like_excel(register):
        output = run_riskxl("run", register, "--json")
    [risk] = json.loads(output[output.index("{") : output.rindex("}") + 1])["risks"]
    assert risk["mean"] == pytest.approx(2000)
    with open_like_excel(register, share_mode=0):
        assert "Close it" in run_riskxl("run", register, expected_code=1)
