"""One expert model after evidence: its estimates, and those that evidence has made dependent."""

from collections import defaultdict
from collections.abc import Collection, Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from math import exp, fsum
from typing import Protocol

import numpy as np
from numpy.typing import NDArray

from riskxl.distributions import Constant, Distribution, Gamma, Mixture, NegBin, Poisson, Product
from riskxl.inference.joint import JointPosterior
from riskxl.numerics.discrete_measure import Array
from riskxl.register.model import LOSS_FACTORS, OCCURRENCE_FACTORS, ExpertModel, Factor, Risk
from riskxl.register.multipliers import Multiplier, MultiplierKey

_MIN_MODEL_WEIGHT = 1e-30  # Tuned, relative to the best model: it then changes no statistic.


class Dependence(Protocol):
    """The joint posterior of some factors and multipliers, by their `keys`."""

    @property
    def keys(self) -> Collection[Hashable]: ...

    def build_estimates(self, active: Collection[Hashable]) -> Mapping[Factor, Distribution | None]:
        """The factors under the multipliers `active`. None marks one that another has absorbed."""

    def build_product(self, keys: Collection[Hashable]) -> Distribution: ...

    def sample(self, rng: np.random.Generator, size: int) -> Mapping[Hashable, Array]: ...


class FactorJoint(JointPosterior):
    """A `Dependence` within one risk, whose annual loss needs only the product of its unknowns."""

    @property
    def keys(self) -> Collection[Hashable]:
        return self.priors.keys()

    def build_estimates(self, active: Collection[Hashable]) -> Mapping[Factor, Distribution | None]:
        factors = [factor for factor in Factor if factor in self.priors]
        product = self.build_product([*factors, *(key for key in active if key in self.priors)])
        return dict.fromkeys(factors) | {factors[0]: product}


@dataclass(frozen=True)
class ModelPosterior:
    """`joints` supersede the estimates of `model` that they include. `log_weight` is relative."""

    model: ExpertModel
    log_weight: float
    joints: tuple[Dependence, ...] = ()

    def replace_estimates(self, estimates: Mapping[Factor, Distribution | None]) -> ModelPosterior:
        merged = {f: each for f, each in {**self.model.estimates, **estimates}.items() if each}
        return replace(self, model=replace(self.model, estimates=merged))

    def is_joint(self, key: Hashable) -> bool:
        return any(key in joint.keys for joint in self.joints)

    def build_product(
        self, factors: Iterable[Factor], multipliers: Iterable[Multiplier] = ()
    ) -> Distribution:
        """The product of `factors` and `multipliers`. A frequency is taken as its rate."""
        marginals: dict[Hashable, Distribution] = {
            factor: to_rate(estimate) if factor is Factor.FREQUENCY else estimate
            for factor in factors
            if (estimate := self.model.estimates.get(factor))
        }
        marginals |= {each.key: each.distribution for each in multipliers}
        parts = [each for key, each in marginals.items() if not self.is_joint(key)]
        for joint in self.joints:
            if keys := [key for key in marginals if key in joint.keys]:
                parts.append(joint.build_product(keys))
        return parts[0] if len(parts) == 1 else Product.from_factors(*parts)

    def build_model(self, multipliers: Sequence[Multiplier], weight: float) -> ExpertModel:
        """The model under those of `multipliers` that are in `joints`."""
        posterior, active = self, [each.key for each in multipliers]
        for joint in self.joints:
            posterior = posterior.replace_estimates(joint.build_estimates(active))
        return replace(posterior.model, weight=weight)

    def sample(
        self, rng: np.random.Generator, size: int, multipliers: Sequence[Multiplier]
    ) -> dict[Hashable, Array]:
        """Draws of the uncontrolled factors and of `multipliers`. A loss is its mean."""
        draws = {key: x for joint in self.joints for key, x in joint.sample(rng, size).items()}
        for factor, estimate in self.model.estimates.items():
            if factor not in draws:
                is_variable = factor in LOSS_FACTORS or not has_rate(estimate)
                rate = to_rate(estimate) if factor is Factor.FREQUENCY else estimate
                draws[factor] = (Constant(estimate.mean) if is_variable else rate).sample(rng, size)
        for each in multipliers:
            if each.key not in draws:
                draws[each.key] = each.distribution.sample(rng, size)
        return draws


