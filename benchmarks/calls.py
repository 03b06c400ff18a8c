"""Generated arguments for every worksheet function, at any input size."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from benchmarks.registers import generate_mixed_register
from riskxl.ingest import read_register_from_tables
from riskxl.ingest.history.period import Period
from riskxl.register.assessment import assess_register

ROW_COUNTS = 1, 100, 1_000
VALUE_COUNTS = 100, 10_000, 100_000
RISK_COUNTS = 10, 1_000, 10_000
WORKBOOK_RISK_COUNTS = 10, 200, 1_000


class Call(NamedTuple):
    name: str
    sizes: tuple[int, ...]
    build_arguments: Callable[[int], tuple]
    variant: str = ""


def build_register_calls(rng: np.random.Generator) -> list[Call]:
    """The functions that take all eight tables of a register, or its History."""

    def generate_tables(count: int, *extra: object) -> tuple:
        register = generate_mixed_register(count, int(rng.integers(2**31)))
        policies = [["Policy", "Status", "Event retention"], ["P1", "In place", 1e6]]
        first = (register[name] for name in ("Risks", "Evidence", "Controls"))
        return *first, None, register["Settings"], None, policies, register["Tolerance"], *extra

    def generate_history_tables(count: int) -> tuple:
        register = generate_mixed_register(count, int(rng.integers(2**31)))
        assessment = assess_register(read_register_from_tables({"Risks": register["Risks"]}))
        period = Period.from_assessment("2025-Q4", 1, assessment)
        history = [list(period.header), *period.rows]
        register["Risks"][2][8] = "50k to 2M"
        settings = [["Incident log start", "2026-01-01"], ["As of", "2026-12-31"]]
        incidents = [["Date", "Risk ID", "Loss"], ["2026-03-01", "R1", 1e5]]
        return register["Risks"], None, None, None, settings, incidents, None, None, history

    plain = "SUMMARY RANKING STAT CHART ROWS LIMITS INSURANCE CONTROLS INFORMATION SUBTOTALS FORMS"
    builders: dict[str, Callable[[int], tuple]] = {
        **dict.fromkeys((*plain.split(), "DRIVERS", "EVIDENCE"), generate_tables),
        "PLAN": lambda size: generate_tables(size, "500k"),
        "MATERIALITY": lambda size: generate_tables(size, "5M"),
        "TREND": lambda size: generate_history_tables(size)[-1:],
        **dict.fromkeys(("CHANGE", "BACKTEST"), generate_history_tables),
    }
    return [
        Call(f"REGISTER_{name}", WORKBOOK_RISK_COUNTS, build) for name, build in builders.items()
    ]


def build_calls(seed: int) -> list[Call]:
    rng = np.random.default_rng(seed)

    def draw_column(count: int, low: float, high: float, text_format: str = "") -> list[list]:
        values = rng.uniform(low, high, count).tolist()
        return [[text_format.format(value) if text_format else value] for value in values]

    def draw_counts(count: int, mean: float) -> list[list]:
        return rng.negative_binomial(3, 3 / (3 + mean), (count, 1)).astype(float).tolist()

    def draw_losses(count: int) -> list[list]:
        return (rng.lognormal(9, 1.1, (count, 1)) * (1 + rng.pareto(2.5, (count, 1)))).tolist()

    def build_equal_weights(count: int) -> list[list]:
        return [[1 / count]] * count

    def draw_intervals(count: int) -> list[list]:
        return draw_column(count, 2e5, 9e6, "20000 to {:.0f}")

    def draw_annual_losses(count: int) -> list[list]:
        return draw_column(count, 0.2, 20, "fair({:.6f}, 20k to 3M, beta(3, 9))")

    def generate_tables(count: int) -> tuple:
        register = generate_mixed_register(count, int(rng.integers(2**31)))
        return register["Risks"], register["Evidence"], register["Controls"]

    def generate_tolerance_tables(count: int) -> tuple:
        tolerance = [["Loss", "Chance"], [2e6 * count, 0.1], [5e6 * count, 0.01]]
        return *generate_tables(count), None, None, tolerance

    row_calls: dict[str, Callable[[int], tuple]] = {
        "FAIR_ALE": lambda size: (
            "1 to 9",
            draw_intervals(size),
            "beta(3, 9)",
            0.3,
            "50k to 1M",
            "p99",
        ),
        "FAIR_LOSS": lambda size: (
            draw_column(size, 0.2, 20),
            draw_intervals(size),
            None,
            None,
            None,
            "tvar99",
        ),
        "FAIR_VULN": lambda size: (
            draw_column(size, 0.2, 0.8, "pert(0.1, {:.6f}, 0.9)"),
            "beta(6, 4)",
        ),
        "FAIR_SHORTCUT": lambda size: (draw_annual_losses(size), "p99"),
        "INSURANCE_NET": lambda size: (draw_annual_losses(size), 5e4, 2e6, None, None, "p99"),
        "LOGN_FROM_Q": lambda size: (draw_column(size, 1e3, 1e5), 0.5, 2e6, 0.95),
        "LOGN_FROM_CI": lambda size: (draw_column(size, 1e3, 1e5), 2e6),
        "LOGN_FROM_MEAN": lambda size: (draw_column(size, 1e3, 1e5), 2e4),
        "BETA_FROM_Q": lambda size: (draw_column(size, 0.01, 0.1), 0.05, 0.3, 0.95),
        "BETA_FROM_RATE": lambda size: (draw_column(size, 0.01, 0.5),),
        "DIST_READ": lambda size: (draw_intervals(size),),
        "INPUT_CHECK": lambda size: (draw_intervals(size), "amount"),
        "DIST_PERT": lambda size: (1, draw_column(size, 2, 9), 10, None, "p95"),
        "DIST_OF": lambda size: (
            "gamma",
            [[rng.uniform(1, 3), 5]],
            draw_column(size, 1, 99, "p{:.4f}"),
        ),
        "DIST_MIX": lambda size: (build_equal_weights(size), draw_intervals(size), "p99"),
        "DIST_SPLICE": lambda size: (draw_intervals(size), 1e5, "pareto(1.5, 100k)", "p99"),
        "DIST_SUM": lambda size: (draw_intervals(size), "p99"),
        "DIST_PRODUCT": lambda size: (
            draw_column(size, 2, 9, "pert(1, {:.6f}, 20)"),
            "beta(3, 9)",
            "p95",
        ),
        "DIST_CAP": lambda size: (draw_intervals(size), 5e6, "mean"),
        "DIST_FLOOR": lambda size: (draw_intervals(size), 5e4, "mean"),
        "DIST_TRUNCATE": lambda size: (draw_intervals(size), 0, 5e6, "mean"),
        "DIST_COUNT_TABLE": lambda size: (build_equal_weights(size + 1), "p95"),
        "DIST_QUANTILES": lambda size: (
            [[0.05, 0.5, 0.95]],
            [[1e4, rng.uniform(5e4, 2e5), 3e5]],
            None,
            draw_column(size, 1, 99, "p{:.4f}"),
        ),
        "LOSS_POST": lambda size: ("1k to 300k", draw_losses(size), 10, None, "mean"),
        "DIST_STAT": lambda size: (draw_annual_losses(size), "p95"),
        "DIST_EXCEED": lambda size: (draw_annual_losses(1), draw_column(size, 1e4, 5e7)),
        "DIST_TABLE": lambda size: (draw_annual_losses(1), "exceedance", max(size, 2)),
        "WILSON_CI": lambda size: (draw_counts(size, 40), 5000),
        "BETA_DRIFT": lambda size: (draw_counts(size, 40), [[5000.0]] * size),
        "BAYES_FLIP": lambda size: (draw_column(size, 0.001, 0.2), 0.9, 0.05),
        "BAYES_POST": lambda size: (draw_column(size, 0.001, 0.04), 0.9, 0.05),
        "BAYES_TREE": lambda size: (build_equal_weights(size + 1), draw_column(size + 1, 0.1, 0.9)),
    }
    value_calls: dict[str, Callable[[int], tuple]] = {
        "DIST_SAMPLE": lambda size: (draw_annual_losses(1), size),
        "BETA_POST": lambda size: (draw_counts(size, 40), [[5000.0]] * size),
        "GAMMA_POST": lambda size: (draw_counts(size, 4), draw_column(size, 0.2, 2)),
        "COUNT_CHECK": lambda size: (draw_counts(size, 4),),
        "TAIL_CHECK": lambda size: (draw_losses(size),),
        "FIT_COUNTS": lambda size: (draw_counts(size, 4),),
        "FIT_LOSSES": lambda size: (draw_losses(size),),
    }
    return [
        *(Call(name, ROW_COUNTS, build_arguments) for name, build_arguments in row_calls.items()),
        *(
            Call(name, VALUE_COUNTS, build_arguments)
            for name, build_arguments in value_calls.items()
        ),
        Call(
            "INSURANCE_NET",
            (1, 2, 20),
            lambda size: (draw_annual_losses(size), 5e4, 2e6, 1e5, 5e6, "p99"),
            "both",
        ),
        Call("FIT_COUNTS", VALUE_COUNTS, lambda size: (draw_counts(size, 4), "compare"), "compare"),
        Call("FIT_LOSSES", VALUE_COUNTS, lambda size: (draw_losses(size), "compare"), "compare"),
        *(
            Call(f"REGISTER_{name}", RISK_COUNTS, generate_tables)
            for name in ("ASSESS", "CURVE", "CHECK")
        ),
        Call("REGISTER_TOLERANCE", RISK_COUNTS, generate_tolerance_tables),
        *build_register_calls(rng),
    ]
