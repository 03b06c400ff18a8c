"""Reads the Currency and the exchange rates in Settings."""

from riskxl.errors import InputError
from riskxl.ingest.cells.currencies import is_same_currency, list_currency_codes
from riskxl.ingest.cells.values import ValueParser
from riskxl.ingest.grid import (
    get_cell_text,
)
from riskxl.ingest.layout.headings import find_currency
from riskxl.ingest.sheets.settings import Setting


def read_currencies(settings: list[Setting], values: ValueParser) -> None:
    """Give `values` the register's currency and the exchange rates. Call this before any amount."""
    base = next((get_cell_text(s.cell) for s in settings if s.key == "currency"), "")
    rates: dict[str, float] = {}
    for setting in settings:
        if setting.key == "exchange rate":
            try:
                rates |= _read_exchange_rate(setting, base, values)
            except InputError as error:
                values.diagnostics.add_exception(setting.address, error)
    values.currencies.base, values.currencies.rates = base, rates


def _read_exchange_rate(setting: Setting, base: str, values: ValueParser) -> dict[str, float]:
    codes = list_currency_codes(setting.group)
    if len(codes) > 1 or find_currency(setting.group) != setting.group or not setting.group:
        raise InputError(
            f'the exchange rate is for "{setting.group}", which is not one currency.',
            'Name its ISO code, as in "Exchange rate: EUR", and give the value of one EUR in the '
            "register's Currency.",
        )
    code, text = min(codes), get_cell_text(setting.cell)
    if not base:
        raise InputError(
            f"Settings has an exchange rate for {code}, but no Currency to convert it to.",
            "Add a row Currency, such as USD.",
        )
    if isinstance(setting.cell, str) and values.decimal_mark != "," and "," in text:
        raise InputError(f'the comma in "{text}" is ambiguous.', "Type the rate without it.")
    rate = values.read_number(setting.cell)
    if list_currency_codes(base) == codes or (code == "USD" and is_same_currency(base, code)):
        if rate == 1:
            return {}
        raise InputError(
            f"{code} is the register's Currency, so its rate is 1, not {text}.",
            "Name the currency that is converted, or write the Currency as its ISO code.",
        )
    if rate <= 0 or not all(is_same_currency(base, c) for c in values.find_cell_currencies(text)):
        raise InputError(
            f'"{text}" is not an exchange rate.', f"Type the value of one {code} in {base}."
        )
    return {code: rate}
