"""Opens a file of any supported format as a `Book`, and reads the register in it."""

from dataclasses import replace
from pathlib import Path

from riskxl.errors import InputError
from riskxl.ingest.grid import Book
from riskxl.ingest.options import ReadOptions
from riskxl.io.readers.delimited import read_delimited, read_text
lazy from riskxl.ingest.assembly import read_book
lazy from riskxl.io.readers.workbook import Workbook
lazy from riskxl.register.model import Register

_WORKBOOK_SIGNATURES = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")
_WORKBOOK_SUFFIXES = (".xlsx", ".xlsm", ".xlsb", ".ods")


def load_register(path: Path | str, options: ReadOptions | None = None) -> Register:
    """Read the register in a workbook or a delimited text file.

    Parameters
    ----------
    path : Path or str
        An xlsx, xlsm, xls, ods, CSV or TSV file.
    options : ReadOptions, optional
        These override the file's Settings. `scales`, and each of `maps` with no "=", is a path.

    Raises
    ------
    RegisterReadError
        With a diagnostic for each invalid cell.
    InputError
        If a file cannot be opened, or exceeds a size limit.
    """
    book = open_book(Path(path))
    return read_book(book, *load_option_files(options or ReadOptions()))


def load_option_files(options: ReadOptions) -> tuple[ReadOptions, Book | None]:
    """Return `options` with each map file replaced by its text, and the book of its scales."""
    maps = [entry if "=" in entry else _read_map_file(entry) for entry in options.maps]
    scales_book = open_book(Path(options.scales), "Scales") if options.scales else None
    return replace(options, maps=maps), scales_book


def _read_map_file(path: str) -> str:
    try:
        return read_text(Path(path))
    except OSError:
        raise InputError(
            f'The column map "{path}" is neither "Their header=Our column" nor a file of such '
            "lines.",
            "Correct the text or the path.",
        ) from None


def open_book(path: Path, text_sheet: str = "Risks", limited: bool = True) -> Book:
    """Open a workbook, or a text file as the sheet `text_sheet`. `limited` enforces MAX_ROWS."""
    try:
        with path.open("rb") as stream:
            signature = stream.read(4)
        if signature in _WORKBOOK_SIGNATURES or path.suffix.lower() in _WORKBOOK_SUFFIXES:
            workbook = Workbook(path, limited)
            return Book(workbook.names, workbook.load_sheet, workbook.hidden)
        sheet = read_delimited(path, text_sheet)
    except PermissionError as error:
        raise InputError(
            f"{path}: cannot be opened ({error.strerror}).",
            "Close it if it is open in another program, and check that you may read it.",
        ) from None
    except OSError as error:
        raise InputError(
            f"{path}: cannot be opened ({error.strerror}).", "Check the file's name and directory."
        ) from None
    return Book([text_sheet], lambda name: sheet, is_text=True)
