"""Builds the content of an xlsx or xlsm file with a period recorded in it. It writes no file."""

import datetime
import io
from dataclasses import dataclass
from pathlib import Path

lazy from xlsxwriter import Workbook

from riskxl.diagnostics import Diagnostic
from riskxl.errors import error_context
from riskxl.ingest.grid import Sheet
from riskxl.io import results_sheet
from riskxl.io.history import History, Period, get_history_path, read_history, read_periods
from riskxl.io.readers import Book, open_book
from riskxl.io.readers.workbook import MAX_UNPACKED_BYTES
from riskxl.io.recording import (
    build_history_limit_error,
    compute_period_change,
    compute_workbook_change,
)
from riskxl.io.xlsx.editor import apply_sheet_edits
from riskxl.io.xlsx.package import Package
from riskxl.register.assessment import Assessment
from riskxl.register.attribution import Attribution

_EMPTY_BOOK = Book((), lambda name: Sheet(name, ()))


@dataclass(frozen=True)
class Recording:
    """A period, and the workbook content that records it."""

    period: Period
    previous: Period | None
    attribution: Attribution | None  # Of the change in expected loss since `previous`.
    content: bytes | None  # None if the workbook is up to date.
    sheet_names: tuple[str, str]  # Of Results and History.
    diagnostics: tuple[Diagnostic, ...]


def prepare_recording(
    path: Path,
    original: bytes | None,
    label: str,
    assessment: Assessment,
    replace: bool,
    date: datetime.date | str | None = None,
) -> Recording:
    """Compute the workbook that records `assessment` as the period `label`.

    Parameters
    ----------
    path : Path
        The register, in any format.
    original : bytes or None
        The content of ``get_history_path(path)``, or None if that file does not exist.
    label : str
    assessment : Assessment
    replace : bool
        Whether a recorded period with this label may be overwritten.
    date : date or str, optional
        The period's last day.
    """
    history_path = get_history_path(path)
    book = open_book(history_path, limited=False) if original else _EMPTY_BOOK
    history = read_history(book, history_path) if original else History()
    periods = history.periods if original else read_periods(path)
    change = compute_period_change(periods, label, assessment, replace, date)
    with error_context(str(history_path)):
        package = Package(original or _create_empty_workbook())
        sheet_names = package.get_sheet_parts() if original else ()
        workbook_change = compute_workbook_change(change, book, history, sheet_names)
        content, diagnostics = None, [*change.diagnostics, *workbook_change.diagnostics]
        if workbook_change.edits:
            diagnostics += apply_sheet_edits(package, workbook_change.edits)
            if sum(map(len, package.parts.values())) > MAX_UNPACKED_BYTES:
                raise build_history_limit_error("it would unpack to over 1 GB")
            content = package.to_bytes()
    return Recording(
        change.period,
        change.previous,
        change.attribution,
        content,
        workbook_change.sheet_names,
        tuple(diagnostics),
    )


def _create_empty_workbook() -> bytes:
    stream = io.BytesIO()
    with Workbook(stream, {"in_memory": True}) as workbook:
        sheet = workbook.add_worksheet("Results")
        for column, width in enumerate(results_sheet.COLUMN_WIDTHS):
            sheet.set_column(column, column, width)
        sheet.write_string(0, 0, "Results")  # Creates the shared strings part, as Excel does.
        sheet.set_landscape()
        sheet.fit_to_pages(1, 0)
    return stream.getvalue()
