"""File formats, formulas, damage and limits."""

import datetime
import tracemalloc
import zipfile

import pytest
import xlsxwriter
from msoffcrypto.format.ooxml import OOXMLFile

from riskxl.io.readers.delimited import read_text
from tests.support.libreoffice import convert
from tests.support.register_files import (
    get_error_message,
    read,
    read_means,
    write_text_file,
    write_workbook,
)

HEADER = ["ID", "Frequency", "Vulnerability", "Loss"]
PLAIN = {"Risks": [HEADER, ["R1", 2, 0.5, 100]]}
SHEET = "xl/worksheets/sheet1.xml"


def replace_xml(path, old, new, part=SHEET):
    with zipfile.ZipFile(path) as archive:
        parts = {name: archive.read(name) for name in archive.namelist()}
    assert old in parts[part]
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        for name, content in parts.items():
            archive.writestr(name, content.replace(old, new) if name == part else content)
    return path


def write_formula_workbook(tmp_path, **formulas):
    with xlsxwriter.Workbook(tmp_path / "register.xlsx") as book:
        sheet = book.add_worksheet("Risks")
        sheet.write_row("A1", [*HEADER, "Expected loss"])
        sheet.write_row("A2", ["R1", 2, 0.5, 100])
        for cell, (formula, value) in formulas.items():
            sheet.write_formula(cell, formula, None, value)
    return tmp_path / "register.xlsx"


@pytest.mark.parametrize("kind", ["xlsx", "xlsm", "xls", "ods"])
def test_files_that_a_spreadsheet_saved(tmp_path, kind):
    rows = [
        ["Plan", "ID", "Frequency", "Loss", None, "Mean"],
        [None, None, None, "Low", "High"],
        ["Sound", "R1", "=1/4", "=2*200", 400, "=1/0"],
        [None, "R2", "2", "1 500", 1500],
        ["Faulty", "R3", "=NA()", 10, 90],
    ]

    def merge(book):
        book["Data"].merge_cells("D1:E1")
        book["Data"].merge_cells("A3:A4")

    path = convert(write_workbook(tmp_path, {"Cover": [["Hello"]], "Data": rows}, merge), kind)
    assert read_means(path, where=["Plan=Sound"]) == {"R1": 100, "R2": 3000}
    assert (
        get_error_message(path)
        == "Data!C5: holds the error #N/A. Correct its formula, or type a value."
    )


def test_formulas_give_their_saved_values(tmp_path):
    path = write_formula_workbook(
        tmp_path,
        B2=("=[1]!DIST_STAT(Z1)", 3),
        C2=('=IF(TRUE,"")', " "),
        D2=("=[1]!DIST_PERT(10,40,130)", "pert(min=10, mode=40, max=130)"),
        E2=("=FAIR_ALE(B2,D2)", "#NAME?"),
    )
    assert read_means(path) == pytest.approx({"R1": 150})


def test_an_error_in_an_optional_factor_is_not_a_blank(tmp_path):
    path = write_formula_workbook(tmp_path, C2=("=1/0", "#DIV/0!"))
    assert "Risks!C2: holds the error #DIV/0!" in get_error_message(path)


def test_formulas_that_were_never_calculated(tmp_path):
    rows = [[*HEADER, "Mean"], ["R1", 2, 0.5, 100, "=B2*D2"]]
    assert read_means(write_workbook(tmp_path, {"Risks": rows})) == {"R1": 100}
    rows += [["R2", 2, "=1/2", 100], ["=A2", "=B2", None, "=D2"]]
    lines = get_error_message(write_workbook(tmp_path, {"Risks": rows})).splitlines()
    assert [line.split(":")[0][6:] for line in lines] == ["A4, B4, C3, D4"]
    assert all("never calculated" in line for line in lines)
    placeholder_zero = write_formula_workbook(tmp_path, D2=("=50*2", 0))
    assert "Risks!D2: is a formula that was never calculated" in get_error_message(placeholder_zero)


@pytest.mark.parametrize(
    ("cell", "message"), [(True, "TRUE is not a number"), (datetime.date(2027, 1, 10), "is a date")]
)
def test_cells_that_are_not_numbers(tmp_path, cell, message):
    assert message in get_error_message(
        write_workbook(tmp_path, {"Risks": [HEADER, ["R1", cell, 0.5, 100]]})
    )


@pytest.mark.parametrize("kind", [None, "ods", "xls"])
def test_number_formats_show_percentages_and_currencies(tmp_path, kind):
    def apply_formats(book):
        for cell, code in {"B2": "0%", "C2": "[$€-407]#,##0", "C3": "[$£-809]#,##0"}.items():
            book["Risks"][cell].number_format = code

    rows = [["ID", "Probability (%)", "Loss"], ["R1", 0.2, 100], ["R2", 30, 100]]
    path = write_workbook(tmp_path, {"Risks": rows}, apply_formats)
    path = convert(path, kind) if kind else path
    assert read_means(path, where=["ID=R1"]) == {"R1": 20}
    assert read(path, where=["ID=R1"]).settings.currency in ("€", "EUR")
    assert "Risks!C3: is in" in get_error_message(path)


