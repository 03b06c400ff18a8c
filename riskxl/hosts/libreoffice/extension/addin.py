"""The UNO add-in. It passes each call to riskxl, in a child process of the user's own Python."""

from __future__ import annotations

import json
import math
import subprocess
from collections.abc import Callable
from pathlib import Path
from typing import Any

import unohelper
from com.sun.star.lang import Locale, XServiceName
from com.sun.star.sheet import LocalizedName, XAddIn, XCompatibilityNames
from com.sun.star.uno import RuntimeException
from org.riskxl import XFunctions

from .blanks import BLANK, ZERO
from .inserted_rows import RowFiller
from .lookups import REASON, LookupGuard
from .menu import Menu
from .reasons import FailureLog
from .snapshot import Snapshot
from .table import Table

SETTINGS = json.loads(Path(__file__).with_name("settings.json").read_text(encoding="utf-8"))
FUNCTIONS = SETTINGS["functions"]


class Worker:
    """The child process. It starts at the first request, and restarts after it has exited."""

    def __init__(self) -> None:
        self._process: Any = None

    def send_request(self, function: str, values: list[Any]) -> dict[str, Any]:
        command = SETTINGS["command"]
        try:
            if self._process is None:
                self._process = subprocess.Popen(
                    command,
                    stdin=subprocess.PIPE,
                    stdout=subprocess.PIPE,
                    cwd=Path(command[0]).parent,
                    encoding="ascii",
                    creationflags=getattr(subprocess, "CREATE_NO_WINDOW", 0),
                )
            print(json.dumps([function, values]), file=self._process.stdin, flush=True)
            return json.loads(self._process.stdout.readline())
        except (OSError, ValueError):
            if self._process:
                self._process.kill()
                self._process.wait()
            self._process = None
            return {"error": "#VALUE!", "reason": SETTINGS["no_response"]}


class Calculator:
    """Evaluates a call through the worker, and converts its response for Calc."""

    def __init__(self) -> None:
        self.failure_log = FailureLog(SETTINGS["unknown"])
        self.worker = Worker()
        self._snapshot = Snapshot(FUNCTIONS)
        self._guards: dict[str, LookupGuard] = {}  # By the document's RuntimeUID.
        self._fillers: dict[str, RowFiller] = {}  # Likewise.

    def call(self, function: str, document: Any, values: tuple[Any, ...]) -> Any:
        self._snapshot.mark_active()
        is_register = function.startswith("REGISTER_") and hasattr(document, "Sheets")
        if is_register and document.RuntimeUID not in self._fillers:
            self._fillers[document.RuntimeUID] = RowFiller(document, self._fillers)
        response = self._compute_response(function, document, values)
        if not self._is_safe_for_lookups(function, document, response.get("rows", [])):
            response = {"error": "#VALUE!", "reason": REASON}
        self._snapshot.mark_idle()
        if "rows" not in response:
            self.failure_log.record_failure(function, values, response["error"], response["reason"])
            if response["error"] == "#VALUE!":
                raise RuntimeException(response["reason"], None)
        elif any(None in row for row in response["rows"]):
            self.failure_log.record_failure(function, values, "#NUM!", SETTINGS["infinite"])
        rows = tuple(
            tuple(math.inf if cell is None else cell for cell in row)  # Calc shows #NUM!.
            for row in response.get("rows", [[None]])
        )
        if len(rows) > 1 or len(rows[0]) > 1:
            return Table(rows)
        if rows[0][0] == 0:
            self._snapshot.zero_returning_functions.add(function)
        return rows[0][0]

    def _is_safe_for_lookups(self, function: str, document: Any, rows: list[list[Any]]) -> bool:
        is_mixed = len({isinstance(cell, str) for row in rows for cell in row if cell != ""}) == 2
        if not (is_mixed and hasattr(document, "Sheets")):
            return True
        if document.RuntimeUID not in self._guards:
            self._guards[document.RuntimeUID] = LookupGuard(document, self._guards)
        return self._guards[document.RuntimeUID].is_safe(function, rows)

    def _compute_response(
        self, function: str, document: Any, values: tuple[Any, ...]
    ) -> dict[str, Any]:
        cells = list(values)
        for argument_index, value in enumerate(values):
            if value == 0 and hasattr(document, "Sheets"):
                kinds = self._snapshot.classify_zero(document, function, values, argument_index)
                if kinds == BLANK:
                    cells[argument_index] = None
                elif kinds != ZERO:
                    name = FUNCTIONS[function]["arguments"][argument_index][0]
                    reason = (
                        f"{name}: LibreOffice does not distinguish 0 from a blank cell here. "
                        'Append &"" to the argument, as in C2&"".'
                    )
                    return {"error": "#VALUE!", "reason": reason}
        return self.worker.send_request(function, cells)


_calculator = Calculator()


class AddIn(unohelper.Base, XFunctions, XAddIn, XServiceName, XCompatibilityNames):
    """Calc resolves worksheet functions as attributes. The other methods supply their help."""

    def __init__(self, context: Any) -> None:
        self._locale = Locale("en", "US", "")

    def __getattr__(self, name: str) -> Callable[..., Any]:
        if name not in FUNCTIONS:
            raise AttributeError(name)
        return lambda document, *values: _calculator.call(name, document, values)

    def RISKXL_WHY(self, document: Any, cells: Any) -> str:
        return _calculator.failure_log.explain_error(document, cells)

    def getServiceName(self) -> str:
        return SETTINGS["service"]

    def setLocale(self, locale: Any) -> None:
        self._locale = locale

    def getLocale(self) -> Any:
        return self._locale

    def getProgrammaticFuntionName(self, name: str) -> str:  # The misspelling is UNO's.
        return name

    getDisplayFunctionName = getProgrammaticFuntionName

    def getFunctionDescription(self, name: str) -> str:
        return FUNCTIONS[name]["help"]

    # Argument 0 is the document, which Calc supplies.
    def getDisplayArgumentName(self, name: str, index: int) -> str:
        return FUNCTIONS[name]["arguments"][index - 1][0]

    def getArgumentDescription(self, name: str, index: int) -> str:
        return FUNCTIONS[name]["arguments"][index - 1][1]

    def getProgrammaticCategoryName(self, name: str) -> str:
        return "Add-In"

    getDisplayCategoryName = getProgrammaticCategoryName

    def getCompatibilityNames(self, name: str) -> tuple[Any, ...]:
        return (LocalizedName(Locale("en", "US", ""), name),)


g_ImplementationHelper = unohelper.ImplementationHelper()
g_ImplementationHelper.addImplementation(
    AddIn, SETTINGS["service"], (SETTINGS["service"], "com.sun.star.sheet.AddIn")
)
g_ImplementationHelper.addImplementation(
    lambda context, *_: Menu(context, SETTINGS, _calculator),
    SETTINGS["menu_service"],
    (SETTINGS["menu_service"],),
)
