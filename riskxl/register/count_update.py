"""Updates a risk's models from one series of counts."""

from collections.abc import Hashable, Sequence
from contextlib import suppress
from dataclasses import replace
from math import fsum, inf

from scipy.special import xlogy

from riskxl.diagnostics import Diagnostic, Severity
from riskxl.distributions import Beta, Distribution, Gamma, Product, Tabulated
from riskxl.distributions.derived.product import clip_distribution
from riskxl.errors import AccuracyError, InputError, format_number
from riskxl.inference.joint import Term
from riskxl.inference.updating import Observation, compute_predictive_p_value, update_prior
from riskxl.register.evidence_series import EvidenceSeries, Polynomial
from riskxl.register.model import OCCURRENCE_FACTORS, ExpertModel, Factor
from riskxl.register.posterior import (
    FactorJoint,
    ModelPosterior,
    drop_negligible,
    has_rate,
    mix_products,
    to_rate,
)
from riskxl.register.risk_inputs import RiskInputs
from riskxl.register.updates import CountUpdate, list_predictions

REJECTION_LEVEL = 1e-12  # Tuned, for a count that also lies outside the estimate's support.
_MIN_TABULATED_TAIL = 1e-8  # Tuned: a tabulated prior's density is unreliable beyond this.
_MIN_DISPERSION = 0.25  # Tuned: below it, the quasi-likelihood is too narrow for a few years.
_RANGE_REMEDY = "Write the estimate as a range, such as {}, so that evidence can move it"
FIXED_NOTE = "a fixed estimate stays fixed"


def apply_series(priors: tuple[ModelPosterior, ...], series: EvidenceSeries) -> CountUpdate:
    """Update each model, and multiply its weight by its marginal likelihood."""
    if series.log_row_count:
        series = replace(series, loss=mix_products(priors, [Factor.LOSS]))
    for each in priors:
        require_updatable(each.model, series)
    prior = mix_products(priors, series.factors)
    is_fixed = is_fixed_estimate(priors, series.factors) and not series.uncertain_multipliers
    if series.of_loss_events and not is_fixed_estimate(priors, [Factor.VULNERABILITY]):
        is_fixed = False
    if is_fixed and not series.is_log_only:
        raise create_fixed_error(prior, series.factor)
    half_life = inf if is_fixed else _fit_multipliers(priors, series).choose_half_life(prior)
    if not series.is_log_only or (prior.continuous_components and not is_fixed):
        for estimate, observation in list_predictions(prior, series, half_life):
            require_possible(estimate, observation)

    candidates, errors = [], []
    for each in priors:
        own = series
        if series.log_row_count and len(priors) > 1:
            own = replace(series, loss=each.model.estimates[Factor.LOSS])
        try:
            candidates.append(_update_model(each, own, half_life))
        except InputError as error:  # The counts rule this expert out, but perhaps not all.
            errors.append(error)
    if not (candidates or is_fixed):
        raise errors[0]
    return CountUpdate(
        series.inputs.risk,
        series.factor,
        priors,
        drop_negligible(candidates or priors),
        tuple(series.multipliers),
        half_life,
        series,
        FIXED_NOTE if is_fixed else "",
        check_repeated_incidents(series.inputs) if series.factor is Factor.PROBABILITY else None,
    )


def _fit_multipliers(priors: Sequence[ModelPosterior], series: EvidenceSeries) -> EvidenceSeries:
    """`series` with its multipliers at their posterior means, so that they do not imply drift."""
    if len(series.rows) < 2 or not (keys := series.uncertain_multipliers):
        return series
    for prior in sorted(priors, key=lambda each: -each.log_weight):
        with suppress(InputError):  # The update itself reports a model that is ruled out.
            for joint in _update_model(prior, series, inf).joints:
                if isinstance(joint, FactorJoint) and all(key in joint.keys for key in keys):
                    means = tuple((key, joint.compute_mean([key])) for key in keys)
                    return replace(series, fitted_multipliers=means)
    return series


