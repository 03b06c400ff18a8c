"""Applies sheet edits to an xlsx or xlsm file, and keeps every other part byte for byte."""

import re
from collections.abc import Collection, Iterable

from riskxl.diagnostics import Diagnostic, Severity
from riskxl.errors import error_context
from riskxl.io.sheet_edits import SheetEdit
from riskxl.io.xlsx.package import Package
from riskxl.io.xlsx.rows import build_blank_sheet, extend_autofilter, put_rows, set_cell
from riskxl.io.xlsx.styles import register_styles


def apply_sheet_edits(package: Package, edits: Iterable[SheetEdit]) -> list[Diagnostic]:
    """Apply `edits` to `package` in place.

    Returns
    -------
    list of Diagnostic
        The side effects: formulas that are out of date, or a signature that is void.
    """
    sheet_parts, edited_names = package.get_sheet_parts(), []
    for edit in edits:
        part = sheet_parts.get(edit.sheet_name) or package.add_sheet(
            edit.sheet_name, build_blank_sheet(edit.column_widths, edit.frozen_row_count)
        )
        with error_context(edit.sheet_name):
            _edit_sheet_part(package, part, edit)
        edited_names.append(edit.sheet_name)

    messages = []
    other_parts = [part for name, part in sheet_parts.items() if name not in edited_names]
    if _has_sheet_references(package, [package.workbook, *other_parts], edited_names):
        with package.edit_xml(package.workbook) as workbook:
            for calculation in workbook.iterfind("{*}calcPr"):
                calculation.set("fullCalcOnLoad", "1")
        messages.append(
            "Formulas of yours read these sheets, and keep their old values until the "
            "workbook is recalculated (in LibreOffice, with Ctrl+Shift+F9). If it calls riskxl, "
            "open and save it once with the add-in before you send it to someone who has none."
        )
    if any(name.startswith("_xmlsignatures/") for name in package.parts):
        messages.append("Any change voids the workbook's digital signature. Sign it again.")
    return [Diagnostic(Severity.INFO, None, message) for message in messages]


def _edit_sheet_part(package: Package, part: str, edit: SheetEdit) -> None:
    sheet, style_indices = package.parts[part], register_styles(package)
    for position, cell in edit.header_cells.items():
        sheet = set_cell(sheet, *position, cell, style_indices)
    if edit.filter_column_count:
        sheet = extend_autofilter(sheet, edit.filter_column_count)
    package.parts[part] = put_rows(
        sheet, edit.first_row, edit.rows, style_indices, edit.cleared_rows
    )


def _has_sheet_references(
    package: Package, parts: Iterable[str], sheet_names: Collection[str]
) -> bool:
    """Whether a formula or defined name in `parts` refers to one of `sheet_names`."""
    names, quote = "|".join(map(re.escape, sheet_names)), "(?:'|&apos;)"
    reference = re.compile(rf"\b(?:{names})!|{quote}(?:{names}){quote}!".encode())
    return any(reference.search(package.parts.get(part, b"")) for part in parts)
