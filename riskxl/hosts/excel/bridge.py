"""Wraps worksheet functions as xlwings UDFs, and records the last failure."""

import inspect
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from riskxl.functions import WorksheetFunction
from riskxl.hosts.excel.safe_xlwings import xlwings
from riskxl.hosts.marshalling import Failure, marshal_rows

# COM carries an Excel error as 0x800A0000 plus its number. xlwings names only the seven oldest.
_ERROR_CODES = range(-2146828288 + 2000, -2146828288 + 2100)

last_failure: list[Failure] = []


@contextmanager
def record_failure() -> Iterator[None]:
    """Store an exception in `last_failure` for the VBA: COM reduces it to an ANSI traceback."""
    try:
        yield
    except Exception as error:
        last_failure[:] = [Failure.from_exception(error)]
        raise


class Cells(xlwings.conversion.Converter):
    """Converts cells to and from LibreOffice's representation, so both hosts make one call."""

    @classmethod
    def read_value(cls, value: list[list[Any]], options: Any) -> list[list[Any]]:
        return [list(map(_read_cell, row)) for row in value]

    @classmethod
    def base_writer(cls, options: Any, base_type: Any = None) -> Any:
        # The usual writer would turn None, our #NUM!, into empty text.
        return xlwings.conversion.Pipeline()

    @classmethod
    def write_value(cls, value: Any, options: Any) -> list[list[Any]]:
        with record_failure():
            return marshal_rows(value)


def _read_cell(cell: Any) -> Any:
    if not isinstance(cell, int):
        return cell
    return "#VALUE!" if cell in _ERROR_CODES else float(cell)


def as_udf(function: WorksheetFunction, module: str) -> Callable[..., Any]:
    """Wrap `function` as a UDF of `module`. Off Windows, xlwings' decorators do nothing."""

    def call_function(*positional: Any, **named: Any) -> Any:
        with record_failure():
            return function(*positional, **named)

    parameters = [
        inspect.Parameter(
            argument.name,
            inspect.Parameter.POSITIONAL_OR_KEYWORD,
            default=None if argument.optional else inspect.Parameter.empty,
        )
        for argument in function.arguments
    ]
    call_function.__name__ = call_function.__qualname__ = function.name
    call_function.__module__, call_function.__doc__ = module, function.help
    call_function.__annotations__ = {}
    vars(call_function)["__signature__"] = inspect.Signature(parameters)
    for argument in function.arguments:
        xlwings.arg(argument.name, Cells, ndim=2, err_to_str=True, doc=argument.help)(call_function)
    return xlwings.func(category="riskxl")(xlwings.ret(Cells)(call_function))
