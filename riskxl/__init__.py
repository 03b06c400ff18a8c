"""Quantitative risk analysis in a spreadsheet, and its Python API.

Each name is imported on first use, so `import riskxl` loads no numerical library.
"""

from riskxl.version import __version__
lazy from riskxl.api import (
    assess_register,
    backtest_register,
    check_register,
    compare_registers,
    import_register,
    parse_distribution,
    plan_controls,
    read_register,
    record_period,
    simulate,
    write_report,
)
lazy from riskxl.diagnostics import CellAddress, Diagnostic, Severity
lazy from riskxl.errors import AccuracyError, InputError

__all__ = [
    "AccuracyError",
    "CellAddress",
    "Diagnostic",
    "InputError",
    "Severity",
    "__version__",
    "assess_register",
    "backtest_register",
    "check_register",
    "compare_registers",
    "import_register",
    "parse_distribution",
    "plan_controls",
    "read_register",
    "record_period",
    "simulate",
    "write_report",
]
