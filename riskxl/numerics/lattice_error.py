"""Bounds on the error from treating a sum of many discrete terms as having a density.

Round amounts sum to a coarse lattice. Incommensurate amounts sum to atoms so dense that a coarse
Fourier grid approximates them well.
"""

from collections.abc import Sequence

import numpy as np

from riskxl.numerics.discrete_measure import DiscreteMeasure, find_common_unit
from riskxl.numerics.laplace_grid import TILT, LaplaceGrid

_PROBED_TERMS = 2**17  # Tuned: the number of frequencies at which the bound is evaluated.


def bound_lattice_error_by_frequency(parts: Sequence[DiscreteMeasure], period: float) -> np.ndarray:
    """For each term count, a bound on the quantile error from omitting all higher frequencies.

    Adjacent atoms of masses m and m' at distance d bound the modulus of their part's transform by
    exp(-m m' (1 - cos wd)). The exponents of `parts` add, so one transform bounds the product.
    """
    distances = DiscreteMeasure.from_weighted_parts(
        (1.0, _compute_atom_spectrum(part, period)) for part in parts if len(part) > 1
    )
    complement = LaplaceGrid(period, _PROBED_TERMS).transform_atoms(distances).real
    modulus = np.exp(complement[0] - complement[:-1])
    shifts = modulus * period / np.maximum(np.arange(_PROBED_TERMS), 1) / 2
    unprobed = max(
        find_common_unit(distances.values) / 2, np.median(modulus) * period / _PROBED_TERMS
    )
    return np.maximum(np.maximum.accumulate(shifts[::-1])[::-1], unprobed)


def _compute_atom_spectrum(atoms: DiscreteMeasure, period: float) -> DiscreteMeasure:
    """Distances between adjacent atoms, weighted by their masses and the remaining tilt."""
    tilt = np.exp(-2 * TILT / period * np.maximum(atoms.values[:-1], 0))
    return DiscreteMeasure(np.diff(atoms.values), atoms.weights[:-1] * atoms.weights[1:] * tilt)
