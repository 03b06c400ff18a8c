"""The names that History stores, and the attribute of the model that each one holds.

These names are in analysts' workbooks; see docs/history.md. A released one never changes. To
store another attribute, add a Field to its table, and any new column to FORMAT_2_COLUMNS.
"""

import datetime
import json
import re
from collections.abc import Callable
from math import inf, isfinite, nan
from typing import Any, NamedTuple

from riskxl.distributions import Constant, Distribution
from riskxl.ingest.grid import get_cell_text
from riskxl.losses.measures import RiskMeasures
from riskxl.notation import parse_distribution, write_distribution
from riskxl.register.model import EventKind, ExchangeRate, Factor, LossForm

FORMAT = 2

Line = dict[str, str | float]  # By column, without its blank cells.

MEAN_COLUMN = "Expected loss"
MEASURE_COLUMNS = (MEAN_COLUMN, "p50", "p95", "p99", "tvar99")
FACTOR_NAMES = {
    Factor.FREQUENCY: "Frequency",
    Factor.PROBABILITY: "Probability",
    Factor.VULNERABILITY: "Vulnerability",
    Factor.LOSS: "Loss",
    Factor.SECONDARY_CHANCE: "Secondary chance",
    Factor.SECONDARY_LOSS: "Secondary loss",
}
DIGEST_COLUMN = "Line digest"
FORMAT_1_COLUMNS = (
    *("Period", "Line", "Record", "ID", "Name", "Value", *MEASURE_COLUMNS),
    *("Category", "Owner", "Status", "Group", "Frequency", "Probability", "Vulnerability"),
    *("Loss", "Secondary chance", "Secondary loss"),
    *("Risk ID", "Factor", "Date", "Events", "Trials", "Years", "Counts", "Annual cost"),
)
FORMAT_2_COLUMNS = (  # Blank where absent.
    *("Expert", "Weight", "Start date", "One-off cost", "Shared event", "Business unit"),
    *("As typed", "Rationale", "Other columns", "Loss forms", "Exchange rates", DIGEST_COLUMN),
)
LOSS_FORM_NAMES = {
    LossForm.PRODUCTIVITY: "Productivity",
    LossForm.RESPONSE: "Response",
    LossForm.REPLACEMENT: "Replacement",
    LossForm.FINES: "Fines and judgments",
    LossForm.COMPETITIVE_ADVANTAGE: "Competitive advantage",
    LossForm.REPUTATION: "Reputation",
}
_NON_XML_CHARACTERS = re.compile(r"[\ud800-\udfff\ufffe\uffff]")
COLUMNS = (*FORMAT_1_COLUMNS, *FORMAT_2_COLUMNS)


def get_measures_by_column(measures: RiskMeasures) -> dict[str, float]:
    """Return `measures` by their History column, in the order of MEASURE_COLUMNS."""
    return {
        MEAN_COLUMN: measures.mean,
        "p50": measures.p50,
        "p95": measures.p95,
        "p99": measures.p99,
        "tvar99": measures.tvar99,
    }


def encode_measures(measures: RiskMeasures) -> Line:
    """Round `measures` to a spreadsheet's 15 digits, so that they are stored as numbers."""
    values = get_measures_by_column(measures)
    return {column: encode_number(float(f"{value:.15g}")) for column, value in values.items()}


def decode_measures(cells: Line) -> RiskMeasures:
    """Invert `encode_measures`."""
    mean, p50, p95, p99, tvar99 = (decode_number(cells[column]) for column in MEASURE_COLUMNS)
    return RiskMeasures(mean=mean, p50=p50, p95=p95, p99=p99, tvar99=tvar99)


def encode_number(number: float) -> str | float:
    """Return `number`, or its digits as text if it does not round-trip through 15 digits."""
    if not isfinite(number):
        return "infinite" if number == inf else "undefined"
    return number if float(f"{number:.15g}") == number else repr(number)


def decode_number(value: str | float) -> float:
    """Invert `encode_number`."""
    return inf if value == "infinite" else nan if value == "undefined" else float(value)


def encode_estimate(estimate: Distribution) -> str | float:
    """Return a number for a constant `estimate`, and otherwise its notation."""
    return (
        encode_number(estimate.mean)
        if isinstance(estimate, Constant)
        else write_distribution(estimate)
    )


def decode_estimate(cell: str | float, factor: Factor) -> Distribution:
    return parse_distribution(cell, factor.is_probability, ".", len(str(cell)))


class Codec(NamedTuple):
    encode: Callable[[Any], str | float]
    decode: Callable[[Any], Any]


def _create_enum_codec(names: dict[Any, str]) -> Codec:
    values = {name: value for value, name in names.items()}
    return Codec(names.__getitem__, lambda cell: values[get_cell_text(cell)])


def _encode_json(value: object) -> str:
    text = json.dumps(value, ensure_ascii=False, separators=(",", ":"), sort_keys=True)
    return _NON_XML_CHARACTERS.sub(lambda match: f"\\u{ord(match[0]):04x}", text)


def _create_mapping_codec(keys: Codec, values: Codec, outer: Codec) -> Codec:
    """A codec for a mapping, which `outer` stores once its keys and values are encoded."""
    return Codec(
        lambda mapping: outer.encode(
            {keys.encode(k): values.encode(v) for k, v in mapping.items()}
        ),
        lambda cell: {keys.decode(k): values.decode(v) for k, v in outer.decode(cell).items()},
    )


