"""The ribbon's buttons, from the VBA callback to the file or message that results.

On Windows and under Wine these run through xlwings' DLL and COM.
"""

import io
import stat
import sys
import tempfile
from pathlib import Path

import openpyxl
import pytest
from lxml import etree

from riskxl.hosts.excel import addin
from riskxl.hosts.marshalling import HELP
from riskxl.hosts.menu.actions import ACTIONS
from riskxl.io.history import read_periods
from riskxl.io.xlsx.package import Package
from riskxl.templates import TEMPLATES
from riskxl.workflows.record import record_period
from tests.support.recorded_sheets import write_awkward_register

REGISTER = [["ID", "Frequency", "Loss"], ["Fraud", 2, 1000]]
BUTTONS = etree.fromstring(addin.build_ribbon()).findall(".//{*}button")
# A new button is included without an edit here.
CALLBACKS = {
    button.get("id"): (button.get("onAction"), button.get("tag", "")) for button in BUTTONS
}


@pytest.fixture
def list_temporary_directories(tmp_path, monkeypatch):
    """Lists the temporary directories that the server has created during the test."""
    if sys.platform != "win32":  # On Windows, the server process keeps its own setting.
        monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    root = Path(tempfile.gettempdir())
    existing = set(root.glob("riskxl-*"))
    return lambda: sorted(set(root.glob("riskxl-*")) - existing)


def open_register(excel, directory, rows):
    book = openpyxl.Workbook()
    for row in rows:
        book.active.append(row)
    book.save(directory / "source.xlsx")
    return excel.open_workbook(directory / "source.xlsx")


def read_untitled_rows(excel):
    book = openpyxl.load_workbook(io.BytesIO(excel.host.untitled[-1]), data_only=True)
    return [row for sheet in book for row in sheet.values]


def list_linked_cells(excel):
    """The file and cell of each hyperlink in the active sheet."""
    links = excel.host.vba_get("ActiveSheet").vba_get("Hyperlinks").vba_items()
    return [(link.vba_get("Address"), link.vba_get("SubAddress")) for link in links]


def has_fraud_row(report_file):
    report = openpyxl.load_workbook(report_file, data_only=True)
    return any("Fraud" in row and 2000 in row for sheet in report for row in sheet.values)


def test_every_action_and_template_has_a_button():
    assert [button.get("tag") for button in BUTTONS if button.get("tag")] == list(ACTIONS)
    assert {f"new_{name}" for name in TEMPLATES} < set(ACTIONS)


@pytest.mark.parametrize("button", CALLBACKS)
def test_every_button_shows_a_message_or_opens_a_file(excel, tmp_path, button):
    callback, tag = CALLBACKS[button]
    if tag == "doctor" and sys.platform != "win32":
        pytest.skip("the doctor reads the Windows registry")
    source = write_awkward_register(tmp_path / "source.xlsx")
    if tag == "compare":
        record_period(source, "2026-Q3")
    book = excel.open_workbook(source)
    excel.host.input_file_chosen, excel.host.file_chosen = str(source), str(tmp_path / "output")
    messages = excel.press(callback, tag)
    assert excel.errors == []
    has_new_workbook = excel.host.untitled or excel.host.active_book is not book
    assert messages or has_new_workbook or Path(*excel.host.opened).is_file()


def test_new_opens_a_template_and_never_overwrites(excel, tmp_path):
    excel.host.file_chosen = False  # Cancel
    assert excel.run_action("new_alert_triage") == excel.host.opened == []
    excel.host.file_chosen = str(tmp_path / "Zoë's Ł.xlsx")
    assert excel.run_action("new_alert_triage") == []
    assert excel.host.opened == [excel.host.file_chosen]
    written = Path(excel.host.file_chosen).read_bytes()
    assert b"BAYES_" in b"".join(Package(written).parts.values())
    excel.run_action("new_phishing")
    assert "Zoë's Ł.xlsx: already exists" in excel.errors[0]
    assert Path(excel.host.file_chosen).read_bytes() == written


def test_new_and_report_save_to_a_url_through_excel(excel, tmp_path, list_temporary_directories):
    open_register(excel, tmp_path, REGISTER)
    url = excel.host.file_chosen = "https://example.invalid/Shared Documents/output.xlsx"
    assert excel.run_action("new_alert_triage") == []
    assert b"BAYES_" in b"".join(Package(excel.host.uploads[url]).parts.values())
    assert excel.run_action("report_xlsx") == []
    assert has_fraud_row(io.BytesIO(excel.host.uploads[url]))
    assert list_temporary_directories() == []


