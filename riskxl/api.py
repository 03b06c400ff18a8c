"""The Python API, which `riskxl` re-exports: argument conversion, then a call to a workflow."""

import datetime
import os
from collections.abc import Iterable
from dataclasses import replace
from functools import partial
from numbers import Integral
from pathlib import Path
from typing import TypedDict, Unpack

lazy from riskxl import notation
lazy from riskxl.diagnostics import Diagnostic
lazy from riskxl.distributions import Distribution
lazy from riskxl.errors import InputError, error_context
lazy from riskxl.ingest import ReadOptions
lazy from riskxl.ingest.typed_amount import parse_amount
lazy from riskxl.io.readers import load_register
lazy from riskxl.losses.simulation import sampling
lazy from riskxl.numerics.discrete_measure import Array
lazy from riskxl.register.analysis import RegisterAnalysis
lazy from riskxl.register.assessment import Assessment
lazy from riskxl.register.model import Register
lazy from riskxl.workflows import assess, backtest, check, compare, importing, plan, record, report

type FilePath = str | os.PathLike[str]


class ReadKeywords(TypedDict, total=False):
    """The keyword arguments of every function that reads a register. See `read_register`."""

    sheet: str | None
    maps: FilePath | Iterable[FilePath] | None
    where: str | Iterable[str] | None
    ends: str | None
    stage: str | None
    scales: FilePath | None
    decimal_mark: str | None
    date_order: str | None
    open_statuses: str | Iterable[str] | None
    closed_statuses: str | Iterable[str] | None


def parse_distribution(text: str | float, *, is_probability: bool = False) -> Distribution:
    """Parse a distribution in the notation of a cell.

    Parameters
    ----------
    text : str or float
        A number, a 90% interval such as "50k to 2M", or a family such as "poisson(3)".
    is_probability : bool, default False
        Require values in [0, 1], and read an interval as a beta distribution, not a lognormal.

    Returns
    -------
    Distribution
        Immutable, with `mean`, `quantile(p)`, `cdf(x)`, `sf(x)` and `tvar(p)`.

    Raises
    ------
    InputError
        If `text` is invalid or ambiguous.
    """
    return notation.parse_distribution(text, is_probability)


def simulate(distribution: Distribution | str, size: int, seed: int = 0) -> Array:
    """Draw a Monte Carlo sample, the same one as the worksheet function DIST_SAMPLE.

    Parameters
    ----------
    distribution : Distribution or str
        A distribution, or its notation.
    size : int
        The number of draws.
    seed : int, default 0
        The draws depend only on `seed` and `distribution`. Different distributions get
        independent draws from one seed.

    Returns
    -------
    numpy.ndarray
        Floats, of shape (size,).
    """
    for name, value in ("size", size), ("seed", seed):
        if not isinstance(value, Integral) or value < 0:
            raise InputError(f"{name}: {value!r} is invalid.", "Give an int of 0 or more.")
    if not isinstance(distribution, Distribution):
        distribution = parse_distribution(distribution)
    return sampling.simulate(distribution, size, seed, notation.write_distribution(distribution))


def read_register(path: FilePath, **options: Unpack[ReadKeywords]) -> Register:
    """Read a risk register from an xlsx, xlsm, xls, ods, CSV or TSV file.

    Parameters
    ----------
    path : str or Path
    sheet : str, optional
        The sheet that holds the risks.
    maps : str or list of str, optional
        Column mappings such as "Cost=Loss" or "Cost=ignore", or paths of files of them.
    where : str or list of str, optional
        Row filters such as "Team=IT" or "Team!=IT".
    ends : {"bounds", "percentiles"}, optional
        The meaning of low and high beside a most likely value.
    stage : str, optional
        Which of several sets of columns to read, such as "inherent", "current" or "residual".
    scales : str or Path, optional
        A table of the estimates that labels stand for.
    decimal_mark : {"point", "comma"}, optional
    date_order : {"dmy", "mdy"}, optional
    open_statuses, closed_statuses : str or list of str, optional
        Further statuses that mean open or closed.

    Returns
    -------
    Register
        Its `diagnostics` say how the file was read.

    Raises
    ------
    InputError
        With one of its `diagnostics` for each error in the file.
    """
    return load_register(Path(path), _build_read_options(options))


def import_register(
    path: FilePath, output_path: FilePath, **options: Unpack[ReadKeywords]
) -> importing.ImportResult:
    """Copy a register into the template, as `riskxl import` does.

    Parameters
    ----------
    path : str or Path
        The register, which is not modified.
    output_path : str or Path
        The .xlsx file to create.
    **options
        As for `read_register`. They are saved in the new workbook.

    Returns
    -------
    ImportResult
        Its `marked_counts` has the number of cells to fill on each sheet, and `format()` is a
        summary.

    Raises
    ------
    InputError
        If `path` holds no register, or `output_path` exists.
    """
    return importing.import_register(Path(path), Path(output_path), _build_read_options(options))


def check_register(path: FilePath, **options: Unpack[ReadKeywords]) -> tuple[Diagnostic, ...]:
    """List a register's errors and then its warnings, as `riskxl check` does.

    Parameters
    ----------
    path : str or Path
    **options
        As for `read_register`.

    Returns
    -------
    tuple of Diagnostic
        Empty if there are no errors and no warnings.

    Raises
    ------
    InputError
        If the file cannot be opened.
    """
    result = check.check_file(Path(path), _build_read_options(options))
    return (*result.errors, *result.warnings)


