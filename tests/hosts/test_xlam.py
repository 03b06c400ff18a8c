"""The built riskxl.xlam, as other tools read it."""

import re
import subprocess
import sys
import warnings
from importlib.metadata import distribution
from pathlib import Path

import pytest
from openxml_audit import OpenXmlValidator
from pyopenvba.interpreter import Interpreter, parse_module

from riskxl.errors import InputError
from riskxl.hosts import interpreter
from riskxl.hosts.excel import addin, xlwings_vba
from riskxl.hosts.marshalling import HELP

with warnings.catch_warnings(action="ignore"):  # It uses pyparsing's old names.
    from oletools.olevba import VBA_Parser

# The reserved identifiers of Microsoft's VBA language specification, [MS-VBAL] 3.3.5.2.
RESERVED = """
abs addressof and any array as attribute boolean byref byte byval call case cbool cbyte ccur cdate
cdbl cdec cdecl cint circle clng close const csng cstr currency cvar cverr date debug decimal
declare dim do doevents double each else elseif empty end endif enum eqv erase event exit false fix
for friend function get global gosub goto if imp implements in input inputb int integer is lbound
len lenb let like lock long longlong longptr loop lset me mod new next not nothing null on open
option optional or paramarray preserve print private pset public put raiseevent redim rem resume
return rset scale seek select set sgn shared single spc static stop string sub tab then to true type
typeof ubound unlock until variant wend while with withevents write xor
"""


@pytest.fixture(scope="module")
def modules(xlam):
    return {Path(name).stem: code for *_, name, code in VBA_Parser(str(xlam)).extract_macros()}


def test_xlam_is_valid_ooxml(xlam):
    assert OpenXmlValidator().validate(xlam).errors == []


def test_vba_parses_within_editor_limits(modules):
    functions = parse_module(modules["Functions"], name="Functions")
    assert [procedure.name for procedure in functions.procedures] == list(HELP)
    for name, code in modules.items():
        parsed = parse_module(code, name=name)
        assert code.isascii() and max(map(len, code.splitlines())) <= 1023
        assert not re.search(r"(?: _\r?\n.*){25}", code)
        declared = re.findall(r"(?:Dim|ByVal|ByRef|Optional|Const|,) (\w+)(?:\(\))? As ", code)
        parameters = [p.name for procedure in parsed.procedures for p in procedure.params]
        assert not {word.lower() for word in declared + parameters} & set(RESERVED.split())


def test_xlwings_licence_is_kept_and_configuration_removed(modules):
    licence = distribution("xlwings").read_text("licenses/LICENSE.txt")
    assert (
        licence[licence.index("Redistribution and use") :].split()
        == re.sub(r"(?s).*?(Redistribution and use.*SUCH DAMAGE\.).*", r"\1", modules["Launcher"])
        .replace("'", "")
        .split()
    )
    code = "".join(modules.values())
    assert not re.findall("GetConfig|RunPython|VBProject|Shell|Environ|cmd.exe|prepare_sys", code)
    assert set(re.findall(r"CallUDF\((.*?),", code)) == {
        '"riskxl.udfs"',
        '"riskxl.hosts.excel.ribbon"',
    }


def test_formulas_cannot_call_dll_or_ribbon_actions(xlam):
    standard = {
        name: parse_module(code, name=name)
        for *_, name, code in VBA_Parser(str(xlam)).extract_macros()
        if name.endswith(".bas")
    }
    assert [declare for module in standard.values() for declare in module.declares] == []
    takes_no_control = {
        procedure.name
        for procedure in standard["RiskxlRibbon.bas"].procedures
        if "IRibbonControl" not in [parameter.declared for parameter in procedure.params]
    }
    assert takes_no_control == set()
    callers = {
        name for *_, name, code in VBA_Parser(str(xlam)).extract_macros() if "_action" in code
    }
    assert callers == {"MenuHost.cls"}


@pytest.mark.parametrize(
    ("old", "new", "problem"),
    [
        ("XLPy, XLPyCommand, 1", 'XLPy, XLPyCommand & GetConfig("EXTRA"), 1', "uses GetConfig"),
        ("XLPy, XLPyCommand, 1", "XLPy, ActiveWorkbook.Path, 1", "the way XLPy starts"),
        ("Function XLPy()\n    XLPyLoadDLL", "Function XLPy()", "the way XLPy starts"),
        ("Function XLPy()", "Function Server()", "its function XLPy"),
        ('Lib "xlwings64-', 'Lib "other64-', "the entry point"),
        ("is distributed under", "needs", "its licence notice"),
    ],
)
def test_unsupported_xlwings_vba_is_rejected(monkeypatch, old, new, problem):
    changed = xlwings_vba.read_stock_module().replace(old, new)
    monkeypatch.setattr(xlwings_vba, "read_stock_module", lambda: changed)
    with pytest.raises(InputError, match=f"cannot make its VBA safe .*{problem}"):
        addin.build()


@pytest.mark.parametrize("text", [r"C:\Users\Zoë Ł\py thon.exe", 'a "b" & c\n', "€", ""])
def test_vba_string_round_trip(text):
    vba = Interpreter()
    vba.add_module(f"Function Text()\nText = {addin.quote_vba_string(text)}\nEnd Function")
    assert vba.run("Text") == text


def test_server_imports_nothing_from_working_directory(tmp_path):
    for module in ("riskxl", "xlwings", "numpy", "win32api"):
        (tmp_path / f"{module}.py").write_text("open(__file__ + '.ran', 'w')")
    process = subprocess.run(
        interpreter.build_command(addin.SERVER), cwd=tmp_path, capture_output=True, text=True
    )
    assert process.returncode == 0 if sys.platform == "win32" else "pywin32" in process.stderr
    assert list(tmp_path.glob("*.ran")) == []
