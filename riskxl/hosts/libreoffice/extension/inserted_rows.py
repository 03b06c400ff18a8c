"""Fills a register's result formulas into a row inserted in one of its tables, as Excel does."""

from __future__ import annotations

from contextlib import suppress
from typing import Any

import uno
import unohelper
from com.sun.star.document import EmptyUndoStackException
from com.sun.star.util import XChangesListener

_END_OF_INPUTS = "→"  # The header of the column that separates inputs from results.
_MAX_INSERTED_ROWS = 10_000  # Tuned, to bound the time of a fill.


class RowFiller(unohelper.Base, XChangesListener):
    """Watches one document. `fillers` holds it, by the document's RuntimeUID, until that closes."""

    def __init__(self, document: Any, fillers: dict[str, RowFiller]) -> None:
        self._document, self._fillers, self._key = document, fillers, document.RuntimeUID
        document.addChangesListener(self)

    def changesOccurred(self, event: Any) -> None:
        for change in event.Changes:
            if change.Accessor == "insert-rows":
                for table in self._document.DatabaseRanges:
                    self._fill_rows(table.DataArea, change.ReplacedElement.RangeAddress)

    def disposing(self, event: Any) -> None:
        self._fillers.pop(self._key, None)

    def _fill_rows(self, table: Any, rows: Any) -> None:
        is_inside = table.StartRow < rows.StartRow and rows.EndRow < table.EndRow
        is_few = rows.EndRow - rows.StartRow < _MAX_INSERTED_ROWS
        if not (table.Sheet == rows.Sheet and is_inside and is_few):
            return
        sheet, end = self._document.Sheets[table.Sheet], table.EndColumn + 1
        header = sheet[table.StartRow : table.StartRow + 1, table.StartColumn : end].DataArray[0]
        if _END_OF_INPUTS not in header[:-1]:
            return
        start = table.StartColumn + header.index(_END_OF_INPUTS) + 1
        inserted = sheet[rows.StartRow : rows.EndRow + 1, start:end].FormulaArray
        below = sheet[rows.EndRow + 1 : rows.EndRow + 2, start:end].FormulaArray[0]
        if any(map(any, inserted)) or not all(formula.startswith("=") for formula in below):
            return
        undo_manager = self._document.UndoManager
        with suppress(EmptyUndoStackException):
            undo_manager.enterHiddenUndoContext()  # One Undo reverts the insertion and the fill.
            try:
                to_top = uno.Enum("com.sun.star.sheet.FillDirection", "TO_TOP")
                sheet[rows.StartRow : rows.EndRow + 2, start:end].fillAuto(to_top, 1)
            finally:
                undo_manager.leaveUndoContext()
