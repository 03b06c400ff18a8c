"""`riskxl import`: copies a register into the template."""

from pathlib import Path
from typing import Annotated

import typer

from riskxl.cli.console import print_stdout
from riskxl.cli.options import RegisterFile, add_read_options
lazy from riskxl.ingest import ReadOptions
lazy from riskxl.workflows.importing import import_register


@add_read_options
def run_import_command(
    file: RegisterFile,
    output_path: Annotated[
        Path, typer.Option("--out", metavar="REGISTER", help="The .xlsx file to create.")
    ] = Path("register.xlsx"),
    *,
    options: ReadOptions,
) -> None:
    """Copy any register into the template, and mark the cells that are left to fill."""
    print_stdout(import_register(file, output_path, options).format())
