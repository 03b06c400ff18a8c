"""A copy of the open workbook, which the workflows read as they would any register file."""

import shutil
import tempfile
from dataclasses import dataclass
from pathlib import Path

from riskxl.errors import InputError
from riskxl.hosts.menu.host import Host, get_file_name
from riskxl.io.history import get_history_path
from riskxl.io.permissions import copy_permissions


@dataclass(frozen=True)
class WorkbookCopy:
    """`path` has the name and permissions of `original`, which is None unless it is a local file.

    A History that is kept beside `original` is copied beside `path`.
    """

    path: Path
    original: Path | None

    @property
    def has_history_file(self) -> bool:
        history_path = get_history_path(self.path)
        return history_path != self.path and history_path.exists()


def copy_workbook(host: Host) -> WorkbookCopy:
    """Copy the workbook with its unsaved changes into `host.directory`."""
    location = host.get_location()
    if not location:
        raise InputError("There is no workbook to read.", "Open a workbook and enable editing.")
    host.show_progress("Reading the workbook")
    path = Path(tempfile.mkdtemp(dir=host.directory), get_file_name(location))
    host.save_copy(path)
    original = Path(location)
    if not (original.is_absolute() and original.is_file()):
        return WorkbookCopy(path, None)
    copy_permissions(original, path)
    history_path = get_history_path(original)
    if history_path != original and history_path.exists():
        shutil.copyfile(history_path, get_history_path(path))
    return WorkbookCopy(path, original)
