"""FAIR_SHORTCUT: the approximation of an annual loss as event count times one severity."""

from typing import Annotated

from riskxl.distributions import Statistic
from riskxl.errors import InputError, error_context
from riskxl.functions import cells
from riskxl.functions.catalogue import Example, worksheet_function
from riskxl.functions.cells import Cell
from riskxl.functions.fair import CATEGORY
from riskxl.functions.kinds import AnyDistribution, ArgumentKind
from riskxl.losses import AnnualLoss
from riskxl.losses.shortcut import Shortcut


def _read_statistic_or_amount(cell: Cell) -> Statistic | float:
    is_statistic = isinstance(cell, str) and cell.strip()[0].isalpha()
    return cells.read_statistic(cell) if is_statistic else cells.read_number(cell)


@worksheet_function(
    "FAIR_SHORTCUT", CATEGORY, Example(("fair(binomial(2, 1), uniform(0, 100))", "p95"), 190)
)
def fair_shortcut(
    annual_loss: Annotated[AnyDistribution, "An annual loss, from FAIR_LOSS."],
    figure: Annotated[
        Statistic | float,
        ArgumentKind("statistic or number", _read_statistic_or_amount),
        "A statistic such as p99, or an amount for the probability of exceeding it.",
    ],
) -> float:
    """What the number of events times a single loss would give, to compare with the true sum.

    It has the mean of the annual loss but the wrong tail. Never report it as an annual loss.
    """
    if not isinstance(annual_loss, AnnualLoss):
        raise InputError(
            "annual_loss: this is not an annual loss.", "Give the result of FAIR_LOSS."
        )
    shortcut = Shortcut.from_annual_loss(annual_loss)
    if isinstance(figure, Statistic):
        with error_context("figure"):
            return figure.evaluate(shortcut)
    return float(shortcut.sf(figure))
