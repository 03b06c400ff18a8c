"""Distributions with a density, and Gauss-Legendre quadrature against it."""

from abc import abstractmethod
from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from math import ceil, exp, inf, log
from typing import Any, ClassVar, Self

import numpy as np
from scipy.special import ndtr

from riskxl.distributions.base import (
    NARROW_PEAK_RATIO,
    ContinuousComponents,
    Distribution,
    Rows,
)
from riskxl.distributions.gauss_rule import build_gauss_rule
from riskxl.distributions.mode import find_mode
from riskxl.numerics.batching import group_indices, iter_blocks
from riskxl.numerics.discrete_measure import (
    Array,
    DiscreteMeasure,
    MeasureBatch,
    Reals,
)
from riskxl.numerics.laplace_grid import (
    COVERED_FRACTION,
    LaplaceGrid,
    build_breakpoints,
    transform_quadratures,
)

_nodes, _weights = np.polynomial.legendre.leggauss(16)
_NODES, _WEIGHTS = (_nodes + 1) / 2, _weights / 2
_TAIL_WEIGHTS = np.eye(len(_NODES))[0]
_NO_LIMIT = np.array([inf])
# Tuned: the tail probabilities of the initial panel edges.
_LOWER_TAILS = ndtr([-7.0, -4.5, -2.0])
_UPPER_TAILS = ndtr([0.0, -2.0, -4.5, -6.5, -8.5])
_LOG_STEP = 2.0  # Tuned: over this log-ratio, 16 Gauss points integrate a power law to 1e-10.
TINY = 1e-280  # Derived: a positive floor that stays clear of subnormal floats.


def _list_geometric_steps(start: float, stop: float) -> list[float]:
    log_start, span = log(start), log(stop) - log(start)
    step = _LOG_STEP if span > 0 else -_LOG_STEP
    return [exp(log_start + index * step) for index in range(ceil(abs(span) / _LOG_STEP))]


def build_geometric_grid(start: float, stop: float) -> Array:
    """Positive values in geometric steps, from `start` to no further than `stop`."""
    return np.array(_list_geometric_steps(start, stop))


