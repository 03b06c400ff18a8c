"""Words diagnostics for the menu, whose user has dialogs and sheets in place of options."""

import os
import re
from collections.abc import Iterable
from dataclasses import replace

from riskxl.diagnostics import Diagnostic, Option, Severity
from riskxl.functions.messages import format_sheet_option
from riskxl.hosts.menu.host import Host, ListEntry

_SEVERITY_LABELS = {Severity.ERROR: "Error", Severity.WARNING: "Warning", Severity.INFO: "Note"}
_DIALOG_OPTIONS = {
    "period": "period name",
    "replace": "the same name, and confirm the replacement",
    "date": "`riskxl update --date`",
    "budget": "a budget",
    "tolerance": '"tolerance"',
}


def format_menu_option(option: Option) -> str:
    return _DIALOG_OPTIONS.get(option.name) or format_sheet_option(option)


def remove_temporary_paths(text: str, host: Host) -> str:
    """Reduce each path of a copy in `host.directory` to its file name, which is the original's."""
    separator = re.escape(os.sep)
    return re.sub(rf"{re.escape(str(host.directory))}{separator}(\w+{separator})?", "", text)


def list_entries(diagnostics: Iterable[Diagnostic], host: Host) -> list[ListEntry]:
    return [
        ListEntry(
            _SEVERITY_LABELS[each.severity],
            each.address,
            remove_temporary_paths(replace(each, address=None).format(format_menu_option), host),
        )
        for each in dict.fromkeys(diagnostics)
    ]
