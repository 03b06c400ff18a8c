import subprocess
import sys

import openpyxl
import pytest

from riskxl.templates import TEMPLATES
from tests.support.template_workbooks import get_template_path


def test_default_path_is_template_name(riskxl, tmp_path):
    process = riskxl("new", "alert_triage", cwd=tmp_path)
    assert process.stdout == "Wrote alert_triage.xlsx\n"
    book = openpyxl.load_workbook(tmp_path / "alert_triage.xlsx", data_only=True)
    assert book["Triage"]["H5"].value == pytest.approx(0.268657, rel=1e-5)


def test_path_may_be_file_or_directory(riskxl, tmp_path):
    riskxl("new", "Alert-Triage", tmp_path / "Q1 alerts.xlsx")
    riskxl("new", "alert_triage", tmp_path)
    assert {path.name for path in tmp_path.iterdir()} == {"Q1 alerts.xlsx", "alert_triage.xlsx"}


def test_existing_file_is_not_overwritten(riskxl, tmp_path):
    existing_path = tmp_path / "alert_triage.xlsx"
    existing_path.write_bytes(b"a quarter's work")
    process = riskxl("new", "alert_triage", tmp_path)
    assert process.returncode == 1
    assert "already exists" in process.stderr
    assert existing_path.read_bytes() == b"a quarter's work"


def test_omitted_name_lists_templates(riskxl):
    names = [line.split()[0] for line in riskxl("new").stdout.splitlines()[2:]]
    assert names == list(TEMPLATES)


@pytest.mark.parametrize(
    ("arguments", "expected_text"),
    [
        (["register"], "Choose one of: risk_register,"),
        (["alert_triage", "alerts.csv"], "End the name with .xlsx"),
        (["alert_triage", "absent/alerts.xlsx"], "exists"),
    ],
)
def test_invalid_arguments_give_remedy_and_no_file(riskxl, tmp_path, arguments, expected_text):
    process = riskxl("new", *arguments, cwd=tmp_path)
    assert process.returncode == 1
    assert expected_text in process.stderr
    assert list(tmp_path.iterdir()) == []


def test_template_is_copied_without_importing_numpy(tmp_path):
    command = [sys.executable, "-X", "importtime", "-m", "riskxl", "new", "phishing", tmp_path]
    import_log = subprocess.run(command, capture_output=True, text=True, check=True).stderr
    modules = {line.rpartition("|")[2].strip() for line in import_log.splitlines()}
    assert "riskxl.templates" in modules
    assert not modules & {"numpy", "scipy", "xlsxwriter", "openpyxl"}
    assert (tmp_path / "phishing.xlsx").read_bytes() == get_template_path("phishing").read_bytes()
