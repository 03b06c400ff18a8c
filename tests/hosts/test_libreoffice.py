"""The extension in a live LibreOffice."""

import os
import shlex
import signal
import sys

import openpyxl
import pytest

from riskxl.functions import CATALOGUE
from riskxl.hosts.marshalling import HELP
from riskxl.templates import read_template
from tests.support import libreoffice
from tests.support.expectations import approximate


@pytest.fixture
def book():
    with libreoffice.open_workbook() as opened:
        yield opened


def test_catalogue_examples(book):
    formulas = [function.example.format_formula(name) for name, function in CATALOGUE.items()]
    book.set({f"A{row}": formula for row, formula in enumerate(formulas, 1)})
    results = dict(zip(CATALOGUE, book.get(f"A1:A{len(formulas)}"), strict=True))
    assert results == {name: [approximate(f.example.expected)] for name, f in CATALOGUE.items()}


def test_function_wizard_has_all_help(book):
    descriptions = book.send_request("describe")
    assert {name: descriptions[name] for name in HELP} == {
        name: [summary, list(map(list, arguments))] for name, (summary, arguments) in HELP.items()
    }


@pytest.mark.parametrize(
    ("argument", "expected_if_blank"),
    [
        ("A1", 2000),
        ("$A$1", 2000),
        ("(A1)", 2000),
        ("+A1", 2000),
        ("Named", 2000),
        ("Across", 2000),
        ('A1&""', 2000),
        ('IF(TRUE,A1,1)&""', 2000),
        ("A1*1", 0),
        ("SUM(A1)", 0),
        ("IF(TRUE,A1,1)", "#VALUE!"),
        ("INDEX(A1:A2,1)", "#VALUE!"),
    ],
)
def test_blank_is_distinguished_from_zero(book, argument, expected_if_blank):
    book.send_request("add_sheet", "Q1's (risks)")
    book.send_request("define", "Named", "$Sheet1.$A$1")
    book.send_request("define", "Across", "$'Q1''s (risks)'.$A$1")
    book.set({"A2": 1, "B1": f"=FAIR_ALE(2,1000,{argument})"})
    assert book.get("B1") == expected_if_blank
    book.set({"A1": 0, "Q1's (risks)!A1": 0})
    assert book.get("B1") == 0
    book.set({"A1": None, "Q1's (risks)!A1": None})
    assert book.get("B1") == expected_if_blank


def test_column_mixes_blanks_zeros_and_formulas(book):
    for row, vulnerability in enumerate([None, 0, "=BETA_POST(1,2)", "=1-1", None], 1):
        book.set(
            {
                f"A{row}": 2,
                f"B{row}": f'=DIST_STAT({row}*1000+0*FAIR_VULN(0,1),"mean")',
                f"C{row}": vulnerability,
                f"D{row}": f"=FAIR_ALE(A{row},B{row},C{row})",
            }
        )
    book.recalculate()
    assert book.get("D1:D5") == approximate([[2000], [0], [3000], [0], [10_000]])


def test_blank_detection_causes_no_circular_reference(book):
    book.set({"B1": "=FAIR_ALE(2,1000,A1)", "B2": "=B1*0", "B3": "=FAIR_ALE(2,B2+1,0)"})
    book.set({"B4": "=IFERROR(B1/2,7)", "B5": "=FAIR_ALE(2,B4,0)"})
    book.recalculate()
    [[first], [second], _, [fourth], _] = book.get("B1:B5")
    assert (first, second, fourth) == ("#VALUE!", "#VALUE!", 7)  # No Err:522.


def test_ambiguous_zero_is_error_with_remedy(book):
    book.set({"A2": 0, "B1": "=FAIR_ALE(2,1000,A1)", "B2": "=FAIR_ALE(2,1000,A2)"})
    book.set({"C1": "=RISKXL_WHY(B1)"})
    book.recalculate()
    assert book.get("B1:B2") == [["#VALUE!"], ["#VALUE!"]]
    assert book.get("C1").startswith("vulnerability: LibreOffice does not distinguish 0")
    book.set({"B1": '=FAIR_ALE(2,1000,A1&"")'})
    book.recalculate()
    assert book.get("B1:B2") == [[2000], [0]]


