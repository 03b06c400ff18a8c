"""Explains a cell's error from a log of the most recent failed calls."""

from __future__ import annotations

from typing import Any

from .formulas import (
    Group,
    Reference,
    Term,
    get_absolute_names,
    get_literal,
    normalize_value,
    parse_formula,
    walk_terms,
)

_MAX_FAILURES = 10_000  # Tuned, to bound memory.
_MAX_TRACE_LENGTH = 50  # Tuned. It also ends the trace of a circular reference.
_MAX_REASONS = 3  # Tuned, for a readable message.
_ERROR_RESULTS = 4  # com.sun.star.sheet.FormulaResult.ERROR
_ERROR_CODES = {"#NUM!": 503, "#VALUE!": 519}


class FailureLog:
    def __init__(self, unknown_message: str) -> None:
        self._unknown_message = unknown_message
        self._failures: dict[tuple[str, int, tuple[int, ...]], str] = {}

    def record_failure(
        self, function: str, values: tuple[Any, ...], error: str, reason: str
    ) -> None:
        call = (function, _ERROR_CODES[error], tuple(map(_hash_value, values)))
        self._failures.pop(call, None)
        self._failures[call] = reason
        if len(self._failures) > _MAX_FAILURES:
            del self._failures[next(iter(self._failures))]

    def explain_error(self, document: Any, cells: Any) -> str:
        """Return the reason for the error in `cells`, traced to the cell where it originates."""
        cell = cells.getCellByPosition(0, 0)
        if not cell.getError():
            return ""
        address_prefix = ""
        for _ in range(_MAX_TRACE_LENGTH):
            sheet = cell.Spreadsheet
            terms = list(
                walk_terms(
                    parse_formula(cell.Formula, sheet.Name, get_absolute_names(document, sheet))
                )
            )
            ranges = [_get_range(document, term) for term in terms if isinstance(term, Reference)]
            failed_ranges = [
                failed_range
                for cell_range in ranges
                for failed_range in cell_range.queryFormulaCells(_ERROR_RESULTS)
            ]
            if not failed_ranges:
                break
            cell = failed_ranges[0].getCellByPosition(0, 0)
            address_prefix = cell.AbsoluteName.replace("$", "") + ": "
        calls = (term for term in terms if isinstance(term, Group))
        reasons = (self._find_reason(document, call, cell.getError()) for call in calls)
        return address_prefix + next(filter(None, reasons), self._unknown_message)

    def _find_reason(self, document: Any, call: Group, code: int) -> str:
        """Return the logged reasons that match `call`. A computed argument matches any value."""
        kind = (call.name, code)
        failures = [(key[2], text) for key, text in self._failures.items() if key[:2] == kind]
        if not failures:
            return ""
        argument_count = len(failures[0][0])
        arguments = [
            _evaluate_terms(document, terms) for terms in call.pad_arguments(argument_count)
        ]
        known_hashes = {
            index: _hash_value(value) for index, value in enumerate(arguments) if value is not None
        }
        newest_first = dict.fromkeys(
            reason
            for values, reason in reversed(failures)
            if all(values[index] == value for index, value in known_hashes.items())
        )
        qualifier = "Most likely, " if newest_first and len(known_hashes) < argument_count else ""
        return qualifier + " Or, ".join(list(newest_first)[:_MAX_REASONS])


def _hash_value(value: Any) -> int:
    return hash(repr(normalize_value(value)))


def _get_range(document: Any, reference: Reference) -> Any:
    return document.Sheets.getByName(reference.sheet).getCellRangeByName(reference.cells)


def _evaluate_terms(document: Any, terms: list[Term]) -> Any:
    if len(terms) == 1 and isinstance(terms[0], Reference):
        return _get_range(document, terms[0]).getDataArray()
    return get_literal(terms) if terms else ""
