"""Reads the Settings sheet: a key in one cell, and its value in the next."""

import re
from collections.abc import Collection, Iterator
from dataclasses import dataclass, replace
from difflib import get_close_matches
from math import inf
from typing import Any

from riskxl.diagnostics import CellAddress, Option
from riskxl.errors import InputError, format_number
from riskxl.ingest.cells.dates import read_date
from riskxl.ingest.cells.values import ValueParser
from riskxl.ingest.diagnostics import DiagnosticCollector
from riskxl.ingest.grid import (
    PLAIN_FORMAT,
    Cell,
    NumberFormat,
    Sheet,
    format_list,
    get_cell_error,
    get_cell_text,
)
from riskxl.ingest.layout.column_maps import read_maps
from riskxl.ingest.layout.headings import normalize_header, read_qualifiers
from riskxl.ingest.options import ReadOptions
from riskxl.losses.insurance.terms import PolicyTerms
from riskxl.register.model import Settings

# The Settings row for each field of ReadOptions. `scales` has a sheet instead.
OPTION_SETTINGS = {
    "sheet": "Sheet",
    "stage": "Stage",
    "maps": "Map",
    "where": "Where",
    "ends": "Ends",
    "decimal_mark": "Decimal mark",
    "date_order": "Date order",
    "open_statuses": "Open statuses",
    "closed_statuses": "Closed statuses",
}
_OPTION_NAMES = {key.casefold(): name for name, key in OPTION_SETTINGS.items()}
_REPEATABLE_KEYS = ("map", "where", "open statuses", "closed statuses")
POLICY_FIELDS = {
    "event retention": "event_retention",
    "event limit": "event_limit",
    "annual retention": "annual_retention",
    "annual limit": "annual_limit",
}
DATE_KEYS = ("as of", "incident log start")
TEXT_KEYS = ("currency", "organisation", "prepared by", "commentary")
_NUMBER_KEYS = (
    "seed",
    "correlation",
    "evidence half life",
    "incident threshold",
    "estimate weight",
    "exchange rate",
    "planning years",
    "discount rate",
    "materiality threshold",
)
SCALES_CONFIRMED = "Scales confirmed"  # Any value but yes withholds every result.
_KEYS = (
    *(*_OPTION_NAMES, *POLICY_FIELDS, *DATE_KEYS, *TEXT_KEYS, *_NUMBER_KEYS),
    SCALES_CONFIRMED.casefold(),
)
_INSURANCE_WORD = re.compile(r"\b(retention|excess|(policy|cover\w*|aggregate) limit)$|^limit$")
_KEY_SYNONYMS = {
    "organization": "organisation",
    "incident log start date": "incident log start",
    "log start": "incident log start",
    "incident reporting threshold": "incident threshold",
    "reporting threshold": "incident threshold",
    "materiality": "materiality threshold",
    "planning horizon": "planning years",
    "open status": "open statuses",
    "closed status": "closed statuses",
    **dict.fromkeys(("as of date", "as at", "as at date", "asof"), "as of"),
    **dict.fromkeys(
        ("half life", "half life years", "evidence halflife", "evidence half life years"),
        "evidence half life",
    ),
}
_DURATION = re.compile(r"(.*?\d) ?(y|yr|year|q|qtr|quarter|mo|month|w|wk|week|d|day|)s?", re.I)
_PERIODS_PER_YEAR = {"": 1, "y": 1, "q": 4, "m": 12, "w": 365.25 / 7, "d": 365.25}
_NO_DECAY = ("none", "never", "inf", "infinite", "infinity")
_CORRELATION = re.compile(
    r"(?:group |rank )?correlation\b(?: (?:of|for|in)\b)?[ :(-]*(.*?)\)?|(.+?) correlation", re.I
)
_EXCHANGE_RATE = re.compile(
    r"(.*?) ?\b(?:exchange|fx)[ _-]rate\b(?: (?:of|for)\b)?[ :(-]*(.*?)\)?", re.I
)
UNLIMITED = ("none", "unlimited", "no limit")


@dataclass(frozen=True)
class Setting:
    """One row of Settings. `row`, `column` and `address` locate its value."""

    key: str
    group: str  # Of a correlation; for an exchange rate, its currency.
    cell: Cell
    row: int
    column: int
    address: CellAddress
    number_format: NumberFormat


def format_settings_option(option: Option) -> str:
    """Name `option` as a spreadsheet user sets it."""
    if option.name == "scales":
        return "a sheet named Scales"
    key = OPTION_SETTINGS[option.name]
    return (
        f'the Settings row "{key}: {option.value}"' if option.value else f'a Settings row "{key}"'
    )


