"""Runs the menu's Check with no spreadsheet, as if a file were open and unchanged."""

import shutil

from riskxl.hosts.libreoffice.menu_host import LibreOfficeHost
from riskxl.hosts.menu.session import FINISHED, ActionRunner


def check_with_menu(path):
    """The lines that Check lists for the register in `path`, worded as in a cell."""
    runner, lines = ActionRunner(LibreOfficeHost), []
    request = runner.start("check")
    while request is not FINISHED:
        operation, argument, *fields = request
        if operation == "save_copy":
            shutil.copy(path, argument)
        elif operation == "show_message":
            lines.append(argument)
        elif operation == "show_diagnostics":
            for index in range(0, len(fields), 4):
                severity, sheet, reference, text = fields[index : index + 4]
                address = reference and f"{sheet}!{reference}"
                lines.append(": ".join(filter(None, (severity, address, text))))
        request = runner.resume(str(path) if operation == "get_location" else "", "")
    return lines
