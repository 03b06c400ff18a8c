"""Concurrent updates, permissions, and the files that --out may replace."""

import os
import stat
import struct
import subprocess
import sys
import tempfile
from contextlib import contextmanager
from pathlib import Path

import openpyxl
import pytest

from riskxl.io import atomic
from riskxl.io.history import read_periods
from tests.support.register_workbooks import make_risk_row, write_workbook

linux_only = pytest.mark.skipif(sys.platform != "linux", reason="needs POSIX modes and ACLs")
root_only = pytest.mark.skipif(
    sys.platform != "linux" or os.geteuid() != 0, reason="needs to change a file's owner"
)
OWNER, COLLEAGUE, GROUP = 4001, 4002, 5001
ACL = "system.posix_acl_access"

# Each process computes its workbook, waits for stdin to close, and then writes slowly.
SYNCHRONIZED_UPDATE = """
import sys, time
from riskxl.cli.app import main
from riskxl.io.xlsx import recording
record = recording.prepare_recording
def record_and_wait(*arguments):
    result = record(*arguments)
    print("ready", flush=True)
    sys.stdin.read()
    return result
recording.prepare_recording = record_and_wait
sys.addaudithook(lambda event, _: event == "os.rename" and time.sleep(0.2))
main()
"""


@pytest.fixture
def book(tmp_path):
    return write_workbook(tmp_path / "book.xlsx", [make_risk_row("A", 2)])


@pytest.fixture
def csv(tmp_path):
    path = tmp_path / "risks.csv"
    path.write_text("ID,Frequency,Loss\nA,2,1000\n")
    return path


def get_access(path):
    status = path.stat()
    return status.st_uid, status.st_gid, stat.S_IMODE(status.st_mode)


def build_acl(reader_uid):
    """user::rw-, user:reader_uid:r--, group::---, mask::r--, other::---, as Linux stores it."""
    entries = [(1, 6, -1), (2, 4, reader_uid), (4, 0, -1), (16, 4, -1), (32, 0, -1)]
    return struct.pack("<I", 2) + b"".join(struct.pack("<HHi", *entry) for entry in entries)


@contextmanager
def switch_user(uid, groups):
    original_gid, original_groups = os.getegid(), os.getgroups()
    os.setgroups(groups)
    os.setegid(uid)
    os.seteuid(uid)
    try:
        yield
    finally:
        os.seteuid(0)
        os.setegid(original_gid)
        os.setgroups(original_groups)


@pytest.mark.parametrize("fixture_name", ["book", "csv"])
def test_concurrent_updates_lose_no_period(request, fixture_name):
    path = request.getfixturevalue(fixture_name)
    command = [sys.executable, "-c", SYNCHRONIZED_UPDATE, "update", path, "--period"]
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    with (
        subprocess.Popen([*command, "Q1"], text=True, **pipes) as first,
        subprocess.Popen([*command, "Q2"], text=True, **pipes) as second,
    ):
        processes = {"Q1": first, "Q2": second}
        assert [process.stdout.readline() for process in (first, second)] == ["ready\n"] * 2
        first.stdin.close()
        second.stdin.close()
        errors = first.stderr.read() + second.stderr.read()
        succeeded = [label for label, process in processes.items() if process.wait() == 0]
    assert [period.label for period in read_periods(path)] == succeeded
    assert (len(succeeded), "saved by someone meanwhile" in errors) == (1, True)
    assert len(list(path.parent.iterdir())) == 2  # With its backup or its sidecar.


def test_update_is_refused_when_the_lock_times_out(cli, book, monkeypatch):
    monkeypatch.setattr(atomic, "LOCK_TIMEOUT_SECONDS", 0)
    with atomic.lock_file(book):
        assert "locked by another riskxl" in cli("update", book, "--period", "Q1", code=1).err
    assert list(book.parent.iterdir()) == [book]


