"""The likelihood of the counts on all rows of a shared event, with each occurrence once."""

from collections import defaultdict
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from riskxl.distributions import Constant, Distribution
from riskxl.errors import InputError
from riskxl.inference.joint import Term, Values
from riskxl.inference.updating import EventsInTrials, Observation
from riskxl.numerics.discrete_measure import Array
from riskxl.register.count_update import (
    get_unknown,
)
from riskxl.register.evidence_series import EvidenceSeries, Polynomial
from riskxl.register.incidents import LogPeriod, count_occurrences
from riskxl.register.model import OCCURRENCE_FACTORS, Evidence, Factor
from riskxl.register.multipliers import Multiplier
from riskxl.register.posterior import (
    FactorJoint,
    ModelPosterior,
)
from riskxl.register.risk_inputs import RiskInputs

_HIT_MARGIN = 1e-9  # Tuned: too small to change a result.

type Posteriors = tuple[ModelPosterior, ...]
type Names = Mapping[Hashable, Hashable]


@dataclass(frozen=True)
class _Detection:
    """The rate of occurrences that at least one row records: `occurrence` x P(any of `hits`)."""

    occurrence: Polynomial
    hits: tuple[Polynomial, ...]

    def compute_probability(self, values: Values) -> Array | float:
        missed = sum(np.log1p(-np.minimum(hit(values), 1 - 1e-16)) for hit in self.hits)
        return -np.expm1(missed)

    def __call__(self, values: Values) -> Array | float:
        return self.occurrence(values) * self.compute_probability(values)


