"""Adds a marked cell to a `Draft` for each thing that the reader cannot settle."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

from riskxl.diagnostics import Diagnostic
from riskxl.ingest.grid import Book, format_list, get_cell_key
from riskxl.ingest.layout.headings import Part
from riskxl.ingest.layout.tables import find_table
from riskxl.ingest.layout.vocabulary import SCALES
from riskxl.ingest.legends import ScaleEntry
from riskxl.ingest.options import ReadOptions
from riskxl.ingest.sheets.settings import SCALES_CONFIRMED, format_settings_option
from riskxl.ingest.survey import Question, Survey, survey_book
from riskxl.register.model import Factor
from riskxl.templates.register_sheets import MarkedCell
from riskxl.workflows.importing.tables import SHEET_HEADER, TEMPLATE_HEADERS, CopiedTable, Draft

_PLACEHOLDER = "choose one"  # Invalid for every reading option, so it withholds the results.
_MAX_MAP_ROUNDS = 24  # Tuned: units are asked for one column at a time.
_MAX_MARKED_ERRORS = 200  # Tuned: the Check column shows the rest, and comments are slow to open.


def build_survey_with_maps(
    book: Book, options: ReadOptions, scales_book: Book | None = None
) -> Survey:
    """Survey `book`, including the labels and questions that a choice of columns would reveal."""
    surveys = [survey_book(book, options, scales_book)]
    for _ in range(_MAX_MAP_ROUNDS):
        maps = [q.choices[0].value for q in surveys[-1].questions if q.setting == "Map"]
        if set(maps) <= set(options.maps):
            break
        options = replace(options, maps=tuple(dict.fromkeys([*options.maps, *maps])))
        surveys.append(survey_book(book, options, scales_book))
    questions = {q.choices: q for survey in surveys for q in survey.questions}
    entries = dict.fromkeys(entry for survey in surveys for entry in survey.scale_entries)
    first = next((survey for survey in surveys if not survey.table.missing_columns), surveys[-1])
    return replace(first, questions=tuple(questions.values()), scale_entries=tuple(entries))


def add_missing_columns(risks: CopiedTable, survey: Survey) -> bool:
    """Add a column of marked blanks for each factor that is needed. Returns whether any was."""
    table, header_count = survey.table, len(risks.headers)
    names = [str(alternatives[0]) for alternatives in table.missing_columns]
    risks.add_headers(names)
    for name in names:
        for row in survey.rows:
            risks.rows[row.number - 1][name] = MarkedCell(None, f"Type this risk's {name}.")
    roles = {column.name: column for column in table.columns}
    if (loss := roles.get(Factor.SECONDARY_LOSS)) and Factor.SECONDARY_CHANCE not in roles:
        risks.add_headers([str(Factor.SECONDARY_CHANCE)])
        note = "The probability that a loss event brings the secondary loss: 100% if all do."
        for row in survey.rows:
            if row.get_text(loss):
                risks.rows[row.number - 1][Factor.SECONDARY_CHANCE] = MarkedCell(None, note)
    return len(risks.headers) > header_count


def mark_errors(draft: Draft, errors: Sequence[Diagnostic]) -> None:
    """Mark the data cell of each of `errors`, whose addresses are those of `draft.to_book()`."""
    for error in errors[:_MAX_MARKED_ERRORS]:
        address = error.address
        if address and address.row and (table := draft.tables.get(address.sheet)):
            row, header = table.rows[address.row - 1], table.headers[address.column]
            if not any(isinstance(cell, MarkedCell) and not cell.value for cell in row.values()):
                value = row.get(header)
                note = replace(error, address=None).format(format_settings_option)
                row[header] = value if isinstance(value, MarkedCell) else MarkedCell(value, note)


def add_question(draft: Draft, question: Question, is_enforced: bool = True) -> None:
    """Add a row of Settings. `is_enforced` is whether the reader refuses a blank answer."""
    if not question.setting:  # The choice is of a key, such as Open statuses or Closed statuses.
        for value in dict.fromkeys(choice.value for choice in question.choices):
            keys = tuple(choice.setting for choice in question.choices if choice.value == value)
            note = f"{question.message}\nChoose {' or '.join(keys)}."
            draft.settings.append((MarkedCell(None, note, keys), value))
        return
    values = tuple(choice.value for choice in question.choices)
    note = f"{question.message}\nChoose one of: {'; '.join(values)}"
    cell = MarkedCell(None if is_enforced else _PLACEHOLDER, note, values)
    draft.settings.append((question.setting, cell))


def add_sheet_question(draft: Draft, sheet_names: Sequence[str]) -> None:
    note = (
        f"The risks came from several sheets: {format_list(sheet_names, 30)}. Choose one, or "
        "clear this cell to assess them all together."
    )
    choices = tuple(f"{SHEET_HEADER}={name}" for name in sheet_names)
    draft.settings.append(("Where", MarkedCell(_PLACEHOLDER, note, choices)))


def add_scale_rows(draft: Draft, entries: Iterable[ScaleEntry]) -> None:
    """Add a row of Scales for each of `entries`. A value from a legend must be confirmed."""
    scales = draft.tables.setdefault("Scales", CopiedTable(list(TEMPLATE_HEADERS["Scales"])))
    table = find_table(draft.to_book()["Scales"], SCALES, [])
    assert table
    roles = {
        c.name: scales.headers[c.index]
        for c in table.columns
        if c.heading and c.heading.part is Part.ENTIRE
    }
    factor, label, value = (roles.get(name, name) for name in TEMPLATE_HEADERS["Scales"])
    rows = {(get_cell_key(r.get(factor)), get_cell_key(r.get(label))): r for r in scales.rows}
    has_legend = False
    for entry in entries:
        scales.add_headers([value])
        row = rows.get((get_cell_key(entry.factor), get_cell_key(entry.label)))
        if row is None:
            scales.rows.append(row := {factor: str(entry.factor), label: entry.label})
        note = f'Type the {entry.factor} that "{entry.label}" stands for: a number or a range.'
        if entry.legend_address:
            note += f' Your legend, at {entry.legend_address}, says "{entry.legend_text}".'
        if entry.value:
            note += f" Check this value, then set {SCALES_CONFIRMED} to yes in Settings."
            has_legend = True
        row[value] = MarkedCell(row.get(value) or entry.value or None, note)
    if has_legend:
        note = "Check the ranges that Scales took from your legend, then choose yes."
        draft.settings = [row for row in draft.settings if row[0] != SCALES_CONFIRMED]
        draft.settings.append((SCALES_CONFIRMED, MarkedCell("no", note, ("yes", "no"))))
