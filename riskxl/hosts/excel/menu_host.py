"""The parts of the menu's host that are particular to Excel. MenuHost.cls has the rest."""

from collections.abc import Sequence
from pathlib import PureWindowsPath

from riskxl.hosts.checks import Check
from riskxl.hosts.menu.host import Host, ListEntry
lazy from riskxl.hosts.excel.client import check_probe_result
lazy from riskxl.hosts.excel.profile import Profile

_TEXT_SUFFIXES = (".csv", ".tsv", ".txt")
_MAX_SHEET_NAME_LENGTH = 31  # Excel's limit.


class ExcelHost(Host):
    name = "Excel"

    def show_diagnostics(self, heading: str, entries: Sequence[ListEntry]) -> None:
        """List `entries` in a new workbook, with a hyperlink to each cell."""
        file = PureWindowsPath(self.get_location())
        # Excel names the one sheet of a text file after the file.
        text_sheet = file.stem[:_MAX_SHEET_NAME_LENGTH] * (file.suffix.lower() in _TEXT_SUFFIXES)
        fields: list[str] = []
        for severity, address, text in entries:
            sheet, reference = (address.sheet, address.reference) if address else ("", "")
            fields += [severity, text_sheet or sheet, reference, text]
        self._call("show_diagnostics", heading, *fields)

    def run_checks(self) -> Sequence[Check]:
        problem = check_probe_result(float(self._call("call_probe")))
        call = Check("a call from Excel gives the right result", problem)
        return [call, *Profile.from_environment().check_installation()]
