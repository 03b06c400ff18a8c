"""Numerical Laplace inversion: selects grids, and refines them to a relative error of 1e-4.

A statistic depends only on the distribution and its argument. Every search starts from the same
grid, so results are independent of call order, and several statistics share one cached transform.
Each search is a `Task`, whose array operations are batched with those of other models.
"""

from bisect import bisect_left
from collections.abc import Callable
from math import ceil, floor, inf, log2
from typing import NamedTuple

import numpy as np

from riskxl.errors import AccuracyError
from riskxl.numerics.batching import Request, Task
from riskxl.numerics.cache import memoize_task
from riskxl.numerics.discrete_measure import FULL_MASS, TIE_TOLERANCE, Array, DiscreteMeasure, Mask
from riskxl.numerics.fourier_series import FourierSeries, SeriesEstimate, evaluate_series
from riskxl.numerics.laplace_grid import LaplaceGrid
from riskxl.numerics.protocols import ConditionalEvaluator, Invertible
from riskxl.numerics.series_kernels import (
    build_model_series,
    evaluate_models,
    evaluate_windows,
    find_crossings,
)
from riskxl.numerics.singular import NEAR_JUMP, SingularTerm

TOLERANCE = 4e-5  # Tuned: the limit on the estimated relative error; 1e-4 is documented.
MIN_PROBABILITY = 1e-4  # Tuned: relative to P(X > 0). Below it, the tolerance is absolute.
MIN_TERMS = 2**8  # Tuned.
MAX_TERMS = 2**19  # Tuned: bounds time and memory.
_MAX_TERMS_AT_JUMP = 2**15  # Tuned: past it, conditioning on the jump is quicker.
_MAX_SPARSE_ATOMS = 64  # Tuned: with more, conditioning near one of them rarely helps.
_GAP_CHECK_TERMS = 2**10  # Tuned: a search that fails on a grid this fine looks for a gap.
_FLAT_CHECK_TERMS = 2**13  # Tuned: from here on it also balances far tails.
_FLAT_SLOPE = 1e-3  # Tuned: -d log(sf) / d log(x), below which the sf counts as flat.


class QuantileBracket(NamedTuple):
    """A candidate quantile, and the series at it and at TOLERANCE to either side."""

    amount: float
    window: list[float]
    estimate: SeriesEstimate  # Each field is a list, with a value for each of `window`.


