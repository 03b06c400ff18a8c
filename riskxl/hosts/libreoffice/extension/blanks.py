"""Distinguishes a blank cell from a zero.

Calc passes an add-in 0 for both, and identifies the calling document but not the cell. So the
document's formulas are searched for calls whose other arguments match. The 0 is resolved if that
argument is a blank cell in all of those calls, or in none.
"""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Collection, Iterator
from typing import Any

from .formulas import (
    NUMBER,
    Group,
    Reference,
    Term,
    get_absolute_names,
    get_literal,
    normalize_value,
    parse_formula,
    walk_terms,
)

BLANK, ZERO = frozenset({"blank"}), frozenset({"zero"})
_VALUES_DATES_TEXT_AND_FORMULAS = 1 | 2 | 4 | 16  # com.sun.star.sheet.CellFlags
# Functions that can return a blank cell: one of their arguments, or one that they locate.
_SELECTOR_FUNCTIONS = re.compile(r"IFS?|IFERROR|IFNA|CHOOSE|SWITCH|INDEX|[HVX]?LOOKUP|")
_INDIRECT_FUNCTIONS = re.compile(r"OFFSET|INDIRECT|LET|OPERATIONS")
_OPERATORS = set("+-*/^%&=<>")
_MAX_DEPTH = 50  # Of a chain of references. Tuned, to stay within the recursion limit.


class FormulaIndex:
    """A snapshot of the constants and formulas in a document's cells."""

    def __init__(self, document: Any, functions: Collection[str]) -> None:
        self._functions = functions
        self._sheets = {sheet.Name: sheet for sheet in document.Sheets}
        self._names = {
            name: get_absolute_names(document, sheet) for name, sheet in self._sheets.items()
        }
        self._cell_inputs = {
            name: dict(_iter_cell_inputs(sheet)) for name, sheet in self._sheets.items()
        }
        self._has_precision_as_shown = document.CalcAsShown
        self._indexes: dict[tuple[str, bool], Any] = {}
        self._blank_ranges: dict[Reference, bool] = {}

    def classify_zero(
        self,
        values: tuple[Any, ...],
        argument_index: int,
        active_functions: list[str],
        zero_returning_functions: set[str],
    ) -> set[str]:
        """Classify the 0 at `argument_index` of a call to the last of `active_functions`.

        Returns BLANK, ZERO, their union or, if no formula matches `values`, the empty set. The
        values of other formulas are read only if constants leave the result ambiguous. A nested
        riskxl call can be the source of the 0 only if it is in `zero_returning_functions`.
        """
        for reads_formula_values in (False, True):
            key = (active_functions[-1], reads_formula_values)
            if key not in self._indexes:
                reader = (
                    IndependentCellReader(self._sheets, self._names, active_functions)
                    if reads_formula_values
                    else None
                )
                self._indexes[key] = self._get_call_index(active_functions[-1], len(values), reader)
            kinds: set[str] = set()
            for known_indexes, calls in self._indexes[key].items():
                if argument_kinds := calls.get(
                    tuple(normalize_value(values[index]) for index in known_indexes)
                ):
                    kinds |= argument_kinds[argument_index] & (BLANK | ZERO)
                    kinds |= (
                        ZERO if argument_kinds[argument_index] & zero_returning_functions else set()
                    )
            if len(kinds) < 2:
                break
        return kinds

    def _get_call_index(
        self, function: str, argument_count: int, reader: IndependentCellReader | None
    ) -> Any:
        """Index the calls of `function` by their known arguments' indexes, then values."""
        call_index: Any = defaultdict(lambda: defaultdict(lambda: defaultdict(set)))
        for call in self._iter_calls(function):
            arguments = call.pad_arguments(argument_count)
            values = {
                index: self._evaluate_terms(terms, reader) for index, terms in enumerate(arguments)
            }
            known_values = {index: value for index, value in values.items() if value is not None}
            argument_kinds = call_index[tuple(known_values)][
                tuple(map(normalize_value, known_values.values()))
            ]
            for index, terms in enumerate(arguments):
                nested_function = getattr(terms[0], "name", "") if len(terms) == 1 else ""
                argument_kinds[index] |= (
                    {nested_function}
                    if nested_function in self._functions
                    else self._classify_terms(terms)
                )
        return call_index

    def _iter_calls(self, function: str) -> Iterator[Group]:
        for sheet, cells in self._cell_inputs.items():
            for text in set(cells.values()):
                if text.startswith(("=", "{=")) and function in text.upper():
                    for term in walk_terms(parse_formula(text, sheet, self._names[sheet])):
                        if isinstance(term, Group) and term.name == function:
                            yield term

    def _evaluate_terms(
        self, terms: list[Term], reader: IndependentCellReader | None
    ) -> float | str | None:
        if not terms:
            return ""
        term = terms[0]
        if len(terms) > 1 or not isinstance(term, Reference) or ":" in term.cells:
            return get_literal(terms)
        text = self._cell_inputs.get(term.sheet, {}).get(term.cells, "")
        if text.startswith(("=", "{=")):
            return reader.get_value(term) if reader and not self._has_precision_as_shown else None
        if NUMBER.fullmatch(text):
            return None if self._has_precision_as_shown else float(text)
        return text if text.isprintable() and not text.startswith("'") else None

    def _classify_terms(self, terms: list[Term]) -> frozenset[str]:
        if terms[:1] == ["+"]:
            return self._classify_terms(terms[1:])
        if not terms:
            return frozenset()
        if get_literal(terms) is not None or any(
            isinstance(t, str) and t in _OPERATORS for t in terms
        ):
            return ZERO
        term = terms[0]
        if len(terms) == 1 and isinstance(term, Reference) and term.sheet in self._sheets:
            if ":" in term.cells:
                return ZERO | BLANK if self._has_blanks(term) else ZERO
            return ZERO if term.cells in self._cell_inputs[term.sheet] else BLANK
        if (
            len(terms) == 1
            and isinstance(term, Group)
            and not _INDIRECT_FUNCTIONS.fullmatch(term.name)
        ):
            forwarded = term.arguments if _SELECTOR_FUNCTIONS.fullmatch(term.name) else []
            argument_kinds = frozenset().union(*map(self._classify_terms, forwarded))
            return argument_kinds | ZERO if term.name else argument_kinds
        return ZERO | BLANK

    def _has_blanks(self, reference: Reference) -> bool:
        if reference not in self._blank_ranges:
            cells = self._sheets[reference.sheet].getCellRangeByName(reference.cells)
            self._blank_ranges[reference] = cells.queryEmptyCells().hasElements()
        return self._blank_ranges[reference]


