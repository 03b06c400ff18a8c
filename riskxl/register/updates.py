"""The record of each update: what was seen, the estimate before and after, and any conflict."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from math import inf

from riskxl.diagnostics import Diagnostic, Severity
from riskxl.distributions import Distribution, Product
from riskxl.distributions.affine import scale_distribution
from riskxl.distributions.derived.complement import build_complement
from riskxl.errors import InputError
from riskxl.inference.updating import Observation, compute_predictive_p_value, update_prior
from riskxl.notation.formatting import format_compact, format_percent
from riskxl.register.evidence_series import EvidenceSeries, format_half_life
from riskxl.register.model import Control, Factor, Risk
from riskxl.register.multipliers import Multiplier
from riskxl.register.posterior import ModelPosterior, mix_products

CONFLICT_LEVEL = 0.005  # Tuned, for one tail: a calibrated estimate is flagged 1% of the time.

type Check = tuple[str, Distribution, EvidenceSeries, Observation]


@dataclass(frozen=True, eq=False)
class EvidenceUpdate(ABC):
    """One estimate of `risk`, pooled over its models before (`priors`) and after (`posteriors`)."""

    risk: Risk
    factor: Factor
    priors: tuple[ModelPosterior, ...]
    posteriors: tuple[ModelPosterior, ...]
    multipliers: tuple[Multiplier, ...]  # Of the controls in place on the estimate.
    half_life: float  # In years; inf if nothing was discounted.

    @property
    def factors(self) -> tuple[Factor, ...]:
        """The estimate is their product."""
        return (self.factor,)

    @property
    def subject(self) -> str:
        return " × ".join(self.factors)

    @property
    def is_fraction(self) -> bool:
        return self.factor.is_probability

    @cached_property
    def prior(self) -> Distribution:
        """Uncontrolled."""
        return mix_products(self.priors, self.factors)

    @cached_property
    def posterior(self) -> Distribution:
        """Uncontrolled."""
        return mix_products(self.posteriors, self.factors)

    @cached_property
    def before(self) -> Distribution:
        """`prior` with today's controls."""
        return mix_products(self.priors, self.factors, self.multipliers)

    @cached_property
    def after(self) -> Distribution:
        """`posterior` with today's controls."""
        return mix_products(self.posteriors, self.factors, self.multipliers)

    @property
    @abstractmethod
    def observation_text(self) -> str:
        """What was seen."""

    @cached_property
    def prior_data_conflict(self) -> Diagnostic | None:
        """A warning if the estimate made what was seen very unlikely; otherwise None."""
        return None

    def format_value(self, value: float) -> str:
        return format_percent(value) if self.is_fraction else format_compact(value)

    def describe_estimate(self, estimate: Distribution) -> str:
        """`before` or `after` as its mean, and its 5th to 95th percentile."""
        format_value = self.format_value
        low, high = estimate.quantile(0.05), estimate.quantile(0.95)
        return f"{format_value(estimate.mean)} ({format_value(low)} to {format_value(high)})"


def format_odds(p_value: float) -> str:
    if p_value <= 1e-6:
        return "under 1 in a million"
    return f"1 in {float(f'{1 / p_value:.2g}'):,.0f}"


@dataclass(frozen=True, eq=False)
class CountUpdate(EvidenceUpdate):
    """A rate or a probability, from `series`. `surplus` warns of incidents that it left out."""

    series: EvidenceSeries
    note: str = ""
    surplus: Diagnostic | None = None

    @property
    def of_loss_events(self) -> bool:
        return self.series.of_loss_events

    @property
    def factors(self) -> tuple[Factor, ...]:
        return self.series.factors

    @property
    def observation_text(self) -> str:
        """The total count, and whether its rows were pooled or discounted."""
        series, text = self.series, self.series.format_total()
        if self.half_life < inf:
            text += f", discounted by age (half-life {format_half_life(self.half_life)})"
        elif len(series.rows) > 1 and not series.is_log_only:
            text += ", pooled"
        return f"{text} ({self.note})" if self.note else text

    @cached_property
    def prior_data_conflict(self) -> Diagnostic | None:
        for name, estimate, rows, observation in self._iter_checks():
            p_value = compute_predictive_p_value(estimate, observation)
            if p_value < CONFLICT_LEVEL:
                multiplier = 1.0 if rows.log_row_count else observation.multiplier
                adjusted = self.before if rows.log_row_count else estimate
                return rows.create_diagnostic(
                    Severity.WARNING,
                    f"is very unlikely ({format_odds(p_value)}) given {name} of {self.subject} for "
                    f"risk {self.risk.id}, "
                    f"{self.describe_estimate(scale_distribution(adjusted, multiplier))}.",
                    "Check the count, then the estimate.",
                )
        return self.surplus

    def _iter_checks(self) -> Iterator[Check]:
        series = self.series
        for estimate, observation in list_predictions(self.prior, series, self.half_life):
            yield "the estimate", estimate, series, observation
        # A total would hide one new row of Evidence that conflicts with the rest.
        if len(series.rows) > 1 and not (series.log_row_count or series.uncertain_multipliers):
            earlier, latest = series.select_rows(slice(-1)), series.select_rows(slice(-1, None))
            observations = series.discount_observations(earlier.choose_half_life(self.prior))
            try:
                informed = update_prior(self.prior, observations[:-1]).distribution
            except InputError:  # The earlier rows alone have a negligible likelihood.
                yield "the estimate", self.prior, earlier, earlier.total
            else:
                yield "the estimate with its earlier evidence", informed, latest, latest.total


def list_predictions(
    prior: Distribution, series: EvidenceSeries, half_life: float
) -> list[tuple[Distribution, Observation]]:
    """The total under each set of uncertain multipliers, with `prior` times those multipliers.

    A row during which such a multiplier took effect is left out.
    """
    if not (uncertain := series.uncertain_multipliers):
        return [(prior, series.total.pool(series.discount_observations(half_life)))]
    groups: dict[tuple[Distribution, ...], list[Observation]] = {}
    for scale, observation in series.pool_by_scale(half_life).items():
        if len(scale.monomials) == 1:
            parts = tuple(each.distribution for key, each in uncertain.items() if key in scale.keys)
            scaled = replace(observation, multiplier=scale.monomials[0][0])
            groups.setdefault(parts, []).append(scaled)
    return [
        (Product.from_factors(prior, *parts), group[0].pool(group))
        for parts, group in groups.items()
    ]


@dataclass(frozen=True, eq=False)
class ReductionUpdate(EvidenceUpdate):
    """The reduction of `factor` by the control of the only one of `multipliers`."""

    @property
    def control(self) -> Control:
        return self.multipliers[0].control

    @property
    def subject(self) -> str:
        return f"Reduction of {self.factor} by {self.control.id}"

    @property
    def is_fraction(self) -> bool:
        return True

    @cached_property
    def prior(self) -> Distribution:
        return self.multipliers[0].reduction

    @cached_property
    def posterior(self) -> Distribution:
        return build_complement(mix_products(self.posteriors, (), self.multipliers))

    @cached_property
    def before(self) -> Distribution:
        return self.prior

    @cached_property
    def after(self) -> Distribution:
        return self.posterior

    @property
    def observation_text(self) -> str:
        return "the counts since the control started"
