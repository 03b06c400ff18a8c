"""Reads xlsx, xlsm, xls and ods files through calamine, adding what it leaves out."""

import io
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from xml.etree.ElementTree import ParseError

import python_calamine as calamine

from riskxl.errors import InputError
from riskxl.ingest.grid import STALE, UNCALCULATED, Cell, Sheet, SizeLimitError
from riskxl.io.opc import CorruptPackageError
from riskxl.io.readers.markup import OdsMarkup, SheetDetails, XlsxMarkup
lazy from riskxl.io.readers.xls import XlsFormats

MAX_UNPACKED_BYTES = 10**9
_CORRUPTION_ERRORS = (
    calamine.CalamineError,
    zipfile.BadZipFile,
    zlib.error,
    ParseError,
    EOFError,
    KeyError,
    ValueError,
    NotImplementedError,
)


class Workbook:
    """The workbook at `path`, held in memory. Sheets are parsed by `load_sheet`."""

    def __init__(self, path: Path, limited: bool) -> None:
        self._path = path
        self._markup: XlsxMarkup | OdsMarkup | XlsFormats | None = None
        if path.stat().st_size > MAX_UNPACKED_BYTES:
            raise self._build_size_error()
        # From memory, so that the file is not held open and its name need not match its format.
        content = path.read_bytes()
        with self._translate_errors():
            if content.startswith(b"PK"):
                archive = zipfile.ZipFile(io.BytesIO(content))
                if sum(part.file_size for part in archive.infolist()) > MAX_UNPACKED_BYTES:
                    raise self._build_size_error()
                if any(part.flag_bits & 1 for part in archive.infolist()):
                    raise calamine.PasswordError
                if "xl/workbook.xml" in archive.namelist():
                    self._markup = XlsxMarkup(archive, limited)
                elif "content.xml" in archive.namelist():
                    if b"encryption-data" in archive.read("META-INF/manifest.xml"):
                        raise calamine.PasswordError
                    self._markup = OdsMarkup(archive, limited)
            elif "EncryptedPackage".encode("utf-16-le") in content:
                raise calamine.PasswordError
            self._book = calamine.CalamineWorkbook.from_filelike(io.BytesIO(content))
            if not content.startswith(b"PK"):
                self._markup = XlsFormats(content)
        sheets = [
            s for s in self._book.sheets_metadata if s.typ == calamine.SheetTypeEnum.WorkSheet
        ]
        self.names = [sheet.name for sheet in sheets]
        self.hidden = [s.name for s in sheets if s.visible != calamine.SheetVisibleEnum.Visible]

    def load_sheet(self, name: str) -> Sheet:
        with self._translate_errors():
            details = self._markup.read_details(name) if self._markup else SheetDetails()
            has_merges = not isinstance(self._markup, OdsMarkup)
            book = calamine.load_workbook(details.trimmed) if details.trimmed else self._book
            loaded = book.get_sheet_by_name(name, load_merged_cells=has_merges)
            cells = loaded.to_python(False, preserve_errors=True, empty_as_none=True)
        error = calamine.CellError
        rows: list[list[Cell]] = [
            [cell.value if type(cell) is error else cell for cell in row]
            if error in map(type, row)
            else row
            for row in cells
        ]
        markers = dict.fromkeys(details.stale, STALE) | dict.fromkeys(
            details.uncalculated, UNCALCULATED
        )
        for (row, column), marker in markers.items():
            rows += [[] for _ in range(row + 1 - len(rows))]
            rows[row] += [None] * (column + 1 - len(rows[row]))
            rows[row][column] = marker
        merged = loaded.merged_cell_ranges if has_merges else details.merged
        return Sheet(name, rows, merged, details.formats, hidden_rows=details.hidden_rows)

    def _build_size_error(self) -> SizeLimitError:
        return SizeLimitError(
            f"{self._path}: unpacks to over 1 GB, which is riskxl's limit.",
            "Copy the register's sheets to a workbook of their own.",
        )

    @contextmanager
    def _translate_errors(self) -> Iterator[None]:
        try:
            yield
        except calamine.PasswordError:
            raise InputError(
                f"{self._path}: is protected by a password.",
                "Save a copy without one, and read that.",
            ) from None
        except CorruptPackageError as error:
            raise self._build_corruption_error(error.detail) from None
        except InputError:
            raise
        except BaseException as error:
            # A cell_error in calamine's own code arrives as a class that cannot be imported.
            if not (
                isinstance(error, _CORRUPTION_ERRORS) or type(error).__name__ == "PanicException"
            ):
                raise
            raise self._build_corruption_error(str(error)) from None

    def _build_corruption_error(self, detail: str) -> InputError:
        return InputError(
            f"{self._path}: is damaged, or is not a workbook ({detail}).",
            "Open it in a spreadsheet and save it again, or restore a backup.",
        )
