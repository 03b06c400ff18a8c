"""Compares the exceedance curve of the year's total with the tolerance line."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from decimal import ROUND_FLOOR, Context
from itertools import pairwise
from typing import Protocol

import numpy as np

from riskxl.numerics.discrete_measure import Array, Reals
from riskxl.register.assessment import Assessment
from riskxl.register.model import Risk, TolerancePoint

LINE_POINT_COUNT = 121  # Tuned for the chart: 120 intervals divide evenly among 1 to 6 segments.
_MAX_RATIO_WITHIN = 1 + 1e-9  # Equality up to rounding error is within tolerance.
_PEAK_PRECISION = 1.01  # Tuned: it affects which loss is quoted, never the verdict.
_MAX_BISECTIONS = 20  # Derived: the line then falls under 1e-5 of itself across an interval.
_MIN_PROBABILITY = 1e-300  # Keeps the ratio to a tolerance of 0 finite.


class ExceedanceCurve(Protocol):
    """What a check reads of a `LossResult`."""

    def sf(self, x: Reals, /) -> Array: ...

    def estimate_probability_error(self, probability: float, /) -> float | None: ...


@dataclass(frozen=True)
class ToleranceCheck:
    """The `probability` that the annual loss exceeds `loss`, and the `acceptable` maximum."""

    loss: float
    acceptable: float
    probability: float
    error: float | None  # The standard error, if `probability` is simulated.
    segment: tuple[float, float] | None = None  # The stated losses either side, if interpolated.

    @property
    def ratio(self) -> float:
        return self.probability / max(self.acceptable, _MIN_PROBABILITY)

    @property
    def breached(self) -> bool:
        return self.ratio > _MAX_RATIO_WITHIN

    @property
    def is_inconclusive(self) -> bool:
        return abs(self.probability - self.acceptable) < 2 * (self.error or 0)


@dataclass(frozen=True)
class UnitTolerance:
    """A business unit against its own tolerance. A unit that `is_partial` has no `checks`."""

    name: str
    checks: tuple[ToleranceCheck, ...]
    is_partial: bool = False

    @property
    def breached(self) -> bool:
        return any(check.breached for check in self.checks)


def check_unit_tolerances(
    assessment: Assessment, risks: Mapping[str, Risk] | None = None
) -> tuple[UnitTolerance, ...]:
    """Check each unit that has a tolerance, with `risks` replaced in a one-year `assessment`.

    A unit that a filter left out altogether is omitted.
    """
    register, units = assessment.register, {}
    partial_units = {name.casefold() for name in register.partial_units}
    for name in (point.business_unit for point in register.tolerance if point.business_unit):
        key = name.casefold()
        if key in units or (register.is_filtered and not register.list_unit_risks(name)):
            continue
        if key in partial_units:
            units[key] = UnitTolerance(name, (), is_partial=True)
        else:
            total = assessment.compute_total_with(risks or {}, name)
            units[key] = UnitTolerance(name, check_tolerance(total, register.get_tolerance(name)))
    return tuple(units.values())


def check_tolerance(
    total: ExceedanceCurve, points: Iterable[TolerancePoint]
) -> tuple[ToleranceCheck, ...]:
    """A check at each point, and between two points where the result is worse, sorted by loss.

    A segment that is breached at both ends needs no further check.
    """
    ordered = sorted(points, key=lambda point: point.loss)
    checks = [_check_point(total, point) for point in ordered]
    interior = []
    for (start, end), ends in zip(pairwise(ordered), pairwise(checks), strict=True):
        if all(check.breached for check in ends):
            continue
        peak = _check_segment(total, start, end)
        if peak.ratio > max(check.ratio for check in ends) and (
            peak.breached or peak.is_inconclusive
        ):
            interior.append(peak)
    return tuple(sorted(checks + interior, key=lambda check: check.loss))


def sample_tolerance_line(points: Iterable[TolerancePoint]) -> list[tuple[float, float]]:
    """(loss, probability) pairs along the line, dense enough to draw on any axes.

    They include all `points`, and number LINE_POINT_COUNT unless there are more points than that.
    """
    ordered = sorted(points, key=lambda point: point.loss)
    step_count = max((LINE_POINT_COUNT - 1) // max(len(ordered) - 1, 1), 1)
    line: list[tuple[float, float]] = []
    for start, end in pairwise(ordered):
        losses, probabilities = _interpolate_segment(start, end, np.arange(step_count) / step_count)
        line += zip(losses.tolist(), probabilities.tolist(), strict=True)
    return line + [(ordered[-1].loss, ordered[-1].probability)] * max(
        LINE_POINT_COUNT - len(line), 1
    )


def _check_point(
    total: ExceedanceCurve, point: TolerancePoint, segment: tuple[float, float] | None = None
) -> ToleranceCheck:
    probability = float(total.sf(point.loss))
    error = total.estimate_probability_error(probability)
    return ToleranceCheck(point.loss, point.probability, probability, error, segment)


def _interpolate_segment(
    start: TolerancePoint, end: TolerancePoint, fractions: Array
) -> tuple[Array, Array]:
    """Losses and probabilities at `fractions` of the way from `start` to `end`, on log-log axes."""
    return (
        _interpolate_coordinate(start.loss, end.loss, fractions),
        _interpolate_coordinate(start.probability, end.probability, fractions),
    )


def _interpolate_coordinate(first: float, last: float, fractions: Array) -> Array:
    """Geometric interpolation, or linear if an end is 0, which has no logarithm."""
    if first and last:
        return np.where(fractions == 1, last, first * (last / first) ** fractions)
    return first + (last - first) * fractions


def _check_segment(
    total: ExceedanceCurve, start: TolerancePoint, end: TolerancePoint
) -> ToleranceCheck:
    """The check at the peak of probability / tolerance, at a round loss if the verdict agrees."""
    losses, probabilities = _interpolate_segment(
        start, end, np.array([_find_peak(total, start, end)])
    )
    segment = start.loss, end.loss
    peak = _check_point(total, TolerancePoint(float(losses[0]), float(probabilities[0])), segment)
    # The peak is often just below a step of the curve. Rounding to nearest would cross the step.
    loss = float(Context(prec=3, rounding=ROUND_FLOOR).create_decimal(repr(peak.loss)))
    if not start.loss < loss <= peak.loss < end.loss:
        return peak
    fraction = (
        np.log(loss / start.loss) / np.log(end.loss / start.loss) if start.loss else loss / end.loss
    )
    probability = float(
        _interpolate_coordinate(start.probability, end.probability, np.asarray(fraction))
    )
    rounded = _check_point(total, TolerancePoint(loss, probability), segment)
    return rounded if rounded.breached == peak.breached else peak


def _find_peak(total: ExceedanceCurve, start: TolerancePoint, end: TolerancePoint) -> float:
    """The fraction of a segment at which probability / tolerance peaks, by branch and bound.

    Neither curve rises, so on an interval the ratio is at most the probability at its left end over
    the tolerance at its right end. An interval is dropped only if that bound shows that it can
    change neither the verdict nor the peak.
    """

    def compute_tolerance(fractions: Array) -> Array:
        return np.maximum(_interpolate_segment(start, end, fractions)[1], _MIN_PROBABILITY)

    def compute_exceedance(fractions: Array) -> Array:
        return total.sf(_interpolate_segment(start, end, fractions)[0])

    new_fractions = np.array([0.0, 1.0])
    new_probabilities = compute_exceedance(new_fractions)
    lefts, left_probabilities, width = new_fractions[:1], new_probabilities[:1], 1.0
    peak_ratio, peak_fraction = -1.0, 0.0
    for _ in range(_MAX_BISECTIONS + 1):
        ratios = new_probabilities / compute_tolerance(new_fractions)
        if ratios.max() > peak_ratio:
            peak_ratio, peak_fraction = float(ratios.max()), float(new_fractions[ratios.argmax()])
        threshold = peak_ratio * _PEAK_PRECISION
        if peak_ratio <= _MAX_RATIO_WITHIN:
            threshold = min(threshold, _MAX_RATIO_WITHIN)
        is_open = left_probabilities / compute_tolerance(lefts + width) > threshold
        if not is_open.any():
            break
        width /= 2
        new_fractions = lefts[is_open] + width
        new_probabilities = compute_exceedance(new_fractions)
        lefts = np.concatenate([lefts[is_open], new_fractions])
        left_probabilities = np.concatenate([left_probabilities[is_open], new_probabilities])
    return peak_fraction