class IndependentCellReader:
    """Reads the cells that depend on none of `active_functions`.

    Reading a formula's value calculates it, which would give a circular reference error in a cell
    that depends on the call in progress.
    """

    def __init__(
        self, sheets: dict[str, Any], names: dict[str, Any], active_functions: list[str]
    ) -> None:
        self._sheets, self._names, self._active_functions = sheets, names, set(active_functions)
        self._independence: dict[Reference, bool] = {}

    def get_value(self, cell: Reference) -> Any:
        return self._get_cells(cell).getDataArray()[0][0] if self._is_independent(cell, 0) else None

    def _is_independent(self, term: Term, depth: int) -> bool:
        if isinstance(term, Group):
            return term.name not in self._active_functions and not _INDIRECT_FUNCTIONS.fullmatch(
                term.name
            )
        if not isinstance(term, Reference):
            return get_literal([term]) is not None or term in _OPERATORS
        if term not in self._independence and term.sheet in self._sheets and depth < _MAX_DEPTH:
            self._independence[term] = False
            texts = {text for row in self._get_cells(term).getFormulaArray() for text in row}
            self._independence[term] = all(
                self._is_independent(dependency, depth + 1)
                for text in texts
                if text.startswith(("=", "{="))
                for dependency in walk_terms(
                    parse_formula(text, term.sheet, self._names[term.sheet])
                )
            )
        return self._independence.get(term, False)

    def _get_cells(self, reference: Reference) -> Any:
        return self._sheets[reference.sheet].getCellRangeByName(reference.cells)


def _iter_cell_inputs(sheet: Any) -> Iterator[tuple[str, str]]:
    for block in sheet.queryContentCells(_VALUES_DATES_TEXT_AND_FORMULAS):
        columns = block.Columns.ElementNames
        for row, texts in enumerate(block.getFormulaArray(), block.RangeAddress.StartRow + 1):
            for index, text in enumerate(texts):
                yield f"{columns[index]}{row}", text
