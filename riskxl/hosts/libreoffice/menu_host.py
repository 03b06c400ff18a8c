"""The parts of the menu's host that are particular to LibreOffice. The extension has the rest."""

from collections.abc import Sequence
from math import isclose

from riskxl.hosts.checks import Check
from riskxl.hosts.menu.host import Host, ListEntry
lazy from riskxl.hosts.libreoffice import oxt

_PROBE_RESULT = 0.018 / 0.067  # Derived: Bayes' rule for BAYES_FLIP(0.02, 0.9, 0.05).
_REINSTALL = "Close LibreOffice and run `riskxl addin install`."


class LibreOfficeHost(Host):
    name = "LibreOffice"

    def show_diagnostics(self, heading: str, entries: Sequence[ListEntry]) -> None:
        fields: list[str] = []
        for severity, address, text in entries:
            sheet, reference = (address.sheet, address.reference) if address else ("", "")
            fields += [severity, sheet, reference, text]
        self._call("show_diagnostics", heading, *fields)

    def run_checks(self) -> Sequence[Check]:
        """Check from inside: unopkg would wait for this LibreOffice, which is waiting for us."""
        is_current = self._call("get_version") == oxt.compute_version()
        result = float(self._call("call_probe"))
        return [
            Check(
                "the extension is installed for this Python",
                None if is_current else f"It was built for another riskxl. {_REINSTALL}",
            ),
            Check(
                "a call from LibreOffice gives the right result",
                None if isclose(result, _PROBE_RESULT) else f"It gave {result}. {_REINSTALL}",
            ),
        ]
