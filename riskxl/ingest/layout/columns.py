"""Selects the columns of a table to read, and reports the unused ones."""

import re
from collections.abc import Sequence
from dataclasses import replace
from difflib import get_close_matches

from riskxl.diagnostics import Option, get_column_letter
from riskxl.ingest.diagnostics import DiagnosticCollector, join_alternatives
from riskxl.ingest.grid import format_list, get_cell_error, get_cell_text
from riskxl.ingest.layout.component_columns import (
    drop_descriptive_forms,
    is_filled,
    resolve_component_pairs,
)
from riskxl.ingest.layout.confidence_columns import identify_confidence_columns
from riskxl.ingest.layout.headings import Part, normalize_header, read_heading, read_qualifiers
from riskxl.ingest.layout.rows import Row, is_numeric
from riskxl.ingest.layout.tables import Column, Table
from riskxl.ingest.layout.translations import translate_header
from riskxl.ingest.layout.unit_columns import identify_unit_columns
from riskxl.ingest.layout.vocabulary import (
    AMOUNT_COLUMNS,
    COMPONENT_PAIRS,
    FACTORS_BY_COLUMN,
    INCIDENTS,
    LOSS_EVENT_FREQUENCY,
    LOSS_FORMS,
    RISKS,
)
from riskxl.register.model import Factor

_RESULT = re.compile(
    r"\b(expected|ale|mean|average|t?var|cvar|exposure$|risk (score|rating|level)|rank|share"
    r"|1 in \d+|annual(i[sz]ed)? loss)\b|^(median|sd|p ?[\d.]+|score|rating)$"
)
_MEAN = re.compile(r"\b(mean|average|avg)\b")
_MAY_BE_A_RATING = re.compile("likelihood|impact|consequence|severity|magnitude")
_MAY_BE_ANYTHING = re.compile(r"\b(cost|amount|rate|p|times|total|events|incidents)\b")
_REMARK = re.compile(
    r"\b(notes?|comments?|desc\w*|rationale|reason\w*|source|basis|id|ref|date|owner|type|name"
    r"|category|details?|assumptions?|treatment|controls? cost|budget"
    r"|mitigation(?! (percent|%))|(risk|planned) response)\b"
)
_FACTOR_WORD = re.compile(
    r"loss|freq|prob|likel|chance|impact|vuln|secondary|fines?\b|damage|effectiveness|confidence"
    r"|mitigation"
    r"|\b(cost|units?|period|conf|gamma|low|high|min|max|mid|lef|tef|horizon|weight|closed|active)\b"
)
_VULNERABILITY_WORD = re.compile(r"vuln|suscept|succe(ss|ed)")
_COMPONENT_WORDS = {
    "Threat capability": re.compile(r"threat cap|^(tc|tcap)\b"),
    "Resistance strength": re.compile(r"resistance|control strength|^(rs|diff)\b"),
    "Probability of action": re.compile(r"prob\w* of action"),
    "Exposure factor": re.compile("exposure factor"),
}
_LOSS_WORD = re.compile(r"\b(loss(es)?|costs?|damages?|fees|penalties)\b")
_PARAMETER = re.compile(r"\b(param\w*|mu|sigma|meanlog|sdlog)\b")
_MAX_SUGGESTED_COLUMNS = 8  # Tuned.
_OPTIONAL = (Factor.VULNERABILITY, Factor.SECONDARY_CHANCE, Factor.SECONDARY_LOSS)


def get_ranged_columns(table: Table, name: str) -> list[Column]:
    return [column for column in table.columns if column.name == name]


def resolve_column_name(text: str, risks: Table) -> str | None:
    """The factor or component that `text` names, by a standard name or by a header of `risks`."""
    header_matches = (
        c.name
        for c in risks.columns
        if c.name and normalize_header(c.header) == normalize_header(text)
    )
    heading = read_heading(text, RISKS)
    name = next(header_matches, heading.name if heading else "")
    name = Factor.FREQUENCY if name == LOSS_EVENT_FREQUENCY else name
    return name if name in FACTORS_BY_COLUMN else None


def is_result(column: Column) -> bool:
    """Whether the header of `column` names a computed output, such as ALE or VaR."""
    return not column.mapped and bool(_RESULT.search(normalize_header(column.header)))


