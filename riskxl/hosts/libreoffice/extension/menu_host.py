"""Carries out the requests of one action. riskxl.hosts.menu.host describes each operation."""

from __future__ import annotations

from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import Any

import uno
from com.sun.star.beans import PropertyValue
from com.sun.star.lang import Locale
from com.sun.star.uno import Exception as UnoException

from . import dialogs

_FILTERS = {"ods": "calc8", "xls": "MS Excel 97", "xlsm": "Calc MS Excel 2007 VBA XML"}
_XLSX_FILTER = "Calc MS Excel 2007 XML"
_CHARACTER_WIDTH = 200  # In 1/100 mm. Tuned to the default font.
_HEADER_COLOUR, _NO_COLOUR = 0xE4E9F0, -1
_BOLD, _NORMAL = 150.0, 100.0  # com.sun.star.awt.FontWeight
_URIS_ONLY = 128  # com.sun.star.system.SystemShellExecuteFlags


def _build_properties(**values: Any) -> tuple[Any, ...]:
    return tuple(PropertyValue(Name=name, Value=value) for name, value in values.items())


class MenuHost:
    def __init__(self, context: Any, version: str, failure_log: Any) -> None:
        self._create_service = context.ServiceManager.createInstance
        self._version, self._failure_log = version, failure_log
        self._desktop = self._create_service("com.sun.star.frame.Desktop")
        self._document = self._desktop.CurrentComponent
        self._controller = self._document.CurrentController
        self._window = self._controller.Frame.ContainerWindow
        self._indicator: Any = None
        self._is_editing = self._was_automatic = False
        self._reverts: list[Callable[[], None]] = []
        # A copy would omit an entry that is still being typed.
        self._create_service("com.sun.star.frame.DispatchHelper").executeDispatch(
            self._controller.Frame, ".uno:AcceptFormula", "", 0, ()
        )

    def restore_application(self) -> None:
        self.show_progress("")
        if self._is_editing:
            self._is_editing = False
            self._reverts.clear()
            self._document.UndoManager.unlock()
            self._document.UndoManager.clear()
            self._document.enableAutomaticCalculation(self._was_automatic)

    def revert_edits(self) -> None:
        """Revert the cell edits of an action whose process has died."""
        for revert in reversed(self._reverts):
            with suppress(UnoException):
                revert()

    def show_message(self, text: str, is_error: bool) -> None:
        self.restore_application()
        dialogs.show_message(self._window, text, is_error)

    def show_progress(self, text: str) -> None:
        if self._indicator:
            self._indicator.end()
        self._indicator = self._controller.Frame.createStatusIndicator() if text else None
        if self._indicator:
            self._indicator.start(f"riskxl: {text}", 0)

    def show_diagnostics(self, heading: str, *fields: str) -> None:
        entries = [fields[index : index + 4] for index in range(0, len(fields), 4)]
        dialogs.DiagnosticList(self._document, heading, entries)

    def confirm(self, question: str) -> str:
        return "yes" if dialogs.confirm(self._window, question) else ""

    def ask_text(self, prompt: str, default: str, *choices: str) -> str:
        return dialogs.ask_text(self._window, prompt, default, choices)

    def choose_input_file(self, title: str) -> str:
        return dialogs.choose_file(title, self._document.URL)

    def choose_output_file(self, title: str, stem: str, suffix: str) -> str:
        return dialogs.choose_file(title, self._document.URL, stem, suffix)

    def open_workbook(self, path: str, upload_url: str) -> None:
        self._load_document(path, _build_properties())

    def open_untitled(self, path: str) -> None:
        self._load_document(path, _build_properties(AsTemplate=True))

    def open_web_page(self, path: str) -> None:
        shell = self._create_service("com.sun.star.system.SystemShellExecute")
        shell.execute(uno.systemPathToFileUrl(path), "", _URIS_ONLY)

    def get_location(self, _: str) -> str:
        url = self._document.URL
        is_local = url.startswith("file:")
        return str(uno.fileUrlToSystemPath(url) if is_local else url or self._document.Title)

    def save_copy(self, path: str) -> None:
        """A text file is copied as xlsx, which the reader recognises by its content."""
        options = {"FilterName": _FILTERS.get(path.rpartition(".")[2].lower(), _XLSX_FILTER)}
        for argument in self._document.Args:
            if argument.Name == "EncryptionData" and argument.Value:
                raise PasswordError
        self._document.storeToURL(uno.systemPathToFileUrl(path), _build_properties(**options))

    def get_error_reason(self, _: str) -> str:
        selection = self._controller.Selection
        if not hasattr(selection, "getCellByPosition"):
            return ""
        return str(self._failure_log.explain_error(self._document, selection))

    def get_version(self, _: str) -> str:
        return self._version

    def call_probe(self, _: str) -> str:
        functions = self._create_service("com.sun.star.sheet.FunctionAccess")
        result = functions.callFunction("BAYES_FLIP", (0.02, 0.9, 0.05))
        return repr(result[0][0] if isinstance(result, tuple) else result)

    def add_sheet(self, name: str, frozen_row_count: int, *column_widths: float) -> None:
        self._begin_editing()
        sheets, previous = self._document.Sheets, self._controller.ActiveSheet
        if self._document.isProtected():
            raise ProtectionError("the workbook's structure")
        sheets.insertNewByName(name, sheets.Count)
        self._reverts.append(partial(self.delete_sheet, name))
        for index, width in enumerate(column_widths):
            sheets[name].Columns[index].Width = int(width * _CHARACTER_WIDTH)
        if frozen_row_count:
            self.activate_sheet(name)
            self._controller.freezeAtPosition(0, frozen_row_count)
            self._controller.setActiveSheet(previous)

    def delete_sheet(self, name: str) -> None:
        self._document.Sheets.removeByName(name)

    def activate_sheet(self, name: str) -> None:
        self._controller.setActiveSheet(self._document.Sheets[name])

    def write_cells(
        self, name: str, row: int, column: int, row_count: int, width: int, *cells: Any
    ) -> None:
        self._begin_editing()
        sheet = self._document.Sheets[name]
        if sheet.isProtected():
            raise ProtectionError(f"the sheet {name}")
        values = [cell if isinstance(cell, str) else float(cell) for cell in cells]
        area = sheet.getCellRangeByPosition(column, row, column + width - 1, row + row_count - 1)
        self._reverts.append(partial(area.setDataArray, area.DataArray))
        area.setDataArray([values[start : start + width] for start in range(0, len(cells), width)])

    def format_cells(self, name: str, *arguments: Any) -> None:
        is_bold, is_large, is_shaded, is_right, number_format, is_text, *ranges = arguments
        sheet = self._document.Sheets[name]
        areas = self._document.createInstance("com.sun.star.sheet.SheetCellRanges")
        areas.addRangeAddresses([sheet[each].RangeAddress for each in ranges], False)
        areas.CharWeight = _BOLD if is_bold else _NORMAL
        areas.CharHeight = 16.0 if is_large else 11.0
        areas.CellBackColor = _HEADER_COLOUR if is_shaded else _NO_COLOUR
        alignment = "RIGHT" if is_right else "LEFT"
        areas.HoriJustify = uno.Enum("com.sun.star.table.CellHoriJustify", alignment)
        areas.NumberFormat = self._get_format_key("@" if is_text else number_format)

    def extend_filter(self, name: str, column_count: int) -> None:
        index = self._document.Sheets[name].RangeAddress.Sheet
        if self._document.UnnamedDatabaseRanges.hasByTable(index):
            database = self._document.UnnamedDatabaseRanges.getByTable(index)
            area = database.DataArea
            area.EndColumn = max(area.EndColumn, column_count - 1)
            database.DataArea = area

    def _begin_editing(self) -> None:
        """Suspend calculation and Undo, which would revert setDataArray only in part."""
        if self._document.isReadonly():
            raise ProtectionError("the workbook")
        if not self._is_editing:
            self._is_editing = True
            self._was_automatic = self._document.isAutomaticCalculationEnabled()
            self._document.enableAutomaticCalculation(False)
            self._document.UndoManager.lock()

    def _get_format_key(self, code: str) -> int:
        """Return the key of the en-US format `code`, converted to the user's locale."""
        formats, english = self._document.NumberFormats, Locale("en", "US", "")
        key = formats.queryKey(code, english, False)
        key = formats.addNew(code, english) if key < 0 else key
        return int(formats.getFormatForLocale(key, Locale()))

    def _load_document(self, path: str, properties: tuple[Any, ...]) -> None:
        self._desktop.loadComponentFromURL(uno.systemPathToFileUrl(path), "_blank", 0, properties)


class ProtectionError(Exception):
    def __init__(self, subject: str) -> None:
        self.Message = f"{subject} is protected or read-only"


class PasswordError(Exception):
    Message = "the workbook has a password, which riskxl's copy would lack. Save it without one."