def test_nested_call_is_distinguished_from_blank_argument(book):
    book.set({"B1": "=FAIR_ALE(2,1000,A1)", "B2": "=FAIR_ALE(2,1000,BETA_FROM_RATE(0.5))"})
    book.set({"B3": "=FAIR_ALE(3,1000,A1)", "B4": "=FAIR_ALE(3,1000,FAIR_VULN(0,1))"})
    book.recalculate()
    assert book.get("B1:B2") == approximate([[2000], [1000]])
    assert book.get("B4") == "#VALUE!"


def test_scalar_and_array_results_nest_in_builtins(book):
    book.set(
        {
            "A1": '=IFERROR(IF(IF(TRUE,IF(FALSE,"",FAIR_ALE(1,5)),"")<>5,"a",'
            'IF(TRUE,IF(TRUE,"b","x"),"")),"")',
            "A2": '=ERROR.TYPE(DIST_STAT("pareto(1, 1)","mean"))',
            "A3": "=SUM(FAIR_ALE(B1:B2,10))",
            "A4": '=DIST_SUM(FAIR_ALE(B1:B2,10),"mean")',
            "B1:B2": [[1], [2]],
        }
    )
    assert book.get("A1:A4") == [["b"], [6], [30], [30]]
    book.set({"B2": 4})
    assert book.get("A3:A4") == [[50], [50]]


def test_single_cell_array_is_scalar_in_nested_ifs(book):
    nested = 'IF(IF(TRUE,IF(FALSE,"",DIST_SAMPLE(5,1)),"")<>5,"a",IF(TRUE,IF(TRUE,"b","x"),""))'
    book.set({"A1": f'=IFERROR({nested},"")'})
    assert book.get("A1") == "b"


def test_array_text_matches_in_lookup(book):
    book.set({"B1:B2": "=BETA_FROM_RATE({0.1;0.2})"})
    book.set({"C1": "=MATCH(B2,B1:B2,0)", "C2": '=MATCH(B2&"",B1:B2,0)'})
    book.set({"D1:E4": "=COUNT_CHECK({1,2,3,4,2,1,0,3,2,2})", "F1:F4": '=D1:D4&""'})
    book.set({"C3": '=INDEX(E1:E4,MATCH("Variance",F1:F4,0))'})
    assert book.get("C1:C3") == approximate([[2], [2], [12 / 9]])


def test_dependent_arrays_recalculate(book):
    book.set({"A1:A2": [[1], [2]], "C1:C2": "=FAIR_ALE(B1:B2,3)", "B1:B2": "=FAIR_ALE(A1:A2,10)"})
    book.set({"D1": '=IF(SUM(C1:C2)>100,IF(DIST_SUM(C1:C2,"mean")>200,"high","middle"),"low")'})
    for rate, expected in ((1, "low"), (3, "middle"), (7, "high"), (1, "low")):
        book.set({"A1": rate})
        assert book.get("C1:D2") == [[30 * rate, expected], [60, ""]]


def test_error_in_range_propagates(book):
    book.set({"A1": 1, "A2": "=1/0", "B1": '=DIST_SUM(A1:A2,"mean")', "B2": "=SUM(B1,1)"})
    book.set({"B3:B3": '=DIST_SUM(1/{1,0},"mean")', "C1": "=ISERROR(B1)*ISERROR(B2)*ISERROR(B3)"})
    assert book.get("C1") == 1


