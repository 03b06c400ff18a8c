import numpy as np
import pytest
from scipy import stats

from riskxl.numerics.lattice import Lattice


@pytest.mark.parametrize("cell_count", [700, 2000, 2500, 3300])
def test_convolution_keeps_relative_precision_and_accumulates_overflow(cell_count):
    counts = np.arange(4000)
    terms = [stats.poisson.pmf(counts, mean) for mean in (600, 1300)]
    actual = Lattice(1.0, cell_count).convolve_masses(terms)
    total = stats.poisson(1900)
    expected = np.append(total.pmf(counts[: cell_count - 1]), total.sf(cell_count - 2))
    np.testing.assert_allclose(actual, expected, rtol=1e-9, atol=1e-260)
