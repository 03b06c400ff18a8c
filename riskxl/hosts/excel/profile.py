"""Installs and checks the add-in in the user's XLSTART, which Excel loads and trusts."""

import os
import sys
import sysconfig
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from zipfile import BadZipFile

from pyopenvba import ExcelFile
from pyopenvba.exceptions import PyOpenVBAError

from riskxl.errors import InputError
from riskxl.hosts.checks import Check, check_module_starts
from riskxl.hosts.excel import addin, policies, xlwings_vba
from riskxl.io.atomic import write_atomically

_CLIENT = "riskxl.hosts.excel.client"
_REINSTALL = "Close Excel and run `riskxl addin install`."


@dataclass(frozen=True)
class Profile:
    """A Windows user's settings; `directory` is their %APPDATA%."""

    directory: Path
    name = "Excel"

    @classmethod
    def from_environment(cls) -> Profile:
        return cls(Path(os.environ["APPDATA"]))

    @property
    def file(self) -> Path:
        return self.directory / "Microsoft" / "Excel" / "XLSTART" / addin.FILE_NAME

    def install(self) -> None:
        content = addin.build()
        with _translate_os_errors(self.file):
            self.file.parent.mkdir(parents=True, exist_ok=True)
        write_atomically(self.file, content)

    def uninstall(self) -> bool:
        """Remove the add-in, and return whether it was installed."""
        was_installed = self.file.exists()
        with _translate_os_errors(self.file):
            self.file.unlink(missing_ok=True)
        return was_installed

    def run_checks(self) -> Iterator[Check]:
        yield from self.check_installation()
        yield _check_call()

    def check_installation(self) -> Iterator[Check]:
        """The checks that start no process."""
        platform = sysconfig.get_platform()
        problem = (
            f"This Python is for {platform}, which lacks some of riskxl's libraries. Use the "
            "riskxl installer or an x64 Python, also on an ARM computer."
        )
        yield Check("Python is x64", None if platform == "win-amd64" else problem)
        yield Check(
            "the add-in is installed for this Python and this xlwings", self._check_staleness()
        )
        duplicate = self.directory / "Microsoft" / "AddIns" / addin.FILE_NAME
        problem = f"Delete {duplicate}: Excel loads one add-in of a name, and links formulas to it."
        yield Check("there is one copy of it", problem if duplicate.exists() else None)
        missing = [dll for dll in map(xlwings_vba.find_dll, (32, 64)) if not dll.is_file()]
        problem = (
            f"Missing: {', '.join(map(str, missing))}. Close Excel, then run the riskxl installer "
            "again or `pip install --force-reinstall --only-binary xlwings xlwings`."
        )
        yield Check("xlwings' DLLs are in place", problem if missing else None)
        yield Check("Python is outside OneDrive", _check_onedrive())
        yield from policies.check_policies(self.file.parent)

    def _check_staleness(self) -> str | None:
        if not self.file.is_file():
            return f"{self.file} is not there. {_REINSTALL}"
        try:
            with ExcelFile(self.file) as book:
                installed = book.vba_modules()
        except PyOpenVBAError, BadZipFile:
            return f"{self.file} is damaged. {_REINSTALL}"
        if all(
            installed.get(name, "").endswith(code) for name, code in addin.build_modules().items()
        ):
            return None
        return f"It was built for another Python, or another riskxl or xlwings. {_REINSTALL}"


def _check_call() -> Check:
    """Make one call through the DLL and COM, in a child process so that it can time out."""
    subject = "a call through xlwings' DLL and COM gives the right result"
    remedy = (
        "Run the riskxl installer again or, if you installed with pip, `pip install "
        "--force-reinstall pywin32`. If that does not help, ask your administrator whether "
        "security software blocks Python."
    )
    arguments = str(xlwings_vba.find_dll(64)), addin.build_server_command()
    call = check_module_starts(subject, _CLIENT, remedy, arguments)
    # The DLL reports only that the server exited. Run alone, the server prints the cause.
    if call.problem and (server := check_module_starts(subject, addin.SERVER, remedy)).problem:
        return server
    return call


@contextmanager
def _translate_os_errors(file: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise InputError(f"{file}: {error.strerror}. Close Excel and try again.") from None


def _check_onedrive() -> str | None:
    roots = [root for name, root in os.environ.items() if name.upper().startswith("ONEDRIVE")]
    for path in (Path(sys.prefix), Path(__file__).parents[2]):
        if any(root and path.is_relative_to(root) for root in roots):
            return (
                f"{path} is under OneDrive, which may lock its files or keep them only online. "
                "Install riskxl in a directory that is not synchronised. Workbooks may stay there."
            )
    return None
