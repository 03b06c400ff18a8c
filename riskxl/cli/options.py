"""The arguments and options that the commands share."""

import functools
import inspect
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any

import typer

from riskxl.cli.messages import OPTION_FLAGS, print_diagnostics
lazy from riskxl.ingest import ReadOptions
lazy from riskxl.io.readers import load_register
lazy from riskxl.register.model import Register

RegisterFile = Annotated[
    Path, typer.Argument(metavar="FILE", help="The register: xlsx, xlsm, xls, ods, CSV or TSV.")
]
AsJson = Annotated[bool, typer.Option("--json", help="Print JSON in place of tables.")]
ReportFile = Annotated[
    Path | None,
    typer.Option("--out", metavar="REPORT", help="Also write a report: .xlsx or .html."),
]


def _build_option(keyword: str, value_type: Any, metavar: str, help: str) -> inspect.Parameter:
    option = typer.Option(
        OPTION_FLAGS[keyword], metavar=metavar, help=help, rich_help_panel="Reading the register"
    )
    annotation = Annotated[value_type, option]
    return inspect.Parameter(
        keyword, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=annotation
    )


_OPTIONS = (
    _build_option("sheet", str | None, "NAME", "The sheet that holds the risks."),
    _build_option(
        "maps",
        list[str] | None,
        "THEIRS=OURS",
        'What a column is, as "Cost=Loss" or "Cost=ignore"; or a file of such lines. Repeatable.',
    ),
    _build_option(
        "where",
        list[str] | None,
        "COLUMN=VALUE",
        "Read these rows only; COLUMN!=VALUE leaves rows out. Repeatable.",
    ),
    _build_option(
        "ends",
        str | None,
        "bounds|percentiles",
        "What low and high are beside a most likely value: hard bounds, or p5 and p95.",
    ),
    _build_option(
        "open_statuses",
        list[str] | None,
        "STATUS",
        "A status that means open. Repeatable.",
    ),
    _build_option(
        "closed_statuses",
        list[str] | None,
        "STATUS",
        "A status that means closed. Repeatable.",
    ),
    _build_option(
        "stage", str | None, "inherent|current|residual", "Which set of columns to read."
    ),
    _build_option("scales", Path | None, "FILE", "A table of what labels stand for."),
    _build_option("decimal_mark", str | None, "point|comma", "Settles 1,234."),
    _build_option("date_order", str | None, "dmy|mdy", "Settles 01/02/2027."),
)


def add_read_options(command: Callable[..., None]) -> Callable[..., None]:
    """Add the reading options to the signature of `command`, which receives them as `options`."""

    @functools.wraps(command)
    def call_with_options(**arguments: Any) -> None:
        values = {option.name: arguments.pop(option.name) for option in _OPTIONS}
        command(**arguments, options=ReadOptions(**{k: v for k, v in values.items() if v}))

    parameters = [p for p in inspect.signature(command).parameters.values() if p.name != "options"]
    call_with_options.__signature__ = inspect.Signature([*parameters, *_OPTIONS])  # type: ignore[attr-defined]
    call_with_options.__annotations__ = {p.name: p.annotation for p in (*parameters, *_OPTIONS)}
    return call_with_options


def create_loader(options: ReadOptions) -> Callable[[Path], Register]:
    """A loader that prints the reader's diagnostics at once, before any long computation."""

    def load_and_print(path: Path) -> Register:
        register = load_register(path, options)
        print_diagnostics(register.diagnostics)
        return register

    return load_and_print
