"""Scans workbook XML for what calamine omits: uncalculated formulas, formats and sheet size."""

import io
import re
import zipfile
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cache
from xml.etree import ElementTree

from riskxl.diagnostics import CellAddress
from riskxl.ingest.grid import (
    MAX_CELLS,
    MAX_ROWS,
    PLAIN_FORMAT,
    NumberFormat,
    Position,
    SizeLimitError,
)
from riskxl.io.opc import ArchiveParts, PackageReader
from riskxl.io.readers.number_formats import infer_format_from_display, map_formats_by_style

_BLOCK_BYTES = 1 << 20  # Tuned: bounds the memory of a scan.
_MAX_TRIMMED_BLOCKS = 16  # Tuned: a larger sheet with fewer non-empty blocks is trimmed.
_TAG = rb"<(?:\w+:)?"
_ADDRESS = rb'c(?=[^>]* r="([A-Z]+)(\d+)")'
_FILLED_CELL = re.compile(_TAG + _ADDRESS + rb" [^>]*[^/]>(?!</)")
_FORMULA_CELL = re.compile(
    _TAG + _ADDRESS + rb"( [^>]*)>\s*" + _TAG + rb"f\b[^>]*?(?:/>|>[^<]*<[^>]*>)\s*"
    rb"(?:" + _TAG + rb"(v)\b[^>]*>([^<]*))?"
)
_FORMULA = re.compile(rb"[<:]f[ >/]")
_HIDDEN_ROW = re.compile(_TAG + rb'row(?=[^>]* r="(\d+)")[^>]* hidden="(?:1|true)"')
_MANUAL_ODS = re.compile(rb'"AutoCalculate"[^>]*>false<')
_DIMENSION = re.compile(rb'dimension ref="\w+:([A-Z]+)(\d+)"')


@dataclass
class SheetDetails:
    """The properties of a sheet other than its cell values."""

    uncalculated: list[Position] = field(default_factory=list)
    stale: list[Position] = field(default_factory=list)  # Formulas under manual calculation.
    hidden_rows: set[int] = field(default_factory=set)
    formats: dict[Position, NumberFormat] = field(default_factory=dict)
    merged: list[tuple[Position, Position]] = field(default_factory=list)
    trimmed: io.BytesIO | None = None  # A copy without empty rows, which loads faster.


def _check_size_limits(name: str, filled_rows: int, last: Position, limited: bool) -> None:
    if limited and filled_rows > MAX_ROWS:
        raise SizeLimitError.from_row_limit(name)
    if (last[0] + 1) * (last[1] + 1) > MAX_CELLS:
        raise SizeLimitError(
            f"the sheet's values reach this far, which is over {MAX_CELLS:,} cells.",
            "Delete the stray values outside the table.",
            CellAddress(name, *last),
        )


@cache
def _get_column_index(name: bytes) -> int:
    return sum((letter - ord("@")) * 26**power for power, letter in enumerate(name[::-1])) - 1


def _has_content(block: bytes) -> bool:
    return b"/c>" in block or b":c>" in block or b"sheetData>" in block


class XlsxMarkup:
    """Scans sheets with regular expressions, since one may have millions of empty styled cells."""

    def __init__(self, archive: zipfile.ZipFile, limited: bool) -> None:
        self._archive = archive
        self._limited = limited
        package = PackageReader(ArchiveParts(archive))
        book = package.parse_xml(package.workbook)
        self._parts = package.get_sheet_parts()
        self._awaits_calculation = book.find("{*}calcPr[@fullCalcOnLoad='1']") is not None
        self._is_stale = any(
            manual.get("calcOnSave") in ("0", "false")
            or manual.get("calcCompleted") in ("0", "false")
            for manual in book.iterfind("{*}calcPr[@calcMode='manual']")
        )
        _, styles_part = package.find_relationship(package.workbook, "styles") or (
            "",
            "xl/styles.xml",
        )
        has_styles = styles_part in package.parts
        self._formats = self._read_formats(package.parse_xml(styles_part)) if has_styles else {}

    @staticmethod
    def _read_formats(styles: ElementTree.Element) -> dict[bytes, NumberFormat]:
        codes = {
            int(code.get("numFmtId", "")): code.get("formatCode", "")
            for code in styles.iterfind("{*}numFmts/{*}numFmt")
        }
        numbers = (int(style.get("numFmtId", 0)) for style in styles.iterfind("{*}cellXfs/{*}xf"))
        return {
            b"%d" % index: found for index, found in map_formats_by_style(codes, numbers).items()
        }

    def _iter_blocks(self, name: str) -> Iterator[bytes]:
        """Yield the XML of sheet `name` in blocks of complete rows, omitting empty inner blocks."""
        rest = b""
        with self._archive.open(self._parts[name]) as stream:
            for count, more in enumerate(iter(lambda: stream.read(_BLOCK_BYTES), b"")):
                text = rest + more
                cut = max(text.rfind(b"<", 0, max(text.rfind(b"row r="), 0)), 0) or len(text)
                block, rest = text[:cut], text[cut:]
                if count == 0 or not rest or _has_content(block):
                    yield block
        yield rest

    def _trim_workbook(self, name: str, blocks: list[bytes]) -> io.BytesIO:
        """The workbook with one sheet only, and without that sheet's runs of empty rows."""
        packed = io.BytesIO()
        with zipfile.ZipFile(packed, "w") as archive:
            archive.writestr(self._parts[name], b"".join(blocks))
            for part in set(self._archive.namelist()) - set(self._parts.values()):
                archive.writestr(part, self._archive.read(part))
        packed.seek(0)
        return packed

    def read_details(self, name: str) -> SheetDetails:
        details = SheetDetails()
        zeros: list[Position] = []
        styled = re.compile(_TAG + _ADDRESS + rb'[^>]* s="(%s)"[^>/]*>' % b"|".join(self._formats))
        calculated = not self._awaits_calculation
        small = None
        filled_rows, last = 0, (0, 0)
        blocks: list[bytes] = []
        for block in self._iter_blocks(name):
            if len(blocks) < _MAX_TRIMMED_BLOCKS:
                blocks.append(block)
            if small is None:
                size = _DIMENSION.search(block)
                height, width = (
                    (int(size[2]), _get_column_index(size[1]) + 1) if size else (MAX_CELLS, 2)
                )
                small = height * width <= MAX_CELLS and not (self._limited and height > MAX_ROWS)
            if not small and (cells := _FILLED_CELL.findall(block)):
                columns, rows = map(set, zip(*cells, strict=True))
                filled_rows += len(rows)
                last = int(cells[-1][1]) - 1, max(last[1], *map(_get_column_index, columns))
                _check_size_limits(name, filled_rows, last, self._limited)
            if not self._limited:
                continue
            if b" hidden=" in block:
                details.hidden_rows.update(int(row) - 1 for row in _HIDDEN_ROW.findall(block))
            formulas = _FORMULA_CELL.findall(block) if _FORMULA.search(block) else ()
            for column, row, attributes, has_value, value in formulas:
                if self._is_stale:
                    details.stale.append((int(row) - 1, _get_column_index(column)))
                elif value == b"0":
                    zeros.append((int(row) - 1, _get_column_index(column)))
                elif value.strip() or (has_value and b't="str"' in attributes):
                    calculated = True
                elif b't="inlineStr"' not in attributes:
                    details.uncalculated.append((int(row) - 1, _get_column_index(column)))
            for column, row, style in styled.findall(block) if self._formats else ():
                details.formats[int(row) - 1, _get_column_index(column)] = self._formats[style]
        if not calculated:  # Some libraries save 0 for every formula and ask for a recalculation.
            details.uncalculated += zeros
        size_in_blocks = self._archive.getinfo(self._parts[name]).file_size / _BLOCK_BYTES
        if len(blocks) < _MAX_TRIMMED_BLOCKS < size_in_blocks:
            details.trimmed = self._trim_workbook(name, blocks)
        return details


