"""Records a period in the sheets Results and History of a register's workbook."""

import datetime
from dataclasses import dataclass
from enum import StrEnum
from pathlib import Path

from riskxl.diagnostics import Diagnostic, Option, Severity
from riskxl.errors import InputError
from riskxl.ingest.grid import get_cell_text
from riskxl.io.backup import (
    create_file,
    find_stale_temp_files,
    read_file_bytes,
    replace_keeping_backup,
    require_replaceable,
)
from riskxl.io.history import Period, get_history_path
from riskxl.io.readers import load_register
from riskxl.io.xlsx import recording as xlsx_recording
from riskxl.register.analysis import RegisterAnalysis
from riskxl.register.attribution import Attribution
from riskxl.workflows.assess import RegisterLoader, analyze_file, list_model_warnings

_MAX_LABEL_LENGTH = 60  # Tuned: the label is part of the backup's file name.


class RecordStatus(StrEnum):
    RECORDED = "recorded"
    UNCHANGED = "unchanged"  # The workbook already holds the period, with the same results.
    DRY_RUN = "dry run"


@dataclass(frozen=True)
class RecordResult:
    """The outcome of `record_period`.

    Attributes
    ----------
    status : RecordStatus
    period : Period
    previous : Period or None
        The preceding period, if there is one in the same currency.
    attribution : Attribution or None
        The change in expected loss since `previous`.
    analysis : RegisterAnalysis
    workbook : Path
        The file that holds the sheets: the register, or a workbook beside it.
    sheet_names : tuple of str
        The names of Results and History in `workbook`.
    backup : Path or None
        The copy of `workbook` from before the change.
    diagnostics : tuple of Diagnostic
        All but the reader's, which are in `analysis.register.diagnostics`.
    """

    status: RecordStatus
    period: Period
    previous: Period | None
    attribution: Attribution | None
    analysis: RegisterAnalysis
    workbook: Path
    sheet_names: tuple[str, str]
    backup: Path | None
    diagnostics: tuple[Diagnostic, ...]


def record_period(
    path: Path,
    period: str,
    load: RegisterLoader = load_register,
    *,
    date: datetime.date | str | None = None,
    dry_run: bool = False,
    replace: bool = False,
) -> RecordResult:
    """Assess the register in `path` and record it as `period`, after making a backup.

    `date` defaults to the last day that `period` implies, or else to `As of`.
    A `KeyboardInterrupt` is given a note that says whether the workbook was changed.
    """
    label = parse_period_label(period)
    workbook = get_history_path(path)
    stale_file_notices = _describe_stale_files(workbook)
    # Read before the register, so that a concurrent save is detected when the file is replaced.
    original = read_file_bytes(workbook) if workbook == path or workbook.exists() else None
    try:
        if original is not None and not dry_run:
            require_replaceable(workbook)
        analysis = analyze_file(path, load)
        recording = xlsx_recording.prepare_recording(
            path, original, label, analysis.assessment, replace, date
        )
        diagnostics = (
            *stale_file_notices,
            *list_model_warnings(analysis),
            *analysis.assessment.unavailable_measures,
            *recording.diagnostics,
        )
        status, backup = RecordStatus.RECORDED, None
        if recording.content is None:
            status = RecordStatus.UNCHANGED
        elif dry_run:
            status = RecordStatus.DRY_RUN
        elif original is None:
            create_file(workbook, recording.content, path)
        else:
            backup = replace_keeping_backup(workbook, original, recording.content, label, path)
    except KeyboardInterrupt as interrupt:
        is_unchanged = (read_file_bytes(workbook) if workbook.exists() else None) == original
        interrupt.add_note(f"{workbook} is {'as it was' if is_unchanged else 'updated in full'}.")
        raise
    return RecordResult(
        status=status,
        period=recording.period,
        previous=recording.previous,
        attribution=recording.attribution,
        analysis=analysis,
        workbook=workbook,
        sheet_names=recording.sheet_names,
        backup=backup,
        diagnostics=diagnostics,
    )


def parse_period_label(period: str) -> str:
    label = get_cell_text(period)
    if not (0 < len(label) <= _MAX_LABEL_LENGTH and label.isprintable()) or "@" in label:
        raise InputError(
            f'"{period}" cannot name a period.',
            t"Give {Option('period')} 1 to {_MAX_LABEL_LENGTH} characters with no @, "
            t"such as 2027-Q1.",
        )
    return label


def _describe_stale_files(workbook: Path) -> list[Diagnostic]:
    return [
        Diagnostic.create(
            Severity.INFO,
            None,
            f"{file}: is a temporary file of an update that was cut short.",
            "Delete it unless an update is running.",
        )
        for file in find_stale_temp_files(workbook)
    ]