@dataclass(frozen=True)
class SharedCounts:
    """The `rows` of a shared event, with their models `priors` and their occurrence `series`."""

    rows: Sequence[RiskInputs]
    priors: Sequence[Posteriors]
    series: Sequence[EvidenceSeries]

    @property
    def factor(self) -> Factor:
        return self.series[0].factor

    @cached_property
    def common(self) -> dict[str, Multiplier]:
        """By control ID, the least reduction of each control on the occurrence of every row."""
        by_row = [
            {m.control.id: m for m in row.multipliers if m.factor in OCCURRENCE_FACTORS}
            for row in self.rows
        ]
        common = {}
        for control_id in (key for key in by_row[0] if all(key in row for row in by_row)):
            multipliers = [row[control_id] for row in by_row]
            is_uncertain = any(each.is_uncertain for each in multipliers)
            if is_uncertain and len({each.reduction for each in multipliers}) > 1:
                raise InputError(
                    f"control {control_id} has different uncertain reductions on the rows of the "
                    "shared event.",
                    "Give it one Reduction for all of them, or a single number for each.",
                )
            common[control_id] = max(multipliers, key=lambda each: each.value)
        return common

    def _is_common(self, multiplier: Multiplier) -> bool:
        return multiplier.factor in OCCURRENCE_FACTORS and multiplier.control.id in self.common

    @cached_property
    def names(self) -> list[Names]:
        """For each row, the shared name of each of its unknowns that the counts depend on."""
        names: list[Names] = []
        for index, (row, priors) in enumerate(zip(self.rows, self.priors, strict=True)):
            own = [each for each in self.series if each.inputs is row]
            keys: list[Hashable] = [key for each in own for key in each.uncertain_multipliers]
            is_hit = any(key not in self.common_names for key in keys)
            is_hit |= any(each.of_loss_events for each in own)
            if is_hit and Factor.VULNERABILITY in row.risk.estimates:
                joints = [each for each in priors[0].joints if Factor.VULNERABILITY in each.keys]
                keys += [Factor.VULNERABILITY, *(key for each in joints for key in each.keys)]
            common = {m.key: self.common_names.get(m.key) for m in row.multipliers}
            names.append(
                {self.factor: self.factor}
                | {key: (index, key) for key in keys}
                | {key: name for key, name in common.items() if name}
            )
        return names

    @cached_property
    def common_names(self) -> dict[Hashable, Hashable]:
        """The keys of the uncertain `common` multipliers that are in effect in some count."""
        observed = (m for each in self.series for m in each.uncertain_multipliers.values())
        ids = {each.control.id for each in observed if self._is_common(each)}
        return {(key, factor): key for key in sorted(ids) for factor in OCCURRENCE_FACTORS}

    @cached_property
    def counts(self) -> list[tuple[Evidence, list[tuple[EvidenceSeries, Evidence]]]]:
        """Each count of distinct occurrences, oldest first, with the rows' counts in it."""
        counts: list[tuple[Evidence, list[tuple[EvidenceSeries, Evidence]]]] = []
        by_date: defaultdict[object, list[tuple[EvidenceSeries, Evidence]]] = defaultdict(list)
        for series in self.series:
            for row in series.rows:
                if isinstance(row, LogPeriod):
                    by_date[row.date].append((series, row))
                else:
                    counts.append((row, [(series, row)]))
        for period in self.rows[0].periods:
            parts = by_date[period.last]
            count: float = count_occurrences(
                period.select_incidents(r.logged_incidents) for r in self.rows
            )
            count = max(count, *(row.events for _, row in parts))
            events = min(count, 1) if self.factor is Factor.PROBABILITY else count
            counts.append((replace(parts[0][1], events=events), parts))
        return sorted(counts, key=lambda each: each[0].date.toordinal() if each[0].date else 0)

    def list_detections(self, losses: Sequence[Distribution]) -> list[_Detection]:
        """What each of `counts` observes, if the rows have these `losses`."""
        indices = {row.risk.id: index for index, row in enumerate(self.rows)}
        censored = {
            id(each): replace(each, loss=losses[indices[each.inputs.risk.id]])
            for each in self.series
        }
        detections = []
        for count, parts in self.counts:
            hits = []
            for series, row in parts:
                names = self.names[indices[row.risk_id]]
                selected = series.select_multipliers(row)
                own = [self._remove_common(each) for each in selected]
                unscaled = replace(row, coverage=1.0) if isinstance(row, LogPeriod) else row
                hit = censored[id(series)].build_scale(unscaled, [each for each in own if each])
                hit = hit.multiply(Factor.VULNERABILITY) if series.of_loss_events else hit
                hits.append(_rename_unknowns(hit, names))
            window = Evidence("", "", self.factor, 0, years=count.years, date=count.date)
            scale = self.series[0].build_scale(window, list(self.common.values()))
            coverage = count.coverage if isinstance(count, LogPeriod) else 1.0
            monomials = tuple((coverage * value, keys) for value, keys in scale.monomials)
            occurrence = _rename_unknowns(Polynomial(monomials), self.common_names)
            detections.append(_Detection(occurrence.multiply(self.factor), tuple(hits)))
        return detections

    def _remove_common(self, multiplier: Multiplier) -> Multiplier | None:
        """The part of `multiplier` that thins only its own row's hits."""
        if not self._is_common(multiplier):
            return multiplier
        common = self.common[multiplier.control.id]
        if common.reduction == multiplier.reduction:
            return None
        return replace(multiplier, reduction=Constant(1 - multiplier.value / common.value))

    def build_priors(self, models: Sequence[ModelPosterior]) -> dict[Hashable, Distribution]:
        """The prior of each shared unknown, with one model for each row."""
        unknowns: dict[Hashable, Distribution] = {}
        for row, names, posterior in zip(self.rows, self.names, models, strict=True):
            multipliers: dict[Hashable, Multiplier] = {each.key: each for each in row.multipliers}
            for key, name in names.items():
                if isinstance(key, Factor):
                    unknowns[name] = get_unknown(posterior.model, key)
                else:
                    unknowns[name] = multipliers[key].distribution
        return unknowns

    def build_joint(
        self, models: Sequence[ModelPosterior], series: EvidenceSeries, half_life: float
    ) -> tuple[FactorJoint, float]:
        """The posterior with one model for each row, and the log marginal of the shared counts."""
        key = (*map(id, models), id(series), half_life)
        if key not in self._joints:
            self._joints[key] = self._build_joint(models, series, half_life)
        return self._joints[key]

    @cached_property
    def _joints(self) -> dict[tuple[float, ...], tuple[FactorJoint, float]]:
        return {}

    def _build_joint(
        self, models: Sequence[ModelPosterior], series: EvidenceSeries, half_life: float
    ) -> tuple[FactorJoint, float]:
        detections = self.list_detections([each.model.estimates[Factor.LOSS] for each in models])
        totals: defaultdict[_Detection, list[Observation]] = defaultdict(list)
        hit_counts: defaultdict[_Detection, Array | float] = defaultdict(float)
        for (_, parts), detection, observation, weight in zip(
            self.counts, detections, series.observations, series.compute_weights(half_life),
            strict=True,
        ):  # fmt: skip
            totals[detection].append(observation.discount(weight))
            hit_counts[detection] += weight * np.array([row.events for _, row in parts])
        occurrences, hits = [], []
        for detection, observations in totals.items():
            total = replace(observations[0].pool(observations), multiplier=1.0)
            occurrences.append(Term(total, detection))
            if len(detection.hits) > 1 and total.events:  # Which rows each occurrence hit.
                counts = np.asarray(hit_counts[detection]).tolist()
                for count, hit in zip(counts, detection.hits, strict=True):
                    hits.append(Term(EventsInTrials(count, total.events), _bound_hit(hit)))
                detected = EventsInTrials(total.events, total.events)
                hits.append(Term(detected, detection.compute_probability, -1.0))
        groups, earlier = [tuple(occurrences), tuple(hits)], 0.0
        for names, posterior in zip(self.names, models, strict=True):
            for joint in posterior.joints:
                if isinstance(joint, FactorJoint) and all(key in names for key in joint.keys):
                    groups += [tuple(_rename_term(t, names) for t in each) for each in joint.groups]
                    earlier += joint.log_marginal
        joint = FactorJoint(self.build_priors(models), tuple(groups))
        return joint, joint.log_marginal - earlier


def _bound_hit(hit: Polynomial) -> Polynomial:
    """A fixed hit probability of 0 or 1 that the log contradicts must not rule out the update."""
    scaled = ((value * (1 - _HIT_MARGIN), keys) for value, keys in hit.monomials)
    return Polynomial((*scaled, (_HIT_MARGIN**2, ())))


def _rename_unknowns(polynomial: Polynomial, names: Names) -> Polynomial:
    return Polynomial(
        tuple((value, tuple(names[key] for key in keys)) for value, keys in polynomial.monomials)
    )


def _rename_term(term: Term, names: Names) -> Term:
    def compute_value(values: Values) -> Array | float:
        return term.compute_value({key: values[name] for key, name in names.items()})

    return term._replace(compute_value=compute_value)
