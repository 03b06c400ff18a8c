"""Terminal output: results to standard output, diagnostics and progress to standard error."""

import re
import sys
from collections.abc import Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from contextvars import ContextVar

lazy from rich.cells import cell_len

from riskxl.progress import progress_tracker
lazy from riskxl.cli.progress_display import ProgressDisplay

_CONTROL_CHARACTERS = re.compile(r"[\x00-\x09\x0b-\x1f\x7f-\x9f]")
_display: ContextVar[ProgressDisplay | None] = ContextVar("display", default=None)


def _sanitize_text(text: str) -> str:
    """Replace the control characters in `text`, so that it holds no terminal escape sequence."""
    return _CONTROL_CHARACTERS.sub(" ", text)


def print_stdout(text: str = "") -> None:
    with _suspend_progress():
        print(_sanitize_text(text))


def print_stderr(text: str) -> None:
    with _suspend_progress():
        print(_sanitize_text(text), file=sys.stderr)


def print_table(
    header: Sequence[str], rows: Iterable[Sequence[str]], text_columns: int = 1
) -> None:
    """Print a table in full: the first `text_columns` are left-aligned, the rest right-aligned."""
    lines = [[" ".join(_sanitize_text(cell).split()) for cell in row] for row in (header, *rows)]
    widths = [max(map(cell_len, column)) for column in zip(*lines, strict=True)]
    lines.insert(1, ["-" * width for width in widths])

    def pad_cell(column: int, cell: str) -> str:
        padding = " " * (widths[column] - cell_len(cell))
        return cell + padding if column < text_columns else padding + cell

    print_stdout(
        "\n".join(
            "  ".join(map(pad_cell, range(len(line)), line, strict=True)).rstrip() for line in lines
        )
    )


def _suspend_progress() -> AbstractContextManager[None]:
    display = _display.get()
    return display.suspend() if display else nullcontext()


@contextmanager
def show_progress() -> Iterator[None]:
    """Show the progress of `track_progress` loops, if standard error is a terminal."""
    if not sys.stderr.isatty():
        yield
        return
    with ProgressDisplay() as display, _display.set(display), progress_tracker.set(display.track):
        yield
