"""Updates a shared event from the counts on all its rows, with each occurrence counted once."""

from collections import defaultdict
from collections.abc import Hashable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import product
from math import exp, fsum, inf, log, prod

import numpy as np
from scipy.special import logsumexp

from riskxl.diagnostics import Diagnostic, Severity
from riskxl.errors import InputError
from riskxl.numerics.discrete_measure import Array
from riskxl.register.count_update import (
    FIXED_NOTE,
    check_repeated_incidents,
    create_fixed_error,
    is_fixed_estimate,
    require_possible,
    require_resolved,
    require_updatable,
)
from riskxl.register.evidence_series import EvidenceSeries, Polynomial
from riskxl.register.model import OCCURRENCE_FACTORS, Factor
from riskxl.register.posterior import (
    FactorJoint,
    ModelPosterior,
    compute_weights,
    drop_negligible,
    has_rate,
    mix_products,
)
from riskxl.register.risk_inputs import RiskInputs
from riskxl.register.shared_counts import Names, Posteriors, SharedCounts
from riskxl.register.shared_posterior import Case, SharedPosterior, SharedRow
from riskxl.register.updates import Check, CountUpdate

_MAX_CASES = 64  # Tuned: each is one joint quadrature.
_MIN_CASE_WEIGHT = 1e-12  # Tuned: a lighter case changes no statistic.


@dataclass(frozen=True)
class _SharedSeries(EvidenceSeries):
    """The counts of occurrences on all rows, as `detections` at the prior `means`."""

    detections: tuple[float, ...] = ()

    @cached_property
    def scales(self) -> list[Polynomial]:
        return [Polynomial(((value, ()),)) for value in self.detections]

    def format_total(self) -> str:
        """The rows may count threat events or loss events, so the total names neither."""
        return super().format_total().replace("threat event", "event")

    def select_rows(self, index: slice) -> EvidenceSeries:
        return replace(self, rows=self.rows[index], detections=self.detections[index])


def _group_variants(row: RiskInputs, names: Names, priors: Posteriors) -> list[list[int]]:
    """The indices of `priors`, grouped by the estimates that the shared counts depend on."""
    factors = [key for key in names if isinstance(key, Factor)]
    factors += [Factor.LOSS] * bool(row.log.window and row.log.threshold)
    groups = defaultdict(list)
    for index, each in enumerate(priors):
        groups[tuple(each.model.estimates[factor] for factor in factors)].append(index)
    return list(groups.values())


def apply_shared_series(
    rows: Sequence[RiskInputs], priors: Sequence[Posteriors], series: Sequence[EvidenceSeries]
) -> list[CountUpdate]:
    """An update of the occurrence for each of `rows`, from the `series` about it on all of them."""
    event, factor = SharedCounts(rows, priors, series), series[0].factor
    for each in series:
        for posterior in (posterior for models in priors for posterior in models):
            require_updatable(posterior.model, each)
    prior = mix_products(priors[0], [factor])
    pooled, first_models = _pool_series(event), [each[0] for each in priors]
    has_unknowns = any(
        unknown.support[0] != unknown.support[1]
        for key, unknown in event.build_priors(first_models).items()
        if key != factor
    )
    variants = list(map(_group_variants, rows, event.names, priors, strict=True))
    is_count = not has_rate(priors[0][0].model.estimates[factor])
    is_fixed = is_count or (
        is_fixed_estimate(priors[0], [factor]) and not has_unknowns and max(map(len, variants)) == 1
    )
    if is_fixed and not pooled.is_log_only:
        raise create_fixed_error(prior, factor)
    fitted = pooled
    if has_unknowns and not is_fixed:  # At their prior means, the unknowns could imply drift.
        with suppress(InputError):
            fitted = _pool_series(event, event.build_joint(first_models, pooled, inf)[0])
    half_life = inf if is_fixed else fitted.choose_half_life(prior)
    posteriors = list(priors)
    if not is_fixed:
        if not has_unknowns and prior.continuous_components:
            require_possible(prior, pooled.total.pool(pooled.discount_observations(half_life)))
        posteriors = _update_models(event, variants, pooled, half_life)
    note = f"shared event {rows[0].risk.shared_event}" + f"; {FIXED_NOTE}" * is_fixed
    if has_unknowns and not is_fixed:  # `SharedPosterior` matches only the first two moments.
        note += "; percentiles are approximate"
    return [
        _SharedUpdate(
            row.risk,
            factor,
            before,
            after,
            tuple(each for each in row.multipliers if each.factor in OCCURRENCE_FACTORS),
            half_life,
            fitted,
            note,
            (check_repeated_incidents(row) if factor is Factor.PROBABILITY else None)
            or _check_missed_hits(event, row),
            is_tested=row is rows[0],
        )
        for row, before, after in zip(rows, priors, posteriors, strict=True)
    ]


