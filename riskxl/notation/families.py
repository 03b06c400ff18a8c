"""The notation's family names and argument keywords, which users' workbooks depend on."""

from enum import Enum, auto
from typing import NamedTuple

from riskxl import distributions as d
from riskxl.losses import AnnualLoss


class ParameterKind(Enum):
    """How the text of an argument is parsed."""

    DIMENSIONAL = auto()  # A number in the quantity's units, so 250.000 may be ambiguous.
    DIMENSIONLESS = auto()  # A shape, a logarithm or a probability.
    DISTRIBUTION = auto()  # Of the same quantity as the enclosing distribution.
    AMOUNT_DISTRIBUTION = auto()
    PROBABILITY_DISTRIBUTION = auto()


class Family(NamedTuple):
    """A family's syntax.

    Attributes
    ----------
    distribution_type : type
        Its constructor takes the arguments by position.
    parameters : dict
        The kind of each keyword, in positional order. Empty for a variadic family.
    defaults : dict
        The value of each optional keyword.
    """

    distribution_type: type[d.Distribution]
    parameters: dict[str, ParameterKind] = {}
    defaults: dict[str, float | None] = {}


_SIZE, _SHAPE = ParameterKind.DIMENSIONAL, ParameterKind.DIMENSIONLESS
_NESTED = ParameterKind.DISTRIBUTION
_AMOUNT, _PROBABILITY = ParameterKind.AMOUNT_DISTRIBUTION, ParameterKind.PROBABILITY_DISTRIBUTION

FAMILIES: dict[str, Family] = {
    "lognormal": Family(d.Lognormal, {"mu": _SHAPE, "sigma": _SHAPE}),
    "pareto": Family(d.Pareto, {"alpha": _SHAPE, "xm": _SIZE}),
    "gpd": Family(d.Gpd, {"xi": _SHAPE, "scale": _SIZE, "threshold": _SIZE}),
    "gamma": Family(d.Gamma, {"shape": _SHAPE, "scale": _SIZE}),
    "weibull": Family(d.Weibull, {"shape": _SHAPE, "scale": _SIZE}),
    "pert": Family(
        d.Pert, {"min": _SIZE, "mode": _SIZE, "max": _SIZE, "gamma": _SHAPE}, {"gamma": 4.0}
    ),
    "triangular": Family(d.Triangular, {"min": _SIZE, "mode": _SIZE, "max": _SIZE}),
    "uniform": Family(d.Uniform, {"min": _SIZE, "max": _SIZE}),
    "normal": Family(d.Normal, {"mean": _SIZE, "sd": _SIZE}),
    "beta": Family(d.Beta, {"a": _SHAPE, "b": _SHAPE}),
    "quantiles": Family(d.Quantiles),
    "probability_quantiles": Family(d.ProbabilityQuantiles),
    "poisson": Family(d.Poisson, {"mean": _SIZE}),
    "negbin": Family(d.NegBin, {"mean": _SIZE, "k": _SHAPE}),
    "binomial": Family(d.Binomial, {"n": _SIZE, "p": _SHAPE}),
    "bernoulli": Family(d.Bernoulli, {"p": _SHAPE}),
    "count_table": Family(d.CountTable),
    "zero_inflated": Family(d.ZeroInflated, {"p0": _SHAPE, "count": _NESTED}),
    "mixture": Family(d.Mixture),
    "splice": Family(d.Splice, {"body": _NESTED, "threshold": _SIZE, "tail": _NESTED}),
    "above": Family(d.Above, {"dist": _NESTED, "threshold": _SIZE}),
    "truncate": Family(d.Between, {"dist": _NESTED, "low": _SIZE, "high": _SIZE}),
    "min": Family(d.Capped, {"dist": _NESTED, "amount": _NESTED}),
    "max": Family(d.Floored, {"dist": _NESTED, "amount": _NESTED}),
    "sum": Family(d.Sum),
    "product": Family(d.Product),
    "fair": Family(
        AnnualLoss,
        {
            "frequency": _AMOUNT,
            "loss": _AMOUNT,
            "vulnerability": _PROBABILITY,
            "secondary_chance": _PROBABILITY,
            "secondary_loss": _AMOUNT,
        },
        {"vulnerability": None, "secondary_chance": None, "secondary_loss": None},
    ),
}
