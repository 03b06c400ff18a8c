"""Lets a long loop report its progress to the front end, if one has set `progress_tracker`."""

from collections.abc import Callable, Collection, Iterable
from contextvars import ContextVar
from typing import Any

type ProgressTracker = Callable[[Collection[Any], str], Iterable[Any]]

progress_tracker: ContextVar[ProgressTracker] = ContextVar(
    "progress_tracker", default=lambda items, label: items
)


def track_progress[Item](items: Collection[Item], label: str) -> Iterable[Item]:
    """Iterate over `items`, reporting the completed count under `label`."""
    return progress_tracker.get()(items, label)
