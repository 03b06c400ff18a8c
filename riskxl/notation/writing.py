"""Serialisation of distributions as notation."""

from functools import singledispatch

from riskxl.distributions import Constant, Distribution, Mixture, Product, Sum
from riskxl.distributions.continuous import Affine
from riskxl.distributions.decomposition import list_branches
from riskxl.distributions.discrete import Discrete
from riskxl.errors import InputError
from riskxl.notation.numbers import AMBIGUOUS_POINT


def write_distribution(distribution: Distribution) -> str:
    """Serialise `distribution` losslessly, with named arguments, independent of the locale.

    Raises
    ------
    InputError
        If `distribution` has no family in the notation.
    """
    if isinstance(distribution, Constant):
        text = _write_argument(distribution.value)
        # Outside a call, 100.125 would be refused as ambiguous; 100.1250 is not.
        return f"{text}0" if AMBIGUOUS_POINT.fullmatch(text.lstrip("-")) else text
    if not distribution.family:
        return write_distribution(_convert_to_family(distribution))
    arguments = (
        f"{name}={_write_argument(value)}" if name else _write_argument(value)
        for name, value in distribution.arguments
    )
    return f"{distribution.family}({', '.join(arguments)})"


@singledispatch
def _convert_to_family(distribution: Distribution) -> Distribution:
    """An equivalent of `distribution`, which has no family, in one that the notation has."""
    raise InputError("This distribution is numerical and has no text.", "Ask for a statistic.")


@_convert_to_family.register(Affine)
def _convert_affine(distribution: Affine) -> Distribution:
    scaled = Product((Constant(distribution.scale), distribution.base))
    return Sum((scaled, Constant(distribution.shift))) if distribution.shift else scaled


@_convert_to_family.register(Discrete)
def _convert_discrete(distribution: Discrete) -> Distribution:
    return Mixture.from_weighted_parts(list_branches(distribution))


def _write_argument(value: float | Distribution) -> str:
    if isinstance(value, Constant):
        return _write_argument(value.value)
    if isinstance(value, Distribution):
        return write_distribution(value)
    return repr(float(value) + 0.0).removesuffix(".0")
