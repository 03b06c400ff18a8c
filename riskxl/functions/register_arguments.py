"""The arguments, example tables and result helpers that the register functions share."""

from collections.abc import Iterable, Sequence
from typing import Annotated

from riskxl.functions import cells
from riskxl.functions.cells import Cell, Rows
from riskxl.functions.kinds import ArgumentKind, Table
from riskxl.losses.measures import Measure

CATEGORY = "Register"
MAX_CELL_LENGTH = 32_767  # Excel's limit.

Risks = Annotated[Table, "The Risks table, from its header row down. Blank rows are skipped."]
Evidence = Annotated[Table | None, "The Evidence table, with its header row."]
Controls = Annotated[Table | None, "The Controls table, with its header row."]
Scales = Annotated[Table | None, "The Scales table, with its header row."]
Settings = Annotated[Table | None, "The Settings table, with its header row."]
Incidents = Annotated[
    Table | None, "The Incidents table, with its header row. Required if Settings describes a log."
]
Insurance = Annotated[Table | None, "The Insurance table, with its header row."]
Tolerance = Annotated[Table | None, "The Tolerance table, with its header row."]
History = Annotated[
    Table | None, "The riskxl History sheet, from A1 to beyond its last row and column."
]
Years = Annotated[
    int,
    ArgumentKind("whole number", cells.make_count_reader(1, 100)),
    "The horizon: every loss is the total over this many years, from 1 (the default) to 100.",
]
Statistics = Annotated[
    list[Measure | None] | None,
    ArgumentKind(
        "range of statistics",
        lambda rows: [
            measure
            for row in cells.read_cells(rows, lambda cell: Measure.parse(cells.read_text(cell)))
            for measure in row
        ],
        is_range=True,
    ),
    "Further statistics, each of which adds a column: sd, median, p80, tvar95 and the like.",
]
# A cell that the register's own reader parses, such as an amount with a currency.
RawCell = ArgumentKind("amount", lambda cell: cell)
Text = ArgumentKind("text", cells.read_text)

# Fixed losses and Poisson counts, so that each example's result has a closed form.
EXAMPLE_RISKS = [
    ["ID", "Owner", "Frequency", "Loss"],
    ["A", "Finance", 2, 1000],
    ["B", "IT", 0.1, 50_000],
]
EXAMPLE_CONTROLS = [
    ["ID", "Risk ID", "Factor", "Reduction", "Annual cost", "Status"],
    ["C1", "A", "Loss", 0.5, 400, "Proposed"],
    ["C2", "B", "Loss", 0.8, 1500, "Proposed"],
]
EXAMPLE_TOLERANCE = [["Loss", "Chance"], [40_000, 0.05]]


def build_example_arguments(*extra: Cell, **tables: Sequence[object]) -> tuple[Cell, ...]:
    """The eight table arguments, by default `EXAMPLE_RISKS` alone, and then `extra`."""
    names = "evidence", "controls", "scales", "settings", "incidents", "insurance", "tolerance"
    arguments = [tables.get("risks", EXAMPLE_RISKS), *map(tables.get, names), *extra]
    while arguments[-1] is None:
        arguments.pop()
    return tuple(arguments)


def get_measure_label(measure: Measure, years: int) -> str:
    """The heading of `measure`. Return periods in years apply only to a horizon of one year."""
    return measure.long_label if years == 1 else f"{measure.label} over {years} years"


def build_table(header: Sequence[str], rows: Iterable[Sequence[Cell]]) -> Rows:
    """`header` and `rows` as cell values, with None and omitted trailing cells blank.

    There is always a second row, because LibreOffice repeats a single row down an array.
    """
    body = [[*map(_to_cell, row), *[""] * (len(header) - len(row))] for row in rows]
    return [list(header), *(body or [[""] * len(header)])]


def _to_cell(value: Cell) -> float | str:
    if value is None:
        return ""
    return str(value)[:MAX_CELL_LENGTH] if isinstance(value, str) else float(value)