def list_settings(sheet: Sheet | None, diagnostics: DiagnosticCollector) -> list[Setting]:
    """Return the recognised rows of `sheet`, and report unknown and duplicate keys."""
    settings: dict[tuple[str, str | CellAddress], Setting] = {}
    for setting in _iter_settings(sheet, diagnostics) if sheet else ():
        key = (
            setting.key,
            setting.address if setting.key in _REPEATABLE_KEYS else setting.group.casefold(),
        )
        if cell_error := get_cell_error(get_cell_text(setting.cell)):
            diagnostics.add_exception(setting.address, cell_error)
        elif (first := settings.setdefault(key, setting)) is not setting:
            diagnostics.add_error(
                setting.address, f"{first.address} sets this already.", "Keep one."
            )
    return list(settings.values())


def _iter_settings(sheet: Sheet, diagnostics: DiagnosticCollector) -> Iterator[Setting]:
    unknown = []
    for number, row in enumerate(sheet.rows):
        column = next((index for index, cell in enumerate(row[:-1]) if get_cell_text(cell)), None)
        if column is None or not get_cell_text(value := row[column + 1]):
            continue
        name = get_cell_text(row[column])
        key = re.sub(r"^insurance ", "", normalize_header(name)).replace("deductible", "retention")
        key = _KEY_SYNONYMS.get(key, key)
        value = get_cell_text(value) if isinstance(value, str) else value
        number_format = sheet.formats.get((number, column + 1), PLAIN_FORMAT)
        where = number, column + 1, sheet.get_address(number, column + 1), number_format
        if name.startswith("#") or normalize_header(get_cell_text(value)) == "value":
            continue
        if found := _CORRELATION.fullmatch(name):
            yield Setting("correlation", found[1] or found[2] or "", value, *where)
        elif found := _EXCHANGE_RATE.fullmatch(name):
            currency = (found[1] + found[2]).upper()
            yield Setting("exchange rate", currency, value, *where)
        elif key in _KEYS:
            yield Setting(key, "", value, *where)
        elif close := get_close_matches(key.split(" ")[0] if ":" in name else key, _KEYS, 1, 0.8):
            diagnostics.add_error(
                sheet.get_address(number, column),
                f'"{name}" is not a setting.',
                f'Write "{close[0].capitalize()}", or start it with #.',
            )
        elif _INSURANCE_WORD.search(key):
            diagnostics.add_error(
                sheet.get_address(number, column),
                f'"{name}" is not a setting.',
                "For insurance, write Event retention, Event limit, Annual retention or Annual "
                "limit. Otherwise start it with #.",
            )
        else:
            unknown.append(f'"{name}"')
    if unknown:
        diagnostics.add_warning(None, f"settings not known, and not used: {format_list(unknown)}.")


def read_saved_options(settings: list[Setting], diagnostics: DiagnosticCollector) -> ReadOptions:
    """The reading options that `settings` hold."""
    values: dict[str, Any] = {}
    for setting in settings:
        if name := _OPTION_NAMES.get(setting.key):
            text = get_cell_text(setting.cell)
            try:
                if name == "maps":
                    read_maps([text])
                value: Any = (
                    (*values.get(name, ()), text) if setting.key in _REPEATABLE_KEYS else text
                )
                ReadOptions(**{name: value})  # Validates it.
                values[name] = value
            except InputError as error:
                diagnostics.add_exception(setting.address, error)
    return ReadOptions(**values)


def read_settings(
    settings: list[Setting], groups: Collection[str], order: str | None, values: ValueParser
) -> Settings:
    """Read the model's settings, except `currency`, which depends on every amount in the file."""
    fields: dict[str, Any] = {}
    correlations: dict[str, float] = {}
    terms: dict[str, float] = {}
    for setting in settings:
        key, cell = setting.key, setting.cell
        field = key.replace(" ", "_")
        try:
            if key in TEXT_KEYS:
                fields[field] = get_cell_text(cell)
            elif key in DATE_KEYS:
                fields[field] = read_date(cell, order, period_end=key == "as of")
            elif key == SCALES_CONFIRMED.casefold() and get_cell_text(cell).casefold() != "yes":
                raise InputError(
                    "the ranges in Scales are not confirmed.", "Check each one, then type yes here."
                )
            elif key == "seed":
                fields[field] = _validate_seed(values.read_number(cell))
            elif key == "evidence half life":
                fields[field] = _read_half_life(cell, values)
            elif key in ("incident threshold", "materiality threshold"):
                fields[field] = _read_amount(setting, values)
            elif key in ("estimate weight", "planning years"):
                fields[field] = _read_positive_number(setting, values)
            elif key == "discount rate":
                fields[field] = _validate_discount_rate(values.read_number(cell))
            elif key == "correlation":
                correlation = _validate_correlation(values.read_number(cell))
                correlations[setting.group.casefold()] = correlation
            elif key in POLICY_FIELDS and get_cell_text(cell).casefold() not in UNLIMITED:
                terms[POLICY_FIELDS[key]] = _read_amount(setting, values)
        except InputError as error:
            values.diagnostics.add_exception(setting.address, error)
    result = Settings(
        correlations=_assign_correlations(correlations, groups, values.diagnostics),
        insurance=PolicyTerms(**terms) if terms else None,
        exchange_rates=values.currencies.rates,
        **fields,
    )
    return _check_incident_log_start(result, settings, values.diagnostics)


