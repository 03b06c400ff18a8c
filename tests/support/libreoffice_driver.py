"""Starts LibreOffice with the given command, and runs one JSON request a line.

It runs in LibreOffice's own Python, the only one that can import uno.
"""

import contextlib
import json
import os
import signal
import subprocess
import sys
import threading
import time
from pathlib import Path

import uno
import unohelper
from com.sun.star.awt import XCallback
from com.sun.star.beans import PropertyValue
from com.sun.star.connection import NoConnectException
from com.sun.star.uno import RuntimeException

ERROR_RESULTS = 4
ALL_CONTENTS = 1 | 2 | 4 | 16
EXCEL_A1 = 1
TIMEOUT_SECONDS = 180


def build_properties(**values):
    return tuple(PropertyValue(Name=name, Value=value) for name, value in values.items())


class Actions:
    def __init__(self, desktop):
        self._desktop, self._books = desktop, []

    def open(self, url):
        book = self._desktop.loadComponentFromURL(url, "_blank", 0, build_properties(Hidden=True))
        if book is None:
            raise ValueError(f"{url} did not load")
        self._books.append(book)
        return len(self._books) - 1

    def close(self, book):
        self._books[book].close(True)

    def get_menu_urls(self):
        """The URL of each top-level item of the riskxl menu, by its title."""
        provider = context.ServiceManager.createInstance(
            "com.sun.star.configuration.ConfigurationProvider"
        )
        path = "/org.openoffice.Office.Addons/AddonUI/OfficeMenuBar/org.riskxl/Submenu"
        items = provider.createInstanceWithArguments(
            "com.sun.star.configuration.ConfigurationAccess", build_properties(nodepath=path)
        )
        return {items[name].Title: items[name].URL for name in items.ElementNames}

    def dispatch_url(self, url):
        """Dispatch `url` as a workbook's button would. Returns how many documents that opened."""
        existing = list(self._desktop.Components)
        book = self._desktop.loadComponentFromURL("private:factory/scalc", "_blank", 0, ())
        frame = book.CurrentController.Frame
        frame.activate()
        helper = context.ServiceManager.createInstance("com.sun.star.frame.DispatchHelper")
        helper.executeDispatch(frame, url, "_self", 0, ())
        opened = [each for each in self._desktop.Components if each not in existing]
        for each in opened:
            each.close(True)
        return len(opened) - 1

    def save(self, book, url, kind):
        self._books[book].storeToURL(url, build_properties(FilterName=kind))

    def recalculate(self, book):
        start = time.perf_counter()
        self._books[book].calculateAll()
        return time.perf_counter() - start

    def define(self, book, name, content):
        origin = self._get_cells(book, "A1").CellAddress
        self._books[book].NamedRanges.addNewByName(name, content, origin, 0)

    def add_sheet(self, book, name):
        sheets = self._books[book].Sheets
        sheets.insertNewByName(name, sheets.Count)

    def set(self, book, changes):
        start = time.perf_counter()
        for address, value in changes.items():
            cells = self._get_cells(book, address)
            if isinstance(value, list):
                cells.setDataArray([[as_data(cell) for cell in row] for row in value])
            elif isinstance(value, str) and value.startswith("="):
                parser = self._books[book].createInstance("com.sun.star.sheet.FormulaParser")
                parser.CompileEnglish, parser.FormulaConvention = True, EXCEL_A1
                tokens = parser.parseFormula(
                    with_semicolons(value), cells.getCellByPosition(0, 0).CellAddress
                )
                (cells.setArrayTokens if ":" in address else cells.setTokens)(tokens)
            elif value is None:
                cells.clearContents(ALL_CONTENTS)
            else:
                cells.setDataArray([[as_data(value)]])
        self._books[book].calculate()
        return time.perf_counter() - start

    def get(self, book, address):
        cells = self._get_cells(book, address)
        rows = [list(row) for row in cells.getDataArray()]
        corner = cells.RangeAddress
        for cell in cells.queryFormulaCells(ERROR_RESULTS).Cells:
            cell_address = cell.CellAddress
            rows[cell_address.Row - corner.StartRow][cell_address.Column - corner.StartColumn] = (
                cell.String
            )
        return rows if ":" in address else rows[0][0]

    def describe(self, book):
        """Return the Function Wizard's text for each function, by name."""
        descriptions = context.ServiceManager.createInstance(
            "com.sun.star.sheet.FunctionDescriptions"
        )
        entries = [{field.Name: field.Value for field in entry} for entry in descriptions]
        return {
            entry["Name"]: [
                entry["Description"],
                [[argument.Name, argument.Description] for argument in entry["Arguments"] or ()],
            ]
            for entry in entries
        }

    def _get_cells(self, book, address):
        name, _, cells = address.rpartition("!")
        sheets = self._books[book].Sheets
        return (sheets[name.strip("'")] if name else sheets[0]).getCellRangeByName(cells)


def as_data(value):
    return float(value) if isinstance(value, int) else value


def with_semicolons(formula):
    """Convert Excel's separators to the API's, {1,2;3,4} to {1;2|3;4}, outside quoted text."""
    pieces = formula.split('"')
    pieces[::2] = [piece.replace(";", "|").replace(",", ";") for piece in pieces[::2]]
    return '"'.join(pieces)


@contextlib.contextmanager
def kill_on_timeout(office):
    """Kill the process group of `office` after TIMEOUT_SECONDS, so that the request fails."""
    kill = office.kill if os.name == "nt" else lambda: os.killpg(office.pid, signal.SIGKILL)
    timer = threading.Timer(TIMEOUT_SECONDS, kill)
    timer.start()
    try:
        yield
    finally:
        timer.cancel()


def connect(office, address):
    local = uno.getComponentContext()
    resolver = local.ServiceManager.createInstance("com.sun.star.bridge.UnoUrlResolver")
    while office.poll() is None:
        with contextlib.suppress(NoConnectException):
            return resolver.resolve(f"uno:{address}StarOffice.ComponentContext")
        time.sleep(0.1)
    sys.exit("LibreOffice did not start")


class MainLoop(unohelper.Base, XCallback):
    """LibreOffice accepts a connection before it has finished starting, when loading may fail."""

    def wait(self):
        self._has_run = threading.Event()
        context.ServiceManager.createInstance("com.sun.star.awt.AsyncCallback").addCallback(
            self, None
        )
        return self._has_run.wait(1)

    def notify(self, _):
        self._has_run.set()


address = f"pipe,name=riskxl{os.getpid()};urp;"
office = subprocess.Popen(
    [*sys.argv[1:], "--headless", "--norestore", f"--accept={address}"],
    stdin=subprocess.DEVNULL,
    stdout=sys.stderr,
    start_new_session=True,
    # LibreOffice takes the library of the first Python on PATH, and a virtual environment's has
    # no uno: Calc then throws std::bad_alloc at its first formula.
    env=os.environ
    | {"PATH": os.pathsep.join([str(Path(sys.executable).parent), *os.get_exec_path()])},
)
with kill_on_timeout(office):
    context = connect(office, address)
    while not MainLoop().wait():
        pass
desktop = context.ServiceManager.createInstance("com.sun.star.frame.Desktop")
actions = Actions(desktop)
try:
    for line in sys.stdin:
        action, *arguments = json.loads(line)
        try:
            with kill_on_timeout(office):
                response = {"result": getattr(actions, action)(*arguments)}
        except Exception as error:
            response = {"failed": repr(error)}
        print(json.dumps(response), flush=True)
finally:
    with kill_on_timeout(office):
        with contextlib.suppress(RuntimeException):
            desktop.terminate()
        office.wait()
