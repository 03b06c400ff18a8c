"""Columns that give each row's unit for a factor, such as "per month" or "thousands"."""

import re
from collections.abc import Sequence

from riskxl.ingest.diagnostics import DiagnosticCollector
from riskxl.ingest.layout.headings import (
    Heading,
    Units,
    normalize_header,
    read_heading,
    read_qualifiers,
)
from riskxl.ingest.layout.rows import BLANK_MARKERS, Row, is_numeric
from riskxl.ingest.layout.tables import Column, Table
from riskxl.ingest.layout.vocabulary import (
    AMOUNT_COLUMNS,
    FACTORS_BY_COLUMN,
    LOSS_EVENT_FREQUENCY,
    RISKS,
)
from riskxl.numerics.cache import memoize
from riskxl.register.model import OCCURRENCE_FACTORS, Factor

_UNIT_HEADER = re.compile(
    r"(?:(?:time )?units?(?: of measure| of time| of)? (?P<after>.+)|(?P<before>.*?) ?"
    r"\b(?P<word>(time )?units?( of measure| of time)?|uom|per|(time )?(period|basis|frame)"
    r"|timeframe|(time )?horizon|interval|multiplier|einheit|zeitraum|unité|unidade?))"
)
_DURATION = re.compile(r"(per |next )?\d+ ?(years?|yrs?|quarters?|months?|weeks?|days?)")
_MAX_UNIT_LENGTH = 40  # Tuned: longer text is a remark.
_NEUTRAL_TOKENS = re.compile(
    r"\b(per (event|incident|occurrence)|events?|incidents?|occurrences?|times|x|in|of|dollars"
    r"|euros?|pounds|probability|chance)\b|^1$"
)
_PERIOD_SYNONYMS = {
    "year": "year|annum|jahr|jährlich|an|año|ano|anual",
    "quarter": "quarter|qtr|quartal|trimestre",
    "month": "month|monat|monatlich|mois|mes|mês",
    "week": "week|woche|wöchentlich|semaine|semana",
    "day": "day|tag|täglich|jour|día|dia",
}
_OTHER_SUBJECT = re.compile(r"review|report|monitor|test|control|audit|budget|note|comment|desc")
_EXPLICIT_UNIT = re.compile(r"\bper (?!event|incident|occurrence)|thousands|millions")


@memoize
def parse_unit(text: str) -> Units | None:
    """The units that a cell names, or None unless every word of `text` is understood."""
    if len(text) > _MAX_UNIT_LENGTH:
        return None
    for period, synonyms in _PERIOD_SYNONYMS.items():
        if re.fullmatch(rf"((per|pro|je|par|por|al) )?({synonyms})", normalize_header(text)):
            text = f"per {period}"
    heading, rest = read_qualifiers(text)
    is_unit = heading == Heading("", units=heading.units) and not heading.units.scores
    return heading.units if is_unit and not _NEUTRAL_TOKENS.sub("", rest).strip() else None


def get_unit_column(table: Table, factor: str) -> Column | None:
    """A row gives a frequency or a probability, so one unit column serves both."""
    if factor in AMOUNT_COLUMNS or factor == "Contact frequency":
        factor = FACTORS_BY_COLUMN[factor]
    factors = (factor, *OCCURRENCE_FACTORS) if factor in OCCURRENCE_FACTORS else (factor,)
    return next(filter(None, (table.named.get(f"{name} unit") for name in factors)), None)


def identify_unit_columns(
    table: Table, rows: Sequence[Row], diagnostics: DiagnosticCollector
) -> None:
    """Give each unit column of Risks its heading, and refuse one whose factor is not clear."""
    for column in table.columns:
        header = normalize_header(column.header)
        # "Loss units" reads as a column of losses until its cells are seen.
        if column.mapped or (column.heading and not header.endswith(" units")):
            continue
        texts = {row.get_text(column) for row in rows} - BLANK_MARKERS - {""}
        units = [unit for text in texts if (unit := parse_unit(text)) and unit != Units()]
        has_durations = any(
            _DURATION.fullmatch(normalize_header(text)) for text in texts if len(text) < 20
        )
        has_numbers_only = not (units or has_durations) and all(map(is_numeric, texts))
        if not texts or (column.heading and has_numbers_only):
            continue
        found = _UNIT_HEADER.fullmatch(header)
        subject = (found["before"] or found["after"] or "") if found else header
        named = read_heading(subject, RISKS) if found and subject else None
        previous = table.columns[column.index - 1].name if column.index else ""
        is_remark = not (units or has_durations) and header.endswith(
            ("basis", "interval", "frame", "horizon")
        )
        factor = ""
        if named and named.name in RISKS.ranged and not is_remark:
            factor = named.name
        elif not subject and units:
            factor = _infer_factor(units, previous)
        elif found and not subject and has_durations:
            factor = Factor.FREQUENCY
        elif found and not (subject or is_remark or has_numbers_only):
            is_period = "period" in header
            factor = (
                previous if previous in (OCCURRENCE_FACTORS if is_period else RISKS.ranged) else ""
            )
        elif len(units) == len(texts) and not _OTHER_SUBJECT.search(header):
            _reject_unnamed_units(table, column, texts, _infer_factor(units, previous), diagnostics)
        if factor:
            factor = Factor.FREQUENCY if factor == LOSS_EVENT_FREQUENCY else factor
            column.heading = Heading(f"{FACTORS_BY_COLUMN[factor]} unit")


def _infer_factor(units: Sequence[Units], previous: str) -> str:
    """The factor that `units` can apply to; of several, that of the `previous` column."""
    if any(unit.per_year for unit in units):
        return Factor.FREQUENCY
    if any(unit.multiple or unit.currency for unit in units):
        return FACTORS_BY_COLUMN[previous] if previous in AMOUNT_COLUMNS else Factor.LOSS
    is_probability = previous in (Factor.VULNERABILITY, Factor.SECONDARY_CHANCE)
    return previous if is_probability else Factor.PROBABILITY


def _reject_unnamed_units(
    table: Table, column: Column, texts: set[str], factor: str, diagnostics: DiagnosticCollector
) -> None:
    if example := min(
        (text for text in texts if _EXPLICIT_UNIT.search(normalize_header(text))), default=""
    ):
        diagnostics.add_error(
            table.get_header_address(column),
            f'"{column.label}" holds units, such as "{example}", but does not say of what.',
            t"Use {column.build_map_option(f'{factor} unit')}, or {column.ignore_option}.",
        )
