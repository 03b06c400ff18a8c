"""The doctor's result type, and the checks that do not depend on the host."""

import subprocess
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from riskxl.errors import error_context
from riskxl.hosts import interpreter, links

MAX_FAST_CALL_COUNT = 2_000
START_TIMEOUT_SECONDS = 75  # Derived: xlwings' DLL waits 60 s for its server.


class Check(NamedTuple):
    """The result of checking `subject`. `problem` gives the cause and remedy, or is None."""

    subject: str
    problem: str | None
    is_warning: bool = False

    def format(self, host: str) -> str:
        if not self.problem:
            return f"ok      {host}: {self.subject}"
        status = "CAUTION" if self.is_warning else "FAILED "
        return f"{status} {host}: {self.subject}\n        {self.problem}"


def check_module_starts(
    subject: str, module: str, remedy: str, arguments: Sequence[str] = ()
) -> Check:
    """Run `module` with no input, with the interpreter options that the spreadsheet uses."""
    # A pipe would block past the timeout for as long as any descendant process held it open.
    with tempfile.TemporaryFile("w+", encoding="utf-8", errors="replace") as stderr:
        try:
            process = subprocess.run(
                [*interpreter.build_command(module), *arguments],
                stdin=subprocess.DEVNULL,
                stdout=subprocess.DEVNULL,
                stderr=stderr,
                timeout=START_TIMEOUT_SECONDS,
            )
        except subprocess.TimeoutExpired:
            return Check(subject, f"It timed out after {START_TIMEOUT_SECONDS} s. {remedy}")
        stderr.seek(0)
        last_line = (stderr.read().strip() or f"exit code {process.returncode}").splitlines()[-1]
    return Check(subject, f"It stops with: {last_line}. {remedy}" if process.returncode else None)


def check_workbook(path: Path) -> Iterator[Check]:
    _, package = links.open_package(path)
    with error_context(str(path)):
        calls = links.count_calls(package)
        broken_count = links.repair_links(package, keep_startup_links=True)
        startup_count = links.repair_links(package)
    subject = f"{path.name} calls riskxl by plain names"
    if broken_count:
        problem = (
            f"Formulas that Excel tied to one machine's add-in: {broken_count:,}. They work only "
            "there. Run `riskxl addin mend` on the file, or press Mend links in Excel."
        )
        yield Check(subject, problem)
    else:
        warning = (
            f"Formulas linked to the add-in in XLSTART: {startup_count:,}. They work in any Excel "
            "that has riskxl. For LibreOffice, run `riskxl addin mend` on the file."
        )
        yield Check(subject, warning if startup_count else None, is_warning=True)
    problem = (
        f"{calls:,} cells each make a call to Python. Give one formula whole columns in place of "
        "filling it down, or use REGISTER_ASSESS."
    )
    yield Check(
        f"{path.name} recalculates quickly", problem if calls > MAX_FAST_CALL_COUNT else None
    )
