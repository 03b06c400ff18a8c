"""Errors and notes are values, which each front end formats."""

import subprocess
import sys
from dataclasses import fields

import pytest

from riskxl.diagnostics import CellAddress, Diagnostic, Option, Severity
from riskxl.ingest import ReadOptions, RegisterReadError, read_register_from_tables
from riskxl.ingest.diagnostics import format_diagnostics
from riskxl.ingest.sheets.settings import OPTION_SETTINGS, format_settings_option
from riskxl.register.model import Factor


def get_error(**tables):
    with pytest.raises(RegisterReadError) as caught:
        read_register_from_tables(tables)
    return caught.value


@pytest.mark.parametrize(
    "rows",
    [
        [["ID", "Frequency", "Loss min", "Loss max"], ["R1", 2, 100, 900]],
        [["ID", "Frequency", "Hit"], ["R1", 2, 500]],
        [["ID", "Frequency", "Loss"], ["R1", 2, "1,234"]],
        [["ID", "Frequency", "Loss", "Status"], ["R1", 2, 500, "Mitigated"]],
        [["ID", "Frequency", "Loss", "Plan"], ["R1", 2, 500, "A"], ["R1", 2, 900, "B"]],
    ],
)
def test_suggested_option_works_as_settings_row(rows):
    error = get_error(Risks=rows).diagnostics[0]
    option = error.remedy.options[0]
    assert isinstance(error.address, CellAddress)
    settings = [[OPTION_SETTINGS[option.name], option.value.replace("Its header", "Hit")]]
    assert len(read_register_from_tables({"Risks": rows, "Settings": settings}).risks) == 1


def test_every_option_has_settings_equivalent():
    assert {field.name for field in fields(ReadOptions)} == {*OPTION_SETTINGS, "scales"}
    assert format_settings_option(Option("maps", "A=ID")) == 'the Settings row "Map: A=ID"'


def test_repeated_cause_is_merged_into_ranges():
    addresses = [CellAddress("Q1!A1: x", row, 4) for row in [*range(1, 14), 20]]
    errors = [
        Diagnostic.create(Severity.ERROR, address, "is invalid.", t"Use {Option('ends')}.")
        for address in [*addresses, CellAddress("Controls", 1, 0)]
    ]
    assert format_diagnostics(errors, lambda option: option.name.upper()) == [
        "Controls!A2, Q1!A1: x!E2:E14, E21: is invalid. Use ENDS."
    ]


def test_missing_scale_labels_are_values():
    error = get_error(Risks=[["ID", "Frequency", "Loss"], ["R1", 2, "High"]])
    assert error.missing_scale_labels == ((Factor.LOSS, "High"),)


def build_label_tables(unit):
    return {
        "Risks": [["ID", "Frequency", "Frequency unit", "Loss"], ["R1", "Often", unit, 500]],
        "Scales": [["Factor", "Label", "Value"], ["Frequency", "Often", 3]],
    }


def test_label_with_scaling_unit_is_refused():
    (error,) = get_error(**build_label_tables("per month")).diagnostics
    assert error.address == CellAddress("Risks", 1, 1)
    assert '"per month" in Risks!C2' in error.message


@pytest.mark.parametrize("unit", ["per year", None])
def test_label_with_neutral_unit_is_accepted(unit):
    assert read_register_from_tables(build_label_tables(unit)).risks[0].annual_loss.mean == 1500


def build_expert_rows(column, first, second):
    header = ["ID", "Expert", "Frequency", "Loss", column]
    return [header, ["R1", "A", 1, 1000, first], ["R1", "B", 1, 2000, second]]


def test_percentage_beside_plain_weight_is_refused():
    (error,) = get_error(Risks=build_expert_rows("Weight", "60%", 40)).diagnostics
    assert error.address == CellAddress("Risks", 2, 4)


@pytest.mark.parametrize(
    "weights",
    [
        ("Weight", "60%", 0.4),
        ("Weight", "60%", "40%"),
        ("Weight", 60, 40),
        ("Weight (%)", "60%", 40),
    ],
)
def test_consistent_weights_are_accepted(weights):
    (risk,) = read_register_from_tables({"Risks": build_expert_rows(*weights)}).risks
    assert risk.annual_loss.mean == pytest.approx(1400)


@pytest.mark.parametrize(
    ("other", "expected", "mean"), [(0.5, "other experts'", 750), (None, "of 100%", 1500)]
)
def test_blank_marker_warning_names_the_value_used(other, expected, mean):
    register = read_register_from_tables({"Risks": build_expert_rows("Vulnerability", "-", other)})
    (warning,) = (note for note in register.diagnostics if note.severity is Severity.WARNING)
    assert expected in warning.message
    assert warning.address == CellAddress("Risks", 1, 4)
    assert register.risks[0].annual_loss.mean == pytest.approx(mean)


def test_options_import_without_numpy():
    code = "import sys, riskxl.ingest.options; sys.exit('numpy' in sys.modules)"
    subprocess.run([sys.executable, "-c", code], check=True)


def test_map_suggested_for_another_sheet_names_that_sheet():
    tables = {
        "Risks": [["ID", "Frequency", "Loss"], ["R1", 2, 500]],
        "Risk tolerance": [["Loss", "Chance (%)"], [1000, 0.5]],
    }
    option = get_error(**tables).diagnostics[0].remedy.options[0]
    register = read_register_from_tables(tables | {"Settings": [["Map", option.value]]})
    (point,) = register.tolerance
    assert (point.probability, point.address) == (0.005, CellAddress("Risk tolerance", 1, 0))
