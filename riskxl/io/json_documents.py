"""The JSON document of each command. Every key is public, and is listed in docs/json.md."""

import json
from collections.abc import Callable, Iterable, Sequence
from math import isfinite
from typing import Any

from riskxl.diagnostics import Diagnostic, OptionFormatter, format_python_option
from riskxl.errors import InputError
from riskxl.losses.measures import RiskMeasures
from riskxl.losses.result import LossResult
from riskxl.register.analysis import ControlState, RegisterAnalysis
from riskxl.register.attribution import Attribution
from riskxl.register.budget import Plan
from riskxl.register.drivers import Subtotal, compute_subtotals
from riskxl.register.incidents import summarize_unmatched_incidents
from riskxl.register.insurance import PolicyValue
from riskxl.register.tolerance import ToleranceCheck

type Document = dict[str, Any]

_STATE_KEYS = {
    ControlState.BEFORE: "before_controls",
    ControlState.TODAY: "today",
    ControlState.PROPOSED: "with_proposed",
}


def format_json(document: Document) -> str:
    """Encode `document` as strict JSON: infinity is the string "Infinity", and NaN is null."""
    strict = json.loads(
        json.dumps(document), parse_constant=lambda name: None if name == "NaN" else name
    )
    return json.dumps(strict, indent=2)


def serialize_run(
    analysis: RegisterAnalysis,
    topics: Iterable[str] = (),
    warnings: Iterable[Diagnostic] = (),
    format_option: OptionFormatter = format_python_option,
) -> Document:
    """Build the document of the `run` command.

    Parameters
    ----------
    analysis : RegisterAnalysis
    topics : iterable of {"tolerance", "controls", "insurance", "drivers", "information"}
        Each adds the key of its name, which is null if its analysis raises InputError.
    warnings : iterable of Diagnostic
    format_option : callable
        Names the options that remedies suggest.
    """
    document, reasons = _serialize_topics(analysis, topics, format_option)
    return {
        **_serialize_assessment(analysis),
        **document,
        "warnings": _serialize_warnings(warnings, format_option),
        "unavailable": reasons,
    }


def serialize_controls(
    analysis: RegisterAnalysis,
    warnings: Iterable[Diagnostic] = (),
    format_option: OptionFormatter = format_python_option,
) -> Document:
    """Build the document of the `controls` command without a budget."""
    document, reasons = _serialize_topics(analysis, ["controls"], format_option)
    return {
        **document,
        "warnings": _serialize_warnings(warnings, format_option),
        "unavailable": reasons,
    }


def serialize_budget(
    plan: Plan,
    frontier: Sequence[Plan],
    warnings: Iterable[Diagnostic] = (),
    format_option: OptionFormatter = format_python_option,
) -> Document:
    """Build the document of the `controls` command for the budget of `plan`."""
    return {
        **_serialize_plan(plan),
        "budget": plan.budget,
        **({"outcome": plan.outcome} if plan.outcome else {}),
        "frontier": [_serialize_plan(each) for each in frontier],
        "warnings": _serialize_warnings(warnings, format_option),
        "unavailable": [],
    }


def serialize_comparison(
    attribution: Attribution,
    before: RiskMeasures,
    after: RiskMeasures,
    warnings: Iterable[Diagnostic] = (),
    format_option: OptionFormatter = format_python_option,
) -> Document:
    """Build the document of the `compare` command. `before` and `after` are the portfolio's."""
    return {
        "before": attribution.before,
        "after": attribution.after,
        "changes": [
            {
                "id": change.id,
                "name": change.name,
                "cause": change.label,
                "factor": change.factor,
                "amount": change.amount,
                "old": change.old_value,
                "new": change.new_value,
                "rationale": change.rationale,
            }
            for change in attribution.changes
        ],
        "portfolio": {"before": _serialize_measures(before), "after": _serialize_measures(after)},
        "warnings": list(dict.fromkeys(_serialize_warnings(warnings, format_option))),
    }


def _serialize_warnings(
    warnings: Iterable[Diagnostic], format_option: OptionFormatter
) -> list[str]:
    return [f"Warning: {warning.format(format_option)}" for warning in warnings]


