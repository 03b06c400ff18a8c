"""`riskxl check`: errors and plausibility warnings."""

import pytest

from riskxl.workflows.check import check_file
from tests.support.register_files import write_text_file, write_workbook


def test_valid_register_passes_and_prints_reader_notes(tmp_path, riskxl):
    path = write_text_file(tmp_path, "Ref;Team;Oft;Impact\nR1;A;0,5;1.500\nR2;B;;\n")
    result = riskxl("check", path, "--map", "Oft=Frequency", "--where", "Team=A")
    assert (result.returncode, result.stdout) == (0, "No problems in 1 risk.\n")
    assert 'Frequency: C "Oft"' in result.stderr


def test_read_and_evidence_errors_are_reported_together(tmp_path, riskxl):
    sheets = {
        "Risks": [["ID", "Frequency", "Loss"], ["R1", 2, 100], ["R2", "#REF!", "900 to 50"]],
        "Evidence": [
            ["ID", "Risk ID", "Factor", "Events", "Years"],
            ["E1", "R1", "Frequency", 1, 1],
            ["E2", "R2", "Frequency", 1, 1],
        ],
    }
    result = riskxl("check", write_workbook(tmp_path, sheets))
    assert result.returncode == 1
    starts = [line.split(":")[0] for line in result.stdout.splitlines()]
    assert starts == ["3 problems to put right", "Risks!B3", "Risks!C3", "Evidence!D2"]


@pytest.mark.parametrize(
    ("losses", "expected"),
    [
        (["1 to 100k"], "Risks!C2: the loss of R0 has so wide a range"),
        (["1000 to 100k"], None),
        (["pareto(0.9, 1000)"], "Risks!C2: the loss of R0 has an infinite mean"),
        (["100", "600", "100"], "Risks!A3: R1 is 75"),
        (["100", "150", "100"], None),
    ],
)
def test_plausibility_warnings(tmp_path, losses, expected):
    rows = "".join(f"R{n};0.5;{loss}\n" for n, loss in enumerate(losses))
    result = check_file(write_text_file(tmp_path, f"ID;Frequency;Loss\n{rows}"))
    assert not result.errors
    assert [str(each).startswith(expected) for each in result.warnings] == [True] * bool(expected)
