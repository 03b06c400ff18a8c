"""A live, headless LibreOffice with the extension installed, for tests and benchmarks.

    recalculate(path, {"Risks!F5": 0.3})     # a copy with every value recalculated
    convert(path, "ods")

    with open_workbook() as book:            # a new workbook, or open_workbook(path)
        book.set({"A1": 0.3, "B1": '=FAIR_ALE(A1, "50k to 2M")'})
        book.get("B1")                       # a number, text, "#VALUE!"; rows for a range
        book.recalculate()                   # seconds to calculate every formula again
        book.set({"A1": 0.4})                # seconds to make a change and calculate what follows

A process starts one LibreOffice, on a temporary profile, when it first needs it, and another
after any request fails, so that a crash affects only one test.
"""

import atexit
import json
import os
import shutil
import subprocess
import tempfile
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path

import pytest
from openpyxl.utils import rows_from_range

from riskxl.hosts.libreoffice.profile import Profile, find_program_directory
from riskxl.io.xlsx.package import Package

FILTERS = {
    "xlsx": "Calc MS Excel 2007 XML",
    "xlsm": "Calc MS Excel 2007 VBA XML",
    "xls": "MS Excel 97",
    "ods": "calc8",
    "csv": "Text - txt - csv (StarCalc)",
    "pdf": "calc_pdf_Export",
}
_NOBODY = 65534


def _skip_or_fail(reason):
    (pytest.fail if os.environ.get("CI") else pytest.skip)(reason)


def _create_temp_directory():
    directory = Path(tempfile.mkdtemp(prefix="riskxl-"))
    atexit.register(shutil.rmtree, directory, ignore_errors=True)
    return directory


def create_empty_profile(name="profile"):
    """Create a temporary profile. Under root, which unopkg refuses, its owner is nobody."""
    programs = find_program_directory() or _skip_or_fail("LibreOffice is not installed")
    directory = _create_temp_directory() / name
    directory.parent.chmod(0o711)
    directory.mkdir()
    if hasattr(os, "geteuid") and os.geteuid() == 0:
        os.chown(directory, _NOBODY, _NOBODY)
    return Profile(programs, directory)


@cache
def _find_python_with_uno(programs):
    bundled = [*programs.glob("python"), *programs.glob("python.exe")]
    for python in [*bundled, *programs.glob("../Resources/python"), Path("/usr/bin/python3")]:
        if python.exists() and subprocess.run([python, "-c", "import uno"]).returncode == 0:
            return python
    return _skip_or_fail("LibreOffice's Python support (python3-uno) is not installed")


class Office:
    """One running LibreOffice, driven by the script `driver_name` in LibreOffice's Python."""

    driver_name = "libreoffice_driver.py"

    def __init__(self, profile, **options):
        self.has_failed = False
        driver = Path(__file__).with_name(self.driver_name)
        self._driver = subprocess.Popen(
            [_find_python_with_uno(profile.programs), driver, *profile.build_command("soffice")],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
            **options,
        )

    def send_request(self, *request):
        with suppress(BrokenPipeError):
            print(json.dumps(request), file=self._driver.stdin, flush=True)
        response = json.loads(self._driver.stdout.readline() or '{"failed": "it is not running"}')
        if "failed" in response:
            self.has_failed = True
            raise RuntimeError(f"LibreOffice could not {request[0]}: {response['failed']}")
        return response["result"]

    @contextmanager
    def open_workbook(self, path=None):
        url = Path(path).resolve().as_uri() if path else "private:factory/scalc"
        book = Book(self, self.send_request("open", url))
        try:
            yield book
        finally:
            if not self.has_failed:
                book.send_request("close")

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self._driver.communicate()


class Book:
    """An open workbook. Addresses are "Sheet!B2" or, on the first sheet, "B2" or "A1:C9"."""

    def __init__(self, office, number):
        self._office, self._number = office, number

    def send_request(self, action, *arguments):
        return self._office.send_request(action, self._number, *arguments)

    def set(self, changes):
        """Apply `changes` and recalculate. Returns the elapsed seconds.

        A value is a number, text, None, rows of these, or a formula in Excel's syntax. A formula
        assigned to a range is an array formula.
        """
        return self.send_request("set", changes)

    def get(self, address):
        return self.send_request("get", address)

    def recalculate(self):
        return self.send_request("recalculate")

    def save(self, path):
        self.send_request("save", path.resolve().as_uri(), FILTERS[path.suffix[1:]])
        return path


@cache
def _start_office():
    profile = create_empty_profile()
    profile.install()
    office = Office(profile)
    atexit.register(office.__exit__)
    return office


def get_office():
    if _start_office().has_failed:
        _start_office.cache_clear()
    return _start_office()


def open_workbook(path=None):
    return get_office().open_workbook(path)


def without_cached_values(path):
    """Copy the workbook at `path` without the saved results of its formulas."""
    package = Package(Path(path).read_bytes())
    for part in package.get_sheet_parts().values():
        with package.edit_xml(part) as sheet:
            arrays = [f.get("ref") for f in sheet.iterfind(".//{*}c/{*}f[@t='array']")]
            filled = {cell for area in arrays for row in rows_from_range(area) for cell in row}
            for value in sheet.findall(".//{*}c/{*}v"):
                cell = value.getparent()
                if cell.find("{*}f") is not None or cell.get("r") in filled:
                    cell.remove(value)
                    cell.attrib.pop("t", None)
    copy = _create_temp_directory() / Path(path).name
    copy.write_bytes(package.to_bytes())
    return copy


def recalculate(path, changes=None):
    """Return a recalculated xlsx copy of `path`, after `changes` such as {"Sheet!A1": value}."""
    with open_workbook(without_cached_values(path)) as book:
        book.set(changes or {})
        book.recalculate()
        return book.save(_create_temp_directory() / f"{Path(path).stem}.xlsx")


def convert(path, kind):
    """Save a copy of `path` from LibreOffice as `kind`, a key of `FILTERS`."""
    with open_workbook(path) as book:
        return book.save(_create_temp_directory() / f"{Path(path).stem}.{kind}")
