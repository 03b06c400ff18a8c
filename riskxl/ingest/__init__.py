"""Converts grids of cells to a `Register` and diagnostics. Opens no file."""

from collections.abc import Mapping, Sequence

# Lazy, because the commands' signatures name ReadOptions, and help must not wait for NumPy.
lazy from riskxl.ingest.assembly import read_book
lazy from riskxl.ingest.diagnostics import RegisterReadError
lazy from riskxl.ingest.grid import Book, Cell, Sheet
lazy from riskxl.ingest.options import ReadOptions
lazy from riskxl.register.model import Register

__all__ = ["Book", "ReadOptions", "RegisterReadError", "read_book", "read_register_from_tables"]


def read_register_from_tables(tables: Mapping[str, Sequence[Sequence[Cell]]]) -> Register:
    """Read a register from ranges of cells.

    Parameters
    ----------
    tables : mapping
        Rows of cells, by sheet name. The first cell of each range has the address A1.

    Raises
    ------
    RegisterReadError
        With a diagnostic for each invalid cell.
    """
    book = Book(list(tables), lambda name: Sheet(name, tables[name]))
    return read_book(book, ReadOptions(sheet="Risks"))
