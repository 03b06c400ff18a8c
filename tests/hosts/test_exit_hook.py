"""xlwings' real exit hook, in a child process with pywin32 and subprocess.run mocked."""

import re
import subprocess
import sys

import pytest

from tests.conftest import ROOT

CHILD = """
import asyncio, ctypes, importlib.util, runpy, subprocess, sys
from unittest import mock
import riskxl.functions, riskxl.hosts.marshalling
from tests.support.windows import _mock_pywin32

class WindowsImporter:
    "Imports xlwings as on Windows, whichever module asks for it first."
    def find_spec(self, name, path, target=None):
        if name != "xlwings":
            return None
        sys.meta_path.remove(self)
        spec = importlib.util.find_spec(name)
        execute = spec.loader.exec_module
        spec.loader.exec_module = mock.patch.object(sys, "platform", "win32")(execute)
        return spec

def record_command(command, **options):
    print(command[0])
    return mock.Mock(stdout="\\nheader\\n======\\nEXCEL.EXE 4242 Console 1 90,000 K")

asyncio.new_event_loop().close()
sys.modules.update(_mock_pywin32())
ctypes.windll = ctypes.oledll = ctypes.PyDLL = mock.MagicMock()
subprocess.CREATE_NO_WINDOW = 0
subprocess.run = record_command
sys.meta_path.insert(0, WindowsImporter())
exec(sys.argv.pop())
sys.modules["xlwings._xlwindows"].get_excel_hwnds = list
"""


def list_exit_commands(statement):
    command = [sys.executable, "-c", CHILD, statement]
    process = subprocess.run(command, capture_output=True, text=True, cwd=ROOT)
    assert process.returncode == 0, process.stderr
    return process.stdout.split()


def test_plain_xlwings_kills_a_windowless_excel():
    assert list_exit_commands("import xlwings") == ["tasklist", "taskkill"]


@pytest.mark.parametrize(
    "statement",
    [
        "import riskxl.udfs",
        "import riskxl.hosts.excel.ribbon",
        "runpy.run_module('riskxl.hosts.excel.server', run_name='__main__')",
    ],
)
def test_riskxl_runs_no_command_at_exit(statement):
    assert list_exit_commands(statement) == []


def test_only_one_module_imports_xlwings():
    pattern = re.compile(r"^\s*(lazy )?(import|from) xlwings\b", re.MULTILINE)
    files = (ROOT / "riskxl").rglob("*.py")
    importers = [file.name for file in files if pattern.search(file.read_text(encoding="utf-8"))]
    assert importers == ["safe_xlwings.py"]
