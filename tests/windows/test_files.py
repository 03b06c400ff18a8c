"""The Windows branches of atomic writes, permissions and locking."""

import subprocess
import sys

import ntsecuritycon
import pytest
import win32api
import win32security

from riskxl.errors import InputError
from riskxl.io import atomic
from riskxl.io.backup import replace_keeping_backup
from tests.support.file_handles import list_files, open_like_excel

EVERYONE = win32security.ConvertStringSidToSid("S-1-1-0")
DACL = win32security.DACL_SECURITY_INFORMATION
LOCK_HOLDER = """
import pathlib, sys, time
from riskxl.io.atomic import lock_file
with lock_file(pathlib.Path(sys.argv[1])):
    print("locked", flush=True)
    time.sleep(60)
"""


@pytest.fixture
def register(tmp_path):
    path = tmp_path / "Zoë Ł.xlsx"
    path.write_bytes(b"old")
    return path


def set_public(path, is_public):
    token = win32security.OpenProcessToken(win32api.GetCurrentProcess(), win32security.TOKEN_QUERY)
    user, _ = win32security.GetTokenInformation(token, win32security.TokenUser)
    acl, descriptor = win32security.ACL(), win32security.SECURITY_DESCRIPTOR()
    acl.AddAccessAllowedAce(win32security.ACL_REVISION, ntsecuritycon.FILE_ALL_ACCESS, user)
    if is_public:
        acl.AddAccessAllowedAce(
            win32security.ACL_REVISION, ntsecuritycon.FILE_GENERIC_READ, EVERYONE
        )
    descriptor.SetSecurityDescriptorDacl(True, acl, False)
    win32security.SetFileSecurity(str(path), DACL, descriptor)


def has_public_entry(path):
    acl = win32security.GetFileSecurity(str(path), DACL).GetSecurityDescriptorDacl()
    return any(acl.GetAce(index)[2] == EVERYONE for index in range(acl.GetAceCount()))


@pytest.mark.parametrize("is_public", [False, True])
def test_replacement_backup_and_report_have_the_original_acl(register, is_public):
    set_public(register, is_public)
    backup = replace_keeping_backup(register, b"old", b"new", "Q1")
    report = register.with_name("report.html")
    atomic.write_atomically(report, b"report", register)
    files = [register, backup, report]
    assert [file.read_bytes() for file in files] == [b"new", b"old", b"report"]
    assert list(map(has_public_entry, files)) == [is_public] * 3
    assert set(register.parent.iterdir()) == set(files)


def test_public_report_of_a_private_register_becomes_private(register):
    report = register.with_name("report.html")
    report.write_bytes(b"old")
    set_public(report, True)
    set_public(register, False)
    atomic.write_atomically(report, b"new", register)
    assert not has_public_entry(report)


def test_open_file_is_left_unchanged(register):
    with open_like_excel(register), pytest.raises(InputError, match="Close it"):
        replace_keeping_backup(register, b"old", b"new", "Q1")
    assert register.read_bytes() == b"old"
    assert list_files(register.parent) == [register]


def test_read_only_file_is_left_unchanged(register):
    register.chmod(0o444)
    with pytest.raises(InputError, match="read-only"):
        replace_keeping_backup(register, b"old", b"new", "Q1")
    assert register.read_bytes() == b"old"


def test_lock_excludes_another_process_until_it_is_killed(register, monkeypatch):
    command = [sys.executable, "-c", LOCK_HOLDER, register]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as holder:
        try:
            assert holder.stdout.readline() == "locked\n"
            with monkeypatch.context() as patch, pytest.raises(InputError, match="locked by"):
                patch.setattr(atomic, "LOCK_TIMEOUT_SECONDS", 0.2)
                replace_keeping_backup(register, b"old", b"new", "Q1")
        finally:
            holder.kill()
    backup = replace_keeping_backup(register, b"old", b"new", "Q1")
    assert set(register.parent.iterdir()) == {register, backup}