def has_rate(frequency: Distribution) -> bool:
    """Whether `frequency` is a Poisson rate, or a count that implies one."""
    if isinstance(frequency, Mixture):
        return all(map(has_rate, frequency.parts))
    is_other_count = frequency.is_count and frequency.variance > 0
    return isinstance(frequency, Poisson | NegBin) or not is_other_count


def to_rate(frequency: Distribution) -> Distribution:
    """The Poisson rate that `frequency` implies; for any other count, one with its moments."""
    match frequency:
        case Poisson() | NegBin(mean=0):
            return Constant(frequency.mean)
        case NegBin():
            return Gamma(frequency.k, frequency.mean / frequency.k)
        case Mixture():
            return Mixture(frequency.weights, tuple(map(to_rate, frequency.parts)))
    if has_rate(frequency):
        return frequency
    scale = frequency.variance / frequency.mean - 1
    return Gamma(frequency.mean / scale, scale) if scale > 0 else Constant(frequency.mean)


def compute_weights(posteriors: Sequence[ModelPosterior]) -> list[float]:
    """The posterior probability of each model."""
    best = max(each.log_weight for each in posteriors)
    weights = [exp(each.log_weight - best) for each in posteriors]
    total = fsum(weights)
    return [weight / total for weight in weights]


def drop_negligible(posteriors: Sequence[ModelPosterior]) -> tuple[ModelPosterior, ...]:
    weights = compute_weights(posteriors)
    return tuple(p for p, w in zip(posteriors, weights, strict=True) if w > _MIN_MODEL_WEIGHT)


def mix_products(
    posteriors: Sequence[ModelPosterior],
    factors: Sequence[Factor],
    multipliers: Sequence[Multiplier] = (),
) -> Distribution:
    """`ModelPosterior.build_product`, pooled over `posteriors`."""
    weights: defaultdict[Distribution, float] = defaultdict(float)
    for posterior, weight in zip(posteriors, compute_weights(posteriors), strict=True):
        weights[posterior.build_product(factors, multipliers)] += weight
    return Mixture.from_weighted_parts((weight, estimate) for estimate, weight in weights.items())


def build_risk(
    risk: Risk, posteriors: Sequence[ModelPosterior], multipliers: Sequence[Multiplier]
) -> Risk:
    """`risk` with the models `posteriors`, if there are any, under `multipliers`."""
    if posteriors:
        weighted = zip(posteriors, compute_weights(posteriors), strict=True)
        models = [posterior.build_model(multipliers, weight) for posterior, weight in weighted]
        if any(Factor.VULNERABILITY in model.estimates for model in models):
            certain = {Factor.VULNERABILITY: Constant(1.0)}  # A blank would take another model's.
            models = [replace(each, estimates={**certain, **each.estimates}) for each in models]
        risk = replace(risk, experts=(replace(models[0], cells=risk.cells), *models[1:]))
    by_factor, by_control = defaultdict(list), []
    for each in multipliers:
        if not any(posterior.is_joint(each.key) for posterior in posteriors):
            by_factor[each.factor].append(each.distribution)
            if each.factor in OCCURRENCE_FACTORS:
                by_control.append((each.control.id, each.distribution))
    combined = {factor: Product.from_factors(*parts) for factor, parts in by_factor.items()}
    return risk.apply_multipliers(combined, occurrence_by_control=by_control)


@dataclass(frozen=True)
class ParameterDraws:
    """Joint draws of a risk's uncontrolled `factors` and of its controls' `multipliers`.

    A loss, or a count with no rate, is its mean. `model_indices` say which expert model holds.
    """

    factors: Mapping[Factor, Array]
    multipliers: Mapping[MultiplierKey, Array]
    model_indices: NDArray[np.int64]


def sample_parameters(
    posteriors: Sequence[ModelPosterior],
    multipliers: Sequence[Multiplier],
    rng: np.random.Generator,
    size: int,
) -> ParameterDraws:
    indices = rng.choice(len(posteriors), size, p=compute_weights(posteriors))
    draws: defaultdict[Hashable, Array] = defaultdict(lambda: np.ones(size))
    for index, posterior in enumerate(posteriors):
        is_chosen = indices == index
        for key, values in posterior.sample(rng, int(is_chosen.sum()), multipliers).items():
            draws[key][is_chosen] = values
    factors = {factor: draws[factor] for factor in Factor if factor in draws}
    return ParameterDraws(factors, {each.key: draws[each.key] for each in multipliers}, indices)