@root_only
@pytest.mark.parametrize("fixture_name", ["book", "csv"])
def test_every_output_has_the_access_of_its_register(cli, request, fixture_name):
    path = request.getfixturevalue(fixture_name)
    os.chown(path, OWNER, GROUP)
    path.chmod(0o660)
    cli("update", path, "--period", "Q1")
    cli("update", path, "--period", "Q2")
    cli("run", path, "--out", path.with_name("report.html"))
    assert [get_access(each) for each in path.parent.iterdir()] == [(OWNER, GROUP, 0o660)] * 4


@root_only
def test_group_member_keeps_the_owner_and_widens_no_access():
    with tempfile.TemporaryDirectory() as name:  # Other users cannot enter pytest's directory.
        Path(name).chmod(0o777)
        shared, foreign, copy = (Path(name, each) for each in ("shared", "foreign", "copy"))
        for path, owner in ((shared, (OWNER, GROUP)), (foreign, (COLLEAGUE, GROUP + 1))):
            path.write_bytes(b"original")
            os.chown(path, *owner)
            path.chmod(0o660)
        with switch_user(COLLEAGUE, [GROUP]):
            atomic.write_atomically(shared, b"new")
            atomic.write_atomically(foreign, b"new")
            atomic.write_atomically(copy, b"new", like=foreign)
        assert get_access(shared) == (OWNER, GROUP, 0o660)
        assert get_access(foreign) == (COLLEAGUE, GROUP + 1, 0o660)
        assert get_access(copy) == (COLLEAGUE, COLLEAGUE, 0o600)
        assert [each.read_bytes() for each in Path(name).iterdir()] == [b"new"] * 3


@linux_only
def test_acl_is_kept_and_the_directory_default_is_not_inherited(book, csv):
    try:
        os.setxattr(book, ACL, build_acl(OWNER))
    except OSError:
        pytest.skip("the file system has no ACLs")
    os.setxattr(book.parent, "system.posix_acl_default", build_acl(COLLEAGUE))
    atomic.write_atomically(book, b"new")
    atomic.write_atomically(csv, b"new")
    assert os.getxattr(book, ACL) == build_acl(OWNER)
    assert ACL not in os.listxattr(csv)


@linux_only
def test_temporary_file_is_private_from_its_creation(book, monkeypatch):
    modes, copy_permissions = [], atomic.copy_permissions

    def record_mode(source, target):
        modes.append(get_access(target)[2])
        return copy_permissions(source, target)

    monkeypatch.setattr(atomic, "copy_permissions", record_mode)
    atomic.write_atomically(book, b"new")
    assert modes == [0o600]


@linux_only
@pytest.mark.parametrize("command", ["run", "controls"])
def test_existing_report_is_restricted_to_the_readers_of_its_register(cli, book, command):
    report = book.with_name("report.html")
    book.chmod(0o444)
    cli(command, book, "--out", report)
    assert get_access(report)[2] == 0o644
    book.chmod(0o600)
    cli(command, book, "--out", report)
    assert get_access(report)[2] == 0o600


def edit_report(path):
    if path.suffix == ".html":
        path.write_bytes(path.read_bytes().replace(b"<main>", b"<main><p>For the board</p>"))
    else:
        book = openpyxl.load_workbook(path)
        book.create_sheet("Notes")["A1"] = "For the board"
        book.save(path)


@pytest.mark.parametrize("suffix", [".xlsx", ".html"])
def test_only_an_edited_report_is_backed_up(cli, book, suffix):
    report = book.with_name(f"report{suffix}")
    cli("run", book, "--out", report)
    cli("run", book, "--out", report)
    assert set(book.parent.iterdir()) == {book, report}
    edit_report(report)
    edited = report.read_bytes()
    backup = book.with_name(f"report.before-replacement{suffix}")
    assert backup.name in cli("run", book, "--out", report).err
    assert backup.read_bytes() == edited != report.read_bytes()


@pytest.mark.parametrize(
    ("name", "content"),
    [("page.html", b"<h1>Minutes</h1>"), ("encrypted.xlsx", b"\xd0\xcf\x11\xe0 not a ZIP file")],
)
def test_unrelated_file_is_not_replaced(cli, book, name, content):
    path = book.with_name(name)
    path.write_bytes(content)
    assert "not a riskxl report" in cli("run", book, "--out", path, code=1).err
    assert path.read_bytes() == content
