"""Recognises files that are no register, and names the template that suits each."""

import datetime
import re
from collections.abc import Iterable, Sequence
from itertools import islice

from riskxl.errors import InputError
from riskxl.ingest.grid import Cell, Sheet, get_cell_text
from riskxl.ingest.layout.headings import normalize_header, read_heading
from riskxl.ingest.layout.rows import is_numeric
from riskxl.ingest.layout.translations import translate_header
from riskxl.ingest.layout.vocabulary import RISKS

_SAMPLED_ROWS = 60  # Tuned.
_MIN_RECORDS = 3  # Tuned: fewer rows show no pattern.
_DATE = re.compile(r"\d{4}-\d\d-\d\d\b|\d\d?[./-](\d\d?|[A-Za-z]{3})[./-]\d{2,4}\b")
_REGISTER_WORD = re.compile(r"freq|prob|likel|chance|\b(lef|tef|aro|rate|per year|risks?(?! id))\b")


def reject_other_file(sheets: Iterable[Sheet]) -> None:
    """Raise InputError if one of `sheets`, which hold no register, is a known kind of file."""
    for sheet in sheets:
        filled = (row for row in sheet.rows if any(map(get_cell_text, row)))
        rows = list(islice(filled, _SAMPLED_ROWS))
        if _is_calculator(rows):
            kind = "a calculator for one scenario, with its inputs one below another"
            remedy = "Start from `riskxl new fair_scenario`."
        elif len(rows) <= _MIN_RECORDS or _has_register_header(rows):
            continue
        elif _is_incident_log(rows):
            kind = "an incident log, with dates but no frequency or probability"
            remedy = (
                "Paste it into the Incidents sheet of `riskxl new risk_register`, or fit it with "
                "`riskxl new estimate_and_fit`."
            )
        elif all(is_numeric(cell) for row in rows[1:] for cell in row if get_cell_text(cell)) and (
            max(map(len, rows)) <= 2
        ):
            kind = "a list of numbers"
            remedy = "Fit a distribution to it with `riskxl new estimate_and_fit`."
        else:
            continue
        raise InputError(f"{sheet.name}: is not a risk register, but seems to be {kind}.", remedy)


def _has_register_header(rows: Sequence[Sequence[Cell]]) -> bool:
    headers = (row for row in rows if not any(map(is_numeric, row)))
    texts = (get_cell_text(cell) for row in islice(headers, _MIN_RECORDS) for cell in row)
    return any(_REGISTER_WORD.search(normalize_header(translate_header(text))) for text in texts)


def _is_incident_log(rows: Sequence[Sequence[Cell]]) -> bool:
    dated = sum(
        any(isinstance(cell, datetime.date) or _DATE.match(get_cell_text(cell)) for cell in row)
        for row in rows
    )
    return 2 * dated > len(rows)


def _is_calculator(rows: Sequence[Sequence[Cell]]) -> bool:
    """Whether rows with numbers are labelled as a frequency or a probability, and as a loss."""
    first_cells = (
        next(filter(None, map(get_cell_text, row))) for row in rows if any(map(is_numeric, row))
    )
    labels = list(first_cells)
    names = {heading.name for label in labels if (heading := read_heading(label, RISKS))}
    names_are_unique = len(set(labels)) == len(labels)
    return names_are_unique and all(
        not names.isdisjoint(alternatives) for alternatives in RISKS.required[1:]
    )
