"""One recorded period: its inputs, its results, and when and by which version it was made."""

import datetime
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from itertools import islice, pairwise
from math import fsum, isclose, isnan
from typing import Any

from riskxl.diagnostics import CellAddress
from riskxl.errors import InputError, format_number
from riskxl.ingest.grid import format_list, get_cell_text
from riskxl.ingest.history.dates import infer_label_date
from riskxl.ingest.history.line_digest import compute_digest, find_edited_column
from riskxl.ingest.history.lines import build_line, deserialize_register, serialize_register
from riskxl.ingest.history.migration import apply_format_1_assumptions
from riskxl.ingest.history.schema import (
    COLUMNS,
    DATE,
    DIGEST_COLUMN,
    FACTOR_NAMES,
    FORMAT,
    FORMAT_1_COLUMNS,
    MEAN_COLUMN,
    Line,
    decode_measures,
    decode_number,
    encode_measures,
)
from riskxl.losses.measures import RiskMeasures
from riskxl.register.assessment import Assessment
from riskxl.register.evidence import apply_evidence
from riskxl.register.model import Register
from riskxl.version import __version__

_CHUNK_LENGTH = 16_000  # Derived: a cell holds 32,767 UTF-16 units; a character may take two.
_INPUT_TOLERANCE = 1e-9  # Tuned: above spreadsheet rounding and platform differences.
_MEASURE_TOLERANCE = 1e-6  # Tuned: above platform differences, and below the accuracy of 1e-4.
_ORDER_TOLERANCE = 1e-3  # Tuned: the relative error by which close quantiles may be out of order.
_MAX_QUOTED_LENGTH = 60  # Of a cell's text in a message.
_CROSS_VERSION_TOLERANCE = 1e-4  # Derived: each version promises four digits.
_MAX_HEADER_LINES = 16  # The Total and About lines, which come first.
_NUMBER = re.compile(r"(-?\d+\.?\d*(?:e[-+]?\d+)?)")
_NUMERIC_COLUMNS = {
    *FACTOR_NAMES.values(),
    "Value",
    "Weight",
    "Events",
    "Trials",
    "Years",
    "Annual cost",
    "One-off cost",
    "As typed",
    "Other columns",
    "Loss forms",
    "Exchange rates",
}


