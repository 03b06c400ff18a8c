"""Parses dates, with one order of day and month for the whole file."""

import datetime
import re
from calendar import monthrange
from collections.abc import Iterable

lazy from dateutil import parser

from riskxl.diagnostics import Option
from riskxl.errors import InputError
from riskxl.ingest.grid import Cell, get_cell_error, get_cell_text
from riskxl.numerics.cache import memoize

_DAY_AND_MONTH = re.compile(r"(\d\d?)[./ -]+(\d\d?)[./ -]+(\d{4}|\d\d)\b")
_PART_OF_YEAR = re.compile(r"(\d{4})\W?(Q[1-4]|H[12])|(Q[1-4]|H[12])\W?(\d{4})", re.I)
_AMBIGUOUS_NUMBER = re.compile(r"\d{5,7}|\d+[.,]\d")
_ISO_DATE = re.compile(r"(\d{4})-(\d\d)-(\d\d)")
_TIME_OF_DAY = re.compile(
    r"(?<=\d)(T|,? (at )?)\d\d?:\d\d(:\d\d([.,]\d+)?)? ?([ap]m)? ?(Z|[A-Z]{3,4})? ?([-+][\d:]+)?$",
    re.I,
)
_MIN_YEAR = 1950  # A year typed into a date cell is a serial number, which falls in 1905.
_SERIAL = re.compile(r"[2-7]\d{4}(\.\d+)?")  # Days since 1899, as spreadsheets count them.
_SERIAL_EPOCH = datetime.date(1899, 12, 30)


def infer_date_order(cells: Iterable[Cell]) -> str | None:
    """Return "dmy" or "mdy" if all the unambiguous dates in `cells` agree, or else None."""
    orders = set()
    for cell in cells:
        if found := _DAY_AND_MONTH.match(get_cell_text(cell)):
            orders |= {
                order for order, day in (("dmy", found[1]), ("mdy", found[2])) if int(day) > 12
            }
    return orders.pop() if len(orders) == 1 else None


def read_date(cell: Cell, order: str | None, period_end: bool = False) -> datetime.date:
    """Parse `cell`. A month, quarter or year gives its first day, or its last if `period_end`."""
    text = get_cell_text(cell)
    if cell_error := get_cell_error(text):
        raise cell_error
    if _SERIAL.fullmatch(text):
        return _SERIAL_EPOCH + datetime.timedelta(int(float(text)))
    if numeric := _DAY_AND_MONTH.match(text):
        if order is None and len({int(numeric[1]), int(numeric[2])} & {*range(13)}) == 2:
            raise InputError(
                f'"{text}" is ambiguous: the day or the month could come first.',
                t"Write it as YYYY-MM-DD, or use {Option('date_order', 'dmy')} or "
                t"{Option('date_order', 'mdy')}.",
            )
        if order and infer_date_order([text]) not in (None, order):
            raise InputError(
                f'"{text}" is not in the date order {order}.', "Write it as YYYY-MM-DD."
            )
    try:
        first, last = _parse_period(_TIME_OF_DAY.sub("", text), bool(numeric) and order == "dmy")
        if first.year >= _MIN_YEAR:
            return last if period_end else first
    except ValueError, OverflowError:
        pass
    raise InputError(f'"{text}" is not a date from {_MIN_YEAR} on.', "Write it as YYYY-MM-DD.")


@memoize
def _parse_period(text: str, day_first: bool) -> tuple[datetime.date, datetime.date]:
    """The first and last day of the period that `text` names. Raises ValueError if it is none."""
    if found := _ISO_DATE.fullmatch(text):
        date = datetime.date(*map(int, found.groups()))
        return date, date
    if found := _PART_OF_YEAR.fullmatch(text):
        year, label = int(found[1] or found[4]), (found[2] or found[3]).upper()
        month_count = 3 if label[0] == "Q" else 6
        last_month = month_count * int(label[1])
        return (
            datetime.date(year, last_month - month_count + 1, 1),
            datetime.date(year, last_month, monthrange(year, last_month)[1]),
        )
    # dateutil takes omitted fields from `default`, and clamps its day to the month's length.
    first, last = (
        parser.parse(text, default=default, dayfirst=day_first, ignoretz=True).date()
        for default in (datetime.datetime(1, 1, 1), datetime.datetime(1, 12, 31))
    )
    has_day_without_month = first.month != last.month and first.day == last.day
    if has_day_without_month or _AMBIGUOUS_NUMBER.fullmatch(text):
        raise ValueError(text)
    return first, last
