"""Runs the built add-in's VBA in pyOpenVBA's interpreter and model of Excel.

On Windows, its calls go through xlwings' DLL and COM to a server process. Elsewhere they go to
xlwings' server object in this process.
"""

import re
import shutil
from pathlib import Path

from pyopenvba import ExcelFile
from pyopenvba.apps.excel import Application, ExcelApplication, Workbook
from pyopenvba.apps.excel._io import load_workbook, save_workbook
from pyopenvba.apps.excel._model import Workbooks
from pyopenvba.exceptions import VBARuntimeError
from pyopenvba.interpreter import (
    EMPTY,
    MISSING,
    NULL,
    VBAArray,
    VBAErrorValue,
    VBAObject,
    member,
    method,
    setter,
)

from riskxl.hosts.excel.addin import CLASS_MODULES
from tests.support import windows

ERRORS = {"#DIV/0!": 2007, "#VALUE!": 2015, "#NUM!": 2036, "#N/A": 2042, "#SPILL!": 2045}
_EXCLAMATION_ICON, _YES = 48, 6
_KINDS = {"ThisWorkbook": "document", "Sheet1": "document"} | dict.fromkeys(CLASS_MODULES, "class")
_DECLARE = re.compile(r"^.*\bDeclare .*$", re.MULTILINE)
_DLLS = """
Public Machine As Object

Sub Connect(standIn)
    Set Machine = standIn
End Sub

Function StrPtr(text)
    StrPtr = text
End Function

Function LoadLibraryW(file)
    LoadLibraryW = Machine.Load(file)
End Function

Function XLPyDLLActivateAuto(result, line, mode)
    result = Machine.Activate(line, mode)
    If result = "" Then Set result = Machine Else XLPyDLLActivateAuto = -1
End Function
"""


def to_python(value):
    if isinstance(value, VBAArray):
        items = tuple(map(to_python, value.items))
        if value.dimensions == 1:
            return items
        rows = value.bounds[0][1] - value.bounds[0][0] + 1
        return tuple(items[row::rows] for row in range(rows))
    if isinstance(value, VBAErrorValue):
        return windows.encode_com_error(value.number)
    assert not isinstance(value, VBAObject), "Python must be given no Excel object"
    return None if value is EMPTY else windows.MISSING if value is MISSING else value


def to_vba(value):
    if not isinstance(value, list | tuple):
        return NULL if value is None else value
    if not isinstance(value[0], list | tuple):
        return VBAArray([(0, len(value) - 1)], items=list(map(to_vba, value)))
    items = [to_vba(cell) for column in zip(*value, strict=True) for cell in column]
    return VBAArray([(0, len(value) - 1), (0, len(value[0]) - 1)], items=items)


def to_displayed_value(value):
    """What Excel would show of a function's result: a value, or rows."""
    if isinstance(value, VBAArray):
        mixed = value.element_type == "Variant"
        if mixed and any(isinstance(item, str) and len(item) > 255 for item in value.items):
            return "#VALUE!"
        rows = value.bounds[0][1] - value.bounds[0][0] + 1
        return [list(map(to_displayed_value, value.items[row::rows])) for row in range(rows)]
    if isinstance(value, VBAErrorValue):
        return next(name for name, number in ERRORS.items() if number == value.number)
    return value


class Machine(VBAObject):
    """The DLL and the COM connection. `activate_server` is as in riskxl.hosts.excel.client."""

    def __init__(self, activate_server):
        self.activate_server, self.server = activate_server, None
        self.loaded, self.started, self.modules = [], [], set()
        self.has_dll = self.python_starts = self.python_lives = True

    @method
    def Load(self, file):
        self.loaded.append(file)
        return int(self.has_dll)

    @method
    def Activate(self, line, mode):
        """Returns the DLL's error message, or empty text."""
        if mode == 1:
            self.started.append(line)
            if not self.python_starts:
                return "Python process exited"
        try:
            self.server = self.activate_server(self.loaded[-1], line, mode)
        except ConnectionError as error:
            return str(error)
        return ""

    @method
    def CallUDF(self, module, function, arguments):
        self.modules.add(module)
        if not self.python_lives:
            raise VBARuntimeError(462, "The remote server machine does not exist")
        values = to_python(arguments)
        try:
            return to_vba(self.server.CallUDF(module, function, values))
        except Exception as error:
            raise VBARuntimeError(-2147467259, f"Automation error: {error!r}") from error


class Host(Application):
    """What the model lacks of Excel's Application."""

    has_windows = True

    @member
    def Windows(self):
        return super().Windows() if self.has_windows else VBAArray([(0, -1)], items=[])

    @member
    def Caller(self):
        return self.calling_cell

    @method
    def GetSaveAsFilename(self, InitialFilename, FileFilter, Title):
        return self.file_chosen

    @method
    def GetOpenFilename(self, Title):
        return self.input_file_chosen

    @method
    def MacroOptions(self, Macro, Description, Category, ArgumentDescriptions):
        if self.active_book.is_add_in:
            raise VBARuntimeError(1004, "Cannot edit a macro on a hidden workbook.")
        self.wizard[Macro] = (Description, to_python(ArgumentDescriptions))