class LaplaceInverter:
    """Computes statistics of `distribution`, shifted internally by its `effective_minimum`."""

    def __init__(self, distribution: Invertible) -> None:
        self.distribution = distribution
        self.effective_minimum = distribution.effective_minimum
        self.atoms: DiscreteMeasure = distribution.atoms
        if self.effective_minimum:
            self.atoms = self.atoms.apply_affine(1.0, -self.effective_minimum)
        self.loss_probability = 1 - self.atoms.mass
        if self.atoms.has_positive_point:
            self.loss_probability += float(self.atoms.sf(0.0))
        self.is_discrete = self.atoms.mass >= FULL_MASS

    def _choose_grid(self, period: float) -> LaplaceGrid:
        """The coarsest grid of `period` that resolves a normal density with the same sd."""
        if not 1e-250 < period < 1e250:
            raise AccuracyError(
                f"This statistic is too extreme to compute: its scale is {period:.2g}.",
                "Ask for a nearer one.",
            )
        min_terms = min(3 * period / max(self.distribution.sd, 1e-5 * period), MAX_TERMS / 16)
        return LaplaceGrid(period, max(MIN_TERMS, 2 ** ceil(log2(max(min_terms, 1)))))

    def _get_default_period(self) -> float:
        span = self.distribution.estimate_upper_quantile(1e-3) - self.effective_minimum
        return 2.0 ** ceil(log2(max(span, 1e-200) * 1.9))

    @property
    def _singular_terms(self) -> tuple[SingularTerm, ...]:
        return () if self.effective_minimum else self.distribution.singular_terms

    def evaluate(
        self,
        amounts: Array,
        has_converged: Callable[[SeriesEstimate], Mask],
        statistic_name: str,
        margin: float = 2,
        has_fallback: Callable[[float, LaplaceGrid], bool] = lambda amount, grid: False,
    ) -> Task[SeriesEstimate]:
        """Evaluate the series at positive `amounts`, each on a grid refined until `has_converged`.

        An estimate is nan if `has_fallback` is true of its amount and the next grid that it needs.
        """
        result = np.full((len(SeriesEstimate._fields), len(amounts)), np.nan)
        default_period = self._get_default_period()
        levels = np.ceil(
            np.log2(np.maximum(margin * amounts, -self.effective_minimum / 8) / default_period) / 2
        )
        for level in np.unique(levels):
            pending, grid = (
                np.flatnonzero(levels == level),
                self._choose_grid(default_period * 4.0**level),
            )
            while len(pending):
                if grid.terms > MAX_TERMS:
                    raise _build_accuracy_error(
                        statistic_name, amounts[pending[0]] + self.effective_minimum
                    )
                series = yield _request_series(self.distribution, grid)
                (estimate,) = evaluate_models([self.distribution], [series], amounts[None, pending])
                converged = has_converged(SeriesEstimate(*estimate))
                grid = LaplaceGrid(grid.period, 2 * grid.terms)
                result[:, pending[converged]] = estimate[:, converged]
                pending = pending[~converged]
                if grid.terms > _MAX_TERMS_AT_JUMP:
                    pending = pending[[not has_fallback(x, grid) for x in amounts[pending]]]
        return SeriesEstimate(*result)

    def _has_converged(self, estimate: SeriesEstimate) -> Mask:
        min_probability = MIN_PROBABILITY * self.loss_probability
        return estimate.sf_error <= TOLERANCE * np.maximum(estimate.sf, min_probability)

    def _should_condition(self, amount: float, grid: LaplaceGrid) -> bool:
        """Whether to condition instead of evaluating `grid`: at a jump, or when no grid is left."""
        atoms = self.atoms.values if len(self.atoms) <= _MAX_SPARSE_ATOMS else np.empty(0)
        jumps = np.concatenate([atoms, *(term.jumps for term in self._singular_terms)])
        is_needed = grid.terms > MAX_TERMS or bool((abs(jumps - amount) < NEAR_JUMP * amount).any())
        return is_needed and self.distribution.find_conditioning(amount) is not None

    def solve_sf(self, x: Array) -> Task[Array]:
        amounts = x - self.effective_minimum
        if self.is_discrete:
            return np.minimum(self.atoms.sf(amounts), 1)
        low, high = self.distribution.support
        probabilities = np.where(x < high, 1 - self.atoms.mass + self.atoms.sf(amounts), 0.0)
        inside = (amounts > 0) & (x > low) & (x < high)
        estimate = yield from self.evaluate(
            amounts[inside],
            self._has_converged,
            "The probability",
            has_fallback=self._should_condition,
        )
        probabilities[inside] = np.where(estimate.sf <= estimate.sf_error, 0, estimate.sf)
        return np.clip(self._fill_by_conditioning(probabilities, x, lambda c, x: c.sf(x)), 0, 1)

    def _fill_by_conditioning(
        self, values: Array, x: Array, evaluate: Callable[[ConditionalEvaluator, float], float]
    ) -> Array:
        """Replace each nan in `values` with `evaluate` at the same index of `x`."""
        for index in np.flatnonzero(np.isnan(values)):
            if conditioning := self.distribution.find_conditioning(amount := float(x.flat[index])):
                values.flat[index] = evaluate(conditioning, amount)
        return values

    def solve_pdf(self, x: Array) -> Task[Array]:
        densities, (low, high) = np.zeros(x.shape), self.distribution.support
        if not self.is_discrete:
            inside = (x > max(low, self.effective_minimum)) & (x < high)
            estimate = yield from self.evaluate(
                x[inside] - self.effective_minimum, self._has_converged, "The probability"
            )
            densities[inside] = np.maximum(estimate.density, 0)
        return densities

    def solve_limited_expected_value(self, x: Array) -> Task[Array]:
        mean, variance = self.distribution.mean, self.distribution.variance
        upper_bound = self.distribution.support[1]
        if mean > 0 and variance < inf:  # E[(X - x)+] is at most variance / (4 (x - mean)).
            upper_bound = min(upper_bound, mean + variance / (4e-7 * mean))
        means = np.where(x >= upper_bound, mean, x)
        inside = (x > self.effective_minimum) & (x < upper_bound)
        amounts = x[inside] - self.effective_minimum
        total = self.effective_minimum + self.atoms.limited_expected_value(amounts)

        def has_discrete_summand(amount: float, grid: LaplaceGrid) -> bool:
            conditioning = self.distribution.find_conditioning(amount)
            is_discrete = conditioning is not None and conditioning.is_discrete
            return is_discrete and self._should_condition(amount, grid)

        if not self.is_discrete:
            # Where the mean is small relative to x, a longer period amplifies rounding error less.
            estimate = yield from self.evaluate(
                amounts,
                lambda r: r.limited_expected_value_error <= 1e-6 * r.limited_expected_value,
                "The limited mean",
                margin=8,
                has_fallback=has_discrete_summand,
            )
            total += estimate.limited_expected_value
        means[inside] = total
        return self._fill_by_conditioning(means, x, lambda c, x: c.limited_expected_value(x))

    def solve_quantile(self, p: float) -> Task[float]:
        tail = 1 - p
        if self.loss_probability <= tail * TIE_TOLERANCE:
            return self.effective_minimum
        if self.is_discrete:
            amount = self.distribution.atoms.quantile(p)
            if self.distribution.atoms.sf(amount) * TIE_TOLERANCE < tail:
                return amount
            # At a tie, atoms too light to be listed or to change the sum still count.
            return max([amount, *(s.lower_bound for s in self.distribution.find_splits(tail))])

        def has_converged(bracket: QuantileBracket) -> bool:
            """The true quantile must lie in the window."""
            (before, _, after), (error_before, _, error_after) = (
                bracket.estimate.sf,
                bracket.estimate.sf_error,
            )
            return bool(
                before - error_before > tail and (after + error_after) * TIE_TOLERANCE < tail
            )

        low, high = self.distribution.support
        has_tried_balance = False

        def accept_bracket(
            bracket: QuantileBracket, grid: LaplaceGrid, is_last: bool
        ) -> float | None:
            nonlocal has_tried_balance
            if has_converged(bracket):
                return min(max(bracket.amount + self.effective_minimum, low), high)
            if grid.terms < _GAP_CHECK_TERMS and not is_last:
                return None
            splits = self.distribution.find_splits(tail)
            if splits and splits[0].is_gap:
                return splits[0].lower_bound
            before, at, after = bracket.estimate.sf
            is_flat = min(before - at, at - after) < _FLAT_SLOPE * TOLERANCE * tail
            if not has_tried_balance and (is_last or (is_flat and grid.terms >= _FLAT_CHECK_TERMS)):
                has_tried_balance = True
                for split in splits:
                    if (root := split.solve_quantile()) is not None:
                        return root
            return None

        return (yield from self._search_quantile(tail, accept_bracket, "The percentile"))

    def solve_tvar(self, p: float) -> Task[float]:
        tail, mean = 1 - p, self.distribution.mean - self.effective_minimum
        if self.loss_probability <= tail * TIE_TOLERANCE:
            return self.effective_minimum + mean / tail
        if self.is_discrete:
            amount = (yield from self.solve_quantile(p)) - self.effective_minimum
            excess = (self.atoms.weights * np.maximum(self.atoms.values - amount, 0)).sum()
            unlisted_moment = (
                max(mean - self.atoms.first_moment, 0)
                if mean > self.atoms.first_moment * (1 + 1e-9)
                else 0
            )
            return self.effective_minimum + amount + (excess + unlisted_moment) / tail

        def accept_bracket(bracket: QuantileBracket, *_: object) -> float | None:
            """x + E[(X - x)+] / tail is minimal at the quantile, where it equals the TVaR."""
            estimate, candidates = bracket.estimate, []
            drop = max(estimate.sf[0] - estimate.sf[2], 1e-300)
            atom_means = [0.0] * len(bracket.window)
            if self.atoms.has_positive_point:
                atom_means = self.atoms.limited_expected_value(np.array(bracket.window)).tolist()
            for x, atom_mean, _, sf_error, _, limited_mean, limited_mean_error in zip(
                bracket.window, atom_means, *estimate, strict=True
            ):
                quantile_error = x * min(1, 2 * TOLERANCE * sf_error / drop)
                error = (limited_mean_error + sf_error * quantile_error) / tail
                candidates.append((x + (mean - limited_mean - atom_mean) / tail, error))
            value, error = min(candidates, key=sum)
            if not error <= TOLERANCE * abs(value):
                return None
            value = self.effective_minimum + max(value, bracket.amount)
            return min(value, self.distribution.support[1])

        return (yield from self._search_quantile(tail, accept_bracket, "The tail mean"))

    def _search_quantile(
        self,
        tail: float,
        accept_bracket: Callable[[QuantileBracket, LaplaceGrid, bool], float | None],
        statistic_name: str,
    ) -> Task[float]:
        """Find the root of sf(x) = `tail` on successive grids, until `accept_bracket` has a value.

        It is given the root, the grid, and whether that grid is the last.
        """
        grid = self._choose_grid(self._get_default_period())
        max_rejected_period, previous_error = -self.effective_minimum / 32, inf
        while True:
            bracket = yield from _bracket_quantile(
                self.distribution, grid, self.loss_probability, tail
            )
            if bracket is None:
                max_rejected_period, grid = grid.period, self._choose_grid(4 * grid.period)
                continue
            shorter = grid.period / 4 ** floor(log2(grid.period / (2 * bracket.amount)) / 2)
            shorter, is_last = max(shorter, 4 * max_rejected_period), False
            if shorter >= grid.period:
                error = max(bracket.estimate.sf_error)
                is_rounding_limited = 0.9 * previous_error < error < 1e-8 * self.loss_probability
                previous_error, is_last = error, is_rounding_limited or grid.terms >= MAX_TERMS
            if (value := accept_bracket(bracket, grid, is_last)) is not None:
                return value
            if is_last:
                raise _build_accuracy_error(statistic_name, bracket.amount + self.effective_minimum)
            if shorter < grid.period:
                grid = self._choose_grid(shorter)
            else:
                grid = LaplaceGrid(grid.period, 2 * grid.terms)


