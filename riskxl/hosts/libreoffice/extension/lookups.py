"""Makes lookups by text over a table of both text and numbers give the right result.

Calc compares strings by their address in the document's string pool, and does not intern those
of an add-in's mixed result (ScSequenceToMatrix::CreateMixedMatrix), so they match nothing.
Concatenation interns them. So once another formula uses a table, its CALL is rewritten to
IF(ISNUMBER(CALL);CALL;CALL&""), which has the same values in any spreadsheet. A formula cannot be
changed during a calculation: until it is, a call whose text a lookup searches is an error.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import Any

import uno
import unohelper
from com.sun.star.awt import XCallback
from com.sun.star.uno import RuntimeException
from com.sun.star.util import XChangesListener, XModifyListener

from .formulas import TOKEN, Group, Reference, Term, get_absolute_names, get_literal, parse_formula

Rows = list[list[Any]]
_FORMULA_CELLS = 16  # com.sun.star.sheet.CellFlags.FORMULA

# For each lookup function, the arguments that it searches.
_SEARCHED_ARGUMENTS = {
    **dict.fromkeys(("SUMIF", "COUNTIF", "AVERAGEIF"), slice(0, 1)),
    "COUNTIFS": slice(0, None, 2),
    **dict.fromkeys(("SUMIFS", "AVERAGEIFS", "MAXIFS", "MINIFS"), slice(1, None, 2)),
    **dict.fromkeys(("MATCH", "XMATCH", "LOOKUP", "VLOOKUP", "HLOOKUP", "XLOOKUP"), slice(1, 2)),
}
REASON = (
    "A lookup searches the text of this table, which LibreOffice cannot compare. Unprotect the "
    'sheet, or write the formula as IF(ISNUMBER(x);x;x&""), where x is the current formula.'
)


class LookupGuard(unohelper.Base, XModifyListener, XChangesListener, XCallback):
    """Watches one document for lookups over mixed tables."""

    def __init__(self, document: Any, guards: dict[str, LookupGuard]) -> None:
        self._document, self._guards = document, guards
        self._key = document.RuntimeUID
        self._rows_by_function: dict[str, Rows] = {}  # Of formulas that may need rewriting.
        self._is_rewriting = False
        self._scans: dict[tuple[str, str], dict[Any, list[Any]]] = {}  # See _scan_sheets.
        document.addModifyListener(self)
        document.addChangesListener(self)

    def is_safe(self, function: str, rows: Rows) -> bool:
        """Whether `function` may return `rows`. Schedules any rewrite that its formulas need."""
        if self._is_rewriting:
            return True
        self._discard_stale_scans()
        arrays = self._list_plain_arrays(function)
        is_nested = bool(self._list_nesting_cells(function))
        if not (arrays or is_nested):
            return True
        self._rows_by_function[function] = rows
        services = uno.getComponentContext().ServiceManager
        services.createInstance("com.sun.star.awt.AsyncCallback").addCallback(self, None)
        areas = self._scan_sheets(_find_searched_areas, self._document)
        return not (is_nested or any(_is_searched(array, areas, rows) for array in arrays))

    def modified(self, event: Any) -> None:
        if self._is_rewriting or self._document is None or not self._rows_by_function:
            return
        self._is_rewriting = True
        try:
            self._discard_stale_scans()
            areas = self._scan_sheets(_find_searched_areas, self._document)
            for function, rows in list(self._rows_by_function.items()):
                arrays = self._list_plain_arrays(function)
                # Templates hide their arrays and show interned copies, which need no rewrite.
                referenced_arrays = [
                    array
                    for array in arrays
                    if _is_searched(array, areas, rows)
                    or (array.Columns[0].IsVisible and _has_dependents(array))
                ]
                for cells in [*referenced_arrays, *self._list_nesting_cells(function)]:
                    self._rewrite_formula(cells, function)
                if not arrays:
                    del self._rows_by_function[function]  # Entering one calls the function again.
        finally:
            self._is_rewriting = False

    notify = modified

    def changesOccurred(self, event: Any) -> None:
        """A formula typed over another changes no formula's address, so discard the scans."""
        edits = (change.ReplacedElement for change in event.Changes)
        if any(
            hasattr(cells, "queryContentCells") and cells.queryContentCells(_FORMULA_CELLS).Count
            for cells in edits
        ):
            self._scans.clear()
            self.modified(event)

    def _list_plain_arrays(self, function: str) -> list[Any]:
        """The array formulas that can give the result of `function` with its text not interned."""
        arrays = self._scan_sheets(_find_arrays, None)
        return [cells for cells, formula in arrays if _can_return_result([formula], function)]

    def _list_nesting_cells(self, function: str) -> list[Any]:
        """The cells or arrays in which a lookup searches a call of `function` directly."""
        lookups = self._scan_sheets(_find_searched_calls, self._document)
        return [cells for cells, functions in lookups if function in functions]

    def _discard_stale_scans(self) -> None:
        """Keep a sheet's scans only while the addresses of its formulas are unchanged."""
        keys = [
            (sheet.Name, sheet.queryContentCells(_FORMULA_CELLS).RangeAddressesAsString)
            for sheet in self._document.Sheets
        ]
        self._scans = {key: self._scans.get(key, {}) for key in keys}

    def _scan_sheets(self, find: Callable[[Any, Any], Iterator[Any]], argument: Any) -> list[Any]:
        """Collect `find(sheet, argument)` over all sheets. Cached, since searches are slow."""
        results = []
        for (name, _), scan in self._scans.items():
            if (find, argument) not in scan:
                scan[find, argument] = list(find(self._document.Sheets[name], argument))
            results += scan[find, argument]
        return results

    def disposing(self, event: Any) -> None:
        self._document = None
        self._guards.pop(self._key, None)

    def _rewrite_formula(self, cells: Any, function: str) -> None:
        undo_manager = self._document.UndoManager
        undo_manager.lock()  # Undoing the rewrite would only repeat it.
        try:
            with suppress(RuntimeException):  # The sheet is protected.
                cell = cells.getCellByPosition(0, 0)
                # Unlike Formula, ArrayFormula reads back in the interface's syntax.
                if cells.ArrayFormula:
                    cells.setArrayFormula(_wrap_calls(cell.Formula[1:-1], function))
                else:
                    cell.Formula = _wrap_calls(cell.Formula, function)
        finally:
            undo_manager.unlock()
            self._scans = {key: {} for key in self._scans}


