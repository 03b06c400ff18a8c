"""Copies a file's owner, group, mode and ACL to the files that replace it or derive from it."""

import os
import shutil
import stat
import sys
from contextlib import suppress
from pathlib import Path

OWNER_ONLY = 0o600

if sys.platform == "win32":
    import ctypes

    _ADVAPI32 = ctypes.WinDLL("advapi32", use_last_error=True)
    _KERNEL32 = ctypes.WinDLL("kernel32", use_last_error=True)
    _DACL_SECURITY_INFORMATION = 4
    _MAX_DESCRIPTOR_BYTES = 2**17  # Derived: an ACL holds at most 64 KiB.
    _NO_ACL_SUPPORT = (1, 50)  # ERROR_INVALID_FUNCTION and ERROR_NOT_SUPPORTED.

    def copy_permissions(source: Path, target: Path) -> bool:
        """Give `target` the DACL of `source`."""
        descriptor, size = ctypes.create_string_buffer(_MAX_DESCRIPTOR_BYTES), ctypes.c_ulong()
        is_copied = _ADVAPI32.GetFileSecurityW(
            str(source), _DACL_SECURITY_INFORMATION, descriptor, len(descriptor), ctypes.byref(size)
        ) and _ADVAPI32.SetFileSecurityW(str(target), _DACL_SECURITY_INFORMATION, descriptor)
        if not is_copied and ctypes.get_last_error() not in _NO_ACL_SUPPORT:
            raise ctypes.WinError(ctypes.get_last_error())
        return True

    def restrict_permissions(path: Path, limit: Path) -> None:
        """DACLs have no general intersection, so `path` takes that of `limit`."""
        copy_permissions(limit, path)

    def replace_file(source: Path, target: Path) -> None:
        """Rename `source` over `target`. ReplaceFileW keeps the target's DACL and streams."""
        if not target.exists():
            source.replace(target)
        elif not _KERNEL32.ReplaceFileW(str(target), str(source), None, 0, None, None):
            if target.exists():
                raise ctypes.WinError(ctypes.get_last_error())
            source.replace(target)  # ERROR_UNABLE_TO_MOVE_REPLACEMENT has removed `target`.

else:
    _ACL_ATTRIBUTE = "system.posix_acl_access"

    def copy_permissions(source: Path, target: Path) -> bool:
        """Give `target`, an OWNER_ONLY file, the access of `source`, or less where it cannot.

        Returns whether the owner and the group are both those of `source`.
        """
        expected = source.stat()
        for uid, gid in ((-1, expected.st_gid), (expected.st_uid, -1)):
            with suppress(OSError):  # The result is checked below.
                os.chown(target, uid, gid)
        actual = target.stat()
        if sys.platform == "linux" and _read_acl(target):
            os.removexattr(target, _ACL_ATTRIBUTE)  # Inherited from the directory.
        if actual.st_gid != expected.st_gid:
            target.chmod(OWNER_ONLY | _compute_public_mode(source))
            return False
        shutil.copystat(source, target)  # Includes extended attributes, and so the ACL.
        return actual.st_uid == expected.st_uid

    def restrict_permissions(path: Path, limit: Path) -> None:
        """Remove the access to `path` of every class of user that cannot read `limit`."""
        status, limit_status = path.stat(), limit.stat()
        has_same_group = (status.st_gid, _read_acl(path)) == (limit_status.st_gid, _read_acl(limit))
        readable = limit_status.st_mode if has_same_group else _compute_public_mode(limit)
        mode = stat.S_IMODE(status.st_mode)
        for read_bit, class_bits in ((stat.S_IRGRP, stat.S_IRWXG), (stat.S_IROTH, stat.S_IRWXO)):
            if not readable & read_bit:
                mode &= ~class_bits
        if mode != stat.S_IMODE(status.st_mode):
            path.chmod(mode)

    def replace_file(source: Path, target: Path) -> None:
        source.replace(target)

    def _compute_public_mode(path: Path) -> int:
        """The group and other bits of the access to `path` that depends on no membership."""
        mode = path.stat().st_mode
        return (mode >> 3 & mode & stat.S_IRWXO) * 0o011

    def _read_acl(path: Path) -> bytes:
        if sys.platform == "linux":
            with suppress(OSError):  # It has none, or its file system has none.
                return os.getxattr(path, _ACL_ATTRIBUTE)
        return b""