def resolve_columns(table: Table, rows: Sequence[Row], diagnostics: DiagnosticCollector) -> None:
    """Select one column for each role, and report duplicate and missing columns."""
    if table.vocabulary.ranged:
        identify_confidence_columns(table)
    if table.vocabulary is RISKS:
        identify_unit_columns(table, rows, diagnostics)
        drop_descriptive_forms(table, rows)
        resolve_component_pairs(table, rows, diagnostics)
        _drop_mismatched_columns(table, rows)
    if table.vocabulary is INCIDENTS:
        _drop_net_losses(table)
    _assign_unnamed_bounds(table, diagnostics)
    if table.vocabulary is RISKS:
        _resolve_loss_event_frequency(table, rows, diagnostics)
    prefix = table.vocabulary.map_prefix
    candidates: dict[tuple[str, Part, bool, float | None], list[Column]] = {}
    for column in table.columns:
        if heading := column.heading:
            candidates.setdefault(
                (*heading.role, heading.end == "min", heading.percentile), []
            ).append(column)
    for (name, *_), columns in candidates.items():
        if len(columns) > 1 and name not in table.vocabulary.ranged:
            filled = [c for c in columns if c.mapped or is_filled(c, rows)] or columns[:1]
            for column in set(columns) - set(filled):
                column.heading = None
            columns = filled
        first, *others = sorted(columns, key=lambda c: (not c.mapped, c.heading and c.heading.rank))
        is_exclusive = name in table.vocabulary.ranged or (
            name in table.vocabulary.exclusive and first.header.casefold() != name.casefold()
        )
        for other in others:
            has_same_header = normalize_header(other.header) == normalize_header(first.header)
            has_equal_precedence = other.mapped or (
                not first.mapped and (has_same_header or is_exclusive or name.endswith(" unit"))
            )
            if has_equal_precedence:
                sources = (
                    get_column_letter(c.index) if has_same_header else c.label
                    for c in (other, first)
                )
                choices = join_alternatives(Option("maps", f"{prefix}{s}=ignore") for s in sources)
                diagnostics.add_error(
                    table.get_header_address(other),
                    f'"{other.label}" is a duplicate of "{first.label}" in column '
                    f"{get_column_letter(first.index)}: both stand for {name}.",
                    t"Rename one, or leave one out with {choices}.",
                )
            other.heading = None
        if name not in table.vocabulary.ranged:
            table.named[name] = first
    _report_missing_columns(table, rows, diagnostics)


def _report_missing_columns(
    table: Table, rows: Sequence[Row], diagnostics: DiagnosticCollector
) -> None:
    unknown = [c for c in table.columns if c.header and not (c.heading or c.is_other_stage)]
    parameters = [c for c in unknown if _PARAMETER.search(normalize_header(c.header))]
    if table.missing_columns and parameters and table.vocabulary is RISKS:
        diagnostics.add_error(
            table.get_header_address(parameters[0]),
            f"{format_list(repr(column.label) for column in parameters)} are parameters, and their "
            "headers do not say which.",
            "Add the columns Frequency and Loss, and name each parameter in the cell, as in "
            "poisson(mean=1.5) and lognormal(mu=11, sigma=0.8).",
        )
        return
    unrecognized = format_list(f'"{column.header}"' for column in unknown)
    for alternatives in table.missing_columns:
        option = Option("maps", f"{table.vocabulary.map_prefix}Its header={alternatives[0]}")
        remedy = t"Add one, or identify it with {option}."
        if table.vocabulary is RISKS and (options := _suggest_maps(unknown, alternatives, rows)):
            remedy += t" If its header means that, use {join_alternatives(options)}."
        diagnostics.add_error(
            table.get_header_address(),
            f"no column is known as {' or '.join(alternatives[:2])}."
            + f" Not recognised: {unrecognized}." * bool(unrecognized),
            remedy,
        )


def _suggest_maps(
    columns: Sequence[Column], alternatives: Sequence[str], rows: Sequence[Row]
) -> list[Option]:
    """Maps to one of `alternatives` for each of `columns` whose header has a word for it."""
    options = []
    for column in columns:
        if column.mapped or is_result(column) or not is_filled(column, rows):
            continue
        qualifiers, tokens = read_qualifiers(column.header)
        named = {h.name for word in tokens.split() if (h := read_heading(word, RISKS))}
        named &= {*RISKS.ranged, *alternatives}
        is_plain = not (_REMARK.search(tokens) or _find_similar_factor(column.header, True))
        is_total = qualifiers.units.per_year and Factor.LOSS in named
        if len(named) == 1 and named <= set(alternatives) and is_plain and not is_total:
            options.append(column.build_factor_option(min(named)))
    return options[:_MAX_SUGGESTED_COLUMNS]


def _drop_net_losses(table: Table) -> None:
    """Prefer a gross loss to a net one, since a register's losses are before recoveries."""
    losses = get_ranged_columns(table, Factor.LOSS)
    net = [c for c in losses if not c.mapped and "net" in normalize_header(c.header).split()]
    for column in net if len(net) < len(losses) else ():
        column.heading = None


