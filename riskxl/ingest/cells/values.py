"""Reads numbers from cells, with one decimal mark and one currency for the whole file."""

import re
from collections.abc import Iterable

from riskxl.diagnostics import Option
from riskxl.errors import InputError
from riskxl.ingest.cells.currencies import CurrencyConverter
from riskxl.ingest.diagnostics import DiagnosticCollector
from riskxl.ingest.grid import Cell, Sheet, get_cell_error
from riskxl.notation import parse_number
from riskxl.notation.cells import read_numeric_cell
from riskxl.notation.numbers import detect_decimal_marks, find_currencies
from riskxl.numerics.cache import memoize

AddressedCell = tuple[Sheet, int, int, Cell]  # With its row and column.

# Cached because a worksheet function re-reads mostly unchanged text after every edit.
_find_currencies_cached = memoize(find_currencies)
_parse_number_cached = memoize(parse_number)

_GROUPED_OR_NOT = r"(?<![\d.,])[1-9]\d{0,2}%s\d{3}(?![\d.,])"
_AMBIGUOUS_COMMA = re.compile(_GROUPED_OR_NOT % ",")
_COMMA_BEFORE_UNITS, _POINT_BEFORE_UNITS = (
    re.compile(_GROUPED_OR_NOT % mark + r"(?! ?[kmb%]|e[-+]?\d)", re.IGNORECASE)
    for mark in (",", r"\.")
)
_UNAMBIGUOUS_POINT = re.compile(r"0\.\d+|\d+\.(\d\d?|\d{4,})")
_MAY_NAME_MONEY = re.compile(r"[^\x00-#%-\x7f]|[a-z]{2}(?![a-z_]*[(=])(?<! to)", re.IGNORECASE)
_MARK_NAMES = {".": "point", ",": "comma"}


@memoize
def _detect_marks(text: str) -> set[str]:
    return {"."} if _UNAMBIGUOUS_POINT.fullmatch(text) else detect_decimal_marks(text)


class ValueParser:
    """Holds the file's decimal mark, and its currency converter."""

    def __init__(self, diagnostics: DiagnosticCollector, decimal_mark: str | None) -> None:
        self.diagnostics = diagnostics
        self.decimal_mark = decimal_mark
        self._decimal_mark_source = ""
        self.currencies = CurrencyConverter(diagnostics)

    def infer_decimal_mark(self, cells: Iterable[AddressedCell], is_unscaled: bool) -> None:
        """Set `decimal_mark`, if it is unset, by majority among the unambiguous `cells`."""
        if self.decimal_mark:
            return
        votes: dict[str, list[AddressedCell]] = {".": [], ",": []}
        ambiguous_cells = []
        for found in cells:
            text = found[-1]
            if isinstance(text, str) and ("." in text or "," in text):
                if len(marks := _detect_marks(text)) == 1:
                    votes[min(marks)].append(found)
                elif marks and _AMBIGUOUS_COMMA.search(text):
                    ambiguous_cells.append(found)
        if is_unscaled and not any(votes.values()):
            # Amounts do not have three decimals, so the commas in $1,234 and 50,000 group digits.
            are_round = all(",000" in text for *_, text in ambiguous_cells)
            votes["."] = [
                found
                for found in ambiguous_cells
                if _COMMA_BEFORE_UNITS.search(found[-1])
                and (are_round or _find_currencies_cached(found[-1]))
            ]
        mark = max(votes, key=lambda mark: len(votes[mark]))
        if votes[mark]:
            sheet, row, column, text = votes[mark][0]
            self.decimal_mark, self._decimal_mark_source = (
                mark,
                f'{sheet.get_address(row, column)} ("{text}")',
            )
            if mark == ",":
                self.diagnostics.add_info(
                    f"Decimals follow a comma, as in {self._decimal_mark_source}."
                )

    def create_sheet_parser(self, cells: Iterable[AddressedCell], is_unscaled: bool) -> ValueParser:
        """A parser with the decimal mark that `cells` show, or this parser if they show none."""
        if self.decimal_mark and not self._decimal_mark_source:
            return self  # An option sets the mark.
        parser = ValueParser(self.diagnostics, None)
        parser.currencies = self.currencies
        parser.infer_decimal_mark(cells, is_unscaled)
        return parser if parser.decimal_mark else self

    def require_readable(self, cell: str, large: bool) -> None:
        """Raise if `cell` is an error value or a formula, or its decimal mark is ambiguous."""
        if cell_error := get_cell_error(cell):
            raise cell_error
        if cell.startswith("="):
            raise InputError(
                f'"{cell}" is a formula that was never calculated.',
                "Type its value without the =, or set the cell's format to General and enter it "
                "again.",
            )
        if self._decimal_mark_source:
            if (
                ("." in cell or "," in cell)
                and _detect_marks(cell)
                and self.decimal_mark not in _detect_marks(cell)
            ):
                raise InputError(
                    f'"{cell}" does not fit the decimal {_MARK_NAMES[str(self.decimal_mark)]} of '
                    f"{self._decimal_mark_source}.",
                    "Write all of the file's numbers one way.",
                )
        elif self.decimal_mark is None and "(" not in cell:
            ambiguity = _AMBIGUOUS_COMMA.search(cell) or (
                large and _POINT_BEFORE_UNITS.search(cell)
            )
            if ambiguity:
                integer_part, part = re.split("[.,]", ambiguity[0])
                raise InputError(
                    f'"{cell}" is ambiguous: {ambiguity[0]} could be {integer_part}{part} or '
                    f"{integer_part} and a fraction, and no other cell shows the decimal mark.",
                    t"Use {Option('decimal_mark', 'point')} or {Option('decimal_mark', 'comma')}.",
                )

    def reject_three_decimals(self, text: Cell) -> None:
        """Raise if an unscaled amount, such as 50.000, has a mark that may group thousands."""
        if not (self._decimal_mark_source and isinstance(text, str)):
            return
        pattern = _POINT_BEFORE_UNITS if self.decimal_mark == "." else _COMMA_BEFORE_UNITS
        if (self.decimal_mark == "." or "(" not in text) and (found := pattern.search(text)):
            raise InputError(
                f'"{text}" is ambiguous: {found[0]} looks like thousands, but '
                f"{self._decimal_mark_source} has a decimal "
                f"{_MARK_NAMES[str(self.decimal_mark)]}.",
                t"Type {re.sub('[.,]', '', found[0])} without the mark. If it does have three "
                t"decimals, use {Option('decimal_mark', _MARK_NAMES[str(self.decimal_mark)])}.",
            )

    def read_number(self, cell: Cell, large: bool = False) -> float:
        if not isinstance(cell, str):
            return read_numeric_cell(cell)
        self.require_readable(cell, large)
        return _parse_number_cached(cell, self.decimal_mark)

    def find_cell_currencies(self, cell: Cell) -> set[str]:
        has_units = isinstance(cell, str) and _MAY_NAME_MONEY.search(cell)
        return _find_currencies_cached(cell) if has_units else set()