class Continuous(Distribution):
    """A distribution with a density. A subclass defines `support`, `_sf`, `_pdf` and `isf`."""

    # The attributes that `_pdf`, `_sf` and `_cdf` read, if they accept arrays for all of them.
    stacked_attributes: ClassVar[tuple[str, ...]] = ()

    @abstractmethod
    def _sf(self, x: Array) -> Array: ...

    def _cdf(self, x: Array) -> Array:
        return 1 - self._sf(x)

    @abstractmethod
    def _pdf(self, x: Array) -> Array: ...

    @abstractmethod
    def isf(self, tail: Reals) -> Array:
        """The inverse survival function: the value exceeded with probability `tail`."""

    def ppf(self, p: Reals) -> Array:
        return self.isf(np.subtract(1, p))

    def sf(self, x: Reals) -> Array:
        with np.errstate(divide="ignore", over="ignore"):
            return self._sf(np.clip(x, *self.support))[()]

    def cdf(self, x: Reals) -> Array:
        with np.errstate(divide="ignore", over="ignore"):
            return self._cdf(np.clip(x, *self.support))[()]

    def pdf(self, x: Reals) -> Array:
        inside = np.clip(x, *self.support)
        with np.errstate(all="ignore"):
            density = self._pdf(inside)
        return np.where((inside == x) & ~np.isnan(density), density, 0.0)

    def compute_interval_probability(self, low: float, high: float) -> float:
        above, tail_mass = self.sf([low, high])
        return float(above - tail_mass if above < 0.5 else self.cdf(high) - self.cdf(low))

    def _quantile(self, p: float) -> float:
        return float(self.ppf(p) if p < 0.5 else self.isf(1 - p))

    def estimate_upper_quantile(self, tail: float) -> float:
        return float(self.isf(tail))

    def sample(self, rng: np.random.Generator, size: int) -> Array:
        return self.isf(1 - rng.random(size))

    @property
    def continuous_components(self) -> ContinuousComponents:
        return ((1.0, self),)

    @property
    def effective_minimum(self) -> float:
        return 0.0 if self.support[0] >= 0 else min(0.0, self.panel_edges[0])

    @cached_property
    def lattice_span(self) -> float:
        high, median, low = self.isf([0.16, 0.5, 0.84])
        return float(high) if high - low < 2 * NARROW_PEAK_RATIO * median else 0.0

    @cached_property
    def panel_edges(self) -> Array:
        """Edges of panels with a smooth density: at quantiles, and graded towards each bound."""
        low, high = self.support
        lower, upper = self.ppf(_LOWER_TAILS).tolist(), self.isf(_UPPER_TAILS).tolist()
        first, middle, last = lower[0], upper[0], upper[-1]
        edges = lower + upper
        if low > -inf:
            start = max(first - low, 1e-12 * abs(low), TINY)
            first, stop = low + start, max(start, (last if high == inf else middle) - low)
            edges += [low + step for step in _list_geometric_steps(start, stop)]
        if high < inf:
            start = max(high - last, 1e-12 * abs(high), TINY)
            last, stop = high - start, max(start, high - max(middle, first))
            edges += [high - step for step in _list_geometric_steps(start, stop)]
        first, last = max(first, low), max(last, low)
        inner = {edge if first <= edge <= last else min(max(edge, first), last) for edge in edges}
        return np.array(sorted(inner.union(bound for bound in (low, high) if abs(bound) < inf)))

    @property
    def batch_key(self) -> Hashable:
        return type(self) if self.stacked_attributes else id(self)

    @classmethod
    def _stack_models(cls, models: Sequence[Self], *selections: Any) -> list[Self]:
        """For each of `selections`, an instance whose attributes are columns of those `models`."""
        if len(models) == 1 or not cls.stacked_attributes:
            return [models[0]] * len(selections)
        table = np.array([[getattr(m, name) for m in models] for name in cls.stacked_attributes])
        stacks = [object.__new__(cls) for _ in selections]
        for stack, rows in zip(stacks, selections, strict=True):
            vars(stack).update(zip(cls.stacked_attributes, table[:, rows, None], strict=True))
        return stacks

    def build_quadrature(self, breakpoints: Reals = ()) -> DiscreteMeasure:
        """A composite Gauss-Legendre rule. Mass past the last edge is one node."""
        low, high = self.support
        breakpoints = np.asarray(breakpoints, dtype=float)
        inside = breakpoints[(breakpoints > low) & (breakpoints < high)]
        values, weights, _ = self.build_quadratures([self], inside[None], _NO_LIMIT)
        stop = 1 - len(_NODES)  # The tail panel has all its mass in its first node.
        return DiscreteMeasure(values[:stop], weights[:stop])

    @classmethod
    def build_quadratures(
        cls, models: Sequence[Self], breakpoints: Array, upper: Array
    ) -> MeasureBatch:
        """A rule for each of `models`, from its row of `breakpoints`, which lie in its support.

        Each ends with a tail panel, at the last edge, or at infinity for mass past `upper`.
        """
        edge_count = max([len(model.panel_edges) for model in models])
        edges = np.empty((len(models), edge_count + breakpoints.shape[1] + 1))
        edges[:, edge_count:-1], edges[:, -1] = breakpoints, inf
        for row, model in enumerate(models):
            own_edges = model.panel_edges
            edges[row, :edge_count], edges[row, : len(own_edges)] = own_edges[0], own_edges
        np.minimum(edges[:, :-1], upper[:, None], out=edges[:, :-1]).sort()
        is_panel = edges[:, 1:] > edges[:, :-1]
        rows, starts = is_panel.nonzero()[0], edges[:, :-1][is_panel]
        widths = (edges[:, 1:][is_panel] - starts)[:, None]
        # For each model, the indices of: its first and second panels, its last, and its tail.
        bounds = rows.searchsorted(np.arange(len(models) + 1)).tolist()
        ends = np.array([(i, min(i + 1, j - 1), max(j - 2, i), j - 1) for i, j in pairwise(bounds)])
        tails, end_edges = ends[:, 3], starts[ends]
        widths[tails] = 0
        values = starts[:, None] + widths * _NODES
        by_panel, by_model = cls._stack_models(models, rows, slice(None))
        with np.errstate(all="ignore"):
            weights = by_panel._pdf(values) * (widths * _WEIGHTS)
            # The density may be infinite at a bound, so the end panels get their exact mass.
            masses = by_model._sf(end_edges[:, 2:])
            tail_mass = np.where(ends[:, 0] < tails, masses[:, 1], 1.0)
            masses[:, 1] = masses[:, 0] - tail_mass
            masses[:, :1] = by_model._cdf(end_edges[:, 1:2])
            end_weights = weights[ends[:, ::2]]
            end_weights /= end_weights.sum(axis=2, keepdims=True)
            if not (is_valid := np.isfinite(end_weights)).all():
                end_weights[~is_valid.all(axis=2)] = _WEIGHTS
            end_weights *= masses[:, :, None]
        weights[ends[:, 2]], weights[ends[:, 0]] = end_weights[:, 1], end_weights[:, 0]
        weights[tails] = tail_mass[:, None] * _TAIL_WEIGHTS
        values[tails[(end_edges[:, 3] >= upper) & (tail_mass != 0)], 0] = inf
        return MeasureBatch(values.ravel(), weights.ravel(), rows.repeat(len(_NODES)))

    @cached_property
    def edge_range(self) -> tuple[float, float]:
        """The first and last of `panel_edges`."""
        return float(self.panel_edges[0]), float(self.panel_edges[-1])

    @classmethod
    def transform_batch(cls, models: Sequence[Self], grids: Sequence[LaplaceGrid]) -> Rows:
        # Models in a batch often share a severity, and often on the same grid.
        groups = list(group_indices(zip(map(id, models), grids, strict=True)).values())
        complements = np.empty((len(models), grids[0].terms + 1), dtype=complex)
        for block in iter_blocks(groups, 4 * grids[0].terms):
            distinct = [models[rows[0]] for rows in block]
            own_grids = [grids[rows[0]] for rows in block]
            periods = np.array([grid.period for grid in own_grids])
            minimum, maximum = np.array([model.edge_range for model in distinct]).T
            breakpoints = build_breakpoints(periods, grids[0].terms, minimum, maximum)
            rules = cls.build_quadratures(distinct, breakpoints, COVERED_FRACTION * periods)
            for rows, complement in zip(
                block, transform_quadratures(rules, own_grids), strict=True
            ):
                for row in rows:
                    complements[row] = complement
        return complements


