"""The riskxl menu in a real LibreOffice window, operated with keystrokes."""

import json
import shutil

import openpyxl
import pytest

from riskxl.io.history import read_periods
from riskxl.workflows.record import record_period
from tests.support.keystrokes import start_window
from tests.support.menu_keystrokes import Keyboard, wait_until
from tests.support.recorded_sheets import (
    RECORDED_SHEETS,
    read_cells,
    record_by_command,
    write_awkward_register,
)
from tests.support.template_workbooks import copy_template

pytestmark = pytest.mark.slow


def save_copy(window, path):
    window.send_request("save", path.as_uri())
    return path


def record_with_menu(keyboard, label):
    keyboard.choose_action("record")
    keyboard.answer_dialog(label)
    keyboard.answer_dialog()


def read_rows(path):
    return [row for sheet in openpyxl.load_workbook(path, data_only=True) for row in sheet.values]


def test_two_quarters_from_an_empty_register_to_a_report(cli, tmp_path):
    """Expected losses are frequency times loss, except Ransom's, which is the command line's."""
    source = shutil.move(copy_template("risk_register", tmp_path), tmp_path / "acme.xlsx")
    current, report = tmp_path / "current.xlsx", tmp_path / "board.xlsx"
    with start_window("en-US") as window:
        window.send_request("open", source.as_uri())
        keyboard = Keyboard(window, "acme.xlsx")

        def type_risk(row, *texts):
            for column, text in zip("ACF", texts, strict=True):
                assert window.send_request("type_entry", f"Risks!{column}{row}", text)

        def press_keys(selection, keys, address, expected):
            window.send_request("select", f"Risks!{selection}")
            window.send_request("press_keys", keys.split(), f"Risks!{address}", expected)

        def record_quarter(label):
            expected = record_by_command(save_copy(window, current), label)
            record_with_menu(keyboard, label)
            assert read_cells(save_copy(window, current), RECORDED_SHEETS) == expected
            total = json.loads(cli("run", current, "--json").out)["portfolio"]
            assert window.send_request("read_cell", "Overview!B5") == pytest.approx(total["mean"])
            assert window.send_request("read_cell", "Overview!K5") == pytest.approx(total["p99"])
            assert read_periods(current)[-1].portfolio.mean == pytest.approx(total["mean"])
            return total["mean"]

        type_risk(2, "Fraud", "2", "10k")
        type_risk(3, "Ransom", "1 in 10", "50k to 2M")
        type_risk(4, "Outage", "3", "5k to 1k")
        keyboard.choose_action("check")
        keyboard.answer_dialog(title="riskxl Check")  # It has selected the invalid cell.
        keyboard.focus_window("acme.xlsx")
        keyboard.enter_text("1k")
        wait_until(lambda: window.send_request("read_cell", "Risks!F4") == "1k", "correction")
        first_mean = record_quarter("2026-Q3")

        press_keys("A3", "shift+space ctrl+plus", "A4", "Ransom")
        type_risk(3, "Supplier", "0.5", "1M")
        assert window.send_request("read_cell", "Risks!AG3") == 500_000
        press_keys("AG2", "alt+d Down Down Return", "A2", "Supplier")  # Data > Sort Descending.
        press_keys("A4", "shift+space ctrl+minus", "A4", "Outage")  # Deletes Fraud.
        assert window.send_request("type_entry", "Risks!C4", "5")
        assert record_quarter("2026-Q4") - first_mean == pytest.approx(500_000 - 20_000 + 2000)
        trend = window.send_request("read_range", "Trend!A1:Z60")
        assert any("2026-Q3" in row and pytest.approx(first_mean) in row for row in trend)

        keyboard.choose_action("report_xlsx")
        keyboard.answer_dialog(report.name, "Save the report")
        keyboard.focus_window(report.name)
    assert source.with_stem("acme.before-2026-Q4").is_file()
    (tmp_path / "command").mkdir()
    same_name = shutil.copy(current, tmp_path / "command" / source.name)
    cli("run", same_name, "--out", tmp_path / "expected.xlsx")
    assert read_rows(report) == read_rows(tmp_path / "expected.xlsx")


@pytest.fixture(scope="module")
def german_window():
    with start_window("de-DE") as window:
        yield window


def test_record_keeps_text_and_numbers_in_another_locale(german_window, tmp_path):
    window, source = german_window, write_awkward_register(tmp_path / "awkward.xlsx")
    window.send_request("open", source.as_uri())
    keyboard, current = Keyboard(window, source.name), tmp_path / "current.xlsx"
    for label, frequency in (("2026-Q3", 2.5), ("2026-Q4", 0.125)):
        window.send_request("set_cells", {"Risks!C2": frequency})
        expected = record_by_command(save_copy(window, current), label)
        record_with_menu(keyboard, label)
        assert read_cells(save_copy(window, current), RECORDED_SHEETS) == expected


def test_failure_at_history_restores_results(german_window, tmp_path):
    window, source = german_window, write_awkward_register(tmp_path / "protected.xlsx")
    record_period(source, "2026-Q3")
    book = openpyxl.load_workbook(source)
    book["riskxl History"].protection.sheet = True
    book["Risks"]["C2"] = 5
    book.save(source)
    window.send_request("open", source.as_uri())
    before = read_cells(save_copy(window, tmp_path / "before.xlsx"))
    record_with_menu(Keyboard(window, source.name), "2026-Q4")
    assert source.with_stem("protected.before-2026-Q4").is_file()  # It got as far as writing.
    assert read_cells(save_copy(window, tmp_path / "after.xlsx")) == before
