"""Lists what a file leaves unsettled, as questions that Settings and Scales rows answer."""

from collections import deque
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

from riskxl.diagnostics import CellAddress, Diagnostic, Option
from riskxl.errors import InputError
from riskxl.ingest.assembly import read_book
from riskxl.ingest.diagnostics import RegisterReadError, ScaleLabel
from riskxl.ingest.grid import Book, Sheet, SizeLimitError
from riskxl.ingest.layout.column_maps import is_placeholder
from riskxl.ingest.layout.rows import Row
from riskxl.ingest.layout.tables import Table
from riskxl.ingest.legends import ScaleEntry, build_scale_entries
from riskxl.ingest.options import ReadOptions
from riskxl.ingest.sheets.settings import OPTION_SETTINGS
from riskxl.ingest.sources import locate_risks
from riskxl.register.model import Register

_MAX_READS = 12  # Tuned: bounds the search for questions that follow from answers.
_BRANCHING_OPTIONS = ("stage", "where")  # Each value selects other cells, with other labels.
_UNBLOCKING_OPTIONS = ("ends", "decimal_mark", "date_order")  # Any one value reveals the rest.


class Choice(NamedTuple):
    """A row of Settings."""

    setting: str
    value: str


@dataclass(frozen=True)
class Question:
    """An ambiguity in the cells at `addresses`, which any one of `choices` resolves."""

    setting: str  # The key that all of `choices` have, or "".
    choices: tuple[Choice, ...]
    message: str
    addresses: tuple[CellAddress, ...]


@dataclass(frozen=True)
class Survey:
    """A file's table of risks, and everything that must be settled before it gives figures.

    Attributes
    ----------
    table, rows
        The header with each column's role, and the records under it.
    questions : tuple of Question
        Those that arise only once another is answered are included.
    scale_entries : tuple of ScaleEntry
        The labels and scores, of every stage, that Scales does not define.
    errors : tuple of Diagnostic
        Those that no row of Settings or Scales resolves.
    register : Register or None
        None unless the file is read without error.
    """

    table: Table
    rows: tuple[Row, ...]
    questions: tuple[Question, ...] = ()
    scale_entries: tuple[ScaleEntry, ...] = ()
    errors: tuple[Diagnostic, ...] = ()
    register: Register | None = None


def survey_book(
    book: Book, options: ReadOptions | None = None, scales_book: Book | None = None
) -> Survey:
    """Read `book` as `read_book` does, and return what is unsettled in place of raising it.

    Raises
    ------
    InputError
        If `book` has no table of risks, or exceeds a size limit.
    """
    options = options or ReadOptions()
    diagnostics: dict[Diagnostic, None] = {}
    try:
        table, rows = locate_risks(book, options)
    except InputError as error:
        sheets = [o for d in error.diagnostics for o in _list_options(d) if o.name == "sheet"]
        if not sheets:
            raise
        diagnostics |= dict.fromkeys(error.diagnostics)
        options = _apply_option(options, sheets[0])
        table, rows = locate_risks(book, options)
    labels: dict[ScaleLabel, None] = {}
    label_cells: set[CellAddress | None] = set()
    pending, tried = deque([options]), set[Option]()
    for read_count in range(_MAX_READS):
        if not pending:
            break
        current = pending.popleft()
        try:
            register = read_book(book, current, scales_book)
        except RegisterReadError as error:
            diagnostics |= dict.fromkeys(error.diagnostics)
            labels |= dict.fromkeys(error.missing_scale_labels)
            label_cells |= error.scale_label_cells
            for option in _iter_trial_options(error.diagnostics):
                if option not in tried:
                    tried.add(option)
                    pending.append(_apply_option(current, option))
        else:
            if not read_count and not diagnostics:
                return Survey(table, tuple(rows), register=register)
    others = [each for each in diagnostics if each.address not in label_cells]
    records = {(table.sheet.name, row.number) for row in rows}
    return Survey(
        table,
        tuple(rows),
        _build_questions(others),
        tuple(build_scale_entries(sorted(labels), _iter_sheets(book), records)),
        tuple(each for each in others if not _list_options(each)),
    )


def _iter_sheets(book: Book) -> Iterator[Sheet]:
    for name in book:
        try:
            yield book[name]
        except SizeLimitError:
            continue  # Too large to be a legend.


def _list_options(diagnostic: Diagnostic) -> list[Option]:
    """The options in the remedy that can be applied as they stand."""
    options = diagnostic.remedy.options
    return [o for o in options if o.value and o.name in OPTION_SETTINGS and not is_placeholder(o)]


def _iter_trial_options(diagnostics: Iterable[Diagnostic]) -> Iterator[Option]:
    for diagnostic in diagnostics:
        options = _list_options(diagnostic)
        yield from (o for o in options if o.name in _BRANCHING_OPTIONS and "!=" not in o.value)
        yield from (o for o in options[:1] if o.name in _UNBLOCKING_OPTIONS)


def _apply_option(options: ReadOptions, option: Option) -> ReadOptions:
    previous = getattr(options, option.name)
    value: Any = (*previous, option.value) if isinstance(previous, tuple | list) else option.value
    return replace(options, **{option.name: value})


def _build_questions(diagnostics: Iterable[Diagnostic]) -> tuple[Question, ...]:
    """One question for each distinct set of choices."""
    causes: dict[tuple[Choice, ...], list[Diagnostic]] = {}
    for diagnostic in diagnostics:
        choices = (Choice(OPTION_SETTINGS[o.name], o.value) for o in _list_options(diagnostic))
        causes.setdefault(tuple(choices), []).append(diagnostic)
    return tuple(
        Question(
            choices[0].setting if len({choice.setting for choice in choices}) == 1 else "",
            choices,
            found[0].message,
            tuple(dict.fromkeys(each.address for each in found if each.address)),
        )
        for choices, found in causes.items()
        if choices
    )
