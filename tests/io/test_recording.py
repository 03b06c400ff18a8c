"""The edits that record a period, computed without an xlsx package."""

from riskxl.ingest.grid import Sheet
from riskxl.io.history import History
from riskxl.io.readers import Book, load_register
from riskxl.io.recording import compute_period_change, compute_workbook_change
from riskxl.register.assessment import assess_register


def test_first_period_is_plain_values_in_unused_sheets(tmp_path):
    path = tmp_path / "risks.csv"
    path.write_text("ID,Frequency,Loss\nA,2,1000\n")
    change = compute_period_change((), "Q1", assess_register(load_register(path)), replace=False)
    book = Book(["results"], lambda name: Sheet(name, [["Audit passed"]]))
    workbook_change = compute_workbook_change(change, book, History(), ["results"])

    results, history = workbook_change.edits
    assert (results.sheet_name, history.sheet_name) == ("riskxl Results", "riskxl History")
    _, _, header, total, *_ = ([cell.value for cell in row] for row in history.rows)
    line = dict(zip(header, total, strict=True))
    assert (line["Period"], line["Record"], line["Expected loss"]) == ("Q1", "Total", 2000)
    (diagnostic,) = workbook_change.diagnostics
    assert "Sheet results holds your own work" in diagnostic.message
