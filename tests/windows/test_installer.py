"""The installers that installer/test builds: a current one, and an earlier version 0.0.1."""

import os
import site
import subprocess
import time
import winreg
from contextlib import suppress
from pathlib import Path

import pytest
import pywintypes
import win32con
import win32gui
from win32com.shell import shell, shellcon

import riskxl
from riskxl.hosts.excel import client, xlwings_vba
from tests.support import com_client
from tests.support.excel import Excel
from tests.support.file_handles import open_like_excel

UNINSTALL_KEY = r"Software\Microsoft\Windows\CurrentVersion\Uninstall\riskxl"
DEFAULT_DIRECTORY = Path(os.environ["LOCALAPPDATA"], "Programs", "riskxl")
START_MENU = Path(shell.SHGetFolderPath(0, shellcon.CSIDL_PROGRAMS, None, 0))
SHORTCUT = START_MENU / "riskxl Command Prompt.lnk"
TIMEOUT_SECONDS = 280


def find_installer(version):
    [installer] = Path(os.environ["RISKXL_INSTALLERS"], version).glob("*.exe")
    return installer


def install_silently(version, options=""):
    command = f'"{find_installer(version)}" /S {options}'  # /D= takes no quotes.
    return subprocess.run(command, timeout=TIMEOUT_SECONDS).returncode


def read_registration(name):
    with (
        suppress(FileNotFoundError),
        winreg.OpenKey(winreg.HKEY_CURRENT_USER, UNINSTALL_KEY) as key,
    ):
        return winreg.QueryValueEx(key, name)[0]


def wait_until(predicate):
    deadline = time.monotonic() + TIMEOUT_SECONDS
    while not predicate():
        assert time.monotonic() < deadline, f"timed out after {TIMEOUT_SECONDS} s"
        time.sleep(0.5)


def uninstall_silently():
    """The uninstaller returns at once, and continues from a temporary copy."""
    subprocess.run(read_registration("QuietUninstallString"), timeout=TIMEOUT_SECONDS, check=True)
    wait_until(lambda: read_registration("InstallLocation") is None)


def press_default_button():
    with suppress(pywintypes.error):  # The window is not open yet, or has closed.
        window = win32gui.FindWindow("#32770", None)
        if win32gui.IsWindowEnabled(win32gui.GetDlgItem(window, win32con.IDOK)):
            win32gui.PostMessage(window, win32con.WM_COMMAND, win32con.IDOK, 0)


def test_interactive_install_and_uninstall(run_riskxl, installed_xlam, tmp_path, request):
    # A user's own packages must not shadow the installer's.
    user_package = Path(site.getusersitepackages(), "numpy.py")
    user_package.parent.mkdir(parents=True, exist_ok=True)
    user_package.write_text("raise ImportError('the user site was imported')")
    request.addfinalizer(user_package.unlink)
    process = subprocess.Popen([find_installer("current")])
    wait_until(lambda: press_default_button() or process.poll() is not None)
    assert process.returncode == 0
    assert installed_xlam.exists() and SHORTCUT.exists()
    command = DEFAULT_DIRECTORY / "bin" / "riskxl.cmd"
    run_riskxl("addin", "doctor", program=command)
    run_riskxl("new", "example_register", program=command)
    run_riskxl("run", "example_register.xlsx", "--out", "report.xlsx", program=command)
    assert (tmp_path / "report.xlsx").exists()
    uninstall_silently()
    assert not any(path.exists() for path in (DEFAULT_DIRECTORY, installed_xlam, SHORTCUT))


def test_silent_upgrade_and_uninstall_keep_workbooks(installed_xlam, tmp_path):
    directory = tmp_path / "Zoë's tools"
    obsolete_module = directory / "runtime" / "Lib" / "site-packages" / "riskxl" / "obsolete.py"
    assert install_silently("earlier", f"/D={directory}") == 0
    assert obsolete_module.exists()
    workbooks = [directory / "a.xlsx", directory / "runtime" / "b.xlsx"]
    personal_workbook = installed_xlam.with_name("PERSONAL.XLSB")
    for workbook in (*workbooks, personal_workbook):
        workbook.write_bytes(b"a workbook")

    with open_like_excel(installed_xlam):
        assert install_silently("current") == 2
    server_command = f'"{directory / "runtime" / "python.exe"}" -c input()'
    with subprocess.Popen(server_command, stdin=subprocess.PIPE) as server:
        assert install_silently("current") == 2
        server.communicate(b"\n")
    assert read_registration("DisplayVersion") == "0.0.1" and obsolete_module.exists()

    assert install_silently("current") == 0
    assert read_registration("DisplayVersion") == riskxl.__version__
    assert read_registration("InstallLocation") == str(directory)
    assert not obsolete_module.exists()

    # This process loads its own copy of the DLL, so that it does not lock the installed one.
    dll = str(xlwings_vba.find_dll(64))
    excel = Excel(installed_xlam, lambda _, *arguments: com_client.activate_server(dll, *arguments))
    assert excel.call("FAIR_ALE", 2, 1000) == pytest.approx(2000)
    assert Path(excel.machine.loaded[0]).parent == directory / "runtime"
    assert str(directory) in excel.machine.started[0]
    com_client.activate_server(dll, excel.machine.started[0], client.STOP)
    time.sleep(2)  # The server's exit is asynchronous.

    uninstall_silently()
    assert set(directory.rglob("*")) == {*workbooks, directory / "runtime"}
    assert list(installed_xlam.parent.iterdir()) == [personal_workbook]
