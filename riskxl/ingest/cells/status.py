"""Classifies statuses as open or closed, and reports those that are ambiguous."""

import re
from collections.abc import Iterable, Mapping, Sequence

from riskxl.diagnostics import Option
from riskxl.ingest.cells.status_keywords import CLOSED_STATUSES, OPEN_STATUSES
from riskxl.ingest.diagnostics import DiagnosticCollector
from riskxl.ingest.grid import get_cell_error, get_cell_key, get_cell_text
from riskxl.ingest.layout.headings import normalize_header
from riskxl.ingest.layout.rows import BLANK_MARKERS, Row
from riskxl.ingest.layout.tables import Table
from riskxl.ingest.layout.translations import remove_accents
from riskxl.ingest.options import ReadOptions
from riskxl.numerics.cache import memoize


def _compile_keywords(by_language: Mapping[str, str]) -> re.Pattern[str]:
    tokens = sorted(", ".join(by_language.values()).split(", "), key=len, reverse=True)
    return re.compile(rf"\b({'|'.join(tokens)})\b")


_OPEN, _CLOSED = _compile_keywords(OPEN_STATUSES), _compile_keywords(CLOSED_STATUSES)
_HEDGE = re.compile(
    r"\b(re ?open\w*|open|par[tc]\w*|pending|awaiting|in error|not|but|soon|if|tbc|teilweise"
    r"|nicht|offen|wieder\w*|r?ouverte?|(re)?abi?ert[oa]|non|nao)\b"
)
_MAY_BE_CLOSED = re.compile(r"\b(duplicate|rejected|superseded|merged|void|expired|removed)")
_CLOSED_SECTION = re.compile(rf"{_CLOSED.pattern}( risks| items)?( \d+)?")
_OTHER_SUBJECT = re.compile(r"action|treat|control|mitigat|ticket|audit|task|issue|note|comment")
_TRUE, _FALSE = ("yes", "y", "true", "x", "1", "ja"), ("no", "n", "false", "0", "nein")


def _normalize_status(status: str) -> str:
    """Lower-case words, without accents or a leading ordinal: "3 - Fermé" is "ferme"."""
    return re.sub(r"^\d+ ", "", normalize_header(remove_accents(status)))


@memoize
def _classify_known(status: str) -> bool | None:
    if not status or status in BLANK_MARKERS:
        return False
    tokens = _normalize_status(status)
    if _CLOSED.match(tokens):
        return None if "?" in status or _HEDGE.search(tokens) else True
    if found := _OPEN.match(tokens):
        rest = tokens[found.end() :]
        return None if _CLOSED.search(rest) or _MAY_BE_CLOSED.search(rest) else False
    return None


def _split_statuses(entries: Iterable[str]) -> set[str]:
    return {get_cell_key(s) for entry in entries for s in (entry, *re.split("[,;]", entry))} - {""}


class StatusClassifier:
    """Classifies a status by the lists in `options`, then by the built-in keywords."""

    def __init__(self, options: ReadOptions) -> None:
        self._open = _split_statuses(options.open_statuses)
        self._closed = _split_statuses(options.closed_statuses)

    def is_closed(self, status: str) -> bool | None:
        """None if `status` is unknown, or the options list it as both open and closed."""
        key = status.casefold()
        if key in self._open:
            return None if key in self._closed else False
        return key in self._closed or _classify_known(status)


def reject_ambiguous_statuses(
    table: Table, rows: Sequence[Row], statuses: StatusClassifier, diagnostics: DiagnosticCollector
) -> None:
    """Report unknown statuses, and `rows` with no status under a "Closed risks" heading."""
    column = table.named.get("Status")
    if column is None:
        _reject_unread_statuses(table, rows, diagnostics)
    for row in rows if column else ():
        if (
            column
            and statuses.is_closed(text := row.get_text(column)) is None
            and not get_cell_error(text)
        ):
            diagnostics.add_error(
                table.sheet.get_address(row.number, column.index),
                f'"{text}" could be open or closed.',
                t"Use either {Option('open_statuses', text)} or {Option('closed_statuses', text)}.",
            )
    records = {row.number: row for row in rows}
    heading = None
    for number, line in enumerate(table.sheet.rows):
        if number not in records:
            texts = [text for cell in line[: len(table.columns)] if (text := get_cell_text(cell))]
            if len(texts) == 1:
                is_section = _CLOSED_SECTION.fullmatch(_normalize_status(texts[0]).lstrip("# "))
                heading = table.sheet.get_address(number, 0) if is_section else None
        elif heading and not records[number].get_text(column):
            diagnostics.add_error(
                heading,
                "heads a section of closed risks, but nothing in their rows says so.",
                "Give each the Status Closed, or move them to another sheet.",
            )


def _reject_unread_statuses(
    table: Table, rows: Sequence[Row], diagnostics: DiagnosticCollector
) -> None:
    """Refuse an unread column that marks rows as closed, such as Lifecycle or "Active?"."""
    for column in table.columns:
        header = _normalize_status(column.header)
        if column.heading or column.mapped or _OTHER_SUBJECT.search(header):
            continue
        flag = header.removeprefix("is ").removesuffix(" y per n")
        marks = _TRUE if _CLOSED.fullmatch(flag) else _FALSE if flag in ("open", "active") else ()
        for text in dict.fromkeys(row.get_text(column) for row in rows):
            if text.casefold() in marks or (
                len(text) < 20 and _CLOSED.fullmatch(_normalize_status(text))
            ):
                diagnostics.add_error(
                    table.get_header_address(column),
                    f'"{text}" under "{column.label}" seems to mark closed risks.',
                    t"To leave them out, use {Option('where', f'{column.label}!={text}')}. To "
                    t"count them, use {column.ignore_option}.",
                )
                break
