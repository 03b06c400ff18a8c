"""`riskxl update` preserves the workbook on success and on every failure."""

import errno
import os
import re
import signal
import stat
import subprocess
import sys
import zipfile

import openpyxl
import pytest
from pytest import approx

from riskxl.io.history import read_periods
from riskxl.io.readers import load_register
from riskxl.io.xlsx import recording
from riskxl.register.assessment import assess_register
from tests.support.register_workbooks import (
    edit_cells,
    make_risk_row,
    read_parts,
    read_values,
    snapshot_directory,
    validate_workbook,
    write_workbook,
)

posix_only = pytest.mark.skipif(os.name != "posix", reason="needs POSIX signals and limits")
Q1, Q2 = ("--period", "2027-Q1"), ("--period", "2027-Q2")


@pytest.fixture
def book(tmp_path):
    return write_workbook(
        tmp_path / "book.xlsx", [make_risk_row("A", 0.1, 1_000_000), make_risk_row("B", 2, 500)]
    )


def test_results_are_values_in_rank_order(cli, book):
    cli("update", book, *Q1)
    total, first, second = read_values(book, "Results")[4:7]
    assert (total[1], total[4]) == ("All risks", approx(101_000))
    assert first[:2] + first[4:7] == ("A", "Risk A", 100_000, 0, 1_000_000)
    assert second[0] == "B"
    assert validate_workbook(book) == set()


def test_update_is_idempotent(cli, book):
    original = book.read_bytes()
    cli("update", book, *Q1)
    after_first_run = snapshot_directory(book.parent)
    assert after_first_run["book.before-2027-Q1.xlsx"][0] == original
    assert "Nothing to change" in cli("update", book, *Q1).out
    assert "Nothing to change" in cli("update", book, "--period", " 2027-q1", "--replace").out
    assert snapshot_directory(book.parent) == after_first_run


def test_row_order_does_not_change_a_period(cli, book):
    cli("update", book, *Q1)
    edit_cells(
        book, "Risks", A2="B", B2="Risk B", C2=2, F2=500, A3="A", B3="Risk A", C3=0.1, F3=1e6
    )
    assert "Nothing to change" in cli("update", book, *Q1).out


def test_simulated_total_is_independent_of_row_order(cli, tmp_path):
    rows = [["A", "Cyber", 2, "1k to 9k"], ["B", "Cyber", 0.5, "2k to 80k"], ["C", None, 1, 700]]
    old, new = (
        write_workbook(
            tmp_path / name,
            (),
            Risks=[["ID", "Group", "Frequency", "Loss"], *order],
            Settings=[["Setting", "Value"], ["Correlation", 0.6], ["Seed", 5]],
        )
        for name, order in (("old.xlsx", rows), ("new.xlsx", rows[::-1]))
    )
    for book in (old, new):
        cli("update", book, *Q1)
    assert read_periods(old)[0].is_record_of(assess_register(load_register(new)))
    assert "simulated" in read_values(old, "Results")[1][0]


def test_dry_run_prints_measures_and_writes_nothing(cli, book):
    before = snapshot_directory(book.parent)
    output = cli("update", book, *Q1, "--dry-run").out
    assert "101k" in output
    assert "nothing was written" in output
    assert snapshot_directory(book.parent) == before


def test_changed_period_requires_replace(cli, book):
    original = book.read_bytes()
    cli("update", book, *Q1)
    cli("update", book, *Q2)
    edit_cells(book, "Risks", C3=4)
    before = snapshot_directory(book.parent)
    message = cli("update", book, *Q1, code=1).err
    assert "101,000 then, 102,000 now" in message
    assert "--replace" in message
    assert snapshot_directory(book.parent) == before

    cli("update", book, *Q1, "--replace")
    recorded = [(period.label, period.portfolio.mean) for period in read_periods(book)]
    assert recorded == [("2027-Q1", approx(102_000)), ("2027-Q2", approx(101_000))]
    assert book.with_name("book.before-2027-Q1.xlsx").read_bytes() == original
    assert book.with_name("book.before-2027-Q1.2.xlsx").read_bytes() == before["book.xlsx"][0]