def find_setting_address(settings: list[Setting], *keys: str) -> CellAddress | None:
    return next((setting.address for setting in settings if setting.key in keys), None)


def _check_incident_log_start(
    result: Settings, settings: list[Setting], diagnostics: DiagnosticCollector
) -> Settings:
    """Return `result`, without an `incident_log_start` that is invalid."""
    start, address = result.incident_log_start, find_setting_address(settings, "incident log start")
    if start and not find_setting_address(settings, "as of"):
        diagnostics.add_error(
            address,
            f"the incident log starts on {start}, but nothing says up to when it is complete.",
            "Add that date to Settings as As of.",
        )
    elif start and result.as_of and start > result.as_of:
        diagnostics.add_error(
            address, f"{start} is after As of ({result.as_of}).", "Correct one of the two."
        )
        return replace(result, incident_log_start=None)
    return result


def _assign_correlations(
    correlations: dict[str, float], groups: Collection[str], diagnostics: DiagnosticCollector
) -> dict[str, float]:
    by_group = {
        group: correlation
        for group in groups
        if (correlation := correlations.get(group.casefold(), correlations.get(""))) is not None
    }
    known = {"", *map(str.casefold, groups)}
    for names, remark in (
        (
            [g for g in groups if g not in by_group],
            "groups with no Correlation in Settings are independent",
        ),
        (
            [g for g in correlations if g not in known],
            "Settings has a Correlation for groups with no open risk",
        ),
    ):
        if names:
            diagnostics.add_warning(None, f"{remark}: {format_list(names)}.")
    return by_group


def _read_positive_number(setting: Setting, values: ValueParser) -> float:
    cell = setting.cell
    is_text = isinstance(cell, str)
    is_percentage = setting.number_format.symbol == "%" or (is_text and "%" in cell)
    unit = " ?(years?|yrs?)$" if setting.key == "planning years" else " ?incidents?$"
    number = values.read_number(re.sub(unit, "", cell, flags=re.I) if is_text else cell)
    if number <= 0 or is_percentage:
        noun = "years" if setting.key == "planning years" else "incidents"
        shown = f"{format_number(100 * number)}%" if is_percentage else format_number(number)
        raise InputError(
            f"{setting.key.capitalize()} is {shown}.", f"Type a number of {noun} above 0."
        )
    return number


def _validate_discount_rate(number: float) -> float:
    if not 0 <= number < 1:
        raise InputError(
            f"{format_number(number)} is not a discount rate.",
            "Type one from 0% to below 100%, such as 8%.",
        )
    return number


def _read_half_life(cell: Cell, values: ValueParser) -> float:
    """Parse `cell` as a half-life in years; infinite if evidence does not decay."""
    text = get_cell_text(cell)
    if text.casefold() in _NO_DECAY:
        return inf
    years = 0.0
    if not isinstance(cell, str):
        years = values.read_number(cell)
    elif found := _DURATION.fullmatch(text):
        years = values.read_number(found[1]) / _PERIODS_PER_YEAR[found[2][:1].casefold()]
    if years <= 0:
        raise InputError(
            f'"{text}" is not a half-life.',
            'Type a number of years above 0, a duration such as "6 months", or "none" to pool '
            "all evidence.",
        )
    return years


def _validate_seed(number: float) -> int:
    if number < 0 or not number.is_integer():
        raise InputError(
            f"{format_number(number)} is not a seed.", "Type a whole number, 0 or more."
        )
    return int(number)


def _validate_correlation(number: float) -> float:
    if not 0 <= number <= 1:
        raise InputError(
            f"{format_number(number)} is not a group's correlation.", "Type one from 0 to 1."
        )
    return number


def _read_amount(setting: Setting, values: ValueParser) -> float:
    """The amount in `setting`, in the register's currency."""
    cell, number_format = setting.cell, setting.number_format
    amount = values.read_number(cell, large=True)
    values.reject_three_decimals(cell)
    if amount < 0:
        raise InputError(
            f"{format_number(amount)} is negative.", "Type an amount, or leave it blank."
        )
    if isinstance(cell, str):
        symbols = {"%"} if cell.endswith("%") else values.find_cell_currencies(cell)
    else:
        symbols = {number_format.symbol} - {""}
        multiple = read_qualifiers(number_format.literal_text)[0].units.multiple or 1
        if multiple not in (1, number_format.divisor):
            raise InputError(
                "its number format shows a value other than the one stored.",
                "Type the amount in full, and clear the format.",
            )
    if "%" in symbols:
        raise InputError("is a percentage, where an amount of money is needed.", "Type one.")
    exchange_rate = values.currencies.find_rate(dict.fromkeys(sorted(symbols), setting.address))
    return amount * exchange_rate.rate if exchange_rate else amount
