"""Updates each risk's estimates, reductions and experts' weights from evidence and incidents."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from math import inf, log

import numpy as np

from riskxl.diagnostics import Diagnostic, Severity
from riskxl.errors import AccuracyError, InputError, MultipleInputErrors
from riskxl.progress import track_progress
from riskxl.register.amount_update import apply_amounts, list_amount_series
from riskxl.register.count_update import apply_series
from riskxl.register.double_counting import iter_double_counts
from riskxl.register.evidence_series import EvidenceSeries, list_series
from riskxl.register.loss_reductions import (
    LossReductionUpdate,
    iter_loss_reductions,
    replace_reductions,
)
from riskxl.register.model import OCCURRENCE_FACTORS, Control, Register, Risk
from riskxl.register.multipliers import Multiplier, MultiplierKey, group_multipliers
from riskxl.register.posterior import ModelPosterior, ParameterDraws, build_risk, sample_parameters
from riskxl.register.risk_inputs import RiskInputs, list_risk_inputs
from riskxl.register.shared_update import apply_shared_series
from riskxl.register.updates import EvidenceUpdate, ReductionUpdate

__all__ = [
    "EvidenceUpdate",
    "ReductionUpdate",
    "UpdatedRegister",
    "UpdatedRisk",
    "apply_evidence",
    "check_evidence_conflicts",
    "update_risk",
    "update_shared_rows",
]


@dataclass(frozen=True)
class UpdatedRisk:
    """A risk after its evidence. `errors` describe the series that could not be applied."""

    inputs: RiskInputs
    posteriors: tuple[ModelPosterior, ...]
    factor_updates: tuple[EvidenceUpdate, ...] = ()
    errors: tuple[Diagnostic, ...] = ()
    loss_reductions: tuple[LossReductionUpdate, ...] = ()

    @cached_property
    def uncontrolled(self) -> Risk:
        return self._apply_multipliers(())

    @cached_property
    def residual(self) -> Risk:
        """With the controls in place."""
        return self._apply_multipliers(self.multipliers)

    @cached_property
    def multipliers(self) -> tuple[Multiplier, ...]:
        """Those of the controls in place, after `loss_reductions`."""
        return replace_reductions(self.inputs.multipliers, self.loss_reductions)

    def apply_controls(self, controls: Iterable[Control]) -> Risk:
        """The risk under exactly `controls`, which may be in place or proposed."""
        return self._apply_multipliers(self._list_multipliers(controls))

    def sample_parameters(
        self, rng: np.random.Generator, size: int, controls: Iterable[Control]
    ) -> ParameterDraws:
        """Joint posterior draws of the uncontrolled factors and the multipliers of `controls`."""
        return sample_parameters(self.posteriors, self._list_multipliers(controls), rng, size)

    @cached_property
    def reductions(self) -> dict[MultiplierKey, ReductionUpdate]:
        """The uncertain reductions that evidence has updated."""
        risk, posteriors = self.inputs.risk, self.posteriors
        return {
            each.key: ReductionUpdate(risk, each.factor, (), posteriors, (each,), inf)
            for each in self.inputs.multipliers
            if any(posterior.is_joint(each.key) for posterior in posteriors)
        } | {each.multipliers[0].key: each for each in self.loss_reductions}

    @property
    def updates(self) -> tuple[EvidenceUpdate, ...]:
        return *self.factor_updates, *self.reductions.values()

    def _list_multipliers(self, controls: Iterable[Control]) -> tuple[Multiplier, ...]:
        risk_id = self.inputs.risk.id
        multipliers = group_multipliers(
            replace(control, effects=effects)
            for control in controls
            if (effects := tuple(each for each in control.effects if each.risk_id == risk_id))
        )[risk_id]
        return replace_reductions(multipliers, self.loss_reductions)

    def _apply_multipliers(self, multipliers: Sequence[Multiplier]) -> Risk:
        posteriors = self.posteriors if self.factor_updates else ()
        return build_risk(self.inputs.risk, posteriors, multipliers)

    def add_update(self, update: EvidenceUpdate) -> UpdatedRisk:
        updates = (*self.factor_updates, update)
        return replace(self, posteriors=update.posteriors, factor_updates=updates)

    def add_error(self, series: EvidenceSeries, error: InputError) -> UpdatedRisk:
        risk = self.inputs.risk
        address = risk.cells.get(series.factor)
        target = f"{series.factor} of risk {risk.id}{f' ({address})' if address else ''}"
        errors = (
            series.create_diagnostic(
                Severity.ERROR, f"cannot update {target}: {cause.message}", cause.remedy
            )
            for cause in error.diagnostics
        )
        return replace(self, errors=(*self.errors, *errors))


@dataclass(frozen=True)
class UpdatedRegister:
    """A register after its evidence: the input of every analysis.

    Attributes
    ----------
    register : Register
        The register before its evidence.
    updated_risks : mapping of str to UpdatedRisk
        By risk ID, in the register's order.
    """

    register: Register
    updated_risks: Mapping[str, UpdatedRisk]

    @property
    def evidence_updates(self) -> tuple[EvidenceUpdate, ...]:
        """An update for each estimate that has evidence, in the order of the risks."""
        return tuple(update for each in self.updated_risks.values() for update in each.updates)

    @cached_property
    def residual_risks(self) -> dict[str, Risk]:
        """By ID, each risk after its evidence and the existing controls."""
        return {risk_id: each.residual for risk_id, each in self.updated_risks.items()}


def apply_evidence(register: Register) -> UpdatedRegister:
    """Update every risk of `register`. Raises `MultipleInputErrors` with all errors at once."""
    updated: dict[str, UpdatedRisk] = {}
    errors: list[Diagnostic] = []
    for inputs in track_progress(list_risk_inputs(register), "Applying evidence"):
        if inputs.risk.id in updated:
            continue
        rows = inputs.list_shared_rows() if inputs.siblings else [inputs]
        if refusals := [error for row in rows for error in _iter_input_errors(row)]:
            errors += refusals
            continue
        for each in _update_rows(rows):
            updated[each.inputs.risk.id] = each
            errors += each.errors
    if errors:
        raise MultipleInputErrors(dict.fromkeys(errors))
    return UpdatedRegister(register, {risk.id: updated[risk.id] for risk in register.risks})


def _iter_input_errors(inputs: RiskInputs) -> Iterator[Diagnostic]:
    for series in list_series(inputs):
        yield from series.iter_ambiguities()
        yield from iter_double_counts(series)
    for amounts in list_amount_series(inputs):
        yield from amounts.iter_errors()


def check_evidence_conflicts(updates: Iterable[EvidenceUpdate]) -> Iterator[Diagnostic]:
    """Yield a warning for each prior-data conflict, and for each test that cannot be computed."""
    for update in updates:
        try:
            if update.prior_data_conflict:
                yield update.prior_data_conflict
        except AccuracyError as error:
            prefix = f"The evidence for {update.risk.id} was not tested against its estimate."
            for cause in error.diagnostics:
                yield replace(cause, severity=Severity.WARNING, message=f"{prefix} {cause.message}")


def update_risk(inputs: RiskInputs) -> UpdatedRisk:
    """Apply the evidence and incidents in `inputs`. A series that fails is kept as an error."""
    rows = _update_rows(inputs.list_shared_rows() if inputs.siblings else [inputs])
    return next(each for each in rows if each.inputs.risk.id == inputs.risk.id)


def update_shared_rows(inputs: RiskInputs) -> list[UpdatedRisk]:
    """`update_risk` for every row of the shared event of `inputs`, at the cost of one."""
    return _update_rows(inputs.list_shared_rows())


def _update_rows(rows: Sequence[RiskInputs]) -> list[UpdatedRisk]:
    """Update one risk, or all the rows of one shared event.

    Amounts come first, since the updated loss gives the fraction of events that the log holds.
    """
    risks, shared, informed_rows = [], [], []
    for original in rows:
        priors = tuple(ModelPosterior(each, log(each.weight)) for each in original.risk.models)
        reductions = tuple(iter_loss_reductions(original, priors))
        risk = UpdatedRisk(original, priors, loss_reductions=reductions)
        inputs = replace(original, multipliers=risk.multipliers) if reductions else original
        informed_rows.append(inputs)
        for amounts in list_amount_series(inputs):
            risk = risk.add_update(apply_amounts(risk.posteriors, amounts, original))
        for series in list_series(inputs):
            if inputs.siblings and series.factor in OCCURRENCE_FACTORS:
                shared.append(series)
                continue
            try:
                risk = risk.add_update(apply_series(risk.posteriors, series))
            except InputError as error:
                risk = risk.add_error(series, error)
        risks.append(risk)
    if not shared:
        return risks
    try:
        updates = apply_shared_series(informed_rows, [risk.posteriors for risk in risks], shared)
    except InputError as error:
        series = min(shared, key=lambda each: each.is_log_only)
        risk_id = series.inputs.risk.id
        return [r.add_error(series, error) if r.inputs.risk.id == risk_id else r for r in risks]
    return [risk.add_update(update) for risk, update in zip(risks, updates, strict=True)]
