"""Renders the function reference: `python -m riskxl.functions.reference > docs/functions.md`."""

import sys
from itertools import groupby

from riskxl.functions import CATALOGUE, WorksheetFunction

INTRODUCTION = """\
# Worksheet functions

<!-- Generated: python -m riskxl.functions.reference > docs/functions.md -->

Functions compose. Wherever one takes a distribution, it takes a number, text in the
[notation](notation.md), or another function's result:

```
=FAIR_ALE(0.3, LOGN_FROM_Q(50000, 0.5, 2000000, 0.95), BETA_POST(75, 1600), , , "p99")
```

Python has the same functions, with the same names for their arguments:

```python
>>> from riskxl.udfs import BETA_POST
>>> round(BETA_POST(events=75, trials=1600, stat="mean"), 4)
0.0474

```

## Rules for all functions

| topic | rule |
|---|---|
| Statistics | A function that gives a distribution has a last argument `stat`. Without it you get \
the distribution as text. With `mean`, `sd`, `median`, `mode`, a percentile or value at risk \
(VaR: `p99.9`), a tail value at risk (TVaR, or expected shortfall: `tvar99`, the average of the \
worst 1%) or a parameter's name, you get that number |
| Arrays | A range in place of one value gives an array. Columns go row by row, and a column with \
a row gives a table: a risk in each row, a statistic in each column. An argument whose kind is a \
range is taken whole |
| Blanks | A blank optional argument takes its default. A blank required one is an error, but a \
row of an array in which all of them are blank stays empty |
| Numbers | `20%`, `1 in 10` and `$1.2M` are numbers, except among data to fit or check, where all \
text is reported |
| Errors | Bad input gives `#VALUE!`; in Python, a `ValueError` that names the argument, the value \
and the remedy. A statistic that is infinite (`inf` in Python) or cannot be computed to four \
digits gives `#NUM!`. In a sheet, [`RISKXL_WHY(cell)`](installing.md#errors) gives the reason |

Optional arguments are in brackets. The examples' data is invented.
"""


def render_reference_page() -> str:
    ordered = list(dict.fromkeys(function.category for function in CATALOGUE.values()))
    functions = sorted(CATALOGUE.values(), key=lambda function: ordered.index(function.category))
    index = [f"| [{f.name}](#{f.name.lower()}) | {f.help} |" for f in functions]
    blocks = [INTRODUCTION.rstrip(), "\n".join(["| function | gives |", "|---|---|", *index])]
    for category, members in groupby(functions, lambda function: function.category):
        blocks.append(f"## {category}")
        for function in members:
            blocks.extend(filter(None, _render_section(function)))
    return "\n\n".join(blocks) + "\n"


def _render_section(function: WorksheetFunction) -> list[str]:
    names = [f"[{a.name}]" if a.optional else a.name for a in function.arguments]
    rows = [f"| `{a.name}` | {a.kind.name} | {a.help} |" for a in function.arguments]
    expected = function.example.expected
    result_text = f"`{expected}`" if isinstance(expected, str) else f"{expected:,.7g}"
    return [
        f"### {function.name}",
        f"`{function.name}({', '.join(names)})`",
        function.help,
        "\n".join(["| argument | kind | meaning |", "|---|---|---|", *rows]),
        function.details,
        f"`{function.example.format_formula(function.name)}` gives {result_text}.",
    ]


if __name__ == "__main__":
    sys.stdout.buffer.write(render_reference_page().encode())
