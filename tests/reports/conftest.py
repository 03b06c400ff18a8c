"""The report that several test modules share."""

import pytest

from riskxl.io.history import read_periods
from riskxl.io.readers import load_register
from riskxl.io.xlsx.recording import prepare_recording
from riskxl.register.analysis import RegisterAnalysis
from riskxl.register.assessment import assess_register
from riskxl.reports.assembly import build_full_report
from tests.support.model_registers import HOSTILE, make_full_sheets, save_workbook
from tests.support.register_workbooks import edit_cells


@pytest.fixture(scope="session")
def report(tmp_path_factory):
    """Every section, a group, long names, six periods, and text that looks like code."""
    sheets = make_full_sheets(12, "CHF")
    sheets["Settings"].pop()  # With no annual limit, fewer years need simulating.
    sheets["Risks"][0].append("Secondary chance")
    sheets["Risks"][0].append("Secondary loss")
    sheets["Risks"][1] += [0.2, "100k to 900k"]
    for row, text in zip(sheets["Risks"][2:], HOSTILE, strict=False):
        row[1:4] = [text] * 3
    sheets["Controls"] = [row for row in sheets["Controls"] if row[2] != "R012"]
    path = save_workbook(tmp_path_factory.mktemp("report") / "register.xlsx", **sheets)
    for period in range(1, 7):
        edit_cells(path, "Risks", F2=period / 2)
        if period == 6:  # Something moves for every cause.
            edit_cells(path, "Risks", A13="R013")
            edit_cells(path, "Evidence", D2=12)
            edit_cells(path, "Controls", E2=0.7)
        label, assessment = f"Quarter ending {period}", assess_register(load_register(path))
        path.write_bytes(
            prepare_recording(path, path.read_bytes(), label, assessment, False).content
        )
    return build_full_report(RegisterAnalysis(load_register(path)), path.name, read_periods(path))
