"""Finds the columns that state the confidence of an interval, or the gamma of a PERT."""

import re

from riskxl.ingest.layout.headings import normalize_header, read_heading
from riskxl.ingest.layout.tables import Column, ConfidenceColumn, Table
from riskxl.ingest.layout.translations import translate_header
from riskxl.ingest.layout.vocabulary import GAMMA, LOSS_EVENT_FREQUENCY
from riskxl.register.model import Factor

_CONFIDENCE = re.compile(r"\b(confidence|conf|certainty|ci|(?P<gamma>gamma|pert (shape|lambda)))\b")
_INTERVAL = re.compile(r"\b(interval|ci|range|\d+)\b")
_FILLER = re.compile(r"\b(level|interval|rating|score|estimates?|of|in|the|pert|percent)\b|%")


def identify_confidence_columns(table: Table) -> None:
    """Fill `table.confidence_columns`.

    A header that names no factor applies to all of them. If it is repeated, each copy applies to
    the nearest factor on its left.
    """
    found: list[tuple[Column, str, bool]] = []
    for column in table.columns:
        tokens = normalize_header(translate_header(column.header))
        match, is_gamma = _CONFIDENCE.search(tokens), column.name == GAMMA
        # "Loss (90% confidence interval)" holds the interval itself.
        is_excluded = column.mapped or (column.heading and _INTERVAL.search(tokens))
        if column.is_other_stage or not (is_gamma or (match and not is_excluded)):
            continue
        subject = _FILLER.sub("", _CONFIDENCE.sub("", tokens)).strip()
        heading = read_heading(subject, table.vocabulary) if subject else None
        name = heading.name if heading and heading.name in table.vocabulary.ranged else ""
        if name or is_gamma or not subject:
            found.append((column, name, is_gamma or bool(match and match["gamma"])))
            column.heading = None
    is_repeated = sum(not name for _, name, _ in found) > 1
    for column, name, is_gamma in found:
        if is_repeated and not name:
            names = (c.name for c in reversed(table.columns[: column.index]))
            name = next((each for each in names if each in table.vocabulary.ranged), "")
        if name == LOSS_EVENT_FREQUENCY:
            name = Factor.FREQUENCY
        table.confidence_columns.append(ConfidenceColumn(column, name, is_gamma))
