"""Finds the History that belongs to a register file. `riskxl.ingest.history` decodes it."""

import re
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from riskxl.ingest.history.period import EditedPeriodError, Period
from riskxl.ingest.history.sheet import TITLE_PREFIX, History, find_period, parse_history
from riskxl.io.readers import Book, open_book

__all__ = [
    "EditedPeriodError",
    "History",
    "Period",
    "find_period",
    "get_history_path",
    "read_history",
    "read_periods",
]

_STANDARD_NAME = re.compile(r"(riskxl )?history( \d)?", re.IGNORECASE)


def get_history_path(path: Path) -> Path:
    """Return the workbook that stores Results and History: `path`, or its sidecar file."""
    if path.suffix.lower() in (".xlsx", ".xlsm"):
        return path
    return path.with_name(f"{path.name}.riskxl.xlsx")


def read_periods(path: Path) -> tuple[Period, ...]:
    """Read the periods recorded for the register at `path`, oldest first."""
    history_path = get_history_path(path)
    # A workbook that was saved as ods or xls may contain its own History.
    source = history_path if history_path.exists() else path
    return read_history(open_book(source, limited=False), source).periods


def read_history(book: Book, path: Path) -> History:
    """Parse the History in `book`, opened from `path`. Its title or header identifies it."""
    for names in _list_candidate_names(book, path):
        if history := parse_history(book[name] for name in names):
            return history
    return History()


def _list_candidate_names(book: Book, path: Path) -> Iterator[list[str]]:
    """Yield groups of sheet names, the likeliest first, so that few sheets are loaded."""
    yield [name for name in book if _STANDARD_NAME.fullmatch(name)]
    yield [name for name in book if "history" in name.casefold()]
    if not book.is_text and _contains_title(path):
        yield list(book)


def _contains_title(path: Path) -> bool:
    """Whether any part of the file contains the title. Faster than loading each sheet."""
    if not zipfile.is_zipfile(path):
        return TITLE_PREFIX.encode() in path.read_bytes()
    with zipfile.ZipFile(path) as archive, suppress(zipfile.BadZipFile, zlib.error):
        names = (name for name in archive.namelist() if name.endswith(".xml"))
        return any(TITLE_PREFIX.encode() in archive.read(name) for name in names)
    return False
