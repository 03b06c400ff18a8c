"""The checkout against the first release, in separate processes that take turns. Needs Linux.

python -m benchmarks.baseline [--seed N] [--repeats N] [--set release|ordinary|scaling] [JOB ...]

release   Each job's ratio to the first release, on inputs from that commit's own generator.
ordinary  Registers of up to 50 risks, each as a multiple of a one-risk run.
scaling   The time that ten times the risks take.
"""

import argparse
import contextlib
import os
import runpy
import shutil
import statistics
import subprocess
import sys
import tarfile
import tempfile
import time
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from benchmarks.registers import generate_feature_registers, generate_mixed_register, save_register

BASELINE_COMMIT = "5188154"
BASELINE_LIBRARIES = ("cachetools", "charset-normalizer")  # Those that only it requires.
CHECKOUT = Path(__file__).resolve().parent.parent
REPORT = "--out report.html"

# Times one call of a worksheet function, in which `column` makes a column of distinct cells.
CALL_SCRIPT = """
import time
import numpy as np
from riskxl.udfs import *

def column(count, low, high, text):
    return [[text.format(x)] for x in np.random.default_rng({seed}).uniform(low, high, count)]

start = time.perf_counter()
result = np.array({call}, dtype=float)
assert np.isfinite(result).all()
print("call_seconds", time.perf_counter() - start)
"""
CALLS = {
    "fair-1000": 'FAIR_ALE("1 to 9", column(1000, 2e5, 9e6, "20000 to {:.0f}"), "beta(3, 9)", '
    '0.3, "50k to 1M", "p99")',
    "product-200": 'DIST_PRODUCT(column(200, 2, 9, "pert(1, {:.6f}, 20)"), "beta(3, 9)", "p95")',
    "insurance-20": 'INSURANCE_NET(column(20, 0.2, 20, "fair({:.6f}, 20k to 3M, beta(3, 9))"), '
    '5e4, 2e6, 1e5, 5e6, "p99")',
}


class Command(NamedTuple):
    """Python's `arguments`, run with riskxl imported from `package_directory`."""

    package_directory: Path
    arguments: Sequence[str]

    @classmethod
    def from_command_line(cls, package_directory: Path, command_line: str) -> Command:
        return cls(package_directory, ["-m", "riskxl", *command_line.split()])


class Timing(NamedTuple):
    elapsed_seconds: float
    cpu_seconds: float
    call_seconds: float  # Without start-up, for a worksheet function; otherwise 0.


def time_command(command: Command) -> Timing:
    environment = os.environ | {
        "PYTHONPATH": str(command.package_directory),
        "PYTHONPYCACHEPREFIX": str(Path("bytecode").resolve()),
        "PYTHONDONTWRITEBYTECODE": "",
    }
    Path("report.html").unlink(missing_ok=True)
    with tempfile.TemporaryFile("w+") as output:
        start = time.perf_counter()
        process = subprocess.Popen(
            [sys.executable, *command.arguments], stdout=output, stderr=output, env=environment
        )
        _, status, usage = os.wait4(process.pid, 0)
        elapsed_seconds = time.perf_counter() - start
        output.seek(0)
        text = output.read()
    assert status == 0, text
    call_seconds = float(text.partition("call_seconds")[2] or 0)
    return Timing(elapsed_seconds, usage.ru_utime + usage.ru_stime, call_seconds)


def print_ratio(name: str, first: Command, second: Command, repeat_count: int) -> None:
    """Print the median times of two commands that take turns, and the first over the second."""
    rounds = [(time_command(first), time_command(second)) for _ in range(repeat_count)]
    top, bottom = (
        Timing(*map(statistics.median, zip(*timings, strict=True)))
        for timings in zip(*rounds, strict=True)
    )
    ratios = "".join(f"{a / b:9.1f}" for a, b in zip(top, bottom, strict=True) if b)
    print(f"{name:28}{top.elapsed_seconds:9.2f}{bottom.elapsed_seconds:9.2f}{ratios}", flush=True)


def compile_bytecode(package_directory: Path, register_path: str) -> None:
    """Run untimed, so that every module that the jobs import is compiled, as after pip install."""
    time_command(Command.from_command_line(package_directory, f"run {register_path} {REPORT}"))
    time_command(Command(package_directory, ["-c", "import riskxl.udfs"]))