def _drop_mismatched_columns(table: Table, rows: Sequence[Row]) -> None:
    """Unassign columns that have a factor's name but hold an annual total or a rating."""
    for column in table.columns:
        if column.heading and column.name in RISKS.ranged and not column.mapped:
            units = column.heading.units
            if column.name in AMOUNT_COLUMNS:
                fits = not (units.per_year or units.percent)
            else:
                fits = not (units.multiple or units.currency)
            column.heading = column.heading if fits else None
    bare_ends = [c for c in table.columns if c.heading and not c.name and not is_result(c)]
    for family in (*RISKS.required[1:], *([factor] for factor in _OPTIONAL)):
        columns = [
            column
            for column in table.columns
            if column.name in family
            and (column.name in (*Factor, LOSS_EVENT_FREQUENCY) or is_filled(column, rows))
        ]
        if Factor.LOSS in family and len(bare_ends) > 1:
            columns += bare_ends
        if len(columns) > 1:
            ranks = {column: _rank_column(column, rows) for column in columns}
            for column in columns:
                if ranks[column] > min(ranks.values()):
                    column.heading = None


def _rank_column(column: Column, rows: Sequence[Row]) -> int:
    """The precedence of `column` among those for one factor. The lowest rank is read."""
    if column.mapped or not column.heading or column.heading.part is not Part.ENTIRE:
        return 0
    if column.heading.units.scores:
        return 3
    if column.name not in (*Factor, LOSS_EVENT_FREQUENCY):
        return 0
    tokens = normalize_header(column.header)
    cells = (row.cells[column.index] for row in rows)
    if _MAY_BE_A_RATING.search(tokens) and all(
        not is_numeric(cell) or re.fullmatch(r"[1-5](\W+[^\W\d]{3}.*)?", get_cell_text(cell))
        for cell in cells
    ):
        return 2
    return 1 if _MAY_BE_ANYTHING.fullmatch(tokens) or tokens.startswith("total") else 0


def _assign_unnamed_bounds(table: Table, diagnostics: DiagnosticCollector) -> None:
    """Assign a bare "Low" or "Max" column to the loss, unless the loss already has that part."""
    name = table.vocabulary.required[-1][0]
    own_parts = {c.heading.part for c in get_ranged_columns(table, name) if c.heading}
    bare = [column for column in table.columns if column.heading and not column.name]
    has_values = own_parts and (table.vocabulary is RISKS)
    has_frequency = not any(
        Factor.FREQUENCY in alternatives for alternatives in table.missing_columns
    )
    for column in bare:
        assert column.heading
        if column.heading.percentile and _is_between(column, get_ranged_columns(table, name)):
            column.heading = replace(column.heading, name=name)
        elif has_values and is_result(column):
            column.heading = None
        elif column.heading.part in own_parts or (own_parts and not has_frequency):
            diagnostics.add_error(
                table.get_header_address(column),
                f'"{column.label}" does not say which factor it belongs to.',
                t"Name its factor: for a frequency, use {column.build_factor_option('Frequency')}. "
                t"If it is no estimate, use {column.ignore_option}.",
            )
            column.heading = None
        else:
            column.heading = replace(column.heading, name=name)


def _is_between(column: Column, others: Sequence[Column]) -> bool:
    return bool(others) and others[0].index < column.index < others[-1].index


def reject_stated_means(
    table: Table, ends: Sequence[Column], rows: Sequence[Row], diagnostics: DiagnosticCollector
) -> None:
    """Refuse an unread column that gives the mean of the factor whose percentiles are `ends`."""
    for column in table.columns:
        rest, match_count = _MEAN.subn("", normalize_header(column.header))
        if column.heading or column.mapped or not match_count:
            continue
        heading = read_heading(rest, RISKS)
        is_named = heading and heading.name == ends[0].name and not heading.units.per_year
        if (is_named or _is_between(column, ends)) and any(
            is_numeric(row.cells[column.index]) for row in rows
        ):
            diagnostics.add_error(
                table.get_header_address(column),
                f'"{column.label}" states a mean, but the percentiles of {ends[0].name} already '
                "fix its mean.",
                t"To use them alone, use {column.ignore_option}.",
            )


