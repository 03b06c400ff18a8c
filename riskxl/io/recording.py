"""Computes the rows that recording a period adds to Results and History. It opens no file."""

import datetime
import itertools
from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass

from riskxl.diagnostics import Diagnostic, Option, Severity
from riskxl.errors import InputError
from riskxl.ingest.grid import get_cell_key
from riskxl.ingest.history.dates import resolve_period_date
from riskxl.ingest.history.schema import COLUMNS, FACTOR_NAMES, MEASURE_COLUMNS
from riskxl.ingest.history.sheet import TITLE
from riskxl.io import results_sheet
from riskxl.io.history import EditedPeriodError, History, Period
from riskxl.io.readers import Book
from riskxl.io.sheet_edits import Cell, CellStyle, Row, SheetEdit, build_amount_cell
from riskxl.register.assessment import Assessment
from riskxl.register.attribution import Attribution, attribute_change, is_same_currency
from riskxl.register.evidence import EvidenceUpdate, apply_evidence

MAX_HISTORY_ROWS = 800_000  # Tuned: the most that the readers load at History's width.

_MAX_VERIFIED_ROWS = 5000  # Tuned: about a second, on periods that this run does not use.
_HISTORY_DESCRIPTION = (
    "Each period's inputs and results, written by riskxl update. Filter and sort freely, and "
    "delete whole periods if you wish, but do not edit one."
)
_DEFAULT_COLUMN_WIDTH = 15  # In characters.
_COLUMN_WIDTHS = {
    "Period": 10,
    "Line": 6,
    "Record": 11,
    "ID": 10,
    "Name": 40,
    "Owner": 22,
    **dict.fromkeys(("As typed", "Rationale", "Other columns"), 60),
    **dict.fromkeys(FACTOR_NAMES.values(), 60),
}


@dataclass(frozen=True)
class PeriodChange:
    """A period to record, and its relation to those already recorded."""

    period: Period
    other_periods: tuple[Period, ...]
    previous: Period | None  # None if there is none in the same currency.
    attribution: Attribution | None  # Of the change in expected loss since `previous`.
    evidence_updates: Sequence[EvidenceUpdate]
    diagnostics: tuple[Diagnostic, ...]


@dataclass(frozen=True)
class WorkbookChange:
    """The edits that record a period in one workbook."""

    edits: tuple[SheetEdit, ...]  # Empty if the workbook is up to date.
    sheet_names: tuple[str, str]  # Of Results and History.
    diagnostics: tuple[Diagnostic, ...]


def compute_period_change(
    periods: Sequence[Period],
    label: str,
    assessment: Assessment,
    replace: bool,
    date: datetime.date | str | None = None,
) -> PeriodChange:
    """Build the period `label` from `assessment`, and compare it with the preceding one.

    Parameters
    ----------
    periods : sequence of Period
        The recorded periods, oldest first.
    label : str
    assessment : Assessment
    replace : bool
        Whether a recorded period with this label may be overwritten.
    date : date or str, optional
        The period's last day. See `resolve_period_date` for the default.

    Raises
    ------
    InputError
        If `label` is recorded with other inputs or results, and `replace` is false; or if
        the date differs from the register's `As of`.
    """
    key = get_cell_key(label)
    existing = next((each for each in periods if get_cell_key(each.label) == key), None)
    order = existing.order if existing else max((each.order for each in periods), default=0) + 1
    as_of = assessment.register.settings.as_of
    if existing and not date:
        with suppress(EditedPeriodError):  # Raised again below, unless `replace` is true.
            date = None if as_of and as_of != existing.date else existing.date
    date = resolve_period_date(label, date, as_of)
    period = Period.from_assessment(existing.label if existing else label, order, assessment, date)
    if existing and _is_unchanged(existing, assessment, period.date, replace):
        period = existing
    elif existing and not replace:
        raise _build_existing_period_error(existing, period)

    other_periods = tuple(each for each in periods if each is not existing)
    diagnostics = list(_iter_edit_warnings(other_periods))
    previous = next((each for each in reversed(periods) if each.order < order), None)
    if previous and not is_same_currency(previous.currency, period.currency):
        diagnostics.append(
            Diagnostic.create(
                Severity.INFO,
                None,
                f"{previous.label} is in {previous.currency} and this period in "
                f"{period.currency}, so they are not compared.",
                t"If the currency is the same, spell it the same in Settings and run this again "
                t"with {Option('replace')}.",
            )
        )
        previous = None
    attribution = (
        attribute_change(apply_evidence(previous.register), assessment) if previous else None
    )
    return PeriodChange(
        period,
        other_periods,
        previous,
        attribution,
        assessment.evidence_updates,
        tuple(diagnostics),
    )


def compute_workbook_change(
    change: PeriodChange, book: Book, history: History, sheet_names: Collection[str]
) -> WorkbookChange:
    """Compute the edits that record `change` in a workbook.

    Parameters
    ----------
    change : PeriodChange
    book : Book
        The workbook's values. Only candidates for the Results sheet are loaded.
    history : History
        As read from `book`. Any period of `change` that it lacks is added.
    sheet_names : collection of str
        The names of all its sheets, including chart sheets.
    """
    names_by_key = {name.casefold(): name for name in sheet_names}
    edits, diagnostics = [], []
    for results_name in _iter_candidate_names("Results", names_by_key):
        stored_rows = book[results_name].rows if results_name in book else ()
        checksum = results_sheet.verify_checksum(stored_rows)
        if checksum or results_name not in sheet_names:
            break
        message = f"Sheet {results_name} holds your own work, so it is left as it is."
        diagnostics.append(Diagnostic(Severity.INFO, None, message))
    rows = results_sheet.build_results_rows(
        change.period, change.evidence_updates, change.previous, change.attribution
    )
    if checksum != rows[-1][-1].value:
        edits.append(SheetEdit(results_name, rows, results_sheet.COLUMN_WIDTHS))

    # Excel reserves the first candidate, "History".
    candidates = itertools.islice(_iter_candidate_names("History", names_by_key), 1, None)
    history_name = history.name or next(name for name in candidates if name not in sheet_names)
    stored_ids = set(map(id, history.periods))
    periods = (*change.other_periods, change.period)
    if missing := [period for period in periods if id(period) not in stored_ids]:
        edits.append(_build_history_edit(history_name, history, missing))
    return WorkbookChange(tuple(edits), (results_name, history_name), tuple(diagnostics))