@dataclass(frozen=True)
class Period:
    """A period's rows in History. They are parsed lazily, so that a long History opens quickly.

    Each property verifies the rows that it parses, and raises EditedPeriodError on a mismatch.
    """

    label: str
    header: Sequence[str]
    rows: Sequence[Sequence[Any]]  # In the order of their Line.
    sheet_name: str = ""
    row_numbers: Sequence[int] = ()  # Of `rows` on that sheet, from 1.

    @classmethod
    def from_assessment(
        cls, label: str, order: int, assessment: Assessment, date: datetime.date | None = None
    ) -> Period:
        inputs = list(serialize_register(assessment.register))
        for each, assessed in zip(inputs, assessment.risks, strict=False):  # Risks come first.
            each.update(encode_measures(assessed.measures))
        input_lines = [chunk for each in inputs for chunk in _split_long_line(each)]
        metadata = {"Order": order, "Recorded": datetime.date.today(), "Version": __version__}
        metadata["Format"] = FORMAT
        if date:
            metadata["Date"] = date
        metadata["Lines"] = len(input_lines) + len(metadata) + 2
        lines = [
            {"Record": "Total", "Name": "All risks", **encode_measures(assessment.portfolio)},
            *(
                build_line("About", {"Name": name, "Value": value})
                for name, value in metadata.items()
            ),
            *input_lines,
        ]
        for number, each in enumerate(lines, 1):
            each.update(Period=label, Line=number)
            each[DIGEST_COLUMN] = compute_digest(each)
        return cls(label, COLUMNS, [list(map(each.get, COLUMNS)) for each in lines])

    def to_stored_lines(self) -> Iterator[Line]:
        """Yield the lines as stored, with long text split over Continued lines."""
        for row in self.rows:
            cells = zip(self.header, row, strict=False)
            yield {column: cell for column, cell in cells if cell not in (None, "")}

    @cached_property
    def format(self) -> int:
        """The format that it was recorded in. Format 1 has no Format line and no digests."""
        lines = list(islice(self.to_stored_lines(), _MAX_HEADER_LINES))
        for cells in lines:
            if (cells.get("Record"), cells.get("Name")) == ("About", "Format"):
                self._verify_digest(cells)
                return int(cells["Value"])
        is_intact = (cells.get(DIGEST_COLUMN) == compute_digest(cells) for cells in lines)
        return FORMAT if any(is_intact) else 1

    @property
    def has_notes(self) -> bool:
        """Whether its rows have cells that riskxl did not write."""
        return any(cells.keys() - self._columns for cells in self.to_stored_lines())

    @property
    def order(self) -> int:
        """The sequence number, from 1, that it received when first recorded."""
        with self._translate_errors():
            return int(self._get_metadata("Order"))

    @cached_property
    def date(self) -> datetime.date | None:
        """The last day that it covers: as recorded, or else as its label implies."""
        for cells in islice(self.to_stored_lines(), _MAX_HEADER_LINES if self.format > 1 else 0):
            self._verify_digest(cells)
            if (cells.get("Record"), cells.get("Name")) == ("About", "Date"):
                return DATE.decode(cells["Value"])
        return infer_label_date(self.label)

    @property
    def recorded(self) -> str:
        return get_cell_text(self._get_metadata("Recorded"))

    @property
    def version(self) -> str:
        return get_cell_text(self._get_metadata("Version"))

    @property
    def currency(self) -> str:
        with self._translate_errors():
            return get_cell_text(self._find_line("Setting", "Currency").get("Value"))

    @cached_property
    def portfolio(self) -> RiskMeasures:
        with self._translate_errors():
            total = self._find_line("Total")
            if self.format == 1:
                self._verify_total(total)
            return decode_measures(total)

    @cached_property
    def measures(self) -> dict[str, RiskMeasures]:
        """Each risk's results, by ID."""
        with self._translate_errors():
            risks = (each for each in self._lines if each["Record"] == "Risk")
            return {get_cell_text(each["ID"]): decode_measures(each) for each in risks}

    @cached_property
    def register(self) -> Register:
        with self._translate_errors():
            register = deserialize_register(self._lines)
            if self.format == 1:
                register = apply_format_1_assumptions(register)
                self._verify_means(register)
            return register

    def verify(self) -> None:
        """Raise EditedPeriodError for any edit that its format can detect."""
        with self._translate_errors():
            _ = self._lines, self.portfolio, self.format == 1 and self.register

    def has_same_inputs(self, register: Register) -> bool:
        """Whether `register` equals the recorded one, ignoring row order and unstored inputs."""
        if self.format == 1:
            register = apply_format_1_assumptions(register)
        recorded, current = (
            _normalize_lines(serialize_register(each)) for each in (self.register, register)
        )
        return len(recorded) == len(current) and all(
            old_text == new_text and _is_all_close(old_numbers, new_numbers, _INPUT_TOLERANCE)
            for (old_text, old_numbers), (new_text, new_numbers) in zip(
                recorded, current, strict=True
            )
        )

    def is_record_of(self, assessment: Assessment) -> bool:
        """Whether it records both the inputs and the results of `assessment`."""
        if not self.has_same_inputs(assessment.register):
            return False
        tolerance = _CROSS_VERSION_TOLERANCE if self.format == 1 else _MEASURE_TOLERANCE
        pairs = [(self.measures[each.risk.id], each.measures) for each in assessment.risks]
        return all(
            _is_all_close(
                old.to_tuple(),
                new.to_tuple(),
                tolerance,
            )
            for old, new in [(self.portfolio, assessment.portfolio), *pairs]
        )

    @cached_property
    def _columns(self) -> frozenset[str]:
        return frozenset(FORMAT_1_COLUMNS if self.format == 1 else COLUMNS)

    def _get_metadata(self, name: str) -> str | float:
        with self._translate_errors():
            return self._find_line("About", name)["Value"]

    def _find_line(self, record: str, name: str | None = None) -> Line:
        for cells in self.to_stored_lines():
            if cells.get("Record") == record and name in (None, cells.get("Name")):
                if self.format > 1:
                    self._verify_digest(cells)
                return cells
        for cells in self.to_stored_lines() if self.format > 1 else ():
            self._verify_digest(cells)
        raise ValueError(f"it has no {name or record} line")

    @cached_property
    def _lines(self) -> list[Line]:
        stored = [
            {c: cells[c] for c in cells.keys() & self._columns} for cells in self.to_stored_lines()
        ]
        for cells in stored if self.format > 1 else ():
            self._verify_digest(cells)
        line_count = int(self._get_metadata("Lines"))
        numbers = Counter(cells["Line"] for cells in stored)
        if len(stored) != line_count or numbers.keys() != set(range(1, line_count + 1)):
            expected = range(1, min(line_count, len(stored) + _MAX_HEADER_LINES) + 1)
            invalid_numbers = format_list(
                str(number) for number in expected if numbers[number] != 1
            )
            detail = f"; missing or repeated: {invalid_numbers}" if invalid_numbers else ""
            raise ValueError(f"it should have lines 1 to {line_count:,}, each once{detail}")
        lines: list[Line] = []
        for each in stored:
            if each["Record"] != "Continued":
                lines.append(each)
                continue
            for column in each.keys() - {"Period", "Line", "Record", DIGEST_COLUMN}:
                lines[-1][column] = f"{lines[-1][column]}{each[column]}"
        return lines

    def _verify_digest(self, cells: Line) -> None:
        if cells.get(DIGEST_COLUMN) != compute_digest(cells):
            column = find_edited_column(cells)
            value = get_cell_text(cells.get(column or ""))[:_MAX_QUOTED_LENGTH]
            cause = f'{column} is now "{value}"' if column else "several cells of this row differ"
            raise self._create_error(cause, cells, column)

    def _verify_total(self, total: Line) -> None:
        """Format 1 has no digests, so its results are checked against each other."""
        risks = [cells for cells in self._lines if cells["Record"] == "Risk"]
        for cells in (total, *risks):
            for low, high in pairwise(("p50", "p95", "p99", "tvar99")):
                limit = decode_number(cells[high]) * (1 + _ORDER_TOLERANCE) + _INPUT_TOLERANCE
                if decode_number(cells[low]) > limit:
                    raise self._create_error(f"{low} is above {high}", cells)
        recorded, expected = (
            decode_measures(total).mean,
            fsum(decode_measures(cells).mean for cells in risks),
        )
        if not _is_all_close([recorded], [expected], _MEASURE_TOLERANCE):
            self._verify_means(self.register)  # Names the risk, if it was a risk that was edited.
            cause = (
                f"Expected loss is {format_number(recorded)}, but its risks sum to "
                f"{format_number(expected)}"
            )
            raise self._create_error(cause, total, MEAN_COLUMN)

    def _verify_means(self, register: Register) -> None:
        """Format 1 has no digests, so each risk's inputs must give its recorded expected loss."""
        lines = (cells for cells in self._lines if cells["Record"] == "Risk")
        risks = apply_evidence(register).residual_risks.values()
        for cells, risk in zip(lines, risks, strict=True):
            recorded, actual = decode_measures(cells).mean, risk.annual_loss.mean
            if not _is_all_close([recorded], [actual], _CROSS_VERSION_TOLERANCE):
                raise self._create_error(
                    f"risk {risk.id} records an expected loss of {recorded:,.7g}, but its "
                    f"estimates, evidence and controls give {actual:,.7g}",
                    cells,
                )

    def _create_error(
        self, cause: str, cells: Line | None = None, column: str | None = None
    ) -> EditedPeriodError:
        """Build the error for an edit, located by its cell, its row or else the period's rows."""
        numbers = [
            number
            for number, stored in zip(self.row_numbers, self.to_stored_lines(), strict=False)
            if cells is None or all(stored.get(c) == cells.get(c) for c in ("Line", "Record", "ID"))
        ] or [0]
        first, last = min(numbers), max(numbers)
        message = f"period {self.label} has been edited ({cause})."
        remedy = "Undo the edit, copy its rows back from a backup, or delete them all."
        if column in self.header:
            address = CellAddress(self.sheet_name, first - 1, self.header.index(column))
            return EditedPeriodError(message, remedy, address)
        rows = f"row {first}" if first == last else f"rows {first} to {last}"
        return EditedPeriodError(f"{self.sheet_name}, {rows}: {message}", remedy)

    @contextmanager
    def _translate_errors(self) -> Iterator[None]:
        try:
            yield
        except EditedPeriodError:
            raise
        except (KeyError, TypeError, ValueError) as error:
            cause = str(error) if isinstance(error, ValueError) else "a cell is blank or invalid"
            raise self._create_error(cause.removesuffix(".")) from None


