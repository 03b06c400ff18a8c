"""Rich's progress bar, shown only once a command has run for `_PROGRESS_DELAY_SECONDS`."""

import threading
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from typing import Self

from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, SpinnerColumn, TextColumn

_PROGRESS_DELAY_SECONDS = 1.0  # Tuned: a quick command shows no bar.


class ProgressDisplay:
    """A transient bar on standard error for the outermost tracked loop, or else a spinner."""

    def __init__(self) -> None:
        self._progress = Progress(
            SpinnerColumn("line"),
            TextColumn("{task.description}", markup=False),
            BarColumn(),
            MofNCompleteColumn(),
            console=Console(stderr=True),
            transient=True,
            redirect_stdout=False,
            redirect_stderr=False,
        )
        self._idle_task = self._progress.add_task("Working", total=None)
        self._is_tracking = False
        self._timer = self._create_timer()

    def __enter__(self) -> Self:
        self._timer.start()
        return self

    def __exit__(self, *exception: object) -> None:
        self._hide()

    def track[Item](self, items: Collection[Item], label: str) -> Iterator[Item]:
        """Iterate over `items`, and advance the bar unless an enclosing loop has it."""
        if self._is_tracking:
            yield from items
            return
        self._is_tracking = True
        self._progress.update(self._idle_task, visible=False)
        task = self._progress.add_task(label, total=len(items))
        try:
            for item in items:
                yield item
                self._progress.update(task, advance=1)
        finally:
            self._progress.remove_task(task)
            self._progress.update(self._idle_task, visible=True)
            self._is_tracking = False

    @contextmanager
    def suspend(self) -> Iterator[None]:
        """Hide the bar while the caller prints, and restart the delay."""
        self._hide()
        yield
        self._timer = self._create_timer()
        self._timer.start()

    def _create_timer(self) -> threading.Timer:
        return threading.Timer(_PROGRESS_DELAY_SECONDS, self._progress.start)

    def _hide(self) -> None:
        self._timer.cancel()
        self._timer.join()
        if self._progress.live.is_started:
            self._progress.stop()