def assess_register(
    register: Register | FilePath, *, years: int = 1, **options: Unpack[ReadKeywords]
) -> Assessment:
    """Compute the annual loss of each risk and of the portfolio, as `riskxl run` does.

    Parameters
    ----------
    register : Register, str or Path
    years : int, default 1
        The horizon over which losses are totalled.
    **options
        As for `read_register`, if `register` is a path.

    Returns
    -------
    Assessment
        Each of `risks`, and `portfolio`, has `mean`, `p50`, `p95`, `p99` and `tvar99`, after the
        evidence and the controls in place, and before insurance. A measure that cannot be
        computed to four digits is nan, and `unavailable_measures` gives the reason.
    """
    return replace(_analyze_register(register, options), years=years).assessment


def record_period(
    path: FilePath,
    period: str,
    *,
    date: datetime.date | str | None = None,
    dry_run: bool = False,
    replace: bool = False,
    **options: Unpack[ReadKeywords],
) -> record.RecordResult:
    """Write a period's Results and History into the workbook, as `riskxl update` does.

    Parameters
    ----------
    path : str or Path
    period : str
        The period's label, such as "2027-Q1".
    date : date or str, optional
        The period's last day, where its label or `As of` does not give it.
    dry_run : bool, default False
        Compute the result, and write nothing.
    replace : bool, default False
        Overwrite a period of this label that History already has.
    **options
        As for `read_register`.

    Returns
    -------
    RecordResult
    """
    load = _create_loader(options)
    return record.record_period(
        Path(path), period, load, date=date, dry_run=dry_run, replace=replace
    )


def compare_registers(
    old: Register | FilePath, new: Register | FilePath, **options: Unpack[ReadKeywords]
) -> compare.Comparison:
    """Attribute the change in expected loss to its causes, as `riskxl compare` does.

    Parameters
    ----------
    old, new : Register, str or Path
        A register, its file, or a recorded period such as "register.xlsx@2027-Q1".
    **options
        As for `read_register`, for each side that is a file.

    Returns
    -------
    Comparison
    """
    if isinstance(old, Register) and isinstance(new, Register):
        _reject_options(options)
    old, new = (side if isinstance(side, Register) else os.fspath(side) for side in (old, new))
    return compare.compare_registers(old, new, _create_loader(options))


def plan_controls(
    register: Register | FilePath,
    budget: float | str | None = None,
    *,
    tolerance: bool = False,
    **options: Unpack[ReadKeywords],
) -> plan.PlanResult:
    """Value the controls, and select the best set for a budget, as `riskxl controls` does.

    Parameters
    ----------
    register : Register, str or Path
    budget : float or str, optional
        The maximum first-year outlay on the selected controls, such as 250_000 or "250k".
    tolerance : bool, default False
        Select the cheapest set that meets the tolerance, in place of a budget.
    **options
        As for `read_register`, if `register` is a path.

    Returns
    -------
    PlanResult
    """
    analysis = _analyze_register(register, options)
    if budget is not None:
        decimal_mark = _build_read_options(options).decimal_mark
        with error_context("budget"):
            budget = parse_amount(budget, analysis.register.settings, decimal_mark)
    return plan.plan_controls(analysis, budget, tolerance=tolerance)


def backtest_register(path: FilePath, **options: Unpack[ReadKeywords]) -> backtest.BacktestResult:
    """Hold each recorded forecast against the incidents that followed, as `riskxl backtest` does.

    Parameters
    ----------
    path : str or Path
        A register with a complete incident log and recorded periods.
    **options
        As for `read_register`.

    Returns
    -------
    BacktestResult
    """
    return backtest.backtest_register(Path(path), _create_loader(options))


def write_report(
    path: FilePath, out: FilePath, **options: Unpack[ReadKeywords]
) -> report.WrittenReport:
    """Write a register's full report, as `riskxl run --out` does.

    Parameters
    ----------
    path : str or Path
        The register's file, from which the report also takes the recorded periods.
    out : str or Path
        A name that ends in .html or .xlsx. It may replace an earlier report, but no other file.
    **options
        As for `read_register`.

    Returns
    -------
    WrittenReport
    """
    return report.write_register_report(Path(path), Path(out), _create_loader(options))


def _analyze_register(register: Register | FilePath, options: ReadKeywords) -> RegisterAnalysis:
    if isinstance(register, Register):
        _reject_options(options)
        return RegisterAnalysis(register)
    return assess.analyze_file(Path(register), _create_loader(options))


def _reject_options(options: ReadKeywords) -> None:
    if options:
        raise TypeError(
            f"{', '.join(options)}: reading options apply to a path, not to a Register. "
            "Pass them to read_register."
        )


def _create_loader(options: ReadKeywords) -> assess.RegisterLoader:
    return partial(load_register, options=_build_read_options(options))


def _build_read_options(options: ReadKeywords) -> ReadOptions:
    if unknown := sorted(options.keys() - ReadKeywords.__optional_keys__):
        raise TypeError(
            f"Unexpected keyword argument {unknown[0]!r}. The reading options are "
            f"{', '.join(sorted(ReadKeywords.__optional_keys__))}."
        )
    return ReadOptions(
        sheet=options.get("sheet"),
        maps=_to_strings(options.get("maps")),
        where=_to_strings(options.get("where")),
        ends=options.get("ends"),
        stage=options.get("stage"),
        scales=Path(scales) if (scales := options.get("scales")) else None,
        decimal_mark=options.get("decimal_mark"),
        date_order=options.get("date_order"),
        open_statuses=_to_strings(options.get("open_statuses")),
        closed_statuses=_to_strings(options.get("closed_statuses")),
    )


def _to_strings(values: FilePath | Iterable[FilePath] | None) -> tuple[str, ...]:
    if isinstance(values, str | os.PathLike):
        return (os.fspath(values),)
    return tuple(os.fspath(value) for value in values or ())
