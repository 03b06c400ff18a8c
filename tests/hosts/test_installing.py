"""Build, install, uninstall and doctor, against temporary profiles."""

import sys
import venv
import zipfile

import pytest
from typer.testing import CliRunner

from riskxl.cli.addin import app
from riskxl.hosts import checks, interpreter
from riskxl.hosts.libreoffice import profile as calc
from tests.support import libreoffice


def run_addin(*arguments):
    return CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)


def test_build_writes_both_add_ins(riskxl, tmp_path):
    assert riskxl("addin", "build", tmp_path / "new folder").returncode == 0
    built = sorted((tmp_path / "new folder").iterdir())
    assert [file.name for file in built] == ["riskxl.oxt", "riskxl.xlam"]
    assert all(map(zipfile.is_zipfile, built))
    assert "cannot be created" in riskxl("addin", "build", built[0]).stderr


def test_libreoffice_install_doctor_and_uninstall(monkeypatch):
    options = (
        "--only",
        "libreoffice",
        "--profile",
        libreoffice.create_empty_profile("Zoë's été").directory,
    )
    for _ in range(2):
        assert run_addin("install", *options).exit_code == 0
    with monkeypatch.context() as patch:
        patch.setattr(interpreter, "build_command", lambda _: [sys.executable, "-m", "gone"])
        result = run_addin("doctor", *options)
    assert result.exit_code == 1
    assert "built for another Python" in result.stdout and "No module named gone" in result.stdout
    assert "removed" in run_addin("uninstall", *options).stdout
    result = run_addin("uninstall", *options)
    assert (result.exit_code, result.stdout) == (0, "LibreOffice: was not installed.\n")


@pytest.mark.skipif(sys.platform == "win32", reason="it stands shell scripts in for LibreOffice")
def test_doctor_detects_old_libreoffice_without_python(tmp_path, monkeypatch):
    for program, banner in (("soffice", "LibreOffice 7.4.7.2"), ("unopkg", "none")):
        (tmp_path / program).write_text(f"#!/bin/sh\necho {banner}\n")
        (tmp_path / program).chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.setattr(calc.os, "geteuid", lambda: 1000)
    output = run_addin("doctor", "--only", "libreoffice").stdout
    assert all(expected in output for expected in ("is not installed", "python3-uno", "Upgrade"))


@pytest.mark.skipif(sys.platform != "linux", reason="elsewhere LibreOffice has its own Python")
def test_active_virtual_environment_is_a_warning(tmp_path, monkeypatch):
    options = ("--only", "libreoffice", "--profile", libreoffice.create_empty_profile().directory)
    venv.create(tmp_path, symlinks=True)
    monkeypatch.setenv("PATH", str(tmp_path / "bin"), prepend=":")
    result = run_addin("install", *options)
    assert result.exit_code == 0
    assert "CAUTION" in result.stdout and "deactivate" in result.stdout
    monkeypatch.setenv("PATH", "/usr/bin", prepend=":")
    assert "CAUTION" not in run_addin("doctor", *options).stdout


@pytest.mark.skipif(sys.platform != "linux", reason="it is about a platform without Excel")
def test_install_without_hosts_lists_alternatives(tmp_path, monkeypatch):
    (tmp_path / "soffice").touch()
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PATH", ".")
    result = run_addin("install")
    assert result.exit_code == 1
    assert "only in Excel for Windows" in result.stderr and "riskxl run" in result.stderr
    assert "LibreOffice: not found" in result.stderr


def test_module_check_times_out(monkeypatch):
    monkeypatch.setattr(checks, "START_TIMEOUT_SECONDS", 0.2)
    check = checks.check_module_starts("it starts", "timeit", "Retry.", ["while True: pass"])
    assert check.problem == "It timed out after 0.2 s. Retry."
