"""Splitting of a call's arguments, and their binding to keywords."""

import re

from riskxl.errors import InputError
from riskxl.notation.families import FAMILIES
from riskxl.notation.numbers import truncate_text

_NAMED = re.compile(r"([A-Za-z][A-Za-z0-9_ ]{0,30}?) ?= ?(.*)")
_DELIMITERS = re.compile(r"[(),;]")
_BETWEEN_DIGITS = re.compile(r"(?<=[0-9]),(?=[0-9])")
_BEFORE_PADDED_DIGITS = re.compile(r"(?<=[0-9]),(?=0[0-9])")


def normalize_name(name: str) -> str:
    return re.sub("[ -]", "_", name.lower())


def split_arguments(argument_list: str) -> tuple[list[str], str]:
    """Split `argument_list` at top-level semicolons, or else commas. Returns (texts, separator)."""
    depth, indices = 0, []
    for mark in _DELIMITERS.finditer(argument_list):
        depth += (mark[0] == "(") - (mark[0] == ")")
        if depth == 0 and mark[0] in ",;":
            indices.append(mark.start())
    separator = ";" if any(argument_list[index] == ";" for index in indices) else ","
    indices = [index for index in indices if argument_list[index] == separator]
    unspaced = [index for index in indices if _BETWEEN_DIGITS.match(argument_list, index)]
    spaced = any(argument_list[index + 1 : index + 2] == " " for index in indices)
    if (
        unspaced and spaced and any(_is_ambiguous_comma(argument_list, index) for index in unspaced)
    ) or any(_BEFORE_PADDED_DIGITS.match(argument_list, index) for index in unspaced):
        raise InputError(
            f'A comma in "{truncate_text(argument_list)}" could separate two arguments or belong '
            "to a number.",
            "Type numbers without commas (50000, 50k, 0.5), and a space after each argument's "
            "comma.",
        )
    bounds = zip([-1, *indices], [*indices, len(argument_list)], strict=True)
    texts = [argument_list[start + 1 : stop].strip() for start, stop in bounds]
    return (texts if any(texts) else []), separator


def _is_ambiguous_comma(argument_list: str, index: int) -> bool:
    """Whether the digits around a comma could be one number: 1,500 or 0,5, but not 0.5,2."""
    return not re.search(r"\.[0-9]*$", argument_list[max(index - 40, 0) : index])


def bind_arguments(family_name: str, texts: list[str]) -> dict[str, str]:
    """Map each keyword to the text of its argument. A blank argument counts as omitted."""
    family = FAMILIES[family_name]
    names = list(family.parameters)
    usage = f"Write {family_name}({', '.join(names)})."
    if len(texts) > len(names):
        raise InputError(f"{family_name} has {len(texts)} arguments, which is too many.", usage)
    bound: dict[str, str] = {}
    for position, text in enumerate(texts):
        named = _NAMED.fullmatch(text)
        name, text = (normalize_name(named[1]), named[2]) if named else (names[position], text)
        if name not in names:
            raise InputError(f'{family_name} has no argument "{name}".', usage)
        if name in bound:
            raise InputError(f"{family_name} is given {name} twice.", usage)
        if text or named:
            bound[name] = text
    for name in names:
        if name not in bound and name not in family.defaults:
            raise InputError(f"{family_name} lacks its {name}.", usage)
    return bound
