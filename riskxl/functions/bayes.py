"""Worksheet functions for Bayesian updating."""

from datetime import date
from typing import Annotated

from riskxl.distributions import Beta, Distribution
from riskxl.errors import InputError
from riskxl.functions import cells
from riskxl.functions.catalogue import Example, worksheet_function
from riskxl.functions.cells import Cell, Rows
from riskxl.functions.kinds import (
    ArgumentKind,
    Count,
    Counts,
    Flag,
    Labels,
    Level,
    NonNegative,
    Positive,
    Probabilities,
    Probability,
    make_range_kind,
    zip_ranges,
)
from riskxl.inference import bayes, drift, rates
from riskxl.inference.updating import EventsInTrials

CATEGORY = "Bayes"

Prior = Annotated[Probability, "The probability that the hypothesis is true, before the evidence."]
Likelihood = Annotated[
    Probability, "The probability of the signal if it is true: the detection rate."
]
_SERIAL_EPOCH = date(1899, 12, 30)


def _read_date(cell: Cell) -> float:
    """Convert a date cell to a serial number. Excel passes a datetime, LibreOffice a number."""
    if isinstance(cell, date):
        return float(cell.toordinal() - _SERIAL_EPOCH.toordinal())
    return cells.read_number(cell)


@worksheet_function("BETA_POST", CATEGORY, Example((75, 1600, 2, 5, "mean"), 0.0479154))
def beta_post(
    events: Annotated[Counts, "How many trials ended in the event, such as clicks."],
    trials: Annotated[Counts, "How many trials there were, such as emails sent."],
    prior_a: Annotated[Positive, "The prior beta's a. Default 1."] = 1,
    prior_b: Annotated[Positive, "The prior beta's b. Default 1."] = 1,
) -> Distribution:
    """The beta distribution of a probability after seeing events in trials. Ranges are pooled.

    Rows in which events and trials are both blank are skipped.
    """
    return rates.compute_beta_posterior(
        zip_ranges("events", events, "trials", trials), prior_a, prior_b
    )


@worksheet_function(
    "BETA_DRIFT", CATEGORY, Example(([75, 81, 70, 77], [1600] * 4, 2, 5, None, "mean"), 305 / 6407)
)
def beta_drift(
    events: Annotated[Counts, "How many trials ended in the event, in each period."],
    trials: Annotated[Counts, "How many trials there were, in each period."],
    prior_a: Annotated[Positive, "The prior beta's a. Default 1."] = 1,
    prior_b: Annotated[Positive, "The prior beta's b. Default 1."] = 1,
    dates: Annotated[
        Annotated[list[float | None], make_range_kind("dates", _read_date)] | None,
        "The date of each period. Default: the rows are evenly spaced, oldest first.",
    ] = None,
) -> Distribution:
    """The beta distribution of a probability today, from periods between which it may have drifted.

    Periods that agree are pooled, as in BETA_POST. If they show drift, older ones are discounted
    by age, with a half-life chosen from the data. Blank rows are skipped.
    """
    periods = zip_ranges("events", events, "trials", trials)
    pooled = rates.compute_beta_posterior(periods, prior_a, prior_b)
    times: list[float] = list(range(len(periods)))
    if dates and any(day is not None for day in dates):
        times = [day for day, _ in zip_ranges("dates", dates, "trials", trials)]
    observed = [index for index, (_, trial_count) in enumerate(periods) if trial_count]
    if len(observed) < 2:
        return pooled
    observations = [EventsInTrials(*periods[index]) for index in observed]
    times = [times[index] for index in observed]
    half_life = drift.choose_half_life(Beta(prior_a, prior_b), observations, times)
    weights = drift.compute_discount_weights(times, half_life)
    weighted_events, weighted_trials = weights @ [periods[index] for index in observed]
    return Beta(
        float(prior_a + weighted_events), float(prior_b + weighted_trials - weighted_events)
    )


@worksheet_function("GAMMA_POST", CATEGORY, Example((3, 4, 2, 1, "mean"), 1))
def gamma_post(
    events: Annotated[Counts, "How many events were seen."],
    years: Annotated[
        list[float | None], make_range_kind("numbers", cells.read_positive), "Over how many years."
    ],
    prior_shape: Annotated[
        Positive, "The prior gamma's shape: the events that it is worth. Default 0.5."
    ] = 0.5,
    prior_years: Annotated[
        NonNegative, "The years that the prior is worth: 1 over its scale. Default 0."
    ] = 0,
) -> Distribution:
    """The gamma distribution of a yearly rate after seeing events in years. Ranges are pooled.

    The result is a frequency for FAIR_ALE. The default prior is Jeffreys', which adds half an
    event, so that quiet years do not give a rate of 0.
    """
    return rates.compute_gamma_posterior(
        zip_ranges("events", events, "years", years), prior_shape, prior_years
    )


