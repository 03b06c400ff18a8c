"""Atomic file writes, and the lock that serializes riskxl processes."""

import os
import secrets
import stat
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import BinaryIO

lazy import filelock

from riskxl.errors import InputError
from riskxl.io.permissions import OWNER_ONLY, copy_permissions, replace_file, restrict_permissions

LOCK_TIMEOUT_SECONDS = 30  # Tuned: a lock is held only while a backup and its file are written.
_DEFAULT_MODE = 0o666  # Less the umask.


def write_atomically(path: Path, content: bytes, like: Path | None = None) -> None:
    """Create or replace `path` atomically. On failure, an existing file is unchanged.

    An existing file keeps its owner, group and permissions, and a new one takes those of `like`.
    Neither ends up more readable than `like`.
    """
    target = path.resolve()
    temp_path = target.with_name(f".riskxl-{secrets.token_hex(6)}.tmp")
    with report_write_errors(path):
        exists = target.exists()
        if exists and like:
            restrict_permissions(target, like)
        template = target if exists else like
        opener = partial(os.open, mode=OWNER_ONLY if template else _DEFAULT_MODE)
        try:
            with open(temp_path, "xb", opener=opener) as stream:
                has_same_owner = template is None or copy_permissions(template, temp_path)
                if like and not exists:  # A read-only register must not give a read-only report.
                    temp_path.chmod(temp_path.stat().st_mode & _DEFAULT_MODE | stat.S_IWUSR)
                _write_durably(stream, content)
            if exists and not has_same_owner:
                _overwrite_file(target, content)
            else:
                replace_file(temp_path, target)
        finally:
            temp_path.unlink(missing_ok=True)


@contextmanager
def lock_file(path: Path) -> Iterator[None]:
    """Exclude other riskxl processes from `path`. The system releases the lock of a killed one."""
    target = path.resolve()
    lock_path = target.with_name(f".{target.name}.lock")
    # The file is empty, and every user who may update `path` must be able to open it.
    lock = filelock.FileLock(lock_path, LOCK_TIMEOUT_SECONDS, mode=_DEFAULT_MODE)
    with report_write_errors(path):
        try:
            lock.acquire()
        except filelock.Timeout:
            raise InputError(
                f"{path}: is locked by another riskxl process, and this run changed nothing.",
                "Run it again when that one has finished.",
            ) from None
    try:
        yield
    finally:
        # On POSIX, a waiter that locks the unlinked inode retries. On Windows, release() unlinks.
        with suppress(OSError):
            lock_path.unlink()
        lock.release()


@contextmanager
def report_write_errors(path: Path) -> Iterator[None]:
    """Convert an OSError raised inside to an InputError that names `path`."""
    try:
        yield
    except OSError as error:
        raise InputError(
            f"{path}: could not be written ({error.strerror}), and is as it was.",
            "Close it if it is open, and check that its directory exists, is writable and has "
            "free space.",
        ) from None


def _overwrite_file(path: Path, content: bytes) -> None:
    """Write to the same inode: only root can give a new one to another owner."""
    original = path.read_bytes()
    stream = path.open("r+b")
    try:
        with stream:
            _write_durably(stream, content)
    except BaseException:
        with path.open("r+b") as stream:
            _write_durably(stream, original)
        raise


def _write_durably(stream: BinaryIO, content: bytes) -> None:
    stream.write(content)
    stream.truncate()
    stream.flush()
    os.fsync(stream.fileno())