def test_user_sheets_named_results_and_history_are_preserved(cli, tmp_path):
    user_sheets = {"RESULTS": [["Audit results"], ["Passed"]], "History": [["Edited by", "On"]]}
    book = write_workbook(tmp_path / "book.xlsx", [make_risk_row("A", 1)], **user_sheets)
    before = read_parts(book)
    assert "your own work" in cli("update", book, *Q1).err
    cli("update", book, *Q2)
    sheets = [name for name in before if name.startswith("xl/worksheets/")]
    assert [name for name in sheets if read_parts(book)[name] != before[name]] == []
    assert openpyxl.load_workbook(book).sheetnames[3:] == ["riskxl Results", "riskxl History"]
    assert len(read_periods(book)) == 2


def test_edited_results_sheet_is_preserved(cli, book):
    cli("update", book, *Q1)
    edit_cells(book, "Results", K6="Raise this with the board")
    cli("update", book, *Q2)
    assert read_values(book, "Results")[5][10] == "Raise this with the board"
    assert read_values(book, "riskxl Results")[0][0] == "riskxl Results: 2027-Q2"


@pytest.mark.parametrize("sheet", ["Results", "'Results'", "'Audit Results'"])
def test_only_references_to_results_trigger_recalculation(cli, book, sheet):
    cli("update", book, *Q1)
    saved = openpyxl.load_workbook(book)
    saved.create_sheet("Audit Results")["A1"] = f"={sheet}!E5"
    saved.calculation.fullCalcOnLoad = False
    saved.save(book)
    is_reported = "Formulas of yours read these sheets" in cli("update", book, *Q2).err
    is_flagged = b'fullCalcOnLoad="1"' in read_parts(book)["xl/workbook.xml"]
    assert is_reported == is_flagged == ("Audit" not in sheet)


def test_signed_workbook_without_styles_and_with_prefixed_xml(cli, book):
    def write_parts(changed):
        with zipfile.ZipFile(book, "w") as archive:
            for name, content in changed.items():
                archive.writestr(name, content)

    unstyled_parts = {
        name: re.sub(rb"<[^<]*styles\.xml[^>]*>", b"", xml)
        for name, xml in read_parts(book).items()
    }
    del unstyled_parts["xl/styles.xml"]
    write_parts(unstyled_parts | {"_xmlsignatures/sig1.xml": b"<Signature/>"})
    assert "signature" in cli("update", book, *Q1).err
    write_parts(
        {
            name: re.sub(rb"(</?)(?=\w)", rb"\1x:", xml).replace(b"xmlns=", b"xmlns:x=")
            if "worksheets/" in name
            else xml
            for name, xml in read_parts(book).items()
        }
    )
    cli("update", book, *Q2)
    assert [row[0] for row in read_values(book, "riskxl History") if row[2] == "Total"] == [
        Q1[1],
        Q2[1],
    ]
    assert openpyxl.load_workbook(book)["Results"]["E5"].number_format == "#,##0"


@pytest.mark.parametrize("text", ["=cmd|' /C calc'!A0", "@NOW()", "+1", "<b>&amp;", "007"])
def test_formula_like_text_is_written_as_text(cli, tmp_path, text):
    book = write_workbook(tmp_path / "book.xlsx", [make_risk_row(text, 1, name=text)])
    cli("update", book, "--period", "=1+1")
    written = openpyxl.load_workbook(book)
    for name in ("Results", "riskxl History"):
        cells = [cell for row in written[name].iter_rows() for cell in row]
        assert [(c.data_type, c.quotePrefix) for c in cells if c.value == text] == [("s", True)] * 2
        assert all(cell.data_type != "f" for cell in cells)


def test_csv_is_recorded_in_a_sidecar_workbook(cli, tmp_path):
    csv, sidecar = tmp_path / "risks.csv", tmp_path / "risks.csv.riskxl.xlsx"
    csv.write_text("ID,Frequency,Loss\nA,2,1000\n")
    assert sidecar.name in cli("update", csv, *Q1).out
    assert csv.read_text() == "ID,Frequency,Loss\nA,2,1000\n"
    csv.write_text("ID,Frequency,Loss\nA,3,1000\n")
    cli("update", csv, *Q2)
    assert openpyxl.load_workbook(sidecar).sheetnames == ["Results", "riskxl History"]
    assert validate_workbook(sidecar) == set()
    (change,) = cli("compare", f"{csv}@2027-Q1", f"{csv}@2027-Q2", "--json").json["changes"]
    assert change["amount"] == approx(1000)


