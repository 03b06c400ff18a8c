"""Prints the sections of a report on a terminal."""

import textwrap
from collections.abc import Iterable

from riskxl.cli.console import print_stdout, print_table
from riskxl.reports.content import Block, Table, Text, truncate_label

_LINE_WIDTH = 100  # Tuned, as is the next.
_MAX_CELL_LENGTH = 60


def print_blocks(blocks: Iterable[Block]) -> None:
    """Print the text and table blocks, a blank line apart. A chart's data is also in a table."""
    for index, block in enumerate(b for b in blocks if isinstance(b, Text | Table)):
        if index:
            print_stdout()
        if isinstance(block, Text):
            print_stdout(textwrap.fill(block.text, _LINE_WIDTH, break_on_hyphens=False))
        else:
            print_stdout(block.title)
            rows = filter(None, [*block.rows, block.total])
            # The first cell holds the row's IDs, so it is never truncated.
            cells = [
                [str(r[0]), *(truncate_label(str(cell), _MAX_CELL_LENGTH) for cell in r[1:])]
                for r in rows
            ]
            print_table(block.header, cells, block.text_columns)
