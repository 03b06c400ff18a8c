"""Runs an action as a coroutine of its host, which cannot be called from this process.

The host polls: each call of `resume` delivers one response and returns the next request. The
action has a thread so that it can suspend inside a workflow, to report progress. It runs only
while `resume` waits, so it is never concurrent with a worksheet function.
"""

import tempfile
import time
from collections.abc import Callable, Collection, Iterator
from contextlib import suppress
from pathlib import Path
from queue import SimpleQueue
from threading import Thread
from typing import Any

from riskxl.errors import InputError
from riskxl.hosts.marshalling import Failure
from riskxl.hosts.menu.actions import ACTIONS
from riskxl.hosts.menu.host import CancelledError, Host, HostError, Request
from riskxl.hosts.menu.messages import list_entries, remove_temporary_paths
from riskxl.progress import progress_tracker

FINISHED: Request = ["finish", ""]
_PROGRESS_INTERVAL_SECONDS = 0.3  # Tuned.


class ActionRunner:
    """Runs one action at a time for a host of `host_type`."""

    def __init__(self, host_type: type[Host]) -> None:
        self._host_type = host_type
        self._requests: SimpleQueue[Request] = SimpleQueue()
        self._responses: SimpleQueue[tuple[str, str]] = SimpleQueue()
        self._is_running = False

    def start(self, name: str) -> Request:
        """Start the action `name`, and return its first request."""
        run_action = ACTIONS[name].run
        while self._is_running:  # The host stopped polling an earlier action.
            self.resume("", "the action was interrupted")
        self._is_running = True
        Thread(target=self._run_thread, args=(run_action,), daemon=True).start()
        return self._wait_for_request()

    def resume(self, response: str, error: str) -> Request:
        """Deliver the `response` to the last request, or the `error` that it caused."""
        if not self._is_running:
            raise InputError("riskxl's Python restarted during the action.", "Run it again.")
        self._responses.put((response, error))
        return self._wait_for_request()

    def _wait_for_request(self) -> Request:
        request = self._requests.get()
        self._is_running = request is not FINISHED
        return request

    def _send_request(self, request: Request) -> str:
        self._requests.put(request)
        response, error = self._responses.get()
        if error:
            raise HostError(error)
        return response

    def _run_thread(self, run_action: Callable[[Host], None]) -> None:
        try:
            with (
                tempfile.TemporaryDirectory(prefix="riskxl-", ignore_cleanup_errors=True) as name,
                suppress(CancelledError, HostError),
            ):
                _run_reporting_errors(run_action, self._host_type(self._send_request, Path(name)))
        finally:
            self._requests.put(FINISHED)


def _run_reporting_errors(run_action: Callable[[Host], None], host: Host) -> None:
    progress_tracker.set(_ProgressTracker(host))
    try:
        run_action(host)
    except CancelledError:
        return
    except HostError as error:
        host.show_message(f"{host.name} could not finish the action: {error}", is_error=True)
    except InputError as error:
        entries = list_entries(error.diagnostics, host)
        if any(entry.address for entry in entries):
            host.show_diagnostics("Nothing was done. Correct these first:", entries)
        else:
            host.show_message("\n".join(entry.text for entry in entries), is_error=True)
    except Exception as error:
        reason = Failure.from_exception(error).reason
        host.show_message(remove_temporary_paths(reason, host), is_error=True)


class _ProgressTracker:
    def __init__(self, host: Host) -> None:
        self._host, self._shown_at = host, time.monotonic()

    def __call__(self, items: Collection[Any], label: str) -> Iterator[Any]:
        for index, item in enumerate(items):
            if time.monotonic() - self._shown_at >= _PROGRESS_INTERVAL_SECONDS:
                self._host.show_progress(f"{label}: {index:,} of {len(items):,}")
                self._shown_at = time.monotonic()
            yield item
