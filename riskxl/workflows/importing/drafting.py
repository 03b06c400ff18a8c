"""Builds the `Draft` of an imported register, and verifies that it reads as its source does."""

import re
from dataclasses import replace
from typing import NamedTuple

from riskxl.diagnostics import Diagnostic
from riskxl.errors import InputError
from riskxl.ingest.diagnostics import DiagnosticCollector, RegisterReadError
from riskxl.ingest.grid import Book
from riskxl.ingest.history.lines import Line, serialize_register
from riskxl.ingest.layout.column_maps import read_maps
from riskxl.ingest.layout.locating import find_input_sheet
from riskxl.ingest.options import ReadOptions
from riskxl.ingest.sheets.settings import list_settings, read_saved_options
from riskxl.ingest.sources import find_optional_tables, locate_risks
from riskxl.ingest.survey import Question, Survey, survey_book
from riskxl.register.model import Register
from riskxl.workflows.importing import marks
from riskxl.workflows.importing.tables import (
    SHEET_HEADER,
    Draft,
    copy_settings,
    copy_table,
    iter_option_rows,
)

_ADDRESSES = re.compile(r"\S+![A-Z]+\d+|\b[A-Z]{1,2}\d*\b|\d+")


class DraftResult(NamedTuple):
    """A draft with its marked cells. `copied_sheets` names the sheets of the source in it."""

    draft: Draft
    copied_sheets: set[str]
    row_count: int
    is_complete: bool  # Whether it gives figures as it stands.


def build_draft(book: Book, options: ReadOptions, scales_book: Book | None) -> DraftResult:
    """Copy the inputs of `book`, and mark what is unsettled.

    Raises
    ------
    InputError
        If `book` holds no register, or if the copy would not be read as `book` is.
    """
    sheet_names = [
        choice.value
        for question in survey_book(book, options, scales_book).questions
        if question.setting == "Sheet"
        for choice in question.choices
    ]
    selections = [replace(options, sheet=name) for name in sheet_names] or [options]
    sources = [marks.build_survey_with_maps(book, each, scales_book) for each in selections]
    expected = None if sheet_names else sources[0].register
    # The mark of the numbers that become text must agree with that of the existing text.
    for decimal_mark in ".,":
        draft, copied_sheets = _copy_inputs(book, selections, scales_book, decimal_mark)
        survey = marks.build_survey_with_maps(draft.to_book(), ReadOptions(sheet="Risks"))
        if not expected or _has_same_inputs(expected, survey.register):
            break
    else:
        raise InputError(
            "The copy would not give the same figures as the original, so it was not written.",
            "Assess the original as it is, with `riskxl run`.",
        )
    _reject_lost_errors(sources, survey)
    if marks.add_missing_columns(draft.tables["Risks"], survey):
        survey = marks.build_survey_with_maps(draft.to_book(), ReadOptions(sheet="Risks"))
    _add_marks(draft, sources, survey, sheet_names)
    row_count = sum(len(source.rows) for source in sources)
    return DraftResult(draft, copied_sheets, row_count, expected is not None)


def _copy_inputs(
    book: Book, selections: list[ReadOptions], scales_book: Book | None, decimal_mark: str
) -> tuple[Draft, set[str]]:
    diagnostics = DiagnosticCollector()
    name = find_input_sheet(book, "Settings")
    settings = list_settings(book[name] if name else None, diagnostics)
    options = selections[0].merge_defaults(read_saved_options(settings, diagnostics))
    decimal_mark = options.decimal_mark or decimal_mark
    risks = [locate_risks(book, each) for each in selections]
    maps = read_maps(options.maps)
    others = find_optional_tables(book, risks[0][0], scales_book, maps, diagnostics)
    bodies = {"Risks": risks} | {title: [body] for title, body in others}
    tables = {title: copy_table(title, each, decimal_mark) for title, each in bodies.items()}
    rows = list(copy_settings(book[name], settings, decimal_mark)) if name else []
    rows += iter_option_rows(options, tables["Risks"])
    sheet_names = {table.sheet.name for each in bodies.values() for table, _ in each}
    return Draft(tables, list(rows)), sheet_names | ({name} if name else set())


def _has_same_inputs(expected: Register, actual: Register | None) -> bool:
    return actual is not None and _list_inputs(expected) == _list_inputs(actual)


def _list_inputs(register: Register) -> list[Line]:
    """Every input that affects a result. The text of a cell may differ, as 30% does from 0.3."""
    return [line | {"As typed": ""} for line in serialize_register(register)]


def _get_cause(error: Diagnostic | Question) -> str:
    return _ADDRESSES.sub("", error.message).casefold()


def _reject_lost_errors(sources: list[Survey], survey: Survey) -> None:
    """Raise the errors that only the source shows, such as a CSV row with an unquoted comma."""
    causes = set(map(_get_cause, survey.errors))
    if lost := [e for source in sources for e in source.errors if _get_cause(e) not in causes]:
        raise RegisterReadError(lost, Register(()))


def _add_marks(draft: Draft, sources: list[Survey], survey: Survey, sheet_names: list[str]) -> None:
    marks.mark_errors(draft, survey.errors)
    if sheet_names:
        marks.add_sheet_question(draft, sheet_names)
    for question in survey.questions:
        if not question.choices[0].value.startswith(f"{SHEET_HEADER}=") or not sheet_names:
            marks.add_question(draft, question)
    # A title or a number format, which is not copied, may state units.
    asked = {q.choices for q in survey.questions}
    causes = set(map(_get_cause, survey.questions))
    lost = {q.choices: q for each in sources for q in each.questions if _get_cause(q) not in causes}
    for question in lost.values():
        if question.choices not in asked:
            marks.add_question(draft, question, is_enforced=False)
    entries = {
        (entry.factor, entry.label.casefold()): entry
        for each in (survey, *sources)  # Only the sources have the legends.
        for entry in each.scale_entries
    }
    marks.add_scale_rows(draft, [entries[key] for key in sorted(entries)])
