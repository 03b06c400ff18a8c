"""Attributes the change in expected loss between two registers or recorded periods."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from math import isclose
from pathlib import Path

from riskxl.diagnostics import Diagnostic, Severity
from riskxl.errors import InputError, error_context
from riskxl.io.history import Period, find_period, read_periods
from riskxl.io.readers import load_register
from riskxl.losses.measures import RiskMeasures
from riskxl.register.analysis import RegisterAnalysis
from riskxl.register.attribution import Attribution, attribute_change
from riskxl.register.model import Register
from riskxl.workflows.assess import RegisterLoader, analyze_file, list_model_warnings

_MEAN_RELATIVE_TOLERANCE = 1e-4  # Derived: results are given to four digits.


@dataclass(frozen=True)
class ComparisonSide:
    """One register of a comparison. If `is_recorded`, `portfolio` is as History holds it."""

    name: str
    analysis: RegisterAnalysis
    portfolio: RiskMeasures
    is_recorded: bool = False

    @property
    def register(self) -> Register:
        return self.analysis.register


@dataclass(frozen=True)
class Comparison:
    """The outcome of `compare_registers`.

    Attributes
    ----------
    old, new : ComparisonSide
    attribution : Attribution
        Expected loss before and after, and the changes that sum to the difference.
    """

    old: ComparisonSide
    new: ComparisonSide
    attribution: Attribution

    @property
    def warnings(self) -> tuple[Diagnostic, ...]:
        """The distinct warnings of the sides that were assessed, the reader's included."""
        return tuple(dict.fromkeys(each for side in self._analyses for each in side.warnings))

    @property
    def diagnostics(self) -> tuple[Diagnostic, ...]:
        """All but the reader's, which are in each side's `register.diagnostics`."""
        return (
            *(warning for side in self._analyses for warning in list_model_warnings(side)),
            *(Diagnostic(Severity.INFO, None, message) for message in self._iter_notices()),
        )

    @property
    def _analyses(self) -> list[RegisterAnalysis]:
        return [side.analysis for side in (self.old, self.new) if not side.is_recorded]

    def _iter_notices(self) -> Iterator[str]:
        for side, mean in (self.old, self.attribution.before), (self.new, self.attribution.after):
            if not isclose(side.portfolio.mean, mean, rel_tol=_MEAN_RELATIVE_TOLERANCE):
                yield (
                    f"{side.name}: History says {side.portfolio.mean:,.6g}, but its inputs now "
                    f"give {mean:,.6g}. It was made by another version. The changes follow from "
                    "the inputs."
                )
        if self.old.register.settings.correlations != self.new.register.settings.correlations:
            yield "The groups' correlations differ too. They move the tail, but not expected loss."


def compare_registers(
    old: str | Register, new: str | Register, load: RegisterLoader = load_register
) -> Comparison:
    """Compare two registers, each given as a value, a file's path or "FILE@PERIOD"."""
    get_periods = cache(read_periods)  # Both sides are often periods of one file.
    old_side, new_side = (_load_side(source, load, get_periods) for source in (old, new))
    attribution = attribute_change(old_side.analysis.updated, new_side.analysis.updated)
    return Comparison(old_side, new_side, attribution)


def _load_side(
    source: str | Register, load: RegisterLoader, get_periods: Callable[[Path], Sequence[Period]]
) -> ComparisonSide:
    if isinstance(source, Register):
        return _assess_side("", RegisterAnalysis(source))
    if Path(source).is_file():
        with error_context(source):
            return _assess_side(source, analyze_file(Path(source), load))
    file, _, label = source.rpartition("@")
    if not file:
        raise InputError(
            f"{source}: there is no such file.",
            "Check its name; for a recorded period, write the file and the period, as in "
            "register.xlsx@2027-Q1.",
        )
    periods = get_periods(Path(file))
    with error_context(file):
        period = find_period(periods, label)
        return ComparisonSide(source, RegisterAnalysis(period.register), period.portfolio, True)


def _assess_side(name: str, analysis: RegisterAnalysis) -> ComparisonSide:
    return ComparisonSide(name, analysis, analysis.assessment.portfolio)
