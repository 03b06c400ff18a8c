"""Splitting of text at the operators + and *."""

import re

_OPERATORS = {
    "+": re.compile(r"[()]|\+(?<![0-9.,][eE]\+)"),
    "*": re.compile(r"[()]|[*×·⋅∗]|(?<=[ )])[xX](?=[ (])"),
}
_RANGE_WORD = re.compile(r"[()]| to ", re.IGNORECASE)
# After one of these, + is the sign of the next number. "5.-" is a complete Swiss amount.
_CONNECTOR_AT_END = re.compile(r"(?: to| in| of|[*×·⋅∗/–—]|\.\.|(?<![0-9][.,])-) ?$", re.I)
_OPERAND_CHARACTER = re.compile(r"[0-9)]")
_MAX_CONNECTOR_LENGTH = 4  # Derived: " to ".


def _find_top_level(text: str, pattern: re.Pattern[str]) -> list[re.Match[str]]:
    """The matches of `pattern` outside parentheses. `pattern` must also match parentheses."""
    depth, matches = 0, []
    for match in pattern.finditer(text):
        if match[0] in "()":
            depth += 1 if match[0] == "(" else -1
        elif depth == 0:
            matches.append(match)
    return matches


def split_operands(text: str, operator: str) -> list[str]:
    """Split normalised `text` at each top-level binary `operator`, which is "+" or "*"."""
    operands, start = [], 0
    searched = 0  # The end of the previous sign, so that a run of signs takes linear time.
    for match in _find_top_level(text, _OPERATORS[operator]):
        end = match.start()
        if operator == "*" or (
            _OPERAND_CHARACTER.search(text, searched, end)
            and not _CONNECTOR_AT_END.search(text, max(end - _MAX_CONNECTOR_LENGTH, 0), end)
        ):
            operands.append(text[start:end].strip())
            start = match.end()
        searched = match.end()
    return [*operands, text[start:].strip()]


def split_terms(text: str) -> list[list[str]]:
    """Split normalised `text` into the terms of a sum, and each term into its factors."""
    return [split_operands(term, "*") for term in split_operands(text, "+")]


def split_range_ends(text: str) -> list[str]:
    """Split normalised `text` at each top-level "to"."""
    matches = _find_top_level(text, _RANGE_WORD)
    starts, stops = [0, *(m.end() for m in matches)], [*(m.start() for m in matches), len(text)]
    return [text[start:stop] for start, stop in zip(starts, stops, strict=True)]


def is_enclosed(text: str) -> bool:
    """Whether the first parenthesis of `text` is closed by its last character."""
    depth = 0
    for match in re.finditer("[()]", text):
        depth += 1 if match[0] == "(" else -1
        if depth == 0:
            return match.end() == len(text)
    return False
