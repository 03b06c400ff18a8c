"""The digest of a line of History: it detects any edit, and locates that of a single cell.

It is two sums of the cells' hashes modulo a prime, the second weighted by column. An edit of one
cell changes them in the ratio of that column's weight, as in a Reed-Solomon syndrome.
"""

import re

from riskxl.ingest.grid import get_cell_text
from riskxl.ingest.history.hashing import hash_text
from riskxl.ingest.history.schema import COLUMNS, DIGEST_COLUMN, Line

_MODULUS = 2**31 - 1  # Derived: a prime whose residues fit in eight hexadecimal digits.
_DIGEST = re.compile(r"h([0-9a-f]{8})([0-9a-f]{8})")  # The prefix keeps it from being a number.
_UNSTABLE_CHARACTERS = re.compile(r"[\x00-\x20\ud800-\udfff\ufffe\uffff]")  # Across file formats.
_COVERED_COLUMNS = frozenset(COLUMNS) - {"Period", DIGEST_COLUMN}  # A period may be renamed.
_WEIGHTS = {column: hash_text(column) for column in COLUMNS}


def compute_digest(cells: Line) -> str:
    """Return the text of the `Line digest` cell for `cells`."""
    return "h{:08x}{:08x}".format(*_compute_sums(cells))


def find_edited_column(cells: Line) -> str | None:
    """Return the column whose edit explains a digest mismatch, or None if several were edited."""
    stored = _DIGEST.fullmatch(get_cell_text(cells.get(DIGEST_COLUMN)))
    if not stored:
        return DIGEST_COLUMN
    plain, weighted = (
        actual - int(expected, 16)
        for actual, expected in zip(_compute_sums(cells), stored.groups(), strict=True)
    )
    if not (plain and weighted):
        return DIGEST_COLUMN
    return next((c for c in COLUMNS if (_WEIGHTS[c] * plain - weighted) % _MODULUS == 0), None)


def _compute_sums(cells: Line) -> tuple[int, int]:
    plain = weighted = 0
    for column in cells.keys() & _COVERED_COLUMNS:
        cell = cells[column]
        # Adding 0.0 normalizes -0.0.
        text = get_cell_text(float(cell) + 0.0 if isinstance(cell, int | float) else cell)
        if text := _UNSTABLE_CHARACTERS.sub("", text):
            cell_hash = hash_text(f"{column}={text}")
            plain += cell_hash
            weighted += cell_hash * _WEIGHTS[column]
    return plain % _MODULUS, weighted % _MODULUS
