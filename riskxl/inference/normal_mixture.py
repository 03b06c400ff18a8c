"""A mixture of two normal distributions, fitted by expectation-maximisation (EM)."""

import math
from dataclasses import dataclass

import numpy as np
from scipy import optimize, special

from riskxl.errors import InputError

LOG_ROOT_2PI = math.log(2 * math.pi) / 2
INITIAL_SPLITS = (
    0.15,
    0.5,
    0.85,
    0.97,
)  # Tuned: the quantiles that separate the initial components.
EM_STEPS = 30  # Tuned.
BIN_COUNT = 4096  # Tuned: a larger sample is binned.
# Tuned. The likelihood is unbounded for a degenerate component, so such fits are rejected.
MIN_RELATIVE_SD = 0.02
MIN_COMPONENT_SIZE = 3


@dataclass(frozen=True)
class NormalMixture:
    weights: np.ndarray
    means: np.ndarray
    sds: np.ndarray

    def compute_log_joint(self, x: np.ndarray) -> np.ndarray:
        """Compute log(weight × density) at `x`, with one row per component."""
        z = (x - self.means[:, None]) / self.sds[:, None]
        return (np.log(self.weights / self.sds) - LOG_ROOT_2PI)[:, None] - z**2 / 2

    def compute_component_logsf(self, threshold: float) -> np.ndarray:
        """Compute log(weight × P(X > threshold)) for each component."""
        return np.log(self.weights) + special.log_ndtr((self.means - threshold) / self.sds)

    def logpdf(self, x: np.ndarray, threshold: float) -> np.ndarray:
        return np.logaddexp(*self.compute_log_joint(x)) - np.logaddexp(
            *self.compute_component_logsf(threshold)
        )

    def compute_responsibilities(self, x: np.ndarray) -> np.ndarray:
        """The E step: the posterior probability of each component, for each value in `x`."""
        joint = self.compute_log_joint(x)
        return np.exp(joint - np.logaddexp(*joint))

    @classmethod
    def from_responsibilities(cls, x: np.ndarray, responsibilities: np.ndarray) -> NormalMixture:
        """The M step: each component's moments, weighted by `responsibilities`."""
        weights = responsibilities.sum(axis=1).clip(min=1e-12)
        means = responsibilities @ x / weights
        variances = np.sum(responsibilities * (x - means[:, None]) ** 2, axis=1) / weights
        return cls(weights, means, np.sqrt(variances).clip(min=MIN_RELATIVE_SD))


def fit_two_normals(values: np.ndarray, threshold: float) -> NormalMixture:
    """Fit sorted `values`, left-truncated at `threshold`. Components are ordered by mean."""
    mean, sd = values.mean(), values.std()
    x, mass = _group_values((values - mean) / sd)
    threshold = (threshold - mean) / sd
    candidates = []
    for split in INITIAL_SPLITS:
        is_lower = np.cumsum(mass) <= split
        fit = NormalMixture.from_responsibilities(x, mass * np.array([is_lower, ~is_lower]))
        for _ in range(EM_STEPS):
            fit = NormalMixture.from_responsibilities(x, mass * fit.compute_responsibilities(x))
        fit = _refine_fit(fit, x, mass, threshold)
        component_sizes = len(values) * fit.compute_responsibilities(x) @ mass
        if fit.sds.min() > 1.01 * MIN_RELATIVE_SD and component_sizes.min() >= MIN_COMPONENT_SIZE:
            candidates.append(fit)
    if not candidates:
        raise InputError("the losses do not fall into two groups.", "Choose another family.")
    best = max(candidates, key=lambda fit: mass @ fit.logpdf(x, threshold))
    order = np.argsort(best.means)
    return NormalMixture(best.weights[order], mean + sd * best.means[order], sd * best.sds[order])


def _group_values(x: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Bin sorted `x` if it exceeds BIN_COUNT values. Returns the values and their weights."""
    if len(x) <= BIN_COUNT:
        return x, np.full(len(x), 1 / len(x))
    bins = ((x - x[0]) * (BIN_COUNT / (x[-1] - x[0]))).astype(int)
    sizes = np.bincount(bins)
    return np.bincount(bins, x)[sizes > 0] / sizes[sizes > 0], sizes[sizes > 0] / len(x)


def _refine_fit(
    start: NormalMixture, x: np.ndarray, mass: np.ndarray, threshold: float
) -> NormalMixture:
    """Maximise the truncated likelihood by Newton steps. EM is slow and ignores `threshold`."""

    def unpack(point: np.ndarray) -> NormalMixture:
        return NormalMixture(special.expit([point[0], -point[0]]), point[1:3], np.exp(point[3:]))

    def compute_cost_and_gradient(point: np.ndarray) -> tuple[float, np.ndarray]:
        fit = unpack(point)
        responsibilities = mass * fit.compute_responsibilities(x)
        z = (x - fit.means[:, None]) / fit.sds[:, None]
        log_above = fit.compute_component_logsf(threshold)
        log_recorded = np.logaddexp(*log_above)
        z_threshold = ((threshold - fit.means) / fit.sds).clip(min=-40)
        threshold_density = fit.weights * np.exp(
            -(z_threshold**2) / 2 - LOG_ROOT_2PI - log_recorded
        )
        gradient = [
            [responsibilities[0].sum() - np.exp(log_above[0] - log_recorded)],
            (np.sum(responsibilities * z, axis=1) - threshold_density) / fit.sds,
            np.sum(responsibilities * (z**2 - 1), axis=1) - threshold_density * z_threshold,
        ]
        return -mass @ fit.logpdf(x, threshold), -np.concatenate(gradient)

    result = optimize.minimize(
        compute_cost_and_gradient,
        [math.log(start.weights[0] / start.weights[1]), *start.means, *np.log(start.sds)],
        jac=True,
        method="TNC",  # It calls no threaded BLAS, which is slow under CPU contention.
        bounds=[(-20, 20), *[(x[0] - 20, x[-1])] * 2, *[(math.log(MIN_RELATIVE_SD), 3)] * 2],
        options={"ftol": 1e-14, "gtol": 1e-8, "maxfun": 400},
    )
    return unpack(result.x)
