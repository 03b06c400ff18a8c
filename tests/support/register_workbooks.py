"""Small invented registers, and workbook readers that are independent of riskxl."""

import zipfile
from contextlib import closing

import openpyxl
import xlsxwriter
from openxml_audit import OpenXmlValidator

from riskxl.ingest import read_register_from_tables
from riskxl.register.model import Factor

HEADERS = {
    "Risks": ["ID", "Risk", *map(str, Factor)],
    "Evidence": ["ID", "Risk ID", "Factor", "Events", "Trials", "Years", "Counts", "Date"],
    "Controls": [
        "ID",
        "Control",
        "Risk ID",
        "Factor",
        "Reduction",
        "Annual cost",
        "Status",
        "Start date",
    ],
}


def make_risk_row(
    key="A", frequency=None, loss=1000, *, name=None, p=None, v=None, secondary=(None, None)
):
    return [key, name or f"Risk {key}", frequency, p, v, loss, *secondary]


def make_evidence_row(
    factor, events, *, trials=None, years=None, counts=None, on="A", key="E1", date="2026-12-31"
):
    return [key, on, factor, events, trials, years, counts, date]


def make_control_row(factor, reduction, *, on="A", key="C1", status="In place", start="2020-01-01"):
    return [key, f"Control {key}", on, factor, reduction, 500, status, start]


def make_tables(risks, evidence=(), controls=()):
    rows = {"Risks": risks, "Evidence": evidence, "Controls": controls}
    return {name: [HEADERS[name], *rows[name]] for name in rows if rows[name]}


def make_register(risks, evidence=(), controls=()):
    return read_register_from_tables(make_tables(risks, evidence, controls))


def write_workbook(path, risks, evidence=(), controls=(), **more_sheets):
    with xlsxwriter.Workbook(path, {"strings_to_formulas": False}) as book:
        for name, rows in (make_tables(risks, evidence, controls) | more_sheets).items():
            sheet = book.add_worksheet(name)
            for row_index, row in enumerate(rows):
                sheet.write_row(row_index, 0, row)
    return path


def edit_cells(path, sheet, **cells):
    """Type into cells and save, as an analyst would. For workbooks that have no formulas."""
    book = openpyxl.load_workbook(path)
    for address, value in cells.items():
        book[sheet][address] = value
    book.save(path)


def read_parts(path):
    with zipfile.ZipFile(path) as archive:
        return {name: archive.read(name) for name in archive.namelist()}


def read_values(path, sheet):
    with closing(openpyxl.load_workbook(path, data_only=True, read_only=True)) as book:
        return list(book[sheet].values)


def read_history_lines(path, sheet="riskxl History"):
    _, _, header, *rows = read_values(path, sheet)
    return [dict(zip(header, row, strict=True)) for row in rows if row[0]]


def validate_workbook(path):
    """The validator's findings, less its remark that Excel shares inline text as it saves."""
    errors = OpenXmlValidator().validate(path).errors
    return {each.description for each in errors if each.id != "Excel_InlineStrCells"}


def snapshot_directory(path):
    """The content and modification time of each file in `path`."""
    return {each.name: (each.read_bytes(), each.stat().st_mtime_ns) for each in path.iterdir()}
