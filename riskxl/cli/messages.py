"""Prints diagnostics, with each option of a remedy named as it is typed on the command line."""

import shlex
from collections.abc import Iterable

from riskxl.cli.console import print_stderr
from riskxl.diagnostics import Diagnostic, Option
from riskxl.errors import InputError
lazy from riskxl.functions.messages import format_diagnostic, format_sheet_error

# By the option's keyword in the Python API.
OPTION_FLAGS = {
    "sheet": "--sheet",
    "maps": "--map",
    "where": "--where",
    "ends": "--ends",
    "open_statuses": "--open-status",
    "closed_statuses": "--closed-status",
    "scales": "--scales",
    "decimal_mark": "--decimal-mark",
    "date_order": "--date-order",
    "period": "--period",
    "replace": "--replace",
    "budget": "--budget",
    "date": "--date",
    "stage": "--stage",
    "by": "--by",
    "years": "--years",
    "tolerance": "--tolerance",
}
_CHOICE_OPTIONS = ("ends", "stage", "decimal_mark", "date_order")
_SHELL_EXPANSIONS = frozenset('"$`')  # Characters that a shell interprets within double quotes.


def format_cli_option(option: Option) -> str:
    """`option` as arguments, quoted so that a shell passes a user's text unchanged."""
    flag = OPTION_FLAGS[option.name]
    if not option.value:
        return flag
    if option.name in _CHOICE_OPTIONS or not _SHELL_EXPANSIONS.isdisjoint(option.value):
        return f"{flag} {shlex.quote(option.value)}"
    return f'{flag} "{option.value}"'  # Double quotes work in cmd.exe too.


def print_diagnostics(diagnostics: Iterable[Diagnostic]) -> None:
    for diagnostic in diagnostics:
        print_stderr(format_diagnostic(diagnostic, format_cli_option))


def print_error(error: InputError) -> None:
    print_stderr(format_sheet_error(error, format_cli_option))
