"""The number formats and hidden rows of an xls file, which calamine leaves out."""

import io
from collections.abc import Iterator
from contextlib import contextmanager

import xlrd

from riskxl.io.readers.markup import SheetDetails
from riskxl.io.readers.number_formats import map_formats_by_style


@contextmanager
def _translate_errors() -> Iterator[None]:
    """Convert any exception to ValueError: xlrd raises arbitrary types for a corrupt file."""
    try:
        yield
    except Exception as error:
        raise ValueError("its number formats cannot be read") from error


class XlsFormats:
    """Reads the formatting records of the xls file in `content`."""

    @_translate_errors()
    def __init__(self, content: bytes) -> None:
        self._book = xlrd.open_workbook(
            file_contents=content,
            formatting_info=True,
            on_demand=True,
            ragged_rows=True,
            logfile=io.StringIO(),  # Otherwise xlrd logs to standard output.
        )
        codes = {code.format_key: code.format_str for code in self._book.format_list}
        self._formats = map_formats_by_style(
            codes, (style.format_key for style in self._book.xf_list)
        )

    @_translate_errors()
    def read_details(self, name: str) -> SheetDetails:
        sheet = self._book.sheet_by_name(name)
        rows = sheet.get_rows() if self._formats else ()
        return SheetDetails(
            hidden_rows={row for row, info in sheet.rowinfo_map.items() if info.hidden},
            formats={
                (row, column): self._formats[cell.xf_index]
                for row, cells in enumerate(rows)
                for column, cell in enumerate(cells)
                if cell.ctype == xlrd.XL_CELL_NUMBER and cell.xf_index in self._formats
            },
        )
