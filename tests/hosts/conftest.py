import sys

import pytest

from riskxl.hosts.excel import addin
from tests.support import com_client
from tests.support.excel import Excel
from tests.support.windows import mock_xlwings_on_windows


@pytest.fixture(scope="module")
def server():
    with mock_xlwings_on_windows() as running:
        yield running


@pytest.fixture(scope="session")
def xlam(tmp_path_factory):
    file = tmp_path_factory.mktemp("built") / "riskxl.xlam"
    file.write_bytes(addin.build())
    return file


@pytest.fixture
def excel(xlam, request):
    if sys.platform == "win32":
        return Excel(xlam, com_client.activate_server)
    server = request.getfixturevalue("server")
    return Excel(xlam, lambda *_: server)
