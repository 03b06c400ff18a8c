"""Formats diagnostics for display. The defaults suit cells and the ribbon's dialogs."""

from riskxl.diagnostics import Diagnostic, Option, OptionFormatter, Severity
from riskxl.errors import InputError
lazy from riskxl.ingest import RegisterReadError
lazy from riskxl.ingest.sheets.settings import format_settings_option


def format_sheet_option(option: Option) -> str:
    """`option` as the Settings row or the sheet that has the same effect."""
    return format_settings_option(option)


def format_diagnostic(
    diagnostic: Diagnostic, format_option: OptionFormatter = format_sheet_option
) -> str:
    """`diagnostic` as one line, which starts with "Warning: " if it is a warning."""
    prefix = "Warning: " if diagnostic.severity is Severity.WARNING else ""
    return prefix + diagnostic.format(format_option)


def format_sheet_error(
    error: InputError, format_option: OptionFormatter = format_sheet_option
) -> str:
    """One line for each cause of `error`."""
    if type(error) is not InputError and isinstance(error, RegisterReadError):  # Defers the import.
        return error.format(format_option)
    return "\n".join(diagnostic.format(format_option) for diagnostic in error.diagnostics)
