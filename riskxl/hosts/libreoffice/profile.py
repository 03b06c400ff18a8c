"""Installs the extension in a LibreOffice user profile, and removes it, with unopkg."""

import os
import re
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from riskxl.errors import InputError
from riskxl.hosts.checks import Check, check_module_starts
from riskxl.hosts.libreoffice import oxt
from riskxl.io.atomic import write_atomically

_LAST_UNSUPPORTED_RELEASE = (7, 4)


def find_program_directory() -> Path | None:
    """Return the directory of soffice, or None. The working directory is never searched."""
    default_directories = {
        "win32": [Path(os.environ.get("PROGRAMFILES", "C:/Program Files"), "LibreOffice/program")],
        "darwin": [Path("/Applications/LibreOffice.app/Contents/MacOS")],
    }
    directories = [*map(Path, os.get_exec_path()), *default_directories.get(sys.platform, [])]
    candidates = (
        directory / _get_executable_name("soffice")
        for directory in directories
        if directory.is_absolute()
    )
    return next((program.resolve().parent for program in candidates if program.is_file()), None)


def _get_executable_name(program: str) -> str:
    return f"{program}.com" if sys.platform == "win32" else program


@dataclass(frozen=True)
class Profile:
    """The profile in `directory`, or the user's default one. `programs` contains soffice."""

    programs: Path
    directory: Path | None = None
    name = "LibreOffice"

    def build_command(self, program: str, *arguments: str) -> list[str]:
        profile_option = (
            [f"-env:UserInstallation={self.directory.resolve().as_uri()}"] if self.directory else []
        )
        return [str(self.programs / _get_executable_name(program)), *arguments, *profile_option]

    def install(self) -> None:
        with tempfile.TemporaryDirectory() as temp_directory:
            file = Path(temp_directory, oxt.FILE_NAME)
            write_atomically(file, oxt.build())
            file.chmod(0o644)
            file.parent.chmod(0o755)
            self._run_unopkg("add", "--force", str(file))

    def uninstall(self) -> bool:
        """Remove the extension. Returns whether it was installed."""
        if was_installed := self._get_extension_status() is not None:
            self._run_unopkg("remove", oxt.IDENTIFIER)
        return was_installed

    def run_checks(self) -> Iterator[Check]:
        entry = self._get_extension_status()
        state = "disabled, or built for another Python or riskxl" if entry else "not installed"
        problem = f"It is {state}. Close LibreOffice and run `riskxl addin install`."
        is_current = entry and entry.groups() == (oxt.compute_version(), "yes")
        yield Check("the extension is installed for this Python", None if is_current else problem)
        directories = (self.programs, self.programs.parent / "Resources")
        has_python = any((directory / "pythonloader.py").is_file() for directory in directories)
        problem = "Install that part of LibreOffice; on Debian and Ubuntu it is python3-uno."
        yield Check("it can run Python extensions", None if has_python else problem)
        release = re.search(r"(\d+)\.(\d+)", self._run("soffice", "--version").stdout)
        is_old = release and tuple(map(int, release.groups())) <= _LAST_UNSUPPORTED_RELEASE
        problem = "7.4 and earlier show #NAME? for them. Upgrade: riskxl is tested on 25.2."
        yield Check("it knows an add-in's functions in xlsx files", problem if is_old else None)
        remedy = "Install riskxl with pip, not by PYTHONPATH."
        yield check_module_starts("riskxl's Python starts", oxt.WORKER, remedy)
        yield self._check_terminal_environment()

    def _check_terminal_environment(self) -> Check:
        """Check PATH: with no bundled Python, LibreOffice loads the first one's library."""
        python_path = shutil.which("python3")
        is_bundled = sys.platform != "linux" or any(self.programs.glob("python-core-*"))
        home = Path(python_path).parent.parent if python_path and not is_bundled else None
        is_foreign_python = (
            home and home not in (Path("/"), Path("/usr")) and any(home.glob("lib/python3*"))
        )
        problem = (
            f"{python_path} comes first on PATH, and a LibreOffice started from here would crash. "
            "Start LibreOffice from the desktop's menu, or deactivate this environment first."
        )
        subject = "it can be started from this terminal"
        return Check(subject, problem if is_foreign_python else None, is_warning=True)

    def _get_extension_status(self) -> re.Match[str] | None:
        """Match the installed extension's version and its enabled flag ("yes" or "no")."""
        identifier = re.escape(oxt.IDENTIFIER)
        entry = rf"^Identifier: {identifier}\s+Version: (\S+).*?is registered: (\w+)"
        return re.search(entry, self._run_unopkg("list"), re.MULTILINE | re.DOTALL)

    def _run(
        self, program: str, *arguments: str, **options: Any
    ) -> subprocess.CompletedProcess[str]:
        return subprocess.run(
            self.build_command(program, *arguments),
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            errors="replace",
            cwd=self.programs,
            **options,
        )

    def _run_unopkg(self, *arguments: str) -> str:
        process = self._run("unopkg", *arguments, **self._get_owner_options())
        if process.returncode:
            output = " ".join(f"{process.stdout} {process.stderr}".split())
            raise InputError(
                f"unopkg could not {arguments[0]} extensions: {output}",
                "Close LibreOffice and try again.",
            )
        return process.stdout

    def _get_owner_options(self) -> dict[str, Any]:
        """Return the `subprocess` options that run unopkg, which refuses root, as the owner."""
        if sys.platform == "win32" or os.geteuid() != 0:
            return {}
        owner = self.directory.stat() if self.directory and self.directory.exists() else None
        if not owner or owner.st_uid == 0:
            raise InputError(
                "unopkg does not install for root.",
                "Run this as the user who will open the workbooks, or name that user's profile "
                "with --profile.",
            )
        environment = os.environ | {"HOME": str(self.directory)}
        return {"user": owner.st_uid, "group": owner.st_gid, "extra_groups": [], "env": environment}
