"""Serves the extension's requests, as JSON lines, until LibreOffice closes the pipe."""

import json
import sys
from collections.abc import Callable
from typing import Any

from riskxl.functions import CATALOGUE
from riskxl.hosts import raise_gc_threshold
from riskxl.hosts.libreoffice.menu_host import LibreOfficeHost
from riskxl.hosts.marshalling import Failure, marshal_rows
from riskxl.hosts.menu.session import ActionRunner

_runner = ActionRunner(LibreOfficeHost)
# The add-in sends only names in CATALOGUE, so no formula can send one of these.
_MENU_CALLS: dict[str, Callable[..., Any]] = {
    "start_action": _runner.start,
    "resume_action": _runner.resume,
}


def handle_request(function: str, values: list[Any]) -> dict[str, Any]:
    try:
        if function in _MENU_CALLS:
            return {"request": _MENU_CALLS[function](*values)}
        return {"rows": marshal_rows(CATALOGUE[function](*values))}
    except Exception as error:
        failure = Failure.from_exception(error)
        return {"error": failure.error, "reason": failure.reason}


def serve_requests() -> None:
    raise_gc_threshold()
    responses, sys.stdout = sys.stdout, sys.stderr  # Other output must not corrupt the protocol.
    for line in sys.stdin:
        # An error inside a calculated array reaches an add-in as NaN.
        function, values = json.loads(line, parse_constant=lambda _: "#VALUE!")
        print(json.dumps(handle_request(function, values)), file=responses, flush=True)


if __name__ == "__main__":
    serve_requests()