def install_baseline() -> tuple[Path, Path]:
    """Install `BASELINE_COMMIT`. Returns the directories of its source and of its package."""
    archive, source, target = map(Path.resolve, map(Path, ("source.tar", "source", "baseline")))
    subprocess.run(["git", "archive", "-o", archive, BASELINE_COMMIT], cwd=CHECKOUT, check=True)
    with tarfile.open(archive) as stream:
        stream.extractall(source)
    install = [sys.executable, "-m", "pip", "install", "--quiet", "--no-deps", "--target"]
    subprocess.run([*install, target, source, *BASELINE_LIBRARIES], check=True)
    return source, target


type Job = tuple[str, Command, Command]


def iter_release_jobs(seed: int) -> Iterator[Job]:
    source, baseline = install_baseline()
    generate_register = runpy.run_path(str(source / "benchmarks/registers.py"))["mixed_register"]
    for risk_count in 5, 300, 1000:
        save_register(generate_register(risk_count, seed), Path(f"{risk_count}.xlsx"))
    save_register(generate_register(300, seed, 5), Path("groups.xlsx"))
    shutil.copy(source / "workbooks/risk_register.xlsx", "example.xlsx")
    directories = baseline, CHECKOUT
    for directory in directories:
        compile_bytecode(directory, "5.xlsx")
    command_lines = {
        "run-1000": "run 1000.xlsx",
        "report-300": f"run 300.xlsx {REPORT}",
        "report-1000": f"run 1000.xlsx {REPORT}",
        "groups-300": "run groups.xlsx",
        "example-report": f"run example.xlsx {REPORT}",
    }
    for name, command_line in command_lines.items():
        yield name, *(Command.from_command_line(each, command_line) for each in directories)
    for name, call in CALLS.items():
        script = CALL_SCRIPT.format(seed=seed, call=call)
        yield name, *(Command(each, ["-c", script]) for each in directories)


def iter_ordinary_jobs(seed: int) -> Iterator[Job]:
    save_register({"Risks": generate_mixed_register(1, seed)["Risks"]}, Path("1.xlsx"))
    compile_bytecode(CHECKOUT, "1.xlsx")
    registers = generate_feature_registers(50, seed)
    paths = [save_register(tables, Path(f"{name}.xlsx")) for name, tables in registers.items()]
    paths.append(Path(shutil.copy(CHECKOUT / "workbooks/example_register.xlsx", "example.xlsx")))
    reference = Command.from_command_line(CHECKOUT, "run 1.xlsx")
    for path in paths:
        for name, options in ("run", ""), ("report", REPORT):
            command = Command.from_command_line(CHECKOUT, f"run {path} {options}")
            yield f"{path.stem}-{name}", command, reference


def iter_scaling_jobs(seed: int) -> Iterator[Job]:
    sizes = 3000, 300
    for size in (*sizes, 5):
        save_register(generate_mixed_register(size, seed), Path(f"plain{size}.xlsx"))
        save_register(generate_mixed_register(size, seed, groups=5), Path(f"groups{size}.xlsx"))
    compile_bytecode(CHECKOUT, "plain5.xlsx")
    command_lines = {
        "run": "run plain{}.xlsx",
        "report": f"run plain{{}}.xlsx {REPORT}",
        "groups": "run groups{}.xlsx",
    }
    for name, text in command_lines.items():
        yield name, *(Command.from_command_line(CHECKOUT, text.format(size)) for size in sizes)


JOB_SETS = {
    "release": (iter_release_jobs, BASELINE_COMMIT, "checkout"),
    "ordinary": (iter_ordinary_jobs, "job", "1 risk"),
    "scaling": (iter_scaling_jobs, "3,000", "300"),
}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("jobs", nargs="*", metavar="JOB", help="a part of the names of the jobs")
    parser.add_argument("--set", choices=JOB_SETS, default="release")
    parser.add_argument("--seed", type=int, default=1, help="seed of the generated inputs")
    parser.add_argument("--repeats", type=int, default=1, help="runs of each command")
    options = parser.parse_args()
    iter_jobs, *labels = JOB_SETS[options.set]
    headers = "".join(f"{label:>9}" for label in (*labels, "ratio", "of CPU", "of call"))
    print(f"{'Elapsed seconds':28}{headers}")
    with tempfile.TemporaryDirectory() as directory, contextlib.chdir(directory):
        for name, first, second in iter_jobs(options.seed):
            if any(part in name for part in options.jobs or [""]):
                print_ratio(name, first, second, options.repeats)
