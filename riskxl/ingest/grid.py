"""Sheets as grids of cells, independent of their file format."""

import datetime
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple
from unicodedata import normalize

from riskxl.diagnostics import CellAddress
from riskxl.errors import InputError
from riskxl.notation.cells import ERROR_VALUE

Cell = Any  # A number, text, a truth value, a date, or None. An error cell is its text.
Position = tuple[int, int]  # Row and column, from 0.

MAX_RISKS = 100_000
MAX_INCIDENTS = 100_000
MAX_ROWS = 250_000  # Several experts may each have a row for one risk.
MAX_CELLS = 20_000_000  # In the rectangle from A1 to the last value, which is held in memory.
UNCALCULATED = "#UNCALCULATED!"
STALE = "#STALE!"


_INVISIBLE = dict.fromkeys(map(ord, "\u200b\u200e\u200f\u2060\ufeff\u00ad"))


class SizeLimitError(InputError):
    """A file or sheet that exceeds a size limit."""

    @classmethod
    def from_row_limit(cls, name: str) -> SizeLimitError:
        return cls(
            f"{name}: has over {MAX_ROWS:,} rows. riskxl reads at most {MAX_RISKS:,} risks in "
            f"{MAX_ROWS:,} rows.",
            "Split the register.",
        )


class NumberFormat(NamedTuple):
    """What a number format displays in addition to the stored value."""

    symbol: str = ""  # A currency, or the % of a true percentage.
    literal_text: str = ""  # Text around the number, such as the k of 500k.
    divisor: float = 1.0  # 1,000 if 500,000 shows as 500.


PLAIN_FORMAT = NumberFormat()


@dataclass
class Sheet:
    """The cell values of one sheet, with the formatting that affects their meaning."""

    name: str
    rows: Sequence[Sequence[Cell]]  # From A1. Rows may differ in length.
    merged: Sequence[tuple[Position, Position]] = ()
    formats: Mapping[Position, NumberFormat] = field(default_factory=dict)  # Those not plain.
    delimited: bool = False
    hidden_rows: Collection[int] = ()  # From 0; those hidden by a filter too.

    def get_address(self, row: int, column: int) -> CellAddress:
        return CellAddress(self.name, row, column)


class Book(Mapping[str, Sheet]):
    """Sheets by name. `load` is called on the first access to each."""

    def __init__(
        self,
        names: Sequence[str],
        load: Callable[[str], Sheet],
        hidden: Sequence[str] = (),
        is_text: bool = False,
    ) -> None:
        self.hidden = hidden
        self.is_text = is_text
        self._load = load
        self._sheets: dict[str, Sheet | None] = dict.fromkeys(names)

    def __getitem__(self, name: str) -> Sheet:
        sheet = self._sheets[name] = self._sheets[name] or self._load(name)
        return sheet

    def __contains__(self, name: object) -> bool:
        return name in self._sheets

    def __iter__(self) -> Iterator[str]:
        return iter(self._sheets)

    def __len__(self) -> int:
        return len(self._sheets)


def get_cell_text(cell: Cell) -> str:
    """The text of `cell`, with whitespace collapsed and invisible characters removed."""
    if cell is None:
        return ""
    if isinstance(cell, str):
        return " ".join(
            (cell if cell.isascii() else normalize("NFC", cell.translate(_INVISIBLE))).split()
        )
    if isinstance(cell, float):
        return f"{cell:.15g}"
    if isinstance(cell, datetime.datetime) and cell.time() == datetime.time():
        return str(cell.date())
    return str(cell)


def get_cell_key(cell: Cell) -> str:
    """The comparison key of `cell`: its text, ignoring case and spacing."""
    return get_cell_text(cell).casefold()


def get_cell_error(text: str) -> InputError | None:
    """The error to report if `text` is an error value or marks a formula with no valid result."""
    if text == UNCALCULATED:
        return InputError(
            "is a formula that was never calculated.",
            "Open the file in a spreadsheet, recalculate it and save it.",
        )
    if text == STALE:
        return InputError(
            "is a formula whose saved value may be out of date: the workbook is set to manual "
            "calculation, and was not calculated on saving.",
            "Set calculation to automatic and save it.",
        )
    if ERROR_VALUE.fullmatch(text):
        return InputError(f"holds the error {text}.", "Correct its formula, or type a value.")
    return None


def format_list(items: Iterable[object], max_count: int = 12) -> str:
    """Join the first `max_count` of `items` with commas, and count the rest."""
    texts = list(map(str, items))
    suffix = f" and {len(texts) - max_count:,} more" if len(texts) > max_count else ""
    return ", ".join(texts[:max_count]) + suffix
