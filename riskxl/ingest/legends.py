"""Finds the ranges that a file's own legend gives for its labels and scores."""

import re
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import zip_longest

from riskxl.diagnostics import CellAddress
from riskxl.errors import InputError
from riskxl.ingest.cells.estimates import get_label_key, get_quantity_kind
from riskxl.ingest.cells.quantities import QuantityKind
from riskxl.ingest.grid import PLAIN_FORMAT, Sheet, get_cell_text
from riskxl.notation import parse_number
from riskxl.notation.numbers import find_currencies, find_multipliers, split_range

_SEARCHED_ROWS, _SEARCHED_COLUMNS = 500, 60  # Tuned: legends are near the top left.
_SEARCHED_NEIGHBOURS = 4  # Tuned: the cells after a label that may hold its range.
_MIN_AMOUNT = 1000  # Tuned: a smaller number with no unit may be a score, days or thousands.
_BELOW = re.compile(r"(?:<=?|≤|less than|under|below|up to) ?(.+)", re.IGNORECASE)
_ABOVE = re.compile(r"(?:>=?|≥|more than|greater than|over|above) ?(.+)|(.+?) ?\+", re.IGNORECASE)
_PER_YEAR = re.compile(r" ?(times |events )?(per|a|/) ?(year|yr|annum)$", re.IGNORECASE)
_SCORE_AND_WORD = re.compile(r"(\d\d?)\W+([^\W\d].*)|([^\W\d].*?)\W+(\d\d?)\)?")

type Line = Sequence[tuple[str, CellAddress]]


@dataclass(frozen=True)
class ScaleEntry:
    """A row that Scales lacks. `value` is notation for `legend_text`, or is empty."""

    factor: str
    label: str
    value: str = ""
    legend_text: str = ""
    legend_address: CellAddress | None = None


def build_scale_entries(
    labels: Sequence[tuple[str, str]], sheets: Iterable[Sheet], records: Collection[tuple[str, int]]
) -> list[ScaleEntry]:
    """An entry for each factor and label, filled in where the legends agree on one range.

    `records` holds the sheet name and row index of each risk, since those rows are no legend.
    """
    if not labels:
        return []
    neighbours: dict[str, list[Line]] = {}
    for line in (line for sheet in sheets for line in _iter_lines(sheet, records)):
        for index, (text, _) in enumerate(line):
            for key in _list_keys(text) if text else ():
                after = line[index + 1 : index + 1 + _SEARCHED_NEIGHBOURS]
                neighbours.setdefault(key, []).append(after)
    entries = []
    for factor, label in labels:
        found = {
            entry.value: entry
            for key in sorted(_list_keys(label))
            for after in neighbours.get(key, ())
            if (entry := _find_range(ScaleEntry(factor, label), after))
        }
        entries.append(found.popitem()[1] if len(found) == 1 else ScaleEntry(factor, label))
    return entries


def _list_keys(text: str) -> set[str]:
    """The keys of a label. "3 - Possible" also has those of its score and of its word."""
    parts = found.groups() if (found := _SCORE_AND_WORD.fullmatch(text)) else ()
    return {get_label_key(part) for part in (text, *parts) if part}


def _iter_lines(sheet: Sheet, records: Collection[tuple[str, int]]) -> Iterator[Line]:
    """Yield the rows and the columns of `sheet`, as texts with their addresses."""
    blank = "", sheet.get_address(0, 0)
    rows = [
        [
            (_get_displayed_text(sheet, number, index), sheet.get_address(number, index))
            for index in range(min(len(row), _SEARCHED_COLUMNS))
        ]
        for number, row in enumerate(sheet.rows[:_SEARCHED_ROWS])
        if (sheet.name, number) not in records
    ]
    yield from rows
    yield from zip_longest(*rows, fillvalue=blank)


def _get_displayed_text(sheet: Sheet, row: int, column: int) -> str:
    cell = sheet.rows[row][column]
    symbol = sheet.formats.get((row, column), PLAIN_FORMAT).symbol
    if type(cell) not in (int, float) or not symbol:
        return get_cell_text(cell)
    return f"{100 * cell:.12g}%" if symbol == "%" else f"{get_cell_text(cell)} {symbol}"


def _find_range(entry: ScaleEntry, cells: Line) -> ScaleEntry | None:
    """`entry` with the first range among `cells`, in one cell or in two, that suits its factor."""
    kind = get_quantity_kind(entry.factor)
    for index, (text, address) in enumerate(cells):
        following = cells[index + 1][0] if index + 1 < len(cells) else ""
        for candidate in (text, f"{text} to {following}"):
            if (value := _convert_range(candidate, kind)) is not None:
                return ScaleEntry(entry.factor, entry.label, value, candidate, address)
    return None


def _convert_range(text: str, kind: QuantityKind) -> str | None:
    """A legend's band as a uniform; "" if it has no upper end; None if it is no band of `kind`."""
    is_rate = bool(_PER_YEAR.search(text)) and "%" not in text
    text = _PER_YEAR.sub("", text)
    if below := _BELOW.fullmatch(text):
        ends: Sequence[str] = ("0", below[1])
    elif above := _ABOVE.fullmatch(text):
        ends = (above[1] or above[2],)
    else:
        ends = split_range(text) or ()
    try:
        numbers = [parse_number(end.replace(",000", "000")) for end in ends]
    except InputError:
        return None
    if not numbers:
        return None
    multipliers = find_multipliers(ends[-1])
    if len(ends) == 2 and numbers[0] and multipliers and not find_multipliers(ends[0]):
        scaled = numbers[0] * parse_number(f"1{min(multipliers)}")  # "10-30%", "1-5M".
        numbers[0] = scaled if scaled < numbers[1] else numbers[0]
    currencies = find_currencies(ends[-1]) | find_currencies(ends[0])
    is_probability = "%" in text and numbers[-1] <= 1
    is_amount = "%" not in text and (bool(currencies) or numbers[-1] >= _MIN_AMOUNT)
    suits = {QuantityKind.AMOUNT: is_amount, QuantityKind.RATE: is_rate}.get(kind, is_probability)
    if not suits or len(currencies) > 1:
        return None
    low, high = numbers if len(numbers) == 2 else (numbers[0], 1.0 if is_probability else None)
    if high is None:
        return ""
    scale, unit = (100, "%") if is_probability else (1, "".join(f" {c}" for c in currencies))
    return f"uniform({scale * low:.12g}{unit}, {scale * high:.12g}{unit})" if low < high else None
