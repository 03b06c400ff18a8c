"""Reads CSV and TSV files."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterator
from itertools import islice
from pathlib import Path

lazy import chardet

from riskxl.diagnostics import CellAddress
from riskxl.errors import InputError
from riskxl.ingest.grid import MAX_CELLS, MAX_ROWS, Sheet, SizeLimitError
from riskxl.ingest.layout.headings import read_heading
from riskxl.ingest.layout.vocabulary import RISKS

MAX_BYTES = 100_000_000
MAX_COLUMNS = 16_384  # As in a spreadsheet.
_ENCODINGS = ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "cp1252"]
_DELIMITERS = "\t;,|"
_SAMPLE_LENGTH = 50_000  # Tuned: in characters, and below the field size limit of csv.
_SAMPLE_LINES = 60  # Tuned: the lines on which a delimiter is scored.


def read_text(path: Path) -> str:
    """Decode the file at `path` as UTF-8, UTF-16 or Windows-1252."""
    if path.stat().st_size > MAX_BYTES:
        raise SizeLimitError(
            f"{path}: is over {MAX_BYTES // 10**6} MB, the limit for text.", "Split it."
        )
    content = path.read_bytes()
    encoding = chardet.detect(content, include_encodings=_ENCODINGS, max_bytes=MAX_BYTES)[
        "encoding"
    ]
    try:
        text = content.decode(encoding) if encoding else None
    except UnicodeDecodeError:
        text = None
    if text is None or "\0" in text:
        raise InputError(
            f"{path}: is neither a workbook nor text in UTF-8, UTF-16 or Windows encoding, or is "
            "damaged.",
            "Save it again as xlsx or as CSV UTF-8.",
        )
    return text


def read_delimited(path: Path, name: str) -> Sheet:
    """Read the file at `path` as the sheet `name`, detecting its delimiter."""
    text = read_text(path)
    delimiter = max(
        _DELIMITERS, key=lambda delimiter: _score_delimiter(text[:_SAMPLE_LENGTH], delimiter)
    )
    rows = _parse_records(text, delimiter, name, strict=False)
    # Only strict parsing distinguishes an unclosed quote from a line break within a cell.
    if '"' in text and any("\n" in cell for row in rows for cell in row):
        rows = _parse_records(text, delimiter, name, strict=True)
        _reject_merged_rows(rows, delimiter, name)
    return Sheet(name, rows, delimited=True)


def _reject_merged_rows(rows: list[list[str]], delimiter: str, name: str) -> None:
    """Raise if two stray quotes have merged several full-width lines into one cell."""
    for number, row in enumerate(rows):
        for index, cell in enumerate(row):
            if "\n" not in cell or not re.search(rf"[{delimiter}] ?\W?\d", cell):
                continue
            widths = [line.count(delimiter) + 1 for line in cell.split("\n") if line]
            widths[0] += index
            widths[-1] += len(row) - index - 1
            if len(widths) > 1 and min(widths) >= len(row) > 2:
                raise InputError(
                    f'quotation marks (") make one cell of {len(widths)} lines that each look '
                    "like a row.",
                    "Remove the marks or, if it is one cell, its line breaks.",
                    CellAddress(name, number, index),
                )


def _parse_records(text: str, delimiter: str, name: str, strict: bool) -> list[list[str]]:
    rows: list[list[str]] = []
    filled = cell_count = delimiter_count = 0

    def read_lines() -> Iterator[str]:
        """Checks a row's width before csv allocates its cells. A row may span lines."""
        nonlocal delimiter_count
        for line in io.TextIOWrapper(io.BytesIO(text.encode()), encoding="utf-8"):
            delimiter_count += line.count(delimiter)
            if delimiter_count >= MAX_COLUMNS:
                raise SizeLimitError(
                    f"the row has over {MAX_COLUMNS:,} columns, which is riskxl's limit.",
                    "Check that the file is a register, with a risk on each line and no "
                    'unclosed quotation mark (").',
                    CellAddress(name, len(rows), 0),
                )
            yield line

    try:
        for row in csv.reader(
            read_lines(), delimiter=delimiter, skipinitialspace=True, strict=strict
        ):
            rows.append(row if any(row) else [])
            filled += bool(rows[-1])
            cell_count += len(rows[-1])
            delimiter_count = 0
            if filled > MAX_ROWS:
                raise SizeLimitError.from_row_limit(name)
            if cell_count > MAX_CELLS:
                raise SizeLimitError(
                    f"{name}: has over {MAX_CELLS:,} cells, which is riskxl's limit.",
                    "Delete the columns that are not needed.",
                )
    except csv.Error:
        raise InputError(
            'a quotation mark (") in this row is never closed, so the rows after it cannot be '
            "told apart.",
            "Close it or remove it.",
            CellAddress(name, len(rows), 0),
        ) from None
    return rows


def _score_delimiter(sample: str, delimiter: str) -> tuple[int, int]:
    """How well a delimiter splits: by the headers that it reveals, then by even rows.

    Counting delimiters alone is misled by decimal commas and by notation such as pert(1, 2, 3).
    """
    lines = io.StringIO(sample, newline=None)
    rows = list(islice(csv.reader(lines, delimiter=delimiter), _SAMPLE_LINES))
    rows = [row for row in rows if len(row) > 1]
    headers = (
        {h.role for cell in row if (h := read_heading(cell, RISKS)) and h.name} for row in rows
    )
    known = max(map(len, headers), default=0)
    return known if known > 1 else 0, max(Counter(map(len, rows)).values(), default=0)
