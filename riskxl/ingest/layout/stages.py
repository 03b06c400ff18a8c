"""Selects one of several sets of columns for the same factors, such as inherent and residual."""

import re
from collections.abc import Mapping, Sequence

from riskxl.diagnostics import Option
from riskxl.errors import InputError
from riskxl.ingest.diagnostics import DiagnosticCollector, join_alternatives
from riskxl.ingest.grid import format_list, get_cell_text
from riskxl.ingest.layout.component_columns import is_filled
from riskxl.ingest.layout.headings import (
    STAGES,
    Heading,
    find_stage,
    normalize_header,
    read_heading,
)
from riskxl.ingest.layout.rows import Row
from riskxl.ingest.layout.tables import Column, Table
from riskxl.ingest.layout.vocabulary import FACTORS_BY_COLUMN, RISKS
from riskxl.register.model import Factor

UNLABELLED = "unlabelled"
_MAX_LABEL_WORDS = 4  # Tuned: as in "after option B".
# These words make a column a remark on a factor, and not another estimate of it.
_REMARK = re.compile(
    r"\b(notes?|comments?|desc\w*|rationale|reason\w*|justification|source|basis|type|category"
    r"|details?|assumptions?|units?|conf\w*|distribution|model|param\w*|label|text|definition)\b"
)

type Stages = Mapping[str, Mapping[Column, Heading]]


def select_stage(
    table: Table, rows: Sequence[Row], stage: str | None, diagnostics: DiagnosticCollector
) -> None:
    """Leave headings on the columns of one stage only, and on those that all stages share.

    Raises
    ------
    InputError
        If the table has several stages and `stage` is none of them.
    """
    stages = _group_columns(table, rows)
    shared = stages.get(UNLABELLED, {})
    labelled = [name for name in stages if name != UNLABELLED]
    repeated = set().union(*(_list_slots(stages[name]) for name in labelled))
    if _list_slots(shared).isdisjoint(repeated):
        stages = {name: stages[name] for name in labelled}
    mapped = {find_stage(c.header) for c in table.columns if c.mapped and c.name in RISKS.ranged}
    if stage:
        name = normalize_header(stage)
        name = name if name in stages else find_stage(stage)
    elif len(mapped - {""}) == 1:
        name = max(mapped)
    elif _is_complete(shared) and STAGES.keys().isdisjoint(labelled):
        return
    elif len(stages) > 1 and not _is_complete_by_maps(table):
        name = ""
    else:
        return
    if name not in stages and (stage or not name):
        raise _build_stage_error(table, stages, stage)
    selected = dict(stages.get(name, {}))
    if not (_is_complete(shared) and _is_complete(selected)):
        taken = _list_slots(selected)
    else:
        taken = repeated
    selected |= {c: heading for c, heading in shared.items() if _get_slot(heading) not in taken}
    for column in {column for columns in stages.values() for column in columns} | {*shared}:
        column.heading, column.is_other_stage = selected.get(column), column not in selected
    others = format_list(other for other in stages if other != name)
    diagnostics.add_info(f"Stage: {name}" + f"; not read: {others}" * bool(others) + ".")


def _get_slot(heading: Heading) -> Factor:
    """The factor that `heading` gives. A probability and a frequency are alternatives."""
    factor = FACTORS_BY_COLUMN.get(heading.name or Factor.LOSS, Factor.FREQUENCY)
    return Factor.FREQUENCY if factor is Factor.PROBABILITY else factor


def _list_slots(columns: Mapping[Column, Heading]) -> set[Factor]:
    return set(map(_get_slot, columns.values()))


def _is_complete(columns: Mapping[Column, Heading]) -> bool:
    return _list_slots(columns) >= {Factor.FREQUENCY, Factor.LOSS}


def _is_complete_by_maps(table: Table) -> bool:
    return _is_complete({c: c.heading for c in table.columns if c.heading and _is_mapped_factor(c)})


def _is_mapped_factor(column: Column) -> bool:
    return bool(column.mapped) and column.name in RISKS.ranged


