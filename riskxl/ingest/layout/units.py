"""Reports units stated in titles, mapped headers or number formats, which are not applied."""

import re
from collections.abc import Iterator, Sequence

from riskxl.diagnostics import CellAddress
from riskxl.ingest.diagnostics import DiagnosticCollector, join_alternatives
from riskxl.ingest.grid import NumberFormat, format_list, get_cell_text
from riskxl.ingest.layout.headings import Units, normalize_header, read_qualifiers
from riskxl.ingest.layout.rows import Row, is_numeric
from riskxl.ingest.layout.tables import Column, Table
from riskxl.ingest.layout.unit_columns import get_unit_column
from riskxl.ingest.layout.vocabulary import AMOUNT_COLUMNS
from riskxl.numerics.cache import memoize
from riskxl.register.model import OCCURRENCE_FACTORS, Factor

_STATED_UNITS = re.compile(
    r"\bin (?!the)(\S{1,4} )?(thousands|millions|billions)\b|[$€£¥] ?000|(?<![\d,])(['’]000|000s)"
    r"|\b(in|units?:?|currency:?) [km] ?[$€£]|[$€£] ?[km](?!\w)"
    r"|\b([kmt](eur|usd|gbp|chf)|(eur|usd|gbp|chf) ?([km]|000))\b"
    r"|\(([$€£] ?)?(thousands|millions)\)",
    re.IGNORECASE,
)
_MILLIONS = re.compile(r"millions|\bm(\b|eur|usd|gbp|chf)|(eur|usd|gbp|chf)m\b", re.IGNORECASE)
_INTERVAL_BETWEEN = re.compile(
    r"\b(1|one|once) (in|every|per [nx])\b(?! (a|the) )|\bevery\b(?! year\b)|\breturn period"
    r"|\b(years?|time) between|\brecurrence (interval|period)|\bmtbf|(?<!\d )\b(years|jahre)$"
)
_OTHER_SPAN = re.compile(
    r"\b(?!1 y|12 m)(\d+|two|three|four|five|six|ten) ?(years?|yrs?|y|months?|jahren?)\b"
    r"|\b(decade|century|lifetime)\b"
)
_UNKNOWN_MULTIPLE = re.compile(r"\b(mil|mill|thou|tausend|millionen|lakhs?|crores?|hundreds?)\b")
_POSSIBLE_MULTIPLES = {
    "mil": ("thousands", "millions"),
    **dict.fromkeys(("thou", "tausend"), ("thousands",)),
    **dict.fromkeys(("mill", "millionen"), ("millions",)),
}
_NOT_A_VULNERABILITY = re.compile(r"\b(strength|effectiveness|resistance|exposure factor)\b")
_MULTIPLE_NAMES = {1.0: "units", 1e3: "thousands", 1e6: "millions", 1e9: "billions"}


def _get_units(column: Column) -> Units:
    return column.heading.units if column.heading else Units()


def _get_mapped_units(column: Column) -> Units:
    """The units that a map gives `column`, which override those in the file."""
    return (
        column.mapped.target_column.units
        if column.mapped and column.mapped.target_column
        else Units()
    )


def _parse_stated_multiple(text: str) -> str:
    """The multiple in `text`, a match of `_STATED_UNITS`."""
    if "billions" in text.casefold():
        return "billions"
    return "millions" if _MILLIONS.search(text) else "thousands"


def reject_stated_units(
    table: Table, rows: Sequence[Row], diagnostics: DiagnosticCollector
) -> None:
    """Refuse "in $ thousands" in a title, a footnote or the sheet's name, until headers agree."""
    unitless_columns = [
        c
        for c in table.columns
        if c.name in table.vocabulary.amounts and _get_units(c).multiple is None
    ]
    unitless_columns = [
        column for column in unitless_columns if not get_unit_column(table, column.name)
    ]
    labels = format_list(repr(column.label) for column in unitless_columns)
    for address, text in _iter_remarks(table, rows) if unitless_columns else ():
        if match := _STATED_UNITS.search(text):
            subject = "" if address else f"The name of the sheet {text} "
            first = unitless_columns[0]
            map_option = first.build_factor_option(first.name, _parse_stated_multiple(match[0]))
            diagnostics.add_error(
                address,
                f'{subject}says "{match[0]}", but {labels} gives no units.',
                t"Add (thousands), (millions) or (units) to each header, or map each, as with "
                t"{map_option}.",
            )


