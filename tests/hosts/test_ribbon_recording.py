"""The ribbon's Record period, on a workbook that is open in the model of Excel."""

from pathlib import Path

import pytest
from pyopenvba.apps.excel._io import save_workbook
from pyopenvba.exceptions import VBARuntimeError

from riskxl.io.history import read_periods
from tests.support.recorded_sheets import (
    RECORDED_SHEETS,
    TEXTS,
    read_cells,
    record_by_command,
    write_awkward_register,
)

_NO = 7


@pytest.fixture
def book(excel, tmp_path):
    return excel.open_workbook(write_awkward_register(tmp_path / "register.xlsx"))


def get_sheet(book, name):
    return book.vba_get("Worksheets", [name])


def set_frequency(book, frequency):
    get_sheet(book, "Risks").vba_get("Range", ["C2"]).vba_set("Value2", frequency)


def save_copy(book):
    path = book.source.with_stem("current")
    save_workbook(book, path)
    return path


def test_record_writes_what_update_writes_after_a_backup(excel, book):
    original = book.source.read_bytes()
    for label, frequency, mean in (("2026-Q3", 2.0, 14_000), ("2026-Q4", 5.0, 17_000)):
        set_frequency(book, frequency)
        before = read_cells(save_copy(book))
        expected = record_by_command(save_copy(book), label)
        (message,) = excel.run_action("record", label)
        assert message.startswith(f"Recorded {label}")
        assert read_cells(save_copy(book), RECORDED_SHEETS) == expected
        assert read_cells(book.source.with_stem(f"register.before-{label}")) == before
        assert read_periods(save_copy(book))[-1].portfolio.mean == pytest.approx(mean)
    assert {("s", text) for text in TEXTS[:-1]} <= set(expected["riskxl History"].values())
    assert book.source.read_bytes() == original
    assert excel.host.vba_get("Calculation") == -4105  # xlCalculationAutomatic


def test_recorded_period_is_replaced_only_after_confirmation(excel, book):
    excel.run_action("record", "2026-Q3")
    assert excel.run_action("record", "2026-Q3")[0].startswith("Nothing to change")
    set_frequency(book, 5.0)
    before = read_cells(save_copy(book))
    expected = record_by_command(save_copy(book), "2026-Q3", replace=True)
    excel.confirmation, yes = _NO, excel.confirmation
    assert "Replace the recorded period?" in excel.run_action("record", "2026-Q3")[0]
    assert read_cells(save_copy(book)) == before
    excel.confirmation = yes
    excel.run_action("record", "2026-Q3")
    assert read_cells(save_copy(book), RECORDED_SHEETS) == expected


def test_failure_at_history_restores_results(excel, book):
    excel.run_action("record", "2026-Q3")
    set_frequency(book, 5.0)
    get_sheet(book, "riskxl History").vba_get("Protect")
    before = read_cells(save_copy(book))
    excel.run_action("record", "2026-Q4")
    assert "The workbook is as it was" in excel.errors[0]
    assert read_cells(save_copy(book)) == before


def test_failure_deletes_the_added_sheets(excel, book, monkeypatch):
    add_sheet = type(book).add_sheet

    def add_one_sheet(self, *arguments, **options):
        if len(self.sheets_) == 3:
            raise VBARuntimeError(7, "Out of memory")
        return add_sheet(self, *arguments, **options)

    before = read_cells(book.source)
    monkeypatch.setattr(type(book), "add_sheet", add_one_sheet)
    excel.run_action("record", "2026-Q3")
    assert "Out of memory" in excel.errors[0] and "is as it was" in excel.errors[0]
    assert read_cells(save_copy(book)) == before


def test_cancelled_prompt_writes_nothing(excel, book, tmp_path):
    assert excel.run_action("record", "") == []
    assert book.saved and not list(tmp_path.glob("*before*"))


def test_csv_register_has_its_history_beside_it_and_in_its_report(excel, tmp_path):
    source = tmp_path / "register.csv"
    source.write_text("ID,Frequency,Loss\nFraud,2,1000\n")
    excel.open_workbook(source)
    assert "register.csv.riskxl.xlsx" in excel.run_action("record", "2026-Q3")[0]
    source.write_text("ID,Frequency,Loss\nFraud,3,1000\n")
    excel.host.file_chosen = str(tmp_path / "report.html")
    assert excel.run_action("report_html") == []
    assert "2026-Q3" in Path(*excel.host.opened).read_text(encoding="utf-8")
