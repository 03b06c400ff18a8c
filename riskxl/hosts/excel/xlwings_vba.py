"""Extracts the safe parts of the VBA of the installed xlwings, and finds its DLLs.

The stock module lets the active workbook, and a file beside it, choose the interpreter, the modules
and the import path. So only its licence, its DLL's entry point and its `XLPy` are taken; the two
procedures that `XLPy` calls, to load the DLL and to get the command, are ours.
"""

import re
import sys
from importlib import metadata
from pathlib import Path
from typing import NamedTuple, NoReturn

from riskxl.errors import InputError

_LICENCE = re.compile(r"^'xlwings is distributed under .*?SUCH DAMAGE\.$", re.MULTILINE | re.DOTALL)
_ENTRY_POINT = r'^ *(Declare PtrSafe Function XLPyDLLActivateAuto Lib "{}" .*)$'
_CONNECTION = re.compile(r"^Function XLPy\(\)$.*?^End Function$", re.MULTILINE | re.DOTALL)
_LOADS_THEN_STARTS = re.compile(r"Function XLPy\(\)\s+XLPyLoadDLL\s.*\bXLPyCommand\b", re.DOTALL)
_ALLOWED_TOKEN = re.compile(
    r"Function|End|If|Then|Err|Raise|Description|\d+|XLPy(|LoadDLL|Command|DLLActivateAuto)"
)


def _get_distribution() -> metadata.Distribution:
    return metadata.distribution("xlwings")


def read_stock_module() -> str:
    file = Path(str(_get_distribution().locate_file("xlwings/xlwings_custom_addin.bas")))
    return file.read_text(encoding="cp1252") if file.is_file() else ""


def find_dll(bits: int) -> Path:
    """Return the path of xlwings' DLL for an Excel of `bits` bits, whatever Python's bitness."""
    xlwings = _get_distribution()
    name = f"xlwings{bits}-{xlwings.version}.dll"
    recorded = (Path(str(file.locate())) for file in xlwings.files or () if file.name == name)
    return next(recorded, Path(sys.prefix, name)).resolve()


class SafeParts(NamedTuple):
    licence: str
    entry_points: dict[int, str]
    connection: str


def extract_safe_parts() -> SafeParts:
    stock = read_stock_module()

    def require_match(pattern: re.Pattern[str], text: str, description: str) -> re.Match[str]:
        return pattern.search(text) or _raise_unsupported_version(f"{description} was not found")

    licence = require_match(_LICENCE, stock, "its licence notice")[0]
    entries = {}
    for bits in (64, 32):
        entry = re.compile(_ENTRY_POINT.format(re.escape(find_dll(bits).name)), re.MULTILINE)
        entries[bits] = require_match(entry, stock, f"the entry point of {find_dll(bits).name}")[1]
    connection = require_match(_CONNECTION, stock, "its function XLPy")[0]
    require_match(_LOADS_THEN_STARTS, connection, "the way XLPy starts Python")
    for token in re.findall(r"\w+", connection):
        if not _ALLOWED_TOKEN.fullmatch(token):
            _raise_unsupported_version(f"its function XLPy uses {token}")
    return SafeParts(licence, entries, connection)


def _raise_unsupported_version(problem: str) -> NoReturn:
    raise InputError(
        f"xlwings {_get_distribution().version}: riskxl cannot make its VBA safe "
        f"({problem}), so no Excel add-in was built. Install a supported version: "
        "pip install xlwings==0.37.8"
    )
