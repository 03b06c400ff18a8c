"""No workbook can start an action of the riskxl menu in LibreOffice."""

import io
import json
import zipfile

import pytest

from riskxl.hosts.libreoffice import oxt
from riskxl.hosts.menu.actions import ACTIONS
from tests.support.libreoffice import get_office, open_workbook


def read_extension():
    archive = zipfile.ZipFile(io.BytesIO(oxt.build()))
    return {name: archive.read(name).decode() for name in archive.namelist()}


def get_token(files):
    return json.loads(files[f"{oxt.PACKAGE}/settings.json"])["menu_token"]


def test_menu_has_every_action_under_a_token_of_this_build():
    files = read_extension()
    assert get_token(files) != get_token(read_extension())
    for name in ACTIONS:
        assert f"?{get_token(files)}/{name}<" in files["Addons.xcu"]


def test_url_starts_an_action_only_with_the_menus_token():
    office = get_office()
    url = office.send_request("get_menu_urls")["Help"]
    assert office.send_request("dispatch_url", url) == 1
    service = url.partition("?")[0]
    for argument in ("help", "/help", "é/help", f"{get_token(read_extension())}/help"):
        assert office.send_request("dispatch_url", f"{service}?{argument}") == 0


@pytest.mark.parametrize("name", ["start_action", "resume_action", "trigger"])
def test_formula_cannot_call_the_menu(name):
    with open_workbook() as book:
        book.set({"A1": f'={name}("help")', "A2": f'={oxt.SERVICE}.{name}("help")'})
        assert [book.get("A1"), book.get("A2")] == ["#NAME?", "#NAME?"]
