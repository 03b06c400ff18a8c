"""Immutable distributions: parametric families, derived distributions and operations on them."""

from riskxl.distributions import conditioning, ties  # They register the inverter's fallbacks.
from riskxl.distributions.affine import apply_affine, scale_distribution, shift_distribution
from riskxl.distributions.base import Distribution
from riskxl.distributions.continuous import Continuous
from riskxl.distributions.derived.above import Above
from riskxl.distributions.derived.limits import Between, Capped, Floored
from riskxl.distributions.derived.mixture import Mixture
from riskxl.distributions.derived.posterior import compute_posterior
from riskxl.distributions.derived.product import Product
from riskxl.distributions.derived.splice import Splice
from riskxl.distributions.derived.sum import Sum
from riskxl.distributions.derived.tabulated import Tabulated
from riskxl.distributions.discrete import Constant
from riskxl.distributions.families.beta import Beta
from riskxl.distributions.families.bounded import Pert, Triangular, Uniform
from riskxl.distributions.families.count_table import CountTable
from riskxl.distributions.families.counts import Bernoulli, Binomial, NegBin, Poisson, ZeroInflated
from riskxl.distributions.families.gamma import Gamma
from riskxl.distributions.families.gpd import Gpd
from riskxl.distributions.families.lognormal import Lognormal
from riskxl.distributions.families.normal import Normal
from riskxl.distributions.families.pareto import Pareto
from riskxl.distributions.families.quantiles import ProbabilityQuantiles, Quantiles
from riskxl.distributions.families.weibull import Weibull
from riskxl.distributions.mode import find_mode
from riskxl.distributions.statistic import Statistic
from riskxl.distributions.thinning import thin_count, thin_frequency
from riskxl.distributions.truncation import truncate
from riskxl.distributions.validation import require_amount, require_probability
from riskxl.numerics.discrete_measure import DiscreteMeasure

__all__ = [
    "Above",
    "Bernoulli",
    "Beta",
    "Between",
    "Binomial",
    "Capped",
    "Constant",
    "Continuous",
    "CountTable",
    "DiscreteMeasure",
    "Distribution",
    "Floored",
    "Gamma",
    "Gpd",
    "Lognormal",
    "Mixture",
    "NegBin",
    "Normal",
    "Pareto",
    "Pert",
    "Poisson",
    "ProbabilityQuantiles",
    "Product",
    "Quantiles",
    "Splice",
    "Statistic",
    "Sum",
    "Tabulated",
    "Triangular",
    "Uniform",
    "Weibull",
    "ZeroInflated",
    "apply_affine",
    "compute_posterior",
    "conditioning",
    "find_mode",
    "require_amount",
    "require_probability",
    "scale_distribution",
    "shift_distribution",
    "thin_count",
    "thin_frequency",
    "ties",
    "truncate",
]
