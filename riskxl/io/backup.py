"""Replaces a user's file under a lock, after writing a backup of it."""

import itertools
import os
import re
import stat
from pathlib import Path

from riskxl.errors import InputError
from riskxl.io.atomic import lock_file, report_write_errors, write_atomically
from riskxl.io.permissions import restrict_permissions


def read_file_bytes(path: Path) -> bytes:
    """Return the content of `path`, or raise InputError with the system's reason."""
    try:
        return path.read_bytes()
    except OSError as error:
        raise InputError(
            f"{path}: could not be read ({error.strerror}), and is as it was.",
            "Check the name, and close the file if it is open.",
        ) from None


def require_replaceable(path: Path) -> None:
    """Raise InputError if `path` is read-only, or open in a program that would overwrite it."""
    for file in (path, path.resolve()):
        locks = {"Excel": f"~${file.name}", "LibreOffice": f".~lock.{file.name}#"}
        for program, lock in locks.items():
            if os.path.lexists(file.with_name(lock)):
                raise InputError(
                    f"{path}: is open in {program}, and is as it was.",
                    "Save it, close it and run this again. If nobody has it open, delete the "
                    f"stale lock file {lock} beside it.",
                )
    if not (os.access(path, os.W_OK) and path.stat().st_mode & stat.S_IWUSR):
        raise InputError(
            f"{path}: is read-only, and is as it was.", "Make it writable, or use a copy."
        )


def create_file(path: Path, content: bytes, like: Path) -> None:
    """Write `path`, unless another process has created it since the caller found it absent."""
    with lock_file(path):
        if path.exists():
            raise _build_conflict_error(path)
        write_atomically(path, content, like)


def replace_keeping_backup(
    path: Path, original: bytes, content: bytes, label: str, like: Path | None = None
) -> Path:
    """Replace `original` by `content` atomically, and return the backup made of it first.

    Neither file ends up more readable than `like`.
    """
    with lock_file(path):
        require_replaceable(path)
        if like:
            with report_write_errors(path):
                restrict_permissions(path, like)
        backup = choose_backup_path(path, original, label)
        is_new = not backup.exists()
        try:
            write_atomically(backup, original, like=path)
        except InputError as error:
            raise InputError(f"{path}: is as it was, as its backup failed.\n{error}") from None
        try:
            if read_file_bytes(path) != original:
                raise _build_conflict_error(path)
            write_atomically(path, content)
        except InputError:
            if is_new:
                backup.unlink()
            raise
    return backup


def _build_conflict_error(path: Path) -> InputError:
    return InputError(
        f"{path}: was saved by someone meanwhile, so this run wrote nothing to it.", "Run it again."
    )


def choose_backup_path(path: Path, original: bytes, label: str) -> Path:
    """Return a path that is unused or already contains `original`, so no backup is lost."""
    stem = f"{path.stem}.before-{re.sub(r'[^A-Za-z0-9]+', '-', label)[:40].strip('-')}"
    suffixes = itertools.chain([""], map(".{}".format, itertools.count(2)))
    names = (path.with_name(stem + suffix + path.suffix) for suffix in suffixes)
    return next(
        name
        for name in names
        if not os.path.lexists(name) or (name.is_file() and read_file_bytes(name) == original)
    )


def find_stale_temp_files(path: Path) -> list[Path]:
    """List the temporary files that killed processes left in the directory of `path`."""
    return sorted(path.resolve().parent.glob(".riskxl-*.tmp"))
