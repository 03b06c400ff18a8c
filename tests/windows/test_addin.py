"""The add-in's installation and doctor, against the real XLSTART, registry, DLL and COM."""

import sys
import sysconfig
import winreg

import pytest
import pywintypes
import win32api

from riskxl.errors import InputError
from riskxl.hosts.excel import addin, xlwings_vba
from riskxl.hosts.excel.profile import Profile
from tests.support import com_client
from tests.support.excel import Excel
from tests.support.file_handles import list_files, open_like_excel

DEFENDER = r"HKEY_LOCAL_MACHINE\Software\Policies\Microsoft\Windows Defender"
CHILD_PROCESS_RULE = "d4f940ab-401b-4efc-aadc-ad5f3c50688a"
RULE_VALUE = rf"{DEFENDER}\Windows Defender Exploit Guard\ASR\Rules\{CHILD_PROCESS_RULE}"
USER = r"HKEY_CURRENT_USER\Software\Microsoft\Office\16.0"
POLICY = r"HKEY_CURRENT_USER\Software\Policies\Microsoft\Office\16.0"
CLOUD = r"HKEY_CURRENT_USER\Software\Policies\Microsoft\Cloud\Office\16.0"
SIGNATURE = r"excel\security\requireaddinsig"
POLICY_ONLY = {rf"{POLICY}\common\security\trusted locations\allow user locations": 0}
LOCATION = rf"{POLICY}\excel\security\trusted locations\location3"


@pytest.fixture
def profile():
    profile = Profile.from_environment()
    profile.install()
    yield profile
    profile.uninstall()


@pytest.fixture
def set_registry_value(request):
    def set_value(path, value):
        hive, *parts, name = path.split("\\")
        key = winreg.CreateKey(getattr(winreg, hive), "\\".join(parts))
        kind = winreg.REG_DWORD if isinstance(value, int) else winreg.REG_EXPAND_SZ
        winreg.SetValueEx(key, name, 0, kind, value)
        request.addfinalizer(lambda: winreg.DeleteValue(key, name))

    return set_value


def join_problems(checks):
    return "\n".join(check.problem for check in checks if check.problem)


def test_install_call_doctor_and_uninstall(run_riskxl, installed_xlam):
    assert "Excel: installed" in run_riskxl("addin", "install", "--only", "excel")
    excel = Excel(installed_xlam, com_client.activate_server)
    assert excel.call("FAIR_ALE", 2, 1000) == 2000
    ribbon_report = "".join(excel.run_action("doctor"))
    assert "ok      Excel: a call from Excel" in ribbon_report and "FAILED" not in ribbon_report
    report = run_riskxl("addin", "doctor", "--only", "excel")
    assert "ok      Excel: a call through xlwings' DLL and COM" in report
    other_file = installed_xlam.with_name("PERSONAL.XLSB")
    other_file.touch()
    assert "removed" in run_riskxl("addin", "uninstall", "--only", "excel")
    assert list_files(installed_xlam.parent) == [other_file]


def test_loaded_add_in_is_neither_replaced_nor_removed(profile):
    with open_like_excel(profile.file):
        for operation in (profile.install, profile.uninstall):
            with pytest.raises(InputError, match="Close"):
                operation()
    assert join_problems(profile.check_installation()) == ""


def test_doctor_detects_a_stale_damaged_or_missing_add_in(profile, monkeypatch):
    monkeypatch.setattr(addin, "build_server_command", lambda: "another python")
    assert "built for another Python" in join_problems(profile.check_installation())
    profile.file.write_bytes(b"half a file")
    assert "damaged" in join_problems(profile.check_installation())
    assert profile.uninstall() and not profile.uninstall()
    assert "is not there" in join_problems(profile.check_installation())


def test_doctor_gives_a_remedy_for_each_common_failure(tmp_path, monkeypatch):
    duplicate = tmp_path / "Microsoft" / "AddIns" / "riskxl.xlam"
    duplicate.parent.mkdir(parents=True)
    duplicate.touch()
    monkeypatch.setenv("OneDriveCommercial", sys.prefix)
    monkeypatch.setattr(sysconfig, "get_platform", lambda: "win-arm64")
    monkeypatch.setattr(xlwings_vba, "find_dll", lambda bits: tmp_path / f"xlwings{bits}.dll")
    problems = join_problems(Profile(tmp_path).check_installation())
    for expected in ("x64 Python", f"Delete {duplicate}", "xlwings64.dll", "under OneDrive"):
        assert expected in problems


def test_doctor_reports_why_the_server_exits(profile, monkeypatch):
    monkeypatch.setattr(addin, "SERVER", "missing_server")
    assert "No module named missing_server" in join_problems(profile.run_checks())


@pytest.mark.parametrize(
    ("values", "expected"),
    [
        ({RULE_VALUE: "1"}, "child processes"),
        ({RULE_VALUE: "2"}, ""),  # Audit mode.
        ({rf"{DEFENDER}\Policy Manager\ASRRules": f"x=2|{CHILD_PROCESS_RULE.upper()}=1"}, "child"),
        ({rf"{USER}\{SIGNATURE}": 1}, "signed"),
        ({rf"{USER}\{SIGNATURE}": 1, rf"{POLICY}\{SIGNATURE}": 0}, ""),
        ({rf"{POLICY}\{SIGNATURE}": 0, rf"{CLOUD}\{SIGNATURE}": 1}, "signed"),
        ({rf"{POLICY}\common\vbaoff": 1}, "VBA is disabled"),
        (POLICY_ONLY, "only locations set by policy"),
        (POLICY_ONLY | {rf"{LOCATION}\path": "%APPDATA%\\Microsoft\\Excel\\xlstart\\"}, ""),
        (POLICY_ONLY | {rf"{LOCATION}\path": "%APPDATA%"}, "only locations set by policy"),
        (POLICY_ONLY | {rf"{LOCATION}\path": "%APPDATA%", rf"{LOCATION}\allowsubfolders": 1}, ""),
    ],
)
def test_doctor_reads_the_policies(profile, set_registry_value, values, expected):
    for path, value in values.items():
        set_registry_value(path, value)
    problems = join_problems(profile.check_installation())
    assert expected in problems
    assert ("administrator" in problems) == bool(expected)


def test_interpreter_path_outside_the_code_page_is_shortened_or_refused(tmp_path, monkeypatch):
    python = tmp_path / "Łukasz 数" / "python.exe"
    python.parent.mkdir()
    python.touch()
    monkeypatch.setattr(sys, "executable", str(python))
    if (short_path := win32api.GetShortPathName(str(python))).isascii():
        assert addin.build_server_command().startswith(f'"{short_path}" -E -P')
    monkeypatch.setattr(win32api, "GetShortPathName", str)  # A volume without short names.
    with pytest.raises(InputError, match="outside this Windows' code page"):
        addin.build_server_command()


def test_killed_server_fails_at_most_one_call(profile):
    excel = Excel(profile.file, com_client.activate_server)
    assert excel.call("FAIR_ALE", 2, 1000) == 2000
    with pytest.raises(pywintypes.com_error):
        excel.machine.server.CallUDF("riskxl.hosts.excel.ribbon", "kill_server", ())
    assert excel.call("FAIR_ALE", 2, 1000) in (2000, "#VALUE!")
    assert excel.call("FAIR_ALE", 2, 1000) == 2000
