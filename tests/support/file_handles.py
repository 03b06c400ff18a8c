"""File helpers for the tests that run on Windows or Wine."""

from contextlib import closing

import win32file


def open_like_excel(path, share_mode=win32file.FILE_SHARE_READ):
    """A context manager that holds `path` open, and denies other writers."""
    handle = win32file.CreateFile(
        str(path), win32file.GENERIC_READ, share_mode, None, win32file.OPEN_EXISTING, 0, None
    )
    return closing(handle)


def list_files(directory):
    """List `directory`, less the empty rf*.tmp that Wine's ReplaceFileW leaves on failure."""
    return [
        file
        for file in directory.iterdir()
        if not (file.match("rf*.tmp") and not file.stat().st_size)
    ]