def _resolve_loss_event_frequency(
    table: Table, rows: Sequence[Row], diagnostics: DiagnosticCollector
) -> None:
    """Use either LEF or TEF with vulnerability, since LEF already includes vulnerability."""
    loss_events = get_ranged_columns(table, LOSS_EVENT_FREQUENCY)
    if not loss_events:
        return
    threats, vulnerabilities = (
        [column for column in table.columns if column.name in (factor, *COMPONENT_PAIRS[factor])]
        for factor in (Factor.FREQUENCY, Factor.VULNERABILITY)
    )
    has_loss_events, has_threats, has_vulnerabilities = (
        any(is_filled(column, rows) for column in columns)
        for columns in (loss_events, threats, vulnerabilities)
    )
    is_derived = has_threats and (has_vulnerabilities or not has_loss_events)
    is_derived &= not any(column.mapped for column in loss_events)
    unused = loss_events if is_derived else threats + vulnerabilities
    for column in unused:
        column.heading = None
    for column in loss_events:
        column.heading = column.heading and replace(column.heading, name=Factor.FREQUENCY)
    if unused:
        diagnostics.add_info(
            "Loss event frequency is threat event frequency times vulnerability, so "
            f"{format_list(repr(column.label) for column in unused)} would count twice, and is "
            "not used."
        )


def report_unused(table: Table, rows: Sequence[Row], diagnostics: DiagnosticCollector) -> None:
    """List the columns of Risks that are not read; refuse one that may be a missing factor."""
    present = {column.name for column in table.columns}
    has_forms = any(c.name in LOSS_FORMS[Factor.LOSS] and is_filled(c, rows) for c in table.columns)
    unused: list[str] = []
    possible_factors: list[str] = []
    for column in table.columns:
        if column.heading or column.is_reported:
            continue
        cells = [cell for row in rows if (cell := row.cells[column.index]) is not None]
        if not (column.header or cells):
            continue
        display = (
            f'"{column.header}"' if column.header else f"column {get_column_letter(column.index)}"
        )
        english = translate_header(column.header)
        tokens = normalize_header(english)
        if column.mapped or column.is_other_stage or not cells or _REMARK.search(tokens):
            unused.append(display)
            continue
        has_numbers = any(is_numeric(cell) or get_cell_error(get_cell_text(cell)) for cell in cells)
        factor = _find_similar_factor(english, has_numbers)
        whole = FACTORS_BY_COLUMN.get(factor or "")
        is_needed = factor in _COMPONENT_WORDS or whole in _OPTIONAL
        is_known = read_heading(column.header, RISKS)
        if (
            has_forms
            and has_numbers
            and _LOSS_WORD.search(tokens)
            and not (is_known or is_result(column) or "total" in tokens)
        ):
            diagnostics.add_error(
                table.get_header_address(column),
                f"{display} seems to be another form of loss, and leaving it out would change "
                "the results.",
                t'Add its amounts to one of the six forms, as in "50k + 20k". If it is no part of '
                t"an event's loss, use {column.ignore_option}.",
            )
        elif factor and is_needed and present.isdisjoint((factor, whole)) and not is_known:
            diagnostics.add_error(
                table.get_header_address(column),
                f"{display} seems to affect {whole}, but is not understood, and leaving it out "
                "would change the results.",
                t"If it is the {factor}, use {column.build_factor_option(factor)}. To omit it, "
                t"use {column.ignore_option}.",
            )
        else:
            may_be_factor = factor or _FACTOR_WORD.search(tokens) or (has_numbers and not tokens)
            (possible_factors if may_be_factor and not is_result(column) else unused).append(
                display
            )
    if unused:
        diagnostics.add_info(f"  Not used: {format_list(unused, 30)}")
    if possible_factors:
        diagnostics.add_warning(
            table.get_header_address(),
            f"not used, though it may affect the results: {format_list(possible_factors, 30)}.",
            t"Identify it with {Option('maps', 'Its header=Our column')}, or use "
            t"{Option('maps', 'Its header=ignore')}.",
        )


def _find_similar_factor(header: str, has_numbers: bool) -> str | None:
    tokens = read_qualifiers(header)[1]
    if name := next((n for n, word in _COMPONENT_WORDS.items() if word.search(tokens)), None):
        return name
    phrases = [phrase for phrase, (name, _) in RISKS.phrases.items() if name in RISKS.ranged]
    if close := get_close_matches(tokens.replace(" ", ""), phrases, 1, 0.85):
        return RISKS.phrases[close[0]][0]
    if has_numbers and re.search(r"\b(sec|secondary|2nd|slef|slm)\b", tokens):
        is_probability = re.search("prob|chance|likel|freq|slef", tokens)
        return Factor.SECONDARY_CHANCE if is_probability else Factor.SECONDARY_LOSS
    return Factor.VULNERABILITY if has_numbers and _VULNERABILITY_WORD.search(tokens) else None