def _check_missed_hits(event: SharedCounts, row: RiskInputs) -> Diagnostic | None:
    """A warning if every occurrence should be logged on `row`, but some are not."""
    vulnerability = row.risk.estimates.get(Factor.VULNERABILITY)
    if row.log.threshold or row.multipliers or (vulnerability and vulnerability.mean < 1):
        return None
    missed_count = sum(
        count.events - own.events
        for count, parts in event.counts
        for _, own in parts
        if own.risk_id == row.risk.id
    )
    if not missed_count:
        return None
    return Diagnostic.create(
        Severity.WARNING,
        row.risk.address,
        f"every occurrence of shared event {row.risk.shared_event} hits risk {row.risk.id}, but "
        f"the log has {missed_count:,g} with no incident on it.",
        "Give the risk a Vulnerability, or add its incidents with the same ID or date.",
    )


@dataclass(frozen=True, eq=False)
class _SharedUpdate(CountUpdate):
    """The count is tested on one row only, with any other unknown at its posterior mean."""

    is_tested: bool = True

    def _iter_checks(self) -> Iterator[Check]:
        return super()._iter_checks() if self.is_tested else iter(())


def _pool_series(event: SharedCounts, joint: FactorJoint | None = None) -> EvidenceSeries:
    """The counts of distinct occurrences, with other unknowns at their means in `joint`, if any."""
    means: dict[Hashable, Array] = {}
    for row, names, priors in zip(event.rows, event.names, event.priors, strict=True):
        values: dict[Hashable, float] = {each.key: each.value for each in row.multipliers}
        values[Factor.VULNERABILITY] = mix_products(priors, [Factor.VULNERABILITY]).mean
        means |= {name: np.array(values.get(key, 1.0)) for key, name in names.items()}
    if joint:
        means |= {key: np.array(joint.compute_mean([key])) for key in means if key != event.factor}
    detections = event.list_detections([mix_products(each, [Factor.LOSS]) for each in event.priors])
    counts = tuple(count for count, _ in event.counts)
    scales = tuple(float(detection(means)) for detection in detections)
    return _SharedSeries(event.rows[0], event.factor, False, counts, detections=scales)


def _update_models(
    event: SharedCounts,
    variants: Sequence[list[list[int]]],
    pooled: EvidenceSeries,
    half_life: float,
) -> list[Posteriors]:
    """Each row's models, from a joint posterior for every choice among the rows' `variants`."""
    if (case_count := prod(map(len, variants))) > _MAX_CASES:
        raise InputError(
            f"the experts on the shared event's rows combine into {case_count:,} cases, above the "
            f"limit of {_MAX_CASES}.",
            "Give one Vulnerability and one Loss on more of its rows.",
        )
    weights = [
        [fsum(row_weights[index] for index in group) for group in groups]
        for row_weights, groups in zip(map(compute_weights, event.priors), variants, strict=True)
    ]
    cases, errors = [], []
    for choice in product(*(range(len(groups)) for groups in variants)):
        models = [event.priors[row][variants[row][each][0]] for row, each in enumerate(choice)]
        try:
            joint, log_marginal = event.build_joint(models, pooled, half_life)
            require_resolved(joint)
        except InputError as error:
            errors.append(error)
            continue
        log_prior = fsum(log(weights[row][each]) for row, each in enumerate(choice))
        cases.append(Case(log_prior + log_marginal, choice, joint))
    if not cases:
        raise errors[0]
    log_total = float(logsumexp([case.weight for case in cases]))
    cases = [case._replace(weight=exp(case.weight - log_total)) for case in cases]
    cases = [case for case in cases if case.weight > _MIN_CASE_WEIGHT]
    occurrence_keys = (event.factor, *dict.fromkeys(event.common_names.values()))
    hit_keys = (
        tuple(n for n in names.values() if n not in occurrence_keys) for names in event.names
    )
    shared = SharedPosterior(tuple(cases), occurrence_keys, tuple(hit_keys))

    posteriors = []
    for row, (names, priors) in enumerate(zip(event.names, event.priors, strict=True)):
        updated = []
        for variant, group in enumerate(variants[row]):
            if not (own := tuple(case for case in cases if case.variants[row] == variant)):
                continue
            view = SharedRow(shared, own, names, event.factor)
            view.require_matched_variance()
            log_ratio = log(view.weight / weights[row][variant])
            for each in (priors[index] for index in group):
                joints = (j for j in each.joints if not all(key in names for key in j.keys))
                updated.append(
                    ModelPosterior(each.model, each.log_weight + log_ratio, (*joints, view))
                )
        posteriors.append(drop_negligible(updated))
    return posteriors
