"""A piecewise Chebyshev approximation of a continuous distribution that has no closed form."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from math import inf

import numpy as np
from numpy.polynomial import chebyshev

from riskxl.distributions.continuous import TINY, Continuous, build_geometric_grid
from riskxl.errors import AccuracyError
from riskxl.numerics.discrete_measure import Array, DiscreteMeasure, Reals

_DEGREE = 16  # Tuned.
_NODES = chebyshev.chebpts2(_DEGREE + 1)
_TO_COEFFICIENTS = np.linalg.inv(chebyshev.chebvander(_NODES, _DEGREE))
_MAX_PANELS = 4000  # Tuned.
_STEPS = np.linspace(0, 1, 128, endpoint=False)
_AT_STEPS = chebyshev.chebvander(2 * _STEPS - 1, _DEGREE)
_MAX_DIRECT_POINTS = 100  # Tuned: up to here, cosines are quicker than Clenshaw's recurrence.


@dataclass(frozen=True)
class Tabulated(Continuous):
    """`table` holds the survival function (as weights) at each panel's Chebyshev points."""

    table: DiscreteMeasure
    moments: tuple[float, float] | None = None  # E[X] and E[X^2], including any omitted tail.

    @classmethod
    def from_survival(
        cls,
        survival: Callable[[Array], Array],
        low: float,
        high: float,
        first_width: float,
        tolerance: float,
        moments: tuple[float, float] | None = None,
    ) -> Tabulated:
        """Bisect panels from `low` to `high` until each fits the monotone `survival`."""
        first_width = min(max(first_width, TINY, 1e-9 * abs(low)), (high - low) / 2)
        edges = np.unique([low, *(low + build_geometric_grid(first_width, high - low)), high])
        starts, stops = edges[:-1], edges[1:]
        amounts: list[Array] = []
        probabilities: list[Array] = []
        while len(starts):
            if len(starts) + sum(map(len, amounts)) > _MAX_PANELS:
                raise AccuracyError(
                    f"This distribution needs over {_MAX_PANELS:,} panels to tabulate, so it "
                    "cannot be combined.",
                    "Simplify it.",
                )
            x = starts[:, None] + (stops - starts)[:, None] * ((_NODES + 1) / 2)
            x[:, -1] = stops
            values = survival(x.ravel()).reshape(x.shape)
            fit_error = np.abs(values @ _TO_COEFFICIENTS[-2:].T).sum(axis=1)
            fits = fit_error <= tolerance * (values[:, -1] + 3e-3)
            fits |= stops - starts <= np.maximum(1e-11 * np.abs(stops), 1e-9 * first_width)
            amounts.append(x[fits])
            probabilities.append(values[fits])
            starts, stops = starts[~fits], stops[~fits]
            middles = (starts + stops) / 2
            starts, stops = np.append(starts, middles), np.append(middles, stops)
        x, values = np.vstack(amounts), np.vstack(probabilities)
        order = np.argsort(x[:, 0])
        x, values = x[order], values[order]
        return cls(
            DiscreteMeasure(x, (values - values[-1, -1]) / (values[0, 0] - values[-1, -1])), moments
        )

    @property
    def nbytes(self) -> int:
        return 16 * self.table.nbytes

    @cached_property
    def panel_edges(self) -> Array:
        return np.append(self.table.values[:, 0], self.table.values[-1, -1])

    @cached_property
    def support(self) -> tuple[float, float]:
        unbounded = self.moments is not None and self.moments[0] > self._table_mean * (1 + 1e-6)
        return float(self.panel_edges[0]), inf if unbounded else float(self.panel_edges[-1])

    @cached_property
    def _table_mean(self) -> float:
        integrals = self._coefficients[:, ::2] @ (1 / (1 - np.arange(0, _DEGREE + 1, 2) ** 2))
        return float(self.panel_edges[0] + (np.diff(self.panel_edges) * integrals).sum())

    @cached_property
    def mean(self) -> float:
        return self.moments[0] if self.moments else self._table_mean

    @cached_property
    def variance(self) -> float:
        if self.moments is None:
            return super().variance
        return inf if self.moments[1] == inf else max(self.moments[1] - self.mean**2, 0)

    @cached_property
    def _coefficients(self) -> Array:
        return self.table.weights @ _TO_COEFFICIENTS.T

    @cached_property
    def _slopes(self) -> Array:
        return (
            chebyshev.chebder(self._coefficients, axis=1)
            * (-2 / np.diff(self.panel_edges))[:, None]
        )

    def _evaluate(self, coefficients: Array, x: Array) -> Array:
        x = np.minimum(x, self.panel_edges[-1])
        panel = self.panel_edges[1:-1].searchsorted(x, side="right")
        start, stop = self.panel_edges[panel], self.panel_edges[panel + 1]
        t = 2 * (x - start) / (stop - start) - 1
        if np.size(t) <= _MAX_DIRECT_POINTS:
            angles = np.multiply.outer(np.arccos(np.maximum(t, -1)), range(coefficients.shape[1]))
            return np.vecdot(coefficients[panel], np.cos(angles))
        return chebyshev.chebval(t, coefficients.T.take(panel, axis=1), tensor=False)

    def _sf(self, x: Array) -> Array:
        return np.clip(self._evaluate(self._coefficients, x), 0, 1) * (x < self.panel_edges[-1])

    def _pdf(self, x: Array) -> Array:
        return np.maximum(self._evaluate(self._slopes, x), 0) * (x <= self.panel_edges[-1])

    @cached_property
    def _steps(self) -> tuple[Array, Array]:
        """Ascending tail probabilities, and the amounts that are exceeded with them."""
        x = self.panel_edges[:-1, None] + np.diff(self.panel_edges)[:, None] * _STEPS
        amounts = np.append(x, self.panel_edges[-1])
        tails = np.append(np.matvec(_AT_STEPS, self._coefficients).clip(0, 1), 0.0)
        return np.minimum.accumulate(tails)[::-1], amounts[::-1]

    def isf(self, tail: Reals) -> Array:
        (probabilities, amounts), tail = self._steps, np.asarray(tail, dtype=float)
        x = np.interp(tail, probabilities, amounts)
        step = probabilities.searchsorted(tail).clip(1, len(amounts) - 1)
        for _ in range(2):  # Newton steps.
            x = x + (self._sf(x) - tail) / np.maximum(self._pdf(x), TINY)
            x = np.clip(x, amounts[step], amounts[step - 1])
        return x

    def estimate_upper_quantile(self, tail: float) -> float:
        return float(np.interp(tail, *self._steps))

    def sample(self, rng: np.random.Generator, size: int) -> Array:
        return np.interp(rng.random(size), *self._steps)
