"""Diagnostics as values: a severity, a cell address, a message and a remedy.

A remedy refers to options by value, so that each front end can name them as its user knows them.
"""

from collections.abc import Callable
from dataclasses import dataclass
from enum import StrEnum
from functools import cache
from string.templatelib import Interpolation, Template
from typing import NamedTuple


class Severity(StrEnum):
    ERROR = "error"  # No result is given.
    WARNING = "warning"  # The input is valid, but may not be what was meant.
    INFO = "info"  # How the input was read.


@cache
def get_column_letter(column: int) -> str:
    """The name of the column with index `column`: 0 is A, 26 is AA."""
    prefix, last = divmod(column, 26)
    return (get_column_letter(prefix - 1) if prefix else "") + chr(ord("A") + last)


class CellAddress(NamedTuple):
    """`row` and `column` count from 0."""

    sheet: str
    row: int
    column: int

    @property
    def reference(self) -> str:
        return f"{get_column_letter(self.column)}{self.row + 1}"

    def __str__(self) -> str:
        return f"{self.sheet}!{self.reference}"


class Option(NamedTuple):
    """An option that a remedy suggests. `name` is its keyword in the Python API."""

    name: str
    value: str = ""  # Empty for a flag, or where the user must choose the value.


type OptionFormatter = Callable[[Option], str]


def format_python_option(option: Option) -> str:
    return f"{option.name}={option.value!r}" if option.value else f"the argument {option.name}"


@dataclass(frozen=True)
class Remedy:
    """What to do about a diagnostic, as text with options in it."""

    parts: tuple[str | Option, ...] = ()

    @classmethod
    def from_text(cls, text: RemedyText) -> Remedy:
        """From plain text, or from a template string that may interpolate options and remedies."""
        if isinstance(text, Remedy):
            return text
        parts: list[str | Option] = []
        for part in [text] if isinstance(text, str) else text:
            if not isinstance(part, Interpolation):
                parts.append(part)
            elif isinstance(part.value, Remedy | Template):
                parts += cls.from_text(part.value).parts
            else:
                value = part.value
                parts.append(
                    value if isinstance(value, Option) else format(value, part.format_spec)
                )
        return cls(tuple(filter(None, parts)))

    @property
    def options(self) -> tuple[Option, ...]:
        return tuple(part for part in self.parts if isinstance(part, Option))

    def format(self, format_option: OptionFormatter = format_python_option) -> str:
        return "".join(
            part if isinstance(part, str) else format_option(part) for part in self.parts
        )


type RemedyText = str | Template | Remedy


@dataclass(frozen=True)
class Diagnostic:
    """`context` names what encloses the cause, outermost first: a file, a risk or an argument."""

    severity: Severity
    address: CellAddress | None
    message: str
    remedy: Remedy = Remedy()
    context: tuple[str, ...] = ()
    related_addresses: tuple[CellAddress, ...] = ()  # Other cells that the message names.

    @classmethod
    def create(
        cls, severity: Severity, address: CellAddress | None, message: str, remedy: RemedyText = ""
    ) -> Diagnostic:
        return cls(severity, address, message, Remedy.from_text(remedy))

    def format_body(self, format_option: OptionFormatter = format_python_option) -> str:
        """The message and the remedy."""
        return " ".join(filter(None, (self.message, self.remedy.format(format_option))))

    def format(self, format_option: OptionFormatter = format_python_option) -> str:
        """The context, the address, the message and the remedy."""
        address = (str(self.address),) if self.address else ()
        return ": ".join((*self.context, *address, self.format_body(format_option)))

    def __str__(self) -> str:
        return self.format()
