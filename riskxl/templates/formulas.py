"""Evaluates the templates' formulas, to obtain the value that is saved with each.

Worksheet functions are called through the catalogue. Only the built-in functions that templates use
are implemented; the tests check every cell against LibreOffice's result.
"""

import ast
import math
import operator
import re
from collections.abc import Callable, Iterator
from fnmatch import fnmatchcase
from functools import lru_cache
from typing import Any

from riskxl.functions import CATALOGUE

_TOKEN = re.compile(
    r"""(?P<text>"(?:[^"]|"")*")
      | (?P<call>[A-Z][A-Z_0-9]*\()
      | (?P<number>\d[\d.]*(?:E[-+]?\d+)?)
      | (?P<reference>(?:'[^']+'!)?[\w$!:]+)
      | (?P<omitted>,(?=\s*,))
      | (?P<sign><>|<=|>=|=|\^)""",
    re.VERBOSE,
)
_PYTHON_OPERATORS = {"=": "==", "<>": "!=", "^": "**"}


def _is_number(value: Any) -> bool:
    return isinstance(value, int | float) and not isinstance(value, bool)


def _iter_cells(*values: Any) -> Iterator[Any]:
    for value in values:
        yield from _iter_cells(*value) if isinstance(value, list) else [value]


def _collect_numbers(*values: Any) -> list[float]:
    return list(filter(_is_number, _iter_cells(*values)))


def _to_text(value: Any) -> str:
    return f"{value:.15g}" if _is_number(value) else value or ""


def _is_equal(left: Any, right: Any) -> bool:
    return _to_text(left).casefold() == _to_text(right).casefold()


def _wrap_numeric(operation: Callable) -> Callable:
    return lambda left, right: operation(left or 0.0, right or 0.0)


def _match_criterion(cell: Any, criterion: str | float) -> bool:
    """Whether `cell` meets a COUNTIF or MATCH `criterion`: 5, ">=5", or text with wildcards."""
    if not isinstance(criterion, str):
        return _is_equal(cell, criterion)
    for symbol, compare in {">=": operator.ge, "<=": operator.le, "<": operator.lt}.items():
        if criterion.startswith(symbol):
            return _is_number(cell) and compare(cell, float(criterion.removeprefix(symbol)))
    return isinstance(cell, str) and fnmatchcase(cell.casefold(), criterion.casefold())


def _match(lookup_value: Any, values: list[list], _exact: float) -> int:
    return [_match_criterion(cell, lookup_value) for cell in _iter_cells(values)].index(True) + 1


def _count_if(*ranges_and_criteria: Any) -> int:
    rows = zip(*map(_iter_cells, ranges_and_criteria[::2]), strict=True)
    return sum(
        all(map(_match_criterion, row, ranges_and_criteria[1::2], strict=True)) for row in rows
    )


def _index(table: list[list], row: float, column: float = 1) -> Any:
    """INDEX: one cell of `table`, an entire column if `row` is 0, or a row if `column` is."""
    if not column:
        return [table[int(row) - 1]]
    column_index = int(column) - 1
    return table[int(row) - 1][column_index] if row else [[cells[column_index]] for cells in table]


_OPERATORS: dict[type, Callable] = {
    ast.Add: _wrap_numeric(operator.add),
    ast.Sub: _wrap_numeric(operator.sub),
    ast.Mult: _wrap_numeric(operator.mul),
    ast.Div: _wrap_numeric(operator.truediv),
    ast.Pow: _wrap_numeric(operator.pow),
    ast.Lt: _wrap_numeric(operator.lt),
    ast.LtE: _wrap_numeric(operator.le),
    ast.Gt: _wrap_numeric(operator.gt),
    ast.GtE: _wrap_numeric(operator.ge),
    ast.Eq: _is_equal,
    ast.NotEq: lambda left, right: not _is_equal(left, right),
    ast.BitAnd: lambda left, right: _to_text(left) + _to_text(right),
}
_BUILT_IN: dict[str, Callable] = {
    "AND": lambda *tests: all(tests),
    "OR": lambda *tests: any(tests),
    "NOT": operator.not_,
    "ISNUMBER": _is_number,
    "COUNT": lambda *values: len(_collect_numbers(*values)),
    "COUNTA": lambda *values: sum(cell is not None for cell in _iter_cells(*values)),
    "SUM": lambda *values: math.fsum(_collect_numbers(*values)),
    "MIN": lambda *values: min(_collect_numbers(*values), default=0.0),
    "MAX": lambda *values: max(_collect_numbers(*values), default=0.0),
    "INDEX": _index,
    "ROWS": len,
    "MATCH": _match,
    "COUNTIF": _count_if,
    "COUNTIFS": _count_if,
    "INT": math.floor,
    "LOG10": math.log10,
    "MID": lambda text, start, length: text[int(start) - 1 :][: int(length)],
    "ROUND": lambda number, decimals: round(number, int(decimals)) + 0.0,
    "FIXED": lambda number, decimals: f"{number:,.{int(decimals)}f}",
}


def _translate_token(token: re.Match) -> str:
    """Translate `token` to Python, whose parser gives these operators the same precedence."""
    text = token[0]
    match token.lastgroup:
        case "text":
            return repr(text[1:-1].replace('""', '"'))
        case "number":
            return repr(float(text))
        case "reference":
            return text.title() if text in ("TRUE", "FALSE") else f"cells[{text!r}]"
        case "omitted":
            return ", None"
    return _PYTHON_OPERATORS.get(text, text)


@lru_cache(maxsize=64)  # A table's calculated column repeats one formula in every row.
def _parse_formula(formula: str) -> ast.expr:
    return ast.parse(_TOKEN.sub(_translate_token, formula.removeprefix("=")), mode="eval").body


def calculate(formula: str, look_up: Callable[[str], Any], row_number: int = 1) -> Any:
    """Evaluate `formula` in the one-based row `row_number`.

    `look_up` returns the value of a cell, or the rows of a range.
    """

    def evaluate_node(node: ast.expr) -> Any:
        match node:
            case ast.Constant(constant):
                return constant
            case ast.Subscript(slice=reference):
                return look_up(evaluate_node(reference))
            case ast.UnaryOp(ast.USub(), operand):
                return -evaluate_node(operand)
            case ast.BinOp(left, symbol, right) | ast.Compare(left, [symbol], [right]):
                return _OPERATORS[type(symbol)](evaluate_node(left), evaluate_node(right))
            case ast.Call(ast.Name("IF"), [test, then, otherwise]):
                return evaluate_node(then if evaluate_node(test) else otherwise)
            case ast.Call(ast.Name("ROW"), []):
                return row_number
            case ast.Call(ast.Name("ROW"), [ast.Subscript(slice=ast.Constant(str(name)))]) if (
                name.endswith("_header")
            ):
                return 1  # Every table is built with its header in the first row.
            case ast.Call(ast.Name("ISERROR"), [expression]):
                evaluate_node(expression)  # Raises, since no template is saved with an error.
                return False
            case ast.Call(ast.Name("IFERROR"), [expression, otherwise]):
                try:
                    return evaluate_node(expression)
                except ValueError, ArithmeticError, IndexError:
                    return evaluate_node(otherwise)
            case ast.Call(ast.Name(name), arguments):
                return (_BUILT_IN.get(name) or CATALOGUE[name])(*map(evaluate_node, arguments))
        raise NotImplementedError(f"{formula}: templates cannot calculate {ast.unparse(node)}")

    return evaluate_node(_parse_formula(formula))