def _group_columns(table: Table, rows: Sequence[Row]) -> Stages:
    """The filled columns of factors by stage, from their headers or from their repetition."""
    stages: dict[str, dict[Column, Heading]] = {}
    unknown: dict[str, dict[Column, Heading]] = {}
    empty = []
    for column in table.columns:
        heading = column.heading
        if column.mapped or (heading and heading.name and heading.name not in RISKS.ranged):
            continue
        if not is_filled(column, rows):
            empty += [column] * bool(heading)
        elif heading:
            stages.setdefault(heading.stage or UNLABELLED, {})[column] = heading
        elif not _REMARK.search(normalize_header(column.header)):
            for label, found in _split_label(column.header).items():
                unknown.setdefault(find_stage(label) or label, {})[column] = found
    for label, columns in unknown.items():
        if _is_complete(columns) and not any(columns.keys() & own for own in stages.values()):
            stages[label] = stages.get(label, {}) | columns
    stages |= _split_repeated_headers(table, stages)
    if any(name != UNLABELLED for name in stages):
        filled = set().union(*map(_list_slots, stages.values()))
        for column in empty:
            if column.heading and _get_slot(column.heading) in filled:
                column.heading, column.is_other_stage = None, True
    return {name: columns for name, columns in stages.items() if columns}


def _split_label(header: str) -> dict[str, Heading]:
    """Each reading of `header` as a factor's header after or before a label, shortest first."""
    words = header.replace("_", " ").split()
    readings = {}
    for count in range(1, min(_MAX_LABEL_WORDS + 1, len(words))):
        for label, rest in (words[:count], words[count:]), (words[-count:], words[:-count]):
            heading = read_heading(" ".join(rest), RISKS)
            if heading and heading.name in RISKS.ranged:
                readings[normalize_header(" ".join(label))] = heading
    return readings


def _split_repeated_headers(table: Table, stages: Stages) -> dict[str, dict[Column, Heading]]:
    """Split unlabelled columns whose headers repeat as a set. The row above may name each set."""
    by_header: dict[str, list[Column]] = {}
    unlabelled = dict(stages.get(UNLABELLED, {}))
    for column in unlabelled:
        by_header.setdefault(normalize_header(column.header), []).append(column)
    repeated = [columns for columns in by_header.values() if len(columns) > 1]
    if len(repeated) < 2 or len(set(map(len, repeated))) > 1:
        return {}
    sets = list(zip(*repeated, strict=True))
    labels = [_find_group_label(table, columns[0]) for columns in sets]
    if len({*labels, "", *stages}) <= len(sets) + len(stages):
        labels = [str(number) for number in range(1, len(sets) + 1)]
    split = {
        label: {column: unlabelled.pop(column) for column in columns}
        for label, columns in zip(labels, sets, strict=True)
    }
    return split | {UNLABELLED: unlabelled}


def _find_group_label(table: Table, column: Column) -> str:
    last = max(table.header_rows, default=0)
    above = table.sheet.rows[last - 1][: column.index + 1] if last else ()
    text = next(filter(None, map(get_cell_text, reversed(above))), "")
    return find_stage(text) or normalize_header(text)


def _build_stage_error(table: Table, stages: Stages, stage: str | None) -> InputError:
    address = table.get_header_address()
    if not stages:
        return InputError(
            f'the stage is "{stage}", but no column names a stage.',
            t"Leave out {Option('stage')}. If rows are stages, select them with {Option('where')}.",
            address,
        )
    shared = _list_slots(stages.get(UNLABELLED, {})) | _list_shared_slots(table, stages)
    usable = [
        n
        for n, own in stages.items()
        if _list_slots(own) | shared >= {Factor.FREQUENCY, Factor.LOSS}
    ]
    sets = "; ".join(
        f"{name} ({format_list(repr(column.label) for column in columns)})"
        for name, columns in stages.items()
    )
    cause = (
        f'no column has the stage "{stage}"' if stage else "the estimates come in several stages"
    )
    if not usable:
        return InputError(
            f"no stage has both a frequency or a probability, and a loss: {sets}.",
            "Add the missing column to one stage, or take the stage out of a header that holds "
            "for all of them.",
            address,
        )
    choices = join_alternatives(Option("stage", name) for name in usable)
    return InputError(f"{cause}, and only one is read: {sets}.", t"Use {choices}.", address)


def _list_shared_slots(table: Table, stages: Stages) -> set[Factor]:
    staged = {column for columns in stages.values() for column in columns}
    return _list_slots(
        {
            c: c.heading
            for c in table.columns
            if c.heading and c.name in RISKS.ranged and c not in staged
        }
    )
