"""Records a period in the open workbook: the same rows as `riskxl update`, or no change at all."""

import datetime
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

from riskxl.diagnostics import Diagnostic, Option
from riskxl.errors import InputError
from riskxl.hosts.menu.host import Host, HostError
from riskxl.hosts.menu.messages import list_entries
from riskxl.hosts.menu.sheet_writer import SheetWriter
from riskxl.hosts.menu.workbook_copy import WorkbookCopy, copy_workbook
from riskxl.ingest.grid import Book, Position
from riskxl.io.atomic import report_write_errors, write_atomically
from riskxl.io.backup import choose_backup_path
from riskxl.io.history import Period, read_history
from riskxl.io.readers import open_book
from riskxl.io.recording import (
    PeriodChange,
    WorkbookChange,
    compute_period_change,
    compute_workbook_change,
)
from riskxl.notation.formatting import format_compact
from riskxl.register.analysis import RegisterAnalysis
from riskxl.workflows.assess import analyze_file
from riskxl.workflows.record import RecordStatus, parse_period_label, record_period

_MULTI_SHEET_SUFFIXES = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
_BACKUP_DIRECTORY_NAME = "riskxl backups"  # In the home directory, for a workbook with no path.


def record_open_workbook(host: Host) -> None:
    """Ask for a period's name, and record it in the workbook, or in the file with its History."""
    copy = copy_workbook(host)
    analysis = analyze_file(copy.path)
    day = analysis.register.settings.as_of or datetime.date.today()
    prompt = "Name of the period to record, such as 2027-Q1:"
    label = parse_period_label(host.ask_text(prompt, f"{day.year}-Q{(day.month + 2) // 3}"))
    host.show_progress(f"Recording {label}")
    has_own_sheets = copy.path.suffix.lower() in _MULTI_SHEET_SUFFIXES and not copy.has_history_file
    record = _record_in_workbook if has_own_sheets else _record_beside_workbook
    message = _confirm_replacement(
        host, lambda replace: record(host, copy, analysis, label, replace)
    )
    host.show_message(message)


def _confirm_replacement(host: Host, record: Callable[[bool], str]) -> str:
    try:
        return record(False)
    except InputError as error:
        diagnostic = error.diagnostics[0]
        if Option("replace") not in diagnostic.remedy.options:
            raise
        host.confirm(f"{diagnostic.message}\n\nReplace the recorded period?")
    return record(True)


def _record_beside_workbook(
    host: Host, copy: WorkbookCopy, analysis: RegisterAnalysis, label: str, replace: bool
) -> str:
    if not copy.original:
        raise InputError(
            f"{copy.path.name}: cannot hold the sheets Results and History.", "Save it as xlsx."
        )
    result = record_period(copy.original, label, lambda _: analysis.register, replace=replace)
    if result.status is RecordStatus.UNCHANGED:
        return _describe_unchanged(result.period)
    status = f"Recorded {result.period.label} beside this file, in {result.workbook.name}."
    diagnostics = (*analysis.warnings, *result.diagnostics)
    return _describe_result(
        host, status, result.period, result.previous, result.backup, diagnostics
    )


def _record_in_workbook(
    host: Host, copy: WorkbookCopy, analysis: RegisterAnalysis, label: str, replace: bool
) -> str:
    book, change, workbook_change = _compute_changes(copy.path, analysis, label, replace)
    if not workbook_change.edits:
        return _describe_unchanged(change.period)
    backup = _write_backup(copy, label)
    writer = SheetWriter(host, book, workbook_change.edits)
    try:
        writer.write_values()
        _verify_recording(host, change.period, workbook_change)
    except Exception as error:
        writer.revert_values()
        names = workbook_change.sheet_names
        raise _build_failure(host, label, error, _get_values(book, names), names, backup) from None
    status = (
        f"Recorded {change.period.label} in the sheets {' and '.join(workbook_change.sheet_names)}."
        " Save the workbook to keep it."
    )
    try:
        writer.write_formats()
        host.activate_sheet(workbook_change.sheet_names[0])
    except HostError as error:
        status += f" Its values are complete, but {host.name} could not format them ({error})."
    diagnostics = (
        *analysis.warnings,
        *analysis.assessment.unavailable_measures,
        *change.diagnostics,
        *workbook_change.diagnostics,
    )
    return _describe_result(host, status, change.period, change.previous, backup, diagnostics)


