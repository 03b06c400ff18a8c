"""The mode of a distribution. A family with a closed form registers it with `find_mode`."""

from functools import singledispatch

import numpy as np

from riskxl.distributions.base import Distribution
from riskxl.errors import InputError
from riskxl.numerics.discrete_measure import TIE_TOLERANCE


@singledispatch
def find_mode(distribution: Distribution) -> float:
    """The heaviest atom (the lowest, in a tie), or else the maximiser of the density."""
    atoms = distribution.atoms
    if atoms.mass > 1e-6:
        heaviest = int(np.argmax(atoms.weights * TIE_TOLERANCE >= atoms.weights.max()))
        if atoms.weights[heaviest] < 1 - atoms.mass:
            raise InputError(
                "This has both exact values, such as a year without loss, and a spread of "
                "others, so no one value is its mode.",
                "Ask for the median or the mean.",
            )
        return float(atoms.values[heaviest])
    candidates = np.unique(distribution.build_quadrature().values)
    for _ in range(5):
        peak = int(np.argmax(distribution.pdf(candidates)))
        around = candidates[max(peak - 1, 0) : peak + 2]
        candidates = np.linspace(around[0], around[-1], 33)
    return float(candidates[16])
