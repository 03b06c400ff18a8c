"""Changes to a worksheet as plain values, independent of the file or program that applies them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from enum import Enum, auto
from math import isfinite, isnan
from typing import NamedTuple

from riskxl.ingest.grid import Position

_MIN_INTEGER_AMOUNT = 100  # Derived: a smaller amount needs decimals to show three digits.


class CellStyle(Enum):
    """The role of a cell. Each writer maps it to a cell format."""

    TEXT = auto()
    NUMBER = auto()
    TITLE = auto()
    BOLD = auto()
    HEADER = auto()
    AMOUNT_HEADER = auto()
    AMOUNT = auto()
    TOTAL = auto()
    SMALL_AMOUNT = auto()


class Cell(NamedTuple):
    """A string `value` is always written as text, never as a formula."""

    value: str | float
    style: CellStyle = CellStyle.TEXT


type Row = Sequence[Cell]


@dataclass(frozen=True)
class SheetEdit:
    """The changes to one worksheet, which is created if the workbook has none of that name.

    Attributes
    ----------
    sheet_name : str
    rows : sequence of Row
        They replace every row from number `first_row` on.
    column_widths : sequence of float
        In characters. Like `frozen_row_count`, it applies only to a new sheet.
    first_row : int
        Row numbers count from 1.
    frozen_row_count : int
    cleared_rows : frozenset of int
        Numbers of earlier rows to empty. No row moves.
    header_cells : mapping of Position to Cell
        Single cells to set above the data, by zero-based indices.
    filter_column_count : int
        An existing autofilter is widened to this many columns.
    """

    sheet_name: str
    rows: Sequence[Row]
    column_widths: Sequence[float]
    first_row: int = 1
    frozen_row_count: int = 0
    cleared_rows: frozenset[int] = frozenset()
    header_cells: Mapping[Position, Cell] = field(default_factory=dict)
    filter_column_count: int = 0


def build_amount_cell(value: float) -> Cell:
    """Round `value` to a spreadsheet's 15 digits. A non-finite value becomes text."""
    if not isfinite(value):
        text = "undefined" if isnan(value) else "-" * (value < 0) + "infinite"
        return Cell(text, CellStyle.AMOUNT)
    is_small = 0 < abs(value) < _MIN_INTEGER_AMOUNT
    return Cell(float(f"{value:.15g}"), CellStyle.SMALL_AMOUNT if is_small else CellStyle.AMOUNT)
