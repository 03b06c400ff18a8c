"""A statistic by its name in the notation: mean, sd, mode, p95, tvar99 or a parameter."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from decimal import Decimal

from riskxl.distributions.base import Distribution
from riskxl.distributions.mode import find_mode
from riskxl.errors import InputError
from riskxl.numerics.batching import Task, run_task

_LEVEL = re.compile(r"(p|tvar) ?([0-9]{1,9}(?:[.,][0-9]{1,15})?)%?")
_MOMENTS: dict[str, Callable[[Distribution], float]] = {
    "mean": lambda distribution: distribution.mean,
    "sd": lambda distribution: distribution.sd,
    "mode": find_mode,
}


@dataclass(frozen=True)
class Statistic:
    name: str

    @classmethod
    def parse(cls, text: str) -> Statistic:
        name = text.strip().lower()
        return cls("p50" if name == "median" else name)

    def evaluate(self, distribution: Distribution) -> float:
        return run_task(self.solve(distribution))

    def solve(self, distribution: Distribution) -> Task[float]:
        if self.name in _MOMENTS:
            return float(_MOMENTS[self.name](distribution))
        if self.name in distribution.parameters:
            return distribution.parameters[self.name]
        level = _LEVEL.fullmatch(self.name)
        if not level:
            names = [name for name in distribution.parameters if name not in _MOMENTS]
            raise InputError(
                f'"{self.name[:40]}" is not a statistic.',
                f"Use mean, sd, median, mode, a percentile such as p95, {'or ' * (not names)}a "
                f"tail mean such as tvar99{', or one of ' * bool(names)}{', '.join(names)}.",
            )
        p = float(Decimal(level[2].replace(",", ".")) / 100)
        if p > 1 or (p == 1 and level[1] == "tvar"):
            raise InputError(f'"{self.name}" is past 100%.', "Use a level below it, such as p99.9.")
        solve = distribution.solve_quantile if level[1] == "p" else distribution.solve_tvar
        return (yield from solve(p))
