"""The count of events over a horizon of several years, with its parameters drawn once."""

from functools import singledispatch

from riskxl.distributions import (
    Bernoulli,
    Binomial,
    DiscreteMeasure,
    Distribution,
    NegBin,
    Poisson,
    Product,
    Sum,
    scale_distribution,
    thin_count,
)
from riskxl.distributions.derived.mixed_counts import MixedPoisson, ThinnedCount
from riskxl.distributions.derived.product import clip_distribution
from riskxl.distributions.discrete import Discrete
from riskxl.distributions.gauss_rule import build_gauss_rule

_MAX_BOUNDED_COUNT = 100  # Tuned: above it, composite quadrature is as quick.


def multiply_frequency(frequency: Distribution, multiplier: Distribution) -> Distribution:
    """Scale a rate, or thin a count, by an uncertain `multiplier` that is drawn once."""
    if not frequency.is_count:
        return Product.from_factors(frequency, multiplier)
    if isinstance(frequency, Poisson | NegBin | MixedPoisson | ThinnedCount):
        return thin_count(frequency, multiplier)
    # `thin_count` would simplify these for one year, and lose what the years have in common.
    return ThinnedCount(frequency, multiplier)


@thin_count.register(ThinnedCount)
def _thin_thinned_count(count: ThinnedCount, probability: Distribution) -> Distribution:
    """Multiply the probabilities, which avoids a nested quadrature."""
    return ThinnedCount(count.count, Product.from_factors(count.probability, probability))


def count_hits(frequency: Distribution, probability: Distribution) -> Distribution:
    """`thin_count`, with a short exact rule for an uncertain probability of a bounded count."""
    hits = thin_count(frequency, probability)
    if not isinstance(hits, ThinnedCount) or hits.count.support[1] > _MAX_BOUNDED_COUNT:
        return hits
    if hits.probability.support[0] == hits.probability.support[1]:
        return hits
    # A Gauss rule of m nodes is exact for up to 2m - 1 events.
    rule = build_gauss_rule(hits.probability, int(hits.count.support[1]) // 2 + 2)
    nodes = DiscreteMeasure(rule.values.clip(0, 1), rule.weights / rule.mass).merge_ties()
    return ThinnedCount(hits.count, Discrete(nodes))


def extend_probability(probability: Distribution, years: int) -> Distribution:
    """The count of years with an event, of `years` that share one annual `probability`."""
    if years == 1:
        return Bernoulli(probability.mean)
    return thin_count(Binomial(years, 1.0), clip_distribution(probability, 1))


def extend_frequency(frequency: Distribution, years: int) -> Distribution:
    """The rate or count over `years`. A rate is drawn once, and any other count each year."""
    if years == 1:
        return frequency
    if frequency.is_count:
        return _extend_count(frequency, years)
    return scale_distribution(frequency, years)


@singledispatch
def _extend_count(count: Distribution, years: int) -> Distribution:
    return Sum((count,) * years)


@_extend_count.register(Poisson)
def _extend_poisson(count: Poisson, years: int) -> Distribution:
    return Poisson(count.mean * years)


@_extend_count.register(NegBin)
def _extend_neg_bin(count: NegBin, years: int) -> Distribution:
    return NegBin(count.mean * years, count.k)


@_extend_count.register(MixedPoisson)
def _extend_mixed_poisson(count: MixedPoisson, years: int) -> Distribution:
    return MixedPoisson(scale_distribution(count.rate, years))


@_extend_count.register(Binomial)
def _extend_binomial(count: Binomial, years: int) -> Distribution:
    return Binomial(count.n * years, count.p)


@_extend_count.register(Bernoulli)
def _extend_bernoulli(count: Bernoulli, years: int) -> Distribution:
    return Binomial(years, count.p)


@_extend_count.register(ThinnedCount)
def _extend_thinned_count(count: ThinnedCount, years: int) -> Distribution:
    return thin_count(_extend_count(count.count, years), count.probability)