def _serialize_topics(
    analysis: RegisterAnalysis, topics: Iterable[str], format_option: OptionFormatter
) -> tuple[Document, list[str]]:
    """Return the key of each topic, and the reason for each that is null."""
    serializers: dict[str, Callable[[RegisterAnalysis], object]] = {
        "tolerance": _serialize_tolerance,
        "controls": _serialize_control_values,
        "insurance": _serialize_insurance,
        "drivers": _serialize_drivers,
        "information": _serialize_information,
    }
    document: Document = {}
    reasons = []
    for key in map(str, topics):
        try:
            document[key] = serializers[key](analysis)
        except InputError as error:
            document[key] = None
            causes = "\n".join(each.format(format_option) for each in error.diagnostics)
            reasons.append(f"{key}: not available. {causes}")
    return document, reasons


def _serialize_measures(measures: RiskMeasures) -> Document:
    return {
        "mean": measures.mean,
        "p50": measures.p50,
        "p95": measures.p95,
        "p99": measures.p99,
        "tvar99": measures.tvar99,
    }


def _serialize_result(analysis: RegisterAnalysis, result: LossResult) -> Document:
    """The standard measures of `result`, and the further ones that `analysis` asks for."""
    further = {measure.key: result.evaluate(measure).value for measure in analysis.measures}
    return _serialize_measures(result.measures) | further


def _serialize_subtotals(analysis: RegisterAnalysis) -> Document:
    subtotals = [
        {
            "name": each.name,
            **_serialize_result(analysis, each.total),
            "risks": list(each.risk_ids),
            "simulation": _serialize_simulation(analysis, each.total),
        }
        for each in analysis.subtotals
    ]
    return {"subtotals": subtotals} if subtotals else {}


def _serialize_materiality(analysis: RegisterAnalysis) -> Document:
    if (materiality := analysis.materiality) is None:
        return {}
    return {
        "materiality": {
            "amount": materiality.amount,
            "probability": materiality.probability,
            "error": materiality.error,
            "risks": [
                {"id": risk_id, "probability": estimate.value}
                for risk_id, estimate in materiality.by_risk.items()
            ],
        }
    }


def _serialize_information(analysis: RegisterAnalysis) -> list[Document]:
    return [
        {
            "id": each.parameter.risk_id,
            "factor": each.parameter.subject,
            "value": each.value,
            "exact": each.is_exact,
        }
        for each in analysis.information_values
    ]


def _serialize_assessment(analysis: RegisterAnalysis) -> Document:
    assessment, settings = analysis.assessment, analysis.register.settings
    unmatched = summarize_unmatched_incidents(analysis.register)
    return {
        "risks": [
            {"id": each.id, "name": each.name, **_serialize_result(analysis, each.result)}
            for each in assessment.risks
        ],
        "portfolio": _serialize_result(analysis, assessment.total),
        "years": analysis.years,
        "forms": [
            {
                "name": each.name,
                "primary": each.primary,
                "secondary": each.secondary,
                "mean": each.mean,
            }
            for each in analysis.loss_by_form
        ],
        **_serialize_subtotals(analysis),
        **_serialize_materiality(analysis),
        "dependence": {
            "correlations": {
                group: settings.correlations[group] for group in assessment.model.groups
            },
            "tvar99_if_all_move_together": assessment.comonotonic_tvar99,
        },
        "simulation": _serialize_simulation(analysis, assessment.total),
        "currency": settings.currency,
        "organisation": settings.organisation,
        "evidence": [
            {
                "id": update.risk.id,
                "factor": update.subject,
                "seen": update.observation_text,
                "before": update.before.mean,
                "after": update.after.mean,
                "half_life": update.half_life if isfinite(update.half_life) else None,
            }
            for update in assessment.evidence_updates
        ],
        "unmatched_incidents": {
            "ids": [incident.id for incident in unmatched.incidents],
            "loss": unmatched.total_loss,
        },
        "omissions": list(map(str, assessment.unavailable_measures)),
    }


def _serialize_tolerance(analysis: RegisterAnalysis) -> Document:
    document: Document = {}
    for state, total in analysis.totals.items():
        checks = analysis.check_tolerance(state)
        document[_STATE_KEYS[state]] = {
            **_serialize_measures(total.measures),
            "simulation": _serialize_simulation(analysis, total),
            **_serialize_checks(checks),
        }
    if analysis.unit_tolerances:
        document["business_units"] = [
            {"name": unit.name, **_serialize_checks(unit.checks)}
            for unit in analysis.unit_tolerances
        ]
    return document


def _serialize_checks(checks: Sequence[ToleranceCheck]) -> Document:
    return {
        "breached": any(check.breached for check in checks) if checks else None,
        "points": [_serialize_check(check) for check in checks if not check.segment],
        "between_points": [_serialize_check(check) for check in checks if check.segment],
    }


