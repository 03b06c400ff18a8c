"""Tests of the installed package on Windows or Wine. They change the registry and XLSTART."""

import os
import subprocess
import sys
import sysconfig
import tempfile
from pathlib import Path

import pytest

if not (sys.platform == "win32" and os.environ.get("RISKXL_DISPOSABLE_WINDOWS")):
    collect_ignore_glob = ["*"]
elif not os.environ.get("RISKXL_INSTALLERS"):  # installer/test sets it.
    collect_ignore = ["test_installer.py"]


@pytest.fixture
def run_riskxl(tmp_path):
    """Runs riskxl.exe in `tmp_path`, checks its exit code, and returns its stdout and stderr."""

    def run(*arguments, expected_code=0, program=None):
        # Under Wine, a system process that the command starts could hold a pipe open.
        with tempfile.TemporaryFile("w+", encoding="utf-8", errors="replace") as stream:
            process = subprocess.run(
                [program or Path(sysconfig.get_path("scripts"), "riskxl.exe"), *arguments],
                cwd=tmp_path,
                env=os.environ | {"PYTHONUTF8": "1"},  # The default from Python 3.15.
                stdout=stream,
                stderr=stream,
                timeout=170,
            )
            stream.seek(0)
            output = stream.read()
        assert process.returncode == expected_code, output
        assert "Traceback" not in output
        return output

    return run


@pytest.fixture
def installed_xlam():
    return Path(os.environ["APPDATA"], "Microsoft", "Excel", "XLSTART", "riskxl.xlam")
