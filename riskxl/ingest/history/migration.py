"""Supplies the values that format 1 assumed for inputs that it did not store."""

import datetime
from dataclasses import replace
from math import inf

from riskxl.register.model import OCCURRENCE_FACTORS, EventKind, ExpertModel, Register, Settings


def apply_format_1_assumptions(register: Register) -> Register:
    """Return `register` with the inputs that reproduce format 1's recorded expected loss.

    Experts were pooled by factor, controls in place predated all evidence, a blank `Counts` meant
    threat events, and evidence was not discounted.
    """
    settings = register.settings
    return replace(
        register,
        risks=tuple(
            replace(risk, experts=(ExpertModel(risk.estimates),), business_unit="")
            for risk in register.risks
        ),
        evidence=tuple(
            replace(row, counted=EventKind.THREAT_EVENTS)
            if row.counted is None and row.factor in OCCURRENCE_FACTORS
            else row
            for row in register.evidence
        ),
        controls=tuple(
            replace(
                control,
                start_date=datetime.date.min if control.in_place else None,
                one_off_cost=0.0,
            )
            for control in register.controls
        ),
        settings=Settings(
            settings.currency,
            settings.seed,
            settings.correlations,
            settings.insurance,
            evidence_half_life=inf,
        ),
        is_filtered=False,
        partial_units=frozenset(),
    )
