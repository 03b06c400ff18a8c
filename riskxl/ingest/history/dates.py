"""The date of a period: as given, as its label implies, or the register's `As of`."""

import calendar
import datetime
import re
from contextlib import suppress

from riskxl.diagnostics import Option
from riskxl.errors import InputError

_MONTH_NAMES = (
    *("january", "february", "march", "april", "may", "june", "july"),
    *("august", "september", "october", "november", "december"),
)
_LAST_MONTHS = {
    "": 12,
    **{f"q{quarter}": 3 * quarter for quarter in range(1, 5)},
    **{f"h{half}": 6 * half for half in (1, 2)},
    **{f"{month:02}": month for month in range(1, 13)},
    **{key: month for month, name in enumerate(_MONTH_NAMES, 1) for key in (name, name[:3])},
}
_YEAR_LABEL = re.compile(r"(?P<before>\w*?)[-/. _]?(?P<year>(19|20)\d\d)[-/. _]?(?P<after>\w*)")


def infer_label_date(label: str) -> datetime.date | None:
    """The last day of the calendar year, half, quarter, month or day that `label` names."""
    with suppress(ValueError):
        return datetime.datetime.strptime(label, "%Y-%m-%d").date()
    match = _YEAR_LABEL.fullmatch(label.casefold())
    if not match or (match["before"] and match["after"]):
        return None
    year, month = int(match["year"]), _LAST_MONTHS.get(match["before"] or match["after"])
    return datetime.date(year, month, calendar.monthrange(year, month)[1]) if month else None


def resolve_period_date(
    label: str, date: datetime.date | str | None, as_of: datetime.date | None
) -> datetime.date | None:
    """Return `date`, or else the date that `label` implies, or else `as_of`.

    Raises
    ------
    InputError
        If `date` is not a date, or if the result differs from the stated `as_of`.
    """
    resolved = _parse_date(date) if date else infer_label_date(label) or as_of
    if as_of and resolved != as_of:
        raise InputError(
            f"Period {label} is dated {resolved}, but As of in Settings is {as_of}.",
            t"Change As of, or give {Option('date')} as {as_of}.",
        )
    return resolved


def _parse_date(date: datetime.date | str) -> datetime.date:
    if isinstance(date, datetime.date):
        return datetime.date(date.year, date.month, date.day)  # A datetime loses its time.
    try:
        return datetime.date.fromisoformat(date.strip())
    except ValueError:
        raise InputError(
            f'"{date}" is not a date.', t"Give {Option('date')} as in 2027-03-31."
        ) from None