_TABLE = "{urn:oasis:names:tc:opendocument:xmlns:table:1.0}"
_OFFICE = "{urn:oasis:names:tc:opendocument:xmlns:office:1.0}"


class OdsMarkup:
    """Scans every sheet at once, because calamine loads them all as it opens the file."""

    def __init__(self, archive: zipfile.ZipFile, limited: bool) -> None:
        self._sheets: dict[str, SheetDetails] = {}
        name, row, filled_rows, last_column = "", 0, 0, 0
        has_settings = limited and "settings.xml" in archive.namelist()
        is_stale = has_settings and _MANUAL_ODS.search(archive.read("settings.xml"))
        with archive.open("content.xml") as stream:
            for event, element in ElementTree.iterparse(stream, ("start", "end")):
                if event == "start" and element.tag == f"{_TABLE}table":
                    name, row, filled_rows, last_column = element.get(f"{_TABLE}name", ""), 0, 0, 0
                    self._sheets[name] = SheetDetails()
                elif event == "end" and element.tag == f"{_TABLE}table-row":
                    height = int(element.get(f"{_TABLE}number-rows-repeated", 1))
                    cells = list(self._iter_filled_cells(element))
                    if cells:
                        filled_rows += height
                        last_column = max(last_column, cells[-1][0][-1])
                        _check_size_limits(
                            name, filled_rows, (row + height - 1, last_column), limited
                        )
                        if element.get(f"{_TABLE}visibility") in ("collapse", "filter"):
                            self._sheets[name].hidden_rows.update(range(row, row + height))
                    for columns, cell in cells:
                        positions = [(r, c) for r in range(row, row + height) for c in columns]
                        self._record_cell(self._sheets[name], cell, positions)
                        if is_stale and cell.get(f"{_TABLE}formula"):
                            self._sheets[name].stale += positions
                    row += height
                    element.clear()

    @staticmethod
    def _iter_filled_cells(row: ElementTree.Element) -> Iterator[tuple[range, ElementTree.Element]]:
        column = 0
        for cell in row:
            width = int(cell.get(f"{_TABLE}number-columns-repeated", 1))
            if len(cell) or cell.get(f"{_OFFICE}value-type") or cell.get(f"{_TABLE}formula"):
                yield range(column, column + width), cell
            column += width

    @staticmethod
    def _record_cell(
        details: SheetDetails, cell: ElementTree.Element, positions: list[Position]
    ) -> None:
        kind = cell.get(f"{_OFFICE}value-type")
        found = PLAIN_FORMAT
        if kind == "percentage":
            found = NumberFormat("%")
        elif kind in ("float", "currency"):
            display = "".join(text for line in cell.iterfind("{*}p") for text in line.itertext())
            found = infer_format_from_display(display, float(cell.get(f"{_OFFICE}value", 0)))
            found = found._replace(symbol=cell.get(f"{_OFFICE}currency", found.symbol))
        if found != PLAIN_FORMAT:
            details.formats.update(dict.fromkeys(positions, found))
        if kind is None and len(cell) == 0:
            details.uncalculated += positions
        down, across = (
            int(cell.get(f"{_TABLE}number-{s}-spanned", 1)) for s in ("rows", "columns")
        )
        if down * across > 1:
            details.merged += [((r, c), (r + down - 1, c + across - 1)) for r, c in positions]

    def read_details(self, name: str) -> SheetDetails:
        return self._sheets[name]
