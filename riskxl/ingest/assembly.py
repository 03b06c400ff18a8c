"""Reads the input sheets of a `Book` in dependency order, and assembles the `Register`."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

from riskxl.diagnostics import CellAddress, Option
from riskxl.errors import InputError
from riskxl.ingest.cells.annual_losses import reject_percent_frequencies
from riskxl.ingest.cells.dates import infer_date_order
from riskxl.ingest.cells.estimates import FactorReader
from riskxl.ingest.cells.status import StatusClassifier, reject_ambiguous_statuses
from riskxl.ingest.cells.values import AddressedCell, ValueParser
from riskxl.ingest.diagnostics import DiagnosticCollector, RegisterReadError, ScaleLabel
from riskxl.ingest.grid import MAX_RISKS, Book, Cell, SizeLimitError, format_list
from riskxl.ingest.layout import columns, units
from riskxl.ingest.layout.column_maps import read_maps
from riskxl.ingest.layout.forms import EstimateForm, find_forms
from riskxl.ingest.layout.locating import filter_rows, find_input_sheet, find_risks
from riskxl.ingest.layout.rows import Row, report_rows_above
from riskxl.ingest.layout.tables import Table
from riskxl.ingest.layout.vocabulary import FACTORS_BY_COLUMN
from riskxl.ingest.options import ReadOptions
from riskxl.ingest.sheets.decisions import read_controls, read_tolerance
from riskxl.ingest.sheets.entries import ReferenceResolver
from riskxl.ingest.sheets.evidence import read_evidence
from riskxl.ingest.sheets.exchange_rates import read_currencies
from riskxl.ingest.sheets.experts import ExpertReader
from riskxl.ingest.sheets.incidents import read_incidents
from riskxl.ingest.sheets.insurance import read_policies
from riskxl.ingest.sheets.risks import RiskIndex, RiskReader
from riskxl.ingest.sheets.scales import apply_scales, list_missing_labels, read_scales
from riskxl.ingest.sheets.settings import (
    DATE_KEYS,
    POLICY_FIELDS,
    TEXT_KEYS,
    Setting,
    find_setting_address,
    list_settings,
    read_saved_options,
    read_settings,
)
from riskxl.ingest.sheets.variants import get_row_key
from riskxl.ingest.sources import (
    TableRows,
    check_unused_maps,
    find_optional_tables,
    get_numeric_columns,
    read_records,
)
from riskxl.register.model import Factor, Register


def read_book(book: Book, options: ReadOptions, scales_book: Book | None = None) -> Register:
    """Read the register in `book`.

    Parameters
    ----------
    book : Book
    options : ReadOptions
        These override the Settings sheet. `maps` holds text, not paths; `scales` is not read.
    scales_book : Book, optional
        Its Scales sheet, or else its first sheet, replaces the Scales sheet of `book`.

    Raises
    ------
    RegisterReadError
        With a diagnostic for each invalid cell.
    """
    diagnostics = DiagnosticCollector()
    settings_sheet = book[name] if (name := find_input_sheet(book, "Settings")) else None
    settings = list_settings(settings_sheet, diagnostics)
    options = options.merge_defaults(read_saved_options(settings, diagnostics))
    maps = read_maps(options.maps)
    try:
        table = find_risks(book, options.sheet, maps, diagnostics)
        rows = read_records(table, diagnostics, options.stage)
        others = dict(find_optional_tables(book, table, scales_book, maps, diagnostics))
        check_unused_maps([table, *(found for found, _ in others.values())], maps, diagnostics)
        chosen = (
            [] if table.missing_columns else filter_rows(table, rows, options.where, diagnostics)
        )
    except InputError as error:
        raise RegisterReadError([*diagnostics.errors, *error.diagnostics], Register(())) from None
    if table.missing_columns:
        raise RegisterReadError(diagnostics.errors, Register(()))
    if len(chosen) > MAX_RISKS and len({get_row_key(table, row) for row in chosen}) > MAX_RISKS:
        raise SizeLimitError(
            f"{table.sheet.name}: has over {MAX_RISKS:,} risks, which is riskxl's limit.",
            t"Split the register, or select rows with {Option('where')}.",
        )
    units.reject_stated_units(table, rows, diagnostics)
    units.reject_conflicting_maps(table, chosen, diagnostics)
    reject_ambiguous_statuses(table, chosen, StatusClassifier(options), diagnostics)
    report_rows_above(table, diagnostics)
    read = {table.sheet.name, name, *(found.sheet.name for found, _ in others.values())}
    log_start = find_setting_address(settings, "incident log start")
    if log_start and "Incidents" not in others:
        diagnostics.add_error(
            log_start,
            "Incident log start is set, but there is no Incidents table, so every risk would count "
            "as having had no loss.",
            "Add the sheet Incidents with the columns Date, Risk ID and Loss, or clear this cell.",
        )
    for title in others.keys() & {"Incidents", "Insurance"}:
        units.reject_stated_units(*others[title], diagnostics)
    others = {title: body for title, body in others.items() if body[1]}
    for found, own_rows in (table, chosen), *others.values():
        units.reject_formatted_units(found, get_numeric_columns(found), own_rows, diagnostics)
    if unread := [sheet for sheet in book if sheet not in read]:
        diagnostics.add_info(f"Sheets not read: {format_list(unread)}.")

    values = ValueParser(diagnostics, options.decimal_mark)
    typed = [
        (settings_sheet, s.row, s.column, s.cell)
        for s in settings
        if settings_sheet and s.key not in (*DATE_KEYS, *TEXT_KEYS)
    ]
    # Incidents is pasted from an export, which has its own decimal mark and date order.
    bodies = [(table, rows), *(body for title, body in others.items() if title != "Incidents")]
    values.infer_decimal_mark(_iter_numeric_cells(bodies, typed), _has_unscaled_amounts(bodies))
    read_currencies(settings, values)
    reject_percent_frequencies(table, chosen, values)
    risk_index, missing_labels = _read_risks(
        table, chosen, rows, others.get("Scales"), options, values
    )
    references = ReferenceResolver(risk_index, table)
    order = options.date_order or infer_date_order(_list_date_cells(bodies, settings))
    groups = dict.fromkeys(risk.group for risk in risk_index.risks if risk.group)
    model_settings = read_settings(settings, groups, order, values)
    register = Register(
        tuple(risk_index.risks),
        closed=tuple(risk_index.closed),
        is_filtered=bool(risk_index.filtered),
        partial_units=frozenset(risk_index.partial_units),
    )
    if body := others.get("Evidence"):
        evidence = read_evidence(*body, references, order, model_settings.as_of, values)
        register = replace(register, evidence=evidence)
    if body := others.get("Controls"):
        register = replace(register, controls=read_controls(*body, references, order, values))
    if body := others.get("Tolerance"):
        register = replace(register, tolerance=read_tolerance(*body, references, values))
    if body := others.get("Incidents"):
        log_order = options.date_order or infer_date_order(_list_date_cells([body], ()))
        log_values = values.create_sheet_parser(
            _iter_numeric_cells([body], ()), _has_unscaled_amounts([body])
        )
        incidents = read_incidents(*body, references, log_order, model_settings, log_values)
        register = replace(register, incidents=incidents)
    if body := others.get("Insurance"):
        terms = find_setting_address(settings, *POLICY_FIELDS) if model_settings.insurance else None
        register = replace(register, policies=read_policies(*body, references, terms, values))
    currency = values.currencies.resolve_currency()
    register = replace(register, settings=replace(model_settings, currency=currency))

    if not risk_index.risks and not diagnostics.errors:
        diagnostics.add_error(
            table.get_header_address(), "the table has no open risks.", "Add a row for each."
        )
    register = replace(register, diagnostics=tuple(diagnostics.notes))
    if errors := diagnostics.errors:
        raise RegisterReadError(errors, register, missing_labels, diagnostics.scale_label_cells)
    return register


def _has_unscaled_amounts(bodies: Sequence[TableRows]) -> bool:
    """Whether no header or unit column of `bodies` scales an amount."""
    return not any(
        column.name == "Loss unit" or (column.heading.units.multiple or 1) != 1
        for table, _ in bodies
        for column in table.columns
        if column.heading
    )


def _list_date_cells(bodies: Sequence[TableRows], settings: Sequence[Setting]) -> Iterator[Cell]:
    for table, rows in bodies:
        if column := table.named.get("Date") or table.named.get("Start date"):
            yield from (row.cells[column.index] for row in rows)
    yield from (setting.cell for setting in settings if setting.key in DATE_KEYS)


def _iter_numeric_cells(
    bodies: Sequence[TableRows], more: Sequence[AddressedCell]
) -> Iterator[AddressedCell]:
    for table, rows in bodies:
        for column in get_numeric_columns(table):
            for row in rows:
                if isinstance(cell := row.cells[column.index], str):
                    yield table.sheet, row.number, column.index, cell
    yield from more


def _read_risks(
    table: Table,
    rows: list[Row],
    all_rows: list[Row],
    scales: TableRows | None,
    options: ReadOptions,
    values: ValueParser,
) -> tuple[RiskIndex, list[ScaleLabel]]:
    """Return the index of risks, and the labels that Scales does not define."""
    diagnostics, ends = values.diagnostics, options.ends
    selected = {row.number for row in rows}
    filtered_rows = [row for row in all_rows if row.number not in selected]
    # A filtered row may hold the occurrence of a shared event.
    read_rows = rows + [r for r in filtered_rows if r.get_text(table.named.get("Shared event"))]
    readers = {}
    for factor in FACTORS_BY_COLUMN:
        if found := columns.get_ranged_columns(table, factor):
            forms = find_forms(table, found, ends, diagnostics, rows) or [EstimateForm((found[0],))]
            for form in forms:
                if form.percentiles:
                    columns.reject_stated_means(table, form.columns, rows, diagnostics)
            readers[factor] = FactorReader(table, factor, forms, values, read_rows)
    apply_scales(
        readers,
        read_scales(*scales, table, ends, values) if scales else {},
        rows,
        diagnostics,
    )
    experts = ExpertReader(table, rows, values)
    risk_index = RiskReader(table, readers, experts, StatusClassifier(options), diagnostics).read(
        rows, filtered_rows
    )
    for reader in readers.values():
        reader.report_missing_labels()
    later, diagnostics.notes = diagnostics.notes, []
    for line in _describe_columns(table, readers, risk_index):
        diagnostics.add_info(line)
    columns.report_unused(table, rows, diagnostics)
    diagnostics.notes += later
    if vulnerability := readers.get(Factor.VULNERABILITY):
        _report_blank_markers(table, vulnerability, risk_index, diagnostics)
    if risk_index.closed:
        diagnostics.add_info(f"Closed, and left out: {format_list(risk_index.closed, 100)}.")
    return risk_index, list_missing_labels(readers)


def _report_blank_markers(
    table: Table,
    vulnerability: FactorReader,
    risk_index: RiskIndex,
    diagnostics: DiagnosticCollector,
) -> None:
    """Warn of each dash or n/a under Vulnerability, with the value that replaces it."""
    if not vulnerability.blank_markers:
        return
    supplied = {r.id.casefold() for r in risk_index.risks if Factor.VULNERABILITY in r.cells}
    by_meaning: dict[str, list[CellAddress]] = {}
    for row, address in vulnerability.blank_markers:
        is_supplied = get_row_key(table, row).casefold() in supplied
        meaning = (
            "takes the other experts' vulnerability"
            if is_supplied
            else "is a vulnerability of 100%"
        )
        by_meaning.setdefault(meaning, []).append(address)
    for meaning, addresses in by_meaning.items():
        diagnostics.add_warning(
            addresses[0],
            f"a dash or n/a counts as blank, which {meaning}: {format_list(addresses)}.",
            "Type 0% if no event causes a loss.",
            addresses[1:],
        )


def _describe_columns(
    table: Table, readers: Mapping[str, FactorReader], risk_index: RiskIndex
) -> list[str]:
    """One line for the table, then one for each column that was read."""
    count = len(risk_index.risks)
    rows = " and ".join(str(number + 1) for number in table.header_rows)
    header = f"header in row{'s' * (len(table.header_rows) > 1)} {rows}" if rows else "no header"
    lines = {name: EstimateForm((column,)).describe(False) for name, column in table.named.items()}
    statuses = dict.fromkeys(risk.status for risk in risk_index.risks if risk.status)
    if any(status.casefold() != "open" for status in statuses):
        lines["Status"] += f": {format_list(statuses)} counted as open"
    if "Expert" in lines:
        weighting = "by Weight" if "Weight" in lines else "with equal weight"
        lines["Expert"] += f": pooled as whole models, {weighting}"
    lines |= {factor: reader.describe() for factor, reader in readers.items()}
    return [
        f"Read {count:,} open risk{'s' * (count != 1)} from {table.sheet.name} ({header}):",
        *(f"  {name}: {text}" for name, text in lines.items()),
    ]
