"""The declaration of worksheet functions: argument conversion, broadcasting and results."""

import inspect
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from itertools import batched, product, starmap
from types import ModuleType
from typing import Any, get_args

from riskxl.distributions import Distribution, Statistic
from riskxl.errors import InputError, error_context
from riskxl.functions import cells
from riskxl.functions.cells import Cell, Rows
from riskxl.functions.kinds import ArgumentKind, Stat
from riskxl.notation import write_distribution
from riskxl.numerics.batching import (
    Task,
    iter_outcomes,
    run_task,
    unwrap_outcome,
)

Result = float | str | list[Any]
MAX_RESULTS = 1_048_576  # The row count of an Excel worksheet.


@dataclass(frozen=True)
class Argument:
    """One argument of a worksheet function. `name` and `help` are public."""

    name: str
    help: str
    kind: ArgumentKind
    optional: bool = False
    default: Any = None

    def read(self, given: Any) -> Rows:
        """Convert `given` to typed values of the same shape, or to one value for a range kind."""
        if given is None:
            return [[None]]
        with error_context(self.name):
            rows = cells.as_rows(given)
            if not self.kind.is_range:
                return cells.read_cells(rows, self.kind.read)
            is_empty = all(cells.is_blank(cell) for row in rows for cell in row)
            return [[None if is_empty else self.kind.read(rows)]]

    def apply_default(self, value: Any) -> Any:
        if value is None and not self.optional:
            raise InputError(f"{self.name}: is blank, but is required.", f"Fill it in. {self.help}")
        return self.default if value is None else value


STAT = Argument(
    "stat",
    "A statistic to return instead of the distribution: mean, sd, median, mode, a percentile or "
    "VaR (p95), TVaR (tvar99) or a parameter's name. A range of these gives an array.",
    get_args(Stat)[1],
    optional=True,
)


@dataclass(frozen=True)
class Example:
    """A call and its expected result to about six digits, computed without riskxl.

    If the function returns a table, `expected` is the cell at `index`: (row, column), from 1.
    """

    arguments: tuple[Any, ...]
    expected: float | str
    index: tuple[int, int] | None = None

    def format_formula(self, name: str) -> str:
        call = f"{name}({', '.join(map(_format_literal, self.arguments))})"
        return f"=INDEX({call}, {self.index[0]}, {self.index[1]})" if self.index else f"={call}"

    def run(self, function: Callable[..., Any]) -> Any:
        result = function(*self.arguments)
        return result[self.index[0] - 1][self.index[1] - 1] if self.index else result


class WorksheetFunction:
    """A worksheet function, independent of the host.

    Called with cell values, it returns a number, text or a list of rows (a flat list if only
    flat lists were passed). An infinite statistic is `inf`. Invalid input raises InputError.
    """

    def __init__(
        self, name: str, compute: Callable[..., Any], category: str, example: Example
    ) -> None:
        self.compute = compute
        self.category = category
        self.example = example
        self.name = name
        summary, _, self.details = (inspect.getdoc(compute) or "").partition("\n\n")
        self.help = " ".join(summary.split())
        signature = inspect.signature(compute, eval_str=True)
        self._inputs = tuple(map(_parse_argument, signature.parameters.values()))
        returned = signature.return_annotation
        self._takes_stat = Distribution in (returned, *get_args(returned))
        self.arguments = (*self._inputs, STAT) if self._takes_stat else self._inputs

    def __call__(self, *positional: Any, **named: Any) -> Result:
        given = dict(zip((argument.name for argument in self.arguments), positional, strict=False))
        values = [given.get(argument.name, named.get(argument.name)) for argument in self.arguments]
        if len(positional) > len(given) or named.keys() - {
            argument.name for argument in self.arguments[len(given) :]
        }:
            names = ", ".join(argument.name for argument in self.arguments)
            raise TypeError(f"{self.name} takes each of these at most once: {names}.")
        grids = [argument.read(v) for argument, v in zip(self.arguments, values, strict=True)]
        height, width = self._get_broadcast_shape(grids)
        if height == width == 1:
            result = run_task(self._solve_result([grid[0][0] for grid in grids], {}))
            return [list(result)] if isinstance(result, tuple) else result
        results = self._broadcast(grids, height, width)
        is_flat = not any(map(cells.is_nested, values))
        return _lay_out_results(results, is_flat and height == 1)

    def _get_broadcast_shape(self, grids: list[Rows]) -> tuple[int, int]:
        """Broadcast as array formulas do: a column and a row give a table."""
        height = max(map(len, grids))
        width = max(len(grid[0]) for grid in grids)
        if any(len(grid) not in (1, height) or len(grid[0]) not in (1, width) for grid in grids):
            sizes = " and ".join(
                f"{argument.name} ({len(grid):,} by {len(grid[0]):,} cells)"
                for argument, grid in zip(self.arguments, grids, strict=True)
                if len(grid) * len(grid[0]) > 1
            )
            raise InputError(f"{sizes} do not line up.", "Give ranges of the same size.")
        if height * width > MAX_RESULTS:
            raise InputError(
                f"These ranges give {height:,} by {width:,} results; the limit is {MAX_RESULTS:,}.",
                "Give smaller ranges, all as columns or all as rows.",
            )
        return height, width

    def _broadcast(self, grids: list[Rows], height: int, width: int) -> Rows:
        required = [i for i, argument in enumerate(self.arguments) if not argument.optional]
        cache: dict[tuple[int, ...], Any] = {}

        def solve_element(row: int, column: int) -> Task[Any]:
            values = [grid[row % len(grid)][column % len(grid[0])] for grid in grids]
            if all(values[i] is None for i in required):
                return ""  # Every required argument is blank, so the result is too.
            try:
                return (yield from self._solve_result(values, cache))
            except InputError:
                with error_context(cells.format_position(row, column, height, width)):
                    raise

        outcomes = iter_outcomes(starmap(solve_element, product(range(height), range(width))))
        return list(map(list, batched(map(unwrap_outcome, outcomes), width, strict=True)))

    def _solve_result(self, values: list[Any], cache: dict[tuple[int, ...], Any]) -> Task[Any]:
        """Compute one element. `cache` shares a distribution across a range of statistics."""
        inputs = list(
            map(Argument.apply_default, self._inputs, values[: len(self._inputs)], strict=True)
        )
        key = tuple(map(id, inputs))
        if key not in cache:
            result = self.compute(*inputs)
            cache[key] = (yield from result) if inspect.isgenerator(result) else result
        result, stat = cache[key], values[-1] if self._takes_stat else None
        if isinstance(result, Distribution):
            if stat is None:
                return write_distribution(result)
            return (yield from solve_statistic(result, stat))
        if stat is not None:
            raise InputError("stat: a table has no statistics.", "Leave it out.")
        return result