def _request_series(distribution: Invertible, grid: LaplaceGrid) -> Request:
    # The kernel divides its rows by structure, so it takes more of them than the others do.
    return Request(build_model_series, grid.terms // 8, (distribution, grid))


@memoize_task
def _bracket_quantile(
    distribution: Invertible, grid: LaplaceGrid, loss_probability: float, tail: float
) -> Task[QuantileBracket | None]:
    """The root of sf(x) = `tail` on `grid`; None if it lies beyond the usable range."""
    series = yield _request_series(distribution, grid)
    crossing = yield Request(find_crossings, grid.terms, (series, loss_probability, tail))
    if crossing is None:
        return None
    low, high, amount = crossing
    atom = _find_quantile_atom(series, low, high, tail)
    amount = atom or amount
    for _ in range(30):  # Newton's method, safeguarded by bisection.
        window = [amount * (1 - TOLERANCE), amount, amount * (1 + TOLERANCE)]
        fields = yield Request(evaluate_windows, grid.terms, (distribution, series, window))
        estimate = SeriesEstimate(*fields)
        if atom:
            break
        before, at, after = estimate.sf
        step = 2 * TOLERANCE * amount * (at - tail) / (before - after) if before > after else inf
        if abs(step) <= 0.3 * TOLERANCE * amount:
            return QuantileBracket(amount + step, window, estimate)
        low, high = (amount, high) if at > tail else (low, amount)
        is_too_noisy = estimate.sf_error[1] > 30 * abs(at - tail) > 30 * (before - after)
        if high - low < 1e-9 * high or is_too_noisy:
            break
        amount = amount + step if low < amount + step < high else (low + high) / 2
    return QuantileBracket(window[1], window, estimate)


def _find_quantile_atom(series: FourierSeries, low: float, high: float, tail: float) -> float:
    """The atom between `low` and `high` at which the sf steps across `tail`; 0 if there is none."""
    if not series.atoms.has_positive_point:
        return 0.0
    values, masses = series.atoms.values, series.atoms.weights
    first, last = values.searchsorted([low, high], side="right").tolist()

    def compute_sf_above(atom: int) -> float:
        return float(evaluate_series([series], values[None, atom : atom + 1])[0, 0, 0])

    atom = bisect_left(
        range(last), True, lo=first, key=lambda i: compute_sf_above(i) <= tail * TIE_TOLERANCE
    )
    is_crossed = atom < last and compute_sf_above(atom) + masses[atom] > tail
    return float(values[atom]) if is_crossed else 0.0


def _build_accuracy_error(statistic_name: str, amount: float) -> AccuracyError:
    return AccuracyError(
        f"{statistic_name} near {amount:,.3g} cannot be computed to four digits, because the "
        "distribution has a near-vertical step or is flat there.",
        "Ask for a slightly different percentile or amount, or type a near-fixed amount as a "
        "plain number.",
    )
