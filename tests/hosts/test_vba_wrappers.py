"""The built add-in's worksheet functions, run in a VBA interpreter."""

import datetime
import os
import sys

import pytest

from riskxl.functions import CATALOGUE
from riskxl.hosts.excel import xlwings_vba
from tests.support.excel import to_displayed_value, to_vba
from tests.support.expectations import approximate


@pytest.mark.parametrize("name", CATALOGUE)
def test_every_example(excel, name):
    example = CATALOGUE[name].example
    actual = excel.call(name, *example.arguments)
    row, column = example.index or (1, 1)
    assert (actual[row - 1][column - 1] if isinstance(actual, list) else actual) == approximate(
        example.expected
    )


def test_reason_is_stored_per_cell_until_the_error_clears(excel):
    assert excel.call("BAYES_FLIP", 20, 0.9, 0.05, at="A1") == "#VALUE!"
    assert excel.call("FAIR_ALE", 1, at="A2") == "#VALUE!"
    assert excel.get_error_reason("A1").startswith("prior: 20")
    assert excel.get_error_reason("A2").startswith("loss: is blank")
    excel.call("BAYES_FLIP", 0.2, 0.9, 0.05, at="A1")
    assert excel.get_error_reason("A1") == ""
    excel.call("BAYES_FLIP", "#N/A", 0.9, 0.05, at="A1")
    assert "has not raised this error" in excel.get_error_reason("A1")


def test_reason_traces_error_to_its_origin(excel):
    excel.set_cells({"B1:C3": 1})
    excel.call("BAYES_FLIP", 20, 0.9, 0.05, at="C2")
    excel.call("DIST_SUM", excel.get_range("B1:C3"), at="E1")
    assert excel.call("FAIR_ALE", 1, excel.get_range("E1"), at="F1") == "#VALUE!"
    assert excel.get_error_reason("F1").startswith("'Sheet1'!C2: prior: 20")


def test_error_unknown_to_xlwings_is_propagated(excel):
    assert excel.call("FAIR_ALE", 2, 1000, "#SPILL!") == "#SPILL!"


def test_multi_area_reference_is_rejected(excel):
    excel.set_cells({"A1": 1, "C1": 2})
    assert excel.call("DIST_SUM", excel.get_range("A1,C1"), "mean") == "#VALUE!"
    assert "several areas" in excel.get_error_reason("Z1")


def test_long_text_needs_a_string_array(excel):
    long = "x" * 256
    assert to_displayed_value(excel.run("MarshalResult", to_vba([[long], ["y"]]))) == [
        [long],
        ["y"],
    ]
    assert to_displayed_value(excel.run("MarshalResult", to_vba([long, 1.0]))) == [["#VALUE!", 1.0]]


def test_whole_columns_are_trimmed_to_one_row_count(excel, monkeypatch):
    # The model clips every range to its used cells, which Excel does not.
    monkeypatch.setattr(type(excel.get_range("A1")), "bounded", lambda cells: cells.first)
    first_sheet = excel.model.sheet(1).sheet
    other_sheet = excel.book.vba_get("Worksheets").vba_get("Add")
    first_sheet.vba_get("Range", ["A1:A2"]).vba_set("Value", 0.5)
    other_sheet.vba_get("Range", ["A1:A4"]).vba_set("Value", 1000.0)
    vulnerability, loss = (sheet.vba_get("Range", ["A:A"]) for sheet in (first_sheet, other_sheet))
    assert excel.call("FAIR_ALE", 2, loss, vulnerability) == [[1000], [1000], [2000], [2000]]


def test_error_in_whole_column_is_traced_to_its_cell(excel):
    excel.set_cells({"A1": 1, "B3": "#N/A"})
    assert excel.call("DIST_SUM", excel.get_range("A:B"), "mean") == "#N/A"
    assert excel.get_error_reason("Z1").startswith("'Sheet1'!B3")


def test_self_test_kills_the_server_once_and_calls_it_again(excel, monkeypatch):
    # Off Windows the server is this process, so its exit becomes an exception.
    monkeypatch.setattr(os, "_exit", lambda _: 1 / 0)
    assert excel.call("RISKXL_CHECK_EXCEL", "restart") == 1
    excel.machine.started.clear()
    assert excel.call("RISKXL_CHECK_EXCEL", "restart") == 1
    assert excel.machine.started == []


def test_self_test_fails_if_the_server_does_not_restart(excel):
    excel.machine.python_starts = False
    assert excel.call("RISKXL_CHECK_EXCEL", "restart") == 0


def test_self_test_detects_a_visible_add_in(excel):
    assert excel.call("RISKXL_CHECK_EXCEL", "hidden") == 0  # The model's workbook has a window.
    excel.host.has_windows = False
    assert excel.call("RISKXL_CHECK_EXCEL", "hidden") == 1
    excel.book.is_add_in = False
    assert excel.call("RISKXL_CHECK_EXCEL", "hidden") == 0


def test_dead_server_is_an_error_until_restarted(excel):
    excel.machine.python_lives = False
    assert excel.call("FAIR_ALE", 2, 1000) == "#VALUE!"
    assert "riskxl addin doctor" in excel.get_error_reason("Z1")
    excel.machine.python_lives = True
    assert excel.call("FAIR_ALE", 2, 1000) == 2000


def test_failed_start_is_retried_after_a_delay(excel):
    now = datetime.datetime(2030, 1, 1)
    excel.model.interpreter.clock = lambda: now
    excel.machine.python_starts = False
    assert [excel.call("FAIR_ALE", 2, 1000) for _ in range(3)] == ["#VALUE!"] * 3
    assert len(excel.machine.started) == 1
    assert "Python process exited" in excel.get_error_reason("Z1")
    excel.machine.python_starts = True
    now += datetime.timedelta(seconds=11)
    assert excel.call("FAIR_ALE", 2, 1000) == 2000


def test_missing_dll_is_an_error_without_a_search(excel):
    excel.machine.has_dll = False
    assert excel.call("FAIR_ALE", 2, 1000) == "#VALUE!"
    assert str(xlwings_vba.find_dll(64)) in excel.get_error_reason("Z1")
    assert excel.machine.started == []


def test_workbook_cannot_configure_the_server(excel):
    for name in ("riskxl.conf", "xlwings.conf", "myaddin.conf", "riskxl.py"):
        excel.model.add_module(
            f'Sub Plant()\nWorksheets.Add.Name = "{name}"\n'
            'Range("A1:B1").Value = Array("INTERPRETER_WIN", "other.exe")\nEnd Sub',
            name="Planting",
        )
        excel.run("Plant")
    assert excel.call("FAIR_ALE", 2, 1000) == 2000
    assert excel.machine.started == [
        f'"{sys.executable}" -E -P -m riskxl.hosts.excel.server $(CLSID)'
    ]
    assert excel.machine.loaded == [str(xlwings_vba.find_dll(64))]
    assert excel.machine.modules == {"riskxl.udfs"}


def test_open_registers_help_and_hides_the_add_in(excel):
    excel.run("ThisWorkbook.Workbook_Open")
    assert excel.book.is_add_in
    wizard = {macro.partition("!")[2]: text for macro, text in excel.host.wizard.items()}
    for summary, details in wizard.values():
        assert all(0 < len(text) <= 255 for text in (summary, *details))
    assert wizard.pop("RISKXL_WHY")
    assert wizard == {
        name: (function.help, tuple(argument.help for argument in function.arguments))
        for name, function in CATALOGUE.items()
    }
