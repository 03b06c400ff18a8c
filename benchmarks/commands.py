"""Every command, from start-up to exit, with its peak memory. Needs Linux.

python -m benchmarks.commands [--seed N] [--sizes 10 100 ...] [--periods 4 40 ...]
"""

import argparse
import contextlib
import os
import subprocess
import sys
import tempfile
import time
from functools import partial
from pathlib import Path

from benchmarks.registers import generate_mixed_register, save_register
from benchmarks.timing import time_interleaved


def measure_command(*arguments: str) -> tuple[float, float]:
    """Run riskxl with `arguments`. Returns the elapsed seconds and the peak memory in MB."""
    start = time.perf_counter()
    with tempfile.TemporaryFile() as output:
        command = [sys.executable, "-m", "riskxl", *arguments]
        _, status, usage = os.wait4(subprocess.Popen(command, stdout=output, stderr=output).pid, 0)
        output.seek(0)
        assert status == 0, output.read().decode()
    return time.perf_counter() - start, usage.ru_maxrss / 1024


def measure_median(command_line: str) -> tuple[float, float]:
    """Return the median of three runs, or one run if it is slow or modifies its file."""
    runs = [measure_command(*command_line.split())]
    while len(runs) < 3 and runs[0][0] < 30 and not command_line.startswith("update"):
        runs.append(measure_command(*command_line.split()))
    return sorted(runs)[len(runs) // 2]


def print_results(rows: dict[str, list[tuple[float, float]]], sizes: list[int], unit: str) -> None:
    print(f"\n{'':52}" + "".join(f"{size:>12,} {unit:7}" for size in sizes) + "  last step")
    for command_line, results in sorted(rows.items(), key=lambda row: row[1][-1], reverse=True):
        cells = "".join(f"{seconds:9.2f} s{megabytes:6.0f} MB" for seconds, megabytes in results)
        print(f"{command_line:52}{cells}  {results[-1][0] / results[-2][0]:5.1f} times", flush=True)


def measure_by_risks(sizes: list[int], seed: int) -> None:
    command_lines = (
        "check risks.csv",
        "check risks.xlsx",
        "run risks.csv",
        "run risks.xlsx",
        "run grouped.xlsx",
        "run risks.xlsx --out report.html",
        "run risks.xlsx --out report.xlsx",
        "controls risks.xlsx",
        "controls risks.xlsx --budget 1M",
        "compare risks.xlsx other.xlsx",
        "update risks.csv --period Q1",
        "update risks.xlsx --period Q1",
    )
    rows: dict[str, list] = {command_line: [] for command_line in command_lines}
    for size in sizes:
        with tempfile.TemporaryDirectory() as directory, contextlib.chdir(directory):
            register = generate_mixed_register(size, seed)
            for name in ("risks.csv", "risks.xlsx"):
                save_register(register, Path(name))
            save_register(generate_mixed_register(size, seed, groups=5), Path("grouped.xlsx"))
            save_register(generate_mixed_register(size, seed + 1), Path("other.xlsx"))
            for command_line in command_lines:
                rows[command_line].append(measure_median(command_line))
    print_results(rows, sizes, "risks")


def measure_by_periods(period_counts: list[int], risk_count: int, seed: int) -> None:
    """Measure commands on `risk_count` risks as the number of recorded periods grows."""
    command_lines = (
        "run risks.xlsx",
        "run risks.xlsx --out report.html",
        "compare risks.xlsx@P1 risks.xlsx@P3",
        "update risks.xlsx --period Last",
    )
    rows: dict[str, list] = {command_line: [] for command_line in command_lines}
    with tempfile.TemporaryDirectory() as directory, contextlib.chdir(directory):
        path = save_register(generate_mixed_register(risk_count, seed), Path("risks.xlsx"))
        for period in range(1, period_counts[-1] + 1):
            measure_command("update", str(path), f"--period=P{period}")
            if period in period_counts:
                recorded = path.read_bytes()
                for command_line in command_lines:
                    rows[command_line].append(measure_command(*command_line.split()))
                path.write_bytes(recorded)
    print_results(rows, period_counts, "periods")


def measure_startup(rounds: int) -> None:
    with tempfile.TemporaryDirectory() as directory, contextlib.chdir(directory):
        for command_line in ("--help", "new risk_register", "new fair_scenario", "addin build ."):
            print(f"{command_line:52}{measure_command(*command_line.split())[0]:9.2f} s")
    imports = (
        partial(subprocess.run, [sys.executable, "-c", f"import {modules}"], check=True)
        for modules in ("riskxl.udfs", "xlwings, scipy.special, scipy.fft")
    )
    riskxl_seconds, library_seconds = time_interleaved(*imports, rounds=rounds)
    ratio = riskxl_seconds / library_seconds
    print(f"{'import riskxl.udfs':52}{riskxl_seconds:9.2f} s  {ratio:.2f} times its libraries")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=1, help="seed of the generated registers")
    parser.add_argument("--sizes", type=int, nargs="+", default=[10, 1000, 10_000])
    parser.add_argument("--periods", type=int, nargs="+", default=[4, 40], help="3 or more each")
    parser.add_argument("--history-size", type=int, default=1000, help="risks in each period")
    parser.add_argument("--rounds", type=int, default=41, help="repeats of the import benchmark")
    options = parser.parse_args()
    measure_startup(options.rounds)
    measure_by_risks(options.sizes, options.seed)
    measure_by_periods(options.periods, options.history_size, options.seed)
