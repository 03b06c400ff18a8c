"""The risk measures that are reported for an annual loss, with their keys and labels."""

import re
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from operator import attrgetter, methodcaller
from typing import Protocol

from riskxl.distributions import Distribution
from riskxl.errors import InputError
from riskxl.numerics.batching import Task

_LEVEL = re.compile(r"(p|tvar) ?([0-9]{1,9}(?:[.,][0-9]{1,9})?)%?")


class LossStatistics(Protocol):
    """The part of a distribution's interface that a risk measure reads."""

    @property
    def mean(self) -> float: ...

    @property
    def sd(self) -> float: ...

    def quantile(self, p: float) -> float: ...

    def tvar(self, p: float) -> float: ...


@dataclass(frozen=True)
class Measure:
    """A statistic of an annual loss.

    Attributes
    ----------
    key : str
        The name in JSON and in a `stat` argument: ``p95``.
    label : str
        The heading in terminal and report tables: ``p95``.
    sheet_label : str
        The heading on the Results sheet: ``1 in 20 (p95)``.
    long_label : str
        The heading in worksheet functions and templates: ``1-in-20 year (p95)``.
    evaluate : callable
        Computes the statistic of a loss.
    tail : float
        The fraction of years beyond its level, on the nearer side; 1 for a moment.
    """

    key: str
    label: str
    sheet_label: str
    long_label: str
    evaluate: Callable[[LossStatistics], float] = field(compare=False, repr=False)
    tail: float = 1.0
    _start_task: Callable[[Distribution], Task[float]] | None = field(
        default=None, compare=False, repr=False
    )

    def solve(self, loss: LossStatistics) -> Task[float]:
        """`evaluate` as a task."""
        if self._start_task and isinstance(loss, Distribution):
            return (yield from self._start_task(loss))
        return self.evaluate(loss)

    @classmethod
    def parse(cls, text: str) -> Measure:
        """The measure named by `text`: mean, sd, median, or one such as p80 or tvar95."""
        name = text.strip().lower()
        for measure in (MEAN, SD, MEDIAN):
            if name == measure.key:
                return measure
        if not (level := _LEVEL.fullmatch(name)):
            raise InputError(
                f'"{text[:40]}" is not a statistic.',
                "Use mean, sd, median, a percentile such as p80, or a tail mean such as tvar95.",
            )
        if not 0 < (percent := float(level[2].replace(",", "."))) < 100:
            raise InputError(
                f'The level of "{name}" is {percent:g}%.', "Use a level above 0 and below 100."
            )
        return cls.from_percentile(percent) if level[1] == "p" else cls.from_tvar(percent)

    @classmethod
    def from_percentile(cls, percent: float) -> Measure:
        """The value at risk (VaR) at `percent`, which is between 0 and 100 exclusive."""
        key, evaluate = f"p{percent:.12g}", methodcaller("quantile", percent / 100)
        start_task = methodcaller("solve_quantile", percent / 100)
        if percent == 50:
            return cls(key, key, "Median year", f"Median year ({key})", evaluate, 1.0, start_task)
        period = f"{100 / (100 - percent):,.6g}"
        labels = f"1 in {period} ({key})", f"1-in-{period} year ({key})"
        return cls(key, key, *labels, evaluate, min(percent, 100 - percent) / 100, start_task)

    @classmethod
    def from_tvar(cls, percent: float) -> Measure:
        """The tail value at risk (TVaR) at `percent`, which is between 0 and 100 exclusive."""
        key = f"tvar{percent:.12g}"
        heading = f"Worst {100 - percent:.6g}% ({key})"
        evaluate = methodcaller("tvar", percent / 100)
        start_task = methodcaller("solve_tvar", percent / 100)
        return cls(key, key, heading, heading, evaluate, 1 - percent / 100, start_task)


MEAN = Measure("mean", "Expected loss", "Expected loss", "Expected loss (mean)", attrgetter("mean"))
P50, P95, P99 = map(Measure.from_percentile, (50, 95, 99))
MEDIAN = replace(P50, key="median", label="median")
SD = Measure("sd", "sd", "Standard deviation", "Standard deviation (sd)", attrgetter("sd"))
TVAR99 = Measure.from_tvar(99)
MEASURES = (MEAN, P50, P95, P99, TVAR99)  # In the order of the fields of RiskMeasures.


@dataclass(frozen=True)
class RiskMeasures:
    """The value of each of `MEASURES`, or nan where it cannot be computed to four digits.

    Attributes
    ----------
    mean : float
        The annualized loss expectancy (ALE).
    p50, p95, p99 : float
        The value at risk (VaR) at 50%, 95% and 99%.
    tvar99 : float
        The mean loss in the worst 1% of years (TVaR, or expected shortfall).
    """

    mean: float
    p50: float
    p95: float
    p99: float
    tvar99: float

    def to_tuple(self) -> tuple[float, ...]:
        """The values in the order of `MEASURES`."""
        return self.mean, self.p50, self.p95, self.p99, self.tvar99

    def to_dict(self) -> dict[str, float]:
        """The values by `Measure.key`."""
        return dict(zip((measure.key for measure in MEASURES), self.to_tuple(), strict=True))
