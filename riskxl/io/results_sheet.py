"""Builds the rows of the Results sheet: plain values that need no add-in."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from riskxl.ingest.grid import get_cell_text
from riskxl.ingest.history.hashing import hash_text
from riskxl.io.history import Period
from riskxl.io.sheet_edits import Cell, CellStyle, Row, build_amount_cell
from riskxl.losses.measures import MEASURES, RiskMeasures
from riskxl.register.attribution import Attribution, Change
from riskxl.register.evidence import EvidenceUpdate

COLUMN_WIDTHS = (12, 52, 25, 40, 17, 17, 17, 17, 20)

_TITLE = "riskxl Results"
_CHECKSUM_LABEL = "Check code"
_MAX_TEXT_LENGTH = 1000  # History keeps all of a longer name.
_MEASURE_HEADERS = tuple(measure.sheet_label for measure in MEASURES)


def build_results_rows(
    period: Period,
    updates: Sequence[EvidenceUpdate],
    previous: Period | None,
    attribution: Attribution | None,
) -> list[Row]:
    """Build the sheet for `period`. The last cell is the checksum of the other rows."""
    settings = period.register.settings
    unit = f" in {settings.currency}" if settings.currency else ""
    provenance = f"Recorded {period.recorded} by riskxl {period.version}, seed {settings.seed}."
    if settings.prepared_by:
        provenance += f" Prepared by {settings.prepared_by}."
    if settings.correlations:
        provenance += " Grouped risks move together, so the total's percentiles are simulated."
    rows = [
        [Cell(f"{_TITLE}: {period.label}", CellStyle.TITLE)],
        _build_text_cells(
            f"Annual loss{unit}, with the controls in place and all evidence. {provenance}"
        ),
        [],
        *_iter_risk_rows(period),
        *(
            _iter_attribution_rows(period, previous, attribution)
            if previous and attribution
            else ()
        ),
        *(_iter_evidence_rows(updates) if updates else ()),
        [],
        _build_text_cells(
            "riskxl update rewrites this sheet. If you type in it, it is left as your own."
        ),
    ]
    return [
        *rows,
        _build_text_cells(
            _CHECKSUM_LABEL, _compute_checksum([cell.value for cell in row] for row in rows)
        ),
    ]


def verify_checksum(rows: Sequence[Sequence[Any]]) -> str | None:
    """Return the checksum stored in `rows` if it matches their values, and otherwise None."""
    checksums = [
        row[1] for row in rows if len(row) > 1 and row[0] == _CHECKSUM_LABEL and not any(row[2:])
    ]
    others = (row for row in rows if list(row[:2]) != [_CHECKSUM_LABEL, *checksums])
    return checksums[0] if checksums and checksums[0] == _compute_checksum(others) else None


def _compute_checksum(rows: Iterable[Iterable[Any]]) -> str:
    """Compute a digest that is invariant under sorting, formatting and saving the sheet."""
    lines = (
        "|".join(filter(None, ("".join(filter(str.isalnum, get_cell_text(cell))) for cell in row)))
        for row in rows
    )
    return format(hash_text("\n".join(sorted(filter(None, lines)))), "016x")


def _build_text_cells(*texts: str, style: CellStyle = CellStyle.TEXT) -> list[Cell]:
    return [Cell(text[:_MAX_TEXT_LENGTH], style) for text in texts]


def _build_header_row(texts: Sequence[str], amounts: Sequence[str]) -> Row:
    return [
        *_build_text_cells(*texts, style=CellStyle.HEADER),
        *_build_text_cells(*amounts, style=CellStyle.AMOUNT_HEADER),
    ]


def _build_amount_cells(measures: RiskMeasures) -> list[Cell]:
    return [build_amount_cell(value) for value in measures.to_tuple()]


def _build_total_row(name: str, cells: Iterable[Cell]) -> Row:
    bold = (
        Cell(cell.value, CellStyle.TOTAL if cell.style is CellStyle.AMOUNT else cell.style)
        for cell in cells
    )
    return [*_build_text_cells("", name, "", "", style=CellStyle.BOLD), *bold]


def _iter_risk_rows(period: Period) -> Iterator[Row]:
    yield _build_header_row(("ID", "Risk", "Category", "Owner"), _MEASURE_HEADERS)
    yield _build_total_row("All risks", _build_amount_cells(period.portfolio))
    measures = period.measures
    for risk in sorted(period.register.risks, key=lambda risk: (-measures[risk.id].mean, risk.id)):
        labels = _build_text_cells(risk.id, risk.name, risk.category, risk.owner)
        yield [*labels, *_build_amount_cells(measures[risk.id])]


def _iter_attribution_rows(
    period: Period, previous: Period, attribution: Attribution
) -> Iterator[Row]:
    yield []
    yield _build_text_cells(f"What moved since {previous.label}", style=CellStyle.BOLD)
    yield _build_header_row(("ID", "Risk", "Cause", "Old and new value"), _MEASURE_HEADERS)
    yield _build_total_row(
        previous.label,
        [build_amount_cell(attribution.before), *_build_amount_cells(previous.portfolio)[1:]],
    )
    for change in attribution.changes:
        yield [
            *_build_text_cells(change.id, change.name, change.label, _describe_values(change)),
            build_amount_cell(change.amount),
            *_build_text_cells(*filter(None, [change.rationale])),
        ]
    yield _build_total_row(period.label, _build_amount_cells(period.portfolio))


def _describe_values(change: Change) -> str:
    has_values = change.old_value or change.new_value
    return f"{change.old_value} → {change.new_value}" if has_values else ""


def _iter_evidence_rows(updates: Sequence[EvidenceUpdate]) -> Iterator[Row]:
    yield []
    yield _build_text_cells(
        "What the evidence did: mean (5th to 95th percentile)", style=CellStyle.BOLD
    )
    yield _build_header_row(
        ("ID", "Estimate and evidence", "Before", "After", "", "", "", "", ""), ()
    )
    for update in sorted(updates, key=lambda update: update.risk.id):
        before, after = (
            update.describe_estimate(update.before),
            update.describe_estimate(update.after),
        )
        flag = "Very unlikely under the estimate: check both." if update.prior_data_conflict else ""
        yield _build_text_cells(
            update.risk.id, f"{update.subject}: {update.observation_text}", before, after, flag
        )
