"""Timing functions that the benchmarks share."""

import compileall
import statistics
import time
from collections.abc import Callable

import riskxl
from riskxl.numerics.cache import clear_caches

# As pip does on installing, so that a checkout starts as quickly as an installed package.
compileall.compile_dir(riskxl.__path__[0], quiet=1)


def time_cold_call(function: Callable[[], object]) -> float:
    """Return the seconds that `function` takes with riskxl's caches empty."""
    clear_caches()
    start = time.perf_counter()
    function()
    return time.perf_counter() - start


def time_interleaved(*functions: Callable[[], object], rounds: int) -> list[float]:
    """Return each function's median time. They alternate, so that load affects all equally."""
    times = [[time_cold_call(function) for function in functions] for _ in range(rounds)]
    return [statistics.median(column) for column in zip(*times, strict=True)]