@pytest.mark.parametrize(
    ("lock", "program"), [("~$book.xlsx", "Excel"), (".~lock.book.xlsx#", "LibreOffice")]
)
def test_locked_file_is_not_modified(cli, book, lock, program):
    book.with_name(lock).write_text("analyst")
    before = snapshot_directory(book.parent)
    assert f"is open in {program}" in cli("update", book, *Q1, code=1).err
    cli("update", book, *Q1, "--dry-run")
    assert snapshot_directory(book.parent) == before


def test_read_only_file_is_rejected(cli, book):
    book.chmod(0o444)
    assert "read-only" in cli("update", book, *Q1, code=1).err


@posix_only
def test_backup_inherits_file_permissions(cli, book):
    book.chmod(0o600)
    cli("update", book, *Q1)
    assert [stat.S_IMODE(each.stat().st_mode) for each in book.parent.iterdir()] == [0o600] * 2


def test_concurrent_save_is_preserved(cli, book, monkeypatch):
    prepare_recording = recording.prepare_recording

    def prepare_during_concurrent_save(*arguments):
        edit_cells(book, "Risks", C2=0.5)
        return prepare_recording(*arguments)

    monkeypatch.setattr(recording, "prepare_recording", prepare_during_concurrent_save)
    assert "saved by someone meanwhile" in cli("update", book, *Q1, code=1).err
    assert read_values(book, "Risks")[1][2] == 0.5
    assert list(snapshot_directory(book.parent)) == ["book.xlsx"]


@pytest.mark.parametrize("label", ["", "  ", "a@b", "x" * 61])
def test_invalid_period_label_is_rejected(cli, book, label):
    assert "--period" in cli("update", book, "--period", label, code=1).err


def test_invalid_input_writes_nothing(cli, tmp_path):
    book = write_workbook(tmp_path / "book.xlsx", [make_risk_row("A", 1, "9k to 1k")])
    before = snapshot_directory(tmp_path)
    assert "Risks!F2" in cli("update", book, *Q1, code=1).err
    assert snapshot_directory(tmp_path) == before


@pytest.mark.parametrize(
    ("call", "failure", "code"),
    [
        ("fsync", OSError(errno.ENOSPC, "No space left on device"), 1),
        ("replace", PermissionError(errno.EACCES, "In use by another process"), 1),
        ("fsync", KeyboardInterrupt(), 130),
    ],
)
def test_failure_after_backup_preserves_original(cli, book, monkeypatch, call, failure, code):
    original, original_function, calls = book.read_bytes(), getattr(os, call), []

    def fail_on_second_call(*arguments):
        calls.append(arguments)
        if len(calls) == 2:
            raise failure
        original_function(*arguments)

    monkeypatch.setattr(os, call, fail_on_second_call)
    assert "as it was" in cli("update", book, *Q1, code=code).err
    assert {content for content, _ in snapshot_directory(book.parent).values()} == {original}


@posix_only
@pytest.mark.parametrize("size_ratio", [0.5, 1.1], ids=["for neither", "for the backup alone"])
def test_exceeded_file_size_limit_preserves_original(riskxl, book, size_ratio):
    import resource

    before, size = snapshot_directory(book.parent), int(book.stat().st_size * size_ratio)
    result = riskxl(
        *("update", book, *Q1),
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (size, size)),
        env={**os.environ, "PYTHONDONTWRITEBYTECODE": "1"},
    )
    assert (result.returncode, "free space" in result.stderr) == (1, True)
    assert snapshot_directory(book.parent) == before


KILL_AT_RENAME_SCRIPT = """
import os, signal, sys
from riskxl.cli.app import main
remaining = [int(sys.argv.pop(1))]
def kill_at_rename(event, arguments):
    if event == "os.rename" and ".riskxl-" in str(arguments[0]):
        remaining[0] -= 1
        if not remaining[0]:
            os.kill(os.getpid(), signal.SIGKILL)
sys.addaudithook(kill_at_rename)
main()
"""


@posix_only
@pytest.mark.parametrize("rename", ["1", "2"], ids=["of the backup", "of the workbook"])
def test_killed_update_preserves_original_and_is_reported(cli, book, rename):
    original = book.read_bytes()
    command = [sys.executable, "-c", KILL_AT_RENAME_SCRIPT, rename, "update", book, *Q1]
    assert subprocess.run(command, capture_output=True).returncode == -signal.SIGKILL
    assert book.read_bytes() == original
    assert "cut short" in cli("update", book, *Q1).err
    assert [each.read_bytes() for each in book.parent.glob("*before*")] == [original]
    assert len(read_periods(book)) == 1
