"""The parser of the notation. Text is never evaluated as code."""

import re
from dataclasses import dataclass, replace
from difflib import get_close_matches
from typing import Any

from riskxl.distributions import (
    Beta,
    Constant,
    Continuous,
    Distribution,
    Lognormal,
    ProbabilityQuantiles,
    Product,
    Quantiles,
    Sum,
)
from riskxl.distributions.validation import require_probability
from riskxl.errors import InputError
from riskxl.notation.ambiguity import reject_added_percentage, reject_ambiguous_arithmetic
from riskxl.notation.arguments import bind_arguments, normalize_name, split_arguments
from riskxl.notation.families import FAMILIES, ParameterKind
from riskxl.notation.numbers import (
    PERCENT_FORMAT_REMEDY,
    get_multiplier,
    is_number,
    normalize_text,
    parse_number,
    split_range,
    truncate_text,
)
from riskxl.notation.operators import is_enclosed, split_range_ends, split_terms
from riskxl.numerics.cache import memoize

MAX_NESTING_DEPTH = 20  # Tuned.
MAX_TEXT_LENGTH = 32_767  # The capacity of an Excel cell.

_CALL = re.compile(r"([A-Za-z][A-Za-z_ -]{0,30}?) ?\((.*)\)")
_MACHINE_WRITTEN = re.compile(r"-?[0-9]+\.[0-9]*[1-9]")


@dataclass(frozen=True)
class _Context:
    is_probability: bool
    decimal_mark: str | None
    may_be_grouped: bool
    is_operand: bool = False  # Whether the text is inside a sum or a product.

    def parse_number(self, text: str) -> float:
        return parse_number(text, self.decimal_mark, may_be_grouped=self.may_be_grouped)

    def enter_argument(self, text: str, separator: str) -> _Context:
        """Derive the context of an argument with the given `text`.

        If `separator` is a comma, the decimal mark is a point. Generated text has no trailing
        zero, so only a number with one can be ambiguous.
        """
        if separator == ";":
            return self
        may_be_grouped = self.may_be_grouped and not _MACHINE_WRITTEN.fullmatch(text)
        return replace(self, decimal_mark=".", may_be_grouped=may_be_grouped)


def parse_distribution(
    value: str | float,
    is_probability: bool = False,
    decimal_mark: str | None = None,
    max_length: int = MAX_TEXT_LENGTH,
    *,
    may_be_grouped: bool = False,
) -> Distribution:
    """Parse a number, a range, a family call, or a sum or product of those.

    Parameters
    ----------
    value : str or float
        Text in the notation, or a constant.
    is_probability : bool
        If true, a range is a beta instead of a lognormal, and the result must lie in [0, 1].
    decimal_mark : {".", ",", None}
        See `parse_number`.
    max_length : int
        The limit on the length of `value`.
    may_be_grouped : bool
        If true, a number such as 250.000 is rejected as ambiguous.

    Returns
    -------
    Distribution

    Raises
    ------
    InputError
        If `value` is invalid or ambiguous.

    Examples
    --------
    >>> round(parse_distribution("50k to 2M").quantile(0.95))
    2000000
    """
    if isinstance(value, str):
        if len(value) > max_length:
            raise InputError(f"The text is over {max_length:,} characters long.", "Shorten it.")
        distribution = _parse_text(
            value, _Context(is_probability, decimal_mark, may_be_grouped and not is_probability)
        )
    else:
        distribution = Constant(value)
    return require_probability(distribution) if is_probability else distribution


@memoize
def _parse_text(text: str, context: _Context) -> Distribution:
    depth = 0
    for bracket in re.findall("[()]", text):
        depth += 1 if bracket == "(" else -1
        if depth > MAX_NESTING_DEPTH:
            raise InputError(
                f"The notation is nested over {MAX_NESTING_DEPTH} deep.", "Flatten it."
            )
        if depth < 0:
            break
    if depth:
        raise InputError(
            f'The brackets in "{truncate_text(text)}" do not pair up.', "Add the missing one."
        )
    return _parse_expression(normalize_text(text), context)


def _parse_expression(text: str, context: _Context) -> Distribution:
    terms = split_terms(text)
    if len(terms) > 1 or len(terms[0]) > 1:
        return _parse_arithmetic(text, terms, context)
    if is_enclosed(text):
        if text.startswith("("):
            return _parse_group(text, context)
        if call := _CALL.fullmatch(text):
            return _parse_call(call[1], call[2], context)
    if ends := split_range(text):
        return _parse_range(*ends, context)
    if "(" in text and len(bounds := split_range_ends(text)) == 2:
        return _parse_computed_range(text, bounds, context)
    if re.search(r"\) ?[-–/^]|[-–/^] ?[a-z_]*\(", text):
        raise InputError(
            f'"{truncate_text(text)}" has an operator other than + and *.',
            "Multiply by a fraction instead, as in (50k to 2M) * 0.8.",
        )
    if not re.search("[0-9]", text) or "(" in text:
        raise InputError(
            f'"{truncate_text(text)}" is not a number or a distribution.',
            "Type a number, a range such as 50k to 2M, or a family such as pert(1, 2, 5).",
        )
    return Constant(context.parse_number(text))


def _parse_arithmetic(text: str, terms: list[list[str]], context: _Context) -> Distribution:
    """Parse `text`, which is the sum of the products of the operands in `terms`."""
    reject_ambiguous_arithmetic(text, terms)
    context = replace(context, is_operand=True)
    summands = [
        _multiply_operands([_parse_expression(factor, context) for factor in factors])
        for factors in terms
    ]
    if len(summands) == 1:
        return summands[0]
    if not context.is_probability:
        reject_added_percentage(text, terms, summands)
    total = Sum(tuple(summands))
    return Constant(total.mean) if _are_constants(summands) else total