class EditedPeriodError(InputError):
    """A period whose stored cells differ from those that were recorded."""


def _split_long_line(cells: Line) -> Iterator[Line]:
    """Yield `cells`, followed by Continued lines for text longer than _CHUNK_LENGTH."""
    long_texts = {
        c: text for c, text in cells.items() if isinstance(text, str) and len(text) > _CHUNK_LENGTH
    }
    for start in range(0, max(map(len, long_texts.values()), default=1), _CHUNK_LENGTH):
        chunk = {
            c: text[start : start + _CHUNK_LENGTH] for c, text in long_texts.items() if text[start:]
        }
        yield {**cells, **chunk} if start == 0 else {"Record": "Continued", **chunk}


def _normalize_lines(lines: Iterable[Line]) -> list[tuple[list[str], list[float]]]:
    """Split each line into text tokens and numbers, and sort the lines."""
    normalized = []
    for cells in lines:
        tokens: list[str] = []
        numbers: list[float] = []
        for column, value in sorted(cells.items()):
            parts = _NUMBER.split(str(value)) if column in _NUMERIC_COLUMNS else [str(value)]
            tokens += [column, *" ".join(parts[::2]).split()]
            numbers += map(float, parts[1::2])
        normalized.append((tokens, numbers))
    return sorted(normalized)


def _is_all_close(old: Iterable[float], new: Iterable[float], tolerance: float) -> bool:
    pairs = zip(old, new, strict=True)
    return all(
        isclose(a, b, rel_tol=tolerance, abs_tol=1e-14) or (isnan(a) and isnan(b)) for a, b in pairs
    )