def _serialize_check(check: ToleranceCheck) -> Document:
    return {
        "loss": check.loss,
        "acceptable": check.acceptable,
        "chance": check.probability,
        "error": check.error,
        "breached": check.breached,
        **({"from": check.segment[0], "to": check.segment[1]} if check.segment else {}),
    }


def _serialize_control_values(analysis: RegisterAnalysis) -> list[Document]:
    return [
        {
            "id": value.control.id,
            "name": value.control.name,
            "in_place": value.control.in_place,
            "cost": value.control.annual_cost,
            "mean_removed": value.mean_removed,
            "p99_removed": value.p99_removed,
            "p99_error": value.p99_error,
            "return_on_cost": value.return_on_cost,
            "one_off_cost": value.control.one_off_cost,
            "npv": value.npv,
            "payback_years": value.payback_years,
            "payoff_probability": value.payoff and value.payoff.probability,
            "payoff_error": value.payoff and value.payoff.error,
        }
        for value in analysis.control_values
    ]


def _serialize_insurance(analysis: RegisterAnalysis) -> Document | None:
    if (insurance := analysis.insurance) is None:
        return None
    insured = insurance.insured
    return {
        "policies": [_serialize_policy(value) for value in insurance.values],
        "tolerance": _serialize_checks(insurance.tolerance_checks),
        "retained": _serialize_measures(insured.retained_measures),
        "simulation": _serialize_simulation(analysis, insured.retained, insured.recovery_error),
        "recovery": insured.recovery,
        "recovery_error": insured.recovery_error,
        "exhaustion": insured.exhaustion,
        "exhaustion_error": insured.estimate_probability_error(insured.exhaustion),
        "event_exhaustion": insured.event_exhaustion,
        "event_exhaustion_error": insured.estimate_probability_error(insured.event_exhaustion),
    }


def _serialize_policy(value: PolicyValue) -> Document:
    return {
        "id": value.policy.id,
        "in_place": value.policy.in_place,
        "premium": value.policy.premium,
        "recovery": value.recovery,
        "recovery_error": value.recovery_error,
        "claim_probability": value.claim_probability,
        "exhaustion": value.exhaustion,
        "probability_error": value.probability_error,
        "retained_p99": value.retained_p99,
        "retained_p99_error": value.retained_p99_error,
        "overlaps": list(value.overlaps),
        "as_replacement": value.as_replacement and _serialize_policy(value.as_replacement),
    }


def _serialize_drivers(analysis: RegisterAnalysis) -> Document:
    contributions = analysis.contributions
    categories = compute_subtotals(contributions, lambda risk: risk.category)
    owners = compute_subtotals(contributions, lambda risk: risk.owner)
    return {
        "risks": [
            {
                "id": each.risk.id,
                "mean": each.mean,
                "tail": each.tail,
                "tail_error": each.tail_error,
            }
            for each in contributions
        ],
        "categories": [_serialize_subtotal(subtotal) for subtotal in categories],
        "owners": [_serialize_subtotal(subtotal) for subtotal in owners],
        "tornado": [
            {
                "id": swing.risk.id,
                "factor": swing.factor,
                "subject": swing.subject,
                "kind": swing.kind,
                "low": swing.low,
                "high": swing.high,
                "change_at_low": swing.change_at_low,
                "change_at_high": swing.change_at_high,
            }
            for swing in analysis.swings
        ],
    }


def _serialize_subtotal(subtotal: Subtotal) -> Document:
    return {
        "name": subtotal.name,
        "risks": subtotal.risks,
        "mean": subtotal.mean,
        "tail": subtotal.tail,
        "tail_error": subtotal.tail_error,
    }


def _serialize_plan(plan: Plan) -> Document:
    return {
        "chosen": [control.id for control in plan.chosen],
        "cost": plan.cost,
        "mean_before": plan.mean_before,
        "mean_after": plan.mean_after,
        "gap": plan.gap,
    }


def _serialize_simulation(
    analysis: RegisterAnalysis, total: LossResult, mean_error: float | None = 0
) -> Document | None:
    if total.standard_errors is None:
        return None
    errors = _serialize_measures(total.standard_errors)
    errors |= {measure.key: total.evaluate(measure).error for measure in analysis.measures}
    return {
        "years": total.year_count,
        "seed": analysis.register.settings.seed,
        "standard_errors": errors | {"mean": mean_error or 0.0},
    }