def worksheet_function(
    name: str, category: str, example: Example
) -> Callable[[Callable[..., Any]], WorksheetFunction]:
    """Declare a worksheet function.

    Parameters
    ----------
    name : str
        The public name, in upper case.
    category : str
        The section of the function reference.
    example : Example
        A call that the tests, the reference and the self-test workbook use.

    Notes
    -----
    The decorated function's parameter names are public. A parameter with a default is optional.
    The docstring's first paragraph is the help text, and the rest goes into the reference.
    A function that returns a `Distribution` gains a last argument, `stat`. A returned tuple
    fills adjacent cells, and a list of rows is a table. One that returns a `Task` has its cells
    computed as a batch.
    """
    return lambda compute: WorksheetFunction(name, compute, category, example)


def collect_functions(modules: Iterable[ModuleType]) -> dict[str, WorksheetFunction]:
    """Index the worksheet functions declared in `modules` by public name."""
    return {
        member.name: member
        for module in modules
        for member in vars(module).values()
        if isinstance(member, WorksheetFunction)
    }


def _parse_argument(parameter: inspect.Parameter) -> Argument:
    """Parse `name: Annotated[Kind, "help"]` or `name: Annotated[Kind | None, "help"]`."""
    declared, *metadata = get_args(parameter.annotation)
    kind = metadata[0] if len(metadata) > 1 else get_args(get_args(declared)[0])[1]
    optional = parameter.default is not parameter.empty
    return Argument(
        parameter.name, metadata[-1], kind, optional, parameter.default if optional else None
    )


def solve_statistic(dist: Distribution, stat: Statistic) -> Task[float]:
    """Evaluate `stat` on `dist`, attributing any error to the argument `stat`."""
    with error_context("stat"):
        return float((yield from stat.solve(dist)))


def _lay_out_results(results: Rows, is_flat: bool) -> Result:
    """Arrange one result per cell, expanding tuples across the broadcast axis."""
    flattened = [result for row in results for result in row]
    size = max(len(result) if isinstance(result, tuple) else 0 for result in flattened)
    is_block = len(results) > 1 and len(results[0]) > 1
    if any(isinstance(result, list) for result in flattened) or (size and is_block):
        raise InputError(
            "A range was given in place of one value, and the results would not fit side by side.",
            "Give one value in its place.",
        )
    if not size:
        return flattened if is_flat else results
    rows = [list(result or [""] * size) for result in flattened]
    return rows if is_flat or len(results) > 1 else [list(row) for row in zip(*rows, strict=True)]


def _format_literal(cell: Cell) -> str:
    """Format `cell` as a formula literal."""
    if isinstance(cell, list):
        return (
            "{" + ";".join(",".join(map(_format_literal, row)) for row in cells.as_rows(cell)) + "}"
        )
    if isinstance(cell, str):
        return '"' + cell.replace('"', '""') + '"'
    return "" if cell is None else cells.read_text(cell).upper()
