"""Decompositions of a distribution into summands, mixture branches or lattice masses."""

from functools import singledispatch

import numpy as np

from riskxl.distributions.base import Branches, Distribution
from riskxl.errors import AccuracyError
from riskxl.numerics.discrete_measure import Array
from riskxl.numerics.lattice import Lattice


@singledispatch
def list_summands(distribution: Distribution) -> tuple[Distribution, ...]:
    """Independent terms whose sum is `distribution`. None of them is itself a sum."""
    return (distribution,)


@singledispatch
def list_branches(distribution: Distribution) -> Branches:
    """The weights and components of `distribution` as a finite mixture; empty if it is not one."""
    return ()


@singledispatch
def discretize(distribution: Distribution, lattice: Lattice) -> Array:
    """The mass of `distribution` in each cell of `lattice`, with relative precision."""
    if not distribution.has_closed_form:
        raise AccuracyError(
            "The percentile lies in a gap of the distribution, where it depends on tail "
            "probabilities that this model cannot compute.",
            "Read the tail mean, or a percentile on either side.",
        )
    origin = lattice.get_origin(distribution.support)
    rule = distribution.build_quadrature(origin + lattice.step * np.arange(lattice.cell_count))
    return lattice.bin_points(rule, origin)
