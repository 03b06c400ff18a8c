"""Builds riskxl.xlam from the catalogue and the installed xlwings, without Excel."""

import re
import subprocess
import sys
import tempfile
from pathlib import Path

from jinja2 import Environment, PackageLoader, select_autoescape
from pyopenvba import ExcelFile, VBAModuleKind

from riskxl.errors import InputError
from riskxl.hosts import interpreter, marshalling
from riskxl.hosts.excel import xlwings_vba
from riskxl.hosts.menu.actions import MENU
from riskxl.io.xlsx.package import Package, append_child

FILE_NAME = "riskxl.xlam"
SERVER = "riskxl.hosts.excel.server"
CLASS_MODULES = ("Launcher", "MenuHost")
_RIBBON = "customUI/customUI14.xml"
_RIBBON_RELATIONSHIP = "http://schemas.microsoft.com/office/2007/relationships/ui/extensibility"


def quote_vba_string(text: str) -> str:
    """Return `text` as an ASCII VBA expression, since modules are stored in an ANSI code page."""

    def escape_character(match: re.Match[str]) -> str:
        units = memoryview(match[0].encode("utf-16")).cast("H")[1:]
        return '" & ' + " & ".join(f"ChrW({unit})" for unit in units) + ' & "'

    return '"' + re.sub(r"[^ -~]", escape_character, text.replace('"', '""')) + '"'


def build_server_command() -> str:
    """Return the command that xlwings' DLL runs, without a shell, after expanding $(CLSID)."""
    python, *arguments = interpreter.build_command(SERVER)
    if sys.platform == "win32" and not _is_dll_safe_path(python):
        import win32api

        python = win32api.GetShortPathName(python)
        if not _is_dll_safe_path(python):
            raise InputError(
                f"{sys.executable}: xlwings cannot start a Python whose path contains $( or "
                "characters outside this Windows' code page. Install riskxl in a directory such "
                "as C:\\riskxl; the installer takes /D=C:\\riskxl."
            )
    return f'"{python}" {subprocess.list2cmdline(arguments)} $(CLSID)'


def _is_dll_safe_path(path: str) -> bool:
    """The DLL passes its command to CreateProcessA, after expanding every $(...)."""
    return "$(" not in path and path.encode("mbcs", "replace").decode("mbcs") == path


def _render_parts() -> dict[str, str]:
    parts = Environment(
        loader=PackageLoader(__package__, "parts"),
        autoescape=select_autoescape(["xml"]),
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    parts.filters["vba"] = quote_vba_string
    context = {
        "functions": marshalling.HELP,
        "why": marshalling.WHY,
        "no_result": marshalling.NO_RESULT,
        "infinite": marshalling.INFINITE,
        "unknown": marshalling.UNKNOWN.format(keys="Ctrl+Alt+F9"),
        "command": build_server_command(),
        "dlls": {bits: str(xlwings_vba.find_dll(bits)) for bits in (32, 64)},
        "menu": MENU,
        "xlwings": xlwings_vba.extract_safe_parts(),
    }
    return {name: parts.get_template(name).render(context) for name in parts.list_templates()}


def build_modules() -> dict[str, str]:
    """Return the add-in's VBA by module name. It contains this interpreter's path."""
    return {
        Path(name).stem: text.replace("\n", "\r\n")
        for name, text in _render_parts().items()
        if name.endswith((".bas", ".cls"))
    }


def build_ribbon() -> bytes:
    return _render_parts()["customUI.xml"].encode()


def build() -> bytes:
    with tempfile.TemporaryDirectory() as directory:
        file = Path(directory, FILE_NAME)
        with ExcelFile.create_new(file) as book:
            book.vba_project().delete_module("Module1")
            for name, source in build_modules().items():
                if name in book.module_names():
                    book.set_module(name, source)
                else:
                    kind = VBAModuleKind.other if name in CLASS_MODULES else VBAModuleKind.standard
                    book.vba_project().add_module(name, source, kind=kind)
            book.save()
        package = Package(file.read_bytes())
    package.parts[_RIBBON] = build_ribbon()
    with package.edit_xml(package.get_relationships_part("")) as links:
        append_child(links, "Relationship", Id="ribbon", Type=_RIBBON_RELATIONSHIP, Target=_RIBBON)
    with package.edit_xml("docProps/core.xml") as properties:
        for author in properties.iter("{*}creator", "{*}lastModifiedBy"):
            author.text = "riskxl"
    return package.to_bytes()
