"""Declares each action of the menus. Both hosts build their menus from `ACTIONS`."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from riskxl.errors import InputError
from riskxl.hosts.menu.host import Host, get_file_name, is_url
from riskxl.hosts.menu.messages import format_menu_option, list_entries, remove_temporary_paths
from riskxl.templates import TEMPLATES, write_template
lazy from riskxl.hosts.menu.documents import build_comparison_report, build_help_workbook
lazy from riskxl.hosts.menu.recording import record_open_workbook
lazy from riskxl.hosts.menu.workbook_copy import copy_workbook
lazy from riskxl.ingest.typed_amount import parse_amount
lazy from riskxl.io.history import read_periods
lazy from riskxl.workflows.assess import analyze_file
lazy from riskxl.workflows.check import check_file
lazy from riskxl.workflows.compare import compare_registers
lazy from riskxl.workflows.importing import import_register
lazy from riskxl.workflows.plan import plan_controls
lazy from riskxl.workflows.report import (
    require_destination,
    write_controls_report,
    write_register_report,
    write_report,
)

_NOW = "This workbook"
_TOLERANCE, _NO_BUDGET = "tolerance", "none"


@dataclass(frozen=True)
class Action:
    label: str
    description: str
    run: Callable[[Host], None]


@dataclass(frozen=True)
class MenuItem:
    """A button if it has one action, and otherwise a submenu. `icon` is an Office imageMso."""

    label: str
    icon: str
    actions: dict[str, Action]


@contextmanager
def _create_output(host: Host, title: str, stem: str, suffix: str = ".xlsx") -> Iterator[Path]:
    """Ask for a file, yield the path to write, and then open it."""
    location = host.choose_output_file(title, stem, suffix)
    if is_url(location) and suffix == ".html":
        raise InputError(
            f"{location}: {host.name} cannot upload a web page.",
            "Choose a directory on this computer.",
        )
    upload_url = location if is_url(location) else ""
    path = host.directory / get_file_name(location) if upload_url else Path(location)
    yield path
    if suffix == ".html":
        host.open_web_page(path)
    else:
        host.open_workbook(path, upload_url)


def _create_workbook(template: str, host: Host) -> None:
    with _create_output(host, "Save the new workbook as", template) as path:
        write_template(template, path)


def _import_register(host: Host) -> None:
    location = host.choose_input_file("Choose the register to import")
    if is_url(location):
        raise InputError(f"{location}: is not on this computer.", "Download it, and choose that.")
    source = Path(location)
    with _create_output(host, "Save the imported register as", f"{source.stem}_riskxl") as path:
        host.show_progress(f"Importing {source.name}")
        result = import_register(source, path)
    host.show_message(remove_temporary_paths(result.format(), host))


def _check_register(host: Host) -> None:
    result = check_file(copy_workbook(host).path)
    heading = result.format(format_menu_option).partition("\n")[0]
    if entries := list_entries((*result.errors, *result.warnings), host):
        host.show_diagnostics(heading, [*entries, *list_entries(result.notes, host)])
    else:
        host.show_message(heading)


def _record_period(host: Host) -> None:
    record_open_workbook(host)


def _compare_periods(host: Host) -> None:
    path = copy_workbook(host).path
    periods = [period.label for period in reversed(read_periods(path))]
    if not periods:
        raise InputError(f"{path.name}: has no period to compare.", "Use Record period first.")
    old = host.ask_text("Compare from the period:", periods[0], periods)
    new = host.ask_text(f"Compare {old} with:", _NOW, [_NOW, *periods])
    host.show_progress("Comparing")
    is_now = new == _NOW and _NOW not in periods
    result = compare_registers(f"{path}@{old}", str(path) if is_now else f"{path}@{new}")
    entries = list_entries((*result.diagnostics, *result.attribution.warnings), host)
    report = build_comparison_report(result, path.name, (old, new), [e.text for e in entries])
    host.open_untitled(write_report(report, host.directory / "Comparison.xlsx").path)


def _write_report(suffix: str, host: Host) -> None:
    copy = copy_workbook(host)
    register = analyze_file(copy.path).register
    with _create_output(host, "Save the report as", "risk_report", suffix) as path:
        require_destination(copy.original or copy.path, path)
        host.show_progress("Writing the report")
        written = write_register_report(copy.path, path, lambda _: register, format_menu_option)
        if written.backup:
            host.show_message(written.message)


def _choose_controls(host: Host) -> None:
    source = copy_workbook(host).path
    analysis = analyze_file(source)
    if not analysis.register.controls:
        raise InputError(f"{source.name}: has no controls.", "List them in the sheet Controls.")
    answer = host.ask_text(
        f'Budget for the first year, such as 250k. Or "{_TOLERANCE}" for the cheapest controls '
        f'that meet the tolerance, or "{_NO_BUDGET}" to value each control:',
        _NO_BUDGET,
        [_NO_BUDGET, _TOLERANCE],
    )
    host.show_progress("Choosing controls")
    is_amount = answer.lower() not in (_TOLERANCE, _NO_BUDGET)
    budget = parse_amount(answer, analysis.register.settings) if is_amount else None
    result = plan_controls(analysis, budget, tolerance=answer.lower() == _TOLERANCE)
    path = host.directory / "Controls.xlsx"
    host.open_untitled(write_controls_report(result, source, path, format_menu_option).path)


def _explain_error(host: Host) -> None:
    host.show_message(host.get_error_reason() or "Select a cell that shows an error.")


def _open_help(host: Host) -> None:
    descriptions = {
        ": ".join(dict.fromkeys((item.label, action.label))): action.description
        for items in MENU.values()
        for item in items
        for action in item.actions.values()
    }
    path = host.directory / "riskxl help.xlsx"
    path.write_bytes(build_help_workbook(descriptions))
    host.open_untitled(path)


def _run_doctor(host: Host) -> None:
    host.show_progress("Checking the installation")
    host.show_message("\n".join(check.format(host.name) for check in host.run_checks()))


def _build_button(
    name: str, label: str, icon: str, description: str, run: Callable[[Host], None]
) -> MenuItem:
    return MenuItem(label, icon, {name: Action(label, description, run)})


_NEW_ACTIONS = {
    f"new_{name}": Action(
        name.replace("_", " ").capitalize(), text, partial(_create_workbook, name)
    )
    for name, text in TEMPLATES.items()
}
_REPORT_ACTIONS = {
    f"report_{kind}": Action(
        f"{label} ({kind})",
        f"Assess this register and write its report as a {label.lower()}",
        partial(_write_report, f".{kind}"),
    )
    for kind, label in {"html": "Web page", "xlsx": "Workbook"}.items()
}

# The items of each group, by its label.
MENU = {
    "Start": [
        MenuItem("New", "FileNew", _NEW_ACTIONS),
        _build_button(
            "import",
            "Import register",
            "ImportExcel",
            "Copy a register that you already have, with its History, into the template",
            _import_register,
        ),
    ],
    "Register": [
        _build_button(
            "check",
            "Check",
            "Spelling",
            "List the problems in this register, each linked to its cell",
            _check_register,
        ),
        _build_button(
            "record",
            "Record period",
            "FileSave",
            "Write this period's Results and add it to History, after making a backup",
            _record_period,
        ),
        _build_button(
            "compare",
            "Compare",
            "WindowSideBySide",
            "Show what moved expected loss since a recorded period",
            _compare_periods,
        ),
        MenuItem("Report", "ChartInsert", _REPORT_ACTIONS),
        _build_button(
            "controls",
            "Choose controls",
            "CalculateNow",
            "Value each control, or choose the best set for a budget or the tolerance",
            _choose_controls,
        ),
    ],
    "Support": [
        _build_button(
            "why",
            "Why this error?",
            "ErrorChecking",
            "The reason for the selected cell's error, and the remedy",
            _explain_error,
        ),
        _build_button(
            "help", "Help", "Help", "Every function, its arguments and an example", _open_help
        ),
        _build_button(
            "doctor",
            "Doctor",
            "FileProperties",
            "Check the installation, and give the remedy for each problem",
            _run_doctor,
        ),
    ],
}
ACTIONS = {
    name: action
    for items in MENU.values()
    for item in items
    for name, action in item.actions.items()
}
