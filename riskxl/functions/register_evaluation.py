"""Reads and analyses the tables of a register once, for all the calls of a recalculation."""

from collections.abc import Callable, Collection, Hashable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from math import inf
from typing import Any

from riskxl.diagnostics import CellAddress, Diagnostic, Severity
from riskxl.errors import InputError, MultipleInputErrors
from riskxl.functions.cells import Rows
from riskxl.functions.messages import format_diagnostic
from riskxl.numerics.cache import MAX_CACHE_BYTES, memoize_total
lazy from riskxl.ingest import RegisterReadError, read_register_from_tables
lazy from riskxl.ingest.error_scope import ErrorScope
lazy from riskxl.ingest.grid import Book, Sheet
lazy from riskxl.ingest.layout.vocabulary import VOCABULARIES
lazy from riskxl.register.analysis import RegisterAnalysis, collect_diagnostics
lazy from riskxl.register.assessment import Assessment
lazy from riskxl.register.model import Register
lazy from riskxl.register.reuse import analyze_edited_register, remove_risks

# In the order of the arguments.
SHEETS = (
    "Risks",
    "Evidence",
    "Controls",
    "Scales",
    "Settings",
    "Incidents",
    "Insurance",
    "Tolerance",
)
INCOMPLETE = "The total is incomplete."

_BYTES_PER_ROW = 16_000  # Tuned: twice a row's model and results, to allow for another horizon.
_BYTES_PER_KEY_CHARACTER = 6  # Tuned: the key, and the cells that it spells out.


@dataclass(frozen=True)
class Tables:
    """The ranges of one call. Compared by `repr`, because True == 1 in Python."""

    cache_key: str
    by_sheet: dict[str, Rows] = field(compare=False)

    @classmethod
    def from_ranges(cls, ranges: Sequence[Rows | None], sheets: Sequence[str] = SHEETS) -> Tables:
        pairs = zip(sheets, ranges, strict=False)
        tables = {sheet: _strip_blank_rows(rows) for sheet, rows in pairs if rows}
        return cls(repr(tables), tables)

    @property
    def nbytes(self) -> int:
        return _BYTES_PER_KEY_CHARACTER * len(self.cache_key)


def _strip_blank_rows(rows: Rows) -> Rows:
    """A copy of `rows` without the trailing blank ones."""
    end = len(rows)
    while end > 1 and (row := rows[end - 1]).count(None) + row.count("") == len(row):
        end -= 1
    return [list(row) for row in rows[:end]]


