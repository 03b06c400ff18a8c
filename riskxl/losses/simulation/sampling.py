"""Seeded sampling whose result does not depend on the number of threads."""

import hashlib
from collections.abc import Iterator

import numpy as np

from riskxl.distributions import Distribution
from riskxl.errors import InputError
from riskxl.numerics.discrete_measure import Array
from riskxl.numerics.threads import map_in_threads

MAX_DRAWS = 2e10  # Tuned for run time.
_YEARS_PER_BLOCK = 2**15  # Tuned. Changing it changes every sample.


def create_rng(seed: int, key: str, block: int = 0) -> np.random.Generator:
    """A generator whose stream depends only on `seed`, `key` and `block`."""
    digest = hashlib.sha256(f"{seed}:{block}:{key}".encode(errors="surrogatepass")).digest()
    return np.random.Generator(np.random.SFC64(int.from_bytes(digest)))


def simulate(
    distribution: Distribution, years: int, seed: int, key: str = "", threads: int | None = None
) -> Array:
    """Draw a reproducible sample from a distribution.

    Parameters
    ----------
    distribution : Distribution
        The distribution to sample.
    years : int
        The sample size.
    seed : int
        The seed of the random numbers.
    key : str, optional
        Selects one of the independent streams of `seed`.
    threads : int, optional
        The number of threads. Each block has its own stream, so the result is the same for any.

    Returns
    -------
    ndarray
        The draws.

    Raises
    ------
    InputError
        If the sample needs more than `MAX_DRAWS` random variates.
    """
    blocks = iter_sample_blocks(distribution, years, seed, key, threads)
    result = np.empty(years)
    for start, block in zip(range(0, years, _YEARS_PER_BLOCK), blocks, strict=True):
        result[start : start + _YEARS_PER_BLOCK] = block
    return result


def iter_sample_blocks(
    distribution: Distribution, years: int, seed: int, key: str = "", threads: int | None = None
) -> Iterator[Array]:
    """The draws of `simulate` in consecutive blocks. Threads draw ahead of the consumer."""
    if years * distribution.variates_per_sample > MAX_DRAWS:
        raise InputError(
            f"Simulating {years:,} years of this would take over {MAX_DRAWS:,.0f} random draws.",
            "Ask for fewer, or for exact statistics.",
        )

    def draw_block(start: int) -> Array:
        rng = create_rng(int(seed), key, start // _YEARS_PER_BLOCK)
        size = min(_YEARS_PER_BLOCK, years - start)
        return np.asarray(distribution.sample(rng, size), dtype=float)

    return map_in_threads(draw_block, range(0, years, _YEARS_PER_BLOCK), threads)
