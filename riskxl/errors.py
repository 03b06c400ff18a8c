"""The exceptions for input that riskxl cannot use. Each carries its diagnostics as values."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import replace

from riskxl.diagnostics import CellAddress, Diagnostic, RemedyText, Severity


class InputError(ValueError):
    """Input that riskxl cannot use.

    Attributes
    ----------
    diagnostics : tuple of Diagnostic
        One for each cause.
    """

    def __init__(
        self, message: str = "", remedy: RemedyText = "", address: CellAddress | None = None
    ) -> None:
        super().__init__(message)
        self.diagnostics: tuple[Diagnostic, ...] = (
            Diagnostic.create(Severity.ERROR, address, message, remedy),
        )

    def __str__(self) -> str:
        return "\n".join(map(str, self.diagnostics))


class AccuracyError(InputError):
    """A statistic that cannot be computed to four digits, and so is not given."""


class MultipleInputErrors(InputError):
    """Several errors that were found in one pass."""

    def __init__(self, diagnostics: Iterable[Diagnostic]) -> None:
        super().__init__()
        self.diagnostics = tuple(diagnostics)


@contextmanager
def error_context(location: str | CellAddress) -> Iterator[None]:
    """Add a name, or an address where there is none, to any `InputError` raised inside."""
    try:
        yield
    except InputError as error:
        # A copy, since a cached error may be raised again under another location.
        located = type(error).__new__(type(error), *error.args)
        vars(located).update(vars(error))
        located.diagnostics = tuple(
            replace(each, context=(location, *each.context))
            if isinstance(location, str)
            else replace(each, address=each.address or location)
            for each in error.diagnostics
        )
        raise located from None


def format_number(number: float) -> str:
    """`number` as a message quotes it: 900,000 or 0.05."""
    return f"{number:,.12g}"
