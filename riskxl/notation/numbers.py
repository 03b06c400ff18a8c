"""Parsing of typed numbers: $1.2M, 300,000 CHF, 1.234,56, 20%, 1 in 10."""

import re
import unicodedata
from collections.abc import Iterator
from decimal import Decimal
from math import isfinite

lazy from babel.numbers import is_currency

from riskxl.errors import InputError
from riskxl.notation.operators import split_terms
from riskxl.numerics.cache import memoize

_MULTIPLIERS = {
    word: Decimal(10) ** power
    for power, suffixes in {
        -2: "% percent",
        3: "k thousand tsd",
        6: "m mm mn mio mil mln million millions",
        9: "b bn mrd billion billions",
        12: "tn trillion",
    }.items()
    for word in suffixes.split()
}
_NUMBER_PATTERN = re.compile(
    r"(?P<sign>[-+]?) ?(?P<before>[^\s0-9.,+-]{1,8}\.?)?? ?(?P<late_sign>[-+]?)"
    r"(?P<digits>[0-9](?:[0-9.,' ]*[0-9])?(?:\.(?!-))?|[.,][0-9]+)"
    r"(?P<exponent>[eE][-+]?[0-9]{1,3})?(?:[.,]-)? ?(?P<after>[^0-9]*)"
)
_PLAIN = re.compile(r"-?[0-9]{1,40}(\.[0-9]{1,40})?(e[-+]?[0-9]{1,2})?")
_ODDS = re.compile(r"(.+?)(?: in | out of | ?/ ?)(.+?)(?: years?| yrs?)?", re.IGNORECASE)
_RANGE = re.compile(r"(.+?)(?: to | ?[–—] ?| ?\.\.\.? ?|(?<![eE.,\-+ ]) ?- ?)(.+)", re.IGNORECASE)
_COMMA_SEPARATED_CALL = re.compile(r"[A-Za-z_]{3} ?\([^;]*$")
_MAX_NUMBER_LENGTH = 120  # Tuned: bounds regular-expression backtracking.
_MAX_QUOTED_LENGTH = 60  # Tuned: of user text quoted in a message.
_CURRENCY_NAMES = {"kr", "fr", "sfr", "zł", "kč", "rs", "euro", "euros", "dollars"}
# A point that is either a decimal mark or a thousands separator: 250.000.
AMBIGUOUS_POINT = re.compile(r"[1-9][0-9]{0,2}\.[0-9]{3}")
_FRACTIONS = {"½": "1/2", "¼": "1/4", "¾": "3/4"}  # As autocorrect replaces them.
_LONE_FRACTION = re.compile(r"(?<![0-9.,])[½¼¾](?![0-9]| ?[%kKmM])")
_GERMAN_MULTIPLIERS = ("tsd", "mio", "mrd")
_APPENDED_PERCENT = re.compile(r"% ?%$|[0-9](?: in | out of | ?/ ?)[0-9.,' ]+(?:[a-z]+ ?)?%$", re.I)
PERCENT_FORMAT_REMEDY = "A cell formatted as a percentage appends % to what is typed"


def _build_grouping_pattern(decimal_mark: str, group_mark: str) -> re.Pattern[str]:
    """Match digits in groups of three, or in Indian grouping (12,34,567)."""
    threes = rf"[1-9][0-9]{{0,2}}(?P<mark>[{group_mark}' ])[0-9]{{3}}(?:(?P=mark)[0-9]{{3}})*"
    indian = rf"[1-9][0-9]?(?:[{group_mark}][0-9]{{2}})+[{group_mark}][0-9]{{3}}"
    integer = f"[0-9]*|{threes}" + f"|{indian}" * (group_mark == ",")
    return re.compile(rf"(?P<integer>{integer})(?:[{decimal_mark}](?P<fraction>[0-9]*))?")


_DIGITS = {".": _build_grouping_pattern(".", ","), ",": _build_grouping_pattern(",", ".")}


def normalize_text(text: str) -> str:
    """Normalise whitespace, and typographic minus signs, apostrophes and fractions."""
    text = _LONE_FRACTION.sub(lambda match: _FRACTIONS[match[0]], text)
    return " ".join(text.split()).replace("−", "-").replace("’", "'")


