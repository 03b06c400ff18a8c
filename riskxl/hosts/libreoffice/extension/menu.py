"""The service behind the riskxl menu. It polls an action in the worker for its requests."""

from __future__ import annotations

import hmac
from typing import Any

import unohelper
from com.sun.star.task import XJobExecutor

from .menu_host import MenuHost


class Menu(unohelper.Base, XJobExecutor):
    _is_running = False  # Calc handles events while it shows progress.

    def __init__(self, context: Any, settings: dict[str, Any], calculator: Any) -> None:
        self._context, self._settings, self._calculator = context, settings, calculator

    def trigger(self, argument: str) -> None:
        """Run the action that `argument` names as TOKEN/ACTION. Only the menu has the token."""
        token, _, action = argument.partition("/")
        expected_token = self._settings["menu_token"]
        if Menu._is_running or not hmac.compare_digest(token.encode(), expected_token.encode()):
            return
        host = MenuHost(self._context, self._settings["version"], self._calculator.failure_log)
        Menu._is_running = True
        try:
            self._run_action(action, host)
        finally:
            Menu._is_running = False
            host.restore_application()

    def _run_action(self, action: str, host: MenuHost) -> None:
        send_request = self._calculator.worker.send_request
        message = send_request("start_action", [action])
        while "request" in message:
            operation, *arguments = message["request"]
            if operation == "finish":
                return
            try:
                response, failure = getattr(host, operation)(*arguments) or "", ""
            except Exception as error:
                response, failure = "", getattr(error, "Message", "") or type(error).__name__
            message = send_request("resume_action", [response, failure])
        host.revert_edits()
        host.show_message(message["reason"], True)
