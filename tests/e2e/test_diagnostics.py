"""Every interface gives the same warnings and tolerance verdict, and survives an AccuracyError."""

import html
import json
import re

import pytest

from riskxl.errors import AccuracyError, InputError
from riskxl.functions import CATALOGUE
from riskxl.io import json_documents
from riskxl.register import analysis as analysis_module
from riskxl.register import controls, drivers, sensitivity
from riskxl.register.assessment import Assessment
from riskxl.reports.assembly import build_full_report
from riskxl.reports.html_page import render_html
from tests.conftest import ROOT
from tests.support.menu_actions import check_with_menu
from tests.support.model_registers import analyze_risks, make_control, make_risk

CHECK, TOLERANCE = CATALOGUE["REGISTER_CHECK"], CATALOGUE["REGISTER_TOLERANCE"]
RISKS = [
    ["ID", "Frequency", "Vulnerability", "Loss", "Fines"],
    ["R1", 1.0, "n/a", 1000.0, 5000.0],
    ["R2", 1.0, 0.5, "1 to 100k", 7000.0],
]


def test_warnings_match_in_every_interface(tmp_path, riskxl):
    source, report = tmp_path / "Risks.csv", tmp_path / "report.html"
    source.write_text("\n".join(",".join(map(str, row)) for row in RISKS))
    check_output = riskxl("check", source).stdout
    expected = [line for line in check_output.splitlines() if line.startswith("Warning: ")]
    for fragment, warning in zip(("Fines", "n/a", "so wide a range"), expected, strict=True):
        assert fragment in warning
    for arguments in (["run", source, "--out", report], ["controls", source]):
        result = riskxl(*arguments, "--json")
        assert json.loads(result.stdout)["warnings"] == expected
        assert [result.stderr.count(warning) for warning in expected] == [1, 1, 1]
    page = html.unescape(report.read_text(encoding="utf-8"))
    assert [page.count(warning) for warning in expected] == [1, 1, 1]
    sheet_warnings = [
        re.sub(r'--map "(.*?)"', r'the Settings row "Map: \1"', warning) for warning in expected
    ]
    assert [
        line for line in check_with_menu(source) if line.startswith("Warning")
    ] == sheet_warnings
    assert CHECK(RISKS).splitlines() == sheet_warnings
    assert CHECK(RISKS, table="warnings").splitlines() == sheet_warnings
    assert CHECK(RISKS, table="errors") == ""
    assert CHECK(RISKS, table="Risks") == [[warning] for warning in sheet_warnings]


def test_warning_does_not_replace_the_verdict_of_the_first_template():
    scales = [["Factor", "Label", "Value"], *[[None] * 3] * 100]
    settings = [["Setting", "Value"], *[[None] * 2] * 30]
    assert CHECK(RISKS, scales=scales, settings=settings) == ""


def test_tolerance_verdict_matches_in_sheet_and_command(riskxl):
    source = ROOT / "tests/data/defaults/tolerance_between.xlsx"
    risks = [["ID", "Probability", "Loss"], ["R1", 0.3, 9e6]]
    table = [["Loss", "Chance"], [1e7, 0.01], [None, None], [1e6, 0.4]]
    verdict = TOLERANCE(risks, tolerance=table)
    assert verdict.startswith("Tolerance is breached between 1.00M and 10.0M.")
    assert verdict in " ".join(riskxl("run", source).stdout.split())
    today = json.loads(riskxl("run", source, "--json", "--show", "tolerance").stdout)["tolerance"][
        "today"
    ]
    assert today["breached"]
    assert [point["breached"] for point in today["points"]] == [False, False]
    assert [(each["from"], each["to"]) for each in today["between_points"]] == [(1e6, 1e7)]
    rows = TOLERANCE(risks, tolerance=table, output="rows")
    assert rows == [["Verdict"], ["Within"], [""], ["Breached before the next point"]]
    _, *line = TOLERANCE(risks, tolerance=table, output="line")
    assert (len(line), line[60]) == (121, pytest.approx([1e13**0.5, 0.004**0.5]))
    with pytest.raises(InputError, match="Loss and Chance"):
        TOLERANCE(risks, tolerance=table[1:])


@pytest.mark.parametrize(
    ("owner", "name"),
    [
        (Assessment, "get_curve_range"),
        (Assessment, "compute_total_with"),
        (analysis_module, "check_tolerance"),
        (controls, "compute_control_values"),
        (drivers, "compute_contributions"),
        (sensitivity, "compute_sensitivities"),
    ],
)
def test_accuracy_error_leaves_the_rest_of_the_report(owner, name, monkeypatch):
    def raise_accuracy_error(*_):
        raise AccuracyError("Injected failure.")

    monkeypatch.setattr(owner, name, raise_accuracy_error)
    analysis = analyze_risks(
        make_risk("A", frequency=2, loss=1234),
        controls=(make_control("New", 1, ("A", "frequency", 0.5)),),
        tolerance=[(1000, 0.1)],
    )
    page = render_html(build_full_report(analysis, "register.csv"))
    assert "not available. Injected failure." in page
    assert "2.47k" in page
    assert 'id="method"' in page
    document = json_documents.serialize_run(analysis, ["tolerance", "controls", "drivers"], (), str)
    assert document["portfolio"]["mean"] == pytest.approx(2468)
    missing = [key for key in ("tolerance", "controls", "drivers") if document[key] is None]
    assert bool(missing) == (name != "get_curve_range")  # Only charts use the curve's range.
    assert document["unavailable"] == [
        f"{key}: not available. Injected failure." for key in missing
    ]
