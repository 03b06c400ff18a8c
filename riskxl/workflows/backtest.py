"""Holds the periods in a register's History against its incident log."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from riskxl.diagnostics import Diagnostic, Severity
from riskxl.errors import InputError, error_context
from riskxl.ingest.grid import format_list
from riskxl.ingest.history.forecasts import backtest_periods
from riskxl.io.history import Period, read_periods
from riskxl.io.readers import load_register
from riskxl.register.backtest import Backtest
from riskxl.workflows.assess import RegisterLoader


@dataclass(frozen=True)
class BacktestResult:
    """The outcome of `backtest_register`.

    Attributes
    ----------
    backtest : Backtest
        Its `periods`, `risks`, `experts`, `calibration` and `summary`.
    diagnostics : tuple of Diagnostic
        What was left out. The reader's are in `backtest.register.diagnostics`.
    """

    backtest: Backtest
    diagnostics: tuple[Diagnostic, ...]


def backtest_register(path: Path, load: RegisterLoader = load_register) -> BacktestResult:
    """Back-test the periods recorded for the register in `path`, or raise InputError."""
    register = load(path)
    with error_context(str(path)):
        if register.is_filtered:
            raise InputError(
                "a back-test covers every risk that a period recorded.", "Leave out the filter."
            )
        if not register.settings.incident_log_start:
            raise InputError(
                "a back-test needs a complete incident log.",
                "Fill in the Incidents sheet, and give Incident log start and As of in Settings.",
            )
        periods = read_periods(path)
        backtest = backtest_periods(register, periods)
        if backtest is None:
            raise InputError(
                f"no period in History has a date before As of ({register.as_of}), in this "
                "currency.",
                "Record one with riskxl update, named as in 2027-Q1, and back-test once it has "
                "been followed by some months of the log.",
            )
        return BacktestResult(backtest, tuple(_iter_omissions(backtest, periods)))


def _iter_omissions(backtest: Backtest, periods: Sequence[Period]) -> Iterator[Diagnostic]:
    used_labels = {forecast.label for forecast in backtest.forecasts}
    if labels := [period.label for period in periods if period.label not in used_labels]:
        yield Diagnostic.create(
            Severity.WARNING,
            None,
            f"Periods with no date, or in another currency, are left out: {format_list(labels)}.",
            "To date one, rename it in all its rows of History, as in 2027-Q1.",
        )
    if unknown_count := sum(period.unknown_count for period in backtest.periods):
        yield Diagnostic.create(
            Severity.WARNING,
            None,
            f"Loss is blank for {unknown_count:,} of the incidents. They count as events, but the "
            "actual losses and their percentiles are too low.",
            "Fill in Loss in the Incidents sheet.",
        )
