"""Runs the array work of many models together, along a leading axis.

A model's control flow is a `Task`: a generator that yields a `Request` for each array operation,
and is resumed with the result. `run_tasks` advances many tasks in lockstep, and serves similar
requests with one call. A kernel computes each row from that row's arguments alone, so a result
does not depend on the other tasks.
"""

from collections import defaultdict
from collections.abc import Callable, Generator, Hashable, Iterable, Iterator, Sequence
from itertools import batched
from typing import Any, NamedTuple

from riskxl.errors import InputError

_BLOCK_ELEMENTS = 2**13  # Tuned: a block's arrays stay in the processor's cache.
_MAX_ACTIVE_TASKS = 256  # Tuned: their intermediate results fit the result cache.


class Request(NamedTuple):
    """One row of a call to `kernel`, which takes a sequence for each of `arguments`."""

    kernel: Callable[..., Sequence[Any]]
    row_size: int  # Requests share a call only if it is equal. It limits the rows in a call.
    arguments: tuple[Any, ...]


type Task[Result] = Generator[Request, Any, Result]


def group_indices(keys: Iterable[Hashable]) -> dict[Any, list[int]]:
    """The indices at which each distinct key occurs."""
    groups = defaultdict(list)
    for index, key in enumerate(keys):
        groups[key].append(index)
    return groups


def iter_blocks[Item](items: Sequence[Item], row_size: int) -> Iterator[Sequence[Item]]:
    """Consecutive slices of `items`, for arrays with `row_size` elements for each item."""
    step = max(_BLOCK_ELEMENTS // row_size, 1)
    return (items[start : start + step] for start in range(0, len(items), step))


def wrap_result[Result](result: Result) -> Task[Result]:
    """A task that makes no request."""
    yield from ()
    return result


def run_task[Result](task: Task[Result]) -> Result:
    """Run `task` as a batch of one."""
    result = None
    try:
        while True:
            kernel, _, arguments = task.send(result)
            (result,) = kernel(*zip(arguments))
    except StopIteration as stop:
        return stop.value


def run_tasks[Result](tasks: Iterable[Task[Result]]) -> list[Result | InputError]:
    """The result of each of `tasks`, or the error that ended it."""
    return list(iter_outcomes(tasks))


def iter_outcomes[Result](tasks: Iterable[Task[Result]]) -> Iterator[Result | InputError]:
    """`run_tasks`, which starts further tasks only when their outcomes are needed."""
    for active in batched(tasks, _MAX_ACTIVE_TASKS, strict=False):
        yield from _run_in_lockstep(active)


def unwrap_outcome[Result](outcome: Result | InputError) -> Result:
    """Raise `outcome` if it is an error, and otherwise return it."""
    if isinstance(outcome, InputError):
        raise outcome
    return outcome


def _run_in_lockstep(tasks: Sequence[Task[Any]]) -> list[Any]:
    outcomes: list[Any] = [None] * len(tasks)
    queues: dict[tuple[Any, int], list[tuple[int, tuple[Any, ...]]]] = defaultdict(list)

    def resume_task(index: int, result: Any) -> None:
        task = tasks[index]
        try:
            request = task.throw(result) if isinstance(result, InputError) else task.send(result)
        except StopIteration as stop:
            outcomes[index] = stop.value
        except InputError as error:
            outcomes[index] = error.with_traceback(None)  # Its frames hold large arrays.
        else:
            queues[request[:2]].append((index, request.arguments))

    for index in range(len(tasks)):
        resume_task(index, None)
    while queues:
        kernel, row_size = key = max(queues, key=lambda key: len(queues[key]))
        for block in iter_blocks(queues.pop(key), row_size):
            indices, rows = zip(*block, strict=True)
            for index, result in zip(indices, _call_kernel(kernel, rows), strict=True):
                resume_task(index, result)
    return outcomes


def _call_kernel(kernel: Callable[..., Sequence[Any]], rows: Sequence[tuple]) -> Sequence[Any]:
    """The result of each of `rows`. After an error, bisection finds the rows that cause it."""
    try:
        return kernel(*zip(*rows, strict=True))
    except InputError as error:
        if len(rows) == 1:
            return [error]
    middle = len(rows) // 2
    return [*_call_kernel(kernel, rows[:middle]), *_call_kernel(kernel, rows[middle:])]
