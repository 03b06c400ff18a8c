import io

import openpyxl
import pytest

from riskxl.errors import InputError
from riskxl.reports.style import build_amount_format
from riskxl.templates.builder import WorkbookBuilder
from riskxl.templates.styles import STYLES
from tests.support.libreoffice import open_workbook


def test_formulas_evaluate_lazily_and_text_stays_text():
    book = WorkbookBuilder("Test")
    sheet = book.add_sheet("My model", [10, 10])
    sheet.set_formula("B1", 'FAIR_ALE(Rate,"100k to 1M")*2')
    sheet.set_value("A1", 3.1, name="Rate")
    sheet.set_value("A2", "=1+1")
    written = openpyxl.load_workbook(io.BytesIO(book.to_bytes()), data_only=True).active
    assert written["B1"].value == pytest.approx(2 * 1_252_404, rel=1e-6)
    assert written["A2"].value == "=1+1"


def test_formula_error_fails_build():
    book = WorkbookBuilder("Test")
    book.add_sheet("Model", [10]).set_formula("A1", "BAYES_FLIP(20,0.9,0.05)")
    with pytest.raises(InputError, match="prior"):
        book.to_bytes()


def test_array_shape_must_match_range():
    book = WorkbookBuilder("Test")
    book.add_sheet("Model", [10]).set_array_formula("A1:A2", "WILSON_CI(75,1600)")
    with pytest.raises(RuntimeError, match="1 rows of 2"):
        book.to_bytes()


@pytest.mark.parametrize(
    ("amount", "currency", "expected"),
    [
        (663.35, "", "#,##0"),
        (12_345, "$", '"$"#,##0.0,"k"'),
        (999_600, "CHF", '"CHF "#,##0.00,,"M"'),
        (2.5e11, "", '#,##0,,,"B"'),
    ],
)
def test_amount_format_has_three_significant_digits(amount, currency, expected):
    assert build_amount_format(amount, currency) == expected


def test_styles_preserve_minus_sign():
    signed = STYLES.keys() - {"date", "headline", "count", "p_value"}
    with open_workbook() as book:
        for number_format in filter(None, (STYLES[name].get("num_format") for name in signed)):
            book.set({"A1": number_format, "B1": "=TEXT(-2.5,A1)", "C1": "=TEXT(-2500,A1)"})
            assert [text[0] for text in book.get("B1:C1")[0]] == ["-", "-"], number_format
