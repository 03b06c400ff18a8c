"""The x and y values of a distribution's chart."""

import math
from collections.abc import Callable

import numpy as np

from riskxl.distributions import Distribution
from riskxl.errors import InputError, format_number

OMITTED_TAIL_PROBABILITY = 0.001  # Tuned: the probability beyond each default axis limit.
MAX_DENSITY_RATIO = 5  # Tuned: an end point this far above its neighbour is treated as a pole.

CHARTS: dict[str, Callable[[Distribution, np.ndarray], np.ndarray]] = {
    "exceedance": lambda dist, x: dist.sf(x),
    "cumulative": lambda dist, x: dist.cdf(x),
    "density": lambda dist, x: dist.cdf(x) - dist.cdf(x - 1) if dist.is_count else dist.pdf(x),
    "histogram": lambda dist, x: np.diff(dist.cdf(x), prepend=0).clip(min=0),
}


def compute_chart_points(
    dist: Distribution,
    chart: str,
    points: int,
    low: float | None,
    high: float | None,
    logarithmic: bool,
) -> np.ndarray:
    """Compute `points` rows of (x, y). A `low` or `high` of None is chosen from the quantiles."""
    values = _build_axis(dist, points, low, high, logarithmic)
    y_values = CHARTS[chart](dist, values)
    if chart == "density" and not (dist.is_count or logarithmic):
        # A pole at an end point would dominate the y scale, so move in by half a step.
        half_step = (values[1] - values[0]) / 2
        start = half_step * (low is None and y_values[0] > MAX_DENSITY_RATIO * y_values[1])
        end = half_step * (high is None and y_values[-1] > MAX_DENSITY_RATIO * y_values[-2])
        values = np.linspace(values[0] + start, values[-1] - end, points)
        y_values = dist.pdf(values)
    return np.column_stack([values, y_values])


def _build_axis(
    dist: Distribution, points: int, low: float | None, high: float | None, logarithmic: bool
) -> np.ndarray:
    if low is None or high is None:
        start, end = _choose_axis_range(dist, logarithmic)
        low, high = start if low is None else low, end if high is None else high
    if low >= high:
        raise InputError(
            f"low ({format_number(low)}) is not below high ({format_number(high)}).",
            "Give both, the smaller first.",
        )
    if logarithmic and low <= 0:
        raise InputError(
            f"low: {format_number(low)} cannot be plotted on a log scale.",
            "Enter a positive number.",
        )
    values = np.geomspace(low, high, points) if logarithmic else np.linspace(low, high, points)
    if not dist.is_count:
        return values
    steps = np.arange(points, dtype=float)
    if logarithmic:
        return np.maximum.accumulate(values.round() - steps) + steps
    return math.floor(low) + steps * math.ceil((high - math.floor(low)) / (points - 1))


def _choose_axis_range(dist: Distribution, logarithmic: bool) -> tuple[float, float]:
    zero_probability = float(dist.cdf(0.0)) if dist.support[0] == 0 else 0.0
    if zero_probability == 1:
        return (1, 10) if logarithmic else (0, 1)
    high = dist.quantile(1 - OMITTED_TAIL_PROBABILITY * (1 - zero_probability))
    starts_at_zero = zero_probability > OMITTED_TAIL_PROBABILITY and not logarithmic
    low = (
        0.0
        if starts_at_zero
        else dist.quantile(zero_probability + OMITTED_TAIL_PROBABILITY * (1 - zero_probability))
    )
    margin = abs(low) / 2 if low == high else 0
    return low - margin, high + margin