class Books(Workbooks):
    @method
    def Add(self, Template):
        if not isinstance(Template, str):
            return super().Add(Template)
        self.application.untitled.append(Path(Template).read_bytes())
        return None

    @method
    def Open(self, Filename, ReadOnly=False):
        self.application.opened.append(Filename)
        return OpenedBook(self.application, Filename)


class OpenedBook(VBAObject):
    def __init__(self, application, file):
        self._application, self._file = application, file

    @method
    def SaveAs(self, Filename):
        self._application.uploads[Filename] = Path(self._file).read_bytes()


class Book(Workbook):
    """What the model lacks of Excel's Workbook."""

    @member
    def IsAddin(self):
        return self.is_add_in

    @setter("IsAddin")
    def _set_is_add_in(self, value):
        self.is_add_in = value

    @member
    def FullName(self):
        return str(getattr(self, "source", "Book1"))

    @method
    def SaveCopyAs(self, Filename):
        if self.saved:
            shutil.copy(self.source, Filename)
        else:
            save_workbook(self, Path(Filename))

    @method
    def FollowHyperlink(self, Address):
        self.application.opened.append(Address)

    @method
    def LinkSources(self, Type):
        return to_vba(self.links) if self.links else EMPTY

    @method
    def ChangeLink(self, Name, NewName, Type):
        self.links = [NewName if link == Name else link for link in self.links]


class Control(VBAObject):
    vba_type_name = "IRibbonControl"

    def __init__(self, tag):
        self._tag = tag

    @member
    def Tag(self):
        return self._tag


class Excel:
    """One Excel with the add-in loaded and one workbook open. Cells are on its first sheet."""

    def __init__(self, xlam, activate_server):
        self.model = ExcelApplication()
        self.host, self.book = self.model.application, self.model.add_workbook()
        self.host.__class__, self.book.__class__ = Host, Book
        self.host.wizard, self.book.is_add_in, self.book.links = {}, True, []
        self.host.workbooks_.__class__, self.host.opened = Books, []
        self.host.uploads, self.host.untitled = {}, []
        self.confirmation = _YES
        self.host.calling_cell = self.get_range("Z1")
        self.machine, self.messages, self.errors = Machine(activate_server), [], []
        self.model.interpreter.show_message = self._record_message
        with ExcelFile(xlam) as file:
            for name, source in file.vba_modules().items():
                kind = _KINDS.get(name, "standard")
                self.model.add_module(_DECLARE.sub("", source), name=name, kind=kind)
        self.model.add_module(_DLLS, name="Dlls")
        self.run("Connect", self.machine)

    def _record_message(self, text, style, *_):
        self.messages.append(text)
        if int(style) & _EXCLAMATION_ICON:
            self.errors.append(text)
        return self.confirmation

    def open_workbook(self, path):
        """Make `path` the active workbook. A file that is not xlsx opens with no cells."""
        if path.suffix == ".xlsx":
            book = load_workbook(self.host, path)
            self.host.workbooks_.books.append(book)
            self.host.activate_book(book)
        else:
            book = self.model.add_workbook()
        book.__class__, book.source, book.links, book.saved = Book, path, [], True
        return book

    def run_action(self, name, *answers):
        """Presses an action's button, types `answers` in its prompts, and gives its messages."""
        self.model.interpreter.answers[:] = answers
        return self.press("OnAction", name)

    def run(self, procedure, *arguments):
        return self.model.interpreter.run(procedure, arguments)

    def get_range(self, address):
        return self.model.sheet(1).sheet.vba_get("Range", [address])

    def set_cells(self, cells):
        for address, value in cells.items():
            if value is not None:
                self.get_range(address).vba_set("Value", _marshal_argument(value))

    def call(self, name, *arguments, at="Z1"):
        """Calculates a function for a cell. An argument is a value, a range, or None if omitted."""
        # The model cannot call VBA from a formula, so the cell shows one far to its right.
        self.host.calling_cell = self.get_range(at)
        self.get_range(at).vba_set("Formula", f"=Z{at}")
        result = self.run(
            name, *(MISSING if a is None else _marshal_argument(a) for a in arguments)
        )
        if not isinstance(result, VBAArray):
            self.get_range(f"Z{at}").vba_set("Value", result)
        return to_displayed_value(result)

    def get_error_reason(self, address):
        return self.call("RISKXL_WHY", self.get_range(address), at="Z99")

    def press(self, callback, tag=""):
        """Presses a button, and gives the messages that it showed."""
        self.messages.clear()
        self.errors.clear()
        self.run(callback, Control(tag))
        return self.messages


def _marshal_argument(value):
    if isinstance(value, list):
        return to_vba([_to_floats(item) for item in value])
    if isinstance(value, str) and value in ERRORS:
        return VBAErrorValue(ERRORS[value])
    return _to_floats(value)


def _to_floats(value):
    if isinstance(value, list):
        return list(map(_to_floats, value))
    return float(value) if type(value) is int else value