def test_check_links_every_cell_and_leaves_no_copy(excel, tmp_path, list_temporary_directories):
    open_register(excel, tmp_path, REGISTER)
    assert excel.run_action("check")[0].startswith("No problems in 1 risk")
    invalid_rows = [[f"R{index}", 1, f"{index + 3}k to 2k"] for index in range(30)]
    book = open_register(excel, tmp_path, REGISTER + invalid_rows)
    book.vba_get("ActiveSheet").vba_get("Range", ["B2"]).vba_set("Value2", -2.0)  # Not saved.
    assert excel.run_action("check") == []
    cells = ["B2", *(f"C{number}" for number in range(3, 33)), "B2"]  # A warning is last.
    assert list_linked_cells(excel) == [(str(book.source), f"'Sheet'!{cell}") for cell in cells]
    assert "3,000" in excel.host.vba_get("Range", ["C4"]).vba_get("Value2")
    assert list_temporary_directories() == []


def test_import_opens_the_register_in_the_template_with_its_history(excel, tmp_path):
    source = write_awkward_register(tmp_path / "source.xlsx")
    record_period(source, "2026-Q3")
    excel.host.input_file_chosen, excel.host.file_chosen = str(source), str(tmp_path / "new.xlsx")
    assert excel.run_action("import") and excel.errors == []
    imported = Path(*excel.host.opened)
    assert "Overview" in openpyxl.load_workbook(imported, read_only=True).sheetnames
    assert [period.portfolio.mean for period in read_periods(imported)] == [14_000]


def test_compare_attributes_an_unsaved_edit(excel, tmp_path):
    source = open_register(excel, tmp_path, REGISTER).source
    excel.run_action("compare")
    assert excel.errors == ["source.xlsx: has no period to compare. Use Record period first."]
    record_period(source, "2026-Q3")
    sheet = excel.open_workbook(source).vba_get("Worksheets", [1])
    sheet.vba_get("Range", ["B2"]).vba_set("Value2", 5.0)
    assert excel.run_action("compare") == []
    assert any("Fraud" in row and 3000 in row for row in read_untitled_rows(excel))


@pytest.mark.parametrize(("budget", "expected_loss"), [("100", 13_000), ("99", 14_000)])
def test_choose_controls_uses_the_typed_budget(excel, tmp_path, budget, expected_loss):
    excel.open_workbook(write_awkward_register(tmp_path / "source.xlsx"))
    assert excel.run_action("controls", budget) == []
    text = " ".join(str(cell) for row in read_untitled_rows(excel) for cell in row)
    assert ("to 13.0k" in text) == (expected_loss == 13_000)


def test_report_opens_the_report_or_shows_the_error(excel, tmp_path, list_temporary_directories):
    excel.host.file_chosen = str(tmp_path / "report.xlsx")
    open_register(excel, tmp_path, [REGISTER[0], ["Fraud", -2, 1000]])
    excel.run_action("report_xlsx")
    assert [cell for _, cell in list_linked_cells(excel)] == ["'Sheet'!B2"]
    assert not Path(excel.host.file_chosen).exists()
    open_register(excel, tmp_path, REGISTER)
    assert excel.run_action("report_xlsx") == []
    assert has_fraud_row(*excel.host.opened)
    assert list_temporary_directories() == []


@pytest.mark.skipif(sys.platform == "win32", reason="it compares POSIX modes")
@pytest.mark.parametrize("mode", [0o600, 0o664])
def test_report_has_the_permissions_of_the_open_workbook(excel, tmp_path, mode):
    open_register(excel, tmp_path, REGISTER).source.chmod(mode)
    excel.host.file_chosen = str(tmp_path / "report.xlsx")
    excel.run_action("report_xlsx")
    assert stat.S_IMODE(Path(excel.host.file_chosen).stat().st_mode) == mode


def test_mend_changes_only_links_to_another_riskxl(excel):
    assert excel.press("OnMend")[0].endswith(": 0")
    own = excel.book.vba_get("FullName")
    excel.book.links = [r"C:\Users\Zoë\XLSTART\RiskXL.xlam", r"C:\riskxl.xlam\budget.xlsx", own]
    assert excel.press("OnMend")[0].endswith(": 1")
    assert excel.book.links == [own, r"C:\riskxl.xlam\budget.xlsx", own]


def test_why_explains_the_active_cell(excel):
    assert excel.run_action("why") == ["Select a cell that shows an error."]
    excel.call("BAYES_FLIP", 20, 0.9, 0.05, at="A1")
    assert excel.run_action("why")[0].startswith("prior: 20")


def test_help_opens_a_workbook_of_every_function(excel):
    assert excel.run_action("help") == []
    rows = set(read_untitled_rows(excel))
    for name, (summary, arguments) in HELP.items():
        assert rows >= {(name, summary), *arguments}


@pytest.mark.parametrize("action", ["help", "why"])
def test_button_reports_a_server_that_does_not_start(excel, action):
    excel.machine.python_starts = False
    excel.run_action(action)
    assert "riskxl addin doctor" in excel.errors[0]
