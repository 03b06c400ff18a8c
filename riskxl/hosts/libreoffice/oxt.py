"""Builds riskxl.oxt from the catalogue."""

import io
import json
import secrets
import zipfile
import zlib
from importlib.resources import files

from jinja2 import Environment, PackageLoader, select_autoescape

from riskxl.hosts import interpreter
from riskxl.hosts.marshalling import HELP, INFINITE, NO_RESULT, UNKNOWN, WHY
from riskxl.hosts.menu.actions import MENU
from riskxl.version import __version__

FILE_NAME = "riskxl.oxt"
IDENTIFIER = "org.riskxl"
SERVICE = f"{IDENTIFIER}.Functions"
MENU_SERVICE = f"{IDENTIFIER}.Menu"
WORKER = "riskxl.hosts.libreoffice.worker"
# LibreOffice puts a directory named pythonpath, beside a component, on its `sys.path`.
PACKAGE = "pythonpath/riskxl_calc"


def _build_contents(version: str, menu_token: str) -> dict[str, bytes]:
    """Return the extension's files by name. They contain the current interpreter's path.

    A workbook's hyperlink or button can dispatch any URL, so the menu's URLs hold the secret
    `menu_token`.
    """
    settings = {
        "command": interpreter.build_command(WORKER),
        "functions": {
            name: {"help": entry.help, "arguments": entry.arguments} for name, entry in HELP.items()
        },
        "no_response": NO_RESULT,
        "infinite": INFINITE,
        "unknown": UNKNOWN.format(keys="Ctrl+Shift+F9"),
        "service": SERVICE,
        "menu_service": MENU_SERVICE,
        "menu_token": menu_token,
        "version": version,
    }
    templates = Environment(
        loader=PackageLoader(__package__, "parts"),
        autoescape=select_autoescape(("xml", "xcu")),
        trim_blocks=True,
        lstrip_blocks=True,
    )
    variables = {"functions": HELP, "why": WHY, "version": version, "menu": MENU}
    variables |= {"menu_service": MENU_SERVICE, "menu_token": menu_token}
    texts = {
        name: templates.get_template(name).render(variables, identifier=IDENTIFIER, service=SERVICE)
        for name in templates.list_templates()
    }
    texts["component.py"] = "from riskxl_calc.addin import g_ImplementationHelper\n"
    texts[f"{PACKAGE}/settings.json"] = json.dumps(settings, indent=1)
    for module in files(__package__).joinpath("extension").iterdir():
        if module.name.endswith(".py"):
            texts[f"{PACKAGE}/{module.name}"] = module.read_text(encoding="utf-8")
    return {name: text.encode() for name, text in sorted(texts.items())}


def compute_version() -> str:
    """Return riskxl's version and a checksum of the files, which identifies a stale extension."""
    return f"{__version__}.{zlib.crc32(b''.join(_build_contents('', '').values()))}"


def build() -> bytes:
    """Return the bytes of riskxl.oxt."""
    stream = io.BytesIO()
    with zipfile.ZipFile(stream, "w") as archive:
        for name, content in _build_contents(compute_version(), secrets.token_hex()).items():
            archive.writestr(zipfile.ZipInfo(name), content, zipfile.ZIP_DEFLATED)
    return stream.getvalue()
