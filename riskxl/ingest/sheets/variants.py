"""Suggests row filters that select one variant of a risk, such as its untreated one."""

from collections import Counter
from collections.abc import Iterable, Sequence

from riskxl.diagnostics import Option
from riskxl.ingest.layout.rows import Row
from riskxl.ingest.layout.tables import Column, Table

_MAX_LABEL_LENGTH = 30  # Tuned: longer text is a remark.


def get_row_key(table: Table, row: Row) -> str:
    return row.get_text(table.named.get("ID")) or row.get_text(table.named.get("Risk"))


class VariantFilters:
    """Builds only the filters under which every risk in `rows` keeps a row."""

    def __init__(self, table: Table, rows: Sequence[Row]) -> None:
        self._table = table
        self._rows = rows
        self._indexes: dict[Column, tuple[dict[str, int], set[str], int]] = {}

    def _index_column(self, column: Column) -> tuple[dict[str, int], set[str], int]:
        """The number of risks with each text, the texts that are a risk's only, and all risks."""
        if column not in self._indexes:
            texts_by_risk: dict[str, set[str]] = {}
            for row in self._rows:
                key = get_row_key(self._table, row).casefold()
                texts_by_risk.setdefault(key, set()).add(row.get_text(column).casefold())
            counts = Counter(text for texts in texts_by_risk.values() for text in texts)
            sole_texts = {min(texts) for texts in texts_by_risk.values() if len(texts) == 1}
            self._indexes[column] = counts, sole_texts, len(texts_by_risk)
        return self._indexes[column]

    def build_option(self, column: Column, kept: str, dropped: str) -> Option | None:
        """The filter that keeps the rows with `kept` in `column`, and not those with `dropped`."""
        counts, sole_texts, risk_count = self._index_column(column)
        if counts[kept.casefold()] == risk_count:
            return Option("where", f"{column.label}={kept}")
        if dropped and dropped.casefold() not in sole_texts:
            return Option("where", f"{column.label}!={dropped}")
        return None

    def list_options(self, columns: Iterable[Column], first: Row, second: Row) -> list[Option]:
        """A filter that keeps each row, from the first of `columns` that tells them apart."""
        for column in columns:
            texts = first.get_text(column), second.get_text(column)
            if texts[0].casefold() != texts[1].casefold() and len(texts[0]) < _MAX_LABEL_LENGTH:
                options = self.build_option(column, *texts), self.build_option(column, *texts[::-1])
                if any(options):
                    return list(filter(None, options))
        return []
