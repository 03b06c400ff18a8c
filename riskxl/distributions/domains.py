"""Parameter domains, and checks on pairs of parameters."""

from dataclasses import dataclass
from math import isfinite

from riskxl.errors import InputError, format_number

MAX_MAGNITUDE = 1e30  # Tuned: products and squares of parameters stay finite.
MIN_MAGNITUDE = 1e-30


@dataclass(frozen=True)
class Domain:
    """The closed interval from `low` to `high`, and the remedy for a value outside it."""

    low: float
    high: float
    remedy: str

    def check(self, name: str, value: float) -> float:
        if self.low <= value <= self.high:
            return float(value)
        if not isfinite(value) or abs(value) > MAX_MAGNITUDE:
            raise InputError(
                f"{name} is {format_number(value)}.", "Give a number no larger than 1e30."
            )
        raise InputError(f"{name} is {format_number(value)}.", self.remedy)


ANY = Domain(-MAX_MAGNITUDE, MAX_MAGNITUDE, "Give a number.")
POSITIVE = Domain(MIN_MAGNITUDE, MAX_MAGNITUDE, "Give a number above 0.")
PROBABILITY = Domain(0, 1, "Give a probability from 0 to 1: 20% is 0.2.")
OPEN_PROBABILITY = Domain(1e-15, 1 - 1e-15, "Give a probability above 0 and below 1: 95% is 0.95.")


def require_order(low_name: str, low: float, high_name: str, high: float) -> None:
    if low > high:
        raise InputError(
            f"{low_name} ({format_number(low)}) is above {high_name} ({format_number(high)}).",
            "Swap them.",
        )


def require_quantiles(x1: float, p1: float, x2: float, p2: float) -> None:
    """Raise `InputError` unless (`x1`, `p1`) and (`x2`, `p2`) are strictly increasing."""
    OPEN_PROBABILITY.check("p1", p1)
    OPEN_PROBABILITY.check("p2", p2)
    if p1 == p2:
        raise InputError(
            f"p1 and p2 are both {format_number(p1)}.", "Give two different percentiles."
        )
    if x1 == x2:
        raise InputError(
            f"x1 and x2 are both {format_number(x1)}.",
            "Give two different values, or use the number itself.",
        )
    if (x1 < x2) != (p1 < p2):
        raise InputError(
            f"x1 ({format_number(x1)}) at p1 ({format_number(p1)}) and x2 ({format_number(x2)}) "
            f"at p2 ({format_number(p2)}) are reversed: the higher percentile needs the higher "
            "value.",
            "Swap them.",
        )


def get_interval_quantiles(low: float, high: float, coverage: float) -> tuple[float, ...]:
    """A central interval as x1, p1, x2, p2."""
    require_order("low", low, "high", high)
    if low == high:
        raise InputError(
            f"low and high are both {format_number(low)}.", "Widen them, or use that number."
        )
    tail = (1 - OPEN_PROBABILITY.check("confidence", coverage)) / 2
    return low, tail, high, 1 - tail
