"""Resolves currency signs and codes, and converts amounts to the register's currency."""

from collections.abc import Mapping
from functools import cache

lazy from babel import Locale

from riskxl.diagnostics import CellAddress
from riskxl.errors import InputError
from riskxl.ingest.diagnostics import DiagnosticCollector
from riskxl.register.model import ExchangeRate

# The commonest signs, with the codes that each may stand for. CLDR gives all others.
_SIGNS = {
    "$": "USD CAD AUD NZD SGD HKD MXN",
    "US$": "USD",
    "C$": "CAD",
    "A$": "AUD",
    "R$": "BRL",
    "€": "EUR",
    "£": "GBP",
    "¥": "JPY CNY",
    "₹": "INR",
    "kr": "DKK NOK SEK ISK",
    "S$": "SGD",
    "fr": "CHF",
    "sfr": "CHF",
    "dollars": "USD CAD AUD NZD SGD HKD",
}
_LOCALES = "en en_AU de fr es pt pl cs hu ro tr ru uk he th ja zh ko vi en_NG en_ZA en_PH"


@cache
def _index_cldr_spellings() -> dict[str, set[str]]:
    """The ISO codes for each symbol and name that CLDR gives a currency in `_LOCALES`."""
    codes: dict[str, set[str]] = {}
    for locale in map(Locale.parse, _LOCALES.split()):
        for code, spelling in (*locale.currency_symbols.items(), *locale.currencies.items()):
            codes.setdefault(spelling.casefold().rstrip(".").removesuffix("s"), set()).add(code)
    return codes


@cache
def list_currency_codes(currency: str) -> frozenset[str]:
    """The ISO 4217 codes that `currency`, a sign, a name or a code, may stand for."""
    key = currency.casefold().rstrip(".")
    if codes := _SIGNS.get(currency) or _SIGNS.get(key):
        return frozenset(codes.split())
    is_code = len(currency) == 3 and currency.isascii() and currency.isalpha()
    spelt = None if is_code or not key else _index_cldr_spellings().get(key.removesuffix("s"))
    return frozenset(spelt or [currency.upper()])


def is_same_currency(one: str, other: str) -> bool:
    return not list_currency_codes(one).isdisjoint(list_currency_codes(other))


class CurrencyConverter:
    """Holds the exchange rates, and the addresses of the amounts that they do not convert."""

    def __init__(self, diagnostics: DiagnosticCollector) -> None:
        self.base = ""  # The Currency setting.
        self.rates: Mapping[str, float] = {}
        self._diagnostics = diagnostics
        self._unconverted: dict[str, dict[CellAddress, None]] = {}

    def find_rate(self, stated: Mapping[str, CellAddress]) -> ExchangeRate | None:
        """The rate for one amount, or None if it needs or has none.

        Parameters
        ----------
        stated : mapping
            Each currency that a cell, its format, its row or its header gives the amount.

        Raises
        ------
        InputError
            If the currencies in `stated` differ, or are a sign that several rates share.
        """
        if not stated:
            return None
        codes = frozenset.intersection(*map(list_currency_codes, stated))
        if not codes and self.rates:
            sources = " and ".join(f"{name} ({address})" for name, address in stated.items())
            raise InputError(f"is given in both {sources}.", "State one currency for it.")
        rated = sorted(codes & self.rates.keys())
        base_codes = codes & list_currency_codes(self.base)
        # In a register in US dollars, $ is the US dollar.
        if not rated or "USD" in base_codes:
            for currency, address in stated.items():
                self._unconverted.setdefault(currency, {})[address] = None
            return None
        if len(rated) > 1 or base_codes:
            readings = " or ".join(sorted({*rated, *base_codes}))
            raise InputError(
                f"{next(iter(stated))} could be {readings}.",
                "Write the currency's code, in the cell or in a Currency column.",
            )
        return ExchangeRate(rated[0], self.rates[rated[0]])

    def resolve_currency(self) -> str:
        """Return `base` or the most frequent currency, and report amounts in any other."""
        seen = self._unconverted
        agreed: dict[str, str | CellAddress] = {self.base: "Settings"} if self.base else {}
        for currency in sorted(seen, key=lambda currency: -len(seen[currency])):
            conflicting = next((c for c in agreed if not is_same_currency(c, currency)), None)
            if conflicting is None:
                agreed[currency] = next(iter(seen[currency]))
                continue
            codes = list_currency_codes(currency)
            code = "USD" if "USD" in codes else " or ".join(sorted(codes))
            for address in seen[currency]:
                self._diagnostics.add_error(
                    address,
                    f"is in {currency}, but {agreed[conflicting]} has {conflicting}, and no "
                    "exchange rate converts it.",
                    f'State every amount in one currency, or give Settings a "Currency" and an '
                    f'"Exchange rate: {code}".',
                )
        return self.base or max(agreed, key=len, default="")