def test_error_reason_is_per_cell_and_traced_to_source(book):
    book.set({"A1": -1, "A2": -2, "B1": "=FAIR_ALE(A1,1)", "B2": "=FAIR_ALE(A2,1)"})
    book.set({"B3": "=FAIR_ALE(1,LOGN_FROM_CI(9,2))", "B4": "=B2*2", "B5": "=FAIR_ALE(1,1)"})
    book.set({f"C{row}": f"=RISKXL_WHY(B{row})" for row in range(1, 6)})
    [[first], [second], [nested], [downstream], [no_error]] = book.get("C1:C5")
    assert first.startswith("frequency: ") and "-1" in first and "-2" in second
    assert "low (9) is above high (2)" in nested
    assert (downstream, no_error) == (f"Sheet1.B2: {second}", "")


def test_self_test_is_saved_unrun_and_passes(tmp_path):
    file = tmp_path / "self_test.xlsx"
    file.write_bytes(read_template("self_test"))
    saved = openpyxl.load_workbook(file, data_only=True).active
    assert saved["A4"].value.startswith("NOT RUN")
    assert {cell.value for cell in saved["A"]} >= set(HELP)
    with libreoffice.open_workbook(file) as opened:
        assert opened.get("A4").startswith("PASSED")
        opened.set({"C7": opened.get("C7") * 1.0001})
        assert opened.get("A4").startswith("FAILED: 1 of")


@pytest.mark.slow
def test_self_test_fails_without_addin_despite_saved_pass(tmp_path):
    file = tmp_path / "self_test.xlsx"
    file.write_bytes(read_template("self_test"))
    passed_path = libreoffice.convert(file, "xlsx")
    assert (
        openpyxl.load_workbook(passed_path, data_only=True).active["A4"].value.startswith("PASSED")
    )
    with libreoffice.Office(libreoffice.create_empty_profile()) as office:
        for workbook in (file, passed_path):
            with office.open_workbook(workbook) as opened:
                assert opened.get("A4").startswith("FAILED")


@pytest.mark.slow
@pytest.mark.skipif(sys.platform == "win32", reason="it replaces Python with a shell script")
def test_worker_ignores_stray_modules_and_restarts_after_exit(tmp_path, monkeypatch):
    python = tmp_path / "Zoë's tools" / "python"
    python.parent.mkdir()
    python.write_text(f'#!/bin/sh\necho $$ > pid\nexec {shlex.quote(sys.executable)} "$@"\n')
    python.chmod(0o755)
    downloads = tmp_path / "downloads"
    downloads.mkdir()
    for directory in (downloads, python.parent):
        for module in ("riskxl", "numpy"):
            (directory / f"{module}.py").write_text("raise SystemExit('a stray file was run')")
    openpyxl.Workbook().save(downloads / "received.xlsx")
    profile = libreoffice.create_empty_profile()
    monkeypatch.setattr(sys, "executable", str(python))
    profile.install()
    environment = os.environ | {"PYTHONPATH": str(downloads)}
    with (
        libreoffice.Office(profile, cwd=downloads, env=environment) as office,
        office.open_workbook(downloads / "received.xlsx") as book,
    ):
        book.set({"A1": "=FAIR_ALE(2,1000)", "B1": "=RISKXL_WHY(A1)"})
        book.set({"C1:D1": "=FAIR_ALE({3,4},1000)"})
        assert book.get("A1:D1") == [[2000, "", 3000, 4000]]
        os.kill(int(python.with_name("pid").read_text()), signal.SIGKILL)
        book.set({"F1": 1})  # Nothing is volatile, so this calls nothing.
        assert book.get("A1:D1") == [[2000, "", 3000, 4000]]
        book.set({"C1:D1": None})
        book.recalculate()
        assert book.get("A1") == "#VALUE!"
        assert "riskxl addin doctor" in book.get("B1")
        book.recalculate()
        assert book.get("A1:B1") == [[2000, ""]]
        os.kill(int(python.with_name("pid").read_text()), signal.SIGKILL)
        python.unlink()
        for _ in range(2):
            book.recalculate()
            assert book.get("A1") == "#VALUE!"
