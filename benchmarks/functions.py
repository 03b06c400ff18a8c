"""Every worksheet function at three sizes, through riskxl.udfs or a live LibreOffice.

python -m benchmarks.functions [--libreoffice] [--seed N] [NAME ...]

Every call gets new arguments, so none is served from a cache.
"""

import argparse
import statistics
import sys
import time
from collections.abc import Callable
from functools import partial

from xlsxwriter.utility import xl_range

from benchmarks.calls import Call, build_calls
from benchmarks.registers import generate_mixed_register
from benchmarks.timing import time_cold_call
from riskxl import udfs
from riskxl.functions import CATALOGUE
from riskxl.functions.catalogue import Example
from tests.support.libreoffice import open_workbook

Timer = Callable[[str, tuple], float]


def time_in_python(name: str, arguments: tuple) -> float:
    return time_cold_call(partial(getattr(udfs, name), *arguments))


def time_in_libreoffice(name: str, arguments: tuple) -> float:
    """Return the seconds from entering the formula to its result, excluding writing its ranges."""
    with open_workbook() as book:
        texts, first_column = [], 1
        for argument in arguments:
            if isinstance(argument, list):
                texts.append(
                    xl_range(
                        0, first_column, len(argument) - 1, first_column + len(argument[0]) - 1
                    )
                )
                book.set({texts[-1]: argument})
                first_column += len(argument[0])
            else:
                texts.append(Example((argument,), 0).format_formula("")[2:-1])
        seconds = book.set({"A1:A2": f"={name}({', '.join(texts)})"})
        assert not str(book.get("A1")).startswith(("#", "Err")), name
        return seconds


def measure_median_seconds(timer: Timer, call: Call, size: int) -> float:
    times, start = [], time.perf_counter()
    while len(times) < 9 and time.perf_counter() - start < 2:
        times.append(timer(call.name, call.build_arguments(size)))
    return statistics.median(times)


def time_every_function(timer: Timer, seed: int, names: list[str]) -> None:
    calls = build_calls(seed)
    assert {call.name for call in calls} == set(CATALOGUE), "add the missing functions to calls.py"
    rows = []
    for call in (call for call in calls if call.name in (names or CATALOGUE)):
        timer(call.name, call.build_arguments(call.sizes[0]))  # Imports, and the host's start.
        times = [measure_median_seconds(timer, call, size) for size in call.sizes]
        cells = (f"{n:8,}: {1e3 * t:8.2f} ms" for n, t in zip(call.sizes, times, strict=True))
        label = f"{call.name} {call.variant}"
        rows.append((times[-1], f"{label:20}{''.join(cells)}  {times[2] / times[1]:5.1f} times"))
        print(rows[-1][1], file=sys.stderr)
    print("Slowest first. The last column is the ratio of the times at the two largest sizes.")
    print("\n".join(line for _, line in sorted(rows, reverse=True)))


def time_after_one_change(timer: Timer, seed: int) -> None:
    register = generate_mixed_register(1000, seed)
    tables = register["Risks"], register["Evidence"], register["Controls"]
    if timer is time_in_python:
        first_seconds, edit_times = time_in_python("REGISTER_ASSESS", tables), []
        for row in range(2, 1000, 200):
            tables[0][row][5] *= 1.5
            start = time.perf_counter()
            udfs.REGISTER_ASSESS(*tables)
            edit_times.append(time.perf_counter() - start)
    else:
        with open_workbook() as book:
            book.set({"A1:K1001": tables[0]})
            first_seconds = book.set({"M1:S1002": "=REGISTER_ASSESS(A1:K1001)"})
            edits = ({f"F{row + 1}": tables[0][row][5] * 1.5} for row in range(2, 1000, 200))
            edit_times = list(map(book.set, edits))
    edit_seconds = statistics.median(edit_times)
    print(
        f"REGISTER_ASSESS of 1,000 risks: {first_seconds:.2f} s, and {edit_seconds:.3f} s "
        f"after one change ({edit_seconds / first_seconds:.3f} of the first)"
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", metavar="NAME")
    parser.add_argument("--libreoffice", action="store_true")
    parser.add_argument("--seed", type=int, default=1, help="seed of the generated inputs")
    options = parser.parse_args()
    timer = time_in_libreoffice if options.libreoffice else time_in_python
    time_every_function(timer, options.seed, options.names)
    time_after_one_change(timer, options.seed)
