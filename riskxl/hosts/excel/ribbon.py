"""The calls that the add-in's VBA makes outside formulas. They are UDFs with plain arguments."""

import os
from collections.abc import Callable
from pathlib import PureWindowsPath
from typing import Any

from riskxl.hosts.excel import bridge
from riskxl.hosts.excel.menu_host import ExcelHost
from riskxl.hosts.excel.safe_xlwings import xlwings
from riskxl.hosts.menu.session import ActionRunner
lazy from riskxl.hosts.links import is_add_in

_runner = ActionRunner(ExcelHost)


def _register_call(function: Callable[..., Any]) -> Callable[..., Any]:
    """Make `function` a UDF. xlwings takes annotations as converters, and has none for None."""
    return xlwings.func(bridge.record_failure()(function))


@_register_call
def take_failure() -> Any:
    """The error value and reason of the last failure, once; or empty text."""
    return list(bridge.last_failure.pop()) if bridge.last_failure else ""


@_register_call
def kill_server() -> Any:
    """Exit as a crash would, for the self-test's check that the server restarts."""
    os._exit(1)


@_register_call
def start_action(name: str) -> Any:
    return _runner.start(name)


@_register_call
def resume_action(response: Any, error: Any) -> Any:
    """xlwings reads empty text as None."""
    return _runner.resume(response or "", error or "")


@_register_call
def is_stale_link(link: str, own_path: str) -> bool:
    return is_add_in(link) and PureWindowsPath(link) != PureWindowsPath(own_path)
