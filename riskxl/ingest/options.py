"""Options that resolve what a register file leaves ambiguous. Imports no NumPy."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from riskxl.errors import InputError

# Accepted spellings, by canonical value.
_ENDS = {"bounds": ("hard bounds", "pert"), "percentiles": ("percentile",)}
_DECIMAL_MARKS = {".": ("point", "dot", "period", "full stop"), ",": ("comma",)}
_DATE_ORDERS = {"dmy": ("day first",), "mdy": ("month first",)}


def _parse_choice(
    text: str | None, choices: Mapping[str, Sequence[str]], name: str, expected: str
) -> str | None:
    if text is None:
        return None
    for choice, synonyms in choices.items():
        if text.strip().casefold() in (choice, *synonyms):
            return choice
    raise InputError(f'"{text}" is no choice for {name}.', f"Give {expected}.")


@dataclass(frozen=True)
class ReadOptions:
    """How to read a register.

    Attributes
    ----------
    sheet : str, optional
        The name of the sheet that holds the risks.
    maps : sequence of str
        Each "Their header=Our column", or the path of a file of such lines.
    where : sequence of str
        Row filters, each "Column=value" or "Column!=value".
    ends : {"bounds", "percentiles"}, optional
        Whether ambiguous low and high columns are hard bounds, or p5 and p95.
    scales : Path, optional
        A file with a Scales table.
    decimal_mark : {"point", "comma"}, optional
    date_order : {"dmy", "mdy"}, optional
    open_statuses, closed_statuses : sequence of str
        Each is a status, or several separated by commas.
    stage : str, optional
        Which of several sets of columns to read, such as "inherent", "current" or "residual".
    """

    sheet: str | None = None
    maps: Sequence[str] = ()
    where: Sequence[str] = ()
    ends: str | None = None
    scales: Path | None = None
    decimal_mark: str | None = None
    date_order: str | None = None
    open_statuses: Sequence[str] = ()
    closed_statuses: Sequence[str] = ()
    stage: str | None = None

    def __post_init__(self) -> None:
        ends = _parse_choice(self.ends, _ENDS, "ends", "bounds or percentiles")
        mark = _parse_choice(self.decimal_mark, _DECIMAL_MARKS, "decimal mark", "point or comma")
        order = _parse_choice(self.date_order, _DATE_ORDERS, "date order", "dmy or mdy")
        object.__setattr__(self, "ends", ends)
        object.__setattr__(self, "decimal_mark", mark)
        object.__setattr__(self, "date_order", order)

    def merge_defaults(self, defaults: ReadOptions) -> ReadOptions:
        """These options, with each unset field taken from `defaults`. Maps and statuses add."""
        return ReadOptions(
            self.sheet or defaults.sheet,
            (*defaults.maps, *self.maps),
            self.where or defaults.where,
            self.ends or defaults.ends,
            self.scales,
            self.decimal_mark or defaults.decimal_mark,
            self.date_order or defaults.date_order,
            (*defaults.open_statuses, *self.open_statuses),
            (*defaults.closed_statuses, *self.closed_statuses),
            self.stage or defaults.stage,
        )
