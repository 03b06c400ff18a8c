"""Bayes' rule for a probability or a rate, from counts of events, for a prior of any shape."""

from abc import ABC, abstractmethod
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from math import fsum, inf, isfinite, log, log1p, sqrt
from typing import ClassVar, NamedTuple, Self

import numpy as np
from scipy import special

from riskxl.distributions import Beta, Distribution, Gamma
from riskxl.distributions.derived.posterior import compute_posterior
from riskxl.distributions.derived.product import clip_distribution
from riskxl.errors import InputError
from riskxl.numerics.cache import memoize
from riskxl.numerics.discrete_measure import Array

# Tuned: a count's tail probability rises from 0 to 1 within these standard errors of `rate`.
_STANDARD_ERRORS = np.array([-16, -8, -4, -2, -1, 0, 1, 2, 4, 8, 16, 32])
_UNDERFLOW = 1e-250  # Tuned: a margin above the smallest float.
_MIN_PRIOR_STRENGTH = 0.1  # Tuned: the least shape of a moment-matched conjugate prior.
_MAX_PRIOR_STRENGTH = 1e9  # Tuned.
_MIN_PRIOR_MEAN = 1e-12  # Tuned: keeps the moment-matched prior proper.


class Posterior(NamedTuple):
    distribution: Distribution
    log_marginal: float  # Of the observations, up to a constant that no prior changes.


@dataclass(frozen=True)
class Observation(ABC):
    """`events` in `exposure` trials or years, at `multiplier` times the unknown value."""

    events: float
    exposure: float
    multiplier: float = 1.0

    upper_bound: ClassVar[float]  # Of the unknown probability or rate.

    @property
    def effective_exposure(self) -> float:
        """The exposure in which the unscaled value gives the same expected count."""
        return self.exposure * self.multiplier

    @property
    def rate(self) -> float:
        """The value at which the likelihood peaks, ignoring `upper_bound`."""
        return self.events / self.effective_exposure

    def discount(self, weight: float) -> Self:
        """The observation whose likelihood is this one's to the power `weight`."""
        return replace(self, events=self.events * weight, exposure=self.exposure * weight)

    @classmethod
    def pool(cls, observations: Sequence[Observation]) -> Self:
        """One observation with the total events and exposure, at the average multiplier."""
        exposure = fsum(each.exposure for each in observations)
        multiplier = fsum(each.effective_exposure for each in observations) / (exposure or 1)
        return cls(fsum(each.events for each in observations), exposure, multiplier)

    @classmethod
    @abstractmethod
    def reduce(cls, observations: Sequence[Observation]) -> tuple[Observation, ...]:
        """The shortest sequence with the same likelihood as `observations`."""

    @property
    @abstractmethod
    def standard_error(self) -> float:
        """Approximate, of `rate`."""

    @abstractmethod
    def log_likelihood(self, value: Array) -> Array:
        """Up to a constant, at each `value` of the probability or rate."""

    @abstractmethod
    def compute_tail_probabilities(self, value: Array) -> tuple[Array, Array]:
        """P(count >= events) and P(count <= events), at each `value`."""

    @abstractmethod
    def update_conjugate(self, prior: Distribution) -> Posterior | None:
        """The posterior in closed form, if `prior` is conjugate to this observation."""

    @staticmethod
    @abstractmethod
    def approximate_log_marginal(prior: Distribution, events: Array, exposure: Array) -> Array:
        """The log marginal likelihood under the conjugate prior with the moments of `prior`."""


class EventsInTrials(Observation):
    """Evidence about a probability: a binomial count."""

    upper_bound = 1.0

    @property
    def failures(self) -> float:
        """Clipped at 0: where trials are years, `events` may exceed a fractional `exposure`."""
        return max(self.exposure - self.events, 0.0)

    @classmethod
    def reduce(cls, observations: Sequence[Observation]) -> tuple[Observation, ...]:
        by_multiplier = defaultdict(list)
        for each in observations:
            by_multiplier[each.multiplier].append(each)
        return tuple(
            replace(cls.pool(group), multiplier=multiplier)
            for multiplier, group in sorted(by_multiplier.items(), reverse=True)
        )

    @property
    def rate(self) -> float:
        return self.events / (self.events + self.failures) / self.multiplier

    @property
    def standard_error(self) -> float:
        return Beta(self.events + 1, self.failures + 1).sd / self.multiplier

    def log_likelihood(self, value: Array) -> Array:
        probability = np.clip(value * self.multiplier, 0, 1)
        successes = special.xlogy(self.events, probability)
        return successes + special.xlog1py(self.failures, -probability)

    def compute_tail_probabilities(self, value: Array) -> tuple[Array, Array]:
        probability = np.clip(value * self.multiplier, 0, 1)
        events, failures, certain = self.events, self.failures, np.ones_like(value)
        return (
            special.betainc(events, failures + 1, probability) if events else certain,
            special.betainc(failures, events + 1, 1 - probability) if failures else certain,
        )

    def update_conjugate(self, prior: Distribution) -> Posterior | None:
        if not isinstance(prior, Beta) or self.multiplier != 1:
            return None
        a, b = prior.a + self.events, prior.b + self.failures
        return Posterior(Beta(a, b), special.betaln(a, b) - special.betaln(prior.a, prior.b))

    @staticmethod
    def approximate_log_marginal(prior: Distribution, events: Array, exposure: Array) -> Array:
        mean = min(max(prior.mean, _MIN_PRIOR_MEAN), 1 - _MIN_PRIOR_MEAN)
        strength = _clip_strength(mean * (1 - mean) / (prior.variance or _UNDERFLOW) - 1)
        failures = np.maximum(exposure - events, 0)
        return special.betaln(mean * strength + events, (1 - mean) * strength + failures)