def _compute_changes(
    path: Path, analysis: RegisterAnalysis, label: str, replace: bool
) -> tuple[Book, PeriodChange, WorkbookChange]:
    book = open_book(path, limited=False)
    history = read_history(book, path)
    change = compute_period_change(history.periods, label, analysis.assessment, replace)
    return book, change, compute_workbook_change(change, book, history, list(book))


def _write_backup(copy: WorkbookCopy, label: str) -> Path:
    path = copy.original or Path.home() / _BACKUP_DIRECTORY_NAME / copy.path.name
    with report_write_errors(path.parent):
        path.parent.mkdir(mode=0o700, exist_ok=True)
    content = copy.path.read_bytes()
    backup = choose_backup_path(path, content, label)
    write_atomically(backup, content, like=copy.original)
    return backup


def _verify_recording(host: Host, period: Period, change: WorkbookChange) -> None:
    """Read the sheets back, since a host may alter a value that it is given without an error."""
    path = copy_workbook(host).path
    book = open_book(path, limited=False)
    stored = [each for each in read_history(book, path).periods if each.label == period.label]
    if not stored:
        raise HostError(f"{change.sheet_names[1]} does not hold the rows that were written")
    stored[0].verify()
    for edit in change.edits:
        stored_values = _get_values(book, [edit.sheet_name]).get(edit.sheet_name, {})
        for row_index, row in enumerate(edit.rows, edit.first_row - 1):
            for column, cell in enumerate(row):
                actual = stored_values.get((row_index, column), "")
                if not _is_same_value(actual, cell.value):
                    raise HostError(f"{edit.sheet_name} holds {actual!r} for {cell.value!r}")


def _is_same_value(actual: Any, expected: str | float) -> bool:
    """Compare as a spreadsheet stores: numbers to 15 digits, and text up to whitespace."""
    if isinstance(expected, str):
        return isinstance(actual, str) and actual.split() == expected.split()
    return isinstance(actual, int | float) and f"{actual:.15g}" == f"{expected:.15g}"


def _get_values(book: Book, sheet_names: Iterable[str]) -> dict[str, dict[Position, Any]]:
    return {
        name: {
            (row_index, column): cell
            for row_index, row in enumerate(book[name].rows)
            for column, cell in enumerate(row)
            if cell not in (None, "")
        }
        for name in sheet_names
        if name in book
    }


def _build_failure(
    host: Host,
    label: str,
    cause: Exception,
    original_values: dict[str, dict[Position, Any]],
    sheet_names: Iterable[str],
    backup: Path,
) -> InputError:
    message = f"{label} was not recorded ({str(cause).rstrip('.')})."
    try:
        book = open_book(copy_workbook(host).path, limited=False)
        is_restored = _get_values(book, sheet_names) == original_values
    except HostError, InputError:
        is_restored = False
    if is_restored:
        return InputError(
            f"{message} The workbook is as it was.",
            "If the workbook or one of these sheets is protected, unprotect it and try again.",
        )
    return InputError(
        f"{message} The sheets could not be restored.",
        f"Close the workbook without saving, and open its backup, {backup}.",
    )


def _describe_unchanged(period: Period) -> str:
    return f"Nothing to change: {period.label} is already recorded with these results."


def _describe_result(
    host: Host,
    status: str,
    period: Period,
    previous: Period | None,
    backup: Path | None,
    diagnostics: Iterable[Diagnostic],
) -> str:
    means = [
        f"{each.label}: expected loss {format_compact(each.portfolio.mean, each.currency)}"
        for each in (previous, period)
        if each
    ]
    entries = list_entries(diagnostics, host)
    notes = [entry.text for entry in entries if not entry.address]
    if warning_count := len(entries) - len(notes):
        notes.append(f"Warnings about cells: {warning_count:,}. Check lists them.")
    return "\n\n".join(
        filter(None, [status, "\n".join(means), f"Backup: {backup}" if backup else "", *notes])
    )
