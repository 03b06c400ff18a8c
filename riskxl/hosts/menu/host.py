"""What an action may ask of a spreadsheet.

A request is a flat list: the name of an operation, then its text, number and Boolean arguments.
Its response is text. MenuHost.cls and extension/menu_host.py implement the operations.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from pathlib import Path, PureWindowsPath
from typing import NamedTuple

from riskxl.diagnostics import CellAddress
from riskxl.hosts.checks import Check

type Value = str | float
type Request = list[Value]


class HostError(Exception):
    """The spreadsheet could not carry out a request."""


class CancelledError(Exception):
    """The user cancelled a dialog, which ends the action with no message."""


class ListEntry(NamedTuple):
    """A diagnostic as the user reads it."""

    severity: str
    address: CellAddress | None
    text: str


class Host(ABC):
    """The spreadsheet, and the workbook that was active when the action started.

    `directory` is private, and is deleted when the action ends.
    """

    name: str

    def __init__(self, send_request: Callable[[Request], str], directory: Path) -> None:
        self._send_request, self.directory = send_request, directory

    @abstractmethod
    def show_diagnostics(self, heading: str, entries: Sequence[ListEntry]) -> None:
        """List `entries`, so that a click on one selects its cell."""

    @abstractmethod
    def run_checks(self) -> Sequence[Check]:
        """Check the installation, with a real call from the spreadsheet."""

    def show_message(self, text: str, is_error: bool = False) -> None:
        self._call("show_message", text, is_error)

    def show_progress(self, text: str) -> None:
        """Show `text` in the status bar, or restore the bar if it is empty."""
        self._call("show_progress", text)

    def confirm(self, question: str) -> None:
        self._call_dialog("confirm", question)

    def ask_text(self, prompt: str, default: str, choices: Sequence[str] = ()) -> str:
        return self._call_dialog("ask_text", prompt, default, *choices)

    def choose_input_file(self, title: str) -> str:
        """Return a path, or a URL on OneDrive and SharePoint."""
        return self._call_dialog("choose_input_file", title)

    def choose_output_file(self, title: str, stem: str, suffix: str) -> str:
        """Return a path that ends in `suffix`, or such a URL on OneDrive and SharePoint."""
        location = self._call_dialog("choose_output_file", title, stem, suffix)
        return location if location.lower().endswith(suffix) else location + suffix

    def open_workbook(self, path: Path, upload_url: str = "") -> None:
        self._call("open_workbook", str(path), upload_url)

    def open_untitled(self, path: Path) -> None:
        """Open a new, unsaved workbook with the content of `path`, which may then be deleted."""
        self._call("open_untitled", str(path))

    def open_web_page(self, path: Path) -> None:
        self._call("open_web_page", str(path))

    def get_location(self) -> str:
        """Return the workbook's path or URL, its title if it was never saved, or else ""."""
        return self._call("get_location")

    def save_copy(self, path: Path) -> None:
        """Write the workbook with its unsaved changes to `path`, in the format of its own file."""
        self._call("save_copy", str(path))

    def get_error_reason(self) -> str:
        return self._call("get_error_reason")

    def add_sheet(self, name: str, frozen_row_count: int, column_widths: Sequence[float]) -> None:
        self._call("add_sheet", name, frozen_row_count, *column_widths)

    def delete_sheet(self, name: str) -> None:
        self._call("delete_sheet", name)

    def activate_sheet(self, name: str) -> None:
        self._call("activate_sheet", name)

    def write_cells(self, origin: CellAddress, rows: Sequence[Sequence[Value]]) -> None:
        """Write `rows`, of equal length. A string is stored as text, and "" empties a cell."""
        cells = (cell for row in rows for cell in row)
        self._call("write_cells", *origin, len(rows), len(rows[0]), *cells)

    def format_cells(self, sheet: str, style: CellFormat, ranges: Sequence[str]) -> None:
        self._call("format_cells", sheet, *style, *ranges)

    def extend_filter(self, sheet: str, column_count: int) -> None:
        """Widen the sheet's autofilter, if it has one, to end at column number `column_count`."""
        self._call("extend_filter", sheet, column_count)

    def _call(self, operation: str, *arguments: Value) -> str:
        # xlwings would return a list of one item as a scalar.
        return self._send_request([operation, *(arguments or [""])])

    def _call_dialog(self, operation: str, *arguments: Value) -> str:
        self.show_progress("")
        if response := self._call(operation, *arguments).strip():
            return response
        raise CancelledError


class CellFormat(NamedTuple):
    is_bold: bool
    is_large: bool
    is_shaded: bool
    is_right_aligned: bool
    number_format: str  # In en-US notation.
    is_text: bool  # The cell stays text when it is edited.


def is_url(location: str) -> bool:
    return "://" in location


def get_file_name(location: str) -> str:
    """Return the last part of a path, URL or title. A title is given the suffix .xlsx."""
    path = PureWindowsPath(location)
    return path.name if path.suffix else f"{path.name}.xlsx"
