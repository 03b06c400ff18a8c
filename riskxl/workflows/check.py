"""Collects every error and warning of a register file in one pass."""

from dataclasses import dataclass
from pathlib import Path

from riskxl.diagnostics import Diagnostic, OptionFormatter, Severity
from riskxl.functions.messages import format_diagnostic
from riskxl.ingest import ReadOptions, RegisterReadError
from riskxl.ingest.diagnostics import ScaleLabel, format_diagnostics
from riskxl.io.readers import load_register
from riskxl.register.analysis import RegisterAnalysis, collect_diagnostics
from riskxl.register.model import Register


@dataclass(frozen=True)
class CheckResult:
    """`register` has the valid rows only. `missing_scale_labels` are the labels without a value."""

    register: Register
    errors: tuple[Diagnostic, ...]
    warnings: tuple[Diagnostic, ...]
    missing_scale_labels: tuple[ScaleLabel, ...]

    @property
    def notes(self) -> tuple[Diagnostic, ...]:
        """How the file was read."""
        return tuple(each for each in self.register.diagnostics if each.severity is Severity.INFO)

    def format(self, format_option: OptionFormatter) -> str:
        """The error count, the errors and the warnings, with options named by `format_option`."""
        if error_count := len(format_diagnostics(self.errors)):
            error = RegisterReadError(self.errors, self.register, self.missing_scale_labels)
            heading = f"{error_count:,} problem{'s' * (error_count > 1)} to put right:"
            lines = [heading, error.format(format_option)]
        else:
            risk_count = len(self.register.risks)
            noun = "errors" if self.warnings else "problems"
            lines = [f"No {noun} in {risk_count:,} risk{'s' * (risk_count > 1)}."]
        if self.warnings:
            lines += ["", "Legal, but worth a second look:"]
            lines += [format_diagnostic(warning, format_option) for warning in self.warnings]
        return "\n".join(lines)


def check_file(path: Path, options: ReadOptions | None = None) -> CheckResult:
    """Check the register in `path`. Raises `InputError` only if it cannot be read at all."""
    read_errors: tuple[Diagnostic, ...] = ()
    labels: tuple[ScaleLabel, ...] = ()
    try:
        register = load_register(path, options)
    except RegisterReadError as error:
        register, read_errors = error.partial_register, error.diagnostics
        labels = error.missing_scale_labels
    diagnostics = collect_diagnostics(RegisterAnalysis(register), read_errors)
    errors = tuple(each for each in diagnostics if each.severity is Severity.ERROR)
    warnings = tuple(each for each in diagnostics if each.severity is Severity.WARNING)
    return CheckResult(register, errors, warnings, labels)
