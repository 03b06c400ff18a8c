"""Detects the installed spreadsheet applications."""

import sys
from pathlib import Path

from riskxl.hosts.excel import profile as excel
from riskxl.hosts.libreoffice import profile as libreoffice

Spreadsheet = excel.Profile | libreoffice.Profile

_NOT_FOUND_MESSAGES = {
    "excel": (
        "Excel: xlwings has worksheet functions only in Excel for Windows. Here, the same formulas "
        "work in LibreOffice, the templates show their saved values in any Excel, and `riskxl "
        "run` and `riskxl update` calculate a register without an add-in."
    ),
    "libreoffice": (
        "LibreOffice: not found. If it is installed, put the directory of its soffice program on "
        "PATH, or run `riskxl addin build` and add riskxl.oxt in Tools > Extensions."
    ),
}


def find_spreadsheets(
    only: str | None, profile: Path | None
) -> tuple[list[Spreadsheet], list[str]]:
    """Return the installed hosts, and a message for each host that is missing.

    `only` restricts the search to one host. `profile` overrides LibreOffice's profile directory.
    """
    program_directory = libreoffice.find_program_directory()
    hosts: dict[str, Spreadsheet | None] = {
        "excel": excel.Profile.from_environment() if sys.platform == "win32" else None,
        "libreoffice": libreoffice.Profile(program_directory, profile)
        if program_directory
        else None,
    }
    selected = {name: host for name, host in hosts.items() if only in (None, name)}
    notes = [_NOT_FOUND_MESSAGES[name] for name, host in selected.items() if host is None]
    return [host for host in selected.values() if host], notes
