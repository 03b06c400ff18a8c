"""Worksheet functions of the annual loss model."""

from typing import Annotated

from riskxl.distributions import Distribution, Statistic
from riskxl.functions.catalogue import Example, solve_statistic, worksheet_function
from riskxl.functions.kinds import AmountDistribution, Factor, ProbabilityDistribution, Stat
from riskxl.inference.vulnerability import compute_vulnerability
from riskxl.losses import AnnualLoss
from riskxl.numerics.batching import Task

CATEGORY = "Annual loss"
MEAN = Statistic.parse("mean")

Frequency = Annotated[
    AmountDistribution,
    "Threat event frequency, per year: a number (a Poisson rate), a count distribution, or any "
    "other distribution as an uncertain rate.",
]
Loss = Annotated[
    AmountDistribution,
    "Severity, the primary loss per loss event: a number, a range such as 50k to 2M, or a "
    "distribution.",
]
Vulnerability = Annotated[
    ProbabilityDistribution | None,
    "Probability that a threat event becomes a loss event, or its distribution. Default 100%.",
]
SecondaryProbability = Annotated[
    ProbabilityDistribution | None,
    "Probability that a loss event also brings a secondary loss, or its distribution, drawn once a "
    "year. Give secondary_loss with it.",
]
SecondaryLoss = Annotated[
    AmountDistribution | None, "Secondary loss, when there is one. Give secondary_chance with it."
]


@worksheet_function("FAIR_ALE", CATEGORY, Example((3.1, "100k to 1M"), 1_252_404))
def fair_ale(
    frequency: Frequency,
    loss: Loss,
    vulnerability: Vulnerability = None,
    secondary_chance: SecondaryProbability = None,
    secondary_loss: SecondaryLoss = None,
    stat: Annotated[
        Stat,
        "The statistic to return: mean (the default), sd, median, a percentile or VaR (p95), "
        "or TVaR (tvar99). A range of these gives an array.",
    ] = MEAN,
) -> Task[float]:
    """Annualized loss expectancy (ALE), or another statistic of annual loss such as VaR (p99),
    under FAIR (Factor Analysis of Information Risk).

    A year's loss is the sum over its loss events, each with a loss of its own. The statistic is
    computed numerically, not by Monte Carlo simulation, so it is the same at every recalculation.
    """
    annual_loss = AnnualLoss.from_factors(
        frequency, loss, vulnerability, secondary_chance, secondary_loss
    )
    return solve_statistic(annual_loss, stat)


@worksheet_function(
    "FAIR_LOSS", CATEGORY, Example((0.1, 1_000_000, None, None, None, "p95"), 1_000_000)
)
def fair_loss(
    frequency: Frequency,
    loss: Loss,
    vulnerability: Vulnerability = None,
    secondary_chance: SecondaryProbability = None,
    secondary_loss: SecondaryLoss = None,
) -> Distribution:
    """The distribution of a year's total loss, for DIST_EXCEED, DIST_TABLE, DIST_SUM and others."""
    return AnnualLoss.from_factors(frequency, loss, vulnerability, secondary_chance, secondary_loss)


@worksheet_function(
    "FAIR_VULN", CATEGORY, Example(("pert(0.6, 0.85, 0.98)", "pert(0.59, 0.84, 0.97)"), 0.539044)
)
def fair_vuln(
    threat_capability: Annotated[Factor, "The attacker's capability: a number or a distribution."],
    resistance_strength: Annotated[Factor, "The strength of the defences, on the same scale."],
) -> float:
    """Vulnerability: the probability that a threat's capability exceeds the resistance strength.

    The two are independent, and a tie goes to the defences. A range of percentages, such as
    `60% to 90%`, is read as a beta.
    """
    return compute_vulnerability(threat_capability, resistance_strength)