def _iter_remarks(table: Table, rows: Sequence[Row]) -> Iterator[tuple[CellAddress | None, str]]:
    """Yield the address and text of the sheet's name, unused headers and non-record rows."""
    yield None, table.sheet.name
    for column in table.columns:
        if not column.heading and all(row.cells[column.index] is None for row in rows):
            yield table.get_header_address(column), column.header
    kept = {row.number for row in rows}
    for number, line in enumerate(table.sheet.rows):
        if number not in kept and number + 1 != table.header_rows.stop and any(line):
            start = next(index for index, cell in enumerate(line) if cell)
            text = " ".join(map(get_cell_text, line[: len(table.columns)]))
            yield table.sheet.get_address(number, start), text


def reject_conflicting_maps(
    table: Table, rows: Sequence[Row], diagnostics: DiagnosticCollector
) -> None:
    """Report mapped columns whose source header states a period or unit that the map omits."""
    has_frequency = any(column.name == Factor.FREQUENCY for column in table.columns)
    for column in table.columns:
        if not column.mapped:
            continue
        tokens, message = normalize_header(column.header), ""
        if column.name in OCCURRENCE_FACTORS and not _get_mapped_units(column).per_year:
            cells = (row.cells[column.index] for row in rows)
            if _INTERVAL_BETWEEN.search(tokens):
                if any(is_numeric(cell) and " in " not in get_cell_text(cell) for cell in cells):
                    message, action = (
                        "seems to hold years between events.",
                        'Write 10 as "1 in 10".',
                    )
            elif _OTHER_SPAN.search(tokens):
                message, action = (
                    "seems to be for a span other than a year.",
                    "Restate it for one year.",
                )
            if message:
                option = column.build_factor_option(column.name, "per year")
                remedy = t"{action} If it is already for one year, use {option}."
        elif column.name == Factor.VULNERABILITY and _NOT_A_VULNERABILITY.search(tokens):
            message = "is not the probability that a threat event causes a loss."
            remedy = t"Remove its map, or rename the column if it is that probability."
        elif column.name in AMOUNT_COLUMNS and _get_units(column).per_year:
            if has_frequency or _get_units(column).per_year != 1:
                message = "seems to be the total of a period, where one event's loss is needed."
            remedy = (
                t"If it is one event's, use {column.build_factor_option(column.name, 'per event')}."
            )
        elif column.name in AMOUNT_COLUMNS and _get_units(column).multiple is None:
            if match := _UNKNOWN_MULTIPLE.search(tokens):
                message = f'gives units, "{match[0]}", that riskxl does not know.'
            remedy = t"Write the amounts in full, and take the unit out of the header."
            if match and match[0] in _POSSIBLE_MULTIPLES:
                names = _POSSIBLE_MULTIPLES[match[0]]
                options = (column.build_factor_option(column.name, name) for name in names)
                remedy = t"State them with {join_alternatives(options)}."
        if message:
            diagnostics.add_error(
                table.get_header_address(column), f'"{column.label}" {message}', remedy
            )


def reject_formatted_units(
    table: Table, columns: Sequence[Column], rows: Sequence[Row], diagnostics: DiagnosticCollector
) -> None:
    """Report cells whose number format rescales the stored value, such as 500 shown as 500k."""
    for column in columns if table.sheet.formats else ():
        for row in rows:
            found = table.sheet.formats.get((row.number, column.index))
            cell = row.cells[column.index]
            is_number = type(cell) in (int, float) and cell
            if (
                found
                and is_number
                and (
                    units := _find_unit_mismatch(
                        found, _get_units(column), _get_mapped_units(column)
                    )
                )
            ):
                diagnostics.add_error(
                    table.sheet.get_address(row.number, column.index),
                    "its number format shows a value other than the one stored.",
                    t"Type the value in full and clear the format, or state the units, "
                    t"as with {column.build_factor_option(column.name, units)}.",
                )


@memoize
def _find_unit_mismatch(found: NumberFormat, header: Units, mapped_units: Units) -> str:
    """The units that a format implies, or "" if they agree with the column's units."""
    display = read_qualifiers(found.literal_text)[0].units
    multiple = display.multiple or header.multiple or 1
    if (
        not mapped_units.multiple
        and multiple != 1
        and multiple / found.divisor != (header.multiple or 1)
    ):
        return _MULTIPLE_NAMES.get(multiple / found.divisor, "units")
    if display.percent and header.percent is None:
        return "percent"
    if (
        display.per_year
        and display.per_year != (header.per_year or 1)
        and not mapped_units.per_year
    ):
        return found.literal_text.replace("/", "per ")
    return (
        "per year"
        if _INTERVAL_BETWEEN.search(normalize_header(found.literal_text))
        and not mapped_units.per_year
        else ""
    )
