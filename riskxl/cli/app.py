"""The `riskxl` command. Commands import lazily, so help is instant."""

import io
import sys

import typer

from riskxl.cli import addin, backtest, check, compare, controls, importing, new, run, update
from riskxl.cli.console import show_progress
from riskxl.cli.messages import print_error
from riskxl.errors import InputError
from riskxl.hosts import raise_gc_threshold

app = typer.Typer(
    help="Assess, update and report on a risk register.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)
app.command("new")(new.new)
app.command("import")(importing.run_import_command)
app.command("check")(check.run_check_command)
app.command("run")(run.run_assess_command)
app.command("update")(update.run_update_command)
app.command("compare")(compare.run_compare_command)
app.command("controls")(controls.run_controls_command)
app.command("backtest")(backtest.run_backtest_command)
app.add_typer(addin.app, name="addin")


def main() -> None:
    raise_gc_threshold()
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):  # Its encoding may not cover users' text.
            stream.reconfigure(errors="backslashreplace")
    try:
        with show_progress():
            app(prog_name="riskxl")
    except InputError as error:
        print_error(error)
        sys.exit(1)
