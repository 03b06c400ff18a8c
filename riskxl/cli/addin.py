"""`riskxl addin`: builds, installs, checks and removes the add-ins."""

from collections.abc import Callable, Iterable
from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from riskxl.cli.console import print_stderr, print_stdout
from riskxl.errors import InputError, error_context
from riskxl.io.atomic import write_atomically
lazy from riskxl.hosts import links
lazy from riskxl.hosts.checks import Check, check_workbook
lazy from riskxl.hosts.excel import addin
lazy from riskxl.hosts.libreoffice import oxt
lazy from riskxl.hosts.spreadsheets import Spreadsheet, find_spreadsheets
lazy from riskxl.io.backup import replace_keeping_backup

app = typer.Typer(help="The add-ins for Excel and LibreOffice.", no_args_is_help=True)


class Host(StrEnum):
    excel = "excel"
    libreoffice = "libreoffice"


OnlyOption = Annotated[Host | None, typer.Option(help="Act on this spreadsheet application only.")]
ProfileOption = Annotated[
    Path | None, typer.Option(help="A LibreOffice profile directory other than the default.")
]


@app.command("build")
def build_addins(
    output_directory: Annotated[Path, typer.Argument(metavar="DIR", help="The output directory.")],
) -> None:
    """Write riskxl.xlam and riskxl.oxt, which run the current Python interpreter."""
    contents_by_name = {addin.FILE_NAME: addin.build(), oxt.FILE_NAME: oxt.build()}
    try:
        output_directory.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(
            f"{output_directory}: cannot be created ({error.strerror}).", "Name another directory."
        ) from None
    for name, content in contents_by_name.items():
        write_atomically(output_directory / name, content)
        print_stdout(str(output_directory / name))
    print_stderr(
        "The add-ins contain this Python's path, so build or install again on each machine."
    )


@app.command("install")
def install_addins(only: OnlyOption = None, profile: ProfileOption = None) -> None:
    """Install for this user in each spreadsheet application found. Repeat after an upgrade."""

    def install_in_host(spreadsheet: Spreadsheet) -> bool:
        spreadsheet.install()
        print_stdout(f"{spreadsheet.name}: installed. Restart it.")
        return _print_checks(
            spreadsheet.name, (check for check in spreadsheet.run_checks() if check.problem)
        )

    _exit_on_failure(_run_for_each_host(install_in_host, only, profile))
    print_stdout("To verify the installation, run `riskxl new self_test` and open the workbook.")


@app.command("uninstall")
def uninstall_addins(only: OnlyOption = None, profile: ProfileOption = None) -> None:
    """Remove the add-ins. Workbooks keep their formulas and saved values."""

    def uninstall_from_host(spreadsheet: Spreadsheet) -> bool:
        print_stdout(
            f"{spreadsheet.name}: {'removed' if spreadsheet.uninstall() else 'was not installed'}."
        )
        return True

    _exit_on_failure(_run_for_each_host(uninstall_from_host, only, profile))


@app.command("doctor")
def check_installation(
    file: Annotated[Path | None, typer.Argument(help="A workbook to check too.")] = None,
    only: OnlyOption = None,
    profile: ProfileOption = None,
) -> None:
    """Diagnose what stops the add-ins from working, and give each remedy."""
    has_passed = _print_checks("Workbook", check_workbook(file)) if file else True
    _exit_on_failure(
        _run_for_each_host(
            lambda spreadsheet: _print_checks(spreadsheet.name, spreadsheet.run_checks()),
            only,
            profile,
        )
        and has_passed
    )


@app.command("mend")
def repair_workbook(
    file: Annotated[Path, typer.Argument(help="An xlsx or xlsm workbook.")],
) -> None:
    """Remove formulas' links to another machine's copy of the add-in. Keeps a backup."""
    original, package = links.open_package(file)
    with error_context(str(file)):
        formula_count = links.repair_links(package)
    if not formula_count:
        print_stdout(f"{file}: has nothing to mend, and is unchanged.")
        return
    backup = replace_keeping_backup(file, original, package.to_bytes(), "mend")
    print_stdout(f"{file}: formulas mended: {formula_count:,}. The backup is {backup}.")


def _run_for_each_host(
    action: Callable[[Spreadsheet], bool], only: Host | None, profile: Path | None
) -> bool:
    """Apply `action` to each host, continuing after a failure.

    Returns True if at least one host was found and every `action` succeeded.
    """
    spreadsheets, notes = find_spreadsheets(only, profile)
    for text in notes:
        print_stderr(text)
    has_succeeded = bool(spreadsheets)
    for spreadsheet in spreadsheets:
        try:
            has_succeeded &= action(spreadsheet)
        except InputError as error:
            print_stderr(f"{spreadsheet.name}: {error}")
            has_succeeded = False
    return has_succeeded


def _print_checks(name: str, checks: Iterable[Check]) -> bool:
    """Print `checks` under `name`. Returns False if any failed, other than a warning."""
    has_passed = True
    for check in checks:
        print_stdout(check.format(name))
        has_passed &= check.is_warning or not check.problem
    return has_passed


def _exit_on_failure(has_succeeded: bool) -> None:
    if not has_succeeded:
        raise typer.Exit(1)