_IDENTITY = Codec(lambda value: value, lambda value: value)
JSON = Codec(_encode_json, json.loads)
TEXT = Codec(str, get_cell_text)
NUMBER = Codec(encode_number, decode_number)
PROBABILITY_ESTIMATE = Codec(
    encode_estimate, lambda cell: decode_estimate(cell, Factor.PROBABILITY)
)
INTEGER = Codec(encode_number, int)
DATE = Codec(str, lambda cell: datetime.date.fromisoformat(get_cell_text(cell)))
FACTOR = _create_enum_codec(FACTOR_NAMES)
COUNTED = _create_enum_codec(
    {EventKind.THREAT_EVENTS: "Threat events", EventKind.LOSS_EVENTS: "Loss events"}
)
CONTROL_STATUS = _create_enum_codec({True: "In place", False: "Proposed"})
POLICY_STATUS = _create_enum_codec({True: "In place", False: "Quote"})
_ID_SET = Codec(lambda ids: JSON.encode(sorted(ids)), lambda cell: frozenset(JSON.decode(cell)))
_FORM_SHARES = _create_mapping_codec(_create_enum_codec(LOSS_FORM_NAMES), _IDENTITY, _IDENTITY)
_EXCHANGE_RATE = Codec(_IDENTITY.encode, lambda pair: ExchangeRate(*pair))
REQUIRED = object()


class Field(NamedTuple):
    """Maps a constructor argument and attribute of the model to its stored name."""

    attribute: str
    name: str  # Its column, or for a setting the `Name` of its line.
    codec: Codec = TEXT
    default: object = ""  # The value of a blank cell, which is not stored.


RISK_FIELDS = (
    Field("id", "ID"),
    Field("name", "Name"),
    Field("category", "Category"),
    Field("owner", "Owner"),
    Field("status", "Status"),
    Field("group", "Group"),
    Field("shared_event", "Shared event"),
    Field("business_unit", "Business unit"),
)
EXPERT_FIELDS = (
    Field("expert", "Expert"),
    Field("weight", "Weight", NUMBER, 1.0),
    Field("typed", "As typed", _create_mapping_codec(FACTOR, _IDENTITY, JSON), {}),
    Field("rationale", "Rationale"),
    Field("other_columns", "Other columns", JSON, {}),
    Field("form_shares", "Loss forms", _create_mapping_codec(FACTOR, _FORM_SHARES, JSON), {}),
    Field(
        "exchange_rates", "Exchange rates", _create_mapping_codec(FACTOR, _EXCHANGE_RATE, JSON), {}
    ),
)
EVIDENCE_FIELDS = (
    Field("id", "ID"),
    Field("source", "Name"),
    Field("risk_id", "Risk ID"),
    Field("factor", "Factor", FACTOR, REQUIRED),
    Field("date", "Date", DATE, None),
    Field("events", "Events", NUMBER, REQUIRED),
    Field("trials", "Trials", NUMBER, None),
    Field("years", "Years", NUMBER, None),
    Field("counted", "Counts", COUNTED, None),
)
CONTROL_FIELDS = (
    Field("id", "ID"),
    Field("name", "Name"),
    Field("in_place", "Status", CONTROL_STATUS, REQUIRED),
    Field("annual_cost", "Annual cost", NUMBER, None),
    Field("start_date", "Start date", DATE, None),
    Field("one_off_cost", "One-off cost", NUMBER, 0.0),
)
POLICY_FIELDS = (
    Field("id", "ID"),
    Field("covers", "Name"),
    Field("in_place", "Status", POLICY_STATUS, REQUIRED),
    Field("risk_ids", "Risk ID", _ID_SET, None),
    Field("premium", "Annual cost", NUMBER, None),
)
REDUCTION_FIELDS = (
    Field("risk_id", "Risk ID"),
    Field("factor", "Factor", FACTOR, REQUIRED),
    Field("reduction", "Value", PROBABILITY_ESTIMATE, REQUIRED),
)
TOLERANCE_FIELDS = (
    Field("loss", "Loss", NUMBER, REQUIRED),
    Field("probability", "Value", NUMBER, REQUIRED),
    Field("business_unit", "Business unit"),
)
SETTING_FIELDS = (
    Field("currency", "Currency"),
    Field("seed", "Seed", INTEGER, REQUIRED),
    Field("organisation", "Organisation"),
    Field("as_of", "As of", DATE, None),
    Field("evidence_half_life", "Evidence half-life", NUMBER, None),
    Field("prepared_by", "Prepared by"),
    Field("commentary", "Commentary", Codec(str, str)),
    Field("incident_log_start", "Incident log start", DATE, None),
    Field("incident_threshold", "Incident threshold", NUMBER, 0.0),
    Field("estimate_weight", "Estimate weight", NUMBER, 10.0),
    Field("exchange_rates", "Exchange rates", JSON, {}),
    Field("planning_years", "Planning years", NUMBER, 3.0),
    Field("discount_rate", "Discount rate", NUMBER, 0.0),
    Field("materiality_threshold", "Materiality threshold", NUMBER, None),
)
INSURANCE_FIELDS = (
    Field("event_retention", "Event retention", NUMBER, REQUIRED),
    Field("event_limit", "Event limit", NUMBER, REQUIRED),
    Field("annual_retention", "Annual retention", NUMBER, REQUIRED),
    Field("annual_limit", "Annual limit", NUMBER, REQUIRED),
)
