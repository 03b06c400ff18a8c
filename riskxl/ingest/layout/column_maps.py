"""Parses the maps from source headers to register columns."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from riskxl.diagnostics import Option
from riskxl.errors import InputError
from riskxl.ingest.layout.headings import (
    Heading,
    Part,
    normalize_header,
    read_heading,
    read_qualifiers,
)
from riskxl.ingest.layout.vocabulary import VOCABULARIES, Vocabulary

IGNORE = "ignore"


@dataclass(frozen=True)
class ColumnMap:
    """One "Their header=Our column" entry."""

    source_header: str  # A header, or a column's letter.
    target_column: Heading | None  # None leaves the column unread.
    vocabulary: Vocabulary
    is_per_event: bool = False

    def build_heading(self, header: str) -> Heading | None:
        """The target column's heading, with the units and percentile that `header` states."""
        if self.target_column is None:
            return None
        source_heading, _ = read_qualifiers(header)
        source_units = (
            replace(source_heading.units, per_year=None)
            if self.is_per_event
            else source_heading.units
        )
        heading = replace(
            self.target_column, units=self.target_column.units.merge_defaults(source_units)
        )
        if heading.percentile or heading.coverage or heading.end == "min":
            return heading
        if heading.part is not Part.ENTIRE and heading.part is source_heading.part:
            return replace(
                heading, percentile=source_heading.percentile, coverage=source_heading.coverage
            )
        return heading


def is_placeholder(option: Option) -> bool:
    """Whether `option` shows the form of a map, in which the user must fill in a header."""
    return option.name == "maps" and any(f"{w} header=" in option.value for w in ("Its", "Their"))


def read_maps(entries: Sequence[str]) -> list[ColumnMap]:
    """Parse `entries`, each of which holds one or more lines of "Their header=Our column"."""
    return [_parse_column_map(line) for entry in entries for line in _split_lines(entry)]


def _split_lines(entry: str) -> list[str]:
    lines = (line.strip() for line in entry.splitlines())
    return [line for line in lines if line and ("=" in line or not line.startswith("#"))]


def _parse_column_map(line: str) -> ColumnMap:
    source, _, target = (side.strip(' "') for side in line.rpartition("="))
    sheet, _, header = source.partition("!")
    if header and sheet.title() in VOCABULARIES:
        vocabulary, source = VOCABULARIES[sheet.title()], header
    else:
        vocabulary = VOCABULARIES["Risks"]
    heading = read_heading(target, vocabulary)
    if not source or not (heading or target.casefold() == IGNORE):
        raise InputError(
            f'The column map "{line}" is not valid.',
            f'Write "Their header=Our column", where ours is {IGNORE} or one of '
            f"{', '.join(vocabulary.names)}. A factor may add low, high, min, most likely or max.",
        )
    return ColumnMap(source, heading, vocabulary, "per event" in normalize_header(target))
