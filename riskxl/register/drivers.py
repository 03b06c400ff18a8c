"""Each risk's contribution to the portfolio's TVaR."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from math import fsum

from riskxl.losses.simulation.simulated_loss import compute_standard_error
from riskxl.numerics.discrete_measure import Array
from riskxl.register.assessment import Assessment
from riskxl.register.model import Risk


@dataclass(frozen=True)
class Contribution:
    """A risk's expected loss, and its average loss in the portfolio's worst 1% of years."""

    risk: Risk
    mean: float
    tail: float
    tail_by_batch: Array

    @property
    def tail_error(self) -> float:
        return compute_standard_error(self.tail_by_batch)


@dataclass(frozen=True)
class Subtotal:
    """The summed contributions of the `risks` risks that have the label `name`."""

    name: str
    risks: int
    mean: float
    tail: float
    tail_error: float

    @classmethod
    def from_contributions(cls, name: str, parts: Sequence[Contribution]) -> Subtotal:
        error = compute_standard_error(sum(part.tail_by_batch for part in parts))
        mean, tail = fsum(part.mean for part in parts), fsum(part.tail for part in parts)
        return cls(name, len(parts), mean, tail, error)


def compute_contributions(assessment: Assessment) -> tuple[Contribution, ...]:
    """Each risk's contribution, in descending order. They sum to the portfolio's tvar99."""
    parts = assessment.model.compute_tail_contributions(0.99)
    contributions = (
        Contribution(a.risk, a.measures.mean, float(parts[a.risk.id][0]), parts[a.risk.id][1:])
        for a in assessment.risks
    )
    return tuple(sorted(contributions, key=lambda each: (-each.tail, each.risk.id)))


def compute_subtotals(
    parts: Iterable[Contribution], label: Callable[[Risk], str]
) -> tuple[Subtotal, ...]:
    """Sum `parts` by case-insensitive `label`, in descending order of expected loss."""
    by_label = defaultdict(list)
    for part in parts:
        by_label[label(part.risk).casefold()].append(part)
    totals = (
        Subtotal.from_contributions(label(group[0].risk), group) for group in by_label.values()
    )
    return tuple(sorted(totals, key=lambda total: (-total.mean, total.name)))