def _wrap_calls(formula: str, function: str) -> str:
    """Return `formula` with each call of `function` wrapped so that its text is interned."""
    parts, start, call_start, depth = [], 0, None, 0
    for token in TOKEN.finditer(formula):
        if call_start is None:
            if token[0].upper().split(".")[-1] == function:
                call_start = token.start()
            continue
        depth += (token[0] == "(") - (token[0] == ")")
        if not depth:
            call = formula[call_start : token.end()]
            parts += [formula[start:call_start], f'IF(ISNUMBER({call});{call};{call}&"")']
            start, call_start = token.end(), None
    return "".join([*parts, formula[start:]])


def _has_dependents(array: Any) -> bool:
    dependents = array.queryDependents(False)  # This includes the array itself.
    return bool(
        dependents.queryIntersection(array.RangeAddress).RangeAddressesAsString
        != dependents.RangeAddressesAsString
    )


def _find_searched_calls(sheet: Any, document: Any) -> Iterator[tuple[Any, set[str]]]:
    """Each cell or array with a call in a lookup, and the functions whose results it searches."""
    pattern = "|".join(_translate_function(document, name) for name in _SEARCHED_ARGUMENTS)
    for cells in _find_formulas(sheet, rf"(?:{pattern})\(.*_.*\("):
        formula = parse_formula(cells.getCellByPosition(0, 0).Formula, sheet.Name, {})
        yield cells, {getattr(source, "name", "") for _, source, _ in _list_searches(formula)}


def _find_formula_cells(sheet: Any, pattern: str) -> Iterator[Any]:
    search = sheet.createSearchDescriptor()
    search.SearchString, search.SearchRegularExpression = pattern, True
    yield from sheet.findAll(search) or ()


def _find_arrays(sheet: Any, _: None) -> Iterator[tuple[Any, Group]]:
    """Each array formula that calls a function with an underscore, as riskxl's have, parsed."""
    for cells in _find_formulas(sheet, r"^\{=.*_.*\("):
        yield cells, parse_formula(cells.getCellByPosition(0, 0).Formula[2:-1], sheet.Name, {})


def _can_return_result(terms: list[Term], function: str) -> bool:
    """Whether `terms` are a call of `function`, or a choice of one that is not the rewrite."""
    if len(terms) != 1 or not isinstance(terms[0], Group):
        return False
    name, arguments = terms[0]
    if name == "IF" and arguments[-1][1:] == ["&", '""']:
        return False
    is_choice = name in ("", "IF", "IFS", "IFERROR", "IFNA", "CHOOSE")
    return name == function or (
        is_choice and any(_can_return_result(argument, function) for argument in arguments)
    )


