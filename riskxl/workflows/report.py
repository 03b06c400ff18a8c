"""Assembles a report, and writes it as a workbook or a web page."""

import zipfile
from dataclasses import dataclass
from pathlib import Path

from riskxl.diagnostics import OptionFormatter, format_python_option
from riskxl.errors import InputError
from riskxl.io.atomic import write_atomically
from riskxl.io.backup import read_file_bytes, replace_keeping_backup, require_replaceable
from riskxl.io.digests import append_digest, append_zip_digest, has_valid_digest
from riskxl.io.history import read_periods
from riskxl.io.readers import load_register
from riskxl.register.analysis import RegisterAnalysis
from riskxl.reports.assembly import build_full_report, build_report
from riskxl.reports.content import Report, Section
from riskxl.reports.sections import controls
from riskxl.workflows.assess import RegisterLoader, analyze_file
from riskxl.workflows.backtest import backtest_periods
from riskxl.workflows.plan import PlanResult
lazy from riskxl.reports.html_page import render_html
lazy from riskxl.reports.workbook import render_workbook

REPORT_MARKER = "A riskxl report"  # In a workbook's properties; identifies a file as replaceable.
_HTML_MARKER = b'<meta name="generator" content="riskxl '
_MAX_PROPERTIES_BYTES = 65_536  # Tuned: a report's core.xml is under 1 kB.


@dataclass(frozen=True)
class WrittenReport:
    """The report's `path`, and the `backup` of an edited report that it replaced."""

    path: Path
    backup: Path | None = None

    @property
    def message(self) -> str:
        if not self.backup:
            return f"Wrote {self.path}"
        return (
            f"Wrote {self.path}. The earlier report may hold your edits, and is kept as "
            f"{self.backup.name}."
        )


def write_register_report(
    source: Path,
    out: Path,
    load: RegisterLoader = load_register,
    format_option: OptionFormatter = format_python_option,
) -> WrittenReport:
    """Read the register in `source`, and write its full report to `out`."""
    require_destination(source, out)
    return write_full_report(analyze_file(source, load), source, out, format_option)


def write_full_report(
    analysis: RegisterAnalysis, source: Path, out: Path, format_option: OptionFormatter
) -> WrittenReport:
    """Write every section for `analysis`, with the periods recorded for `source`."""
    periods = read_periods(source)
    backtest = backtest_periods(analysis.register, periods)
    report = build_full_report(
        analysis, source.name, periods, analysis.warnings, format_option, backtest=backtest
    )
    return write_report(report, out, source)


def write_controls_report(
    result: PlanResult, source: Path, out: Path, format_option: OptionFormatter
) -> WrittenReport:
    """Write the control values, with the plan if there is one, or else the frontier."""
    analysis = result.analysis
    values = controls.build_controls_section(analysis)
    if result.plan and result.plan.outcome:
        blocks = list(controls.iter_tolerance_plan_blocks(analysis, result.plan))
        sections = [Section("Plan", blocks), values]
    elif result.plan:
        sections = [controls.build_budget_section(analysis, result.frontier, result.plan), values]
    else:
        sections = [values, *controls.build_frontier_sections(analysis)]
    report = build_report(
        "Controls", analysis, source.name, sections, analysis.warnings, format_option
    )
    return write_report(report, out, source)


def require_destination(source: Path, out: Path) -> None:
    """Raise `InputError` unless `out` is a new file, or a report that may be replaced."""
    if out.suffix.lower() not in (".xlsx", ".html", ".htm"):
        raise InputError(
            f"{out}: a report is a workbook or a web page.", "End it in .xlsx or .html."
        )
    if out.exists() and source.exists() and out.samefile(source):
        raise InputError(f"{out}: is the register itself.", "Give the report another name.")
    if not out.resolve().parent.is_dir():
        raise InputError(f"{out}: its folder does not exist.", "Create it, or choose another.")
    _read_existing_report(out)


def write_report(report: Report, out: Path, source: Path | None = None) -> WrittenReport:
    """Write `report` to `out`, with permissions no wider than those of `source`.

    An existing report whose digest does not match was edited, and is backed up first.
    """
    if out.suffix.lower() == ".xlsx":
        content = append_zip_digest(render_workbook(report, REPORT_MARKER))
    else:
        content = append_digest(render_html(report).encode("utf-8", errors="replace"))
    original = _read_existing_report(out)
    if original and not has_valid_digest(original):
        backup = replace_keeping_backup(out, original, content, "replacement", source)
        return WrittenReport(out, backup)
    write_atomically(out, content, source)
    return WrittenReport(out)


def _read_existing_report(out: Path) -> bytes:
    """The content of `out`, empty if it does not exist. Refuses any file but a closed report."""
    if not out.exists():
        return b""
    content = read_file_bytes(out) if out.is_file() else None
    if content is None or (content and not (_HTML_MARKER in content or _is_report(out))):
        raise InputError(
            f"{out}: is not a riskxl report, and would be lost.",
            "Give the report another name, or delete that file first.",
        )
    require_replaceable(out)
    return content


def _is_report(workbook: Path) -> bool:
    try:
        with zipfile.ZipFile(workbook) as parts, parts.open("docProps/core.xml") as properties:
            return REPORT_MARKER.encode() in properties.read(_MAX_PROPERTIES_BYTES)
    except KeyError, zipfile.BadZipFile:
        return False
