"""Starts LibreOffice in a window with the given command, and runs one JSON request a line.

It runs in LibreOffice's own Python. Entries are typed with xdotool; UNO only selects and reads.
"""

import contextlib
import json
import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import uno
from com.sun.star.beans import PropertyValue
from com.sun.star.connection import NoConnectException
from com.sun.star.lang import IllegalArgumentException

TIMEOUT_SECONDS = 30
WINDOW_SIZE = 1366, 768  # Pixels: the smallest screen that the templates are laid out for.


def wait_until(get_result, description):
    deadline = time.monotonic() + TIMEOUT_SECONDS
    while time.monotonic() < deadline:
        with contextlib.suppress(NoConnectException, IllegalArgumentException):
            result = get_result()
            if result:
                return result
        time.sleep(0.03)
    raise TimeoutError(f"no {description} within {TIMEOUT_SECONDS} s")


def run_xdotool(*arguments):
    return subprocess.run(["xdotool", *arguments], capture_output=True, text=True).stdout.split()


def find_windows(title_pattern="."):
    return set(run_xdotool("search", "--onlyvisible", "--name", title_pattern))


class Session:
    def __init__(self, context):
        create_service = context.ServiceManager.createInstance
        self._desktop = create_service("com.sun.star.frame.Desktop")
        self._dispatcher = create_service("com.sun.star.frame.DispatchHelper")

    def open(self, url):
        self._book = wait_until(
            lambda: self._desktop.loadComponentFromURL(url, "_blank", 0, ()), "document"
        )
        self._book.CurrentController.Frame.ContainerWindow.setPosSize(0, 0, *WINDOW_SIZE, 15)
        (self._window,) = wait_until(lambda: find_windows(Path(url).name), "window")

    def close(self):
        self._book.close(True)

    def set_cells(self, values):
        for address, value in values.items():
            self._get_cell(address).setDataArray(
                [[value if isinstance(value, str) else float(value)]]
            )

    def read_cell(self, address):
        cell = self._get_cell(address)
        return cell.String if cell.getError() else cell.getDataArray()[0][0]

    def read_range(self, address):
        return self._get_cell(address).getDataArray()

    def save(self, url):
        xlsx_filter = PropertyValue(Name="FilterName", Value="Calc MS Excel 2007 XML")
        self._book.storeToURL(url, (xlsx_filter,))

    def select(self, address):
        """Move the cell cursor to `address`, or select it if it is a range."""
        controller = self._book.CurrentController
        controller.select(self._get_cell(address))
        if ":" not in address:
            controller.select(self._book.createInstance("com.sun.star.sheet.SheetCellRanges"))

    def press_keys(self, keys, address, expected):
        """Press `keys`, in xdotool's names, and wait until the cell `address` has `expected`."""
        run_xdotool("windowfocus", "--sync", self._window, "key", "--delay", "150", *keys)
        wait_until(lambda: self.read_cell(address) == expected, f"{expected!r} in {address}")

    def dispatch_command(self, command):
        """Run a toolbar command that has no shortcut, such as ".uno:SortDescending"."""
        frame = self._book.CurrentController.Frame
        self._dispatcher.executeDispatch(frame, command, "", 0, ())

    def type_entry(self, address, text):
        """Type `text` and Enter. Returns False if a dialog rejected it."""
        controller = self._book.CurrentController
        self.select(address)
        start_row = controller.Selection.RangeAddress.StartRow
        windows = find_windows()
        run_xdotool("windowfocus", "--sync", self._window)
        run_xdotool("type", "--delay", "8", "--", text)
        run_xdotool("key", "Return")

        def get_outcome():
            has_moved = controller.Selection.RangeAddress.StartRow != start_row
            return find_windows() - windows or has_moved

        dialogs = wait_until(get_outcome, f"response to {text!r} in {address}")
        if dialogs is True:
            return True
        run_xdotool("windowfocus", "--sync", *dialogs, "key", "Escape")
        wait_until(lambda: not find_windows() - windows, "closing of the dialog")
        run_xdotool("windowfocus", "--sync", self._window, "key", "Escape", "Down")
        wait_until(get_outcome, "end of the edit")
        return False

    def _get_cell(self, address):
        sheet_name, cell_name = address.split("!")
        return self._book.Sheets[sheet_name].getCellRangeByName(cell_name)


def serve_requests():
    connection = f"pipe,name=riskxl{os.getpid()};urp;"
    # LibreOffice loads the library of the first Python on PATH, which must be this one.
    path = os.pathsep.join([str(Path(sys.executable).parent), *os.get_exec_path()])
    office = subprocess.Popen(
        [*sys.argv[1:], "--norestore", "--nologo", "--nodefault", f"--accept={connection}"],
        stdin=subprocess.DEVNULL,
        stdout=sys.stderr,
        start_new_session=True,
        env=os.environ | {"PATH": path},
    )
    try:
        create_service = uno.getComponentContext().ServiceManager.createInstance
        resolver = create_service("com.sun.star.bridge.UnoUrlResolver")
        url = f"uno:{connection}StarOffice.ComponentContext"
        session = Session(wait_until(lambda: resolver.resolve(url), "connection"))
        for line in sys.stdin:
            action, *arguments = json.loads(line)
            try:
                response = {"result": getattr(session, action)(*arguments)}
            except Exception as error:
                response = {"failed": repr(error)}
            print(json.dumps(response), flush=True)
    finally:
        os.killpg(office.pid, signal.SIGKILL)


serve_requests()