def _are_constants(operands: list[Distribution]) -> bool:
    return all(isinstance(operand, Constant) for operand in operands)


def _multiply_operands(factors: list[Distribution]) -> Distribution:
    if len(factors) == 1:
        return factors[0]
    product = Product(tuple(factors))
    if _are_constants(factors):
        return Constant(product.mean)
    varying = [factor for factor in factors if not isinstance(factor, Constant)]
    if len(varying) == 1 and isinstance(varying[0], Continuous):
        # A multiple that stays in its family keeps that family's closed forms.
        scaled = Product.from_factors(*factors)
        return scaled if scaled.family else product
    return product


def _parse_group(text: str, context: _Context) -> Distribution:
    """Parse `text`, which is in parentheses."""
    inner = text[1:-1].strip()
    if not context.is_operand and any(is_number(inner.strip("( )"), mark) for mark in ".,"):
        raise InputError(
            f'"{truncate_text(text)}" could be {inner} or, as in accounts, its negative.',
            "Type it without parentheses.",
        )
    if (ends := split_range(inner)) and inner[len(ends[0]) :].lstrip()[0] in "-–—":
        low, high = map(context.parse_number, ends)
        if low >= high:
            raise InputError(
                f'"{text}" could be the range "{ends[0]} to {ends[1]}" or a subtraction.',
                'Type a range with "to", or type the difference as one number.',
            )
    return _parse_expression(inner, context)


def _parse_computed_range(text: str, bounds: list[str], context: _Context) -> Distribution:
    """Parse a range with arithmetic in one of its `bounds`: 5k to (400k * 20)."""
    low, high = (_parse_expression(bound, replace(context, is_operand=True)) for bound in bounds)
    if not _are_constants([low, high]):
        raise InputError(
            f'"{truncate_text(text)}" has an uncertain bound.', "Give a number at each end."
        )
    return _build_range(low.mean, high.mean, context)


def _parse_range(low_text: str, high_text: str, context: _Context) -> Distribution:
    if re.fullmatch(r"0\.[0-9]+", low_text):  # The point is a decimal mark at both ends.
        context = replace(context, may_be_grouped=False)
    low, high = map(context.parse_number, (low_text, high_text))
    unit = get_multiplier(high_text)
    if unit == "%" and re.fullmatch(r"[0-9.,eE+-]+", low_text) and 0 < low < 100 * high <= 1:
        raise InputError(
            f'"{low_text} to {high_text}" is ambiguous: it could start at {low_text} or at '
            f"{low_text}%.",
            f"{PERCENT_FORMAT_REMEDY}. "
            f'Type "{100 * low:.10g}% to {10_000 * high:.10g}%" or "{low_text}% to {high_text}".',
        )
    if unit and not get_multiplier(low_text) and low and re.fullmatch(r"\D*[0-9.,]+", low_text):
        scaled_low = parse_number(low_text + unit, context.decimal_mark)
        # In "1 to 100k", 1 stands for the 0 at which a lognormal cannot start.
        starts_at_one = low == 1 and high >= 100 * scaled_low
        if low > high >= scaled_low:
            low = scaled_low  # "5 to 10%" can only mean 5%.
        elif scaled_low < low <= high or (low < scaled_low < high and not starts_at_one):
            raise InputError(
                f'"{low_text} to {high_text}" could start at {low_text} or at {low_text}{unit}.',
                f'Type "{low_text}{unit} to {high_text}", or write both ends in full.',
            )
    return _build_range(low, high, context)


def _build_range(low: float, high: float, context: _Context) -> Distribution:
    if low == high:
        return Constant(low)
    # An operand of a probability may exceed 1: (1 to 3) * 10%.
    is_beta = context.is_probability and not (context.is_operand and high > 1)
    return (Beta if is_beta else Lognormal).from_interval(low, high)


def _parse_call(typed_name: str, argument_list: str, context: _Context) -> Distribution:
    name = normalize_name(typed_name)
    if name not in FAMILIES:
        suggestions = get_close_matches(name, FAMILIES, n=1)
        remedy = (
            f"Did you mean {suggestions[0]}?"
            if suggestions
            else f"Use one of {', '.join(FAMILIES)}."
        )
        raise InputError(f'"{typed_name}" is not a family of distributions.', remedy)
    family = FAMILIES[name]
    constructor: Any = family.distribution_type
    texts, separator = split_arguments(argument_list)
    if not family.parameters:
        parts = (_parse_expression(text, context.enter_argument(text, separator)) for text in texts)
        distribution = constructor.from_arguments(*parts)
        if constructor is Quantiles and context.is_probability and distribution.values[-1] < 1:
            return ProbabilityQuantiles(distribution.probabilities, distribution.values)
        return distribution
    values = family.defaults | {
        keyword: _parse_argument(
            text, family.parameters[keyword], context.enter_argument(text, separator)
        )
        for keyword, text in bind_arguments(name, texts).items()
    }
    return getattr(constructor, "from_arguments", constructor)(
        *(values[keyword] for keyword in family.parameters)
    )


def _parse_argument(text: str, kind: ParameterKind, context: _Context) -> float | Distribution:
    match kind:
        case ParameterKind.DIMENSIONAL:
            return context.parse_number(text)
        case ParameterKind.DIMENSIONLESS:
            return replace(context, may_be_grouped=False).parse_number(text)
        case ParameterKind.AMOUNT_DISTRIBUTION:
            context = replace(context, is_probability=False)
        case ParameterKind.PROBABILITY_DISTRIBUTION:
            context = replace(context, is_probability=True, may_be_grouped=False, is_operand=False)
    return _parse_expression(text, context)
