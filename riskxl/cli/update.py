"""`riskxl update`: records a period in the register's own workbook."""

from typing import Annotated

import typer

from riskxl.cli.console import print_stderr, print_stdout
from riskxl.cli.messages import print_diagnostics
from riskxl.cli.options import RegisterFile, add_read_options, create_loader
lazy from riskxl.cli.tables import print_attribution, print_evidence, print_risk_measures
lazy from riskxl.ingest import ReadOptions
lazy from riskxl.workflows.record import RecordResult, RecordStatus, record_period

_EXIT_CODE_INTERRUPTED = 130  # Derived: 128 + SIGINT.


@add_read_options
def run_update_command(
    file: RegisterFile,
    period: Annotated[
        str, typer.Option("--period", metavar="LABEL", help="Its name, such as 2027-Q1.")
    ],
    date: Annotated[
        str | None,
        typer.Option("--date", metavar="DATE", help="Its last day, if LABEL does not imply it."),
    ] = None,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Show it all; write nothing.")] = False,
    replace: Annotated[
        bool, typer.Option("--replace", help="Overwrite a period that History already has.")
    ] = False,
    *,
    options: ReadOptions,
) -> None:
    """Record a period: write Results and History into the workbook, after making a backup."""
    try:
        result = record_period(
            file, period, create_loader(options), date=date, dry_run=dry_run, replace=replace
        )
    except KeyboardInterrupt as interrupt:
        print_stderr(" ".join(["Interrupted.", *getattr(interrupt, "__notes__", ())]))
        raise typer.Exit(_EXIT_CODE_INTERRUPTED) from None
    assessment = result.analysis.assessment
    periods = filter(None, (result.previous, result.period))
    currency = assessment.register.settings.currency
    print_risk_measures([(each.label, each.portfolio) for each in periods], currency)
    if result.previous and result.attribution:
        print_attribution(result.attribution, result.previous.label, result.period.label)
    print_evidence(assessment.evidence_updates)
    print_stdout()
    print_diagnostics(result.diagnostics)
    if result.workbook != file:
        print_stdout(
            f"{file.name} cannot hold the sheets, so they are kept beside it, in "
            f"{result.workbook.name}."
        )
    print_stdout(_describe_status(result))


def _describe_status(result: RecordResult) -> str:
    label, workbook = result.period.label, result.workbook
    if result.status is RecordStatus.UNCHANGED:
        return f"Nothing to change: {workbook} already records {label} with these results."
    target = f"{label} in sheets {' and '.join(result.sheet_names)} of {workbook}"
    if result.status is RecordStatus.DRY_RUN:
        return f"Dry run: nothing was written. This would record {target}."
    backup = f" The file as it was is {result.backup.name}." if result.backup else ""
    return f"Recorded {target}.{backup}"
