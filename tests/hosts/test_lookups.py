"""Lookups by text over tables of text and numbers, in a live LibreOffice."""

import pytest
import xlsxwriter

from tests.support import libreoffice
from tests.support.template_workbooks import copy_template

RISKS = [["ID", "Frequency", "Loss"], ["R1", 2, 1000], ["R2", 3, 5000]]
TABLE = '=REGISTER_ASSESS(A1:C3,,,,{"Setting","Value";"Seed",1})'


@pytest.fixture
def book():
    with libreoffice.open_workbook() as opened:
        opened.set({"A1:C3": RISKS, "E1:K4": TABLE})
        yield opened


@pytest.mark.parametrize(
    "lookup",
    [
        'SUMIF(E1:E4,"R2",G1:G4)',
        'SUMIFS(G:G,E:E,"r2")',
        'VLOOKUP("R2",E1:K4,3,0)',
        "VLOOKUP(E3,E1:K4,3,0)",
        'INDEX(G1:G4,MATCH("R2",E1:E4,0))',
        "INDEX(G1:G4,MATCH(A3,INDEX(E1:K4,0,1),0))",
        'XLOOKUP("R2",E1:E4,G1:G4)',
        'HLOOKUP("Expected loss (mean)",E1:K4,3,0)',
        'SUMPRODUCT((E2:E3="R2")*G2:G3)',
        'VLOOKUP("R2",REGISTER_ASSESS(A1:C3),3,0)',
        'INDEX(G1:G4,MATCH("R2",INDEX(REGISTER_ASSESS(A1:C3),0,1),0))',
        'XLOOKUP("R2",INDEX(REGISTER_ASSESS(A1:C3),0,1),G1:G4)',
        'SUMIF(INDEX(REGISTER_ASSESS(A1:C3),0,1),"R2",G1:G4)',
        'HLOOKUP("Expected loss (mean)",REGISTER_ASSESS(A1:C3),3,0)',
        'SUMIF(P1:P4,"R2",G1:G4)',
    ],
)
def test_lookup_finds_value_and_recalculates(book, lookup):
    book.set({"P3": "=E3"} if "P1" in lookup else {})
    book.set({"M1": f"={lookup}"})
    assert book.get("M1") == 15_000
    book.set({"B3": 4})
    assert book.get("M1") == 20_000


def test_lookup_saved_in_a_workbook(tmp_path):
    path = tmp_path / "lookup.xlsx"
    with xlsxwriter.Workbook(path) as workbook:
        sheet = workbook.add_worksheet()
        for index, row in enumerate(RISKS):
            sheet.write_row(index, 0, row)
        sheet.write_dynamic_array_formula("E1:K4", TABLE)
        sheet.write_formula("M1", '=SUMIF(E1:E4,"R2",G1:G4)')
    with libreoffice.open_workbook(libreoffice.without_cached_values(path)) as opened:
        opened.recalculate()
        assert opened.get("M1") == 15_000


@pytest.mark.slow
def test_lookup_in_hidden_array_of_template(tmp_path):
    with libreoffice.open_workbook(copy_template("example_register", tmp_path)) as opened:
        opened.recalculate()
        opened.set(
            {
                "Workings!A40": '=SUMIF(INDEX(Ranking,0,1),"R01",INDEX(Ranking,0,3))',
                "Workings!A41": "=INDEX(Ranking,2,3)",
            }
        )
        [[by_id], [by_position]] = opened.get("Workings!A40:A41")
        assert by_id == by_position > 0
