"""Selects and orders the sections of a report."""

from collections.abc import Sequence

from riskxl.diagnostics import Diagnostic, OptionFormatter, format_python_option
from riskxl.io.history import Period
from riskxl.register.analysis import RegisterAnalysis
from riskxl.register.backtest import Backtest
from riskxl.register.controls import get_proposed_controls
from riskxl.reports.content import Report, Section, pluralize
from riskxl.reports.sections import (
    basis,
    breakdowns,
    controls,
    drivers,
    evidence,
    forecasts,
    insurance,
    results,
    risk_map,
    risk_sheets,
    tolerance,
    uncertainty,
)
from riskxl.reports.sections.summary import build_summary_section
from riskxl.reports.sections.trend import Trend
from riskxl.reports.unavailable import build_blocks


def build_full_report(
    analysis: RegisterAnalysis,
    source_name: str,
    periods: Sequence[Period] = (),
    warnings: Sequence[Diagnostic] = (),
    format_option: OptionFormatter = format_python_option,
    backtest: Backtest | None = None,
) -> Report:
    """Build the risk report, with every section that applies to the register.

    Parameters
    ----------
    analysis : RegisterAnalysis
    source_name : str
        The register's file name, for the subtitle.
    periods : sequence of Period
        The register's History, oldest first.
    warnings : sequence of Diagnostic
    format_option : callable
        Names the options that remedies suggest.
    backtest : Backtest, optional
        The forecasts of `periods`, held against the incident log.
    """
    register, trend = analysis.register, Trend.from_periods(analysis, periods)
    sections = [build_summary_section(analysis, trend, backtest, len(warnings))]
    if blocks := [
        *build_blocks("The movement", trend.iter_movement_blocks),
        *build_blocks("The back-test", lambda: forecasts.iter_forecast_blocks(backtest)),
    ]:
        sections.append(Section("Movement", blocks))
    sections.append(risk_map.build_risk_map_section(analysis))
    sections += breakdowns.iter_breakdown_sections(analysis)
    if register.tolerance or register.controls:
        sections.append(tolerance.build_tolerance_section(analysis))
    if register.controls:
        sections.append(controls.build_controls_section(analysis))
        sections += controls.build_frontier_sections(analysis)
    if analysis.insurance:
        sections.append(insurance.build_insurance_section(analysis))
    blocks = list(uncertainty.build_uncertainty_section(analysis).blocks)
    if get_proposed_controls(register):
        blocks += uncertainty.build_information_blocks(analysis)
    # Sections with a row for every risk come last, as they may run to many pages.
    sections += [
        Section("Uncertainty", blocks),
        risk_sheets.build_top_risks_section(analysis),
        *evidence.iter_evidence_sections(analysis),
        drivers.build_drivers_section(analysis),
        results.build_results_section(analysis),
        basis.build_inputs_section(analysis),
    ]
    arguments = analysis, source_name, sections, warnings, format_option
    return build_report("Risk report", *arguments, trend.recorded_label)


def build_report(
    title: str,
    analysis: RegisterAnalysis,
    source_name: str,
    sections: Sequence[Section],
    warnings: Sequence[Diagnostic] = (),
    format_option: OptionFormatter = format_python_option,
    period_label: str | None = None,
) -> Report:
    """Build a report of `sections`, followed by any warnings and the method.

    `title` is followed by the organisation, and by `period_label` or else the register's As of
    date. The other parameters are as in `build_full_report`.
    """
    register, settings = analysis.register, analysis.register.settings
    as_of = f"{register.as_of.day} {register.as_of:%B %Y}" if register.as_of else ""
    if subject := ", ".join(filter(None, (settings.organisation, period_label or as_of))):
        title = f"{title}: {subject}"
    subtitle_parts = (
        settings.prepared_by and f"Prepared by {settings.prepared_by}",
        as_of and period_label and f"As of {as_of}",
        source_name,
        pluralize(len(register.risks), "selected risk" if register.is_filtered else "risk"),
    )
    appendices = [
        *basis.iter_warning_sections(warnings, format_option),
        basis.build_method_section(analysis, format_option),
    ]
    return Report(title, "  ·  ".join(filter(None, subtitle_parts)), [*sections, *appendices])
