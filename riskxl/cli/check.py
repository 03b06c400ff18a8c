"""`riskxl check`: lists the errors and warnings of a register."""

import typer

from riskxl.cli.console import print_stdout
from riskxl.cli.messages import format_cli_option, print_diagnostics
from riskxl.cli.options import RegisterFile, add_read_options
lazy from riskxl.ingest import ReadOptions
lazy from riskxl.workflows.check import check_file


@add_read_options
def run_check_command(file: RegisterFile, *, options: ReadOptions) -> None:
    """List every problem in a register by cell, and flag suspect estimates."""
    result = check_file(file, options)
    print_diagnostics(result.notes)
    print_stdout(result.format(format_cli_option))
    if result.errors:
        raise typer.Exit(1)
