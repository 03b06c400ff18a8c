"""Extracts the currency symbol, literal text and scale from a number format."""

import math
import re
from collections.abc import Iterable, Mapping

from riskxl.ingest.grid import PLAIN_FORMAT, NumberFormat
from riskxl.ingest.layout.headings import find_currency

_BUILT_IN_CODES = {9: "0%", 10: "0.00%"}
_NON_PRINTING = re.compile(r"\[\$([^\]-]*)[^\]]*\]|\[[^\]]*\]|[_*].")
_LITERAL = re.compile(r'"([^"]*)"|\\(.)')
_SCALING_COMMAS = re.compile(r"[0#?](,+)(?![,0#?])")
_LAST_NUMBER = re.compile(r"\d(?:[\d.,'\s]*\d)?(?:E[+-]\d+)?(?!.*\d)")


def map_formats_by_style(
    codes: Mapping[int, str], numbers: Iterable[int]
) -> dict[int, NumberFormat]:
    """Non-plain formats by style index, from `codes` by format ID and each style's format ID."""
    formats = {
        number: _parse_format_code(code) for number, code in {**_BUILT_IN_CODES, **codes}.items()
    }
    return {
        index: found
        for index, number in enumerate(numbers)
        if (found := formats.get(number, PLAIN_FORMAT)) != PLAIN_FORMAT
    }


def _parse_format_code(code: str) -> NumberFormat:
    """From a code such as `"£"#,##0,"k"`, by its part for positive numbers."""
    seen = _NON_PRINTING.sub(r" \1 ", code.split(";")[0])
    bare = _LITERAL.sub(" ", seen)
    if "%" in bare:
        return NumberFormat("%")
    literal_text = "".join(
        "".join(text) or " " for text in re.findall(f"{_LITERAL.pattern}|.", seen)
    )
    commas = _SCALING_COMMAS.search(bare)
    return NumberFormat(
        find_currency(re.sub(r'["\\]', "", seen)),
        literal_text.strip(" -()"),
        1000.0 ** len(commas[1]) if commas else 1.0,
    )


def infer_format_from_display(display: str, value: float) -> NumberFormat:
    """Infer the format from `display`, the locale-dependent text shown for `value`."""
    number = _LAST_NUMBER.search(display)
    if not number:
        return NumberFormat()
    literal_text = f"{display[: number.start()]} {display[number.end() :]}".strip(" -()")
    readings = (
        re.sub(rf"[^\d{mark}E+-]", "", number[0]).replace(mark, ".")
        for mark in ".,"
        if number[0].count(mark) < 2
    )
    powers = [
        round(math.log(abs(value) / displayed_value, 1000))
        for displayed_value in map(float, readings)
        if value and 0 < displayed_value < math.inf
    ]
    power = min(powers, key=abs, default=0)
    return NumberFormat(find_currency(literal_text), literal_text, 1000.0 ** max(power, 0))
