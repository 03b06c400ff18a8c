"""Analyses an edited register, reusing the results of the risks that the edit left unchanged."""

from collections.abc import Collection, Iterator
from dataclasses import replace

from riskxl.errors import error_context
from riskxl.register.analysis import RegisterAnalysis
from riskxl.register.assessment import Assessment, assess_register, build_portfolio_model
from riskxl.register.model import Register
from riskxl.register.risk_inputs import RiskInputs, list_risk_inputs


def remove_risks(register: Register, risk_ids: Collection[str]) -> Register:
    """`register` without the risks in `risk_ids`, or their evidence, incidents and reductions."""
    if not risk_ids:
        return register
    return replace(
        register,
        risks=tuple(risk for risk in register.risks if risk.id not in risk_ids),
        evidence=tuple(row for row in register.evidence if row.risk_id not in risk_ids),
        incidents=tuple(row for row in register.incidents if row.risk_id not in risk_ids),
        controls=tuple(
            replace(control, effects=effects)
            for control in register.controls
            if (effects := tuple(each for each in control.effects if each.risk_id not in risk_ids))
        ),
        # The default of As of is the latest date, which may be that of a removed row.
        settings=replace(register.settings, as_of=register.as_of),
    )


def analyze_edited_register(register: Register, previous: Assessment | None) -> RegisterAnalysis:
    """The analysis of `register` for one year, with its `assessment` computed.

    The results equal those of `RegisterAnalysis(register)`. `previous` is the one-year assessment
    of any other register. Raises `InputError` as `assess_register` does.
    """
    analysis = RegisterAnalysis(register)
    unchanged = set(_iter_unchanged_ids(register, previous)) if previous else set()
    if previous and unchanged:
        assessment = _merge_assessments(register, previous, unchanged)
        vars(analysis).update(updated=assessment, assessment=assessment)
    _ = analysis.assessment
    return analysis


def _iter_unchanged_ids(register: Register, previous: Assessment) -> Iterator[str]:
    for inputs in list_risk_inputs(register):
        old = previous.updated_risks.get(inputs.risk.id)
        if old and old.inputs == inputs and _list_sources(old.inputs) == _list_sources(inputs):
            yield inputs.risk.id


def _list_sources(inputs: RiskInputs) -> list[object]:
    """What equality ignores, but results and diagnostics name: currency, addresses, controls."""
    sources: list[object] = [inputs.currency]
    for row in (inputs, *inputs.siblings):
        sources += (row.risk.row, row.risk.address, *(each.cells for each in row.risk.experts))
        sources += (each.cells for each in row.evidence)
        sources += (each.address for each in row.incidents)
        for control in (each.control for each in row.multipliers):
            sources += (control.id, control.name, control.address, control.start_date_cell)
    return sources


def _merge_assessments(register: Register, previous: Assessment, unchanged: set[str]) -> Assessment:
    updated_risks = dict(previous.updated_risks)
    assessed = {each.id: each for each in previous.risks}
    if (changed := remove_risks(register, unchanged)).risks:
        # Their own total is not used, so it is not simulated.
        fresh = assess_register(
            replace(changed, settings=replace(changed.settings, correlations={}))
        )
        updated_risks |= fresh.updated_risks
        assessed |= {each.id: each for each in fresh.risks}
    risks = tuple(assessed[risk.id] for risk in register.risks)
    old, new = previous.register.settings, register.settings
    models = {}
    if (old.correlations, old.seed) == (new.correlations, new.seed):
        models = {
            ids: model for ids, model in previous._selected_models.items() if ids <= unchanged
        }
    all_ids = frozenset(risk.id for risk in register.risks)
    model = models.get(all_ids) or build_portfolio_model([each.risk for each in risks], new, 1)
    with error_context("The portfolio"):
        measures = model.total.measures
    updated_risks = {risk.id: updated_risks[risk.id] for risk in register.risks}
    # `unavailable_measures` is left empty: each result's `measure_errors` has the same causes.
    assessment = Assessment(register, updated_risks, risks, model, measures, ())
    assessment._selected_models.update(models)
    return assessment
