"""A risk's expected loss, and its forms, from the means of each model's factors."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from math import fsum, prod

from riskxl.register.model import (
    LOSS_FACTORS,
    OCCURRENCE_FACTORS,
    SECONDARY_FACTORS,
    ExpertModel,
    Factor,
    LossForm,
    Risk,
)

_EVENT_FACTORS = (*OCCURRENCE_FACTORS, Factor.VULNERABILITY)


def get_factor_means(model: ExpertModel) -> dict[Factor, float]:
    return {factor: estimate.mean for factor, estimate in model.marginal_estimates.items()}


def multiply_factors(means: Mapping[Factor, float]) -> tuple[float, float]:
    """The expected primary and secondary annual loss of independent factors with these `means`."""
    events = [means.get(factor, 1.0) for factor in _EVENT_FACTORS]
    primary = [*events, means[Factor.LOSS]]
    secondary = [*events, *(means.get(factor, 0.0) for factor in SECONDARY_FACTORS)]
    # A zero factor gives 0, even if another is infinite.
    return prod(primary) if all(primary) else 0.0, prod(secondary) if all(secondary) else 0.0


def compute_expected_losses(risk: Risk) -> tuple[float, float]:
    """The expected primary and secondary annual loss, averaged over the models of `risk`."""
    weighted = [
        [model.weight * part for part in multiply_factors(get_factor_means(model))]
        for model in risk.models
    ]
    primary, secondary = map(fsum, zip(*weighted, strict=True))
    return primary, secondary


@dataclass(frozen=True)
class FormLoss:
    """The expected loss of one `form`, which is None for losses that are not itemised."""

    form: LossForm | None
    primary: float
    secondary: float

    @property
    def name(self) -> str:
        return str(self.form or "Not itemised")

    @property
    def mean(self) -> float:
        return self.primary + self.secondary


def compute_loss_by_form(risks: Iterable[Risk], years: int = 1) -> tuple[FormLoss, ...]:
    """The forms that have any loss, in FAIR's order. They sum to the mean over `years`."""
    terms: defaultdict[LossForm | None, tuple[list[float], ...]] = defaultdict(lambda: ([], []))
    for model in (model for risk in risks for model in risk.models):
        for index, mean in enumerate(multiply_factors(get_factor_means(model))):
            shares = model.form_shares.get(LOSS_FACTORS[index])
            for form, share in shares.items() if shares else [(None, 1.0)]:
                if share and mean:
                    terms[form][index].append(years * model.weight * share * mean)
    return tuple(
        FormLoss(form, *map(fsum, terms[form])) for form in (*LossForm, None) if form in terms
    )
