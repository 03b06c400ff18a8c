"""Copies any register into the template, with a marked cell for whatever is unsettled."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from riskxl.errors import InputError
from riskxl.ingest.grid import Cell, Sheet, format_list, get_cell_text
from riskxl.ingest.options import ReadOptions
from riskxl.io import sheet_edits
from riskxl.io.atomic import write_atomically
from riskxl.io.history import get_history_path, read_history
from riskxl.io.permissions import restrict_permissions
from riskxl.io.readers import load_option_files, open_book
from riskxl.io.sheet_edits import CellStyle, SheetEdit
from riskxl.io.xlsx.editor import apply_sheet_edits
from riskxl.io.xlsx.package import Package
from riskxl.templates.register_sheets import MarkedCell
from riskxl.templates.risk_register import build_register
from riskxl.workflows.importing.drafting import build_draft
from riskxl.workflows.importing.tables import Draft

_HISTORY_SHEET = "riskxl History"


@dataclass(frozen=True)
class ImportResult:
    """What `import_register` wrote to `path`."""

    path: Path
    row_count: int  # Of Risks.
    period_count: int
    marked_counts: Mapping[str, int]  # The number of cells to fill or confirm, by sheet.
    omitted_sheets: tuple[str, ...]
    is_complete: bool  # Whether it gives figures as it stands.

    def format(self) -> str:
        summary = f"Wrote {self.path}, with {_format_count(self.row_count, 'row')} of risks"
        if self.period_count:
            summary += f" and {_format_count(self.period_count, 'recorded period')}"
        lines = [f"{summary}."]
        if self.omitted_sheets:
            lines.append(f"Sheets not copied: {format_list(self.omitted_sheets, 30)}.")
        if self.is_complete:
            lines.append("Nothing is left to fill.")
        else:
            lines.append(f"Open it. {_describe_marks(self.marked_counts)}")
        return "\n".join(lines)


def import_register(
    path: Path, output_path: Path, options: ReadOptions | None = None
) -> ImportResult:
    """Write the register at `path`, with its History, to a new workbook at `output_path`.

    Raises
    ------
    InputError
        If `path` holds no register, or if `output_path` exists or is not an .xlsx file.
    """
    _validate_output_path(output_path)
    book = open_book(path)
    result = build_draft(book, *load_option_files(options or ReadOptions()))
    marked_counts = _count_marked_cells(result.draft)
    legend = f"Imported from {path.name}. " + _describe_marks(marked_counts) * bool(marked_counts)
    content = build_register(result.draft.to_contents(), legend=legend.strip(), calculate=False)

    history_path = get_history_path(path) if get_history_path(path).exists() else path
    history_book = open_book(history_path, limited=False)
    history = read_history(history_book, history_path)
    if history.periods:
        package = Package(content)
        apply_sheet_edits(package, [_build_history_edit(history_book[history.name])])
        content = package.to_bytes()
    _validate_output_path(output_path)  # It may have been created in the meantime.
    write_atomically(output_path, content, like=path)
    restrict_permissions(output_path, history_path)
    omitted = tuple(name for name in book if name not in {*result.copied_sheets, history.name})
    return ImportResult(
        output_path,
        result.row_count,
        len(history.periods),
        marked_counts,
        omitted,
        result.is_complete,
    )


def _validate_output_path(path: Path) -> None:
    if path.suffix.lower() != ".xlsx":
        raise InputError(f"{path}: is not an .xlsx file.", "End the name with .xlsx.")
    if path.exists() or path.is_symlink():
        raise InputError(f"{path}: already exists, and was not overwritten.", "Give another name.")


def _count_marked_cells(draft: Draft) -> dict[str, int]:
    cells = [
        (name, cell)
        for name, table in draft.tables.items()
        for row in table.rows
        for cell in row.values()
    ]
    cells += [("Settings", cell) for row in draft.settings for cell in row]
    return dict(Counter(name for name, cell in cells if isinstance(cell, MarkedCell)))


def _format_count(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


def _describe_marks(counts: Mapping[str, int]) -> str:
    if not counts:
        return "Overview names the cell to correct."
    sheets = ", ".join(f"{count:,} on {name}" for name, count in counts.items())
    return f"Figures appear once the amber cells are filled: {sheets}. Each has a note."


def _build_history_edit(sheet: Sheet) -> SheetEdit:
    """Copy every cell of `sheet`, so that its format, digests and the analyst's notes are kept."""
    header_index = next(index for index, row in enumerate(sheet.rows) if "Record" in row)
    rows = [
        [_build_history_cell(cell, index == header_index) for cell in row]
        for index, row in enumerate(sheet.rows)
    ]
    return SheetEdit(_HISTORY_SHEET, rows, ())


def _build_history_cell(cell: Cell, is_header: bool) -> sheet_edits.Cell:
    if type(cell) in (int, float):
        return sheet_edits.Cell(cell, CellStyle.NUMBER)
    text = cell if isinstance(cell, str) else get_cell_text(cell)
    return sheet_edits.Cell(text, CellStyle.HEADER if is_header else CellStyle.TEXT)
