"""Parses formulas in the syntax of Calc's API: `=FAIR_ALE($Inputs.B2;"1k to 9k")`."""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import Any, NamedTuple, Union

NUMBER = re.compile(r"-?[\d.]*\d\.?(?:E[-+]?\d+)?", re.IGNORECASE)
TOKEN = re.compile(r"""  "(?:[^"]|"")*"  |  (?:'(?:[^']|'')*'|[\w$.:])+  |  \S  """, re.VERBOSE)
_SHEET = r"(?:\$?('(?:[^']|'')*'|[^.:'$]+)\.)?"
_REFERENCE = re.compile(_SHEET + r"(\$?[A-Z]+\$?\d+(?::\$?[A-Z]+\$?\d+)?|\$?[A-Z]+:\$?[A-Z]+)")
_ABSOLUTE_REFERENCE = re.compile(r"\$.+\.\$[A-Z]+\$\d+(?::\$[A-Z]+\$\d+)?")


class Group(NamedTuple):
    """A function call or, if `name` is empty, a bracket. Each argument is a list of terms."""

    name: str
    arguments: list[list[Term]]

    def pad_arguments(self, argument_count: int) -> list[list[Term]]:
        """Return exactly `argument_count` arguments, with an empty list for each omitted one."""
        return (self.arguments + [[]] * argument_count)[:argument_count]


class Reference(NamedTuple):
    sheet: str
    cells: str


# A number, a reference, a group, or any other token as written: an operator, a name, "text".
Term = Union[float, Reference, Group, str]


def get_absolute_names(document: Any, sheet: Any) -> dict[str, str]:
    """Return the defined names visible on `sheet` whose contents are absolute references."""
    contents = {
        name.upper(): names.getByName(name).Content
        for names in (document.NamedRanges, sheet.NamedRanges)
        for name in names.ElementNames
    }
    return {
        name: content
        for name, content in contents.items()
        if _ABSOLUTE_REFERENCE.fullmatch(content)
    }


def parse_formula(formula: str, sheet: str, names: dict[str, str]) -> Group:
    """Parse `formula` on `sheet` into an unnamed group, expanding the defined `names`."""
    open_groups = [Group("", [[]])]
    previous = ""
    for token in TOKEN.findall(formula):
        terms = open_groups[-1].arguments[-1]
        if token in "({[":
            is_call = token == "(" and previous[-1:].isalnum()
            if is_call:
                terms.pop()
            open_groups.append(Group(previous.upper().split(".")[-1] if is_call else "", [[]]))
            terms.append(open_groups[-1])
        elif token in ")}]" and len(open_groups) > 1:
            open_groups.pop()
        elif token == ";":
            open_groups[-1].arguments.append([])
        else:
            terms.append(_parse_term(names.get(token.upper(), token), sheet))
        previous = token
    return open_groups[0]


def _parse_term(token: str, sheet: str) -> Term:
    if token[0].isdigit() and NUMBER.fullmatch(token):
        return float(token)
    if not (match := _REFERENCE.fullmatch(token)):
        return token
    name = match[1] or sheet
    if match[1] and name.startswith("'"):
        name = name[1:-1].replace("''", "'")
    return Reference(name, match[2].replace("$", ""))


def walk_terms(group: Group) -> Iterator[Term]:
    """Yield every term of `group` in post-order."""
    for terms in group.arguments:
        for term in terms:
            if isinstance(term, Group):
                yield from walk_terms(term)
            yield term


def get_literal(terms: list[Term]) -> float | str | None:
    """Return the value of `terms` if they are a number or string literal, otherwise None."""
    if len(terms) == 1 and isinstance(terms[0], float):
        return terms[0]
    if len(terms) == 2 and terms[0] == "-" and isinstance(terms[1], float):
        return -terms[1]
    if len(terms) == 2 and terms[1] == "%" and isinstance(terms[0], float):
        return terms[0] / 100
    if len(terms) == 1 and isinstance(terms[0], str) and terms[0].startswith('"'):
        return terms[0][1:-1].replace('""', '"')
    return None


def normalize_value(value: Any) -> Any:
    """Reduce a value or range to a formula's precision: 15 digits, with blank as 0."""
    if isinstance(value, tuple):
        cells = tuple(normalize_value(cell) for row in value for cell in row)
        return cells[0] if len(cells) == 1 else cells
    return value if value and isinstance(value, str) else float(f"{value or 0:.15g}")