@worksheet_function("WILSON_CI", CATEGORY, Example((75, 1600), 0.0583617, (1, 2)))
def wilson_ci(
    events: Annotated[Count, "How many trials ended in the event."],
    trials: Annotated[Count, "How many trials there were."],
    confidence: Annotated[Level, "The interval's confidence. Default 95%."] = 0.95,
) -> tuple[float, float]:
    """The Wilson interval for a probability, which needs no prior: its low and high end in two
    cells.

    Columns of events and trials give an interval in each row.
    """
    return rates.compute_wilson_interval(events, trials, confidence)


@worksheet_function("BAYES_FLIP", CATEGORY, Example((0.02, 0.9, 0.05), 0.268657))
def bayes_flip(
    prior: Prior,
    p_if_true: Likelihood,
    p_if_false: Annotated[
        Probability, "The probability of the signal if it is false: false alarms."
    ],
    observed: Annotated[Flag, "TRUE (the default) if the signal came, FALSE if it did not."] = True,
) -> float:
    """The probability that a hypothesis is true given a signal, such as an intrusion given an
    alert.

    For a chain of independent signals, make each result the prior of the next.
    """
    return bayes.compute_binary_posterior(prior, p_if_true, p_if_false, observed)


@worksheet_function("BAYES_POST", CATEGORY, Example((0.01, 0.98, 0.05), 0.196))
def bayes_post(
    prior: Prior,
    likelihood: Likelihood,
    marginal: Annotated[
        Probability, "The overall probability of the signal, true and false alarms alike."
    ],
) -> float:
    """Bayes' rule from a known overall probability of the signal: prior × likelihood / marginal.

    A marginal that the prior and the likelihood make impossible is refused.
    """
    return bayes.compute_posterior_from_marginal(prior, likelihood, marginal)


@worksheet_function(
    "BAYES_TREE", CATEGORY, Example(([[0.02], [0.98]], [[0.9], [0.05]]), 0.268657, (2, 7))
)
def bayes_tree(
    priors: Annotated[Probabilities, "The probability of each hypothesis. They add up to 100%."],
    likelihoods: Annotated[
        Rows,
        ArgumentKind(
            "range of probabilities",
            lambda rows: cells.read_cells(rows, cells.read_probability),
            is_range=True,
        ),
        "The probability of each outcome (columns) under each hypothesis (rows); a row adds up to "
        "100%. One column is a signal, and no signal is the other outcome.",
    ],
    hypotheses: Annotated[Labels | None, "The names of the hypotheses."] = None,
    outcomes: Annotated[Labels | None, "The names of the outcomes."] = None,
) -> Rows:
    """The whole probability tree and its flip: joint, marginal and posterior probabilities.

    Under a header row there is a row for each path, outcome by outcome, with the columns Outcome,
    Hypothesis, Prior, Likelihood, Joint, Marginal (the outcome's probability) and Posterior (the
    hypothesis's probability given the outcome). An outcome that cannot happen has no posterior.
    """
    if len(likelihoods) == 1 and len(priors) > 1:
        likelihoods = [[likelihood] for likelihood in likelihoods[0]]
    is_signal = len(likelihoods[0]) == 1
    table = [_require_filled("likelihoods", row) for row in likelihoods]
    tree = bayes.ProbabilityTree(
        _require_filled("priors", priors), [[p, 1 - p] for (p,) in table] if is_signal else table
    )
    hypothesis_labels = _get_labels("hypotheses", hypotheses, "Hypothesis", len(priors))
    if is_signal and len(outcomes or []) < 2:
        outcomes = [*(outcomes or ["Signal"]), "No signal"]
    outcome_labels = _get_labels("outcomes", outcomes, "Outcome", len(tree.likelihoods[0]))
    return [
        ["Outcome", "Hypothesis", "Prior", "Likelihood", "Joint", "Marginal", "Posterior"],
        *(
            [
                outcome_label,
                hypothesis_label,
                *path[:-1],
                "" if path.posterior is None else path.posterior,
            ]
            for outcome, outcome_label in enumerate(outcome_labels)
            for hypothesis_label, path in zip(
                hypothesis_labels, tree.get_paths_to(outcome), strict=True
            )
        ),
    ]


def _require_filled(argument: str, probabilities: list[float | None]) -> list[float]:
    if None in probabilities:
        raise InputError(
            f"{argument}: a cell of the range is blank.", "Enter a probability, if only 0."
        )
    return [probability for probability in probabilities if probability is not None]


def _get_labels(argument: str, given: list[str | None] | None, prefix: str, size: int) -> list[str]:
    if given and len(given) != size:
        raise InputError(
            f"{argument}: {len(given)} names are given for {size}.", "Give one for each."
        )
    return [name or f"{prefix} {number}" for number, name in enumerate(given or [""] * size, 1)]