@memoize
def _is_currency(unit: str) -> bool:
    if re.fullmatch(r"[A-Za-z]{0,2}\W", unit) and unicodedata.category(unit[-1]) == "Sc":
        return True
    if unit.lower().rstrip(".") in _CURRENCY_NAMES:
        return True
    if not re.fullmatch("[A-Za-z]{3}", unit):
        return False
    return is_currency(unit.upper())


@memoize
def _split_number(text: str) -> dict[str, str] | None:
    """Tokenise one number, or return None. "5 MAD" is five dirhams; "5M AUD" five million."""
    match = _NUMBER_PATTERN.fullmatch(text) if len(text) <= _MAX_NUMBER_LENGTH else None
    if not match:
        return None
    parts = match.groupdict("") | {"multiplier": ""}
    if (after := parts["after"]) and not _is_currency(after):
        for word in _MULTIPLIERS:
            rest = after[len(word) :].lstrip(" .")
            if after.lower().startswith(word) and (not rest or _is_currency(rest)):
                parts |= {"multiplier": after[: len(word)], "after": rest}
                break
    units = [unit for unit in (parts["before"], parts["after"]) if unit]
    if (parts["sign"] and parts["late_sign"]) or not all(map(_is_currency, units)):
        return None
    return parts


def _parse_value(text: str, decimal_mark: str) -> Decimal | None:
    if len(text) <= _MAX_NUMBER_LENGTH and (odds := _ODDS.fullmatch(text)):
        if text.endswith("%") and "%" not in odds[1]:
            return None
        events, trials = (_parse_single_value(side, decimal_mark) for side in odds.groups())
        return events / trials if events is not None and trials else None
    return _parse_single_value(text, decimal_mark)


def _parse_single_value(text: str, decimal_mark: str) -> Decimal | None:
    parts = _split_number(text)
    digits = parts and _DIGITS[decimal_mark].fullmatch(parts["digits"])
    if not parts or not digits:
        return None
    integer = re.sub("[^0-9]", "", digits["integer"])
    sign = parts["sign"] + parts["late_sign"]
    number = Decimal(f"{sign}0{integer}.{digits['fraction'] or 0}{parts['exponent']}")
    return number * _MULTIPLIERS.get(parts["multiplier"].lower(), 1)


def _reject_ambiguous_point(text: str, may_be_grouped: bool) -> None:
    """Raise InputError if a point in `text` could be a thousands separator."""
    odds = _ODDS.fullmatch(text) if len(text) <= _MAX_NUMBER_LENGTH else None
    for operand in odds.groups() if odds else [text]:
        parts = _split_number(operand)
        if not parts or parts["exponent"] or not AMBIGUOUS_POINT.fullmatch(parts["digits"]):
            continue
        if parts["multiplier"]:
            is_ambiguous = parts["multiplier"].lower() in _GERMAN_MULTIPLIERS
        else:
            is_ambiguous = bool(may_be_grouped or odds or parts["before"] or parts["after"])
        if is_ambiguous:
            digits = parts["digits"]
            grouped, decimal = digits.replace(".", ""), f"{float(digits):g}"
            raise InputError(
                f'"{text}" is ambiguous: {digits} could be {grouped} or {decimal}.',
                f"Type {grouped}, or {decimal + '0' * (decimal == digits)} if the point marks "
                "decimals.",
            )