def build_history_limit_error(cause: str) -> InputError:
    """Build the error for a History or workbook that `cause` says is too large."""
    return InputError(
        f"{cause}, which is riskxl's limit, and nothing was changed.",
        "Keep a copy of the workbook as an archive, then delete the rows of the oldest periods "
        "from History.",
    )


def _is_unchanged(
    recorded: Period, assessment: Assessment, date: datetime.date | None, replace: bool
) -> bool:
    try:
        return recorded.is_record_of(assessment) and recorded.date == date
    except EditedPeriodError:
        if not replace:
            raise
        return False


def _iter_edit_warnings(periods: Sequence[Period]) -> Iterator[Diagnostic]:
    """Yield a warning for each edited period among the latest _MAX_VERIFIED_ROWS rows."""
    row_count = 0
    for period in reversed(periods):
        row_count += len(period.rows)
        if row_count > _MAX_VERIFIED_ROWS:
            return
        try:
            period.verify()
        except EditedPeriodError as error:
            for each in error.diagnostics:
                yield Diagnostic(
                    Severity.WARNING, each.address, each.message, each.remedy, each.context
                )


def _build_existing_period_error(existing: Period, period: Period) -> InputError:
    old_mean, new_mean = (f"{each.portfolio.mean:,.0f}" for each in (existing, period))
    difference = "results" if existing.has_same_inputs(period.register) else "inputs"
    if existing.date != period.date:
        difference = f"inputs ({existing.date or 'no date'} then, {period.date} now)"
    elif old_mean != new_mean:
        difference += f" (expected loss {old_mean} then, {new_mean} now)"
    origin = " by an earlier riskxl" if existing.format < period.format else ""
    return InputError(
        f"Period {existing.label} is already recorded{origin}, with other {difference}, and "
        "nothing was changed.",
        t"Give a new {Option('period')}, or add {Option('replace')} to record it afresh.",
    )


def _iter_candidate_names(name: str, names_by_key: dict[str, str]) -> Iterator[str]:
    """Yield sheet names in order of preference, in the workbook's spelling where they exist."""
    numbered = (f"riskxl {name} {number}" for number in itertools.count(2))
    for candidate in itertools.chain((name, f"riskxl {name}"), numbered):
        yield names_by_key.get(candidate.casefold(), candidate)


def _build_history_edit(name: str, history: History, periods: Sequence[Period]) -> SheetEdit:
    """Append `periods`, and clear the rows of any recorded period with one of their labels."""
    header = [
        Cell(column, CellStyle.AMOUNT_HEADER if column in MEASURE_COLUMNS else CellStyle.HEADER)
        for column in COLUMNS
    ]
    heading_rows: list[Row] = [[Cell(TITLE, CellStyle.TITLE)], [Cell(_HISTORY_DESCRIPTION)], header]
    rows = [] if history.name else heading_rows.copy()
    rows += [row for period in periods for row in _iter_history_rows(period, history.header)]
    cleared_rows = _find_replaced_rows(history, {period.label for period in periods})
    first_row = 1 + next(n for n in range(history.last_row, -1, -1) if n not in cleared_rows)
    if first_row + len(rows) - 1 > MAX_HISTORY_ROWS:
        raise build_history_limit_error(f"{name} would pass {MAX_HISTORY_ROWS:,} rows")
    header_cells = {
        position: Cell(text, CellStyle.TITLE if text == TITLE else CellStyle.HEADER)
        for position, text in history.upgrade_cells.items()
    }
    return SheetEdit(
        name,
        rows,
        [_COLUMN_WIDTHS.get(column, _DEFAULT_COLUMN_WIDTH) for column in COLUMNS],
        first_row=first_row,
        frozen_row_count=len(heading_rows),
        cleared_rows=cleared_rows,
        header_cells=header_cells,
        filter_column_count=len(history.header) if header_cells else 0,
    )


def _find_replaced_rows(history: History, labels: set[str]) -> frozenset[int]:
    for period in history.periods:
        if period.label in labels and period.has_notes:
            raise InputError(
                f"{history.name}: the rows of {period.label} hold notes of yours, which replacing "
                "it would lose.",
                "Move them elsewhere first.",
            )
    return frozenset(number for label in labels for number in history.row_numbers.get(label, ()))


def _iter_history_rows(period: Period, header: Sequence[str]) -> Iterator[Row]:
    blank = Cell("")
    for cells in period.to_stored_lines():
        yield [
            _build_history_cell(column, cells[column]) if column in cells else blank
            for column in header
        ]


def _build_history_cell(column: str, value: str | float) -> Cell:
    is_amount = column in MEASURE_COLUMNS
    if isinstance(value, str):
        return Cell(value, CellStyle.AMOUNT if is_amount else CellStyle.TEXT)
    return build_amount_cell(value) if is_amount else Cell(value, CellStyle.NUMBER)
