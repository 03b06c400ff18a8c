"""Reads and assesses a register file."""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

from riskxl.diagnostics import Diagnostic
from riskxl.ingest.typed_amount import parse_amount
from riskxl.io.readers import load_register
from riskxl.register.analysis import RegisterAnalysis
from riskxl.register.model import Register

# A front end's loader binds its reading options, and may show the reader's diagnostics at once.
type RegisterLoader = Callable[[Path], Register]


def analyze_file(path: Path, load: RegisterLoader = load_register) -> RegisterAnalysis:
    """The analysis of the register in `path`. Each of its results is computed on first use."""
    return RegisterAnalysis(load(path))


def set_material_amount(
    register: Register, amount: str | float | None, decimal_mark: str | None = None
) -> Register:
    """`register` with `amount`, if it is given, in place of its `Materiality threshold`."""
    if amount is None:
        return register
    threshold = parse_amount(amount, register.settings, decimal_mark)
    return replace(register, settings=replace(register.settings, materiality_threshold=threshold))


def list_model_warnings(analysis: RegisterAnalysis) -> tuple[Diagnostic, ...]:
    """The warnings of `analysis`, except the reader's, which are in `Register.diagnostics`."""
    reader_diagnostics = set(analysis.register.diagnostics)
    return tuple(each for each in analysis.warnings if each not in reader_diagnostics)
