"""xlwings as it is on Windows, with nothing mocked but pywin32 and ctypes' Windows libraries."""

import asyncio
import ctypes
import importlib
import sys
from contextlib import contextmanager
from unittest import mock

import pytest

MISSING = -2147352572
_PYWIN32 = (
    "pythoncom pywintypes win32api win32con win32event win32gui win32process win32timezone "
    "win32com win32com.client win32com.server win32com.server.dispatcher win32com.server.policy "
    "win32com.server.util"
)
_RELOADED = (
    "xlwings",
    "riskxl.udfs",
    "riskxl.hosts.excel.bridge",
    "riskxl.hosts.excel.ribbon",
    "riskxl.hosts.excel.safe_xlwings",
)


def encode_com_error(number):
    """How COM carries the Excel error with this number: 2042 is #N/A."""
    return 0x800A0000 + number - 2**32


def _mock_pywin32():
    modules = {name: mock.MagicMock(name=name) for name in _PYWIN32.split()}
    for name, module in modules.items():
        if "." in name:
            setattr(modules[name.rpartition(".")[0]], name.rpartition(".")[2], module)
    modules["pythoncom"].__file__ = "pythoncom.dll"
    modules["pywintypes"].TimeType = type("TimeType", (), {})
    modules["pywintypes"].com_error = type("com_error", (Exception,), {})
    modules["win32com.server.util"].unwrap.side_effect = ValueError  # Not a Python object.
    return modules


def _is_reloaded(name):
    return name.startswith(_RELOADED)


@contextmanager
def mock_xlwings_on_windows():
    """Gives xlwings' COM server object, whose CallUDF is what the VBA calls."""
    importlib.import_module("riskxl.udfs")  # What both import must not see a false platform.
    outside = {name: module for name, module in sys.modules.items() if _is_reloaded(name)}
    with pytest.MonkeyPatch.context() as patch:
        for name in outside:
            del sys.modules[name]
        if sys.platform != "win32":
            for name, module in _mock_pywin32().items():
                patch.setitem(sys.modules, name, module)
            for name in ("windll", "oledll", "PyDLL"):
                patch.setattr(ctypes, name, mock.MagicMock(), raising=False)
        for package, name in (("riskxl", "udfs"), ("riskxl.hosts.excel", "bridge")):
            patch.delattr(sys.modules[package], name)
        try:
            asyncio.new_event_loop().close()  # It chooses its kind of loop on first use.
            with mock.patch.object(sys, "platform", "win32"):
                xlwings = importlib.import_module("xlwings")
            importlib.import_module("riskxl.hosts.excel.safe_xlwings")
            yield xlwings.com_server.XLPython()
        finally:
            for name in list(filter(_is_reloaded, sys.modules)):
                del sys.modules[name]
            sys.modules.update(outside)
