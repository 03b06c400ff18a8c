"""Explains, risk by risk, why expected loss differs between two registers."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from math import comb, copysign, fsum, inf, isfinite, isnan, nan

from riskxl.diagnostics import Diagnostic
from riskxl.errors import InputError
from riskxl.notation.formatting import format_compact
from riskxl.progress import track_progress
from riskxl.register.coalitions import Cause, InputChange, Step, select_estimates
from riskxl.register.evidence import UpdatedRegister, UpdatedRisk, update_risk, update_shared_rows
from riskxl.register.expected_loss import compute_expected_losses
from riskxl.register.matching import check_renumbering, match_risks
from riskxl.register.model import ExpertModel, Factor
from riskxl.register.risk_inputs import RiskInputs

# Derived: saving inputs to 15 digits changes a mean by less than this fraction.
_ROUNDING_TOLERANCE = 1e-12


@dataclass(frozen=True)
class Change:
    """One cause's contribution to one risk's change. An infinite mean can make it nan.

    A re-estimate has `old_value` and `new_value` as typed, and the new row's `rationale`.
    """

    id: str
    name: str
    cause: Cause
    amount: float
    factor: Factor | None = None
    old_value: str = ""
    new_value: str = ""
    rationale: str = ""

    @property
    def label(self) -> str:
        return f"{self.cause} {self.factor.lower()}" if self.factor else str(self.cause)


@dataclass(frozen=True)
class Attribution:
    """Expected loss before and after, and the changes, largest first, between them."""

    before: float
    after: float
    changes: tuple[Change, ...]
    warnings: tuple[Diagnostic, ...]

    def sum_by_cause(self) -> dict[Cause, float]:
        return {
            cause: _sum_amounts([change.amount for change in self.changes if change.cause is cause])
            for cause in Cause
        }


def is_same_currency(old_currency: str, new_currency: str) -> bool:
    """A currency that is not stated is taken to be the other one."""
    return old_currency == new_currency or not (old_currency and new_currency)


def attribute_change(old: UpdatedRegister, new: UpdatedRegister) -> Attribution:
    """Split the change in expected loss among risks and causes, by Shapley values.

    Parameters
    ----------
    old, new : UpdatedRegister
        The two versions, after their evidence. An `Assessment` is an `UpdatedRegister`.

    Returns
    -------
    Attribution
        Changes whose amounts sum to the difference in expected loss.

    Raises
    ------
    InputError
        If the two registers state different currencies.
    """
    currencies = old.register.settings.currency, new.register.settings.currency
    if not is_same_currency(*currencies):
        raise InputError(
            "The old amounts are in {} and the new ones in {}, so they cannot be compared.".format(
                *currencies
            ),
            "If the currency is the same, spell it the same in Settings.",
        )
    old_means, new_means = (
        {risk_id: risk.annual_loss.mean for risk_id, risk in each.residual_risks.items()}
        for each in (old, new)
    )
    old_rates, new_rates = (each.register.settings.exchange_rates for each in (old, new))
    rates = {
        code: (rate, new_rates[code])
        for code, rate in old_rates.items()
        if new_rates.get(code, rate) != rate
    }
    pairs, changes = match_risks(old.register.risks, new.register.risks), []
    coalition_means = _CoalitionMeans()
    for before, after in track_progress(pairs, "Attributing changes"):
        if before and after:
            changes += _compute_changes(
                old.updated_risks[before.id], new.updated_risks[after.id], rates, coalition_means
            )
        elif after:
            changes.append(Change(after.id, after.name, Cause.NEW, new_means[after.id]))
        elif before:
            amount = 0.0 - old_means[before.id]  # Unlike negation, this never gives -0.0.
            changes.append(Change(before.id, before.name, Cause.RETIRED, amount))
    changes.sort(key=lambda c: (0 if isnan(c.amount) else -abs(c.amount), c.id, c.label))
    totals = fsum(old_means.values()), fsum(new_means.values())
    return Attribution(*totals, tuple(changes), tuple(check_renumbering(pairs)))


def _compute_mean(risk: UpdatedRisk) -> float:
    return sum(compute_expected_losses(risk.residual))


class _CoalitionMeans:
    """Expected losses, with each version of a shared event updated once for all its rows."""

    def __init__(self) -> None:
        self._by_event: defaultdict[str, list[tuple[RiskInputs, float]]] = defaultdict(list)

    def compute_mean(self, inputs: RiskInputs) -> float:
        if not inputs.siblings:
            return _compute_mean(update_risk(inputs))
        known = self._by_event[inputs.risk.shared_event]
        linked = next(row for row in inputs.list_shared_rows() if row.risk.id == inputs.risk.id)
        if not any(row == linked for row, _ in known):
            known += ((each.inputs, _compute_mean(each)) for each in update_shared_rows(inputs))
        return next(mean for row, mean in known if row == linked)


def _compute_changes(
    old: UpdatedRisk,
    new: UpdatedRisk,
    rates: Mapping[str, tuple[float, float]],
    coalition_means: _CoalitionMeans,
) -> list[Change]:
    change = InputChange(old.inputs, new.inputs, rates)
    steps = change.steps
    if not steps:
        return []
    coalitions: list[tuple[Step, ...]] = [()]  # Index i has the steps whose bits are set in i.
    for step in steps:
        coalitions += [(*coalition, step) for coalition in coalitions]
    # Between the two periods, evidence or a control with no factor to act on has no effect.
    between = (coalition_means.compute_mean(change.apply_steps(each)) for each in coalitions[1:-1])
    means = [_compute_mean(old), *between, _compute_mean(new)]
    tolerance = _ROUNDING_TOLERANCE * max(filter(isfinite, (means[0], means[-1], 0.0)))
    risk = new.inputs.risk
    return [
        Change(risk.id, risk.name, Cause.REESTIMATED, amount, step, *_describe_step(change, step))
        if isinstance(step, Factor)
        else Change(risk.id, risk.name, step, amount, None, *_describe_step(change, step))
        for index, step in enumerate(steps)
        if not abs(amount := _compute_shapley_value(means, index, len(steps))) <= tolerance
    ]


def _describe_step(change: InputChange, step: Step) -> tuple[str, ...]:
    """The old value, the new value and the rationale of `step`, as far as it has them."""
    if isinstance(step, Factor):
        old_rows, new_rows = zip(*change.list_reestimates(step), strict=True)
        rationales = dict.fromkeys(row.rationale for row in new_rows if row.rationale)
        values = (
            "; ".join(_describe_estimate(r, step) for r in rows) for rows in (old_rows, new_rows)
        )
        return (*values, "; ".join(rationales))
    if step is Cause.EXCHANGE_RATE:
        return tuple(
            "; ".join(f"{code} {pair[side]:g}" for code, pair in change.rates.items())
            for side in (0, 1)
        )
    if step is Cause.REESTIMATED:
        return tuple(
            "; ".join(f"{row.expert}, weight {row.weight:g}" for row in rows if row.expert)
            for rows in (change.old.risk.experts, change.new.risk.experts)
        )
    return ()


def _describe_estimate(row: ExpertModel, factor: Factor) -> str:
    """`factor` as typed in `row`, or else as its mean and 90% interval."""
    text = "blank"
    for each, estimate in select_estimates(row, factor).items():
        text = row.typed.get(each) or format_compact(estimate.mean)
        if each not in row.typed and estimate.support[0] < estimate.support[1]:
            low, high = (format_compact(estimate.quantile(p)) for p in (0.05, 0.95))
            text = f"mean {text} ({low} to {high})"
    return f"{row.expert}: {text}" if row.expert else text


def _compute_shapley_value(means: Sequence[float], step: int, steps: int) -> float:
    """The change in the mean from `step`, averaged over all orders of the `steps` steps."""
    first, last, bit = means[0], means[-1], 1 << step
    coalitions = [coalition for coalition in range(len(means)) if not coalition & bit]
    if not (isfinite(first) and isfinite(last)):
        changes_finiteness = any(
            isfinite(means[coalition]) != isfinite(means[coalition | bit])
            for coalition in coalitions
        )
        return copysign(inf, last - first) if changes_finiteness and first != last else nan
    # An intermediate coalition may be infinite. The values sum to the total for any substitute.
    means = [mean if isfinite(mean) else first for mean in means]
    return fsum(
        (means[coalition | bit] - means[coalition])
        / (steps * comb(steps - 1, coalition.bit_count()))
        for coalition in coalitions
    )


def _sum_amounts(amounts: Sequence[float]) -> float:
    return fsum(amounts) if all(map(isfinite, amounts)) else sum(amounts)
