"""Workbooks as Excel saves them: each call is `[1]!NAME(...)`, through a link to the add-in."""

import io
import json
import re

import openpyxl
import pytest
import xlsxwriter
from lxml.etree import tostring
from openxml_audit import OpenXmlValidator

from riskxl.hosts import checks, links
from riskxl.io.xlsx.package import CONTENT_TYPES, Package, append_child
from riskxl.templates import read_template
from tests.support import libreoffice

ADD_IN = r"file:///C:\Users\Zo%C3%AB\AppData\Roaming\Microsoft\Excel\XLSTART\riskxl.xlam"
RELATIONSHIPS = "http://schemas.openxmlformats.org/officeDocument/2006/relationships"
MAIN = "http://schemas.openxmlformats.org/spreadsheetml/2006/main"
LOSS = "lognormal(mu=10, sigma=1)"


def add_external_links(content, *addresses):
    package = Package(content)
    with package.edit_xml(package.workbook) as workbook:
        references = append_child(workbook, "externalReferences")
        workbook.find("{*}sheets").addnext(references)
        for number in range(1, len(addresses) + 1):
            append_child(references, "externalReference").set(
                f"{{{RELATIONSHIPS}}}id", f"link{number}"
            )
    for number, address in enumerate(addresses, 1):
        part = f"xl/externalLinks/externalLink{number}.xml"
        package.parts[part] = (
            f'<externalLink xmlns="{MAIN}" xmlns:r="{RELATIONSHIPS}"><externalBook r:id="rId1">'
            '<sheetNames><sheetName val="Sheet1"/></sheetNames><definedNames>'
            '<definedName name="LOGN_FROM_Q"/></definedNames></externalBook></externalLink>'
        ).encode()
        package.parts[package.get_relationships_part(part)] = (
            '<Relationships xmlns="http://schemas.openxmlformats.org/package/2006/relationships">'
            f'<Relationship Id="rId1" Type="{RELATIONSHIPS}/externalLinkPath" Target="{address}" '
            'TargetMode="External"/></Relationships>'
        ).encode()
        with package.edit_xml(package.get_relationships_part(package.workbook)) as root:
            kind = f"{RELATIONSHIPS}/externalLink"
            append_child(root, "Relationship", Id=f"link{number}", Type=kind, Target=f"/{part}")
        with package.edit_xml(CONTENT_TYPES) as root:
            kind = "application/vnd.openxmlformats-officedocument.spreadsheetml.externalLink+xml"
            append_child(root, "Override", PartName=f"/{part}", ContentType=kind)
    return package


def build_workbook(*formulas):
    stream = io.BytesIO()
    with xlsxwriter.Workbook(stream) as book:
        sheet = book.add_worksheet()
        for row, formula in enumerate(formulas):
            sheet.write_formula(row, 0, formula)
    return stream.getvalue()


def read_formulas(package):
    return [
        cell.value for cell in openpyxl.load_workbook(io.BytesIO(package.to_bytes())).active["A"]
    ]


@pytest.fixture
def register(tmp_path):
    stream = io.BytesIO()
    with xlsxwriter.Workbook(stream) as book:
        sheet = book.add_worksheet("Risks")
        sheet.write_row("A1", ["ID", "Frequency", "Vulnerability", "Loss"])
        sheet.write_row("A2", ["R1", 2])
        sheet.write_formula("C2", '=[1]!BETA_POST(1,2,,,"mean")', None, 0.5)
        formula = "=[1]!LOGN_FROM_Q(EXP(10),0.5,EXP(11),NORMSDIST(1))"
        sheet.write_dynamic_array_formula("D2", formula, None, LOSS)
    file = tmp_path / "from a colleague.xlsx"
    file.write_bytes(add_external_links(stream.getvalue(), ADD_IN).to_bytes())
    return file


def test_run_reads_workbook_with_addin_link(riskxl, register):
    [risk] = json.loads(riskxl("run", register, "--json").stdout)["risks"]
    assert risk["mean"] == pytest.approx(36_315.503)  # 2 * 0.5 * exp(10.5)


