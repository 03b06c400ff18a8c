"""Connects to the COM server through xlwings' DLL, as the add-in's VBA does. Windows only.

Run as a module, it makes one call and exits with an error unless the result is right.
"""

import ctypes
import math
import sys
from importlib import import_module
from typing import Any

START, STOP = 1, -1  # The modes of XLPyDLLActivateAuto.


class _Variant(ctypes.Structure):
    """A 64-bit VARIANT that holds a pointer: an IDispatch, or the BSTR of an error message."""

    _fields_ = [
        ("type", ctypes.c_uint64),
        ("pointer", ctypes.c_void_p),
        ("record_info", ctypes.c_void_p),
    ]


def activate_server(dll_path: str, command: str, mode: int = START) -> Any:
    """The server that `command` starts, or has started. It ends with this process or on STOP."""
    pythoncom, result = import_module("pythoncom"), _Variant()
    dll = ctypes.CDLL(dll_path)
    if dll.XLPyDLLActivateAuto(ctypes.byref(result), command.encode("mbcs"), mode):
        raise ConnectionError(" ".join(ctypes.wstring_at(result.pointer).split()))
    if not result.pointer:
        return None
    interface = pythoncom.ObjectFromAddress(result.pointer, pythoncom.IID_IDispatch)
    return import_module("win32com.client.dynamic").DumbDispatch(interface)


def check_probe_result(actual: object) -> str | None:
    """The problem, unless `actual` is the value of BAYES_FLIP(0.02, 0.9, 0.05)."""
    if isinstance(actual, float) and math.isclose(actual, 0.018 / 0.067):
        return None
    return f"BAYES_FLIP(0.02, 0.9, 0.05) returned {actual!r}, not 0.268657"


if __name__ == "__main__":
    dll_path, command = sys.argv[1:]
    server = activate_server(dll_path, command)
    result = server.CallUDF("riskxl.udfs", "BAYES_FLIP", (0.02, 0.9, 0.05))
    del server
    activate_server(dll_path, command, STOP)  # Before COM and the DLL are unloaded.
    sys.exit(check_probe_result(result))