def is_fixed_estimate(priors: Sequence[ModelPosterior], factors: Sequence[Factor]) -> bool:
    """Whether counts cannot move the product of `factors`: a number, or a count with no rate."""
    low, high = mix_products(priors, factors).support
    estimates = {each.model.estimates[factors[0]] for each in priors}
    return low == high or (len(estimates) == 1 and not has_rate(*estimates))


def create_fixed_error(prior: Distribution, factor: Factor) -> InputError:
    remedy = _RANGE_REMEDY.format("2% to 10%" if factor.is_probability else "0.5 to 4")
    message = f"it is the fixed number {format_number(prior.mean)}."
    return InputError(message, f"{remedy}, or remove the evidence.")


def _update_model(
    prior: ModelPosterior, series: EvidenceSeries, half_life: float
) -> ModelPosterior:
    factor, factors = series.factor, series.factors
    is_independent = not any(map(prior.is_joint, factors))
    estimate = prior.build_product(factors)
    is_count = factor is Factor.FREQUENCY and not has_rate(prior.model.estimates[factor])
    is_fixed = estimate.support[0] == estimate.support[1] and not series.uncertain_multipliers
    if is_count or (is_fixed and series.is_log_only):
        observations = series.discount_observations(half_life)
        log_marginal = update_prior(estimate, observations).log_marginal
        log_marginal += _compute_pooling_offset(series, half_life)
        if is_count and series.of_loss_events:
            prior = _update_thinned_count(prior, series, half_life)
        return replace(prior, log_weight=prior.log_weight + log_marginal)

    # A log updates every risk, and the joint rule is far quicker than an adaptive table.
    is_direct = not series.log_row_count or isinstance(estimate, Beta | Gamma)
    if is_direct and is_independent and not series.uncertain_multipliers:
        posterior, log_marginal = update_prior(estimate, series.discount_observations(half_life))
        log_marginal += _compute_pooling_offset(series, half_life)
        updated = prior.replace_estimates(dict.fromkeys(factors) | {factor: posterior})
        return replace(updated, log_weight=prior.log_weight + log_marginal)
    if is_independent and _is_within_table(estimate, series, half_life):
        prior = prior.replace_estimates(dict.fromkeys(factors) | {factor: estimate})
        factors = (factor,)

    return _add_terms(prior, series, factors, series.build_terms(half_life, factors))


def _update_thinned_count(
    prior: ModelPosterior, series: EvidenceSeries, half_life: float
) -> ModelPosterior:
    """Update the vulnerability beside a count with no rate, and keep the model's weight.

    The likelihood is quasi-Poisson, with the dispersion of the count at the observed thinning.
    """
    factors = (Factor.VULNERABILITY,)
    count = prior.model.estimates[Factor.FREQUENCY]
    low, high = prior.build_product(factors).support
    if low == high or not count.mean:
        return prior
    terms = []
    for scale, observation in series.pool_by_scale(half_life).items():
        thinning = min(observation.events / (observation.exposure * count.mean), 1.0)
        dispersion = max(1 + thinning * (count.variance / count.mean - 1), _MIN_DISPERSION)
        rate = Polynomial(tuple((count.mean * value, keys) for value, keys in scale.monomials))
        terms.append(Term(observation.discount(1 / dispersion), rate.multiply(*factors)))
    return replace(_add_terms(prior, series, factors, tuple(terms)), log_weight=prior.log_weight)


def _add_terms(
    prior: ModelPosterior,
    series: EvidenceSeries,
    factors: Sequence[Factor],
    terms: tuple[Term, ...],
) -> ModelPosterior:
    """`prior` with `factors` and the multipliers of `series` jointly updated by `terms`."""
    keys = (*factors, *series.uncertain_multipliers)
    merged = [j for j in prior.joints if isinstance(j, FactorJoint) and j.priors.keys() & keys]
    unknowns: dict[Hashable, Distribution] = {f: get_unknown(prior.model, f) for f in factors}
    unknowns |= ((key, each.distribution) for key, each in series.uncertain_multipliers.items())
    for each in merged:
        unknowns |= each.priors
    groups = (*(g for each in merged for g in each.groups), terms)
    joint = FactorJoint(unknowns, groups)
    log_marginal = joint.log_marginal - fsum(each.log_marginal for each in merged)
    require_resolved(joint)
    joints = (*(each for each in prior.joints if each not in merged), joint)
    return ModelPosterior(prior.model, prior.log_weight + log_marginal, joints)


