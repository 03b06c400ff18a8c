"""Binomial thinning: the count of events that each pass an independent trial."""

from functools import singledispatch

from riskxl.distributions.affine import scale_distribution
from riskxl.distributions.base import Distribution
from riskxl.distributions.derived.mixed_counts import MixedPoisson, ThinnedCount
from riskxl.distributions.derived.mixture import Mixture
from riskxl.distributions.derived.product import Product
from riskxl.distributions.derived.sum import Sum
from riskxl.distributions.discrete import Constant
from riskxl.distributions.families.count_table import CountTable
from riskxl.distributions.families.counts import Bernoulli, Binomial, NegBin, Poisson, ZeroInflated
from riskxl.distributions.families.gamma import Gamma


@singledispatch
def thin_count(frequency: Distribution, probability: Distribution) -> Distribution:
    """The number of events that are retained, each with the same `probability`.

    Parameters
    ----------
    frequency : Distribution
        A count of events, or the rate of a Poisson count.
    probability : Distribution
        Drawn once, and shared by all events.
    """
    if frequency.is_count:
        return frequency if probability.support == (1, 1) else ThinnedCount(frequency, probability)
    return MixedPoisson.from_rate(Product.from_factors(frequency, probability))


@singledispatch
def thin_frequency(frequency: Distribution, multiplier: float) -> Distribution:
    """Retain the fraction `multiplier` of events: thin a count, or scale a rate."""
    if frequency.is_count:
        return thin_count(frequency, Constant(multiplier))
    return scale_distribution(frequency, multiplier)


@thin_frequency.register(Sum)
def _thin_sum_frequency(distribution: Sum, multiplier: float) -> Distribution:
    if not distribution.is_count:
        return scale_distribution(distribution, multiplier)
    counts = (part if part.is_count else Binomial(part.mean, 1) for part in distribution.parts)
    return Sum(tuple(thin_frequency(count, multiplier) for count in counts))


@thin_count.register(CountTable)
def _thin_count_table(distribution: CountTable, probability: Distribution) -> Distribution:
    if probability.support[0] == probability.support[1]:
        return distribution.thin(probability.mean)
    return ThinnedCount(distribution, probability)


@thin_count.register(MixedPoisson)
def _thin_mixed_poisson_count(
    distribution: MixedPoisson, probability: Distribution
) -> Distribution:
    return thin_count(distribution.rate, probability)


@thin_count.register(Mixture)
def _thin_mixture_count(distribution: Mixture, probability: Distribution) -> Distribution:
    return distribution.map_parts(lambda part: thin_count(part, probability))


@thin_frequency.register(Mixture)
def _thin_mixture_frequency(distribution: Mixture, multiplier: float) -> Distribution:
    return distribution.map_parts(lambda part: thin_frequency(part, multiplier))


@thin_count.register(Poisson)
def _thin_poisson_count(distribution: Poisson, probability: Distribution) -> Distribution:
    return thin_count(Constant(distribution.mean), probability)


@thin_count.register(NegBin)
def _thin_neg_bin_count(distribution: NegBin, probability: Distribution) -> Distribution:
    if not distribution.mean or probability.support[0] == probability.support[1]:
        return NegBin(distribution.mean * probability.mean, distribution.k)
    return thin_count(Gamma(distribution.k, distribution.mean / distribution.k), probability)


@thin_count.register(Binomial)
def _thin_binomial_count(distribution: Binomial, probability: Distribution) -> Distribution:
    if distribution.n <= 1 or probability.support[0] == probability.support[1]:
        return Binomial(distribution.n, distribution.p * probability.mean)
    return thin_count.dispatch(Distribution)(distribution, probability)


@thin_count.register(Bernoulli)
def _thin_bernoulli_count(distribution: Bernoulli, probability: Distribution) -> Distribution:
    return Bernoulli(distribution.p * probability.mean)


@thin_count.register(ZeroInflated)
def _thin_zero_inflated_count(
    distribution: ZeroInflated, probability: Distribution
) -> Distribution:
    return ZeroInflated(distribution.p0, thin_count(distribution.count, probability))