@dataclass(frozen=True)
class Affine(Continuous):
    """scale x base + shift, for a positive scale."""

    base: Continuous
    scale: float
    shift: float

    def _to_base(self, x: Reals) -> Array:
        return np.subtract(x, self.shift) / self.scale

    @cached_property
    def support(self) -> tuple[float, float]:
        low, high = self.base.support
        return low * self.scale + self.shift, high * self.scale + self.shift

    @cached_property
    def mean(self) -> float:
        return self.base.mean * self.scale + self.shift

    @cached_property
    def variance(self) -> float:
        return self.base.variance * self.scale**2

    @cached_property
    def panel_edges(self) -> Array:
        return np.unique(self.base.panel_edges * self.scale + self.shift)

    def _sf(self, x: Array) -> Array:
        return self.base.sf(self._to_base(x)) * (x < self.support[1])

    def _cdf(self, x: Array) -> Array:
        return np.maximum(self.base.cdf(self._to_base(x)), x >= self.support[1])

    def _pdf(self, x: Array) -> Array:
        return self.base.pdf(self._to_base(x)) / self.scale

    def isf(self, tail: Reals) -> Array:
        return self.base.isf(tail) * self.scale + self.shift

    def ppf(self, p: Reals) -> Array:
        return self.base.ppf(p) * self.scale + self.shift

    def sample(self, rng: np.random.Generator, size: int) -> Array:
        return self.base.sample(rng, size) * self.scale + self.shift

    @cached_property
    def edge_range(self) -> tuple[float, float]:
        first, last = self.base.edge_range
        return first * self.scale + self.shift, last * self.scale + self.shift

    @property
    def batch_key(self) -> Hashable:
        return Affine, self.base.batch_key

    def build_quadrature(self, breakpoints: Reals = ()) -> DiscreteMeasure:
        rule = self.base.build_quadrature(self._to_base(breakpoints))
        return rule.apply_affine(self.scale, self.shift)

    @classmethod
    def build_quadratures(
        cls, models: Sequence[Self], breakpoints: Array, upper: Array
    ) -> MeasureBatch:
        bases = [model.base for model in models]
        scale, shift, first, last = np.array(
            [(model.scale, model.shift, *model.base.edge_range) for model in models]
        ).T
        mapped = (breakpoints.T - shift) / scale
        # Rounding must not move a breakpoint at an end to just inside or outside it.
        is_inside = (first * scale + shift < breakpoints.T) & (last * scale + shift > breakpoints.T)
        mapped = np.where(is_inside, np.minimum(np.maximum(mapped, first), last), first)
        values, weights, rows = bases[0].build_quadratures(bases, mapped.T, (upper - shift) / scale)
        return MeasureBatch(values * scale[rows] + shift[rows], weights, rows)


@find_mode.register(Affine)
def _find_affine_mode(distribution: Affine) -> float:
    return find_mode(distribution.base) * distribution.scale + distribution.shift


@build_gauss_rule.register(Affine)
def _build_affine_gauss_rule(distribution: Affine, count: int) -> DiscreteMeasure:
    return build_gauss_rule(distribution.base, count).apply_affine(
        distribution.scale, distribution.shift
    )