def get_unknown(model: ExpertModel, factor: Factor) -> Distribution:
    """The prior of the rate or probability `factor`, within its bounds."""
    estimate = model.estimates[factor]
    if factor.is_probability:
        return clip_distribution(estimate, 1.0)
    return clip_distribution(to_rate(estimate))


def _is_within_table(estimate: Distribution, series: EvidenceSeries, half_life: float) -> bool:
    """Whether the counts lie where a table of the product `estimate` is reliable."""
    if not isinstance(estimate, Product):
        return True
    predictions = list_predictions(estimate, series, half_life)
    return all(compute_predictive_p_value(*each) > _MIN_TABULATED_TAIL**0.5 for each in predictions)


def require_resolved(joint: FactorJoint) -> None:
    """Raise if the posterior of a tabulated prior lies where the table is unreliable."""
    for key, prior in joint.priors.items():
        if any(isinstance(part, Tabulated) for _, part in prior.continuous_components):
            tail = float(prior.sf(joint.compute_mean([key])))
            if min(tail, 1 - tail) < _MIN_TABULATED_TAIL:
                raise AccuracyError(
                    "the counts lie too far out in the estimate's tail for a reliable update.",
                    "Check both, or widen the estimate.",
                )


def _compute_pooling_offset(series: EvidenceSeries, half_life: float) -> float:
    """The log-likelihood that pooling Poisson counts drops, which varies with a model's loss."""
    if series.factor.is_probability or not series.log_row_count:
        return 0.0
    means, pooled = series.multiplier_means, series.pool_by_scale(half_life)
    counts = [each.events for each in pooled.values()]
    exposures = [each.exposure * float(scale(means)) for scale, each in pooled.items()]
    return float(xlogy(counts, exposures).sum() - xlogy(sum(counts), sum(exposures)))


def require_updatable(model: ExpertModel, series: EvidenceSeries) -> None:
    factor = series.factor
    if not (factor.is_probability or factor is Factor.FREQUENCY):
        raise InputError("a count says nothing of an amount.", "Name a frequency or a probability.")
    if factor not in model.estimates:
        if factor in OCCURRENCE_FACTORS and factor in series.inputs.risk.estimates:
            raise InputError(
                "some experts give a frequency and others a probability.", "Have all give the same."
            )
        raise InputError("the risk has no such estimate.", "Give it one, or name another factor.")
    if factor is Factor.FREQUENCY and not (series.is_log_only or has_rate(model.estimates[factor])):
        remedy = _RANGE_REMEDY.format("0.5 to 4 or gamma(2, 1)")
        raise InputError("it is a count distribution, which has no uncertain rate.", f"{remedy}.")


def require_possible(prior: Distribution, observation: Observation) -> None:
    if not observation.effective_exposure:
        return
    low, high = (bound * observation.multiplier for bound in prior.support)
    observed = observation.rate * observation.multiplier
    if not low <= observed <= high and (
        compute_predictive_p_value(prior, observation) < REJECTION_LEVEL
    ):
        raise InputError(
            f"the estimate rules it out. With the controls then in effect it lies between "
            f"{low:,.4g} and {high:,.4g}, and the count comes to {observed:,.4g}.",
            "Correct the count, or widen the estimate.",
        )


def check_repeated_incidents(inputs: RiskInputs) -> Diagnostic | None:
    """A warning if a risk with a Probability had several incidents in one year of the log."""
    for period in reversed(inputs.periods):
        if len(incidents := period.select_incidents(inputs.logged_incidents)) > 1:
            return Diagnostic.create(
                Severity.WARNING,
                incidents[1].address,
                f"risk {inputs.risk.id} had {len(incidents):,} incidents from {period.first} to "
                f"{period.last}, but its Probability allows one a year, so they count as one.",
                "Give the risk a Frequency instead.",
            )
    return None