def _find_formulas(sheet: Any, pattern: str) -> Iterator[Any]:
    """Each formula that matches `pattern`, as its cell or its whole array."""
    visited = set()
    for area in _find_formula_cells(sheet, pattern):
        first = _expand_to_array(area.getCellByPosition(0, 0))
        is_one_array = first.AbsoluteName == area.AbsoluteName
        for column, row in [(0, 0)] if is_one_array else _list_formula_starts(area):
            cells = _expand_to_array(area.getCellByPosition(column, row))
            if cells.AbsoluteName not in visited:
                visited.add(cells.AbsoluteName)
                yield cells


def _expand_to_array(cell: Any) -> Any:
    cursor = cell.Spreadsheet.createCursorByRange(cell)
    cursor.collapseToCurrentArray()
    return cursor


def _list_formula_starts(area: Any) -> list[tuple[int, int]]:
    """(column, row) of each cell of `area` whose formula differs from those left and above."""
    grid = area.getFormulaArray()
    return [
        (column, row)
        for row, cells in enumerate(grid)
        for column, formula in enumerate(cells)
        if not (row and grid[row - 1][column] == formula)
        and not (column and cells[column - 1] == formula)
    ]


def _find_searched_areas(sheet: Any, document: Any) -> Iterator[Any]:
    """Yield the address of each range that a lookup on `sheet` searches."""
    pattern = "|".join(_translate_function(document, name) for name in _SEARCHED_ARGUMENTS)
    names = get_absolute_names(document, sheet)
    formulas = {
        formula
        for area in _find_formula_cells(sheet, rf"(?:{pattern})\(")
        for row in area.getFormulaArray()
        for formula in row
    }
    searches = {
        search
        for formula in formulas
        for search in _list_searches(parse_formula(formula, sheet.Name, names))
        if isinstance(search[1], Reference)
    }
    for name, reference, column in searches:
        with suppress(RuntimeException):  # A reference to a deleted sheet searches nothing.
            yield _resolve_area(document, name, reference, column)


def _translate_function(document: Any, name: str) -> str:
    """Return the built-in function `name` in the interface's language, which searches use."""
    parser = document.createInstance("com.sun.star.sheet.FormulaParser")
    origin = uno.createUnoStruct("com.sun.star.table.CellAddress")
    parser.CompileEnglish = True
    tokens = parser.parseFormula(f"{name}(1)", origin)
    parser.CompileEnglish = False
    return str(parser.printFormula(tokens, origin).partition("(")[0])


def _list_searches(group: Group) -> Iterator[tuple[str, Any, int]]:
    """For each lookup in `group`: its name, its range or call, and the column (0 for all)."""
    for terms in group.arguments[_SEARCHED_ARGUMENTS.get(group.name, slice(0))]:
        for source, column in _list_sources(terms):
            yield group.name, source, column
    for terms in group.arguments:
        for term in terms:
            if isinstance(term, Group):
                yield from _list_searches(term)


def _list_sources(terms: list[Term]) -> Iterator[tuple[Term, int]]:
    """The range or call that an argument is, or that it takes a column of."""
    if len(terms) != 1:
        return
    if isinstance(terms[0], Group) and terms[0].name in ("INDEX", ""):
        table, _, column_terms = terms[0].pad_arguments(3)
        column = get_literal(column_terms)
        for source, inner in _list_sources(table):
            yield source, int(column) if isinstance(column, float) else inner
    else:
        yield terms[0], 0


def _resolve_area(document: Any, function: str, reference: Reference, column: int) -> Any:
    if not document.Sheets.hasByName(reference.sheet):
        raise RuntimeException(reference.sheet, None)
    area = document.Sheets[reference.sheet].getCellRangeByName(reference.cells).RangeAddress
    if column or function == "VLOOKUP":
        area.StartColumn = area.EndColumn = area.StartColumn + max(column - 1, 0)
    if function == "HLOOKUP":
        area.EndRow = area.StartRow
    return area


def _is_searched(array: Any, areas: list[Any], rows: Rows) -> bool:
    """Whether any of `areas` covers text of the table `rows` in `array`, below its header."""
    table = array.RangeAddress
    sheet, top, left = table.Sheet, table.StartRow, table.StartColumn
    for area in areas:  # Reading a field of a UNO struct is slow, so none is read for each cell.
        if area.Sheet != sheet:
            continue
        first_row = max(area.StartRow - top, 0 if area.StartRow == area.EndRow else 1)
        end_row = max(min(area.EndRow, table.EndRow) - top + 1, 0)
        end_column = max(min(area.EndColumn, table.EndColumn) - left + 1, 0)
        columns = slice(max(area.StartColumn - left, 0), end_column)
        searched = (cell for cells in rows[first_row:end_row] for cell in cells[columns])
        if any(isinstance(cell, str) and cell for cell in searched):
            return True
    return False
