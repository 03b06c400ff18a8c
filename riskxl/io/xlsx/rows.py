"""Splices rows of plain values into a worksheet's XML, and keeps its other rows byte for byte."""

import re
from collections.abc import Container, Mapping, Sequence
from xml.sax.saxutils import escape

from xlsxwriter.utility import xl_cell_to_rowcol

from riskxl.diagnostics import get_column_letter
from riskxl.errors import InputError
from riskxl.io.sheet_edits import Cell, CellStyle, Row

_SHEET_DATA = re.compile(rb"<((?:\w+:)?)sheetData\s*(/?)>")
_ROW_START = re.compile(rb"""<(?:\w+:)?row\s[^>]*?\br=["'](\d+)""")
_CELL = re.compile(rb"<(?:\w+:)?c(\s[^>]*?)?(?:/>|>.*?</(?:\w+:)?c>)", re.DOTALL)
_REFERENCE = re.compile(rb"""\br=["'](\w+)""")
_SPANS = re.compile(rb"""\sspans=["'][^"']*["']""")
_AUTOFILTER = re.compile(rb"""(<(?:\w+:)?autoFilter\s[^>]*?\bref=["']\w+:)([A-Z]+)""")
_FORMULA = re.compile(rb"<(?:\w+:)?f[\s>/]")
_DIMENSION = re.compile(rb'(<(?:\w+:)?dimension ref=")(?:\w+:)?([A-Z]+)\d+')
# Characters that XML forbids, and underscores that would be decoded as an _xHHHH_ escape.
_NEEDS_ESCAPE = re.compile(r"[\x00-\x08\x0b-\x1f\ud800-\udfff\ufffe\uffff]|_(?=x[0-9A-Fa-f]{4}_)")


def build_blank_sheet(widths: Sequence[float], frozen_row_count: int = 0) -> str:
    """Build the XML body of an empty worksheet that prints one landscape page wide."""
    pane = (
        f'<pane ySplit="{frozen_row_count}" topLeftCell="A{frozen_row_count + 1}" state="frozen"/>'
    )
    columns = "".join(
        f'<col min="{number}" max="{number}" width="{width}" customWidth="1"/>'
        for number, width in enumerate(widths, 1)
    )
    return (
        '<sheetPr><pageSetUpPr fitToPage="1"/></sheetPr><dimension ref="A1"/>'
        f'<sheetViews><sheetView workbookViewId="0">{pane * (frozen_row_count > 0)}</sheetView>'
        f"</sheetViews><cols>{columns}</cols><sheetData/>"
        '<pageSetup orientation="landscape" fitToHeight="0"/>'
    )


def put_rows(
    sheet: bytes,
    first_row: int,
    rows: Sequence[Row],
    style_indices: Mapping[CellStyle, int],
    cleared_rows: Container[int] = (),
) -> bytes:
    """Return `sheet` with `rows` from number `first_row` on, and without `cleared_rows`."""
    last_row = first_row + len(rows) - 1
    opening = _SHEET_DATA.search(sheet)
    if opening is None:
        raise InputError(
            "is not a worksheet that riskxl can add to.", "Save it from a spreadsheet."
        )
    prefix = opening[1].decode()
    closing = f"</{prefix}sheetData>".encode()
    end = opening.end() if opening[2] else sheet.rindex(closing)
    starts = [(int(row[1]), row.start()) for row in _ROW_START.finditer(sheet, opening.end(), end)]
    view, kept = memoryview(sheet), []
    for (number, start), (_, stop) in zip(starts, [*starts[1:], (0, end)], strict=False):
        if number < first_row and number not in cleared_rows:
            kept.append(view[start:stop])
        elif _FORMULA.search(sheet, start, stop):
            raise InputError(
                f"row {number} has a formula, which would be lost.", "Move it elsewhere."
            )

    columns = [get_column_letter(index) for index in range(max(map(len, rows)))]

    def extend_dimension(match: re.Match[bytes]) -> bytes:
        column = max(match[2].decode(), columns[-1], key=lambda name: (len(name), name))
        return match[1] + f"A1:{column}{last_row}".encode()

    added = (
        _serialize_row(number, row, columns, style_indices, prefix)
        for number, row in enumerate(rows, first_row)
    )
    head = (
        _DIMENSION.sub(extend_dimension, sheet[: opening.start()]) + f"<{prefix}sheetData>".encode()
    )
    return b"".join((head, *kept, *added, closing, sheet[end:].removeprefix(closing)))


def set_cell(
    sheet: bytes,
    row_index: int,
    column_index: int,
    cell: Cell,
    style_indices: Mapping[CellStyle, int],
) -> bytes:
    """Return `sheet` with `cell` at these zero-based indices, at or above its last row."""
    number = row_index + 1
    row = next(row for row in _ROW_START.finditer(sheet) if int(row[1]) >= number)
    prefix = row[0][1 : row[0].index(b"row")].decode()
    new_row = _serialize_row(
        number, [cell], [get_column_letter(column_index)], style_indices, prefix
    )
    if int(row[1]) > number:
        return b"".join((sheet[: row.start()], new_row, sheet[row.start() :]))
    closing = f"</{prefix}row>".encode()
    body_start = sheet.index(b">", row.end()) + 1
    opening = _SPANS.sub(b"", sheet[row.start() : body_start])
    is_empty = opening.endswith(b"/>")
    body_end = body_start if is_empty else sheet.index(closing, body_start)
    cells, index = {}, -1
    for match in _CELL.finditer(sheet, body_start, body_end):
        reference = _REFERENCE.search(match[1] or b"")
        index = xl_cell_to_rowcol(reference[1].decode())[1] if reference else index + 1
        cells[index] = match[0]
    cells[column_index] = new_row[new_row.index(b">") + 1 :].removesuffix(closing)
    body = b"".join(cells[index] for index in sorted(cells))
    row_xml = opening[:-2] + b">" + body + closing if is_empty else opening + body
    return b"".join((sheet[: row.start()], row_xml, sheet[body_end:]))


def extend_autofilter(sheet: bytes, column_count: int) -> bytes:
    """Widen the autofilter of `sheet` to `column_count` columns, so that sorts move whole rows."""

    def extend_range(match: re.Match[bytes]) -> bytes:
        last_index = max(xl_cell_to_rowcol(f"{match[2].decode()}1")[1], column_count - 1)
        return match[1] + get_column_letter(last_index).encode()

    return _AUTOFILTER.sub(extend_range, sheet)


def _serialize_row(
    number: int, row: Row, columns: list[str], style_indices: Mapping[CellStyle, int], prefix: str
) -> bytes:
    """Serialize `row` with inline strings, so that the shared strings part needs no change."""
    cells = []
    for column, (value, style) in zip(columns, row, strict=False):
        start = f'<{prefix}c r="{column}{number}" s="{style_indices[style]}"'
        if not isinstance(value, str):
            cells.append(f"{start}><{prefix}v>{value!r}</{prefix}v></{prefix}c>")
        elif value:
            text = escape(_NEEDS_ESCAPE.sub(lambda match: f"_x{ord(match[0]):04X}_", value))
            spaces = "" if text == text.strip() else ' xml:space="preserve"'
            inline = f"<{prefix}is><{prefix}t{spaces}>{text}</{prefix}t></{prefix}is>"
            cells.append(f'{start} t="inlineStr">{inline}</{prefix}c>')
        elif style is not CellStyle.TEXT:
            cells.append(f"{start}/>")
    return f'<{prefix}row r="{number}">{"".join(cells)}</{prefix}row>'.encode()
