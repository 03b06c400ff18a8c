"""Builds the workbooks that actions open: the function list and a comparison."""

from functools import partial

from riskxl.functions import CATALOGUE
from riskxl.hosts.marshalling import HELP
from riskxl.reports.content import Amount, Block, Cell, Report, Section, Table, Text
from riskxl.reports.sections.results import MEASURE_LABELS, build_measures_row
from riskxl.templates.builder import WorkbookBuilder
from riskxl.workflows.compare import Comparison

_DESCRIPTION_WIDTH = 110  # In characters.


def build_help_workbook(action_descriptions: dict[str, str]) -> bytes:
    """List every function with its arguments and an example, then the menu's actions."""
    lines = []
    for name, (summary, arguments) in HELP.items():
        lines.append((name, summary, "subheader"))
        lines += [(argument, description, "row") for argument, description in arguments]
        if name in CATALOGUE:
            lines.append(("Example", CATALOGUE[name].example.format_formula(name), "row muted"))
    menu_lines = [(label, text, "row") for label, text in action_descriptions.items()]
    book = WorkbookBuilder("riskxl functions")
    for sheet_name, sheet_lines in {"Functions": lines, "Menu": menu_lines}.items():
        sheet = book.add_sheet(sheet_name, [28, _DESCRIPTION_WIDTH])
        for row, (label, description, style_names) in enumerate(sheet_lines, 1):
            sheet.write_table(f"A{row}", [[label, description]], f"{style_names} left wrap")
            sheet.set_row_height(row, 4 + 15 * (1 + len(description) // _DESCRIPTION_WIDTH))
    return book.to_bytes()


def build_comparison_report(
    comparison: Comparison, source_name: str, labels: tuple[str, str], notes: list[str]
) -> Report:
    """The measures of both sides, named by `labels`, and every change between them."""
    analysis, attribution = comparison.new.analysis, comparison.attribution
    to_amount = partial(Amount, currency=analysis.currency, signed=True)
    measure_rows = [
        build_measures_row(analysis, side.portfolio, label)
        for side, label in zip((comparison.old, comparison.new), labels, strict=True)
    ]
    blocks: list[Block] = [Table("All risks", ("Period", *MEASURE_LABELS), measure_rows)]
    change_rows: list[list[Cell]] = [
        [
            change.id,
            change.name,
            change.label.capitalize(),
            change.old_value,
            change.new_value,
            to_amount(change.amount),
        ]
        for change in attribution.changes
    ]
    if change_rows:
        header = ("ID", "Risk", "Cause", "Was", "Now", "Expected loss")
        total: list[Cell] = [
            "",
            "Total",
            "",
            "",
            "",
            to_amount(attribution.after - attribution.before),
        ]
        blocks.append(Table("What moved", header, change_rows, text_columns=5, total=total))
    else:
        blocks.append(Text("Expected loss did not change."))
    blocks += [Text(note, "note") for note in notes]
    return Report(" to ".join(labels), source_name, [Section("Comparison", blocks)])
