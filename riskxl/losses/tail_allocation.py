"""Euler allocation of the TVaR of an independent total, by Laplace inversion.

The measure E[X; S in dx] of a summand X of S has the transform of S, times the derivative of
log E[exp(-sX)] with respect to the scale of X, over -s. For a row of a shared event, the
derivative is with respect to the scale of that row alone. Both are central differences.
"""

from dataclasses import replace
from itertools import batched
from math import ceil, isinf, log2

import numpy as np

from riskxl.distributions import Distribution
from riskxl.distributions.affine import scale_distribution
from riskxl.distributions.base import compute_laplace_complements
from riskxl.losses.portfolio import Member, Portfolio
from riskxl.losses.source import SourceLoss
from riskxl.numerics.cache import memoize
from riskxl.numerics.discrete_measure import Array, ComplexArray
from riskxl.numerics.fourier_series import SAFETY_FACTOR, build_spectral_filters
from riskxl.numerics.laplace_grid import LaplaceGrid
from riskxl.progress import track_progress

_TOLERANCE = 1e-4  # Derived: four digits.
_MIN_SHARE = 1e-3  # Tuned: of the quantile, over the row count. Below it the tolerance is absolute.
_PERIOD_RATIO = 2.3  # Tuned: the period over the quantile.
_STEP_TIMES_TERMS = 0.005  # Tuned: balances a central difference's truncation and rounding errors.
_MIN_TRANSFORM = 1e-30  # Derived: replaces a transform that rounds to 0, which is a divisor.
# All tuned for run time.
_MIN_TERMS, _MAX_TERMS = 2**8, 2**16
_MAX_TERMS_TIMES_ROWS = 2**21  # It bounds only the refinements of the third grid.
_MAX_SHARED_ROWS = 24
_CHUNK_SIZE = 64


def allocate_tvar(portfolio: Portfolio, p: float) -> dict[str, float] | None:
    """By row key, each row's mean loss in the worst 1 - `p` of the independent total's years.

    Years at the quantile share the remainder of that probability equally. The result is None if
    no affordable grid gives four digits.
    """
    members = sorted(portfolio.members, key=lambda member: member.key)
    if any(len(member.row_keys) > _MAX_SHARED_ROWS for member in members):
        return None
    keys = [key for member in members for key in member.row_keys]
    means = np.concatenate(
        [m.shared_loss.row_means if m.shared_loss else [m.annual_loss.mean] for m in members]
    )
    total = portfolio.independent_total
    threshold, tvar = total.quantile(p), total.tvar(p)
    if len(keys) == 1 or not threshold:
        return dict(zip(keys, (means / (1 - p)).tolist() if keys[1:] else [tvar], strict=True))
    period, is_finite = _PERIOD_RATIO * threshold, np.isfinite(means)
    # The tail's decay length bounds the width of the total's peak from below, if it is normal.
    width = min(total.sd, 4 * (tvar - threshold)) or threshold
    terms = max(2 ** ceil(log2(min(4 * period / width + 1, _MAX_TERMS / 16))), _MIN_TERMS)
    max_terms = min(max(4 * terms, _MAX_TERMS_TIMES_ROWS // len(keys)), _MAX_TERMS)
    while terms <= max_terms:
        body_means = _compute_body_means(members, LaplaceGrid(period, terms), threshold, p)
        parts = (means - body_means[0]) / (1 - p)
        errors = np.abs(body_means[0] - body_means[1]) / (1 - p)
        scales = np.maximum(parts, _MIN_SHARE * threshold / len(keys))
        is_consistent = isinf(tvar) or abs(parts.sum() - tvar) <= _TOLERANCE / 2 * tvar
        if is_consistent and (errors <= _TOLERANCE / 2 * scales)[is_finite].all():
            parts = np.maximum(parts, means)  # A bound that only rounding error could break.
            parts *= 1.0 if isinf(tvar) else tvar / parts.sum()
            return dict(zip(keys, parts.tolist(), strict=True))
        terms *= 2
    return None


def _compute_body_means(
    members: list[Member], grid: LaplaceGrid, threshold: float, p: float
) -> Array:
    """Each row's E[X; the lowest `p` of the total], under the usual and a coarser filter."""
    losses = (member.annual_loss for member in members)
    chunks = list(batched(losses, _CHUNK_SIZE, strict=False))
    total = np.ones(grid.terms, dtype=complex)
    for chunk in track_progress(chunks, "Allocating the worst years"):
        total *= _differentiate_transforms(chunk, grid)[0]
    weights = _build_cdf_weights(grid, threshold) * total
    # In reverse, so that the chunks that are still cached come first.
    sums = [
        np.vecdot(weights.conj()[..., None, :], _differentiate_transforms(chunk, grid)[1:]).real
        for chunk in reversed(chunks)
    ]
    row_cdfs, row_densities = np.concatenate(sums[::-1], axis=-1)
    cdf, density = weights.sum(axis=-1, keepdims=True).real
    # The series puts half of an atom on each side. Years at the quantile make up the difference.
    conditional_means = np.clip(row_densities / np.maximum(density, 1e-300), 0, threshold)
    return row_cdfs + (p - cdf) * conditional_means


def _build_cdf_weights(grid: LaplaceGrid, amount: float) -> ComplexArray:
    """The weights of a transform in its series at `amount`: [cdf or density, filter, term]."""
    low_pass, error_filter = build_spectral_filters(grid.terms)
    phases = np.exp(grid.s * amount) * (2 / grid.period)
    density = np.array([low_pass, low_pass - error_filter / SAFETY_FACTOR]) * phases
    return np.array([density / grid.s, density])


@memoize
def _differentiate_transforms(losses: tuple[Distribution, ...], grid: LaplaceGrid) -> ComplexArray:
    """The transform of the sum of `losses`, then for each row E[X exp(-sY)] / E[exp(-sY)].

    X is the row's loss, and Y is that of its event source.
    """
    step = _STEP_TIMES_TERMS / grid.terms
    row_counts = [len(loss.rows) if isinstance(loss, SourceLoss) else 1 for loss in losses]

    def transform_scaled(factor: float) -> ComplexArray:
        scaled_grid = LaplaceGrid(grid.period / factor, grid.terms)
        pairs = [
            (_scale_row(loss, row, factor), grid) if row_count > 1 else (loss, scaled_grid)
            for loss, row_count in zip(losses, row_counts, strict=True)
            for row in range(row_count)
        ]
        return compute_laplace_complements(*zip(*pairs, strict=True))[:, :-1]

    above, below = transform_scaled(1 + step), transform_scaled(1 - step)
    transforms = 1 - (above + below)[np.cumsum(row_counts) - 1] / 2
    transforms[transforms == 0] = _MIN_TRANSFORM
    ratios = (above - below) / (2 * step * grid.s * np.repeat(transforms, row_counts, axis=0))
    return np.vstack([transforms.prod(axis=0), ratios])


def _scale_row(source: Distribution, index: int, factor: float) -> SourceLoss:
    """`source` with the losses of the row at `index` multiplied by `factor`."""
    assert isinstance(source, SourceLoss)
    row = tuple(
        replace(
            model,
            loss=scale_distribution(model.loss, factor),
            secondary_loss=scale_distribution(model.secondary_loss, factor),
        )
        for model in source.rows[index]
    )
    return replace(source, rows=(*source.rows[:index], row, *source.rows[index + 1 :]))