class EventsInYears(Observation):
    """Evidence about a rate: a Poisson count."""

    upper_bound = inf

    @classmethod
    def reduce(cls, observations: Sequence[Observation]) -> tuple[Observation, ...]:
        return (cls.pool(observations),)

    @property
    def standard_error(self) -> float:
        return sqrt(self.events + 1) / self.effective_exposure

    def _compute_expected_count(self, rate: Array) -> Array:
        return np.maximum(rate, 0) * self.effective_exposure

    def log_likelihood(self, value: Array) -> Array:
        expected = self._compute_expected_count(value)
        return special.xlogy(self.events, expected) - expected

    def compute_tail_probabilities(self, value: Array) -> tuple[Array, Array]:
        expected = self._compute_expected_count(value)
        at_least = special.gammainc(self.events, expected) if self.events else np.ones_like(value)
        return at_least, special.gammaincc(self.events + 1, expected)

    def update_conjugate(self, prior: Distribution) -> Posterior | None:
        if not isinstance(prior, Gamma):
            return None
        shape, odds = prior.shape + self.events, prior.scale * self.effective_exposure
        log_marginal = special.gammaln(shape) - special.gammaln(prior.shape)
        log_marginal += self.events * log(odds) - shape * log1p(odds)
        return Posterior(Gamma(shape, prior.scale / (1 + odds)), log_marginal)

    @staticmethod
    def approximate_log_marginal(prior: Distribution, events: Array, exposure: Array) -> Array:
        mean = max(prior.mean if isfinite(prior.mean) else prior.quantile(0.5), _MIN_PRIOR_MEAN)
        shape = _clip_strength(mean**2 / (prior.variance or _UNDERFLOW))
        return special.gammaln(shape + events) - (shape + events) * np.log(shape / mean + exposure)


def _clip_strength(strength: float) -> float:
    return min(max(strength, _MIN_PRIOR_STRENGTH), _MAX_PRIOR_STRENGTH)


def update_prior(prior: Distribution, observations: Iterable[Observation]) -> Posterior:
    """Apply Bayes' rule, in closed form if `prior` is conjugate and by quadrature otherwise.

    Parameters
    ----------
    prior : Distribution
        Of a probability or a rate.
    observations : iterable of Observation
        All of one type.

    Raises
    ------
    InputError
        If the observations have probability 0 under `prior`.
    """
    informative = [each for each in observations if each.exposure > _UNDERFLOW]
    if any(each.events and not each.multiplier for each in informative):
        raise InputError(
            "a control removes all such events.", "Correct the count or the Reduction."
        )
    informative = [each for each in informative if each.multiplier]
    if not informative:
        return Posterior(prior, 0.0)
    return _update_prior(prior, informative[0].reduce(informative))


@memoize
def _update_prior(prior: Distribution, observations: tuple[Observation, ...]) -> Posterior:
    """Memoized, so that equal arguments share one posterior and its cached properties."""
    first, *others = observations
    if conjugate := first.update_conjugate(prior):
        posterior = update_prior(conjugate.distribution, others)
        return Posterior(posterior.distribution, conjugate.log_marginal + posterior.log_marginal)
    pooled = first.pool(observations)
    if compute_predictive_p_value(prior, pooled) < _UNDERFLOW:
        raise InputError("the estimate rules it out.", "Correct the count, or widen the estimate.")

    def log_likelihood(value: Array) -> Array:
        return np.sum([each.log_likelihood(value) for each in observations], axis=0)

    # A normal prior extends past the bounds of a probability or a rate, where evidence could lead.
    bounded = clip_distribution(prior, first.upper_bound)
    peak = min(pooled.rate, first.upper_bound)
    return Posterior(*compute_posterior(bounded, log_likelihood, peak, pooled.standard_error))


@memoize
def compute_predictive_p_value(prior: Distribution, observation: Observation) -> float:
    """The smaller of the prior predictive probabilities of a count this high and this low."""
    if observation.effective_exposure <= _UNDERFLOW:
        return float(observation.events <= _UNDERFLOW)
    breakpoints = observation.rate + observation.standard_error * _STANDARD_ERRORS
    rule = prior.build_quadrature(tuple(breakpoints[breakpoints > 0]))
    tails = observation.compute_tail_probabilities(rule.values)
    return min(float(rule.weights @ tail) for tail in tails)
