"""Caches a document's formulas for the duration of one recalculation."""

from __future__ import annotations

import time
from collections.abc import Collection
from typing import Any

import unohelper
from com.sun.star.util import XModifyListener

from .blanks import FormulaIndex

_RECALCULATION_IDLE_SECONDS = 0.1  # Tuned: a longer pause ends a recalculation.


class Snapshot(unohelper.Base, XModifyListener):
    """Calc may recalculate before it sends `modified`, so that event alone invalidates too late.

    An interactive edit follows an idle period, which discards the snapshot. A macro's edit may not,
    so the zeros classified from an older snapshot are classified again on `modified`.
    """

    def __init__(self, functions: Collection[str]) -> None:
        self.zero_returning_functions: set[str] = set()
        self._functions = functions
        self._document: Any = None
        self._formulas: FormulaIndex | None = None
        self._classified: list[tuple[str, tuple[Any, ...], int, set[str]]] = []
        self._active_functions: list[str] = []
        self._idle_since = 0.0

    def mark_idle(self) -> None:
        self._idle_since = time.monotonic()

    def mark_active(self) -> None:
        idle_seconds = time.monotonic() - self._idle_since
        if idle_seconds > _RECALCULATION_IDLE_SECONDS and not self._active_functions:
            self._formulas, self._classified = None, []

    def classify_zero(
        self, document: Any, function: str, values: tuple[Any, ...], argument_index: int
    ) -> set[str]:
        if document != self._document:
            if self._document is not None:
                self._document.removeModifyListener(self)
            document.addModifyListener(self)
            self._document, self._formulas, self._classified = document, None, []
        if self._formulas and (kinds := self._look_up(function, values, argument_index)):
            self._classified.append((function, values, argument_index, kinds))
            return kinds
        self._formulas = None
        return self._look_up(function, values, argument_index)

    def _look_up(self, function: str, values: tuple[Any, ...], argument_index: int) -> set[str]:
        self._formulas = self._formulas or FormulaIndex(self._document, self._functions)
        self._active_functions.append(function)  # Reading a cell may re-enter this method.
        try:
            return self._formulas.classify_zero(
                values, argument_index, self._active_functions, self.zero_returning_functions
            )
        finally:
            self._active_functions.pop()

    def modified(self, event: Any) -> None:
        self.mark_active()
        classified, self._formulas, self._classified = self._classified, None, []
        if any(self._look_up(*call[:3]) not in (call[3], set()) for call in classified):
            self._document.calculateAll()
        self._formulas, self._classified = None, []

    def disposing(self, event: Any) -> None:
        self._document, self._formulas, self._classified = None, None, []
