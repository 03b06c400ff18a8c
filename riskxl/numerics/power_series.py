"""Power series with real coefficients, by the method of Paterson and Stockmeyer (1973)."""

import numpy as np

from riskxl.numerics.discrete_measure import Array, ComplexArray

_RUN = 16  # Tuned: the consecutive powers that one matrix product sums.
_MAX_RUNS = 16  # Tuned, as is _MAX_POINTS: such a product is too small for BLAS to start threads.
_MAX_POINTS = 384


def pad_coefficients(coefficients: Array) -> Array:
    """Append zeros up to one of a few lengths, so that many series can share an array."""
    step = _RUN * (1 if len(coefficients) <= 4 * _RUN else 4)
    return np.concatenate([coefficients, np.zeros(-len(coefficients) % step)])


def evaluate_power_series(coefficients: Array, z: ComplexArray) -> ComplexArray:
    """The sums over n of padded `coefficients[series, n]` times `z[series, point]` to the n."""
    series_count, point_count = z.shape
    if point_count > _MAX_POINTS:
        blocks = (z[:, i : i + _MAX_POINTS] for i in range(0, point_count, _MAX_POINTS))
        return np.hstack([evaluate_power_series(coefficients, block) for block in blocks])
    powers = np.empty((_RUN, *z.shape), dtype=complex)
    powers[0], stride, known = 1, z, 1
    while known < _RUN:
        np.multiply(powers[:known], stride, out=powers[known : 2 * known])
        stride, known = stride * stride, 2 * known
    runs = coefficients.reshape(series_count, -1, _RUN)
    total = np.zeros(z.shape, dtype=complex)
    for start in reversed(range(0, runs.shape[1], _MAX_RUNS)):
        sums = runs[:, start : start + _MAX_RUNS] @ powers.view(float).swapaxes(0, 1)
        for run_sum in sums.view(complex).swapaxes(0, 1)[::-1]:  # Horner's rule.
            total *= stride
            total += run_sum
    return total
