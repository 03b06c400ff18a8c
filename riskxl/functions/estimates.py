"""Worksheet functions that turn an expert's estimate into a distribution."""

from typing import Annotated

from riskxl.distributions import Beta, Distribution, Lognormal
from riskxl.functions.catalogue import Example, worksheet_function
from riskxl.functions.kinds import Level, NonNegative, Positive, Probability

CATEGORY = "Estimates"

FirstLevel = Annotated[Level, "The probability of a value at or below x1: 50% for the median."]
SecondLevel = Annotated[Level, "The probability of a value at or below x2: 95% for a 1-in-20 case."]


@worksheet_function(
    "LOGN_FROM_Q", CATEGORY, Example((50_000, 0.5, 2_000_000, 0.95, "mean"), 618_210.24)
)
def logn_from_q(
    x1: Annotated[Positive, "An amount, such as the median loss."],
    p1: FirstLevel,
    x2: Annotated[Positive, "Another amount, such as a bad case."],
    p2: SecondLevel,
) -> Distribution:
    """The lognormal distribution through two quantiles, such as a median and a bad case."""
    return Lognormal.from_quantiles(x1, p1, x2, p2)


@worksheet_function(
    "LOGN_FROM_CI", CATEGORY, Example((100_000, 1_000_000, 0.9, "median"), 316_227.77)
)
def logn_from_ci(
    low: Annotated[Positive, "The low end of the interval."],
    high: Annotated[Positive, "The high end of the interval."],
    confidence: Annotated[
        Level, "The probability of a value between them. Default 90%: the 5th and 95th percentiles."
    ] = 0.9,
) -> Distribution:
    """The lognormal distribution that lies between low and high with the given confidence."""
    return Lognormal.from_interval(low, high, confidence)


@worksheet_function("LOGN_FROM_MEAN", CATEGORY, Example((100, 10, "sigma"), 0.0997513))
def logn_from_mean(
    mean: Annotated[Positive, "The mean of the amounts themselves, not of their logarithms."],
    sd: Annotated[NonNegative, "The standard deviation of the amounts."],
) -> Distribution:
    """The lognormal distribution with a given mean and standard deviation."""
    return Lognormal.from_moments(mean, sd)


@worksheet_function("BETA_FROM_Q", CATEGORY, Example((0.5, 0.25, 0.9, 0.81, "mean"), 2 / 3))
def beta_from_q(
    x1: Annotated[Level, "A value of the uncertain probability, such as 2%."],
    p1: FirstLevel,
    x2: Annotated[Level, "Another value of it, such as 10%."],
    p2: SecondLevel,
) -> Distribution:
    """The beta distribution of an uncertain probability, through two quantiles."""
    return Beta.from_quantiles(x1, p1, x2, p2)


@worksheet_function("BETA_FROM_RATE", CATEGORY, Example((0.05, 100, "mean"), 6 / 102))
def beta_from_rate(
    rate: Annotated[Probability, "A benchmark rate, such as 5% of clicks leading to a breach."],
    weight: Annotated[NonNegative, "How many of your own trials it is worth. Default 100."] = 100,
) -> Distribution:
    """A beta prior whose most likely value is a benchmark rate.

    It is beta(1 + weight × rate, 1 + weight × (1 − rate)). Pass its `a` and `b` to BETA_POST.
    """
    return Beta(1 + weight * rate, 1 + weight * (1 - rate))