class Evaluation:
    """The analysis of some tables.

    Attributes
    ----------
    tables : Tables
    errors : tuple of Diagnostic
        If there are any, the total is incomplete.
    partial : RegisterAnalysis
        The analysis of the risks that no error can affect, which may be none.
    causes : dict of str to Diagnostic
        By the key of each other risk (see `ErrorScope`), the first error that affects it.
    """

    def __init__(self, tables: Tables, previous: Assessment | None = None) -> None:
        self.tables = tables
        self.errors: tuple[Diagnostic, ...] = ()
        self.causes: dict[str, Diagnostic] = {}
        self._results: dict[Hashable, Any] = {}
        self._error: InputError | None = None
        try:
            register = read_register_from_tables(tables.by_sheet)
            _require_incidents(register, tables)
        except RegisterReadError as error:
            self._add_error(error, register := error.partial_register)
        except InputError as error:
            self._add_error(error, register := Register(()))
        self._require_headers(register)
        self.partial = self._analyze_valid_risks(register, previous)

    @property
    def nbytes(self) -> int:
        """The estimated size, apart from the arrays that have cache entries of their own.

        Correlations and policies can make later calls add any number of simulations. Such an
        evaluation counts as too large for the cache, so it is kept only while it is the latest.
        """
        register = self.partial.register
        is_correlated = self.has_results and self.partial.assessment.model.groups
        if is_correlated or register.policies or register.settings.insurance:
            return MAX_CACHE_BYTES
        row_count = sum(map(len, self.tables.by_sheet.values()))
        return self.tables.nbytes + _BYTES_PER_ROW * row_count

    @property
    def has_results(self) -> bool:
        return bool(self.partial.register.risks)

    @property
    def analysis(self) -> RegisterAnalysis:
        """The analysis of the whole register. Raises `InputError` if there are `errors`."""
        if self._error:
            is_only = len(self._error.diagnostics) == len(self.errors)
            raise self._error.with_traceback(None) if is_only else MultipleInputErrors(self.errors)
        return self.partial

    @cached_property
    def warnings(self) -> tuple[Diagnostic, ...]:
        diagnostics = collect_diagnostics(self.partial, self.errors)
        return tuple(each for each in diagnostics if each.severity is Severity.WARNING)

    @cached_property
    def scope(self) -> ErrorScope:
        tables = self.tables.by_sheet
        return ErrorScope(Book(list(tables), lambda name: Sheet(name, tables[name])))

    def describe_errors(self) -> str:
        """The first error and the number of others; empty if there is none."""
        remainder = f" And {len(self.errors) - 1:,} more." if len(self.errors) > 1 else ""
        return format_diagnostic(self.errors[0]) + remainder if self.errors else ""

    def get_analysis(self, years: int, allow_partial: bool = False) -> RegisterAnalysis:
        """`analysis`, or `partial` if `allow_partial`, over a horizon of `years`."""
        annual = self.partial if allow_partial else self.analysis
        if years == 1:
            return annual
        if years not in self._results:
            self._results[years] = extended = replace(annual, years=years)
            vars(extended).update(updated=annual.updated, annual_assessment=annual.assessment)
        return self._results[years]

    def get_table(self, build: Callable[..., Rows], *arguments: Hashable) -> Rows:
        """A copy of `build(self, *arguments)`, which is computed once."""
        if (key := (build, arguments, tuple(map(type, arguments)))) not in self._results:
            self._results[key] = build(self, *arguments)
        return [list(row) for row in self._results[key]]

    def _analyze_valid_risks(
        self, register: Register, previous: Assessment | None
    ) -> RegisterAnalysis:
        """Each failure withholds at least one more risk, so the loop ends."""
        while True:
            withheld = {risk.id for risk in register.risks if risk.id.casefold() in self.causes}
            if not (valid := remove_risks(register, withheld)).risks:
                return RegisterAnalysis(valid)
            try:
                return analyze_edited_register(valid, previous)
            except InputError as error:
                self._add_error(error, register)
                keys = {risk.id.casefold() for risk in valid.risks}
                if keys.isdisjoint(self.causes):
                    self._exclude_risks(keys, self.errors[-1])

    def _require_headers(self, register: Register) -> None:
        """The reader skips a sheet that is not the table it is named for; this refuses it."""
        invalid_sheets = {error.address.sheet for error in self.errors if error.address}
        for sheet in self.tables.by_sheet if register.risks else ():
            if sheet not in ("Settings", *invalid_sheets) and not self.scope.has_table(sheet):
                columns = " and ".join(names[0] for names in VOCABULARIES[sheet].required)
                error = InputError(
                    f"the argument {sheet.lower()} lacks its headers, so no rows were read.",
                    f"Start the range at the headers {columns}.",
                    CellAddress(sheet, 0, 0),
                )
                self._add_error(error, register)

    def _add_error(self, error: InputError, register: Register) -> None:
        self._error = self._error or error
        self.errors += error.diagnostics
        settings = register.settings
        # Ages are then measured from the latest date, which may be that of a row that is left out.
        has_inferred_date = not settings.as_of and settings.evidence_half_life not in (None, inf)
        evidence_keys = self.scope.list_referenced_keys("Evidence") if has_inferred_date else set()
        for diagnostic in error.diagnostics:
            keys = self.scope.find_affected_keys(diagnostic)
            is_dated = diagnostic.address and diagnostic.address.sheet in ("Evidence", "Incidents")
            self._exclude_risks(keys, diagnostic)
            if has_inferred_date and (is_dated or keys & evidence_keys):
                dated_keys = evidence_keys | self.scope.list_referenced_keys("Incidents")
                self._exclude_risks(self.scope.add_siblings(dated_keys), diagnostic)

    def _exclude_risks(self, keys: Collection[str], cause: Diagnostic) -> None:
        for key in keys:
            self.causes.setdefault(key, cause)


def _require_incidents(register: Register, tables: Tables) -> None:
    """The reader refuses `Incident log start` without the table. A threshold implies it too."""
    if register.settings.incident_threshold and "Incidents" not in tables.by_sheet:
        raise InputError(
            "Incident threshold is set, but the argument incidents is blank, so the log would be "
            "ignored.",
            "Give the Incidents table with its header row, or clear Incident threshold.",
            CellAddress("Settings", 0, 0),
        )


@memoize_total
def _get_latest_evaluation() -> list[Evaluation]:
    """A slot for the evaluation in use, which is kept even if it exceeds the cache's bound."""
    return []


@memoize_total
def _get_cached_evaluation(tables: Tables) -> Evaluation:
    latest = (each.partial.assessment for each in _get_latest_evaluation() if each.has_results)
    return Evaluation(tables, next(latest, None))


def evaluate_ranges(*ranges: Rows | None) -> Evaluation:
    """The evaluation of `ranges`, which are in the order of `SHEETS`."""
    tables, slot = Tables.from_ranges(ranges), _get_latest_evaluation()
    for evaluation in slot:
        if evaluation.tables == tables:
            return evaluation
    slot[:] = [evaluation := _get_cached_evaluation(tables)]
    return evaluation
