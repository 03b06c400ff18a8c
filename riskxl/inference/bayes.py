"""Bayes' rule for discrete hypotheses and outcomes."""

import math
from dataclasses import dataclass
from typing import NamedTuple

from riskxl.errors import InputError, format_number

ROUNDING_TOLERANCE = 1e-9  # Tuned: relative, on the bounds of a marginal.
UNIT_SUM_TOLERANCE = 1e-6  # Tuned: absolute, on probabilities that must sum to 1.


class Path(NamedTuple):
    """The probabilities of one (hypothesis, outcome) pair."""

    prior: float
    likelihood: float
    joint: float
    marginal: float
    posterior: float | None


@dataclass(frozen=True)
class ProbabilityTree:
    """Hypotheses with `priors`, and `likelihoods[hypothesis][outcome]`."""

    priors: list[float]
    likelihoods: list[list[float]]

    def __post_init__(self) -> None:
        if len(self.likelihoods) != len(self.priors):
            raise InputError(
                f"likelihoods: {len(self.likelihoods)} rows are given for {len(self.priors)} "
                "priors.",
                "Give a row for each hypothesis and a column for each outcome.",
            )
        _require_unit_sum("priors", self.priors, "hypothesis")
        for row_number, row in enumerate(self.likelihoods, 1):
            _require_unit_sum(f"likelihoods: row {row_number}", row, "outcome")

    def get_paths_to(self, outcome: int) -> list[Path]:
        branches = [(p, row[outcome]) for p, row in zip(self.priors, self.likelihoods, strict=True)]
        marginal = math.fsum(prior * likelihood for prior, likelihood in branches)
        return [
            Path(prior, p, prior * p, marginal, prior * p / marginal if marginal else None)
            for prior, p in branches
        ]


def _require_unit_sum(argument: str, probabilities: list[float], item_name: str) -> None:
    if abs(sum(probabilities) - 1) > UNIT_SUM_TOLERANCE:
        raise InputError(
            f"{argument}: the probabilities add up to {format_number(sum(probabilities))}, not 1.",
            f"Include every {item_name}.",
        )


def compute_binary_posterior(
    prior: float, p_if_true: float, p_if_false: float, observed: bool
) -> float:
    """Compute P(hypothesis | signal), or P(hypothesis | no signal) if not `observed`."""
    tree = ProbabilityTree(
        [prior, 1 - prior], [[p_if_true, 1 - p_if_true], [p_if_false, 1 - p_if_false]]
    )
    posterior = tree.get_paths_to(0 if observed else 1)[0].posterior
    if posterior is None:
        raise InputError(
            f"With prior {format_number(prior)}, p_if_true {format_number(p_if_true)} and "
            f"p_if_false {format_number(p_if_false)}, the signal "
            f"{('never' if observed else 'always')} comes, so what was observed is impossible.",
            "Check the three probabilities.",
        )
    return posterior


def compute_posterior_from_marginal(prior: float, likelihood: float, marginal: float) -> float:
    """Compute prior × likelihood / marginal. An infeasible `marginal` raises InputError."""
    joint = prior * likelihood
    # The signal's probability under the other hypothesis lies between 0 and 1.
    max_marginal = joint + 1 - prior
    if not joint * (1 - ROUNDING_TOLERANCE) <= marginal <= max_marginal * (1 + ROUNDING_TOLERANCE):
        raise InputError(
            f"marginal: {format_number(marginal)} is impossible with prior {format_number(prior)} "
            f"and likelihood {format_number(likelihood)}, which put it between "
            f"{format_number(joint)} and {format_number(max_marginal)}.",
            "Check the three probabilities, or use BAYES_FLIP.",
        )
    if marginal == 0:
        raise InputError(
            "marginal: 0 means that the signal never comes.", "Enter a probability above 0."
        )
    return min(joint / marginal, 1.0)
