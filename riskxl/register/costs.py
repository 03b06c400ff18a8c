"""A control's costs over time. The one-off cost is paid now, and annual flows at year ends."""

from collections.abc import Iterable
from math import expm1, log1p

from riskxl.diagnostics import Diagnostic, Severity
from riskxl.errors import MultipleInputErrors
from riskxl.register.model import Control, Settings


def has_cost(control: Control) -> bool:
    """Whether a cost is stated. A blank annual cost beside a one-off cost counts as 0."""
    return control.annual_cost is not None or control.one_off_cost > 0


def get_outlay(control: Control) -> float:
    """The first year's outlay: the annual cost plus the one-off cost."""
    return (control.annual_cost or 0.0) + control.one_off_cost


def compute_annuity_factor(settings: Settings) -> float:
    """The present value of 1 at the end of each planning year."""
    years, rate = settings.planning_years, settings.discount_rate
    return -expm1(-years * log1p(rate)) / rate if rate else years


def compute_annualized_cost(control: Control, settings: Settings) -> float:
    """The equivalent annual cost: the annual cost plus the annuity of the one-off cost."""
    return (control.annual_cost or 0.0) + control.one_off_cost / compute_annuity_factor(settings)


def require_costs(proposed: Iterable[Control]) -> None:
    """Raise an error for each of the `proposed` controls that states no cost."""
    if unpriced := [control for control in proposed if not has_cost(control)]:
        raise MultipleInputErrors(
            Diagnostic.create(
                Severity.ERROR,
                control.address,
                f"proposed control {control.id} has no Annual cost, so sets of controls cannot be "
                "compared.",
                "Give it one (0 if it is free).",
            )
            for control in unpriced
        )
