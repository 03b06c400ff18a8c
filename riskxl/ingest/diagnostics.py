"""Collects the diagnostics of one read, and formats them with repeated causes merged."""

import csv
import io
from collections.abc import Iterable, Sequence
from dataclasses import replace

from riskxl.diagnostics import (
    CellAddress,
    Diagnostic,
    Option,
    OptionFormatter,
    Remedy,
    RemedyText,
    Severity,
    format_python_option,
)
from riskxl.errors import InputError, MultipleInputErrors
from riskxl.register.model import Register

type ScaleLabel = tuple[str, str]  # A factor or a component of one, and a label.


class RegisterReadError(MultipleInputErrors):
    """Every error in a register.

    Attributes
    ----------
    partial_register : Register
        The valid rows. Its `diagnostics` are the notes and warnings.
    missing_scale_labels : tuple of (str, str)
        The labels and scores that Scales does not define.
    scale_label_cells : frozenset of CellAddress
        The cells that hold them.
    """

    def __init__(
        self,
        diagnostics: Iterable[Diagnostic],
        partial_register: Register,
        missing_scale_labels: Iterable[ScaleLabel] = (),
        scale_label_cells: Iterable[CellAddress] = (),
    ) -> None:
        super().__init__(diagnostics)
        self.partial_register = partial_register
        self.missing_scale_labels = tuple(missing_scale_labels)
        self.scale_label_cells = frozenset(scale_label_cells)

    def format(self, format_option: OptionFormatter = format_python_option) -> str:
        """Format the errors, followed by a Scales table for `missing_scale_labels`."""
        lines = format_diagnostics(self.diagnostics, format_option)
        template = format_scales_template(self.missing_scale_labels, format_option)
        return "\n".join([*lines, template]).strip()

    def __str__(self) -> str:
        return self.format()


class DiagnosticCollector:
    """Accumulates diagnostics, so that one pass reports every invalid cell."""

    def __init__(self) -> None:
        self.notes: list[Diagnostic] = []  # INFO and WARNING, in the order added.
        self.scale_label_cells: set[CellAddress] = set()
        self._errors: dict[Diagnostic, None] = {}

    @property
    def errors(self) -> list[Diagnostic]:
        """The distinct errors, by sheet, row and column."""
        return sorted(self._errors, key=lambda error: error.address or ())

    def add_info(self, message: str) -> None:
        self.notes.append(Diagnostic(Severity.INFO, None, message))

    def add_warning(
        self,
        address: CellAddress | None,
        message: str,
        remedy: RemedyText = "",
        related_addresses: Sequence[CellAddress] = (),
    ) -> None:
        warning = Diagnostic.create(Severity.WARNING, address, message, remedy)
        self.notes.append(replace(warning, related_addresses=tuple(related_addresses)))

    def add_error(self, address: CellAddress | None, message: str, remedy: RemedyText = "") -> None:
        self._errors[Diagnostic.create(Severity.ERROR, address, message, remedy)] = None

    def add_exception(self, address: CellAddress | None, error: InputError) -> None:
        """Add the diagnostics of `error`, at `address` unless they have their own."""
        for each in error.diagnostics:
            # The context names a part of the cell's text, so it follows the address.
            message = ": ".join((*each.context, each.message))
            self.add_error(each.address or address, message, each.remedy)


def join_alternatives(options: Iterable[Option]) -> Remedy:
    """`options` as part of a remedy: "a, b or c"."""
    *others, last = options
    parts = [part for option in others for part in (option, ", ")]
    return Remedy((*parts[:-1], " or ", last) if others else (last,))


def format_diagnostics(
    diagnostics: Sequence[Diagnostic], format_option: OptionFormatter = format_python_option
) -> list[str]:
    """Format one line for each diagnostic, or one for a cause that many cells share.

    Parameters
    ----------
    diagnostics : sequence of Diagnostic
        In the order of output. Those that differ only in `address` have the same cause.
    format_option : callable
        Names an `Option` as the front end's user knows it.
    """
    causes = [replace(diagnostic, address=None) for diagnostic in diagnostics]
    addresses: dict[Diagnostic, list[CellAddress]] = {}
    for diagnostic, cause in zip(diagnostics, causes, strict=True):
        if diagnostic.address:
            addresses.setdefault(cause, []).append(diagnostic.address)
    lines = []
    for diagnostic, cause in zip(diagnostics, causes, strict=True):
        if not diagnostic.address or len(addresses[cause]) == 1:
            lines.append(diagnostic.format(format_option))
        elif diagnostic.address == addresses[cause][0]:
            context = (*cause.context, _format_ranges(addresses[cause]))
            lines.append(replace(cause, context=context).format(format_option))
    return lines


def _format_ranges(addresses: Iterable[CellAddress]) -> str:
    """Join vertical runs of `addresses` into ranges: Risks!E2:E6, E8."""
    runs: list[list[CellAddress]] = []
    for address in sorted(addresses, key=lambda each: (each.sheet, each.column, each.row)):
        if runs and runs[-1][-1] == address._replace(row=address.row - 1):
            runs[-1].append(address)
        else:
            runs.append([address])
    return ", ".join(
        (run[0].reference if index and runs[index - 1][0].sheet == run[0].sheet else str(run[0]))
        + (f":{run[-1].reference}" if len(run) > 1 else "")
        for index, run in enumerate(runs)
    )


def format_scales_template(
    labels: Sequence[ScaleLabel], format_option: OptionFormatter = format_python_option
) -> str:
    """Format `labels` as a Scales table in CSV, with instructions. Empty if there are none."""
    if not labels:
        return ""
    table = io.StringIO()
    rows = [("Factor", "Label", "Value"), *((factor, label, "") for factor, label in labels)]
    csv.writer(table, lineterminator="\n").writerows(rows)
    return (
        'Fill in each Value with a number or a range such as "50k to 2M", and supply this table '
        f"with {format_option(Option('scales'))}:\n{table.getvalue().strip()}"
    )
