"""Finds the risks whose results an error in a register could change."""

import re
from collections import defaultdict
from collections.abc import Iterable
from contextlib import suppress

from riskxl.diagnostics import CellAddress, Diagnostic
from riskxl.errors import InputError
from riskxl.ingest.diagnostics import DiagnosticCollector
from riskxl.ingest.grid import Book, get_cell_key
from riskxl.ingest.layout.column_maps import read_maps
from riskxl.ingest.layout.rows import BLANK_MARKERS, Row, get_filled_rows
from riskxl.ingest.layout.tables import Table, find_table
from riskxl.ingest.layout.units import reject_stated_units
from riskxl.ingest.layout.vocabulary import VOCABULARIES
from riskxl.ingest.sheets.settings import list_settings, read_saved_options
from riskxl.ingest.sheets.variants import get_row_key
from riskxl.ingest.sources import read_records

_LIST_SEPARATOR = re.compile(r" ?[,;|] ?")
_PORTFOLIO_SHEETS = ("Tolerance", "Insurance")  # No risk's own results depend on these.


class ErrorScope:
    """Maps the rows of a book, whose sheets have the standard names, to the risks they concern.

    A risk is identified by its key: its ID, or else its name, in lower case. Unlike a `Register`,
    the map includes invalid rows.
    """

    def __init__(self, book: Book) -> None:
        self._tables: dict[str, Table] = {}
        self._records: defaultdict[str, dict[int, Row]] = defaultdict(dict)
        self._unit_errors: set[Diagnostic] = set()
        with suppress(InputError):  # An error in a sheet without records affects every risk.
            self._read_tables(book)
        self._keys_by_name: defaultdict[str, set[str]] = defaultdict(set)
        self._keys_by_event: defaultdict[str, set[str]] = defaultdict(set)
        self._events_by_key: defaultdict[str, set[str]] = defaultdict(set)
        self._rows_by_control: defaultdict[str, list[int]] = defaultdict(list)
        for number in self._records["Controls"]:
            self._rows_by_control[self._get_control_key(number)].append(number)
        self.keys_by_row = {
            number: get_row_key(self._tables["Risks"], row).casefold()
            for number, row in self._records["Risks"].items()
        }
        self.all_keys = set(self.keys_by_row.values())
        for number, key in self.keys_by_row.items():
            for name in filter(None, (key, self._get_text("Risks", number, "Risk"))):
                self._keys_by_name[name].add(key)
            event = self._get_text("Risks", number, "Shared event")
            if event and event not in BLANK_MARKERS:
                self._keys_by_event[event].add(key)
                self._events_by_key[key].add(event)

    def find_affected_keys(self, error: Diagnostic) -> set[str]:
        """The keys of the risks whose results `error` could change."""
        address = error.address
        if address and address.sheet in _PORTFOLIO_SHEETS:
            return set()
        if address is None:
            keys = self._resolve_names(each.removeprefix("Risk ") for each in error.context)
            return self.add_siblings(keys) or self.all_keys
        if address.row not in self._records[address.sheet] or error in self._unit_errors:
            return self.all_keys
        return self.add_siblings(self.find_referenced_keys(address))

    def find_referenced_keys(self, address: CellAddress) -> set[str]:
        """The keys of the risks that the record at `address` defines, names or gives a scale to."""
        sheet, number = address.sheet, address.row
        if sheet == "Risks":
            return {self.keys_by_row[number]}
        if sheet == "Scales":
            label = self._get_text(sheet, number, "Label")
            pattern = re.compile(rf"(?<![\w.]){re.escape(label)}(?!\w)")
            return {
                self.keys_by_row[row.number]
                for row in self._records["Risks"].values()
                if label and any(pattern.search(get_cell_key(cell)) for cell in row.cells)
            }
        numbers = [number]
        if sheet == "Controls" and (control := self._get_control_key(number)):
            numbers = self._rows_by_control[control]
        return self._resolve_names(self._get_text(sheet, each, "Risk ID") for each in numbers)

    def list_referenced_keys(self, sheet: str) -> set[str]:
        """The keys of the risks that any record of `sheet` names."""
        records = self._records[sheet]
        return self._resolve_names(self._get_text(sheet, each, "Risk ID") for each in records)

    def has_table(self, sheet: str) -> bool:
        """Whether `sheet` has a header with all of its required columns."""
        return sheet in self._tables and not self._tables[sheet].missing_columns

    def list_skipped_rows(self, sheet: str) -> list[int]:
        """The filled rows of `sheet` that are no records, except those marked as comments."""
        return [
            row.number
            for row in (get_filled_rows(self._tables[sheet]) if self.has_table(sheet) else ())
            if row.number not in self._records[sheet]
            if not next(filter(None, map(get_cell_key, row.cells)), "").startswith(("#", "//"))
        ]

    def _read_tables(self, book: Book) -> None:
        ignored = DiagnosticCollector()  # The reader has reported these already.
        settings = list_settings(book.get("Settings"), ignored)
        options = read_saved_options(settings, ignored)
        maps = read_maps(options.maps)
        for name, vocabulary in VOCABULARIES.items():
            if name in book and (table := find_table(book[name], vocabulary, maps)):
                rows = read_records(table, ignored, options.stage)
                self._tables[name], self._records[name] = table, {row.number: row for row in rows}
                reject_stated_units(table, rows, collector := DiagnosticCollector())
                self._unit_errors.update(collector.errors)

    def _get_text(self, sheet: str, number: int, column_name: str) -> str:
        column = self._tables[sheet].named.get(column_name)
        return self._records[sheet][number].get_text(column).casefold()

    def _get_control_key(self, number: int) -> str:
        sheet = "Controls"
        return self._get_text(sheet, number, "ID") or self._get_text(sheet, number, "Control")

    def _resolve_names(self, texts: Iterable[str]) -> set[str]:
        """The risks that `texts` name: whole, in a list, or as in "R01 - Ransomware"."""
        keys: set[str] = set()
        for text in map(str.casefold, texts):
            names = [text]
            if text not in self._keys_by_name:
                names = [*_LIST_SEPARATOR.split(text), text.partition(" ")[0].removesuffix(":")]
            keys.update(*(self._keys_by_name.get(name, ()) for name in names))
        return keys

    def add_siblings(self, keys: set[str]) -> set[str]:
        """`keys`, and those of the other rows of their shared events."""
        events = {event for key in keys for event in self._events_by_key[key]}
        return keys.union(*(self._keys_by_event[event] for event in events))
