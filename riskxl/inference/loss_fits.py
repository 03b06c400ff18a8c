"""Maximum-likelihood fits to losses, which may have been recorded only above a threshold."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import optimize, special

from riskxl.distributions import (
    Above,
    Distribution,
    Gamma,
    Gpd,
    Lognormal,
    Mixture,
    Pareto,
    Splice,
    Weibull,
)
from riskxl.errors import InputError, format_number
from riskxl.inference.fits import Fit, FitComparison, maximize_on_grid, require_at_least
from riskxl.inference.normal_mixture import LOG_ROOT_2PI, fit_two_normals

COMPARED_FAMILIES = ("lognormal", "gamma", "weibull", "pareto", "splice", "mixture")
MIN_TAIL_SIZE = 10  # Tuned, as are the following limits.
MIN_BODY_SIZE = 5  # Distinct losses.
MIN_MIXTURE_SIZE = 20
MIN_MAX_TO_MIN_RATIO = 1.001
MIN_GPD_SHAPE = -0.5
MIN_RECORDED_FRACTION = 1e-6


@dataclass(frozen=True)
class LossSample:
    """A sample of losses, left-truncated at `threshold`. Fits describe the recorded losses.

    Attributes
    ----------
    losses : ndarray
        In ascending order.
    threshold : float
        The amount below which losses were not recorded.
    tail_from : float, optional
        The start of the tail, for a splice or a tail check.
    """

    losses: np.ndarray
    threshold: float = 0.0
    tail_from: float | None = None

    def __post_init__(self) -> None:
        require_at_least(self.size, 2, "losses")
        if self.losses[0] < self.threshold:
            raise InputError(
                f"{format_number(self.losses[0])} is below the threshold "
                f"({format_number(self.threshold)}), under which nothing was recorded.",
                "Lower the threshold, or leave out the smaller losses.",
            )
        if self.losses[-1] < self.losses[0] * MIN_MAX_TO_MIN_RATIO:
            raise InputError(
                f"every loss is about {format_number(self.losses[0])}, so there is no spread to "
                "fit.",
                "Use that number as the loss.",
            )
        lowest, highest = self.threshold or self.losses[0], self.losses[-1]
        if self.tail_from is not None and not lowest <= self.tail_from < highest:
            raise InputError(
                f"tail_from ({format_number(self.tail_from)}) is outside the losses.",
                f"Enter an amount between {format_number(lowest)} and {format_number(highest)}.",
            )

    @classmethod
    def from_tail(cls, losses: np.ndarray, threshold: float, tail_from: float | None) -> LossSample:
        """Select the `losses` above both `threshold` and `tail_from`, for a Pareto or a GPD."""
        start = max(threshold, tail_from or 0)
        tail = losses[losses > start] if start > threshold else losses[losses >= start]
        require_at_least(len(tail), 2, f"losses above {format_number(start)}")
        return cls(tail, start)

    @property
    def size(self) -> int:
        return len(self.losses)

    @cached_property
    def logs(self) -> np.ndarray:
        return np.log(self.losses)

    @property
    def log_threshold(self) -> float:
        return math.log(self.threshold) if self.threshold else -math.inf

    @cached_property
    def tail_start(self) -> float:
        """`tail_from`, or else the loss below the largest tenth (or the largest ten)."""
        if self.tail_from is None:
            tail_size = max(self.size // 10, min(MIN_TAIL_SIZE, self.size // 2))
            smaller = int(np.searchsorted(self.losses, self.losses[-tail_size]))
            return float(self.losses[max(smaller - 1, 0)])
        return self.tail_from

    def fit(self, family: str) -> Fit:
        """Fit the family whose name in FIT_LOSSES is `family`."""
        return {
            "lognormal": self.fit_lognormal,
            "gamma": self.fit_gamma,
            "weibull": self.fit_weibull,
            "pareto": self.fit_pareto,
            "gpd": self.fit_gpd,
            "splice": self.fit_splice,
            "mixture": self.fit_mixture,
        }[family]()

    def compare_families(self) -> tuple[FitComparison, str]:
        """Fit COMPARED_FAMILIES, and choose the lognormal unless another is clearly better."""
        comparison = FitComparison.from_families(COMPARED_FAMILIES, self.fit)
        if not comparison.fits:
            raise InputError(
                f"no family fits amounts from {format_number(self.losses[0])} to "
                f"{format_number(self.losses[-1])}.",
                "Check that they are all losses, in one unit.",
            )
        best_family, fit = next(iter(comparison.fits.items()))
        lognormal_fit = comparison.fits.get("lognormal")
        prefers_lognormal = lognormal_fit and not fit.is_clearly_better_than(lognormal_fit)
        return comparison, "lognormal" if prefers_lognormal else best_family

    def fit_lognormal(self) -> Fit:
        mu, sigma, log_likelihood = self.estimate_lognormal_parameters()
        self._require_recorded(special.ndtr((mu - self.log_threshold) / sigma))
        return self._build_truncated_fit(Lognormal(mu, sigma), log_likelihood, 2)

    def estimate_lognormal_parameters(self) -> tuple[float, float, float]:
        """Estimate (mu, sigma, log-likelihood), allowing for truncation."""
        log_likelihood = self._build_lognormal_likelihood(self.size, math.inf)
        centre, spread = float(self.logs.mean()), float(self.logs.std())

        def compute_parameters(point: Sequence[float]) -> tuple[float, float]:
            # The likelihood's ridge is straight in the normal's natural parameter, mu / sigma².
            sigma_ratio = math.exp(point[1])
            return centre + spread * point[0] * sigma_ratio**2, spread * sigma_ratio

        point = [0.0, 0.0]
        if self.threshold:
            point = _maximize_2d(lambda at: log_likelihood(*compute_parameters(at)) / self.size, 5)
        return *compute_parameters(point), log_likelihood(*compute_parameters(point))

    def _build_lognormal_likelihood(
        self, uncensored_count: int, log_end: float
    ) -> Callable[[float, float], float]:
        """Build log L(mu, sigma), with all but `uncensored_count` losses censored at `log_end`."""
        centre, variance = (
            float(self.logs[:uncensored_count].mean()),
            float(self.logs[:uncensored_count].var()),
        )

        def log_likelihood(mu: float, sigma: float) -> float:
            squares = (variance + (centre - mu) ** 2) / sigma**2
            total = -uncensored_count * (squares / 2 + math.log(sigma) + LOG_ROOT_2PI + centre)
            if uncensored_count < self.size:
                total += (self.size - uncensored_count) * special.log_ndtr((mu - log_end) / sigma)
            return float(total - self.size * special.log_ndtr((mu - self.log_threshold) / sigma))

        return log_likelihood

    def fit_gamma(self) -> Fit:
        mean, mean_log = float(self.losses.mean()), float(self.logs.mean())

        def log_density(shape: float, scale: float) -> float:
            recorded = max(special.gammaincc(shape, self.threshold / scale), 1e-300)
            normaliser = special.gammaln(shape) + shape * math.log(scale) + math.log(recorded)
            return float((shape - 1) * mean_log - mean / scale - normaliser)

        log_mean_ratio = (
            math.log(mean) - mean_log
        )  # The shape is 0.5 to 1 times 1 / log_mean_ratio.
        shape = optimize.brentq(
            lambda k: math.log(k) - special.psi(k) - log_mean_ratio,
            0.4 / log_mean_ratio,
            1.1 / log_mean_ratio,
        )
        scale = mean / shape
        if self.threshold:
            start = np.array([shape, scale])
            point = _maximize_2d(lambda at: log_density(*start * np.exp(at)), 30)
            shape, scale = (start * np.exp(point)).tolist()
        self._require_recorded(special.gammaincc(shape, self.threshold / scale))
        return self._build_truncated_fit(
            Gamma(shape, scale), self.size * log_density(shape, scale), 2
        )

    def fit_weibull(self) -> Fit:
        max_log, mean_log = float(self.logs[-1]), float(self.logs.mean())
        shifted_logs = self.logs - max_log

        def log_scale(shape: float) -> float:
            """For a given shape, scale ** shape = mean(x ** shape - threshold ** shape)."""
            floor = math.exp(shape * (self.log_threshold - max_log))
            return max_log + math.log(np.exp(shape * shifted_logs).mean() - floor) / shape

        def log_density(log_shape: float) -> float:
            shape = math.exp(log_shape)
            return log_shape + shape * (mean_log - log_scale(shape)) - mean_log - 1

        peak = maximize_on_grid(log_density, np.arange(-4.0, 5.0) - math.log(self.logs.std()))
        shape = math.exp(peak)
        self._require_recorded(math.exp(-math.exp(shape * (self.log_threshold - log_scale(shape)))))
        scale = math.exp(log_scale(shape))
        return self._build_truncated_fit(Weibull(shape, scale), self.size * log_density(peak), 2)

    def fit_pareto(self) -> Fit:
        start, mean_log = self.threshold or float(self.losses[0]), float(self.logs.mean())
        alpha = 1 / (mean_log - math.log(start))
        log_likelihood = self.size * (math.log(alpha) - 1 - mean_log)
        return Fit(Pareto(alpha, start), log_likelihood, 1 if self.threshold else 2, self.size)

    def fit_gpd(self) -> Fit:
        require_at_least(self.size, MIN_TAIL_SIZE, "losses in the tail")
        excess = self.losses - self.threshold

        def compute_parameters(log_ratio: float) -> tuple[float, float]:
            """Profile xi and scale, given xi / scale = expm1(log_ratio) / largest excess."""
            ratio = math.expm1(log_ratio) / excess[-1]
            xi = float(np.log1p(ratio * excess).mean())
            return xi, float(xi / ratio if ratio else excess.mean())

        def log_density(log_ratio: float) -> float:
            xi, scale = compute_parameters(log_ratio)
            return -math.log(scale) - xi - 1

        # Below xi = -1 the likelihood has no maximum.
        grid = np.array(
            [x for x in np.arange(-12.0, 40.0) if x >= 0 or compute_parameters(x)[0] > -1]
        )
        peak = maximize_on_grid(log_density, grid)
        xi, scale = compute_parameters(peak)
        if xi < MIN_GPD_SHAPE or peak > grid[-2]:
            raise InputError(
                f"the losses above {format_number(self.threshold)} do not trail off as a "
                f"generalised Pareto does (xi would be {xi:.2f}).",
                "Start the tail elsewhere, or choose another family.",
            )
        return Fit(Gpd(xi, scale, self.threshold), self.size * log_density(peak), 2, self.size)

    def fit_splice(self) -> Fit:
        """Fit a lognormal body and a GPD tail.

        The body's tail probability is constrained to the empirical fraction, so that a poor fit
        of the body does not bias the upper quantiles.
        """
        start, log_start = self.tail_start, math.log(self.tail_start)
        body = self.losses[self.losses <= start]
        require_at_least(len(np.unique(body)), MIN_BODY_SIZE, "different losses below the tail")
        tail = LossSample.from_tail(self.losses, self.threshold, start).fit_gpd()
        log_tail_fraction = math.log1p(-len(body) / self.size)
        log_likelihood = self._build_lognormal_likelihood(len(body), log_start)

        def compute_parameters(log_sigma: float) -> tuple[float, float]:
            sigma = math.exp(log_sigma)
            width = (log_start - self.log_threshold) / sigma
            z = optimize.brentq(
                lambda z: special.log_ndtr(-z) - special.log_ndtr(width - z) - log_tail_fraction,
                -10,
                2 - 2 * log_tail_fraction / min(width, 1),
            )
            return log_start - sigma * z, sigma

        grid = np.arange(-3.0, 5.0) + math.log(log_start - self.logs[: len(body)].mean())
        mu, sigma = compute_parameters(
            maximize_on_grid(lambda x: log_likelihood(*compute_parameters(x)), grid)
        )
        self._require_recorded(special.ndtr((mu - self.log_threshold) / sigma))
        untruncated = Splice(Lognormal(mu, sigma), start, tail.distribution)
        return self._build_truncated_fit(
            untruncated, log_likelihood(mu, sigma) + tail.log_likelihood, 4
        )

    def fit_mixture(self) -> Fit:
        require_at_least(self.size, MIN_MIXTURE_SIZE, "losses")
        mixture = fit_two_normals(self.logs, self.log_threshold)
        self._require_recorded(np.exp(mixture.compute_component_logsf(self.log_threshold)).sum())
        parts = map(Lognormal, mixture.means.tolist(), mixture.sds.tolist(), strict=True)
        untruncated = Mixture(tuple(mixture.weights.tolist()), tuple(parts))
        log_likelihood = mixture.logpdf(self.logs, self.log_threshold) - self.logs
        return self._build_truncated_fit(untruncated, float(log_likelihood.sum()), 5)

    def _build_truncated_fit(
        self, untruncated: Distribution, log_likelihood: float, free_parameters: int
    ) -> Fit:
        """Build the fit of the recorded losses from the `untruncated` distribution."""
        recorded = Above(untruncated, self.threshold) if self.threshold else untruncated
        return Fit(recorded, log_likelihood, free_parameters, self.size)

    @staticmethod
    def _require_recorded(fraction: float) -> None:
        if fraction <= MIN_RECORDED_FRACTION:
            raise InputError(
                "this family fits only if fewer than one loss in a million was recorded: the "
                "losses fall off too much like a power law.",
                "Choose pareto or gpd.",
            )


def _maximize_2d(objective: Callable[[Sequence[float]], float], bound: float) -> list[float]:
    """Maximise `objective` by Nelder-Mead from (0, 0). `bound` limits the second parameter."""
    result = optimize.minimize(
        lambda point: -objective(point),
        [0, 0],
        method="Nelder-Mead",
        bounds=[(-30, 30), (-bound, bound)],
        options={
            "initial_simplex": [[0, 0], [-0.3, 0], [0, 0.3]],
            "xatol": 1e-8,
            "fatol": 1e-13,
            "maxfev": 2000,
        },
    )
    return result.x.tolist()
