"""`riskxl compare`: explains the change in expected loss between two files or periods."""

from typing import Annotated

import typer

from riskxl.cli.console import print_stdout
from riskxl.cli.messages import format_cli_option, print_diagnostics
from riskxl.cli.options import AsJson, add_read_options, create_loader
lazy from riskxl.cli.tables import print_attribution, print_risk_measures
lazy from riskxl.ingest import ReadOptions
lazy from riskxl.io.json_documents import format_json, serialize_comparison
lazy from riskxl.workflows.compare import compare_registers

_SIDE_HELP = "A register as it is now, or a period of its History, as in register.xlsx@2027-Q1."


@add_read_options
def run_compare_command(
    old: Annotated[str, typer.Argument(metavar="OLD", help=_SIDE_HELP)],
    new: Annotated[str, typer.Argument(metavar="NEW", help="Likewise.")],
    as_json: AsJson = False,
    *,
    options: ReadOptions,
) -> None:
    """Explain why expected loss changed between two files, or two periods of one file."""
    result = compare_registers(old, new, create_loader(options))
    before, after = result.old.portfolio, result.new.portfolio
    print_diagnostics(result.diagnostics)
    if as_json:
        print_diagnostics(result.attribution.warnings)
        document = serialize_comparison(
            result.attribution, before, after, result.warnings, format_cli_option
        )
        print_stdout(format_json(document))
    else:
        print_risk_measures([(old, before), (new, after)], result.new.register.settings.currency)
        print_attribution(result.attribution, old, new)
