"""The refusal of arithmetic that has more than one reading."""

import re

from riskxl.distributions import Constant, Distribution
from riskxl.errors import InputError
from riskxl.notation.numbers import split_range, truncate_text
from riskxl.notation.operators import split_range_ends

_ODDS = re.compile(r"([^()]+?) (in|out of) ([^()]+)", re.IGNORECASE)


def _split_phrase(operand: str) -> tuple[str, str, str] | None:
    """Split a range or odds that lacks parentheses into (left, connector, right)."""
    if len(ends := split_range(operand) or split_range_ends(operand)) == 2:
        return ends[0], "to", ends[1]
    odds = _ODDS.fullmatch(operand)
    return (odds[1], odds[2], odds[3]) if odds else None


def _join_terms(terms: list[list[str]]) -> str:
    return " + ".join(" * ".join(factors) for factors in terms)


def reject_ambiguous_arithmetic(text: str, terms: list[list[str]]) -> None:
    """Raise InputError if `text`, whose operands are `terms`, has no reading or several."""
    quoted = truncate_text(text)
    if re.search(r"\+ ?/? ?-", text):
        raise InputError(
            f'"{quoted}" could be a margin of error or a subtraction.',
            "Type a range such as 800k to 1.2M, or use sum(...) to add a negative number.",
        )
    operands = [operand for factors in terms for operand in factors]
    if not all(operands):
        raise InputError(
            f'"{quoted}" has an operator with nothing on one side.',
            "Type a number or a range such as 50k to 2M, with a value on each side of + and *.",
        )
    phrases = {operand: phrase for operand in operands if (phrase := _split_phrase(operand))}
    if not phrases:
        return
    narrow = _join_terms([[f"({f})" if f in phrases else f for f in term] for term in terms])
    # In the wide reading, the first connector binds last.
    first, (left, connector, right) = next(iter(phrases.items()))
    before, _, after = _join_terms(terms).partition(first)
    sides = (
        f"({before}{left})" if before else left,
        f"({right}{after})" if after else right,
    )
    wide = f" {connector} ".join(sides)
    raise InputError(
        f'"{quoted}" could be "{truncate_text(narrow)}" or "{truncate_text(wide)}".',
        "Put each range, and odds such as 1 in 10, in parentheses."
        if len(phrases) > 1 or connector != "to"
        else "Type the one that you mean.",
    )


def reject_added_percentage(
    text: str, terms: list[list[str]], summands: list[Distribution]
) -> None:
    """Raise InputError for "1M + 10%". In "1 + 10%" the two readings agree."""
    is_percentage = [all(factor.rstrip(") ").endswith("%") for factor in term) for term in terms]
    others = [summand for summand, flag in zip(summands, is_percentage, strict=True) if not flag]
    if any(is_percentage) and others not in ([], [Constant(1)]):
        percentage = " * ".join(terms[is_percentage.index(True)])
        raise InputError(
            f'"{truncate_text(text)}" could add {percentage} of the rest, or the number itself.',
            f"Multiply by (1 + {percentage}), or type the number without %.",
        )
