"""Converts a register to and from History lines, by the field tables in schema.py."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

from riskxl.ingest.grid import get_cell_text
from riskxl.ingest.history import schema
from riskxl.ingest.history.incidents import deserialize_incidents, serialize_incidents
from riskxl.ingest.history.schema import Field, Line, decode_number, encode_number
from riskxl.losses.insurance.terms import PolicyTerms
from riskxl.register.model import (
    Control,
    Effect,
    Evidence,
    ExpertModel,
    Policy,
    Register,
    Risk,
    Settings,
    TolerancePoint,
)


def build_line(record: str, cells: Mapping[str, object]) -> Line:
    """Encode the non-blank `cells` as a line whose Record column is `record`."""
    return {"Record": record} | {
        column: encode_number(value) if isinstance(value, int | float) else str(value)
        for column, value in cells.items()
        if value is not None and value != ""
    }


def serialize_register(register: Register) -> Iterator[Line]:
    """Yield a line for every input that affects a result, starting with the risks."""
    for risk in register.risks:
        only_expert = _encode_expert(risk.experts[0]) if len(risk.experts) == 1 else {}
        yield build_line("Risk", _encode_fields(risk, schema.RISK_FIELDS) | only_expert)
    for risk in register.risks:
        for expert in risk.experts if len(risk.experts) > 1 else ():
            yield build_line("Expert", {"ID": risk.id, **_encode_expert(expert)})
    for row in register.evidence:
        yield build_line("Evidence", _encode_fields(row, schema.EVIDENCE_FIELDS))
    for control in register.controls:
        yield build_line("Control", _encode_fields(control, schema.CONTROL_FIELDS))
        for effect in control.effects:
            cells = _encode_fields(effect, schema.REDUCTION_FIELDS)
            yield build_line("Reduction", {"ID": control.id, **cells})
    for policy in register.policies:
        terms = schema.JSON.encode(_encode_fields(policy.terms, schema.INSURANCE_FIELDS))
        yield build_line("Policy", {**_encode_fields(policy, schema.POLICY_FIELDS), "Value": terms})
    for point in register.tolerance:
        yield build_line("Tolerance", _encode_fields(point, schema.TOLERANCE_FIELDS))
    for risk_id in register.closed:
        yield build_line("Closed", {"ID": risk_id})
    settings = register.settings
    for group, correlation in settings.correlations.items():
        yield build_line("Correlation", {"Group": group, "Value": correlation})
    values = {"Currency": "", **_encode_fields(settings, schema.SETTING_FIELDS)}
    if settings.insurance:
        values |= _encode_fields(settings.insurance, schema.INSURANCE_FIELDS)
    for name, value in values.items():
        yield build_line("Setting", {"Name": name, "Value": value})
    if register.is_filtered:
        yield build_line("Filter", {"Value": schema.JSON.encode(sorted(register.partial_units))})
    yield from serialize_incidents(register.incidents)


def deserialize_register(lines: Iterable[Line]) -> Register:
    """Invert `serialize_register`."""
    records: defaultdict[str, list[Line]] = defaultdict(list)
    for each in lines:
        records[get_cell_text(each["Record"])].append(each)
    experts, reductions = _group_by_id(records["Expert"]), _group_by_id(records["Reduction"])

    def decode_risk(cells: Line) -> Risk:
        fields = _decode_fields(cells, schema.RISK_FIELDS)
        return Risk(experts=tuple(map(_decode_expert, experts[fields["id"]] or [cells])), **fields)

    def decode_control(cells: Line) -> Control:
        fields = _decode_fields(cells, schema.CONTROL_FIELDS)
        effects = _decode_records(Effect, reductions[fields["id"]], schema.REDUCTION_FIELDS)
        return Control(effects=effects, **fields)

    return Register(
        risks=tuple(map(decode_risk, records["Risk"])),
        evidence=_decode_records(Evidence, records["Evidence"], schema.EVIDENCE_FIELDS),
        controls=tuple(map(decode_control, records["Control"])),
        tolerance=_decode_records(TolerancePoint, records["Tolerance"], schema.TOLERANCE_FIELDS),
        settings=_parse_settings(records["Setting"], records["Correlation"]),
        closed=tuple(get_cell_text(each.get("ID")) for each in records["Closed"]),
        incidents=deserialize_incidents(records["Incidents"]),
        policies=tuple(map(_decode_policy, records["Policy"])),
        is_filtered=bool(records["Filter"]),
        partial_units=frozenset(
            unit for each in records["Filter"] for unit in schema.JSON.decode(each["Value"])
        ),
    )


def _decode_policy(cells: Line) -> Policy:
    terms = _decode_fields(schema.JSON.decode(cells["Value"]), schema.INSURANCE_FIELDS)
    return Policy(terms=PolicyTerms(**terms), **_decode_fields(cells, schema.POLICY_FIELDS))


def _encode_fields(instance: object, fields: Sequence[Field]) -> Line:
    return {
        field.name: field.codec.encode(value)
        for field in fields
        if (value := getattr(instance, field.attribute)) != field.default
    }


def _decode_fields(cells: Line, fields: Sequence[Field]) -> dict[str, Any]:
    """Constructor arguments. Raises KeyError if the cell of a required field is blank."""
    return {
        field.attribute: field.codec.decode(cells[field.name])
        if field.name in cells or field.default is schema.REQUIRED
        else field.default
        for field in fields
    }


def _decode_records[T](cls: type[T], lines: list[Line], fields: Sequence[Field]) -> tuple[T, ...]:
    return tuple(cls(**_decode_fields(cells, fields)) for cells in lines)


def _group_by_id(lines: list[Line]) -> defaultdict[str, list[Line]]:
    groups = defaultdict(list)
    for cells in lines:
        groups[get_cell_text(cells.get("ID"))].append(cells)
    return groups


def _encode_expert(expert: ExpertModel) -> Line:
    return _encode_fields(expert, schema.EXPERT_FIELDS) | {
        schema.FACTOR_NAMES[factor]: schema.encode_estimate(estimate)
        for factor, estimate in expert.estimates.items()
    }


def _decode_expert(cells: Line) -> ExpertModel:
    estimates = {
        factor: schema.decode_estimate(cells[column], factor)
        for factor, column in schema.FACTOR_NAMES.items()
        if column in cells
    }
    return ExpertModel(estimates, **_decode_fields(cells, schema.EXPERT_FIELDS))


def _parse_settings(settings: list[Line], correlations: list[Line]) -> Settings:
    values = {get_cell_text(each["Name"]): each["Value"] for each in settings if "Value" in each}
    is_insured = any(field.name in values for field in schema.INSURANCE_FIELDS)
    return Settings(
        correlations={
            get_cell_text(c.get("Group")): decode_number(c["Value"]) for c in correlations
        },
        insurance=PolicyTerms(**_decode_fields(values, schema.INSURANCE_FIELDS))
        if is_insured
        else None,
        **_decode_fields(values, schema.SETTING_FIELDS),
    )
