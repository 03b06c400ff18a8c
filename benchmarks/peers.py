"""riskxl against GEMAct, plain NumPy and pyfair, side by side in one run.

pip install ".[peers]"; python -m benchmarks.peers [--seed N]
"""

import argparse
import logging
import subprocess
import sys
import tempfile
import tracemalloc
import warnings
from functools import partial
from math import log
from pathlib import Path

import numpy as np
import twiggy
from gemact import lossmodel
from pyfair import FairModel

from benchmarks.registers import generate_pert_risks, save_register
from benchmarks.timing import time_interleaved
from riskxl import parse_distribution, simulate
from riskxl.udfs import DIST_SAMPLE, FAIR_ALE

# The 99.9th percentile of a compound Poisson with lognormal(0, 2) severity, by rate.
REFERENCE_QUANTILES = {0.1: 105.3628, 10: 1779.158, 100: 5853.06, 1000: 21149.4}
YEARS = 1_000_000
FAIR_TEXT = (
    f"fair(40, lognormal({log(80)}, {log(1.5)}), beta(1.05, 10), "
    f"0.4, lognormal({log(100)}, {log(3.5)}))"
)
FAIR_MODEL = parse_distribution(FAIR_TEXT)


def print_comparison(
    job: str, riskxl_seconds: float, peer_seconds: float, peer: str, remark: str = ""
) -> None:
    times = f"{1e3 * riskxl_seconds:9.2f} ms   {peer:7}{1e3 * peer_seconds:9.1f} ms"
    print(f"{job:34}{times}   {peer_seconds / riskxl_seconds:5.1f} times   {remark}", flush=True)


def compute_gemact_percentile(rate: float, expected: float) -> float:
    """Compute p99.9 on a grid that ends near twice `expected`, which favours GEMAct."""
    model = lossmodel.LossModel(
        frequency=lossmodel.Frequency(dist="poisson", par={"mu": rate}),
        severity=lossmodel.Severity(dist="lognormal", par={"shape": 2, "scale": 1}),
        aggr_loss_dist_method="fft",
        sev_discr_method="localmoments",
        n_sev_discr_nodes=2**14,
        sev_discr_step=float(f"{2 * expected / 2**14:.1g}"),
        n_aggr_dist_nodes=2**14,
        tilt=True,
    )
    return float(model.ppf(0.999))


def compare_quantiles() -> None:
    for rate, expected in REFERENCE_QUANTILES.items():
        riskxl_run = partial(FAIR_ALE, rate, "lognormal(0, 2)", stat="p99.9")
        peer_run = partial(compute_gemact_percentile, rate, expected)
        riskxl_error, peer_error = (abs(run() / expected - 1) for run in (riskxl_run, peer_run))
        errors = f"relative errors {riskxl_error:.0e} and {peer_error:.0e}"
        print_comparison(
            f"p99.9 at rate {rate}",
            *time_interleaved(riskxl_run, peer_run, rounds=51),
            "GEMAct",
            errors,
        )


def simulate_with_numpy() -> np.ndarray:
    rng = np.random.default_rng(1)
    events = rng.binomial(rng.poisson(40, YEARS), rng.beta(1.05, 10, YEARS))
    year = np.repeat(np.arange(YEARS), events)
    primary = rng.lognormal(log(80), log(1.5), len(year))
    secondary = (rng.random(len(year)) < 0.4) * rng.lognormal(log(100), log(3.5), len(year))
    return np.bincount(year, primary + secondary, YEARS)


def compare_simulation() -> None:
    times = time_interleaved(
        partial(simulate, FAIR_MODEL, YEARS, 1), simulate_with_numpy, rounds=15
    )
    tracemalloc.start()
    simulate("fair(1M, lognormal(0, 2))", 200, 1)
    peak = f"{tracemalloc.get_traced_memory()[1] / 1e6:.0f} MB at a rate of 1e6"
    tracemalloc.stop()
    print_comparison("1,000,000 simulated years", *times, "NumPy", peak)
    times = time_interleaved(partial(DIST_SAMPLE, FAIR_TEXT, YEARS), simulate_with_numpy, rounds=15)
    print_comparison("The same through DIST_SAMPLE", *times, "NumPy")


def assess_with_riskxl(risks: list) -> list[tuple]:
    """Compute the statistics of each risk and of their sum, including the time to parse them."""
    texts = [
        f"fair(pert{rate}, pert{loss}, pert{vulnerability})" for rate, vulnerability, loss in risks
    ]
    losses = map(parse_distribution, [*texts, f"sum({', '.join(texts)})"])
    return [(loss.mean, *map(loss.quantile, (0.5, 0.95, 0.99)), loss.tvar(0.99)) for loss in losses]


def assess_with_pyfair(risks: list) -> None:
    def compute_statistics(years: np.ndarray) -> tuple:
        percentiles = np.percentile(years, [50, 95, 99])
        return years.mean(), percentiles, years[years >= percentiles[-1]].mean()

    total = np.zeros(100_000)
    for number, factors in enumerate(risks):
        model = FairModel(str(number), n_simulations=len(total), random_seed=number)
        names = "Threat Event Frequency", "Vulnerability", "Loss Magnitude"
        for name, (low, mode, high) in zip(names, factors, strict=True):
            model.input_data(name, low=low, mode=mode, high=high)
        years = model.calculate_all().export_results()["Risk"].to_numpy(dtype=float)
        compute_statistics(years)
        total += years
    compute_statistics(total)


def compare_register(seed: int) -> None:
    risks = generate_pert_risks(200, seed)
    times = time_interleaved(
        partial(assess_with_riskxl, risks), partial(assess_with_pyfair, risks), rounds=3
    )
    print_comparison("200 risks and their portfolio", *times, "pyfair")


def time_command(seed: int) -> None:
    risks = generate_pert_risks(1000, seed)
    with tempfile.TemporaryDirectory() as directory:
        rows = ([n, *(f"pert{factor}" for factor in risk)] for n, risk in enumerate(risks, 1))
        header = ["ID", "Frequency", "Vulnerability", "Loss"]
        path = save_register({"Risks": [header, *rows]}, Path(directory, "risks.csv"))
        command = [sys.executable, "-m", "riskxl", "run", str(path)]
        riskxl_run = partial(subprocess.run, command, check=True, capture_output=True)
        times = time_interleaved(riskxl_run, partial(assess_with_pyfair, risks), rounds=1)
    print_comparison("riskxl run, 1,000 risks", *times, "pyfair")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=1, help="seed of the generated registers")
    seed = parser.parse_args().seed
    twiggy.emitters.clear()  # GEMAct's log.
    logging.disable()
    warnings.simplefilter("ignore")
    compare_quantiles()
    compare_simulation()
    compare_register(seed)
    time_command(seed)
