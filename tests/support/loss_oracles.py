"""Annual loss oracles that are independent of riskxl, built on SciPy."""

import numpy as np
import pytest
from scipy import optimize, special, stats

LEVELS = (0.5, 0.9, 0.95, 0.99, 0.999)


class GammaSeries:
    """A sum of n gamma losses is a gamma, so the annual loss is a series over the count."""

    def __init__(self, counts, probabilities, shape, scale):
        keep = (counts > 0) & (probabilities > 1e-19)
        self.shapes, self.probabilities, self.scale = (
            counts[keep] * shape,
            probabilities[keep],
            scale,
        )

    @classmethod
    def from_count(cls, count, shape, scale):
        counts = np.arange(count.ppf(1e-16), count.isf(1e-15) + 5)
        return cls(counts, count.pmf(counts), shape, scale)

    def sf(self, x):
        return self.probabilities @ special.gammaincc(self.shapes, x / self.scale)

    def quantile(self, p):
        if self.probabilities.sum() <= 1 - p:
            return 0.0
        upper = np.log(self.scale * (3 * self.shapes.max() + 100))
        return np.exp(
            optimize.brentq(lambda u: self.sf(np.exp(u)) - (1 - p), -600, upper, xtol=1e-12)
        )

    def tvar(self, p):
        x = self.quantile(p)
        partial_moments = (
            self.shapes * self.scale * special.gammaincc(self.shapes + 1, x / self.scale)
        )
        return self.probabilities @ partial_moments / (1 - p)


class Lattice:
    """Discretise the severity on a fine grid, tilt it exponentially, and compound it by FFT."""

    def __init__(self, upper, transform, size=2**19):
        self.step, self.size = upper / size, size
        self.tilt = np.exp(-np.arange(size) * 22 / size)
        masses = np.fft.irfft(transform(self.compute_spectrum), size) / self.tilt
        self.tails = (1 - np.cumsum(masses))[: size // 2]
        self.edges = (np.arange(size // 2) + 0.5) * self.step

    def compute_spectrum(self, cdf):
        masses = np.diff(cdf((np.arange(self.size) + 0.5) * self.step), prepend=0)
        return np.fft.rfft(masses * self.tilt)

    def sf(self, x):
        return np.interp(x, self.edges, self.tails)


def compute_lognormal_sf(rate, sigma, x):
    """Poisson with lognormal(0, sigma), by Euler summation (Abate and Whitt, 1995)."""
    s = (18.4 + 2j * np.pi * np.arange(1500)) / (2 * x)
    # A path off the real line, along which the integrand decays and hardly oscillates.
    z = np.arange(-9, 13, 0.03) - 1j / sigma
    weights = np.exp(-(z**2) / 2) * 0.03 / np.sqrt(2 * np.pi)
    gap = -np.expm1(-np.outer(s, np.exp(sigma * z))) @ weights
    series = (-np.expm1(-rate * gap) / s).real * (-1.0) ** np.arange(len(s))
    series[0] /= 2
    return np.exp(9.2) / x * np.cumsum(series)[-21:] @ stats.binom.pmf(np.arange(21), 20, 0.5)


def make_pert(low, mode, high, weight=4):
    a, b = 1 + weight * (mode - low) / (high - low), 1 + weight * (high - mode) / (high - low)
    return stats.beta(a, b, low, high - low)


def build_quadrature(distribution, count):
    """A trapezoid rule in the normal score, which converges fast for smooth functions."""
    z = np.linspace(-7, 7, count)
    values = np.where(
        z < 0, distribution.ppf(stats.norm.cdf(z)), distribution.isf(stats.norm.sf(z))
    )
    return values, stats.norm.pdf(z) / stats.norm.pdf(z).sum()


def assert_four_digits(annual, oracle):
    for p in LEVELS:
        assert annual.quantile(p) == pytest.approx(oracle.quantile(p), rel=1e-4, abs=0), p
    assert annual.tvar(0.99) == pytest.approx(oracle.tvar(0.99), rel=1e-4)
    for p in (0.7, 0.98, 0.9999):
        x = oracle.quantile(p)
        assert annual.sf(x) == pytest.approx(oracle.sf(x), rel=1e-4), p
