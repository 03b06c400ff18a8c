"""Registers with incidents, uncertain controls and shared events, built as values."""

from datetime import date, timedelta

from riskxl.notation import parse_distribution
from riskxl.register.evidence import apply_evidence
from riskxl.register.model import (
    Control,
    Effect,
    Evidence,
    ExpertModel,
    Factor,
    Incident,
    Register,
    Risk,
    Settings,
)

AS_OF = date(2026, 12, 31)
LOG_START = date(2026, 1, 1)


def make_model(weight=1.0, **estimates):
    texts = {"loss": 10_000} | estimates
    parsed = {Factor[name.upper()]: parse_distribution(str(text)) for name, text in texts.items()}
    return ExpertModel(parsed, weight=weight)


def make_risk(risk_id="A", shared_event="", **estimates):
    return Risk(risk_id, risk_id, (make_model(**estimates),), shared_event=shared_event)


def make_control(factor, reduction, start_date, control_id="C1", risk_ids="A"):
    estimate = parse_distribution(str(reduction))
    effects = tuple(Effect(risk_id, Factor(factor), estimate) for risk_id in risk_ids)
    return Control(control_id, control_id, effects, 100.0, True, start_date=start_date)


def make_evidence(factor, events, end_date, risk_id="A", **fields):
    return Evidence(
        f"E{risk_id}{end_date}", risk_id, Factor(factor), events, date=end_date, **fields
    )


def make_incidents(losses, risk_id="A", first=LOG_START, days=365, secondary=None):
    """One incident for each of `losses`, evenly spaced over `days`."""
    return [
        Incident(
            f"{risk_id}{first}-{index}",
            first + timedelta(index * days // len(losses)),
            risk_id,
            loss,
            secondary and secondary[index],
        )
        for index, loss in enumerate(losses)
    ]


def update_register(risks, incidents=(), evidence=(), controls=(), start=None, **settings):
    settings = Settings(**{"as_of": AS_OF, "incident_log_start": start} | settings)
    return apply_evidence(
        Register(
            tuple(risks), tuple(evidence), tuple(controls), (), settings, incidents=tuple(incidents)
        )
    )


def update_single_risk(risk, *arguments, **keywords):
    return update_register([risk], *arguments, **keywords).updated_risks[risk.id]
