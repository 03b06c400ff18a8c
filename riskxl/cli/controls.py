"""`riskxl controls`: values the controls, or selects the best set for a budget."""

from collections.abc import Sequence
from typing import Annotated

import typer

from riskxl.cli.console import print_stderr, print_stdout, print_table
from riskxl.cli.messages import format_cli_option, print_diagnostics
from riskxl.cli.options import AsJson, RegisterFile, ReportFile, add_read_options, create_loader
from riskxl.errors import error_context
lazy from riskxl.cli.sections import print_blocks
lazy from riskxl.ingest import ReadOptions
lazy from riskxl.ingest.typed_amount import parse_amount
lazy from riskxl.io.json_documents import format_json, serialize_budget, serialize_controls
lazy from riskxl.notation.formatting import format_compact
lazy from riskxl.register.budget import Plan
lazy from riskxl.reports.sections.controls import (
    build_controls_section,
    iter_plan_blocks,
    iter_tolerance_plan_blocks,
)
lazy from riskxl.workflows.assess import analyze_file, list_model_warnings
lazy from riskxl.workflows.plan import plan_controls
lazy from riskxl.workflows.report import require_destination, write_controls_report

_MAX_BAR_LENGTH = 40  # Tuned: the table fits 100 columns.


@add_read_options
def run_controls_command(
    file: RegisterFile,
    budget: Annotated[
        str | None,
        typer.Option(
            "--budget",
            metavar="AMOUNT",
            help="The limit on the first year's cost, as 250k.",
        ),
    ] = None,
    tolerance: Annotated[
        bool, typer.Option("--tolerance", help="Choose the cheapest set that meets the tolerance.")
    ] = False,
    out: ReportFile = None,
    as_json: AsJson = False,
    *,
    options: ReadOptions,
) -> None:
    """Value each control, or choose the best set for a budget or for the tolerance."""
    if out:
        require_destination(file, out)
    analysis = analyze_file(file, create_loader(options))
    settings = analysis.register.settings
    with error_context("--budget"):
        amount = None if budget is None else parse_amount(budget, settings, options.decimal_mark)
    result = plan_controls(analysis, amount, tolerance=tolerance)
    if as_json:
        document = (
            serialize_budget(result.plan, result.frontier, analysis.warnings, format_cli_option)
            if result.plan
            else serialize_controls(analysis, analysis.warnings, format_cli_option)
        )
        print_stdout(format_json(document))
    elif result.plan and tolerance:
        print_blocks(iter_tolerance_plan_blocks(analysis, result.plan))
    elif result.plan:
        print_blocks(iter_plan_blocks(analysis, result.plan, result.frontier))
        _print_frontier(result.frontier, result.plan, settings.currency)
    else:
        print_blocks(build_controls_section(analysis).blocks)
    print_diagnostics(list_model_warnings(analysis))
    if out:
        print_stderr(write_controls_report(result, file, out, format_cli_option).message)


def _print_frontier(frontier: Sequence[Plan], chosen: Plan, currency: str) -> None:
    max_reduction = frontier[-1].mean_removed or 1
    rows = [
        (
            format_compact(plan.cost, currency),
            format_compact(plan.mean_after, currency),
            format_compact(plan.mean_removed, currency),
            "#" * round(_MAX_BAR_LENGTH * plan.mean_removed / max_reduction)
            + " chosen" * (plan is chosen)
            + f" (may miss the best by {format_compact(plan.gap, currency)})" * (plan.gap > 0),
        )
        for plan in frontier
    ]
    print_stdout("\nWhat each budget can buy")
    print_table(("Budget", "Expected loss left", "Removed", ""), rows, text_columns=4)
