"""An ordered parallel map that also runs where threads cannot start, such as in WebAssembly."""

import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from itertools import chain, islice

_MAX_THREADS = 8  # Tuned: NumPy's samplers are limited by memory bandwidth beyond this.


def map_in_threads[Item, Result](
    function: Callable[[Item], Result], items: Iterable[Item], thread_count: int | None = None
) -> Iterator[Result]:
    """Yield `function(item)` for each of `items`, in order.

    At most `thread_count` results (by default, one for each core) are computed ahead of the
    consumer. A single item, or a platform with no threads, runs in the calling thread.
    """
    thread_count = thread_count or min(os.cpu_count() or 1, _MAX_THREADS)
    remaining = iter(items)
    first_items = list(islice(remaining, 2))
    remaining = chain(first_items, remaining)
    pool = ThreadPoolExecutor(thread_count)
    pending: deque[Future[Result]] = deque()
    try:
        if len(first_items) < 2 or not _start_worker(pool):
            yield from map(function, remaining)
            return
        for item in remaining:
            pending.append(pool.submit(function, item))
            if len(pending) > thread_count:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
    finally:
        pool.shutdown(cancel_futures=True)


def _start_worker(pool: ThreadPoolExecutor) -> bool:
    """Whether `pool` could start a thread."""
    try:
        pool.submit(int)
    except RuntimeError:
        return False
    return True