def parse_number(
    text: str, decimal_mark: str | None = None, *, may_be_grouped: bool = False
) -> float:
    """Parse a number with an optional currency, multiplier or percent sign, or odds.

    Parameters
    ----------
    text : str
    decimal_mark : {".", ",", None}
        With None, a point is a decimal mark, and a comma must have only one valid reading.
    may_be_grouped : bool
        Whether the quantity may have thousands separators. Unless `decimal_mark` is a comma,
        a bare 250.000 is then ambiguous. With a currency or in odds, it always is.

    Raises
    ------
    InputError
        If `text` is not a finite number, or is ambiguous.
    """
    is_ambiguous = may_be_grouped and AMBIGUOUS_POINT.search(text)
    if decimal_mark != "," and not is_ambiguous and _PLAIN.fullmatch(text):
        return float(text)
    typed = normalize_text(text)
    if decimal_mark != ",":
        _reject_ambiguous_point(typed, may_be_grouped)
    values = {mark: _parse_value(typed, mark) for mark in decimal_mark or ".,"}
    readings = [float(value) for value in values.values() if value is not None]
    if len(set(readings)) > 1 and "," in typed:
        raise InputError(
            f'"{typed}" could be {readings[0]:.15g} or {readings[1]:.15g}.',
            "Type it without the comma, with a point for decimals.",
        )
    if readings and isfinite(readings[0]):
        return readings[0]
    if _APPENDED_PERCENT.search(typed[-_MAX_NUMBER_LENGTH:]):
        raise InputError(
            f'"{truncate_text(typed)}" has a stray % at its end.',
            f"{PERCENT_FORMAT_REMEDY}: format the cell as "
            f'General, and type "{truncate_text(typed[:-1].strip())}".',
        )
    if decimal_mark and not readings and any(is_number(typed, mark) for mark in ".,"):
        raise InputError(
            f'"{typed}" does not read with "{decimal_mark}" as the decimal mark.',
            "Retype it with that mark.",
        )
    raise InputError(
        f'"{truncate_text(typed)}" is not a number.', "Type one such as 1200, $1.2M or 20%."
    )


def truncate_text(text: str) -> str:
    return text if len(text) <= _MAX_QUOTED_LENGTH else text[: _MAX_QUOTED_LENGTH - 3] + "..."


def split_range(text: str) -> tuple[str, str] | None:
    """Split a range such as "50k to 2M" into the texts of its bounds, or return None."""
    typed = normalize_text(text)
    match = _RANGE.fullmatch(typed) if len(typed) <= 2 * _MAX_NUMBER_LENGTH else None
    if match and all(
        _parse_value(end, ".") is not None or _parse_value(end, ",") for end in match.groups()
    ):
        return match[1], match[2]
    return None


def get_multiplier(text: str) -> str:
    """The k, M or % of a typed number, if it has one."""
    parts = _split_number(normalize_text(text))
    return parts["multiplier"] if parts else ""


def _get_currencies(text: str) -> set[str]:
    """The currency signs and codes of a typed number."""
    parts = _split_number(text)
    units = (parts["before"], parts["after"]) if parts else ()
    return {unit.upper() if len(unit) == 3 else unit for unit in units if unit}


def is_number(text: str, decimal_mark: str) -> bool:
    """Whether normalised `text` is a number under `decimal_mark`."""
    return _parse_value(text, decimal_mark) is not None


def _iterate_numbers(text: str) -> Iterator[str]:
    """The texts of the numbers and range bounds in `text`, and any words between them."""
    for token in re.split(r"[();=]|(?<![0-9]),|,(?![0-9-])", normalize_text(text)):
        for factors in split_terms(token.strip()):
            for operand in factors:
                yield from split_range(operand) or [operand]


def find_currencies(text: str) -> set[str]:
    """The currency signs and codes anywhere in `text`."""
    return {unit for number in _iterate_numbers(text) for unit in _get_currencies(number)}


def find_multipliers(text: str) -> set[str]:
    """The multipliers, such as k, M and %, anywhere in `text`."""
    return set(map(get_multiplier, _iterate_numbers(text))) - {""}


def detect_decimal_marks(text: str) -> set[str]:
    """The decimal marks under which every number in `text` parses.

    Empty if `text` has no number, or has a call whose commas separate arguments: such a call
    has decimal points in every locale.
    """
    if _COMMA_SEPARATED_CALL.search(text):
        return set()
    pieces = _iterate_numbers(text)
    if not re.search(r"[(+*×]", text):
        pieces = iter(split_range(text) or [normalize_text(text)])
    found = [piece for piece in pieces if re.search("[0-9]", piece)]
    return {mark for mark in ".," if found and all(is_number(n, mark) for n in found)}
