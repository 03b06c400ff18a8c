"""The process-wide cache of pure functions' results, bounded in bytes."""

import threading
from collections import OrderedDict
from collections.abc import Callable, Generator, Hashable, Sequence
from dataclasses import dataclass
from functools import wraps
from typing import Any, cast

MAX_CACHE_BYTES = 256 * 2**20
_ENTRY_BYTES = 2048  # Tuned: a key, and the small arrays that its distributions retain.
_TEXT_ENTRY_BYTES = 512  # Tuned: the same for a key that is a short string.


@dataclass(slots=True)
class _Entry:
    result: Any
    size: int
    is_referenced: bool = False


class _Partition:
    """Entries under second-chance eviction, in which a hit hashes once and takes no lock."""

    def __init__(self, max_size: int) -> None:
        self.entries: OrderedDict[Hashable, _Entry] = OrderedDict()
        self.max_size, self.size = max_size, 0
        self._lock = threading.Lock()

    def add_entry(self, key: Hashable, entry: _Entry) -> None:
        with self._lock:
            if entry.size > self.max_size:
                return
            while self.size + entry.size > self.max_size:
                oldest_key, oldest = self.entries.popitem(last=False)
                if oldest.is_referenced:
                    oldest.is_referenced = False
                    self.entries[oldest_key] = oldest
                else:
                    self.size -= oldest.size
            if self.entries.setdefault(key, entry) is entry:
                self.size += entry.size

    def clear(self) -> None:
        with self._lock:
            self.entries.clear()
            self.size = 0


_results = _Partition(MAX_CACHE_BYTES * 3 // 4)
_totals = _Partition(MAX_CACHE_BYTES // 4)


def _get_nbytes(result: Any) -> int:
    return getattr(result, "nbytes", 0)


def _estimate_key_size(arguments: tuple[Any, ...]) -> int:
    if arguments and isinstance(arguments[0], str):
        return _TEXT_ENTRY_BYTES + len(arguments[0])
    return _ENTRY_BYTES


def memoize[Function: Callable[..., Any]](
    function: Function,
    get_size: Callable[[Any], int] = _get_nbytes,
    partition: _Partition = _results,
) -> Function:
    """Cache the results of a pure function, under the bound `MAX_CACHE_BYTES`.

    Parameters
    ----------
    function : callable
        Its arguments must be hashable. Equal arguments (1, 1.0 and True) share an entry.
        Callers must not mutate its results. Exceptions are not cached.
    get_size : callable, optional
        The bytes that a result retains; by default its `nbytes`, if it has any.
    """
    get_entry = partition.entries.get

    @wraps(function)
    def call_cached(*arguments: Any, **keywords: Any) -> Any:
        key: Hashable = (function, arguments)
        if keywords:
            key = (function, arguments, *keywords.items())
        if (entry := get_entry(key)) is not None:
            entry.is_referenced = True
            return entry.result
        result = function(*arguments, **keywords)
        partition.add_entry(key, _Entry(result, _estimate_key_size(arguments) + get_size(result)))
        return result

    return cast(Function, call_cached)


def memoize_task[Function: Callable[..., Generator[Any, Any, Any]]](
    function: Function, partition: _Partition = _results
) -> Function:
    """`memoize` for the return value of a generator."""

    @wraps(function)
    def run_cached(*arguments: Any) -> Generator[Any, Any, Any]:
        key = (function, arguments)
        if (entry := partition.entries.get(key)) is not None:
            entry.is_referenced = True
            return entry.result
        result = yield from function(*arguments)
        partition.add_entry(key, _Entry(result, _ENTRY_BYTES + _get_nbytes(result)))
        return result

    return cast(Function, run_cached)


def memoize_total_task[Function: Callable[..., Generator[Any, Any, Any]]](
    function: Function,
) -> Function:
    """`memoize_total` for the return value of a generator."""
    return memoize_task(function, _totals)


def memoize_rows(function: Callable[..., Any]) -> Callable[..., list[Any]]:
    """`memoize` for each row of a function that maps parallel sequences to a sequence.

    `function` is called once, with the distinct rows that are not cached.
    """

    @wraps(function)
    def call_cached(*columns: Sequence[Any]) -> list[Any]:
        results: list[Any] = []
        missing: dict[tuple[Any, ...], list[int]] = {}
        for row in zip(*columns, strict=True):
            if (entry := _results.entries.get((function, row))) is None:
                missing.setdefault(row, []).append(len(results))
            else:
                entry.is_referenced = True
            results.append(entry and entry.result)
        computed = function(*zip(*missing, strict=True)) if missing else ()
        for (row, indices), result in zip(missing.items(), computed, strict=True):
            _results.add_entry((function, row), _Entry(result, _ENTRY_BYTES + _get_nbytes(result)))
            for index in indices:
                results[index] = result
        return results

    return call_cached


def memoize_total[Function: Callable[..., Any]](
    function: Function, get_size: Callable[[Any], int] = _get_nbytes
) -> Function:
    """`memoize` for an aggregate of many cached results, which would otherwise evict it."""
    return memoize(function, get_size, _totals)


def clear_caches() -> None:
    """Remove every cached result."""
    _results.clear()
    _totals.clear()


def get_cache_size() -> int:
    """The estimated bytes that the cache retains."""
    return _results.size + _totals.size