def test_an_xls_whose_formats_cannot_be_read_is_refused(tmp_path):
    def apply_formats(book):
        book["Risks"]["C2"].number_format = "0%"

    path = convert(write_workbook(tmp_path, PLAIN, apply_formats), "xls")
    content = bytearray(path.read_bytes())
    # The type of the first style's record. The values do not depend on it; the formats do.
    content[content.index(b"\xe0\x00\x14\x00")] = 0x43
    path.write_bytes(content)
    assert "its number formats cannot be read" in get_error_message(path)


def test_files_that_cannot_be_opened(tmp_path):
    path = write_workbook(tmp_path, PLAIN)
    with path.open("rb") as plain, (tmp_path / "locked.xlsx").open("wb") as locked:
        OOXMLFile(plain).encrypt("secret", locked)
    assert "protected by a password" in get_error_message(tmp_path / "locked.xlsx")
    (tmp_path / "cut.xlsx").write_bytes(path.read_bytes()[:2000])
    assert "is damaged" in get_error_message(tmp_path / "cut.xlsx")
    assert "is damaged" in get_error_message(replace_xml(path, b"</sheetData>", b"<row"))
    (tmp_path / "picture.csv").write_bytes(b"\x89PNG" + bytes(range(256)) * 9)
    assert "neither a workbook nor text" in get_error_message(tmp_path / "picture.csv")
    assert "cannot be opened" in get_error_message(tmp_path / "absent.csv")
    assert "cannot be opened" in get_error_message(tmp_path)


def test_a_sheet_formatted_to_its_last_row(tmp_path):
    empty = b"".join(b'<row r="%d"><c r="A%d" s="0"/></row>' % (n, n) for n in range(3, 1_048_577))
    path = replace_xml(write_workbook(tmp_path, PLAIN), b"</sheetData>", empty + b"</sheetData>")
    assert read_means(replace_xml(path, b"A1:D2", b"A1:D1048576")) == {"R1": 100}


def test_a_risk_far_below_formatted_rows_is_kept(tmp_path):
    path = write_workbook(tmp_path, PLAIN, lambda book: _write_distant_row(book["Risks"]))
    row = b'<row r="%d"><c r="A%d" s="0"/>' + b" " * 200 + b"</row>"
    empty = b"".join(row % (n, n) for n in range(3, 90_000))
    path = replace_xml(path, b'<row r="90000"', empty + b'<row r="90000"')
    assert read_means(path) == {"R1": 100, "R2": 35}


def _write_distant_row(sheet):
    for column, value in enumerate(["R2", 1, 0.5, 70], 1):
        sheet.cell(90_000, column, value)


def test_limits(tmp_path):
    rows = "".join(f"R{n},1,70\n" for n in range(100_001))
    assert "over 100,000 risks" in get_error_message(
        write_text_file(tmp_path, f"ID,Frequency,Loss\n{rows}")
    )
    assert "over 250,000 rows" in get_error_message(write_text_file(tmp_path, "R,1,70\n" * 250_001))
    stray = write_workbook(tmp_path, PLAIN, lambda book: book["Risks"].cell(1_000_000, 90, "x"))
    assert "Risks!CL1000000: the sheet's values reach this far" in get_error_message(stray)


def test_a_file_that_unpacks_to_over_a_gigabyte_is_refused_unread(tmp_path):
    path = write_workbook(tmp_path, PLAIN)
    with (
        zipfile.ZipFile(path, "a", zipfile.ZIP_DEFLATED, compresslevel=1) as archive,
        archive.open("xl/padding.xml", "w") as part,
    ):
        for _ in range(101):
            part.write(bytes(10**7))
    tracemalloc.start()
    message = get_error_message(path)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert "unpacks to over 1 GB" in message
    assert peak < 50e6


def test_ods_formula_under_manual_calculation_is_refused(tmp_path):
    rows = [HEADER, ["R1", 2, 0.5, "=2*50"]]
    path = convert(write_workbook(tmp_path, {"Risks": rows}), "ods")
    assert read_means(path) == {"R1": 100}
    setting = b'"AutoCalculate" config:type="boolean">'
    replace_xml(path, setting + b"true", setting + b"false", "settings.xml")
    assert get_error_message(path).startswith("Risks!D2: is a formula whose saved value may be")


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize("name", ["€", "Café", "Ã la", "Größe – “x”", "£5 fee", "A+B-C", "~{ab~}"])
@pytest.mark.parametrize("padding", [0, 300_000])
def test_one_unusual_name_is_decoded_at_any_offset(tmp_path, encoding, name, padding):
    text = "# invented\n" * (padding // 11) + f"ID,Frequency,Loss\n{name},2,500\n"
    assert read_text(write_text_file(tmp_path, text, encoding=encoding)) == text
