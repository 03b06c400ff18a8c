"""A count with a stated probability for each number of events."""

from dataclasses import dataclass
from functools import cached_property
from math import fsum
from typing import Any

import numpy as np

from riskxl.distributions.base import Distribution
from riskxl.distributions.counting import compute_pgf_complement
from riskxl.distributions.delegating import DelegatingDistribution
from riskxl.distributions.discrete import Discrete
from riskxl.distributions.domains import PROBABILITY
from riskxl.errors import InputError, format_number
from riskxl.numerics.discrete_measure import ComplexArray, DiscreteMeasure

MAX_TABLE_LENGTH = 1000  # Tuned.
_SUM_TOLERANCE = 1e-6  # As for a mixture's weights.


@dataclass(frozen=True)
class CountTable(DelegatingDistribution):
    """P(N = n) = `probabilities`[n]."""

    probabilities: tuple[float, ...]

    family = "count_table"

    def __post_init__(self) -> None:
        if not 1 <= len(self.probabilities) <= MAX_TABLE_LENGTH:
            raise InputError(
                f"count_table has {len(self.probabilities):,} probabilities.",
                f"Give 1 to {MAX_TABLE_LENGTH:,}: those of 0, 1, 2, ... events.",
            )
        total = fsum(
            PROBABILITY.check(f"count_table p{count}", probability)
            for count, probability in enumerate(self.probabilities)
        )
        if abs(total - 1) > _SUM_TOLERANCE:
            raise InputError(
                f"count_table's probabilities add up to {format_number(total)}.",
                "Make them add up to 1, starting with the probability of 0 events.",
            )

    @classmethod
    def from_arguments(cls, *arguments: Any, **named: Any) -> Distribution:
        if any(argument.support[0] != argument.support[1] for argument in arguments):
            raise InputError("count_table takes numbers only.", "Replace each range by a number.")
        return cls(tuple(argument.mean for argument in arguments))

    @property
    def arguments(self) -> tuple[tuple[str, float | Distribution], ...]:
        return tuple(("", probability) for probability in self.probabilities)

    @cached_property
    def delegate(self) -> Distribution:
        weights = np.divide(self.probabilities, fsum(self.probabilities))
        return Discrete(
            DiscreteMeasure(np.arange(len(weights), dtype=float), weights).select(weights > 0)
        )

    @property
    def is_count(self) -> bool:
        return True

    @property
    def lattice_span(self) -> float:
        return 1.0

    def thin(self, probability: float) -> CountTable:
        """The count of the events that are retained, each with `probability`."""
        thinned = np.array(self.probabilities[-1:])
        for mass in reversed(self.probabilities[:-1]):  # Horner's rule on the generating function.
            thinned = np.convolve(thinned, [1 - probability, probability])
            thinned[0] += mass
        return CountTable(tuple(np.minimum(thinned, 1).tolist()))


@compute_pgf_complement.register(CountTable)
def _compute_count_table_pgf_complement(
    count: CountTable, complement: ComplexArray
) -> ComplexArray:
    # 1 - E[z^N] = (1 - z) x the sum of P(N > n) z^n, which has no cancellation.
    tails = count.sf(np.arange(len(count.probabilities), dtype=float))
    return complement * np.polyval(tails[::-1], 1 - complement)
