"""The lazy analysis of a register, and its diagnostics."""

from unittest.mock import Mock

from riskxl.diagnostics import CellAddress, Severity
from riskxl.register import evidence
from riskxl.register.analysis import RegisterAnalysis
from tests.support.register_workbooks import (
    make_control_row,
    make_evidence_row,
    make_register,
    make_risk_row,
)

ROWS = [make_evidence_row("Frequency", 12, years=1)]


def test_analyses_share_one_application_of_evidence(monkeypatch):
    monkeypatch.setattr(evidence, "_update_rows", spy := Mock(wraps=evidence._update_rows))
    controls = [make_control_row("Loss", 0.5, status="Proposed")]
    analysis = RegisterAnalysis(make_register([make_risk_row("A", "gamma(2, 1)")], ROWS, controls))
    assert analysis.warnings and analysis.control_values and analysis.swings
    assert analysis.planner.find_best_plan(500).chosen
    assert spy.call_count == 1


def test_evidence_error_has_address_and_remedy():
    analysis = RegisterAnalysis(make_register([make_risk_row("A", 2)], ROWS))
    (error,) = (each for each in analysis.diagnostics if each.severity is Severity.ERROR)
    assert error.address == CellAddress("Evidence", 1, 3)
    assert error.message.endswith("it is the fixed number 2.")
    assert error.remedy.format().startswith("Write the estimate as a range")