def test_repaired_workbook_calculates_and_has_backup(riskxl, register):
    original = register.read_bytes()
    assert "riskxl addin mend" in riskxl("addin", "doctor", register, "--only", "excel").stdout
    assert "formulas mended: 2" in riskxl("addin", "mend", register).stdout
    assert register.with_name("from a colleague.before-mend.xlsx").read_bytes() == original
    assert OpenXmlValidator().validate(register).is_valid
    with libreoffice.open_workbook(libreoffice.without_cached_values(register)) as book:
        book.set({"E2": "=FAIR_ALE(B2,D2,C2)"})
        assert book.get("E2") == pytest.approx(36_315.503)
    repaired = register.read_bytes()
    assert "nothing to mend" in riskxl("addin", "mend", register).stdout
    assert register.read_bytes() == repaired


def test_repair_after_libreoffice_save(register):
    package = Package(libreoffice.convert(register, "xlsx").read_bytes())
    assert links.repair_links(package) == 2
    assert not any(b"]!" in content for content in package.parts.values())


def test_repair_restores_every_part_of_template():
    original = Package(read_template("risk_register"))
    linked_package = add_external_links(original.to_bytes(), ADD_IN)
    for part in linked_package.get_sheet_parts().values():
        linked_package.parts[part] = re.sub(
            rb"\b(?=(REGISTER|DIST|FAIR)_\w+\()", b"[1]!", linked_package.parts[part]
        )
    assert links.repair_links(linked_package) > 0
    assert linked_package.parts.keys() == original.parts.keys()
    for part, content in original.parts.items():
        if linked_package.parts[part] != content:
            assert tostring(linked_package.parse_xml(part), method="c14n") == tostring(
                original.parse_xml(part), method="c14n"
            )


def test_repair_preserves_text_and_other_links():
    package = add_external_links(
        build_workbook(
            '=[1]!FAIR_ALE([2]Sheet1!A1,1)&"[1]!FAIR_ALE("',
            "=[2]!FAIR_ALE(1)",
            "=_xludf.FAIR_ALE(1)",
        ),
        ADD_IN,
        "not-riskxl.xlam",
    )
    assert links.repair_links(package) == 2
    assert read_formulas(package) == [
        '=FAIR_ALE([2]Sheet1!A1,1)&"[1]!FAIR_ALE("',
        "=[2]!FAIR_ALE(1)",
        "=FAIR_ALE(1)",
    ]
    assert len(package.parse_xml(package.workbook).find("{*}externalReferences")) == 2


def test_link_is_kept_for_unknown_function():
    package = add_external_links(build_workbook("=[1]!FAIR_ALE(1,[1]!NEWER(2))"), ADD_IN)
    assert links.repair_links(package) == 1
    assert read_formulas(package) == ["=FAIR_ALE(1,[1]!NEWER(2))"]
    assert "xl/externalLinks/externalLink1.xml" in package.parts


def test_xlstart_link_is_a_warning_and_can_be_repaired(tmp_path):
    package = add_external_links(
        build_workbook("=[1]!FAIR_ALE(1,1)", "=[1]!FAIR_ALE(2,1)"), "riskxl.xlam"
    )
    part = package.get_relationships_part("xl/externalLinks/externalLink1.xml")
    package.parts[part] = package.parts[part].replace(
        f"{RELATIONSHIPS}/externalLinkPath".encode(),
        b"http://schemas.microsoft.com/office/2006/relationships/xlExternalLinkPath/xlStartup",
    )
    file = tmp_path / "saved.xlsx"
    file.write_bytes(package.to_bytes())
    names, _ = checks.check_workbook(file)
    assert names.is_warning and "XLSTART: 2" in names.problem and "LibreOffice" in names.problem
    assert links.repair_links(package) == 2
    file.write_bytes(add_external_links(build_workbook("=[1]!FAIR_ALE(1,1)"), ADD_IN).to_bytes())
    names, _ = checks.check_workbook(file)
    assert names.problem and not names.is_warning


def test_doctor_warns_above_formula_limit(tmp_path):
    file = tmp_path / "many.xlsx"
    for count, is_slow in ((2000, False), (2001, True)):
        file.write_bytes(build_workbook("=SUM(1)", *["=FAIR_ALE(1,1)"] * count))
        [names, speed] = checks.check_workbook(file)
        assert (names.problem, "REGISTER_ASSESS" in (speed.problem or "")) == (None, is_slow)


def test_repair_rejects_csv_without_writing(riskxl, tmp_path):
    file = tmp_path / "risks.csv"
    file.write_text("ID,Frequency,Loss\n")
    process = riskxl("addin", "mend", file)
    assert process.returncode == 1 and "xlsx or xlsm" in process.stderr
    assert list(tmp_path.iterdir()) == [file]
