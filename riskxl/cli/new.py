"""`riskxl new`: writes a template workbook."""

from pathlib import Path
from typing import Annotated

import typer

from riskxl.cli.console import print_stdout, print_table
from riskxl.errors import InputError
from riskxl.templates import TEMPLATES, write_template


def new(
    name: Annotated[
        str | None, typer.Argument(help=f"One of {', '.join(TEMPLATES)}. Omit it for a list.")
    ] = None,
    path: Annotated[
        Path | None, typer.Argument(help="An .xlsx file or a directory. Default: NAME.xlsx, here.")
    ] = None,
) -> None:
    """Write a template workbook. An existing file is never overwritten."""
    if name is None:
        print_table(("Template", "What it is for"), TEMPLATES.items(), text_columns=2)
        return
    template = name.lower().removesuffix(".xlsx").replace("-", "_")
    if template not in TEMPLATES:
        raise InputError(f"'{name}' is not a template.", f"Choose one of: {', '.join(TEMPLATES)}.")
    output_path = _resolve_output_path(path or Path(), template)
    write_template(template, output_path)
    print_stdout(f"Wrote {output_path}")


def _resolve_output_path(path: Path, template: str) -> Path:
    if path.is_dir():
        return path / f"{template}.xlsx"
    if path.suffix.lower() != ".xlsx":
        raise InputError(
            f"{path}: is not a directory or an .xlsx file.", "End the name with .xlsx."
        )
    return path
