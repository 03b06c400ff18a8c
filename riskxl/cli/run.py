"""`riskxl run`: assesses a register."""

from collections.abc import Iterator, Sequence
from enum import StrEnum
from typing import Annotated

import typer

from riskxl.cli.console import print_stderr, print_stdout
from riskxl.cli.messages import format_cli_option, print_diagnostics
from riskxl.cli.options import AsJson, RegisterFile, ReportFile, add_read_options, create_loader
from riskxl.errors import error_context
lazy from riskxl.cli.sections import print_blocks
lazy from riskxl.ingest import ReadOptions
lazy from riskxl.io.json_documents import format_json, serialize_run
lazy from riskxl.register.analysis import RegisterAnalysis
lazy from riskxl.reports.content import Block
lazy from riskxl.reports.sections import (
    breakdowns,
    controls,
    drivers,
    evidence,
    insurance,
    results,
    tolerance,
    uncertainty,
)
lazy from riskxl.workflows.assess import list_model_warnings, set_material_amount
lazy from riskxl.workflows.report import require_destination, write_full_report


class Topic(StrEnum):
    TOLERANCE = "tolerance"
    CONTROLS = "controls"
    INSURANCE = "insurance"
    DRIVERS = "drivers"
    INFORMATION = "information"
    ALL = "all"


@add_read_options
def run_assess_command(
    file: RegisterFile,
    out: ReportFile = None,
    show: Annotated[
        list[Topic] | None,
        typer.Option(
            "--show", case_sensitive=False, help="A further analysis to print. Repeatable."
        ),
    ] = None,
    statistics: Annotated[
        list[str] | None,
        typer.Option("--stat", metavar="STAT", help="A further statistic, as p80. Repeatable."),
    ] = None,
    years: Annotated[
        int, typer.Option("--years", metavar="N", help="Total the losses over this many years.")
    ] = 1,
    material: Annotated[
        str | None,
        typer.Option(
            "--material", metavar="AMOUNT", help="Give the probability of one event above this."
        ),
    ] = None,
    by: Annotated[
        str | None, typer.Option("--by", metavar="COLUMN", help="Subtotal by this column.")
    ] = None,
    as_json: AsJson = False,
    *,
    options: ReadOptions,
) -> None:
    """Rank the risks and total them. FILE is never changed."""
    if out:
        require_destination(file, out)
    register = create_loader(options)(file)
    with error_context("--material"):
        register = set_material_amount(register, material, options.decimal_mark)
    analysis = RegisterAnalysis(register, years, statistics or (), by)
    requested = show or []
    topics = [t for t in Topic if t is not Topic.ALL and (t in requested or Topic.ALL in requested)]
    if as_json:
        document = serialize_run(analysis, topics, analysis.warnings, format_cli_option)
        print_stdout(format_json(document))
    else:
        _print_analysis(analysis, topics)
    print_diagnostics(analysis.assessment.unavailable_measures)
    print_diagnostics(list_model_warnings(analysis))
    if out:
        print_stderr(write_full_report(analysis, file, out, format_cli_option).message)
    elif not (topics or as_json):
        _suggest_topics(analysis)


def _print_analysis(analysis: RegisterAnalysis, topics: Sequence[Topic]) -> None:
    if organisation := analysis.register.settings.organisation:
        print_stdout(organisation + "\n")
    print_blocks(_iter_blocks(analysis, topics))


def _iter_blocks(analysis: RegisterAnalysis, topics: Sequence[Topic]) -> Iterator[Block]:
    yield results.build_ranking_table(analysis)
    if analysis.years > 1:
        yield results.build_legend(analysis)
    yield from results.describe_dependence(analysis)
    if analysis.subtotal_column is not None:
        yield from breakdowns.iter_subtotal_blocks(analysis, analysis.subtotal_column)
    if any(each.form for each in analysis.loss_by_form):
        yield breakdowns.build_form_table(analysis)
    yield from breakdowns.iter_materiality_blocks(analysis, analysis.materiality)
    if analysis.register.tolerance and Topic.TOLERANCE not in topics:
        yield tolerance.build_verdict_text(analysis)
    sections = {
        Topic.TOLERANCE: [tolerance.build_tolerance_section],
        Topic.CONTROLS: [controls.build_controls_section],
        Topic.INSURANCE: [insurance.build_insurance_section],
        Topic.DRIVERS: [drivers.build_drivers_section, uncertainty.build_uncertainty_section],
    }
    for topic in topics:
        for build_section in sections.get(topic, ()):
            yield from build_section(analysis).blocks
    if Topic.INFORMATION in topics:
        yield from uncertainty.build_information_blocks(analysis)
    yield from evidence.iter_evidence_blocks(analysis)


def _suggest_topics(analysis: RegisterAnalysis) -> None:
    if analysis.insurance:
        print_stderr("These results are before insurance: --show insurance gives what is retained.")
    print_stderr("For more, add --show all, or --out report.html.")
