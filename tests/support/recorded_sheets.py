"""A register with awkward text, and the recorded sheets of a workbook as plain values."""

import shutil

import openpyxl
import xlsxwriter

from riskxl.workflows.record import record_period

TEXTS = ["=cmd|' /C calc'!A0", "1/2", "007", "'quoted", "TRUE", "+1", "Zoë's Ł\nsecond line"]
RECORDED_SHEETS = ("Results", "riskxl History")


def write_awkward_register(path):
    """Each risk has an expected loss of 2,000, and one of `TEXTS` as its name."""
    sheets = {
        "Risks": [
            ["ID", "Risk", "Frequency", "Loss"],
            *([f"00{index}", text, 2, 1000] for index, text in enumerate(TEXTS)),
        ],
        "Controls": [
            ["ID", "Control", "Risk ID", "Factor", "Reduction", "Annual cost", "Status"],
            ["C1", "Locks", "000", "Frequency", "50%", 100, "Proposed"],
        ],
    }
    with xlsxwriter.Workbook(path, {"strings_to_formulas": False}) as book:
        for name, rows in sheets.items():
            sheet = book.add_worksheet(name)
            for index, row in enumerate(rows):
                sheet.write_row(index, 0, row)
    return path


def read_cells(path, sheet_names=None):
    """The type and value of each cell that is not blank, by sheet name and reference."""
    book = openpyxl.load_workbook(path)
    return {
        name: {
            cell.coordinate: (cell.data_type, cell.value)
            for row in book[name].iter_rows()
            for cell in row
            if cell.value not in (None, "")
        }
        for name in sheet_names or book.sheetnames
    }


def record_by_command(source, label, **options):
    """The recorded sheets that `riskxl update` gives for a copy of `source`."""
    copy = shutil.copy(source, source.with_stem("by_command"))
    record_period(copy, label, **options)
    return read_cells(copy, RECORDED_SHEETS)
